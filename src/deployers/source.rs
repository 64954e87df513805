//! Where Flux and Argo CD take their manifests from.
//!
//! The steps from a deployer's own resource to a repository.
//!
//! A repository's address, which cannot be made with its credentials in it.
//!
//! The file that kustomize read an object from, where it was told to record that.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use strum::IntoStaticStr;

use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::store::{ReadError, ReadResult};

pub type Fetch<'a> = &'a dyn Fn(&Identity) -> ReadResult<Arc<Object>>;

#[derive(Clone, Copy, PartialEq, IntoStaticStr)]
pub enum CarrierTool {
    #[strum(serialize = "flux")]
    Flux,
    #[strum(serialize = "argocd")]
    ArgoCd,
}

/// A carrier, or one of the sources that it reads.
#[derive(Clone)]
pub struct SourceStep {
    pub tool: CarrierTool,
    pub object: Identity,
    pub repository: Option<RepositoryAddress>,
    pub directory: Option<String>,
    pub file: Option<SourceFile>,
    pub chart: Option<String>,
    pub revision: Option<String>,
    /// It is one of several, and nothing records which gave the object.
    pub is_guess: bool,
}

/// From a carrier outwards, as far as could be read.
#[derive(Default)]
pub struct SourceChain {
    pub steps: Vec<SourceStep>,
    /// Why the last step has only its name.
    pub miss: Option<ReadError>,
}

impl SourceStep {
    pub(super) fn named(tool: CarrierTool, object: &Identity) -> Self {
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

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

#[derive(Clone, PartialEq)]
pub struct RepositoryAddress(String);

impl RepositoryAddress {
    pub(super) fn new(url: &str) -> Self {
        let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));

        // A password may hold any character, so all before the last `@` goes. Only a digest follows one rightly.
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
