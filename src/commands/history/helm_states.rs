//! Follows one object through the revisions of its Helm release, to find what each revision found and what it left.
//!
//! That is not always what two neighbouring manifests say. A failed revision may have written the object or not, and a
//! client-side upgrade starts from the deployed revision, so it can leave behind what a failed one added. Where the
//! record does not settle whether a revision wrote, both outcomes are followed, and a change has an old value only if
//! they agree on it.

use serde_json::{Value, json};

use super::diff::changes_between;
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::defaults::string_data;
use crate::apply::typed;
use crate::deployers::added_metadata::with_nulls_as_text;
use crate::deployers::helm::{HelmAction, Revision, outlives_release};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::model::schema::Type;

/// With more failures in a row, the oldest outcome is no longer followed, and nothing is said of the next revision.
const MOST_STATES: usize = 8;

/// The object as Helm's own writes have left it so far. Edits by others are not in it.
pub struct HelmStates<'a> {
    id: &'a Identity,
    ty: Type<'static>,
    /// Each state that it can be in, with `None` for absent. Empty if nothing is known.
    possible: Vec<Option<Value>>,
    /// What the next upgrade starts from.
    deployed: Option<&'a Revision>,
    previous: Option<&'a Revision>,
    /// The revisions that conflicted on the object since Helm last wrote it.
    conflicted: Vec<&'a Revision>,
}

/// What a revision does to the object, if it writes.
pub enum Effect {
    /// The object has no part in the revision.
    None,
    Creates,
    /// The changes are `None` if the state before is not known.
    Updates(Option<Vec<Change>>),
    /// It no longer declares the object, which was like this. Helm keeps some such objects.
    Drops {
        last_state: Value,
        is_kept: bool,
    },
}

impl<'a> HelmStates<'a> {
    pub fn new(id: &'a Identity, ty: Type<'static>, first: Option<&Revision>) -> Self {
        let possible = if first.is_some_and(|first| first.number <= 1) { vec![None] } else { Vec::new() };
        Self { id, ty, possible, deployed: None, previous: None, conflicted: Vec::new() }
    }

    pub fn effect_of(&self, revision: &Revision) -> Effect {
        let existing: Vec<_> = self.possible.iter().flatten().collect();
        let Some(manifest) = declared(revision, self.id) else {
            return match (self.old_manifest(revision), existing.last()) {
                (Some(old), Some(&last)) if revision.is_whole() => {
                    Effect::Drops { last_state: last.clone(), is_kept: outlives_release(&old) }
                }
                _ => Effect::None,
            };
        };

        if existing.is_empty() && !self.possible.is_empty() {
            return Effect::Creates;
        }
        if existing.is_empty() || existing.len() < self.possible.len() {
            return Effect::Updates(None);
        }

        let changes_from = |state: &&Value| changes_between(state, &self.written(state, &manifest, revision), self.ty);
        let mut changes = agreed_changes(existing.iter().map(changes_from).collect());
        self.add_overwritten_conflicts(&mut changes, &manifest);
        Effect::Updates(Some(changes))
    }

    /// Moves past a revision. `has_written` is `None` if it is not known.
    pub fn advance(&mut self, revision: &'a Revision, has_written: Option<bool>) {
        if has_written != Some(false) {
            let written = self.states_after(revision);
            if has_written == Some(true) {
                self.possible.clear();
                self.conflicted.clear();
            }
            let is_known = has_written == Some(true) || !self.possible.is_empty();
            for state in written.into_iter().filter(|_| is_known) {
                if !self.possible.contains(&state) {
                    self.possible.push(state);
                }
            }
        }
        if self.possible.len() > MOST_STATES {
            self.possible.clear();
        }

        if revision.has_conflicted(self.id) {
            self.conflicted.push(revision);
        }
        self.deployed = Some(revision).filter(|revision| revision.has_succeeded()).or(self.deployed);
        self.previous = Some(revision);
    }

    /// Moves past an uninstall that deleted the object.
    pub fn delete(&mut self) {
        self.possible = vec![None];
        self.conflicted.clear();
    }

    fn states_after(&self, revision: &Revision) -> Vec<Option<Value>> {
        let Some(manifest) = declared(revision, self.id) else {
            return match self.effect_of(revision) {
                Effect::Drops { is_kept: false, .. } => vec![None],
                _ if !revision.is_whole() => Vec::new(),
                _ if self.possible.is_empty() => vec![None],
                _ => self.possible.clone(),
            };
        };
        if self.possible.is_empty() {
            return vec![Some(manifest)];
        }

        let after = |state: &Option<Value>| match state {
            Some(state) => self.written(state, &manifest, revision),
            None => manifest.clone(),
        };
        self.possible.iter().map(after).map(Some).collect()
    }

    /// An upgrade compares with the deployed revision, and a rollback with the newest. See pkg/action/upgrade.go and
    /// rollback.go in helm/helm v3.21.4.
    fn old_manifest(&self, revision: &Revision) -> Option<Value> {
        let base =
            if revision.action == HelmAction::Rollback { self.previous } else { self.deployed.or(self.previous) };
        declared(base?, self.id)
    }

    /// A server-side apply leaves exactly its manifest. A client-side one removes only what the old manifest had, and
    /// can remove too much: dropping one of two items with the same key deletes both.
    fn written(&self, state: &Value, manifest: &Value, revision: &Revision) -> Value {
        let old = self.old_manifest(revision).unwrap_or_else(|| manifest.clone());
        if revision.is_server_side || (old == *state && old == *manifest) {
            return manifest.clone();
        }

        let patch = if self.ty.is_native() {
            ClientPatch::three_way(PatchKind::Strategic, &old, manifest, state, self.ty).ok()
        } else {
            Some(ClientPatch::two_way_merge(&old, manifest))
        };
        patch.and_then(|patch| patch.apply_to(state, self.ty).ok()).unwrap_or_else(|| manifest.clone())
    }

    /// A field on which Helm conflicted held somebody else's value, which no record has.
    fn add_overwritten_conflicts(&self, changes: &mut Vec<Change>, manifest: &Value) {
        if self.conflicted.is_empty() {
            return;
        }
        for leaf in typed::leaf_changes(&json!({}), manifest, self.ty) {
            if self.conflicted.iter().any(|revision| revision.has_conflicted_at(self.id, &leaf.path)) {
                changes.retain(|change| change.path != leaf.path);
                changes.push(Change { kind: ChangeKind::Changed, ..leaf });
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
    }
}

/// Joins the changes from each possible state. One that they do not all have loses its old value.
fn agreed_changes(mut from_each: Vec<Vec<Change>>) -> Vec<Change> {
    let states = from_each.len();
    if states == 1 {
        return from_each.remove(0);
    }

    let mut all: Vec<_> = from_each.into_iter().flatten().collect();
    all.sort_by(|a, b| a.path.cmp(&b.path));

    let join = |same_path: &[Change]| {
        let first = same_path[0].clone();
        if same_path.len() == states && same_path.iter().all(|other| *other == first) {
            return Some(first);
        }
        let kind = if first.after.is_some() { ChangeKind::Changed } else { ChangeKind::Removed };
        (first.kind != ChangeKind::Reordered).then_some(Change { kind, before: None, ..first })
    };
    all.chunk_by(|a, b| a.path == b.path).filter_map(join).collect()
}

/// The object's manifest in a revision, as the server would store it.
pub fn declared(revision: &Revision, id: &Identity) -> Option<Value> {
    Some(with_nulls_as_text(string_data::folded(id, revision.manifest_of(id)?).into_owned()))
}

#[test]
fn a_change_keeps_its_old_value_only_if_every_possible_state_has_it() {
    let change = |key, before: Option<u8>| Change {
        before: before.map(Value::from),
        after: Some(3.into()),
        ..Change::new(crate::model::path::Path::of(&[key]), ChangeKind::Changed)
    };
    let if_written = vec![change("a", Some(1)), change("b", Some(2))];
    let if_not = vec![change("a", Some(1)), change("b", Some(1)), change("c", Some(1))];
    assert_eq!(agreed_changes(vec![if_written, if_not]), [change("a", Some(1)), change("b", None), change("c", None)]);
}
