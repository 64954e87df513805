//! Words a failure of the connection itself.

use std::error::Error;

use crate::model::problem::Problem;

pub fn explain(error: &(dyn Error + 'static), server: &str) -> Problem {
    let chain: Vec<_> = std::iter::successors(Some(error), |error| (*error).source()).map(|e| e.to_string()).collect();
    let cause = chain.last().map_or("", String::as_str);

    if chain.iter().any(|error| error.contains("(Connect)")) {
        cannot_connect(server, cause)
    } else {
        Problem::new(format!("the connection to {server} broke: {cause}")).hint("try again")
    }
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
