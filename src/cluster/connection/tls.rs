//! Builds the rustls configuration for a connection: the key exchanges, our certificate verifier and the client
//! certificate. Unlike kube's set-up, it accepts X.509 v1 client certificates, as kubectl does.

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, SupportedKxGroup, ring};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::pem::{ClientCertificate, certificates};
use super::settings::Settings;
use super::verifier::CertificateVerifier;
use crate::model::problem::Problem;

pub fn client_config(settings: &Settings, certificate: Option<&ClientCertificate>) -> Result<ClientConfig, Problem> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds everywhere without CMake")]
    let provider = Arc::new(CryptoProvider { kx_groups: key_exchanges(), ..ring::default_provider() });
    let verifier = CertificateVerifier::new(&settings.cluster, provider.clone())?;

    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| Problem::new(format!("TLS cannot be set up: {error}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));

    let Some(certificate) = certificate else { return Ok(builder.with_no_client_auth()) };
    let resolver = SingleCertAndKey::from(certified_key(certificate, &provider)?);
    Ok(builder.with_client_cert_resolver(Arc::new(resolver)))
}

/// The handshake starts with the first. Every server accepts P-256, even in FIPS mode, and P-384 costs several
/// milliseconds.
fn key_exchanges() -> Vec<&'static dyn SupportedKxGroup> {
    vec![ring::kx_group::SECP256R1, ring::kx_group::X25519, ring::kx_group::SECP384R1]
}

fn certified_key(certificate: &ClientCertificate, provider: &CryptoProvider) -> Result<CertifiedKey, Problem> {
    let key = PrivateKeyDer::from_pem_slice(&certificate.key)
        .map_err(|_| Problem::new("the client key is not an unencrypted PEM key"))?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        Problem::new("the client key is of an unsupported type")
            .hint("use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
    })?;

    // The usual constructor parses the certificate, and refuses the X.509 v1 ones that MicroK8s issues.
    Ok(CertifiedKey::new(certificates(&certificate.chain, "client certificate")?, key))
}
