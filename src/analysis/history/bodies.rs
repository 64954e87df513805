//! Follows an object through the bodies of its logged requests, to tell what each one changed.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::alterations::{self, Alteration};
use super::event::{HistoryEvent, Moment};
use super::patches;
use crate::analysis::change::Verb;
use crate::apply::stored::string_data;
use crate::apply::three_way::{ClientPatch, PatchKind};
use crate::audit::RequestMatch;
use crate::model::audit::LoggedWrite;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::schema::Type;

/// One event for each write, oldest first.
pub fn events<'a>(writes: &[&'a LoggedWrite], id: &Identity, ty: Type) -> Vec<HistoryEvent<'a>> {
    let mut replay = LogReplay { id, ty, known: KnownState::nothing(), applied: HashMap::new() };

    let event = |write: &&'a LoggedWrite| HistoryEvent {
        moment: Moment::At(write.received),
        request: Some(write),
        manager: write.manager.clone(),
        matched: RequestMatch::certain(write),
        fate: fate_of(write),
        changes: replay.step(write),
        ..HistoryEvent::default()
    };
    writes.iter().map(event).collect()
}

fn fate_of(write: &LoggedWrite) -> Option<Verb> {
    match (write.verb.as_str(), write.subresource.as_deref()) {
        ("create", None) => Some(Verb::Created),
        ("delete", None) | ("create", Some("eviction")) => Some(Verb::Deleted),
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
    fn step(&mut self, write: &LoggedWrite) -> Option<Vec<Alteration>> {
        let mut before = std::mem::replace(&mut self.known, KnownState::nothing());
        match fate_of(write) {
            Some(Verb::Created) => before = KnownState::whole(json!({})),
            Some(_) => return None,
            None if write.subresource.as_deref() == Some("scale") => return self.scale(before, write),
            None => {}
        }

        let requested = self.follow_request(&before, write);
        let Some(stored) = write.response.as_ref().and_then(|response| self.as_own_kind(response)) else {
            return requested;
        };

        let mut changes = alterations::between(&before.body, &stored.body, self.ty);
        changes.retain(|change| can_have_made(write, change, &stored));
        self.known = KnownState::whole(stored.body);
        if before.is_whole { Some(changes) } else { requested }
    }

    fn as_own_kind(&self, body: &Value) -> Option<Object> {
        Object::new(body.clone(), None).ok().filter(|object| object.id.kind == self.id.kind)
    }

    fn scale(&mut self, before: KnownState, write: &LoggedWrite) -> Option<Vec<Alteration>> {
        let path = Path::of(&["spec", "replicas"]);
        // A Scale leaves out a count of 0.
        let stored = write.response.as_ref().filter(|body| body["kind"] == "Scale");
        let stored = stored.map(|scale| path.find(scale).cloned().unwrap_or(0.into()));
        let count = stored.or_else(|| path.find(write.request.as_ref()?).cloned())?;

        // A custom kind keeps its count wherever its definition says.
        self.ty.is_native().then_some(())?;
        self.follow_patch(&before, &json!({"spec": {"replicas": count}}))
    }

    fn follow_request(&mut self, before: &KnownState, write: &LoggedWrite) -> Option<Vec<Alteration>> {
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
        } else if patches::is_apply(&request) {
            self.follow_apply(before, request, write.writer())
        } else {
            self.follow_patch(before, &request)
        }
    }

    fn arrive(&mut self, before: &KnownState, after: KnownState) -> Option<Vec<Alteration>> {
        self.known = after;
        before.is_whole.then(|| alterations::between(&before.body, &self.known.body, self.ty))
    }

    fn follow_operations(&mut self, before: &KnownState, operations: &[Value]) -> Option<Vec<Alteration>> {
        match before.is_whole.then(|| patches::after_operations(&before.body, operations)).flatten() {
            Some(after) => self.arrive(before, KnownState::whole(after)),
            None => Some(patches::stated_by_operations(operations)),
        }
    }

    /// An apply states fields that it does not change, so only the manager's last one tells its changes.
    fn follow_apply(&mut self, before: &KnownState, manifest: Value, manager: &str) -> Option<Vec<Alteration>> {
        let last = self.applied.insert(manager.into(), manifest.clone());
        let original = last.as_ref().unwrap_or(&Value::Null);
        let patch = ClientPatch::three_way(self.patch_kind(), original, &manifest, &before.body, self.ty).ok()?;

        let changes = self.follow_patch(before, &patch.body);
        changes.filter(|_| before.is_whole || last.is_some())
    }

    fn follow_patch(&mut self, before: &KnownState, patch: &Value) -> Option<Vec<Alteration>> {
        let merged = |kind| ClientPatch { kind, body: patch.clone() }.apply_to(&before.body, self.ty).ok();
        let body = merged(self.patch_kind())?;

        // The log does not say which kind of patch it was, and the two treat lists differently.
        let is_unambiguous = patches::has_directives(patch) || merged(PatchKind::Merge).as_ref() == Some(&body);
        let mut changes = alterations::between(&before.body, &body, self.ty);
        self.known = KnownState { body, is_whole: before.is_whole && is_unambiguous };

        if !before.is_whole {
            changes = patches::stated_by_merge(patch, changes, self.ty);
        }
        Some(changes)
    }

    fn patch_kind(&self) -> PatchKind {
        if self.ty.is_native() { PatchKind::Strategic } else { PatchKind::Merge }
    }
}

/// A log can leave writes out, whose changes then show in the next response.
fn can_have_made(write: &LoggedWrite, change: &Alteration, stored: &Object) -> bool {
    if change.after.is_none() {
        let merge_patch = write.request.as_ref().filter(|body| write.verb == "patch" && body.is_object());
        return merge_patch.is_none_or(|patch| patches::is_apply(patch) || patches::reaches(patch, &change.path));
    }

    let owners = stored.owners_of(&change.path);
    let is_writer = |manager: &String| owners.iter().any(|owner| owner.manager == *manager);
    owners.is_empty() || write.manager.as_ref().is_none_or(is_writer)
}
