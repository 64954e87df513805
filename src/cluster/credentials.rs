//! The token and client certificate to present, from the kubeconfig or from its exec plugin.

use std::io::{ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::config::{Settings, inline_or_file};
use crate::model::problem::Problem;
use crate::model::value::to_base64;

/// A certificate chain and its key, as PEM.
pub struct Identity {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    pub fn obtain(settings: &Settings) -> Result<Self, Problem> {
        // Like kubectl, never send a credential in clear.
        if !settings.uses_tls() {
            return Ok(Self::default());
        }
        let user = &settings.user;
        let chain = inline_or_file(
            "client-certificate",
            user.client_certificate_data.as_deref(),
            user.client_certificate.as_deref(),
        )?;
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let identity = match (chain, inline_or_file("client-key", key_data, user.client_key.as_deref())?) {
            (Some(chain), Some(key)) => Some(Identity { chain, key }),
            (Some(_), None) => return Err(Problem::new("a client certificate is given without its key")),
            (None, _) => None,
        };
        let authorization = static_authorization(settings)?;
        match &user.exec {
            Some(plugin) if authorization.is_none() && identity.is_none() => run_plugin(plugin, settings),
            _ => Ok(Self { authorization, identity, expires: None }),
        }
    }
}

fn header(scheme: &str, value: &str) -> Result<HeaderValue, Problem> {
    let mut header = HeaderValue::try_from(format!("{scheme} {}", value.trim()))
        .map_err(|_| Problem::new("the token has characters that cannot be sent"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn static_authorization(settings: &Settings) -> Result<Option<HeaderValue>, Problem> {
    let user = &settings.user;
    let token = user.token.as_ref().map(|token| token.expose_secret().to_string());
    let token = match user.token_file.as_ref().map(|file| (file, std::fs::read_to_string(file))) {
        Some((_, Ok(from_file))) => Some(from_file),
        Some((file, Err(error))) if token.is_none() => {
            return Err(Problem::new(format!("tokenFile {file} cannot be read: {error}")));
        }
        _ => token,
    };
    match (token, &user.username, &user.auth_provider) {
        (Some(token), ..) => header("Bearer", &token).map(Some),
        (_, Some(name), _) => {
            let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
            header("Basic", &to_base64(format!("{name}:{password}"))).map(Some)
        }
        // Refreshing a token without saving it would use up the refresh token that kubectl needs.
        (.., Some(provider)) => match provider.config.get("id-token").filter(|_| provider.name == "oidc") {
            Some(token) => header("Bearer", token).map(Some),
            None => Err(Problem::new(format!("auth-provider \"{}\" has no token that we can use", provider.name))
                .hint("run any kubectl command to log in, or switch to an exec plugin")),
        },
        _ => Ok(None),
    }
}

/// The plugin's standard output is never shown: it may hold a credential even when it is invalid.
fn run_plugin(plugin: &ExecConfig, settings: &Settings) -> Result<Credentials, Problem> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failed = |what: String| Problem::new(format!("the credential plugin {program} {what}"));
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err(failed("needs a terminal, and standard input is not one".into()));
    }
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if plugin.provide_cluster_info {
        let cluster = kube::config::ExecAuthCluster::try_from(&settings.cluster);
        request["spec"]["cluster"] =
            json!(cluster.map_err(|error| failed(format!("cannot be told of the cluster: {error}")))?);
    }
    let variables = plugin
        .env
        .iter()
        .flatten()
        .filter_map(|pair| Some((pair.get("name")?, pair.get("value").map_or("", String::as_str))));
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| match (error.kind(), &plugin.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => {
                failed("was not found".into()).hint(hint.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            (ErrorKind::NotFound, None) => failed("was not found".into()).hint("install it, or put it on PATH"),
            _ => failed(format!("cannot be run: {error}")),
        })?;
    if !output.status.success() {
        return Err(failed(format!("failed ({})", output.status)).hint("log in to your provider again"));
    }
    let answer: Value =
        serde_json::from_slice(&output.stdout).map_err(|_| failed("printed something that is not JSON".into()))?;
    if answer["apiVersion"].as_str() != plugin.api_version.as_deref() {
        return Err(failed("answered in another apiVersion than the kubeconfig names".into()));
    }
    let field = |name: &str| answer["status"][name].as_str().filter(|text| !text.is_empty());
    let identity = field("clientCertificateData").zip(field("clientKeyData"));
    let identity = identity.map(|(chain, key)| Identity { chain: chain.into(), key: key.into() });
    let authorization = field("token").map(|token| header("Bearer", token)).transpose()?;
    if identity.is_none() && authorization.is_none() {
        return Err(failed("returned neither a token nor a certificate".into()));
    }
    Ok(Credentials {
        authorization,
        identity,
        expires: field("expirationTimestamp").and_then(|time| time.parse().ok()),
    })
}
