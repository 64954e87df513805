//! Computes locally what the API server does with one server-side apply request: the resulting object, its
//! managedFields and the conflicts. Defaulting and validation happen elsewhere.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `merge.(*Updater).Apply`, and the field managers that wrap it
//! in kubernetes/apimachinery v0.34.0, `pkg/util/managedfields/internal`. Upstream stops at a conflict. We return the
//! conflicts together with the object that a forced apply would give.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::entries::{changed_paths, remove_changed_fields};
use super::typed::{self, Delta};
use crate::model::change::Change;
use crate::model::entry::{Entry, Operation, Owner, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::object::{Object, is_tracked};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::server_syntax;

/// The manager to which the server assigns the existing fields of an object that has no managedFields.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

/// The inputs of one server-side apply.
#[derive(Clone, Copy)]
pub struct ApplyRequest<'a> {
    pub manifest: &'a Value,
    pub manager: &'a str,
    pub force: Force,
}

/// Which conflicts the server overrides.
#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    Never,
    /// Conflicts on fields that still have their last-applied value. The server does this for the manager `kubectl`.
    LastApplied,
    Always,
}

/// A conflict: the apply changes `path`, which another entry owns.
#[derive(Clone, PartialEq)]
pub struct FieldConflict {
    pub path: Path,
    pub owner: Arc<Owner>,
}

/// The result of one server-side apply.
pub struct ApplyResult {
    pub conflicts: Vec<FieldConflict>,
    /// The object after a forced apply, before the server's defaulting.
    pub object: Object,
    /// Whether the apply removed a field that the manifest no longer has.
    pub has_pruned: bool,
}

pub fn apply(live: &Object, request: ApplyRequest, ty: Type) -> ApplyResult {
    let live = &*without_duplicate_entries(live);
    let mut manifest = request.manifest.clone();
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove("status");
    }
    let applied = writable_fields(&typed::field_set(&manifest, ty));

    let is_own = |entry: &Entry| entry.owner.is(request.manager, Operation::Apply);
    let (own, mut entries): (Vec<_>, Vec<_>) = live.entries.iter().cloned().partition(is_own);
    let merged = typed::merge(&live.body, &manifest, ty);
    let owned_now = fields_of(&entries).union(&applied);
    let body = typed::prune(&merged, &fields_of(&own), &owned_now, ty);

    let deltas = typed::compare(&live.body, &body, ty);
    let conflicts = find_conflicts(live, &deltas, request, ty);
    remove_changed_fields(&mut entries, &deltas);
    if !applied.is_empty() {
        entries.insert(0, Entry::new(Owner::new(request.manager, Operation::Apply, &live.id.api_version), applied));
    }

    ApplyResult { conflicts, has_pruned: body != merged, object: live.with_state(body, entries) }
}

/// If two entries have the same identity, the server reads only the last (upstream: `DecodeManagedFields`). A scale
/// request that changes nothing can leave such a pair.
fn without_duplicate_entries(stored: &Object) -> Cow<'_, Object> {
    let mut seen = HashSet::new();
    let mut kept: Vec<_> =
        stored.entries.iter().rev().filter(|entry| seen.insert(entry.owner.entry_identity())).collect();
    kept.reverse();

    if kept.len() == stored.entries.len() {
        return Cow::Borrowed(stored);
    }
    Cow::Owned(stored.with_state(stored.body.clone(), kept.into_iter().cloned().collect()))
}

/// Only an added or changed value conflicts. A removal or a change of order never does.
fn find_conflicts(live: &Object, deltas: &[Delta], request: ApplyRequest, ty: Type) -> Vec<FieldConflict> {
    let allowed = match request.force {
        Force::Never => FieldSet::default(),
        Force::LastApplied => unchanged_since_last_applied(live, ty),
        Force::Always => return Vec::new(),
    };

    let mut conflicts = Vec::new();
    for delta in deltas {
        let Change { path, after, .. } = &delta.change;
        if delta.is_reordering() || after.is_none() || allowed.contains(path) {
            continue;
        }
        let others = live.owners_of(path).into_iter().filter(|owner| !owner.is(request.manager, Operation::Apply));
        conflicts.extend(others.map(|owner| FieldConflict { path: path.clone(), owner }));
    }
    conflicts
}

/// Upstream: `(*lastAppliedManager).allowedConflictsFromLastApplied`.
fn unchanged_since_last_applied(live: &Object, ty: Type) -> FieldSet {
    let Some(declared) = live.last_applied().filter(|declared| declared["apiVersion"] == *live.id.api_version) else {
        return FieldSet::default();
    };
    let drifted = changed_paths(&typed::compare(&declared, &live.body, ty));
    typed::field_set(&declared, ty).difference(&drifted)
}

/// If the object has no entries, gives all its fields to `before-first-apply`, as the server does on the first apply.
/// Upstream: `(*skipNonAppliedManager).Apply`.
pub fn start_tracking(object: &mut Object, ty: Type) {
    if object.entries.is_empty() {
        let owner = Owner::new(BEFORE_FIRST_APPLY, Operation::Update, &object.id.api_version);
        object.entries.push(Entry::new(owner, writable_fields(&typed::all_paths(&object.body, ty))));
    }
}

/// Whether a write to the main resource can change this path and own it.
pub fn is_writable(path: &Path) -> bool {
    is_tracked(path) && !path.is_status() && !path.is(&["metadata"])
}

fn writable_fields(set: &FieldSet) -> FieldSet {
    set.filter(|path, _| is_writable(path))
}

/// One conflict, in the server's words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReportedConflict {
    /// Names the owner, as in `conflict with "helm"`.
    pub message: String,
    pub field: String,
}

/// Matches the conflicts that a real server reported to the entries of `live`. Also returns those that match none.
///
/// The server's text is ambiguous (`.data.a.b` may be one key or two), so we never parse it. We format every owned path
/// as the server would, and compare the texts.
pub fn match_conflicts(
    reported: Vec<ReportedConflict>,
    live: &Object,
    manifest: &Value,
) -> (Vec<FieldConflict>, Vec<ReportedConflict>) {
    let possible = possible_conflicts(&reported, live);
    let is_changed = |conflict: &&FieldConflict| {
        let wanted = conflict.path.find(manifest);
        wanted.is_some() && wanted != conflict.path.find(&live.body)
    };

    let (mut conflicts, mut unmatched) = (Vec::new(), Vec::new());
    for conflict in reported {
        match possible.get(&conflict).map(Vec::as_slice) {
            Some([only]) => conflicts.push(only.clone()),
            // Two paths can have the same text. Only those that the manifest changes are in conflict.
            Some(several) => conflicts.extend(several.iter().filter(is_changed).cloned()),
            None => unmatched.push(conflict),
        }
    }
    (conflicts, unmatched)
}

/// Every path of the reported owners, keyed by the text that the server would use for a conflict on it.
fn possible_conflicts(reported: &[ReportedConflict], live: &Object) -> HashMap<ReportedConflict, Vec<FieldConflict>> {
    let reported_owners: HashSet<_> = reported.iter().map(|conflict| &conflict.message).collect();

    let mut possible = HashMap::<_, Vec<_>>::new();
    for entry in &live.entries {
        let message = server_syntax::conflict_message(&entry.owner);
        if !reported_owners.contains(&message) {
            continue;
        }
        for path in entry.fields.members() {
            let as_reported = ReportedConflict { message: message.clone(), field: server_syntax::path(&path) };
            possible.entry(as_reported).or_default().push(FieldConflict { path, owner: entry.owner.clone() });
        }
    }
    possible
}
