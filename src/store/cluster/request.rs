//! The only requests that this program can make: a GET, or a PATCH that is a dry run. The transport accepts nothing but
//! an [`ApiRequest`], so this type keeps the promise that the plugin never changes the cluster.
//!
//! Names in a request's path come from users and from files. Each one is checked and escaped, so that it cannot address
//! something else.

use http::Method;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::request::Builder;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::catalog::Resource;
use crate::model::object::split_api_version;
use crate::model::patch::Patch;
use crate::model::patch::Validation::Strict;
use crate::model::problem::Problem;

pub const JSON: &str = "application/json";
const PRODUCT: &str = concat!("kubectl-owners/", env!("CARGO_PKG_VERSION"));

/// A request that cannot change the cluster. Query parameters with an empty value are left out.
pub enum ApiRequest<'a> {
    Get { path: &'a str, query: &'a [(&'a str, &'a str)], accept: &'a str },
    DryRun { path: &'a str, patch: &'a Patch<'a> },
}

impl<'a> ApiRequest<'a> {
    pub fn json(path: &'a str) -> Self {
        Self::Get { path, query: &[], accept: JSON }
    }

    pub fn is_get(&self) -> bool {
        matches!(self, Self::Get { .. })
    }

    pub fn is_watch(&self) -> bool {
        matches!(self, Self::Get { query, .. } if query.iter().any(|(name, _)| *name == "watch"))
    }

    pub fn to_http(&self) -> http::Result<http::Request<Body>> {
        let mut builder = Builder::new().header(USER_AGENT, PRODUCT);
        // Compression would hold a watch's events back.
        if self.is_watch() {
            builder = builder.header(ACCEPT_ENCODING, "identity");
        }

        match *self {
            Self::Get { path, query, accept } => {
                let given = query.iter().copied().filter(|(_, value)| !value.is_empty());
                builder.method(Method::GET).uri(uri(path, given)).header(ACCEPT, accept).body(Body::empty())
            }
            Self::DryRun { path, patch } => dry_run(builder, path, patch),
        }
    }
}

fn dry_run(builder: Builder, path: &str, patch: &Patch) -> http::Result<http::Request<Body>> {
    let (content_type, body, manager) = match *patch {
        Patch::Apply { manifest, manager, .. } => ("application/apply-patch+yaml", manifest, manager),
        Patch::Json { operations, manager } => ("application/json-patch+json", operations, manager),
        Patch::Strategic { patch, manager, .. } => ("application/strategic-merge-patch+json", patch, manager),
        Patch::Merge { patch, manager, .. } => ("application/merge-patch+json", patch, manager),
    };

    let mut parameters = vec![("dryRun", "All"), ("fieldManager", manager)];
    match patch {
        Patch::Apply { force: true, .. } => parameters.push(("force", "true")),
        Patch::Strategic { validation: Strict, .. } | Patch::Merge { validation: Strict, .. } => {
            parameters.push(("fieldValidation", "Strict"));
        }
        _ => {}
    }

    builder
        .method(Method::PATCH)
        .uri(uri(path, parameters))
        .header(ACCEPT, JSON)
        .header(CONTENT_TYPE, content_type)
        .body(Body::from(body.to_string().into_bytes()))
}

/// Removes `?` and `#` from `path`, so that it can neither add parameters nor cut off `dryRun`.
fn uri<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let path = path.replace(['?', '#'], "");
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    if query.is_empty() { path } else { format!("{path}?{query}") }
}

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

pub fn version_path(api_version: &str) -> String {
    match split_api_version(api_version) {
        ("", version) => format!("/api/{}", escaped(version)),
        (group, version) => format!("/apis/{}/{}", escaped(group), escaped(version)),
    }
}

/// A type's objects in one namespace, or in all.
pub fn collection_path(resource: &Resource, namespace: Option<&str>) -> Result<String, Problem> {
    let version = version_path(&resource.api_version);
    let plural = segment(&resource.plural)?;
    match namespace.filter(|_| resource.namespaced) {
        Some(namespace) => Ok(format!("{version}/namespaces/{}/{plural}", segment(namespace)?)),
        None => Ok(format!("{version}/{plural}")),
    }
}

pub fn object_path(resource: &Resource, namespace: Option<&str>, name: &str) -> Result<String, Problem> {
    Ok(format!("{}/{}", collection_path(resource, namespace)?, segment(name)?))
}

/// Refuses the same names as kubernetes/client-go v0.34.0, `rest.IsValidPathSegmentName`, and also an empty one.
fn segment(text: &str) -> Result<String, Problem> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Problem::new(format!("\"{text}\" cannot be the name of an object or a namespace")));
    }
    Ok(escaped(text))
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

#[test]
fn every_patch_is_a_dry_run_that_no_path_or_manager_can_switch_off() {
    let (body, manager) = (&serde_json::Value::Null, "m&dryRun=");
    let validation = crate::model::patch::Validation::Lenient;
    let table = [
        (Patch::Apply { manifest: body, manager, force: false }, "application/apply-patch+yaml"),
        (Patch::Json { operations: body, manager }, "application/json-patch+json"),
        (Patch::Strategic { patch: body, manager, validation }, "application/strategic-merge-patch+json"),
        (Patch::Merge { patch: body, manager, validation }, "application/merge-patch+json"),
    ];
    for (patch, content_type) in table {
        let request = ApiRequest::DryRun { path: "/api/v1/namespaces/a?dryRun=#", patch: &patch }.to_http().unwrap();
        assert_eq!(request.uri().query(), Some("dryRun=All&fieldManager=m%26dryRun%3D"));
        assert_eq!(request.headers()[CONTENT_TYPE], content_type);
    }
}
