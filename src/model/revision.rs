//! One revision of a Helm release, as far as its history needs it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::object::{Identity, Object};

pub struct ReleaseRevision {
    /// The Secret or ConfigMap that keeps it.
    pub record: Identity,
    /// Where it puts objects that name no namespace.
    pub namespace: String,
    pub number: u64,
    pub status: String,
    /// Before its hooks and its writes.
    pub started: Timestamp,
    pub first_write: FirstWrite,
    /// As in `web-0.2.0`.
    pub chart: Option<String>,
    pub rolls_back_to: Option<u64>,
    /// By name.
    pub objects: BTreeMap<String, Vec<Object>>,
    /// False if a document of its manifest could not be read.
    pub is_whole: bool,
}

/// When a revision began to write its objects, which it does after its `pre-` hooks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FirstWrite {
    At(Timestamp),
    /// A hook ran again after the writes, and Helm keeps only its last run.
    AfterUndatedHook,
    /// A hook failed, or is still running.
    Never,
}

impl ReleaseRevision {
    /// The earliest time of its writes. `None` if it made none.
    pub fn writes_from(&self) -> Option<Timestamp> {
        match self.first_write {
            FirstWrite::At(time) => Some(time),
            FirstWrite::AfterUndatedHook => Some(self.started),
            FirstWrite::Never => None,
        }
    }

    pub fn manifest_of(&self, id: &Identity) -> Option<&Object> {
        self.objects.get(&id.name)?.iter().rfind(|manifest| manifest.id.declares(id))
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().flatten()
    }

    /// Whether all its writes are known to have been made.
    pub fn has_succeeded(&self) -> bool {
        matches!(self.status.as_str(), "deployed" | "superseded" | "uninstalling" | "uninstalled")
    }

    /// The objects that this revision and `other` declare differently.
    pub fn differences_from<'r>(&'r self, other: &'r Self) -> Vec<&'r Identity> {
        let is_changed = |own: &&Object| other.manifest_of(&own.id).is_none_or(|theirs| theirs.body != own.body);
        let dropped = other.manifests().filter(|theirs| self.manifest_of(&theirs.id).is_none());
        self.manifests().filter(is_changed).chain(dropped).map(|manifest| &manifest.id).collect()
    }
}
