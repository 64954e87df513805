//! Gets the token or client certificate to authenticate with, from the kubeconfig or by running its exec plugin. The
//! plugin runs only if the kubeconfig has no credential of its own.

use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig};
use secrecy::ExposeSecret;

use super::exec_plugin::{self, IssuedCredential};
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
                Self::from_plugin(exec_plugin::run(plugin, &settings.cluster, &settings.kuberc.policy)?)
            }
            _ => Ok(Self { authorization, certificate, expires: None }),
        }
    }

    fn from_plugin(IssuedCredential { token, certificate, expires }: IssuedCredential) -> Result<Self, Problem> {
        let authorization = token.map(|token| header("Bearer", &token)).transpose()?;
        Ok(Self { authorization, certificate, expires })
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
