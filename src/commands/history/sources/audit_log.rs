//! Follows an object through the bodies of its logged requests, to tell what each one changed.
//!
//! What a logged patch says by itself, where the object that it was made to is not known.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::defaults::string_data;
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::commands::history::event::{self, Event, Moment};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object, is_declarable};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// One event for each write, oldest first.
pub fn events<'a>(writes: &[&'a LoggedWrite], id: &Identity, ty: Type) -> Vec<Event<'a>> {
    let mut replay = LogReplay { id, ty, known: KnownState::nothing(), applied: HashMap::new() };

    let event = |write: &&'a LoggedWrite| Event {
        moment: Moment::At(write.received),
        request: Some(write),
        manager: write.manager.clone(),
        matched: RequestMatch::certain(write),
        fate: fate_of(write),
        changes: replay.step(write),
        ..Event::default()
    };
    writes.iter().map(event).collect()
}

fn fate_of(write: &LoggedWrite) -> Option<ChangeKind> {
    match (write.verb.as_str(), write.subresource.as_deref()) {
        ("create", None) => Some(ChangeKind::Created),
        ("delete", None) | ("create", Some("eviction")) => Some(ChangeKind::Deleted),
        _ => None,
    }
}

struct KnownState {
    body: Value,
    /// Otherwise a field that `body` lacks may exist all the same.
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

struct LogReplay<'r> {
    id: &'r Identity,
    ty: Type<'r>,
    known: KnownState,
    /// Each manager's last apply, which tells what its next one drops.
    applied: HashMap<String, Value>,
}

impl LogReplay<'_> {
    fn step(&mut self, write: &LoggedWrite) -> Option<Vec<Change>> {
        let mut before = std::mem::replace(&mut self.known, KnownState::nothing());
        match fate_of(write) {
            Some(ChangeKind::Created) => before = KnownState::whole(json!({})),
            Some(_) => return None,
            None if write.subresource.as_deref() == Some("scale") => return self.scale(before, write),
            None => {}
        }

        let requested = self.follow_request(&before, write);
        let Some(stored) = write.response.as_ref().and_then(|response| self.as_own_kind(response)) else {
            return requested;
        };

        let mut changes = event::between(&before.body, &stored.body, self.ty);
        changes.retain(|change| can_have_made(write, change, &stored));
        self.known = KnownState::whole(stored.body);
        if before.is_whole { Some(changes) } else { requested }
    }

    fn as_own_kind(&self, body: &Value) -> Option<Object> {
        Object::new(body.clone(), None).ok().filter(|object| object.id.kind == self.id.kind)
    }

    fn scale(&mut self, before: KnownState, write: &LoggedWrite) -> Option<Vec<Change>> {
        let path = Path::of(&["spec", "replicas"]);
        // A Scale leaves out a count of 0.
        let stored = write.response.as_ref().filter(|body| body["kind"] == "Scale");
        let stored = stored.map(|scale| path.find(scale).cloned().unwrap_or(0.into()));
        let count = stored.or_else(|| path.find(write.request.as_ref()?).cloned())?;

        // A custom kind keeps its count wherever its definition says.
        self.ty.is_native().then_some(())?;
        self.follow_patch(&before, &json!({"spec": {"replicas": count}}))
    }

    fn follow_request(&mut self, before: &KnownState, write: &LoggedWrite) -> Option<Vec<Change>> {
        let request = write.request.as_ref()?;
        if let Value::Array(operations) = request {
            return self.follow_operations(before, operations);
        }

        let mut request = string_data::folded(self.id, request).into_owned();
        if let Some(metadata) = request.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }

        if write.verb != "patch" {
            self.arrive(before, KnownState::whole(request))
        } else if is_apply(&request) {
            self.follow_apply(before, request, write.writer())
        } else {
            self.follow_patch(before, &request)
        }
    }

    fn arrive(&mut self, before: &KnownState, after: KnownState) -> Option<Vec<Change>> {
        self.known = after;
        before.is_whole.then(|| event::between(&before.body, &self.known.body, self.ty))
    }

    fn follow_operations(&mut self, before: &KnownState, operations: &[Value]) -> Option<Vec<Change>> {
        match before.is_whole.then(|| after_operations(&before.body, operations)).flatten() {
            Some(after) => self.arrive(before, KnownState::whole(after)),
            None => Some(stated_by_operations(operations)),
        }
    }

    /// An apply states fields that it does not change, so only the manager's last one tells its changes.
    fn follow_apply(&mut self, before: &KnownState, manifest: Value, manager: &str) -> Option<Vec<Change>> {
        let last = self.applied.insert(manager.into(), manifest.clone());
        let original = last.as_ref().unwrap_or(&Value::Null);
        let patch = ClientPatch::three_way(self.patch_kind(), original, &manifest, &before.body, self.ty).ok()?;

        let changes = self.follow_patch(before, &patch.body);
        changes.filter(|_| before.is_whole || last.is_some())
    }

    fn follow_patch(&mut self, before: &KnownState, patch: &Value) -> Option<Vec<Change>> {
        let merged = |kind| ClientPatch { kind, body: patch.clone() }.apply_to(&before.body, self.ty).ok();
        let body = merged(self.patch_kind())?;

        // The log does not say which kind of patch it was, and the two treat lists differently.
        let is_unambiguous = has_directives(patch) || merged(PatchKind::Merge).as_ref() == Some(&body);
        let mut changes = event::between(&before.body, &body, self.ty);
        self.known = KnownState { body, is_whole: before.is_whole && is_unambiguous };

        if !before.is_whole {
            changes = stated_by_merge(patch, changes, self.ty);
        }
        Some(changes)
    }

    fn patch_kind(&self) -> PatchKind {
        if self.ty.is_native() { PatchKind::Strategic } else { PatchKind::Merge }
    }
}

/// A log can leave writes out, whose changes then show in the next response.
fn can_have_made(write: &LoggedWrite, change: &Change, stored: &Object) -> bool {
    if change.after.is_none() {
        let merge_patch = write.request.as_ref().filter(|body| write.verb == "patch" && body.is_object());
        return merge_patch.is_none_or(|patch| is_apply(patch) || reaches(patch, &change.path));
    }

    let owners = stored.owners_of(&change.path);
    let is_writer = |manager: &String| owners.iter().any(|owner| owner.manager == *manager);
    owners.is_empty() || write.manager.as_ref().is_none_or(is_writer)
}

fn is_apply(patch: &Value) -> bool {
    patch.get("kind").is_some() && patch.get("apiVersion").is_some()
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
            let is_pruned = fields.keys().any(|key| key.starts_with('$'));
            is_pruned || fields.get(name.as_str()).is_some_and(|inner| reaches(inner, rest))
        }
        _ => true,
    }
}

/// `seen` is what the patch did to the known part of the object. What seems new there may have existed, and what the
/// patch deletes may not be in that part.
fn stated_by_merge(patch: &Value, seen: Vec<Change>, ty: Type) -> Vec<Change> {
    let mut changes = Vec::new();
    for change in seen {
        match (change.kind, &change.after) {
            (ChangeKind::Added, Some(value)) => settings(change.path, value, ty, &mut changes),
            (ChangeKind::Reordered, _) => {}
            _ => changes.push(change),
        }
    }
    deletions(patch, &mut Path::default(), ty, &mut changes);

    changes.retain(|change| is_declarable(&change.path));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes.dedup_by(|a, b| a.path == b.path);
    changes
}

/// A patch names a list item to reach into it, so only the item's other fields are set.
fn settings(path: Path, value: &Value, ty: Type, changes: &mut Vec<Change>) {
    let is_item = path.last().is_some_and(Element::is_item) && value.is_object();
    if !is_item {
        return changes.push(Change { path, kind: ChangeKind::Changed, before: None, after: Some(value.clone()) });
    }

    for inner in event::between(&Value::Null, value, ty.at(&path)) {
        let path = Path([&path[..], &inner.path[..]].concat());
        if let Some(value) = inner.after.filter(|_| !path.is_key_field()) {
            settings(path, &value, ty, changes);
        }
    }
}

fn deletions(patch: &Value, path: &mut Path, ty: Type, changes: &mut Vec<Change>) {
    if patch.is_null() || patch["$patch"] == "delete" {
        return changes.push(Change::new(path.clone(), ChangeKind::Removed));
    }

    let parts: Vec<_> = match (patch, ty.list_type()) {
        (Value::Object(fields), _) => {
            let named = fields.iter().filter(|(name, _)| !name.starts_with('$') && *name != "creationTimestamp");
            named.map(|(name, value)| (Element::field(name), value)).collect()
        }
        (Value::Array(items), Some(list_type)) => {
            list_type.group(items, ty.item()).into_iter().map(|(element, group)| (element, group.first)).collect()
        }
        _ => Vec::new(),
    };
    for (element, part) in parts {
        let part_type = ty.child(&element);
        path.push(element);
        deletions(part, path, part_type, changes);
        path.pop();
    }
}

/// What a JSON patch sets and removes. Its list items have only their positions.
fn stated_by_operations(operations: &[Value]) -> Vec<Change> {
    let stated = operations.iter().filter(|operation| operation["op"] != "test").filter_map(|operation| {
        let steps = tokens(operation["path"].as_str()?);
        let path =
            Path(steps.map(|token| token.parse().map_or_else(|_| Element::field(&token), Element::Index)).collect());
        let kind = if operation["op"] == "remove" { ChangeKind::Removed } else { ChangeKind::Changed };
        Some(Change { path, kind, before: None, after: operation.get("value").cloned() })
    });

    let mut changes: Vec<_> = stated
        .filter(|change| is_declarable(&change.path) && change.path.name_at(1) != Some("managedFields"))
        .collect();
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

/// `None` if an operation does not fit the object, or moves or copies.
fn after_operations(before: &Value, operations: &[Value]) -> Option<Value> {
    let mut body = before.clone();
    for operation in operations.iter().filter(|operation| operation["op"] != "test") {
        let pointer = operation["path"].as_str()?;
        let (parent, _) = pointer.rsplit_once('/')?;
        edit(body.pointer_mut(parent)?, &tokens(pointer).last()?, operation["op"].as_str()?, &operation["value"])?;
    }
    Some(body)
}

fn edit(parent: &mut Value, token: &str, operation: &str, value: &Value) -> Option<()> {
    match (parent, operation) {
        (Value::Object(fields), "add" | "replace") => _ = fields.insert(token.into(), value.clone()),
        (Value::Object(fields), "remove") => _ = fields.remove(token),
        (Value::Array(items), "add") if token == "-" => items.push(value.clone()),
        (Value::Array(items), "add") => {
            items.insert(token.parse().ok().filter(|at| *at <= items.len())?, value.clone())
        }
        (Value::Array(items), "replace") => *items.get_mut(token.parse::<usize>().ok()?)? = value.clone(),
        (Value::Array(items), "remove") => _ = items.remove(token.parse().ok().filter(|at| *at < items.len())?),
        _ => return None,
    }
    Some(())
}

fn tokens(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~"))
}
