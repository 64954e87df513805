//! Edits the list of an object's managedFields entries, as a write or a repair would. Every edit keeps the list valid:
//! there is one entry for each identity, and no entry is empty.

use std::sync::Arc;

use super::typed::Delta;
use crate::model::entry::{Entry, Owner};
use crate::model::field_set::FieldSet;

/// Removes `fields(entry)` from each entry. Returns the owners that lost fields, with the fields that each lost.
pub fn take(entries: &mut Vec<Entry>, fields: impl Fn(&Entry) -> FieldSet) -> Vec<(Arc<Owner>, FieldSet)> {
    let mut taken = Vec::new();
    entries.retain_mut(|entry| {
        let fields = entry.fields.intersection(&fields(entry));
        if fields.is_empty() {
            return true;
        }
        entry.fields = entry.fields.difference(&fields);
        taken.push((entry.owner.clone(), fields));
        !entry.fields.is_empty()
    });
    taken
}

/// Adds an entry, or merges it into the entry with the same identity. The server would keep only the last of the two.
pub fn give(entries: &mut Vec<Entry>, new: Entry) {
    match entries.iter_mut().find(|entry| entry.owner.is_same_entry(&new.owner)) {
        Some(entry) => {
            entry.fields = entry.fields.union(&new.fields);
            let time = entry.owner.time.max(new.owner.time);
            Arc::make_mut(&mut entry.owner).time = time;
        }
        None => entries.push(new),
    }
}

/// Removes from every entry the paths that a write changed or removed.
pub fn remove_changed_fields(entries: &mut Vec<Entry>, deltas: &[Delta]) {
    let changed = changed_paths(deltas);
    take(entries, |_| changed.clone());
}

/// Records a write that is not an apply: the writer takes over every path that it added or changed.
///
/// Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `merge.(*Updater).Update`.
pub fn record_update(entries: &mut Vec<Entry>, deltas: &[Delta], writer: Owner) {
    remove_changed_fields(entries, deltas);

    let written = deltas.iter().filter(|delta| !delta.is_reordering() && delta.change.after.is_some());
    let fields = FieldSet::from_paths(written.map(|delta| &delta.change.path));
    if !fields.is_empty() {
        give(entries, Entry::new(writer, fields));
    }
}

/// The paths of `deltas`, without the lists that were only reordered. Nobody owns the order of a list.
pub fn changed_paths(deltas: &[Delta]) -> FieldSet {
    FieldSet::from_paths(deltas.iter().filter(|delta| !delta.is_reordering()).map(|delta| &delta.change.path))
}

/// Whether the server stored exactly the `intended` entries. The comparison allows for what the server always does: it
/// sorts the entries, and drops empty entries and unknown path elements.
pub fn agree(intended: &[Entry], stored: &[Entry]) -> bool {
    let (intended, stored) = (comparable_entries(intended), comparable_entries(stored));
    intended.len() == stored.len() && intended.iter().all(|entry| stored.contains(entry))
}

fn comparable_entries(entries: &[Entry]) -> Vec<(Owner, FieldSet)> {
    let as_stored = |entry: &Entry| {
        let owner = Owner { declared_class: None, only_reconciles: false, ..(*entry.owner).clone() };
        (owner, entry.fields.without_unknown_elements())
    };
    entries.iter().map(as_stored).filter(|(_, fields)| !fields.is_empty()).collect()
}

#[test]
fn a_transfer_never_loses_or_invents_a_path() {
    use crate::model::arbitrary;
    use crate::model::entry::Operation;
    arbitrary::check(500, |rng| {
        let owners = [
            ("old", Operation::Update),
            ("old", Operation::Apply),
            ("new", Operation::Apply),
            ("other", Operation::Update),
        ];
        let entries =
            owners.map(|(name, operation)| Entry::new(Owner::new(name, operation, "v1"), arbitrary::field_set(rng)));
        let before: Vec<_> = entries.into_iter().filter(|entry| !entry.fields.is_empty()).collect();
        let held = |entries: &[Entry], name: &str| {
            FieldSet::union_of(entries.iter().filter(|e| e.owner.manager == name).map(|e| &e.fields))
        };
        let chosen = held(&before, "old").filter(|_, _| rng.bool()).union(&arbitrary::field_set(rng));

        let mut after = before.clone();
        for (_, fields) in
            take(&mut after, |entry| if entry.owner.manager == "old" { chosen.clone() } else { FieldSet::default() })
        {
            give(&mut after, Entry::new(Owner::new("new", Operation::Apply, "v1"), fields));
        }
        // As the server will read the patch.
        let after: Vec<_> = after.iter().map(|entry| Entry::decode(entry.encode()).unwrap()).collect();

        assert_eq!(held(&after, "old"), held(&before, "old").difference(&chosen));
        assert_eq!(held(&after, "new"), held(&before, "new").union(&held(&before, "old").intersection(&chosen)));
        assert_eq!(held(&after, "other"), held(&before, "other"));
        assert!(
            after
                .iter()
                .all(|a| !a.fields.is_empty() && after.iter().filter(|b| b.owner.is_same_entry(&a.owner)).count() == 1)
        );
    });
}
