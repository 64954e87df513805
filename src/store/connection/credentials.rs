//! Gets the token or client certificate to authenticate with, from the kubeconfig or by running its exec plugin. The
//! plugin runs only if the kubeconfig has no credential of its own.
//!
//! A plugin's standard output is never shown, because it may hold a credential even when it is invalid.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::kuberc::{PluginPolicy, PluginProgram};
use super::non_empty;
use super::pem::{ClientCertificate, inline_or_file};
use super::settings::Settings;
use crate::model::problem::Problem;
use crate::model::value::to_base64;

/// What we present to the server. Only credentials from a plugin have an expiry time.
#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    pub fn obtain(settings: &Settings) -> Result<Self, Problem> {
        // Never send a credential over plain HTTP. kubernetes/client-go v0.34.0 has the same rule, in
        // `clientcmd.(*DirectClientConfig).ClientConfig`.
        if !settings.uses_tls() {
            return Ok(Self::default());
        }

        let certificate = stored_certificate(&settings.user)?;
        let authorization = stored_authorization(&settings.user)?;
        match &settings.user.exec {
            Some(plugin) if authorization.is_none() && certificate.is_none() => {
                run_plugin(plugin, &settings.cluster, &settings.kuberc.policy)
            }
            _ => Ok(Self { authorization, certificate, expires: None }),
        }
    }
}

fn stored_certificate(user: &AuthInfo) -> Result<Option<ClientCertificate>, Problem> {
    let chain_data = user.client_certificate_data.as_deref();
    let chain = inline_or_file("client-certificate", chain_data, user.client_certificate.as_deref())?;

    let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = inline_or_file("client-key", key_data, user.client_key.as_deref())?;

    match (chain, key) {
        (Some(chain), Some(key)) => Ok(Some(ClientCertificate { chain, key })),
        (Some(_), None) => Err(Problem::new("a client certificate is given without its key")),
        (None, _) => Ok(None),
    }
}

fn stored_authorization(user: &AuthInfo) -> Result<Option<HeaderValue>, Problem> {
    if let Some(token) = stored_token(user)? {
        return header("Bearer", &token).map(Some);
    }
    if let Some(name) = &user.username {
        let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
        return header("Basic", &to_base64(format!("{name}:{password}"))).map(Some);
    }
    if let Some(provider) = &user.auth_provider {
        return header("Bearer", provider_token(provider)?).map(Some);
    }
    Ok(None)
}

/// `tokenFile` wins over an inline token, as long as the file can be read.
fn stored_token(user: &AuthInfo) -> Result<Option<String>, Problem> {
    let inline = user.token.as_ref().map(|token| token.expose_secret().to_string());
    let Some(file) = &user.token_file else { return Ok(inline) };

    match std::fs::read_to_string(file) {
        Ok(token) => Ok(Some(token)),
        Err(_) if inline.is_some() => Ok(inline),
        Err(error) => Err(Problem::new(format!("tokenFile {file} cannot be read: {error}"))),
    }
}

/// The OIDC provider's current token. We never refresh it: that would use up the refresh token that kubectl needs, and
/// we do not write the new one to the kubeconfig.
fn provider_token(provider: &AuthProviderConfig) -> Result<&str, Problem> {
    match provider.config.get("id-token") {
        Some(token) if provider.name == "oidc" => Ok(token),
        _ => Err(Problem::new(format!("auth-provider \"{}\" has no token that we can use", provider.name))
            .hint("run any kubectl command to log in, or switch to an exec plugin")),
    }
}

fn header(scheme: &str, value: &str) -> Result<HeaderValue, Problem> {
    let mut header = HeaderValue::try_from(format!("{scheme} {}", value.trim()))
        .map_err(|_| Problem::new("the token has characters that cannot be sent"))?;
    header.set_sensitive(true);
    Ok(header)
}

/// Runs the kubeconfig's credential plugin, if kuberc allows it.
fn run_plugin(plugin: &ExecConfig, cluster: &Cluster, policy: &PluginPolicy) -> Result<Credentials, Problem> {
    let file = allowed_executable(plugin, policy)?;
    let is_interactive = may_prompt(plugin)?;
    let info = exec_info(plugin, cluster, is_interactive)?;

    let output = Command::new(file)
        .args(plugin.args.iter().flatten())
        .envs(variables(plugin))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| plugin_error(plugin, &format!("cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(plugin_error(plugin, &format!("failed ({})", output.status)).hint("log in to your provider again"));
    }

    read_credential(plugin, &output.stdout)
}

fn program(plugin: &ExecConfig) -> &str {
    plugin.command.as_deref().unwrap_or_default()
}

fn allowed_executable(plugin: &ExecConfig, policy: &PluginPolicy) -> Result<PathBuf, Problem> {
    let found = PluginProgram::find(program(plugin));
    if let Some(reason) = policy.denial_reason(&found) {
        let hint = "if you trust this kubeconfig, allow the plugin in kuberc";
        return Err(plugin_error(plugin, &format!("is not allowed: {reason}")).hint(hint));
    }
    found.file.ok_or_else(|| not_found(plugin))
}

fn may_prompt(plugin: &ExecConfig) -> Result<bool, Problem> {
    let has_terminal = io::stdin().is_terminal();
    match plugin.interactive_mode {
        Some(ExecInteractiveMode::Never) => Ok(false),
        Some(ExecInteractiveMode::Always) if !has_terminal => {
            Err(plugin_error(plugin, "needs a terminal, and standard input is not one"))
        }
        _ => Ok(has_terminal),
    }
}

/// The value of `KUBERNETES_EXEC_INFO`, which tells the plugin what is asked of it.
fn exec_info(plugin: &ExecConfig, cluster: &Cluster, is_interactive: bool) -> Result<Value, Problem> {
    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info {
        let cluster = ExecAuthCluster::try_from(cluster)
            .map_err(|error| plugin_error(plugin, &format!("cannot be told of the cluster: {error}")))?;
        spec["cluster"] = json!(cluster);
    }
    Ok(json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}))
}

fn variables(plugin: &ExecConfig) -> impl Iterator<Item = (&String, &str)> {
    plugin.env.iter().flatten().filter_map(|variable| {
        let value = variable.get("value").map_or("", String::as_str);
        Some((variable.get("name")?, value))
    })
}

/// Parses the ExecCredential that a plugin printed. It needs a token, a certificate, or both.
fn read_credential(plugin: &ExecConfig, stdout: &[u8]) -> Result<Credentials, Problem> {
    // client-go also accepts YAML, and a YAML parser reads JSON too.
    let response = serde_saphyr::from_slice(stdout).ok().filter(Value::is_object);
    let response = response
        .ok_or_else(|| plugin_error(plugin, "printed something that is not an ExecCredential in JSON or YAML"))?;
    if response["apiVersion"].as_str() != plugin.api_version.as_deref() {
        return Err(plugin_error(plugin, "answered in another apiVersion than the kubeconfig names"));
    }

    let status = &response["status"];
    let token = non_empty(status["token"].as_str());
    let chain = non_empty(status["clientCertificateData"].as_str());
    let key = non_empty(status["clientKeyData"].as_str());
    let certificate = chain.zip(key).map(|(chain, key)| ClientCertificate { chain: chain.into(), key: key.into() });
    if token.is_none() && certificate.is_none() {
        return Err(plugin_error(plugin, "returned neither a token nor a certificate"));
    }

    let expires = status["expirationTimestamp"].as_str().and_then(|time| time.parse().ok());
    let authorization = token.map(|token| header("Bearer", token)).transpose()?;
    Ok(Credentials { authorization, certificate, expires })
}

fn not_found(plugin: &ExecConfig) -> Problem {
    let advice = plugin.install_hint.as_deref().unwrap_or("install it, or put it on PATH");
    plugin_error(plugin, "was not found, or is not executable")
        .hint(advice.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn plugin_error(plugin: &ExecConfig, what: &str) -> Problem {
    Problem::new(format!("the credential plugin {} {what}", program(plugin)))
}
