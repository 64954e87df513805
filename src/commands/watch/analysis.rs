//! What happened between two versions of an object, and who did it, as far as the two can tell.
//!
//! Notices a field that goes back and forth between owners, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::apply::defaults::string_data;
use crate::apply::entries::changed_paths;
use crate::apply::typed::{self, Delta};
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Entry, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::schema::Type;

pub struct WatchedChange {
    pub path: Path,
    pub verb: ChangeKind,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// `None` if it cannot be known.
    pub by: Option<Arc<Owner>>,
    pub owners_before: Owners,
    pub owners_after: Owners,
}

impl WatchedChange {
    fn of_object(verb: ChangeKind, by: Option<Arc<Owner>>) -> Self {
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
        Self::of_object(ChangeKind::Created, sole(object.entries.iter()))
    }

    pub fn deleted() -> Self {
        Self::of_object(ChangeKind::Deleted, None)
    }
}

pub fn between(old: &Object, new: &Object, ty: Type) -> Vec<WatchedChange> {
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
    fn change(&self, path: Path, verb: ChangeKind, by: Option<Arc<Owner>>) -> WatchedChange {
        let (owners_before, owners_after) = (self.old.owners_of(&path), self.new.owners_of(&path));
        WatchedChange { path, owners_before, owners_after, ..WatchedChange::of_object(verb, by) }
    }

    fn of_value(&self, delta: Delta) -> Option<WatchedChange> {
        if delta.is_container {
            return None;
        }
        let by = if delta.is_reordering() { None } else { self.author(&delta) };
        let Change { path, kind, before, after } = delta.change;
        Some(WatchedChange { before, after, ..self.change(path, kind, by) })
    }

    /// Only an apply gains a field without changing it. Any other move is an edit of managedFields.
    fn of_ownership(&self, path: Path) -> WatchedChange {
        let nobody_lost = self.old.owners_of(&path).iter().all(|owner| fields_in(self.new, owner).contains(&path));
        let by = sole(self.gainers(&path)).filter(|owner| nobody_lost && owner.applies());
        self.change(path, ChangeKind::Ownership, by)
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
        let path = &delta.change.path;
        if delta.change.after.is_none() {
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

/// Writes further apart than this are separate events, and not one fight.
const TRUCE: SignedDuration = SignedDuration::from_mins(30);
/// When more fields than this are remembered, the quieter half is forgotten.
const MOST_FIELDS: usize = 4096;
const MOST_PARTIES: usize = 8;

#[derive(Clone)]
pub struct Fight {
    pub parties: Owners,
    /// How often the field has passed from one to another.
    pub flips: usize,
}

struct FieldHistory {
    fight: Fight,
    is_fight: bool,
    last_writer: Arc<Owner>,
    last_write: Timestamp,
}

impl FieldHistory {
    fn new(writer: &Arc<Owner>, now: Timestamp) -> Self {
        let fight = Fight { parties: vec![writer.clone()], flips: 0 };
        Self { fight, is_fight: false, last_writer: writer.clone(), last_write: now }
    }

    fn pass_to(&mut self, writer: &Arc<Owner>) {
        let parties = &mut self.fight.parties;
        if parties.iter().any(|party| party.is_same_writer(writer)) {
            self.is_fight = true;
        } else if parties.len() < MOST_PARTIES {
            parties.push(writer.clone());
        }

        self.fight.flips += 1;
        self.last_writer = writer.clone();
    }
}

#[derive(Default)]
pub struct Fights(BTreeMap<(Identity, Path), FieldHistory>);

impl Fights {
    /// Records a change, and returns the fight that it is part of. A fight begins when an owner
    /// that was seen to write the field, and to be overwritten, writes it again.
    pub fn record(&mut self, id: &Identity, change: &WatchedChange, now: Timestamp) -> Option<Fight> {
        let writer = change.by.as_ref().filter(|_| change.before.is_some() || change.after.is_some())?;
        self.make_room();

        let history = self.0.entry((id.clone(), change.path.clone())).or_insert_with(|| FieldHistory::new(writer, now));
        if !history.is_fight && now.duration_since(history.last_write) > TRUCE {
            *history = FieldHistory::new(writer, now);
        }
        history.last_write = now;
        if history.last_writer.is_same_writer(writer) {
            return None;
        }

        history.pass_to(writer);
        history.is_fight.then(|| history.fight.clone())
    }

    fn make_room(&mut self) {
        if self.0.len() >= MOST_FIELDS {
            let mut ranks: Vec<_> = self.0.values().map(|history| (history.is_fight, history.last_write)).collect();
            let median = *ranks.select_nth_unstable(MOST_FIELDS / 2).1;
            self.0.retain(|_, history| (history.is_fight, history.last_write) > median);
        }
    }

    pub fn remembers(&self, field: &(Identity, Path)) -> bool {
        self.0.contains_key(field)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Identity, &Path, &Fight)> {
        self.0.iter().filter(|(_, history)| history.is_fight).map(|((id, path), history)| (id, path, &history.fight))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::entry::Operation;

    fn updater(manager: &str) -> Owner {
        Owner::new(manager, Operation::Update, "v1")
    }

    /// The flips of the fight that the write is part of.
    fn write(fights: &mut Fights, key: &str, writer: Owner, second: i64) -> Option<usize> {
        let id = Identity { api_version: "v1".into(), kind: "ConfigMap".into(), namespace: None, name: "a".into() };
        let (path, by) = (Path::of(&["data", key]), Some(writer.into()));
        let change = WatchedChange { path, after: Some(1.into()), by, ..WatchedChange::deleted() };
        fights.record(&id, &change, Timestamp::from_second(second).unwrap()).map(|fight| fight.flips)
    }

    #[test]
    fn a_fight_needs_a_comeback_and_outlives_a_flood_of_other_fields() {
        let fights = &mut Fights::default();
        let flips = ["a", "a", "b", "c", "a", "b"].map(|manager| write(fights, "x", updater(manager), 0));
        assert_eq!(flips, [None, None, None, None, Some(3), Some(4)]);

        let slow = [("a", 0), ("b", 1), ("a", 9000)].map(|(manager, at)| write(fights, "slow", updater(manager), at));
        assert_eq!(slow, [None; 3]);

        for number in 0..20_000 {
            write(fights, &number.to_string(), updater("a"), number);
            assert!(fights.0.len() <= MOST_FIELDS);
        }
        assert_eq!(write(fights, "x", updater("a"), 20_000), Some(5));
    }

    #[test]
    fn two_owners_of_one_name_can_fight() {
        let applier = Owner::new("kubectl", Operation::Apply, "v1");
        let scaler = Owner { subresource: Some("scale".into()), ..updater("kubectl") };

        let fights = &mut Fights::default();
        let flips = [&applier, &scaler, &applier].map(|writer| write(fights, "x", writer.clone(), 0));
        assert_eq!(flips, [None, None, Some(2)]);
    }
}
