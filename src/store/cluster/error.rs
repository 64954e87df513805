//! The errors of a request. Callers inspect a [`RequestError`] to tell "not found" from "forbidden" or "unreachable",
//! and convert it into a message with a hint when they have to report it.

use std::error::Error;
use std::io;

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use serde_json::Value;

use crate::model::problem::Problem;

/// Why a request failed.
#[derive(Clone, Debug)]
pub enum RequestError {
    Refused(ErrorResponse),
    /// The request could not be made, or got no usable response.
    NoResponse(Problem),
}

/// A response with an HTTP status other than success.
#[derive(Clone, Debug, Default)]
pub struct ErrorResponse {
    pub code: u16,
    pub message: String,
    pub causes: Vec<StatusCause>,
    /// For a 404 that names an object, the object's resource type. `None` if the type itself was not found.
    pub missing: Option<String>,
    /// Whether this is the API server's own `Status`, and not a proxy's page.
    pub is_status: bool,
    /// For an expired list (410), the continue token with which the list can go on.
    pub resume: Option<String>,
}

/// One of the reasons for a refusal, such as one conflict or one invalid field.
#[derive(Clone, Debug, Default)]
pub struct StatusCause {
    pub reason: String,
    pub message: String,
    pub field: String,
}

impl ErrorResponse {
    pub fn parse(code: u16, body: &[u8]) -> Self {
        match status_in(body) {
            Some(status) => Self::from_status(code, status),
            None => Self::from_other_body(code, body),
        }
    }

    fn from_status(code: u16, status: Status) -> Self {
        let details = status.details.unwrap_or_default();
        let causes = details.causes.into_iter().flatten().map(|cause| StatusCause {
            reason: cause.reason.unwrap_or_default(),
            message: cause.message.unwrap_or_default(),
            field: cause.field.unwrap_or_default(),
        });

        Self {
            code: status.code.and_then(|code| code.try_into().ok()).unwrap_or(code),
            message: status.message.filter(|text| !text.is_empty()).unwrap_or(format!("the server answered {code}")),
            causes: causes.collect(),
            missing: details.name.and(details.kind),
            is_status: true,
            resume: status.metadata.continue_.filter(|token| !token.is_empty()),
        }
    }

    fn from_other_body(code: u16, body: &[u8]) -> Self {
        let reason = StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
        let message = format!("the server answered {code} {reason}{}", describe_body(body));
        Self { code, message, ..Self::default() }
    }

    /// Whether RBAC refused the request. An admission policy also answers 403, but with another message.
    pub fn is_rbac_denial(&self) -> bool {
        self.code == 403 && (self.message.contains("\" cannot ") || !self.is_status)
    }
}

/// Every field of a `Status` is optional, so only its `kind` distinguishes it from other JSON.
fn status_in(body: &[u8]) -> Option<Status> {
    let value: Value = serde_json::from_slice(body).ok()?;
    if value["kind"] == "Status" { serde_json::from_value(value).ok() } else { None }
}

/// Describes a body that is not an API object. Never quotes it, because a proxy's page may echo the request.
fn describe_body(body: &[u8]) -> &'static str {
    let start = String::from_utf8_lossy(body.get(..200).unwrap_or(body).trim_ascii());
    if start.starts_with('<') {
        " with an HTML page, probably from a proxy or a login portal"
    } else if start.contains("HTTP request to an HTTPS server") {
        ": it expects https://"
    } else {
        ""
    }
}

impl RequestError {
    pub fn unexpected(body: &[u8]) -> Self {
        let problem = Problem::new(format!("the server answered{}, not with a Kubernetes object", describe_body(body)));
        Self::NoResponse(problem.hint("check the server's address, and any proxy on the way"))
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(response) => Some(response.code),
            Self::NoResponse(_) => None,
        }
    }

    /// The type is served, and this object does not exist.
    pub fn is_missing_object(&self) -> bool {
        matches!(self, Self::Refused(ErrorResponse { code: 404, missing: Some(_), .. }))
    }

    /// The type is not served at this URL, so our discovery data is out of date.
    pub fn is_missing_type(&self) -> bool {
        matches!(self, Self::Refused(ErrorResponse { code: 404, missing: None, .. }))
    }
}

impl From<Problem> for RequestError {
    fn from(problem: Problem) -> Self {
        Self::NoResponse(problem)
    }
}

/// Rights differ by namespace, and only the server's message says in which namespace the request was refused.
fn can_i_command(message: &str) -> String {
    let quoted = message.split_once("in the namespace \"").and_then(|(_, rest)| Some(rest.split_once('"')?.0));
    let namespace = quoted.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
    format!("kubectl auth can-i --list{}", namespace.map(|name| format!(" -n {name}")).unwrap_or_default())
}

impl From<RequestError> for Problem {
    fn from(error: RequestError) -> Self {
        let response = match error {
            RequestError::NoResponse(problem) => return problem,
            RequestError::Refused(response) => response,
        };

        let problem = Problem::new(&response.message);
        match response.code {
            401 => Problem::new("the server did not accept your credentials (401 Unauthorized)")
                .hint("log in again, and check that `kubectl get` works with this context"),
            403 if response.is_rbac_denial() => {
                problem.hint_to_run(can_i_command(&response.message), "shows what you may do")
            }
            429 | 502..=504 => problem.hint("the server, or a proxy before it, is overloaded or down; try again"),
            _ => problem,
        }
    }
}

/// Turns a network or TLS error into a message with a hint. The libraries nest their errors several levels deep, and
/// only the innermost one says what went wrong.
pub fn explain(error: &(dyn Error + 'static), server: &str) -> Problem {
    let chain: Vec<_> = causes(error).map(ToString::to_string).collect();
    let cause = chain.last().map_or("", String::as_str);

    if chain.iter().any(|error| error.contains("(Connect)")) {
        cannot_connect(server, cause)
    } else {
        Problem::new(format!("the connection to {server} broke: {cause}")).hint("try again")
    }
}

/// Whether connecting took too long, by our limit or by the system's.
pub fn is_timeout(error: &(dyn Error + 'static)) -> bool {
    causes(error).any(|cause| {
        cause.is::<tower::timeout::error::Elapsed>()
            || cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut)
    })
}

/// Whether the other side reset or closed the connection before it answered. A refusal or a timeout is neither.
///
/// It mirrors `IsConnectionReset` and `IsProbableEOF` of kubernetes/apimachinery v0.34.3.
pub fn is_connection_lost(error: &(dyn Error + 'static)) -> bool {
    causes(error).any(|cause| {
        let is_closed = |error: &hyper::Error| error.is_incomplete_message() || error.is_canceled();
        cause.downcast_ref().is_some_and(is_closed) || cause.downcast_ref().is_some_and(is_reset_or_eof)
    })
}

/// The TLS connector wraps one I/O error in another, where `source` does not lead.
fn is_reset_or_eof(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};

    matches!(error.kind(), ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof)
        || error.get_ref().and_then(|inner| inner.downcast_ref()).is_some_and(is_reset_or_eof)
}

fn causes<'e>(error: &'e (dyn Error + 'static)) -> impl Iterator<Item = &'e (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn cannot_connect(server: &str, cause: &str) -> Problem {
    let problem = Problem::new(format!("cannot connect to {server}: {cause}"));
    if cause.contains("HandshakeFailure") || cause.contains("UnsupportedSignatureAlgorithm") {
        problem.hint("no TLS algorithm is shared with the server; P-521 certificates are not supported")
    } else if cause.contains("certificate") {
        problem.hint("check the kubeconfig's certificate-authority and tls-server-name")
    } else if cause.contains("proxy") {
        problem.hint("check the kubeconfig's proxy-url, HTTPS_PROXY and NO_PROXY")
    } else {
        let purpose = "shows the context; check that it is right, and that the cluster is up";
        problem.hint_to_run("kubectl config view --minify", purpose)
    }
}
