//! Builds the URL paths of resource types and objects. Names come from users and from files, so each one is checked and
//! escaped: it must not be able to address something else.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::catalog::Resource;
use crate::model::object::split_api_version;
use crate::model::problem::Problem;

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
