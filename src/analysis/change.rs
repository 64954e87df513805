//! What happened between two versions of an object, and who did it, as far as the two can tell.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::apply::typed::{self, Delta, Level};
use crate::model::entry::{Entry, Operation, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

pub struct Change {
    pub path: Path,
    /// `added`, `changed`, `removed`, `reordered`, `ownership`, `created` or `deleted`.
    pub verb: &'static str,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// `None` if it cannot be known.
    pub by: Option<Arc<Owner>>,
    pub owners_before: Owners,
    pub owners_after: Owners,
}

impl Change {
    fn of_object(verb: &'static str, by: Option<Arc<Owner>>) -> Self {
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
        Self::of_object("created", sole(object.entries.iter()))
    }

    pub fn deleted() -> Self {
        Self::of_object("deleted", None)
    }
}

fn sole<'e>(mut entries: impl Iterator<Item = &'e Entry>) -> Option<Arc<Owner>> {
    entries.next().filter(|_| entries.next().is_none()).map(|entry| entry.owner.clone())
}

struct Versions<'a> {
    old: &'a Object,
    new: &'a Object,
}

pub fn between(old: &Object, new: &Object, ty: Type) -> Vec<Change> {
    let versions = Versions { old, new };
    let deltas = typed::compare(&old.body, &new.body, ty);
    let touched =
        FieldSet::from_paths(deltas.iter().filter(|delta| delta.level != Level::Order).map(|delta| &delta.path));
    let change = |path: Path, verb, before, after, by| Change {
        owners_before: old.owners_of(&path),
        owners_after: new.owners_of(&path),
        path,
        verb,
        before,
        after,
        by,
    };
    let of_value = |delta: Delta| {
        let (verb, by) = match delta.level {
            Level::Container => return None,
            Level::Order => ("reordered", None),
            Level::Leaf => (super::verb(delta.before.as_ref(), delta.after.as_ref()), versions.author(&delta)),
        };
        Some(change(delta.path, verb, delta.before, delta.after, by))
    };
    let of_ownership = |path: Path| {
        // Only an apply gains a field without changing it. Any other move is an edit of managedFields.
        let nobody_lost =
            versions.old.entries.iter().all(|e| !e.fields.contains(&path) || fields_in(new, &e.owner).contains(&path));
        let by = sole(versions.gainers(&path)).filter(|owner| nobody_lost && owner.operation == Operation::Apply);
        change(path, "ownership", None, None, by)
    };
    let moved = versions.moved().into_iter().filter(|path| touched.at(path).is_empty());
    deltas.into_iter().filter_map(of_value).chain(moved.map(of_ownership)).collect()
}

fn entry_in<'o>(object: &'o Object, owner: &Owner) -> Option<&'o Entry> {
    object.entries.iter().find(|entry| entry.owner.is_same_entry(owner))
}

fn fields_in<'o>(object: &'o Object, owner: &Owner) -> &'o FieldSet {
    entry_in(object, owner).map_or(FieldSet::EMPTY, |entry| &entry.fields)
}

impl<'a> Versions<'a> {
    fn gainers(&self, path: &Path) -> impl Iterator<Item = &'a Entry> {
        self.new
            .entries
            .iter()
            .filter(move |entry| entry.fields.contains(path) && !fields_in(self.old, &entry.owner).contains(path))
    }

    /// The entries whose time moved, which are certainly writers. One that wrote twice in a second is missed.
    fn writers(&self) -> impl Iterator<Item = &'a Entry> {
        self.new
            .entries
            .iter()
            .filter(|entry| entry.owner.time > entry_in(self.old, &entry.owner).and_then(|old| old.owner.time))
    }

    fn author(&self, delta: &Delta) -> Option<Arc<Owner>> {
        let path = &delta.path;
        if delta.after.is_none() {
            // An update leaves no trace of a removal. An apply that drops a field moves its entry's time.
            let dropped_it = |entry: &&Entry| {
                entry.owner.operation == Operation::Apply && fields_in(self.old, &entry.owner).contains(path)
            };
            return sole(self.writers().filter(dropped_it));
        }
        if self.gainers(path).next().is_some() {
            return sole(self.gainers(path));
        }
        let by_string_data = self.new.string_data_owners(path);
        let can_write = |entry: &&Entry| entry.fields.contains(path) || by_string_data.contains(&entry.owner);
        // If someone else wrote, and this owner did not, admission changed the value on the way.
        match self.writers().next() {
            Some(_) => sole(self.writers().filter(can_write)),
            None => sole(self.new.entries.iter().filter(can_write)),
        }
    }

    /// The leaves whose owners differ.
    fn moved(&self) -> BTreeSet<Path> {
        let one_way = |from: &'a Object, to: &'a Object| {
            from.entries.iter().flat_map(move |e| e.fields.difference(fields_in(to, &e.owner)).members())
        };
        let has_parts = |path: &Path| {
            [self.old, self.new].iter().flat_map(|o| &o.entries).any(|e| !e.fields.at(path).children().is_empty())
        };
        one_way(self.old, self.new).chain(one_way(self.new, self.old)).filter(|path| !has_parts(path)).collect()
    }
}
