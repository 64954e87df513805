//! Where a GitOps controller takes an object's manifest from: the chain from a release's own resource to a repository,
//! and the file in it where that is known. Each tool fills the chain in its `Release::sources`.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Tool;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::store::{ReadError, ReadResult};

/// Reads a source that is a resource of its own, such as a GitRepository.
pub type Fetch<'a> = &'a dyn Fn(&Identity) -> ReadResult<Arc<Object>>;

/// The steps from a release's own resource towards a repository, as far as they could be read.
#[derive(Default)]
pub struct SourceChain {
    pub steps: Vec<SourceStep>,
    /// Why the last step has only its name.
    pub error: Option<ReadError>,
}

impl SourceChain {
    /// `steps` are those of the release's own resource. A single directory of manifests also gets its file.
    pub(super) fn new(mut steps: Vec<SourceStep>, deployed: &Object) -> Self {
        if let [only] = &mut steps[..]
            && only.chart.is_none()
        {
            only.file = SourceFile::of(deployed, only.directory.as_deref());
        }
        Self { steps, error: None }
    }

    /// The chain of a release whose own resource could not be read.
    pub(super) fn unread(tool: &'static Tool, resource: &Identity, error: &ReadError) -> Self {
        Self { steps: vec![SourceStep::named(tool, resource)], error: Some(error.clone()) }
    }
}

/// A release's own resource, or one of the sources that it reads.
#[derive(Clone)]
pub struct SourceStep {
    pub tool: &'static Tool,
    pub object: Identity,
    pub repository: Option<RepositoryAddress>,
    pub directory: Option<String>,
    pub file: Option<SourceFile>,
    pub chart: Option<String>,
    pub revision: Option<String>,
    /// The release has several sources, and nothing records which of them gave the object.
    pub is_guess: bool,
}

impl SourceStep {
    pub(super) fn named(tool: &'static Tool, object: &Identity) -> Self {
        Self {
            tool,
            object: object.clone(),
            repository: None,
            directory: None,
            file: None,
            chart: None,
            revision: None,
            is_guess: false,
        }
    }
}

/// A part of a release's own resource that sets a field, whatever the release's source says.
#[derive(Clone)]
pub struct Override {
    /// Such as `spec.source.helm.parameters`.
    pub field: String,
    /// The entry in it, where it has entries with names.
    pub key: Option<String>,
    pub is_guess: bool,
}

/// Finds the overrides of one field of an object, from the field's path and value.
pub type OverrideFinder = Box<dyn Fn(&Path, &Value) -> Vec<Override>>;

/// One of the places from which a release takes a chart's values.
pub struct ValuesSource {
    /// `None` for the release's own resource.
    pub holder: Option<ValuesHolder>,
    pub content: ValuesContent,
}

/// A key of a ConfigMap or a Secret.
#[derive(Clone, PartialEq)]
pub struct ValuesHolder {
    pub object: Identity,
    pub key: String,
}

pub enum ValuesContent {
    Values(Value),
    /// It holds just the value of this values key.
    OneKey(Path),
    Unread,
}

/// A repository's address without its credentials, and so safe to print.
#[derive(Clone, PartialEq)]
pub struct RepositoryAddress(String);

impl RepositoryAddress {
    pub(super) fn new(url: &str) -> Self {
        let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));

        // A password may hold any character, so we drop all before the last `@` that does not start a digest.
        let (rest, digest) = rest.split_at(rest.rfind("@sha256:").unwrap_or(rest.len()));
        let (user, place) = match rest.rsplit_once('@') {
            Some(("git", place)) => ("git@", place),
            Some((_, place)) => ("", place),
            None => ("", rest),
        };

        let whole = format!("{scheme}{user}{place}{digest}");
        Self(whole.split(['?', '#']).next().unwrap_or_default().into())
    }
}

impl fmt::Display for RepositoryAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

const ORIGIN: &str = "config.kubernetes.io/origin";

/// The file that kustomize read an object from. It records that only if `buildMetadata` asks for it.
#[derive(Clone)]
pub struct SourceFile {
    /// From the root of its repository.
    pub path: String,
    /// Set for a base in another repository.
    pub repository: Option<RepositoryAddress>,
    /// It is outside the directory that was built, and so in a base under an overlay.
    pub is_in_base: bool,
}

impl SourceFile {
    /// `directory` is the one that was built, to which a local file is relative.
    fn of(object: &Object, directory: Option<&str>) -> Option<Self> {
        let origin = object.annotation(ORIGIN)?;
        // A generated object has only the kustomization file that asked for it.
        let path = origin_field(origin, "path").or_else(|| origin_field(origin, "configuredIn"))?;

        let repository = origin_field(origin, "repo").map(RepositoryAddress::new);
        let start = directory.filter(|_| repository.is_none()).unwrap_or_default();
        let is_in_base = repository.is_some() || joined("", path).starts_with("../");
        Some(Self { path: joined(start, path), repository, is_in_base })
    }
}

pub fn is_origin_annotation(path: &Path) -> bool {
    path.is(&["metadata", "annotations", ORIGIN])
}

/// The annotation is a YAML map of plain lines.
fn origin_field<'a>(origin: &'a str, key: &str) -> Option<&'a str> {
    let value = origin.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// Joins two paths, and resolves `.` and `..`.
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

#[test]
fn credentials_go_and_the_place_stays() {
    let table = [
        ("https://git.example.com/a.git", "https://git.example.com/a.git"),
        ("https://bot:s3cret@git.example.com/a.git", "https://git.example.com/a.git"),
        ("https://token@git.example.com:8443/a", "https://git.example.com:8443/a"),
        ("https://bot:a/b@c#d?e@git.example.com/a", "https://git.example.com/a"),
        ("https://git.example.com/a?private_token=s3cret", "https://git.example.com/a"),
        ("ssh://git@git.example.com/a", "ssh://git@git.example.com/a"),
        ("git@git.example.com:a.git", "git@git.example.com:a.git"),
        ("git:s3cret@git.example.com:a.git", "git.example.com:a.git"),
        ("oci://bot:s3cret@oci.example.com/a@sha256:12", "oci://oci.example.com/a@sha256:12"),
    ];
    for (url, expected) in table {
        assert_eq!(RepositoryAddress::new(url).to_string(), expected);
    }
}
