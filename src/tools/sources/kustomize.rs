//! The file that kustomize read an object from, where it was told to record that.

use super::address::RepositoryAddress;
use crate::model::object::Object;
use crate::model::path::Path;

const ORIGIN: &str = "config.kubernetes.io/origin";

#[derive(Clone)]
pub struct SourceFile {
    /// From the root of its repository.
    pub path: String,
    /// Set for a base in another repository.
    pub repository: Option<RepositoryAddress>,
}

impl SourceFile {
    /// `directory` is the one that was built, to which a local file is relative.
    pub(super) fn of(object: &Object, directory: Option<&str>) -> Option<Self> {
        let origin = object.annotation(ORIGIN)?;
        // A generated object has only the kustomization file that asked for it.
        let path = entry(origin, "path").or_else(|| entry(origin, "configuredIn"))?;

        let repository = entry(origin, "repo").map(RepositoryAddress::new);
        let start = directory.filter(|_| repository.is_none()).unwrap_or_default();
        Some(Self { path: joined(start, path), repository })
    }
}

pub fn is_origin_annotation(path: &Path) -> bool {
    path.is(&["metadata", "annotations", ORIGIN])
}

/// The annotation is a YAML map of plain lines.
fn entry<'a>(origin: &'a str, key: &str) -> Option<&'a str> {
    let value = origin.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

fn joined(directory: &str, file: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(file.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
