//! Finds what changed between two versions of an object, and who did it.
//!
//! The author is inferred from how managedFields changed, and is named only where exactly one entry fits.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::apply::defaults::string_data;
use crate::apply::entries::changed_paths;
use crate::apply::typed;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Entry, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

/// The changes of value, and then the fields that kept their value and changed owners.
pub fn changes_between(old: &Object, new: &Object, ty: Type) -> Vec<WatchedChange> {
    let update = ObjectUpdate { old, new };
    let deltas = typed::compare(&old.body, &new.body, ty);
    let changed = changed_paths(&deltas);

    let values = deltas.into_iter().filter(|delta| !delta.is_container).map(|delta| update.value_change(delta.change));
    let with_new_owners = update.leaves_with_new_owners().into_iter().filter(|path| changed.at(path).is_empty());
    values.chain(with_new_owners.map(|path| update.ownership_change(path))).collect()
}

/// A change that a watch saw, with its author and the field's owners.
pub struct WatchedChange {
    pub change: Change,
    /// `None` if it cannot be known.
    pub author: Option<Arc<Owner>>,
    pub owners_before: Owners,
    pub owners_after: Owners,
}

impl WatchedChange {
    pub(super) fn created(object: &Object) -> Self {
        Self::of_whole_object(ChangeKind::Created, sole_owner(object.entries.iter()))
    }

    pub(super) fn deleted() -> Self {
        Self::of_whole_object(ChangeKind::Deleted, None)
    }

    fn of_whole_object(kind: ChangeKind, author: Option<Arc<Owner>>) -> Self {
        Self { change: Change::new(Path::default(), kind), author, owners_before: Vec::new(), owners_after: Vec::new() }
    }
}

/// Two versions of one object.
struct ObjectUpdate<'a> {
    old: &'a Object,
    new: &'a Object,
}

impl<'a> ObjectUpdate<'a> {
    fn value_change(&self, change: Change) -> WatchedChange {
        let author = match change.kind {
            ChangeKind::Reordered => None,
            _ if change.after.is_none() => self.author_of_removal(&change.path),
            _ => self.author_of_value(&change.path),
        };
        self.with_owners(change, author)
    }

    /// Only an apply gains a field without changing its value, and then nobody loses it. Any other change of owners is
    /// an edit of managedFields, whose author is not recorded.
    fn ownership_change(&self, path: Path) -> WatchedChange {
        let nobody_lost = self.old.owners_of(&path).iter().all(|owner| fields_in(self.new, owner).contains(&path));
        let author = sole_owner(self.entries_that_gained(&path)).filter(|owner| nobody_lost && owner.applies());
        self.with_owners(Change::new(path, ChangeKind::Ownership), author)
    }

    fn with_owners(&self, change: Change, author: Option<Arc<Owner>>) -> WatchedChange {
        let (owners_before, owners_after) = (self.old.owners_of(&change.path), self.new.owners_of(&change.path));
        WatchedChange { change, author, owners_before, owners_after }
    }

    /// An update leaves no trace of a removal. An apply that drops a field moves its entry's time.
    fn author_of_removal(&self, path: &Path) -> Option<Arc<Owner>> {
        let appliers = self.entries_with_newer_time().filter(|entry| entry.owner.applies());
        sole_owner(appliers.filter(|entry| fields_in(self.old, &entry.owner).contains(path)))
    }

    fn author_of_value(&self, path: &Path) -> Option<Arc<Owner>> {
        if self.entries_that_gained(path).next().is_some() {
            return sole_owner(self.entries_that_gained(path));
        }

        let string_data_appliers = string_data::appliers_of(self.new, path);
        let owns_field = |entry: &&Entry| entry.fields.contains(path) || string_data_appliers.contains(&entry.owner);
        // If someone wrote and the field's owner did not, admission changed the value, and the owner is not the author.
        if self.entries_with_newer_time().next().is_some() {
            sole_owner(self.entries_with_newer_time().filter(owns_field))
        } else {
            sole_owner(self.new.entries.iter().filter(owns_field))
        }
    }

    fn entries_that_gained(&self, path: &Path) -> impl Iterator<Item = &'a Entry> {
        let owning = self.new.entries.iter().filter(move |entry| entry.fields.contains(path));
        owning.filter(move |entry| !fields_in(self.old, &entry.owner).contains(path))
    }

    /// These certainly wrote. Times are in whole seconds, so a second write within one second is missed.
    fn entries_with_newer_time(&self) -> impl Iterator<Item = &'a Entry> {
        let old_time = |owner: &Owner| entry_in(self.old, owner).and_then(|old| old.owner.time);
        self.new.entries.iter().filter(move |entry| entry.owner.time > old_time(&entry.owner))
    }

    fn leaves_with_new_owners(&self) -> BTreeSet<Path> {
        let entries = || self.old.entries.iter().chain(&self.new.entries);
        let is_leaf = |path: &Path| entries().all(|entry| entry.fields.at(path).children().is_empty());
        owned_only_in(self.old, self.new).chain(owned_only_in(self.new, self.old)).filter(is_leaf).collect()
    }
}

/// `None` unless there is exactly one entry.
fn sole_owner<'e>(mut entries: impl Iterator<Item = &'e Entry>) -> Option<Arc<Owner>> {
    let first = entries.next()?;
    entries.next().is_none().then(|| first.owner.clone())
}

fn entry_in<'o>(object: &'o Object, owner: &Owner) -> Option<&'o Entry> {
    object.entries.iter().find(|entry| entry.owner.is_same_entry(owner))
}

fn fields_in<'o>(object: &'o Object, owner: &Owner) -> &'o FieldSet {
    entry_in(object, owner).map_or(FieldSet::EMPTY, |entry| &entry.fields)
}

/// The paths that an entry has in `one` version and lacks in the `other`.
fn owned_only_in<'o>(one: &'o Object, other: &'o Object) -> impl Iterator<Item = Path> {
    one.entries.iter().flat_map(|entry| entry.fields.difference(fields_in(other, &entry.owner)).members())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each entry is a manager, its operation, the one key of `data` that it owns, and the second of its last write.
    fn config_map(data: Value, entries: &[(&str, &str, &str, u8)]) -> Object {
        let entries = entries.iter().map(|(manager, operation, key, second)| {
            json!({
                "manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1",
                "time": format!("2024-01-01T00:00:{second:02}Z"), "fieldsV1": {"f:data": {format!("f:{key}"): {}}},
            })
        });
        let metadata = json!({"name": "a", "managedFields": entries.collect::<Value>()});
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        Object::new(body, None).ok().unwrap()
    }

    /// The kind and author of the change to `.data.x`.
    fn change_to_x(new: &Object) -> (ChangeKind, Option<String>) {
        let old = config_map(json!({"x": "1", "y": "1"}), &[("ci", "Apply", "x", 1), ("bot", "Update", "y", 1)]);
        let changes = changes_between(&old, new, Type::built_in("v1", "ConfigMap"));
        let watched = changes.iter().find(|watched| watched.change.path.is(&["data", "x"])).unwrap();
        (watched.change.kind, watched.author.as_ref().map(|owner| owner.manager.clone()))
    }

    #[test]
    fn whoever_took_a_field_changed_it() {
        let new = config_map(json!({"x": "2", "y": "1"}), &[("dana", "Update", "x", 2), ("bot", "Update", "y", 1)]);
        assert_eq!(change_to_x(&new), (ChangeKind::Changed, Some("dana".into())));
    }

    #[test]
    fn an_owner_is_not_blamed_for_a_change_during_someone_elses_write() {
        let new = config_map(json!({"x": "2", "y": "2"}), &[("ci", "Apply", "x", 1), ("bot", "Update", "y", 2)]);
        assert_eq!(change_to_x(&new), (ChangeKind::Changed, None));
    }

    #[test]
    fn an_apply_of_the_same_value_changes_only_the_owners() {
        let entries = [("ci", "Apply", "x", 1), ("bot", "Update", "y", 1), ("other", "Apply", "x", 2)];
        let new = config_map(json!({"x": "1", "y": "1"}), &entries);
        assert_eq!(change_to_x(&new), (ChangeKind::Ownership, Some("other".into())));
    }
}
