//! The last-applied annotation, and whether it still says what the object's applier wants. That is decided from the
//! object's metadata alone.

use std::rc::Rc;

use serde_json::Value;

use super::{applies_client_side, is_kubectl};
use crate::deployers::managers::{KnownManager, family, keeps_annotation};
use crate::deployers::{EmbeddedTool, TOOLS};
use crate::model::entry::{Class, Entry, Owner, Owners, fields_of, owners_of};
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::path::Path;

/// An object's last-applied annotation.
pub struct LastApplied {
    /// Null if it is unreadable.
    pub manifest: Rc<Value>,
    /// The owners of the annotation.
    pub writers: Owners,
    pub trust: LastAppliedStatus,
}

/// Whether the annotation can serve as a baseline.
#[derive(Clone)]
pub enum LastAppliedStatus {
    /// It is current. These other appliers have written some fields since.
    Current(Owners),
    Unreadable,
    /// Copied here from another object.
    Foreign,
    /// Overwritten by a command that is not an apply.
    Rewritten(Owners),
    /// Others have taken the object over, and do not keep the annotation current.
    Stale(Owners),
}

impl LastApplied {
    pub fn of(object: &Object) -> Option<Self> {
        if !object.has_last_applied() {
            return None;
        }
        let manifest = object.last_applied().unwrap_or_default();
        let writers = writers(object);
        let trust = trust(object, &manifest, &writers);

        Some(Self { manifest, writers, trust })
    }

    pub fn is_current(&self) -> bool {
        matches!(self.trust, LastAppliedStatus::Current(_))
    }

    /// Whether it is a manifest of this object, however old.
    pub fn describes_object(&self) -> bool {
        !matches!(self.trust, LastAppliedStatus::Unreadable | LastAppliedStatus::Foreign)
    }
}

/// `kubectl apply edit-last-applied` takes over the annotation and nothing else. If a tool such as Argo CD
/// applies the object with kubectl's code, the annotation is still that tool's.
fn writers(object: &Object) -> Owners {
    let path = Path::of(&LAST_APPLIED_PATH);
    let holders: Vec<_> = object.entries.iter().filter(|entry| entry.fields.contains(&path)).collect();

    let mut writers = owners_of(holders.iter().copied());
    if matches!(holders[..], [only] if is_edit_of_annotation(only) && !is_edited_since(object, only)) {
        writers.extend(owners_of(object.entries_where(|owner| embeds_kubectl(owner) && !owner.applies())));
    }
    writers
}

fn embeds_kubectl(owner: &Owner) -> bool {
    let mut embedding = TOOLS.iter().filter(|tool| matches!(tool.library, Some(EmbeddedTool::Kubectl)));
    owner.subresource.is_none() && embedding.any(|tool| family(owner) == Some(tool.name))
}

fn is_edit_of_annotation(entry: &Entry) -> bool {
    let holds_only_it = || entry.fields.leaves().iter().all(|path| path.is(&LAST_APPLIED_PATH));
    applies_client_side(&entry.owner) && entry.fields.leaf_count() == 1 && holds_only_it()
}

/// An apply by hand also holds only the annotation, once later edits or a `rollout undo` have taken its fields.
fn is_edited_since(object: &Object, entry: &Entry) -> bool {
    let may_be_later = |owner: &Owner| owner.time.is_none() || owner.time >= entry.owner.time;
    !object.entries_where(|owner| owner.class() == Class::Manual && may_be_later(owner)).is_empty()
}

fn trust(object: &Object, declared: &Value, writers: &Owners) -> LastAppliedStatus {
    if declared.is_null() {
        return LastAppliedStatus::Unreadable;
    }
    let name = declared["metadata"]["name"].as_str().filter(|name| !name.is_empty());
    if declared["kind"] != *object.id.kind || name.is_some_and(|name| name != object.id.name) {
        return LastAppliedStatus::Foreign;
    }

    // A creator writes the annotation on purpose, when given --save-config.
    if !writers.is_empty() && writers.iter().all(|writer| writer.class() == Class::Manual && !writer.creates()) {
        return LastAppliedStatus::Rewritten(writers.clone());
    }

    let own = object.entries_where(|owner| keeps_it_current(owner, writers) && !keeps_annotation(owner));
    let written = own.iter().filter_map(|entry| entry.owner.time).max();
    // An apply that changed no value has no time, so it cannot be shown to be older.
    let is_newer = |owner: &Owner| owner.time.is_none() || owner.time >= written;
    let later = object.entries_where(|owner| owner.deploys() && !keeps_it_current(owner, writers) && is_newer(owner));

    match successors(object, declared, &own, &later) {
        successors if successors.is_empty() => LastAppliedStatus::Current(owners_of(later)),
        successors => LastAppliedStatus::Stale(successors),
    }
}

/// The server itself rewrites the annotation when kubectl applies server-side.
fn keeps_it_current(owner: &Owner, writers: &Owners) -> bool {
    (is_kubectl(owner) && (owner.applies() || writers.is_empty()))
        || writers.iter().any(|writer| writer.is_same_tool(owner))
}

/// Those of the `later` entries that have taken the object over. One that holds only a field or two is drift.
fn successors(object: &Object, declared: &Value, own: &[&Entry], later: &[&Entry]) -> Owners {
    if later.is_empty() {
        return Vec::new();
    }
    let still_own = fields_of(own.iter().copied());
    let total = declared_leaves(&fields_of(&object.entries), declared).leaf_count();

    let has_taken_over = |entry: &&Entry| {
        let held = declared_leaves(&entry.fields, declared);
        let tool_took_some = entry.owner.class() == Class::Deployer && !held.difference(&still_own).is_empty();
        tool_took_some || (!held.is_empty() && held.leaf_count() * 2 >= total)
    };
    owners_of(later.iter().copied().filter(has_taken_over))
}

/// The leaves of `fields` that a manifest has.
pub fn declared_leaves(fields: &FieldSet, manifest: &Value) -> FieldSet {
    let lookup = PathIndex::default();
    fields
        .filter(|path, node| node.children().is_empty() && is_declarable(path) && lookup.find(manifest, path).is_some())
}
