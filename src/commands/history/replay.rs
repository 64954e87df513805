//! Follows an object through the bodies of its logged requests, to find what each request changed.
//!
//! A response, or the body of a create or an update, gives the whole object, and the next request is compared with it.
//! Until then, only what a patch states by itself is known: the new values, but not the old ones.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::diff::changes_between;
use super::json_patch;
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::string_data;
use crate::audit::can_be_under;
use crate::audit::write::LoggedWrite;
use crate::model::change::{Change, ChangeKind};
use crate::model::edit;
use crate::model::entry::Operation;
use crate::model::object::{Object, is_declarable};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::workload::REPLICAS;

const DELETION_MARKS: [&str; 2] = ["deletionTimestamp", "deletionGracePeriodSeconds"];

/// One object, as far as the logged writes so far show it.
pub struct Replay<'r> {
    /// The object as it is now, or a stand-in.
    object: &'r Object,
    ty: Type<'r>,
    known: KnownState,
    /// Each manager's last apply, which shows what its next one drops.
    last_applies: HashMap<String, Value>,
}

struct KnownState {
    body: Value,
    /// If false, a field that `body` lacks may exist all the same.
    is_whole: bool,
}

impl KnownState {
    fn nothing() -> Self {
        Self { body: json!({}), is_whole: false }
    }

    fn whole(body: Value) -> Self {
        Self { body, is_whole: true }
    }
}

impl<'r> Replay<'r> {
    pub fn new(object: &'r Object, ty: Type<'r>) -> Self {
        Self { object, ty, known: KnownState::nothing(), last_applies: HashMap::new() }
    }

    /// The object after the writes so far, if all of it is known.
    pub fn whole_state(&self) -> Option<&Value> {
        self.known.is_whole.then_some(&self.known.body)
    }

    /// For when the object was deleted, or writes to it were passed over.
    pub fn forget(&mut self) {
        self.known = KnownState::nothing();
        self.last_applies.clear();
    }

    /// Takes the object from a deletion's response, if that has it.
    pub fn observe(&mut self, deletion: &LoggedWrite) {
        if let Some(stored) = self.stored_object(deletion) {
            self.known = KnownState::whole(stored.body);
        }
    }

    /// The last known content, as the changes that remove it.
    pub fn removals(&self) -> Option<Vec<Change>> {
        let mut changes = self.changes_between(&self.known.body, &json!({}));
        // The deletion itself added these.
        let is_own_finalizer = |name: &Value| name == "foregroundDeletion" || name == "orphan";
        changes.retain(|change| {
            change.path.name_at(1) != Some("finalizers") || !change.before.as_ref().is_some_and(is_own_finalizer)
        });
        (!changes.is_empty()).then_some(changes)
    }

    /// Takes the next write, which is no deletion, and returns its changes if they are known.
    pub fn step(&mut self, write: &LoggedWrite, is_creation: bool) -> Option<Vec<Change>> {
        if is_creation || (write.left_out_before.is_some() && !write.is_scaling()) {
            self.forget();
        }

        // A write that cannot be followed leaves nothing known.
        let mut before = std::mem::replace(&mut self.known, KnownState::nothing());
        before.is_whole |= is_creation;
        if write.is_scaling() {
            return self.follow_scale(&before, write);
        }

        let stored = self.stored_object(write);
        let is_apply = is_apply(write, stored.as_ref().unwrap_or(self.object));
        let requested = self.follow_request(&before, write, is_apply);
        let Some(stored) = stored else { return requested };

        let mut changes = self.changes_between(&before.body, &stored.body);
        changes.retain(|change| is_creation || can_have_made(write, change, &stored));
        self.known = KnownState::whole(stored.body);
        if before.is_whole { Some(changes) } else { requested }
    }

    /// The marks that a deletion leaves are the server's, and not those of the next writer.
    fn changes_between(&self, before: &Value, after: &Value) -> Vec<Change> {
        let is_mark = |path: &Path| DELETION_MARKS.iter().any(|mark| path.is(&["metadata", mark]));
        let mut changes = changes_between(before, after, self.ty);
        changes.retain(|change| !is_mark(&change.path));
        changes
    }

    fn stored_object(&self, write: &LoggedWrite) -> Option<Object> {
        let stored = Object::new(write.response.value()?.clone(), None).ok()?;
        (stored.id.kind == self.object.id.kind && stored.id.name == self.object.id.name).then_some(stored)
    }

    fn follow_scale(&mut self, before: &KnownState, write: &LoggedWrite) -> Option<Vec<Change>> {
        // A custom kind keeps its count wherever its definition says.
        if !self.ty.is_native() {
            return None;
        }

        let path = Path::of(&REPLICAS);
        let count = match write.response.value() {
            // A Scale leaves out a count of 0.
            Some(scale) if scale["kind"] == "Scale" => path.find(scale).cloned().unwrap_or(0.into()),
            _ => path.find(write.request.value()?)?.clone(),
        };
        let changes = self.follow_merge_patch(before, &json!({"spec": {"replicas": count}}));

        // The count before it is that of a scaling that was not kept.
        let stated = Change { after: Some(count), ..Change::new(path, ChangeKind::Changed) };
        if write.left_out_before.is_some() { Some(vec![stated]) } else { changes }
    }

    fn follow_request(&mut self, before: &KnownState, write: &LoggedWrite, is_apply: bool) -> Option<Vec<Change>> {
        let request = write.request.value()?;
        if let Value::Array(operations) = request {
            return self.follow_json_patch(before, operations);
        }

        let mut request = string_data::folded(&self.object.id, request).into_owned();
        if let Some(metadata) = request.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }

        if write.verb != "patch" {
            self.replace(before, request)
        } else if is_apply {
            self.follow_apply(before, request, write.writer())
        } else {
            self.follow_merge_patch(before, &request)
        }
    }

    fn replace(&mut self, before: &KnownState, after: Value) -> Option<Vec<Change>> {
        self.known = KnownState::whole(after);
        before.is_whole.then(|| self.changes_between(&before.body, &self.known.body))
    }

    fn follow_json_patch(&mut self, before: &KnownState, operations: &[Value]) -> Option<Vec<Change>> {
        if before.is_whole
            && let Some(after) = json_patch::apply(&before.body, operations)
        {
            return self.replace(before, after);
        }
        Some(json_patch::stated_changes(operations, self.ty, &self.object.body))
    }

    /// An apply also states the fields that it does not change. Its changes show only against the whole object, or
    /// against the same manager's last apply.
    fn follow_apply(&mut self, before: &KnownState, manifest: Value, manager: &str) -> Option<Vec<Change>> {
        let last = self.last_applies.remove(manager).map(|last| self.still_owned(last, &manifest, before));
        self.last_applies.insert(manager.into(), manifest.clone());
        let original = last.as_ref().unwrap_or(&Value::Null);
        let patch = ClientPatch::three_way(self.patch_kind(), original, &manifest, &before.body, self.ty).ok()?;

        let changes = self.follow_merge_patch(before, &patch.body);
        changes.filter(|_| before.is_whole || last.is_some())
    }

    /// An apply removes a field that it drops only if nobody else has applied it too, or has changed it since.
    fn still_owned(&self, mut last: Value, manifest: &Value, before: &KnownState) -> Value {
        for dropped in changes_between(&last, manifest, self.ty).iter().filter(|change| change.after.is_none()) {
            let is_shared = self.last_applies.values().any(|other| dropped.path.find(other).is_some());
            let values = dropped.before.as_ref().zip(dropped.path.find(&before.body));
            let is_taken = values.is_some_and(|(applied, now)| {
                divergence(applied, now, self.ty.at(&dropped.path)) == Divergence::Different
            });
            if is_shared || is_taken {
                edit::put(&mut last, &dropped.path, None);
            }
        }
        last
    }

    fn follow_merge_patch(&mut self, before: &KnownState, patch: &Value) -> Option<Vec<Change>> {
        let merged = |kind| ClientPatch { kind, body: patch.clone() }.apply_to(&before.body, self.ty).ok();
        let body = merged(self.patch_kind())?;

        // The log does not say whether it was a strategic or a JSON merge patch, and the two treat lists differently.
        let is_unambiguous = has_directives(patch) || merged(PatchKind::Merge).as_ref() == Some(&body);
        let changes = changes_between(&before.body, &body, self.ty);
        self.known = KnownState { body, is_whole: before.is_whole && is_unambiguous };

        Some(if before.is_whole { changes } else { stated_by_merge_patch(patch, changes, self.ty) })
    }

    fn patch_kind(&self) -> PatchKind {
        if self.ty.is_native() { PatchKind::Strategic } else { PatchKind::Merge }
    }
}

/// A log can leave writes out. Their changes then show in the next response, and must not be blamed on its request.
fn can_have_made(write: &LoggedWrite, change: &Change, stored: &Object) -> bool {
    let merge_patch = write.request.value().filter(|body| write.verb == "patch" && body.is_object());
    let is_beyond_patch = merge_patch.is_some_and(|patch| !reaches(patch, &change.path));
    if change.after.is_none() {
        return !is_beyond_patch || may_be_apply(write, stored);
    }
    // Admission can add what a patch does not state. After a gap, so can another user of the same tool.
    if write.follows_gap && is_beyond_patch && !merge_patch.is_some_and(string_data::is_used_by) {
        return false;
    }

    let owners = stored.owners_of(&change.path);
    let is_owner = |manager: &String| owners.iter().any(|owner| owner.manager == *manager);
    owners.is_empty() || write.manager.as_ref().is_none_or(is_owner)
}

/// The log lacks the content type, and a merge patch can have an `apiVersion` and a `kind` too. But only an apply takes
/// `force` or creates, and only an apply leaves an `Apply` entry in `object`.
fn is_apply(write: &LoggedWrite, object: &Object) -> bool {
    let is_certain = write.creates() || write.parameter("force").is_some();
    may_be_apply(write, object) && (is_certain || !has_entry(write, object, Operation::Update))
}

fn may_be_apply(write: &LoggedWrite, object: &Object) -> bool {
    let is_manifest =
        write.request.value().is_some_and(|body| body["kind"].is_string() && body["apiVersion"].is_string());
    let has_sign = write.creates() || write.parameter("force").is_some() || has_entry(write, object, Operation::Apply);
    let names_manager = write.http.is_none() || write.parameter("fieldManager").is_some();
    write.verb == "patch" && is_manifest && has_sign && names_manager
}

fn has_entry(write: &LoggedWrite, object: &Object, operation: Operation) -> bool {
    let mut owners = object.entries.iter().map(|entry| &entry.owner);
    owners
        .any(|owner| owner.operation == operation && owner.subresource.is_none() && can_be_under(write, &owner.manager))
}

fn has_directives(patch: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().any(|(name, value)| name.starts_with('$') || has_directives(value)),
        Value::Array(items) => items.iter().any(has_directives),
        _ => false,
    }
}

/// Whether a merge patch leads towards `path`, as far as its first list.
fn reaches(patch: &Value, path: &[Element]) -> bool {
    match (patch, path.split_first()) {
        (Value::Object(fields), Some((Element::Field(name), rest))) => {
            let has_directive = fields.keys().any(|key| key.starts_with('$'));
            has_directive || fields.get(name.as_str()).is_some_and(|inner| reaches(inner, rest))
        }
        _ => true,
    }
}

/// What a merge patch sets and removes. `seen` is what it did to the known part of the object. A field that seems new
/// there may have existed, and a field that the patch removes may lie outside that part.
fn stated_by_merge_patch(patch: &Value, seen: Vec<Change>, ty: Type) -> Vec<Change> {
    let mut changes = Vec::new();
    for change in seen {
        match (change.kind, &change.after) {
            (ChangeKind::Added, Some(value)) => collect_set_fields(change.path, value, ty, &mut changes),
            (ChangeKind::Reordered, _) => {}
            _ => changes.push(change),
        }
    }
    collect_removals(patch, &mut Path::default(), ty, &mut changes);

    changes.retain(|change| is_declarable(&change.path));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes.dedup_by(|a, b| a.path == b.path);
    changes
}

/// A patch gives a list item's key only to reach into the item, so it sets only the item's other fields.
fn collect_set_fields(path: Path, value: &Value, ty: Type, changes: &mut Vec<Change>) {
    let is_item = path.last().is_some_and(Element::is_item) && value.is_object();
    if !is_item {
        changes.push(Change { after: Some(value.clone()), ..Change::new(path, ChangeKind::Changed) });
        return;
    }

    for inner in changes_between(&Value::Null, value, ty.at(&path)) {
        let path = Path([&path[..], &inner.path[..]].concat());
        if let Some(value) = inner.after.filter(|_| !path.is_key_field()) {
            collect_set_fields(path, &value, ty, changes);
        }
    }
}

fn collect_removals(patch: &Value, path: &mut Path, ty: Type, changes: &mut Vec<Change>) {
    if patch.is_null() || patch["$patch"] == "delete" {
        changes.push(Change::new(path.clone(), ChangeKind::Removed));
        return;
    }

    let children: Vec<_> = match (patch, ty.list_type()) {
        (Value::Object(fields), _) => {
            let named = fields.iter().filter(|(name, _)| !name.starts_with('$') && *name != "creationTimestamp");
            named.map(|(name, value)| (Element::field(name), value)).collect()
        }
        (Value::Array(items), Some(list_type)) => {
            list_type.group(items, ty.item()).into_iter().map(|(element, group)| (element, group.first)).collect()
        }
        _ => Vec::new(),
    };
    for (element, child) in children {
        let child_type = ty.child(&element);
        path.push(element);
        collect_removals(child, path, child_type, changes);
        path.pop();
    }
}
