//! Turns a network or TLS error into a message with a hint. The libraries nest their errors several levels deep, and
//! only the innermost one says what went wrong.

use std::error::Error;
use std::io;

use crate::model::problem::Problem;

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
