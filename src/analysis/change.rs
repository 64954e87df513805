//! What happened between two versions of an object, and who did it, as far as the two can tell.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use strum::IntoStaticStr;

use crate::apply::entries::changed_paths;
use crate::apply::stored::string_data;
use crate::apply::typed::{self, Delta, Level};
use crate::model::entry::{Entry, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

/// What became of a field, or at the empty path of the object.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Changed,
    Added,
    Removed,
    /// Written by hand, where the declared value is unknown.
    Edited,
    Reordered,
    /// Only its owners differ.
    Ownership,
    Created,
    Deleted,
}

impl Verb {
    pub fn between(before: Option<&Value>, after: Option<&Value>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }
}

pub struct Change {
    pub path: Path,
    pub verb: Verb,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// `None` if it cannot be known.
    pub by: Option<Arc<Owner>>,
    pub owners_before: Owners,
    pub owners_after: Owners,
}

impl Change {
    fn of_object(verb: Verb, by: Option<Arc<Owner>>) -> Self {
        Self {
            path: Path::default(),
            verb,
            before: None,
            after: None,
            by,
            owners_before: Vec::new(),
            owners_after: Vec::new(),
        }
    }

    pub fn created(object: &Object) -> Self {
        Self::of_object(Verb::Created, sole(object.entries.iter()))
    }

    pub fn deleted() -> Self {
        Self::of_object(Verb::Deleted, None)
    }
}

pub fn between(old: &Object, new: &Object, ty: Type) -> Vec<Change> {
    let transition = Transition { old, new };
    let deltas = typed::compare(&old.body, &new.body, ty);

    let touched = changed_paths(&deltas);
    let moved = transition.moved().into_iter().filter(|path| touched.at(path).is_empty());

    let mut changes: Vec<_> = deltas.into_iter().filter_map(|delta| transition.of_value(delta)).collect();
    changes.extend(moved.map(|path| transition.of_ownership(path)));
    changes
}

fn sole<'e>(mut entries: impl Iterator<Item = &'e Entry>) -> Option<Arc<Owner>> {
    entries.next().filter(|_| entries.next().is_none()).map(|entry| entry.owner.clone())
}

fn entry_in<'o>(object: &'o Object, owner: &Owner) -> Option<&'o Entry> {
    object.entries.iter().find(|entry| entry.owner.is_same_entry(owner))
}

fn fields_in<'o>(object: &'o Object, owner: &Owner) -> &'o FieldSet {
    entry_in(object, owner).map_or(FieldSet::EMPTY, |entry| &entry.fields)
}

/// The paths that an entry has in one version and lacks in the other.
fn only_in<'o>(one: &'o Object, other: &'o Object) -> impl Iterator<Item = Path> {
    one.entries.iter().flat_map(|entry| entry.fields.difference(fields_in(other, &entry.owner)).members())
}

struct Transition<'a> {
    old: &'a Object,
    new: &'a Object,
}

impl<'a> Transition<'a> {
    fn change(&self, path: Path, verb: Verb, by: Option<Arc<Owner>>) -> Change {
        let (owners_before, owners_after) = (self.old.owners_of(&path), self.new.owners_of(&path));
        Change { path, owners_before, owners_after, ..Change::of_object(verb, by) }
    }

    fn of_value(&self, delta: Delta) -> Option<Change> {
        let (verb, by) = match delta.level {
            Level::Container => return None,
            Level::Order => (Verb::Reordered, None),
            Level::Leaf => (Verb::between(delta.before.as_ref(), delta.after.as_ref()), self.author(&delta)),
        };
        Some(Change { before: delta.before, after: delta.after, ..self.change(delta.path, verb, by) })
    }

    /// Only an apply gains a field without changing it. Any other move is an edit of managedFields.
    fn of_ownership(&self, path: Path) -> Change {
        let nobody_lost = self.old.owners_of(&path).iter().all(|owner| fields_in(self.new, owner).contains(&path));
        let by = sole(self.gainers(&path)).filter(|owner| nobody_lost && owner.applies());
        self.change(path, Verb::Ownership, by)
    }

    fn gainers(&self, path: &Path) -> impl Iterator<Item = &'a Entry> {
        let holders = self.new.entries.iter().filter(move |entry| entry.fields.contains(path));
        holders.filter(move |entry| !fields_in(self.old, &entry.owner).contains(path))
    }

    /// The entries whose time moved, which are certainly writers. One that wrote twice in a second is missed.
    fn writers(&self) -> impl Iterator<Item = &'a Entry> {
        let earlier_time = |owner: &Owner| entry_in(self.old, owner).and_then(|old| old.owner.time);
        self.new.entries.iter().filter(move |entry| entry.owner.time > earlier_time(&entry.owner))
    }

    fn author(&self, delta: &Delta) -> Option<Arc<Owner>> {
        let path = &delta.path;
        if delta.after.is_none() {
            // An update leaves no trace of a removal. An apply that drops a field moves its entry's time.
            let appliers = self.writers().filter(|entry| entry.owner.applies());
            return sole(appliers.filter(|entry| fields_in(self.old, &entry.owner).contains(path)));
        }
        if self.gainers(path).next().is_some() {
            return sole(self.gainers(path));
        }

        let by_string_data = string_data::appliers_of(self.new, path);
        let can_write = |entry: &&Entry| entry.fields.contains(path) || by_string_data.contains(&entry.owner);
        // If someone else wrote, and this owner did not, admission changed the value on the way.
        match self.writers().next() {
            Some(_) => sole(self.writers().filter(can_write)),
            None => sole(self.new.entries.iter().filter(can_write)),
        }
    }

    /// The leaves whose owners differ.
    fn moved(&self) -> BTreeSet<Path> {
        let entries = || self.old.entries.iter().chain(&self.new.entries);
        let is_leaf = |path: &Path| entries().all(|entry| entry.fields.at(path).children().is_empty());
        only_in(self.old, self.new).chain(only_in(self.new, self.old)).filter(is_leaf).collect()
    }
}
