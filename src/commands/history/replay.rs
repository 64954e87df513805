//! Follows an object through the bodies of its logged requests, to find what each request changed.
//!
//! A response, or the body of a create or an update, gives the whole object, and the next request is compared with it.
//! Until then, only what a patch states by itself is known: the new values, but not the old ones.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::diff::changes_between;
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::defaults::string_data;
use crate::audit::pointer_tokens;
use crate::audit::write::LoggedWrite;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object, is_declarable};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// One object, as far as the logged writes so far show it.
pub struct Replay<'r> {
    id: &'r Identity,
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

/// `Created` or `Deleted`, if the request did that to the whole object.
pub fn object_change(write: &LoggedWrite) -> Option<ChangeKind> {
    match (write.verb.as_str(), write.subresource.as_deref()) {
        ("create", None) => Some(ChangeKind::Created),
        ("delete", None) | ("create", Some("eviction")) => Some(ChangeKind::Deleted),
        _ => None,
    }
}

impl<'r> Replay<'r> {
    pub fn new(id: &'r Identity, ty: Type<'r>) -> Self {
        Self { id, ty, known: KnownState::nothing(), last_applies: HashMap::new() }
    }

    /// Takes the next write, and returns its changes if they are known.
    pub fn step(&mut self, write: &LoggedWrite) -> Option<Vec<Change>> {
        // A write that cannot be followed leaves nothing known.
        let mut before = std::mem::replace(&mut self.known, KnownState::nothing());
        match object_change(write) {
            Some(ChangeKind::Created) => before = KnownState::whole(json!({})),
            Some(_) => return None,
            None if write.subresource.as_deref() == Some("scale") => return self.follow_scale(&before, write),
            None => {}
        }

        let requested = self.follow_request(&before, write);
        let Some(stored) = self.stored_object(write) else { return requested };

        let mut changes = changes_between(&before.body, &stored.body, self.ty);
        changes.retain(|change| can_have_made(write, change, &stored));
        self.known = KnownState::whole(stored.body);
        if before.is_whole { Some(changes) } else { requested }
    }

    fn stored_object(&self, write: &LoggedWrite) -> Option<Object> {
        Object::new(write.response.clone()?, None).ok().filter(|object| object.id.kind == self.id.kind)
    }

    fn follow_scale(&mut self, before: &KnownState, write: &LoggedWrite) -> Option<Vec<Change>> {
        // A custom kind keeps its count wherever its definition says.
        if !self.ty.is_native() {
            return None;
        }

        let path = Path::of(&["spec", "replicas"]);
        let count = match &write.response {
            // A Scale leaves out a count of 0.
            Some(scale) if scale["kind"] == "Scale" => path.find(scale).cloned().unwrap_or(0.into()),
            _ => path.find(write.request.as_ref()?)?.clone(),
        };
        self.follow_merge_patch(before, &json!({"spec": {"replicas": count}}))
    }

    fn follow_request(&mut self, before: &KnownState, write: &LoggedWrite) -> Option<Vec<Change>> {
        let request = write.request.as_ref()?;
        if let Value::Array(operations) = request {
            return self.follow_json_patch(before, operations);
        }

        let mut request = string_data::folded(self.id, request).into_owned();
        if let Some(metadata) = request.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }

        if write.verb != "patch" {
            self.replace(before, request)
        } else if is_apply(&request) {
            self.follow_apply(before, request, write.writer())
        } else {
            self.follow_merge_patch(before, &request)
        }
    }

    fn replace(&mut self, before: &KnownState, after: Value) -> Option<Vec<Change>> {
        self.known = KnownState::whole(after);
        before.is_whole.then(|| changes_between(&before.body, &self.known.body, self.ty))
    }

    fn follow_json_patch(&mut self, before: &KnownState, operations: &[Value]) -> Option<Vec<Change>> {
        if before.is_whole
            && let Some(after) = apply_json_patch(&before.body, operations)
        {
            return self.replace(before, after);
        }
        Some(stated_by_json_patch(operations))
    }

    /// An apply also states the fields that it does not change. Its changes show only against the whole object, or
    /// against the same manager's last apply.
    fn follow_apply(&mut self, before: &KnownState, manifest: Value, manager: &str) -> Option<Vec<Change>> {
        let last = self.last_applies.insert(manager.into(), manifest.clone());
        let original = last.as_ref().unwrap_or(&Value::Null);
        let patch = ClientPatch::three_way(self.patch_kind(), original, &manifest, &before.body, self.ty).ok()?;

        let changes = self.follow_merge_patch(before, &patch.body);
        changes.filter(|_| before.is_whole || last.is_some())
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
    if change.after.is_none() {
        let merge_patch = write.request.as_ref().filter(|body| write.verb == "patch" && body.is_object());
        return merge_patch.is_none_or(|patch| is_apply(patch) || reaches(patch, &change.path));
    }

    let owners = stored.owners_of(&change.path);
    let is_owner = |manager: &String| owners.iter().any(|owner| owner.manager == *manager);
    owners.is_empty() || write.manager.as_ref().is_none_or(is_owner)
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

/// What a JSON patch sets and removes. It names list items only by their positions.
fn stated_by_json_patch(operations: &[Value]) -> Vec<Change> {
    let element = |token: String| token.parse().map_or_else(|_| Element::field(&token), Element::Index);

    let mut changes = Vec::new();
    for operation in operations.iter().filter(|operation| operation["op"] != "test") {
        let Some(pointer) = operation["path"].as_str() else { continue };
        let path = Path(pointer_tokens(pointer).map(element).collect());
        let kind = if operation["op"] == "remove" { ChangeKind::Removed } else { ChangeKind::Changed };

        if is_declarable(&path) && path.name_at(1) != Some("managedFields") {
            changes.push(Change { after: operation.get("value").cloned(), ..Change::new(path, kind) });
        }
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

/// `None` if an operation does not fit the object, or moves or copies.
///
/// This is laxer than RFC 6902, and so than the `json-patch` crate. The server accepted the patch, but `before` can be
/// the body of a request, which lacks the defaults. So a `test` is skipped, and an absent key can be replaced or
/// removed.
fn apply_json_patch(before: &Value, operations: &[Value]) -> Option<Value> {
    let mut body = before.clone();
    for operation in operations.iter().filter(|operation| operation["op"] != "test") {
        let pointer = operation["path"].as_str()?;
        let (parent, _) = pointer.rsplit_once('/')?;
        let token = pointer_tokens(pointer).last()?;
        let index = token.parse::<usize>().ok();
        let value = operation["value"].clone();

        match (body.pointer_mut(parent)?, operation["op"].as_str()?) {
            (Value::Object(fields), "add" | "replace") => _ = fields.insert(token, value),
            (Value::Object(fields), "remove") => _ = fields.remove(&token),
            (Value::Array(items), "add") if token == "-" => items.push(value),
            (Value::Array(items), "add") => items.insert(index.filter(|index| *index <= items.len())?, value),
            (Value::Array(items), "replace") => *items.get_mut(index?)? = value,
            (Value::Array(items), "remove") => _ = items.remove(index.filter(|index| *index < items.len())?),
            _ => return None,
        }
    }
    Some(body)
}

#[test]
fn a_json_patch_may_replace_a_default_that_the_logged_object_lacks() {
    let before = json!({"spec": {"args": ["a"]}});
    let operations = [
        json!({"op": "test", "path": "/spec/replicas", "value": 1}),
        json!({"op": "replace", "path": "/spec/replicas", "value": 2}),
        json!({"op": "add", "path": "/spec/args/-", "value": "b"}),
    ];
    assert_eq!(apply_json_patch(&before, &operations), Some(json!({"spec": {"args": ["a", "b"], "replicas": 2}})));
    assert_eq!(apply_json_patch(&before, &[json!({"op": "remove", "path": "/spec/args/1"})]), None);
}
