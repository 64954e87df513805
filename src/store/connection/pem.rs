//! Reads the certificates and keys of a kubeconfig. Each one is PEM, and is given either as a file or inline as base64.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::model::problem::Problem;
use crate::model::value::from_base64;

/// A client's certificate chain and its key, as PEM.
pub struct ClientCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

/// Reads the kubeconfig's `FIELD` (a file) or `FIELD-data` (inline). Having both is an error.
pub fn inline_or_file(field: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, Problem> {
    match (data, file) {
        (None, None) => Ok(None),
        (Some(data), None) => match from_base64(data) {
            Some(pem) => Ok(Some(pem)),
            None => Err(Problem::new(format!("the kubeconfig's {field}-data is not base64"))),
        },
        (None, Some(file)) => match std::fs::read(file) {
            Ok(pem) => Ok(Some(pem)),
            Err(error) => Err(Problem::new(format!("{field} {file} cannot be read: {error}"))),
        },
        (Some(_), Some(_)) => {
            Err(Problem::new(format!("the kubeconfig has both {field} and {field}-data")).hint("remove one"))
        }
    }
}

pub fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() {
        return Err(Problem::new(format!("the {what} holds no PEM certificate")));
    }
    Ok(found)
}
