//! A Helm release, as its records in the cluster describe it.
//!
//! One revision of a Helm release, as far as its history needs it.
//!
//! What a Helm release was rendered from, as its record keeps it.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value;

use super::record::CompressedValue;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

pub struct Release {
    /// What an upgrade starts from: the deployed revision, or else the newest.
    pub base: Revision,
    /// The newest revision, if it came after that one and so failed or is still under way.
    pub attempt: Option<Revision>,
    /// The other revisions that did not finish. What they wrote may still be there.
    pub failed: Vec<Revision>,
}

impl Release {
    pub fn newest(&self) -> &Revision {
        self.attempt.as_ref().unwrap_or(&self.base)
    }
}

#[derive(Default)]
pub struct Revision {
    pub number: u64,
    pub status: String,
    pub is_server_side: bool,
    /// The seconds since the epoch in which its record was created, and in which Helm last updated that.
    pub began: Option<i64>,
    pub ended: Option<i64>,
    /// In the manifest's order.
    pub ids: Vec<Identity>,
    /// One for each of `ids`.
    manifests: Vec<CompressedValue>,
    positions_by_name: BTreeSet<(CompactString, usize)>,
    /// The first document of the manifest that could not be read.
    pub unreadable: Option<Problem>,
    /// As it is stored, compressed. Empty unless the command needs the chart in it.
    pub record: Vec<u8>,
}

impl Revision {
    pub fn new(number: u64, status: String, is_server_side: bool) -> Self {
        Self { number, status, is_server_side, ..Self::default() }
    }

    pub fn add(&mut self, object: Object) {
        self.positions_by_name.insert((object.id.name.as_str().into(), self.ids.len()));
        self.manifests.push(CompressedValue::new(&object.body));
        self.ids.push(object.id);
    }

    pub fn manifest_of(&self, live: &Identity) -> Option<Value> {
        let at = |position| (CompactString::from(&live.name), position);
        let mut namesakes = self.positions_by_name.range(at(0)..=at(usize::MAX)).map(|(_, position)| *position);
        self.manifests[namesakes.rfind(|position| self.ids[*position].declares(live))?].unpack()
    }
}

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

pub struct Chart {
    pub name: String,
    pub version: String,
    pub app_version: String,
    /// The chart's own `values.yaml`.
    pub default_values: Value,
    /// The values that were given for this release.
    pub given_values: Value,
    /// By path in the chart. A record keeps no template of a subchart.
    pub templates: BTreeMap<String, String>,
    pub release_name: String,
    pub release_namespace: String,
    pub revision: u64,
    pub rendered: Vec<RenderedObject>,
}

/// One document of the release's manifest.
pub struct RenderedObject {
    /// Starts with the chart's name. A post-renderer can drop it.
    pub template: Option<String>,
    pub object: Object,
}
