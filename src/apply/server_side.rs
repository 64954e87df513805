//! One server-side apply request, as the server carries it out.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::entries::{changed_paths, forget_changed};
use super::typed::{self, Delta, Level};
use crate::model::entry::{Entry, Operation, Owner, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::object::{Object, is_tracked};
use crate::model::path::Path;
use crate::model::schema::Type;

/// The owner that the server makes up for what an untracked object held before its first apply.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

#[derive(Clone, Copy)]
pub struct ApplyRequest<'a> {
    pub manifest: &'a Value,
    pub manager: &'a str,
    pub force: Force,
}

/// Which conflicts the server passes over.
#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    Never,
    /// Those on a field whose live value is the last-applied one.
    LastApplied,
    Always,
}

/// A path that an apply changes, and another entry that owns it.
#[derive(Clone, PartialEq)]
pub struct Clash {
    pub path: Path,
    pub owner: Arc<Owner>,
}

pub struct Applied {
    pub clashes: Vec<Clash>,
    /// The object once the apply is forced through, before the server settles it.
    pub object: Object,
    pub has_pruned: bool,
}

pub fn apply(live: &Object, request: ApplyRequest, ty: Type) -> Applied {
    let live = &*as_decoded(live);
    let mut manifest = request.manifest.clone();
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove("status");
    }
    let applied = tracked(&typed::field_set(&manifest, ty));

    let is_own = |entry: &Entry| entry.owner.is(request.manager, Operation::Apply);
    let (own, mut entries): (Vec<_>, Vec<_>) = live.entries.iter().cloned().partition(is_own);
    let merged = typed::merge(&live.body, &manifest, ty);
    let body = typed::prune(&merged, &fields_of(&own), &fields_of(&entries).union(&applied), ty);

    let deltas = typed::compare(&live.body, &body, ty);
    let clashes = clashes(live, &deltas, request, ty);
    forget_changed(&mut entries, &deltas);
    if !applied.is_empty() {
        entries.insert(0, Entry::new(Owner::new(request.manager, Operation::Apply, &live.id.api_version), applied));
    }

    Applied { clashes, has_pruned: body != merged, object: live.with_state(body, entries) }
}

/// Of two entries with one identity, which a scaling that changes nothing leaves, the server reads only the last.
fn as_decoded(stored: &Object) -> Cow<'_, Object> {
    let mut seen = HashSet::new();
    let mut read: Vec<_> =
        stored.entries.iter().rev().filter(|entry| seen.insert(entry.owner.entry_identity())).collect();
    read.reverse();

    if read.len() == stored.entries.len() {
        return Cow::Borrowed(stored);
    }
    Cow::Owned(stored.with_state(stored.body.clone(), read.into_iter().cloned().collect()))
}

/// Removals never conflict, and nor does order.
fn clashes(live: &Object, deltas: &[Delta], request: ApplyRequest, ty: Type) -> Vec<Clash> {
    let excused = match request.force {
        Force::Never => FieldSet::default(),
        Force::LastApplied => unchanged_since_last_applied(live, ty),
        Force::Always => return Vec::new(),
    };

    let mut clashes = Vec::new();
    for Delta { path, level, after, .. } in deltas {
        if *level == Level::Order || after.is_none() || excused.contains(path) {
            continue;
        }
        let others = live.owners_of(path).into_iter().filter(|owner| !owner.is(request.manager, Operation::Apply));
        clashes.extend(others.map(|owner| Clash { path: path.clone(), owner }));
    }
    clashes
}

fn unchanged_since_last_applied(live: &Object, ty: Type) -> FieldSet {
    let Some(declared) = live.last_applied().filter(|declared| declared["apiVersion"] == *live.id.api_version) else {
        return FieldSet::default();
    };
    let drifted = changed_paths(&typed::compare(&declared, &live.body, ty));
    typed::field_set(&declared, ty).difference(&drifted)
}

/// Gives an untracked object the entry that the server makes up for its first apply.
pub fn start_tracking(object: &mut Object, ty: Type) {
    if object.entries.is_empty() {
        let owner = Owner::new(BEFORE_FIRST_APPLY, Operation::Update, &object.id.api_version);
        object.entries.push(Entry::new(owner, tracked(&typed::all_paths(&object.body, ty))));
    }
}

/// Whether a write to the main resource can change this path and own it.
pub fn is_writable(path: &Path) -> bool {
    is_tracked(path) && !path.is_status() && !path.is(&["metadata"])
}

fn tracked(set: &FieldSet) -> FieldSet {
    set.filter(|path, _| is_writable(path))
}
