//! Builds the rustls configuration for a connection: the key exchanges, the verifier of the server's certificate, and
//! the client certificate.
//!
//! It accepts two things that kubectl accepts and kube's set-up refuses: an X.509 v1 client certificate, and a server
//! that presents the very certificate that the kubeconfig names as its authority.

use std::sync::Arc;

use kube::config::Cluster;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, SupportedKxGroup, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::ExtendedKeyUsage;

use super::pem::{ClientCertificate, certificates, inline_or_file};
use super::settings::Settings;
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

/// Verifies against the kubeconfig's authority, or against the system's roots if it names none.
#[derive(Debug)]
pub struct CertificateVerifier {
    roots: TrustedRoots,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
enum TrustedRoots {
    /// `--insecure-skip-tls-verify`.
    Insecure,
    Authorities(Arc<WebPkiServerVerifier>, Vec<CertificateDer<'static>>),
    /// The system's roots. They are slow to load, so we load them only during a handshake.
    System,
}

impl CertificateVerifier {
    pub fn new(cluster: &Cluster, provider: Arc<CryptoProvider>) -> Result<Self, Problem> {
        let data = cluster.certificate_authority_data.as_deref();
        let authority = inline_or_file("certificate-authority", data, cluster.certificate_authority.as_deref())?;
        let is_insecure = cluster.insecure_skip_tls_verify == Some(true);

        let roots = match authority {
            Some(_) if is_insecure => {
                return Err(Problem::new("a certificate authority cannot be combined with insecure-skip-tls-verify"));
            }
            Some(pem) => authorities_in(&pem, &provider)?,
            None if is_insecure => TrustedRoots::Insecure,
            None => TrustedRoots::System,
        };
        Ok(Self { roots, provider })
    }
}

fn authorities_in(pem: &[u8], provider: &Arc<CryptoProvider>) -> Result<TrustedRoots, Problem> {
    let authorities = certificates(pem, "certificate authority")?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(authorities.iter().cloned());

    match WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).build() {
        Ok(verifier) => Ok(TrustedRoots::Authorities(verifier, authorities)),
        Err(_) => Err(Problem::new("the certificate authority holds no usable certificate")),
    }
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.roots {
            TrustedRoots::Insecure => Ok(ServerCertVerified::assertion()),
            TrustedRoots::Authorities(_, trusted) if trusted.contains(certificate) => {
                verify_pinned(certificate, name, now)
            }
            TrustedRoots::Authorities(verifier, _) => verifier.verify_server_cert(certificate, chain, name, ocsp, now),
            TrustedRoots::System => {
                let verifier = rustls_platform_verifier::Verifier::new(self.provider.clone())?;
                verifier.verify_server_cert(certificate, chain, name, ocsp, now)
            }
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

/// Verifies a certificate that the kubeconfig itself trusts. As in Go, it needs no chain, and may be a CA. Its name,
/// dates and purpose are still checked.
fn verify_pinned(certificate: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<ServerCertVerified, Error> {
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;

    let parsed = x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let fields = parsed.tbs_certificate;
    let purposes = fields.get::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;

    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    if purposes.is_some_and(|(_critical, purposes)| !allows_server_auth(&purposes)) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    Ok(ServerCertVerified::assertion())
}

fn allows_server_auth(ExtendedKeyUsage(purposes): &ExtendedKeyUsage) -> bool {
    purposes.contains(&ID_KP_SERVER_AUTH) || purposes.contains(&ANY_EXTENDED_KEY_USAGE)
}
