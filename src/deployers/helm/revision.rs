//! One revision of a Helm release: when it was made, and which manifests it declared.
//!
//! `history` compares a few revisions again and again, so it holds their manifests as plain values. The other commands
//! hold the current revisions of every release for a whole run, so they keep each manifest compressed.

use std::collections::BTreeSet;

use compact_str::CompactString;
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use jiff::Timestamp;
use serde_json::Value;
use strum::Display;

use super::failure::Failure;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::value::parse_json;

/// A revision whose manifests are each held as an `M`.
pub struct Revision<M = Value> {
    /// The Secret or ConfigMap that stores it.
    pub record: Identity,
    /// Where it puts objects that name no namespace.
    pub namespace: String,
    pub number: u64,
    pub status: String,
    pub is_server_side: bool,
    /// Its record names a method, which Helm 3 never does.
    pub(super) is_of_helm_4: bool,
    /// The chart's name and version, as in `web-0.2.0`.
    pub chart: Option<String>,
    pub chart_name: Option<String>,
    pub action: HelmAction,
    /// A rollback that has failed no longer says.
    pub rolls_back_to: Option<u64>,
    /// When it began, before its hooks and its writes.
    pub started: Timestamp,
    pub first_write: FirstWrite,
    /// When `helm uninstall` began to remove it, by the client's clock. Only `--keep-history` leaves such a record.
    pub uninstalled: Option<Timestamp>,
    pub(super) failure: Option<Failure>,
    /// When its record was created, and when Helm last updated that, in seconds since the epoch.
    pub record_created: Option<i64>,
    pub record_updated: Option<i64>,
    pub(super) manifests: Manifests<M>,
    /// Hooks are no part of the manifest, but its objects may repeat their passwords.
    pub hook_secrets: Vec<Value>,
    /// The objects that its chart may render from their live values. A history does not look for them.
    pub(super) with_live_values: Vec<Identity>,
}

/// The command that made a revision.
#[derive(Clone, Copy, Debug, PartialEq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum HelmAction {
    Install,
    Upgrade,
    Rollback,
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

/// The revisions of a release that matter to its next upgrade.
pub struct CurrentRevisions {
    /// What an upgrade starts from: the deployed revision, or else the newest.
    pub base: Revision<CompressedValue>,
    /// The newest revision, if it came after `base` and so failed or is still under way.
    pub attempt: Option<Revision<CompressedValue>>,
    /// The other revisions that did not finish. What they wrote may still be there.
    pub failed: Vec<Revision<CompressedValue>>,
    /// The record of `base`, still gzipped. It is empty unless the command needs the chart in it.
    pub(super) base_record: Vec<u8>,
}

impl CurrentRevisions {
    pub fn newest(&self) -> &Revision<CompressedValue> {
        self.attempt.as_ref().unwrap_or(&self.base)
    }

    /// The manifests of their Secrets.
    pub fn secrets(&self) -> Vec<Value> {
        let revisions = || [&self.base].into_iter().chain(&self.attempt).chain(&self.failed);
        let declared = revisions().flat_map(Revision::manifests).filter(|(id, _)| id.is_core("Secret"));
        let hooks = revisions().flat_map(|revision| &revision.hook_secrets).cloned();
        declared.filter_map(|(_, manifest)| manifest.decompress()).chain(hooks).collect()
    }
}

impl<M> Revision<M> {
    pub fn manifest_of(&self, id: &Identity) -> Option<&M> {
        Some(&self.manifests.bodies[self.positions_declaring(id).next_back()?])
    }

    /// The manifests' own identities, where they may be this object's.
    pub fn ids_declaring<'r>(&'r self, id: &'r Identity) -> impl Iterator<Item = &'r Identity> {
        self.positions_declaring(id).map(|position| &self.manifests.ids[position])
    }

    fn positions_declaring(&self, id: &Identity) -> impl DoubleEndedIterator<Item = usize> {
        let Manifests { ids, positions_by_name, .. } = &self.manifests;
        let key = |position| (CompactString::from(&id.name), position);
        let same_name = positions_by_name.range(key(0)..=key(usize::MAX)).map(|(_, position)| *position);
        same_name.filter(|position| ids[*position].declares(id))
    }

    /// Each object with its manifest, ordered by name.
    pub fn manifests(&self) -> impl Iterator<Item = (&Identity, &M)> {
        let Manifests { ids, bodies, positions_by_name, .. } = &self.manifests;
        positions_by_name.iter().map(|(_, position)| (&ids[*position], &bodies[*position]))
    }

    /// Whether every document of its manifest could be read.
    pub fn is_whole(&self) -> bool {
        self.manifests.unreadable.is_none()
    }

    /// The earliest time of its writes. `None` if it made none.
    pub fn writes_from(&self) -> Option<Timestamp> {
        match self.first_write {
            FirstWrite::At(time) => Some(time),
            FirstWrite::AfterUndatedHook => Some(self.started),
            FirstWrite::Never => None,
        }
    }

    /// A rollback marks the newest revision `superseded` even if that had failed, so the status alone does not say.
    pub fn has_succeeded(&self) -> bool {
        let is_finished = matches!(self.status.as_str(), "deployed" | "superseded" | "uninstalling" | "uninstalled");
        is_finished && self.failure.is_none()
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some() || self.status == "failed"
    }

    /// Whether it wrote an object that it declares, or deleted one that it dropped. `None` if its record does not say.
    pub fn has_written(&self, id: &Identity) -> Option<bool> {
        if self.has_succeeded() || self.first_write == FirstWrite::Never {
            return Some(self.has_succeeded());
        }
        match self.failure.as_ref()? {
            // Helm deletes only once it has written all the other objects.
            Failure::Updates(_) | Failure::Creation(_) if self.manifest_of(id).is_none() => Some(false),
            failure => failure.has_written(id, &self.manifests.ids, self.is_server_side),
        }
    }

    /// Whether the server refused its write to this object.
    pub fn was_refused(&self, id: &Identity) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.refusal_of(id).is_some())
    }

    /// Whether that was because of conflicts with other managers.
    pub fn has_conflicted(&self, id: &Identity) -> bool {
        self.failure.as_ref().and_then(|failure| failure.refusal_of(id)).is_some_and(|refused| refused.has_conflicts())
    }

    /// Whether it found this field held by another manager, with another value.
    pub fn has_conflicted_at(&self, id: &Identity, path: &Path) -> bool {
        let refused = self.failure.as_ref().and_then(|failure| failure.refusal_of(id));
        refused.is_some_and(|refused| refused.conflicts_at(path))
    }
}

impl Revision {
    /// The objects that this revision and `other` declare differently.
    pub fn differences_from<'r>(&'r self, other: &'r Self) -> Vec<&'r Identity> {
        let changed = self.manifests().filter(|(id, manifest)| other.manifest_of(id) != Some(manifest));
        let dropped = other.manifests().filter(|(id, _)| self.manifest_of(id).is_none());
        changed.chain(dropped).map(|(id, _)| id).collect()
    }
}

/// The documents of a revision's manifest, indexed by object name.
pub(super) struct Manifests<M> {
    /// In the manifest's order.
    pub ids: Vec<Identity>,
    /// One for each of `ids`.
    bodies: Vec<M>,
    positions_by_name: BTreeSet<(CompactString, usize)>,
    /// The first document that could not be read.
    pub unreadable: Option<Problem>,
}

impl<M> Manifests<M> {
    pub fn new() -> Self {
        Self { ids: Vec::new(), bodies: Vec::new(), positions_by_name: BTreeSet::new(), unreadable: None }
    }

    pub fn add(&mut self, id: Identity, body: M) {
        self.positions_by_name.insert((id.name.as_str().into(), self.ids.len()));
        self.ids.push(id);
        self.bodies.push(body);
    }
}

/// A value as deflated JSON text. A parsed value takes many times the space.
pub struct CompressedValue {
    deflated: Box<[u8]>,
    json_length: usize,
}

impl CompressedValue {
    pub(super) fn new(value: &Value) -> Self {
        let json = value.to_string();

        // flate2 fills only the spare capacity. At worst, deflate makes a text an eighth longer.
        let mut deflated = Vec::with_capacity(json.len() + json.len() / 4 + 128);
        Compress::new(Compression::fast(), false)
            .compress_vec(json.as_bytes(), &mut deflated, FlushCompress::Finish)
            .expect("any bytes can be deflated");

        // Copy the bytes, because the allocator may not reclaim the spare capacity of a buffer that shrinks.
        Self { deflated: deflated.as_slice().into(), json_length: json.len() }
    }

    pub(super) fn decompress(&self) -> Option<Value> {
        let mut json = Vec::with_capacity(self.json_length);
        Decompress::new(false).decompress_vec(&self.deflated, &mut json, FlushDecompress::Finish).ok()?;
        parse_json(&json).ok()
    }
}

#[test]
fn a_value_comes_back_whole_however_well_it_compresses() {
    crate::model::arbitrary::check(3, |rng| {
        for length in [0, 1, 100, 100_000] {
            let random: String = std::iter::repeat_with(|| rng.char(..)).take(length).collect();
            for value in [Value::from(random), Value::from("a".repeat(length))] {
                assert_eq!(CompressedValue::new(&value).decompress(), Some(value));
            }
        }
    });
}
