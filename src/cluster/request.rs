//! The only requests that this program can make: a GET, or a PATCH that is a dry run.

use http::Method;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use kube::client::Body;
use serde_json::Value;

pub const JSON: &str = "application/json";

pub enum Patch<'a> {
    Apply { manifest: &'a Value, manager: &'a str, force: bool },
    Json { operations: &'a Value, manager: &'a str },
}

pub enum Request<'a> {
    Get { path: &'a str, query: &'a [(&'a str, &'a str)], accept: &'a str },
    DryRun { path: &'a str, patch: &'a Patch<'a> },
}

impl<'a> Request<'a> {
    pub fn json(path: &'a str) -> Self {
        Self::Get { path, query: &[], accept: JSON }
    }

    pub fn is_watch(&self) -> bool {
        matches!(self, Self::Get { query, .. } if query.iter().any(|(name, _)| *name == "watch"))
    }

    /// Parameters with empty values are left out.
    pub fn to_http(&self) -> http::Result<http::Request<Body>> {
        let mut builder =
            http::Request::builder().header(USER_AGENT, concat!("kubectl-owners/", env!("CARGO_PKG_VERSION")));
        let mut parameters = form_urlencoded::Serializer::new(String::new());
        let (path, body) = match *self {
            Self::Get { path, query, accept } => {
                parameters.extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
                builder = builder.method(Method::GET).header(ACCEPT, accept);
                (path, Body::empty())
            }
            Self::DryRun { path, patch } => {
                let (content_type, body, manager) = match *patch {
                    Patch::Apply { manifest, manager, .. } => ("application/apply-patch+yaml", manifest, manager),
                    Patch::Json { operations, manager } => ("application/json-patch+json", operations, manager),
                };
                parameters.append_pair("dryRun", "All").append_pair("fieldManager", manager);
                if matches!(patch, Patch::Apply { force: true, .. }) {
                    parameters.append_pair("force", "true");
                }
                builder = builder.method(Method::PATCH).header(ACCEPT, JSON).header(CONTENT_TYPE, content_type);
                (path, Body::from(body.to_string().into_bytes()))
            }
        };
        // Compression would hold a watch's events back.
        if self.is_watch() {
            builder = builder.header(ACCEPT_ENCODING, "identity");
        }
        let parameters = parameters.finish();
        let mark = if parameters.is_empty() { "" } else { "?" };
        builder.uri(format!("{}{mark}{parameters}", path.replace(['?', '#'], ""))).body(body)
    }
}

#[test]
fn no_path_can_switch_the_dry_run_off() {
    let patch = Patch::Json { operations: &Value::Null, manager: "m&dryRun=" };
    let request = Request::DryRun { path: "/api/v1/namespaces/a?dryRun=#", patch: &patch }.to_http().unwrap();
    assert_eq!(request.uri().query(), Some("dryRun=All&fieldManager=m%26dryRun%3D"));
}
