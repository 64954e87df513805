//! TLS settings that accept the certificates kubectl accepts.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::ExtendedKeyUsage;

use super::config::{Settings, inline_or_file};
use super::credentials::Identity;
use crate::model::problem::Problem;

pub fn client_config(settings: &Settings, identity: Option<&Identity>) -> Result<ClientConfig, Problem> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds everywhere without CMake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Arc::new(Verifier { trust: trust(settings, &provider)?, provider: provider.clone() });
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| Problem::new(format!("TLS cannot be set up: {error}")))?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let Some(identity) = identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(&identity.key)
        .map_err(|_| Problem::new("the client key is not an unencrypted PEM key"))?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        Problem::new("the client key is of an unsupported type")
            .hint("use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
    })?;
    // The usual constructor parses the certificate, and refuses the X.509 v1 ones that MicroK8s issues.
    let certified = CertifiedKey::new(certificates(&identity.chain, "client certificate")?, key);
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))))
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() { Err(Problem::new(format!("the {what} holds no PEM certificate"))) } else { Ok(found) }
}

#[derive(Debug)]
enum Trust {
    /// `--insecure-skip-tls-verify`.
    Anyone,
    Authorities(Arc<WebPkiServerVerifier>, Vec<CertificateDer<'static>>),
    /// The system's roots, which are slow to load and may not be needed.
    System,
}

fn trust(settings: &Settings, provider: &Arc<CryptoProvider>) -> Result<Trust, Problem> {
    let cluster = &settings.cluster;
    let (data, file) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
    match (inline_or_file("certificate-authority", data, file)?, cluster.insecure_skip_tls_verify == Some(true)) {
        (Some(_), true) => {
            Err(Problem::new("a certificate authority cannot be combined with insecure-skip-tls-verify"))
        }
        (None, true) => Ok(Trust::Anyone),
        (None, false) => Ok(Trust::System),
        (Some(pem), false) => {
            let authorities = certificates(&pem, "certificate authority")?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().cloned());
            let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            let verifier =
                verifier.map_err(|_| Problem::new("the certificate authority holds no usable certificate"))?;
            Ok(Trust::Authorities(verifier, authorities))
        }
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.trust {
            Trust::Anyone => Ok(ServerCertVerified::assertion()),
            Trust::Authorities(_, trusted) if trusted.contains(certificate) => verify_pinned(certificate, name, now),
            Trust::Authorities(verifier, _) => verifier.verify_server_cert(certificate, chain, name, ocsp, now),
            Trust::System => rustls_platform_verifier::Verifier::new(self.provider.clone())?.verify_server_cert(
                certificate,
                chain,
                name,
                ocsp,
                now,
            ),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// A certificate that the kubeconfig itself trusts needs no chain, and may be a CA, as in Go.
/// Its name, dates and purpose still count.
fn verify_pinned(certificate: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<ServerCertVerified, Error> {
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
    let fields =
        x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?.tbs_certificate;
    let purposes = fields.get::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    let serves = |(_, usage): (bool, ExtendedKeyUsage)| {
        usage.0.iter().any(|u| [ID_KP_SERVER_AUTH, ANY_EXTENDED_KEY_USAGE].contains(u))
    };
    match now.as_secs() {
        now if now < fields.validity.not_before.to_unix_duration().as_secs() => {
            Err(CertificateError::NotValidYet.into())
        }
        now if now > fields.validity.not_after.to_unix_duration().as_secs() => Err(CertificateError::Expired.into()),
        _ if !purposes.is_none_or(serves) => Err(CertificateError::InvalidPurpose.into()),
        _ => Ok(ServerCertVerified::assertion()),
    }
}
