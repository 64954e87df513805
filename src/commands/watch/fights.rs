//! Notices a fight: a field that goes back and forth between managers. A watch can run for days, so memory is bounded.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::analysis::WatchedChange;
use crate::model::entry::{Owner, Owners};
use crate::model::object::Identity;
use crate::model::path::Path;

/// Writes further apart than this are separate events, and do not start a fight.
const MAX_PAUSE: SignedDuration = SignedDuration::from_mins(30);
/// When this many fields are tracked, the quieter half is forgotten.
const MAX_FIELDS: usize = 4096;
/// A fight names no more managers than this.
const MAX_MANAGERS: usize = 8;

/// The recent writers of each field that has changed.
#[derive(Default)]
pub(super) struct FightTracker {
    fields: BTreeMap<(Identity, Path), FieldWrites>,
}

/// The managers that take turns to write one field.
#[derive(Clone)]
pub(super) struct Fight {
    pub managers: Owners,
    /// How often the field has passed from one to another.
    pub flips: usize,
}

impl FightTracker {
    /// Records a change, and returns the fight that it is part of. A fight begins when a manager whose write was
    /// overwritten writes the field again.
    pub fn record(&mut self, id: &Identity, watched: &WatchedChange, now: Timestamp) -> Option<Fight> {
        let change = &watched.change;
        let has_value = change.before.is_some() || change.after.is_some();
        let writer = watched.author.as_ref().filter(|_| has_value)?;
        self.make_room();

        let key = (id.clone(), change.path.clone());
        let writes = self.fields.entry(key).or_insert_with(|| FieldWrites::new(writer, now));
        if !writes.is_fight && now.duration_since(writes.last_time) > MAX_PAUSE {
            *writes = FieldWrites::new(writer, now);
        }
        writes.last_time = now;
        if writes.last_writer.is_same_writer(writer) {
            return None;
        }

        writes.pass_to(writer);
        writes.is_fight.then(|| writes.fight.clone())
    }

    /// Forgets half of the fields if there are too many: those without a fight first, and among them the oldest.
    fn make_room(&mut self) {
        if self.fields.len() >= MAX_FIELDS {
            let rank = |writes: &FieldWrites| (writes.is_fight, writes.last_time);
            let mut ranks: Vec<_> = self.fields.values().map(rank).collect();
            let (_, median, _) = ranks.select_nth_unstable(MAX_FIELDS / 2);
            self.fields.retain(|_, writes| rank(writes) > *median);
        }
    }

    pub fn tracks(&self, field: &(Identity, Path)) -> bool {
        self.fields.contains_key(field)
    }

    /// Each fight, with its object and field.
    pub fn fights(&self) -> impl Iterator<Item = (&(Identity, Path), &Fight)> {
        self.fields.iter().filter(|(_, writes)| writes.is_fight).map(|(field, writes)| (field, &writes.fight))
    }
}

/// Who has written one field.
struct FieldWrites {
    /// The writers and flips so far, which count as a fight only once `is_fight` is set.
    fight: Fight,
    is_fight: bool,
    last_writer: Arc<Owner>,
    last_time: Timestamp,
}

impl FieldWrites {
    fn new(writer: &Arc<Owner>, now: Timestamp) -> Self {
        let fight = Fight { managers: vec![writer.clone()], flips: 0 };
        Self { fight, is_fight: false, last_writer: writer.clone(), last_time: now }
    }

    fn pass_to(&mut self, writer: &Arc<Owner>) {
        let managers = &mut self.fight.managers;
        if managers.iter().any(|manager| manager.is_same_writer(writer)) {
            self.is_fight = true;
        } else if managers.len() < MAX_MANAGERS {
            managers.push(writer.clone());
        }

        self.fight.flips += 1;
        self.last_writer = writer.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::change::Change;
    use crate::model::entry::Operation;

    fn updater(manager: &str) -> Owner {
        Owner::new(manager, Operation::Update, "v1")
    }

    /// The flips of the fight that the write is part of.
    fn write(fights: &mut FightTracker, key: &str, writer: Owner, second: i64) -> Option<usize> {
        let id = Identity { api_version: "v1".into(), kind: "ConfigMap".into(), namespace: None, name: "a".into() };
        let change = Change::between(Path::of(&["data", key]), None, Some(1.into()));
        let watched = WatchedChange { change, author: Some(writer.into()), ..WatchedChange::deleted() };
        fights.record(&id, &watched, Timestamp::from_second(second).unwrap()).map(|fight| fight.flips)
    }

    #[test]
    fn a_fight_needs_a_comeback_and_outlives_a_flood_of_other_fields() {
        let fights = &mut FightTracker::default();
        let flips = ["a", "a", "b", "c", "a", "b"].map(|manager| write(fights, "x", updater(manager), 0));
        assert_eq!(flips, [None, None, None, None, Some(3), Some(4)]);

        let slow = [("a", 0), ("b", 1), ("a", 9000)].map(|(manager, at)| write(fights, "slow", updater(manager), at));
        assert_eq!(slow, [None; 3]);

        for number in 0..20_000 {
            write(fights, &number.to_string(), updater("a"), number);
            assert!(fights.fields.len() <= MAX_FIELDS);
        }
        assert_eq!(write(fights, "x", updater("a"), 20_000), Some(5));
    }

    #[test]
    fn two_owners_of_one_name_can_fight() {
        let applier = Owner::new("kubectl", Operation::Apply, "v1");
        let scaler = Owner { subresource: Some("scale".into()), ..updater("kubectl") };

        let fights = &mut FightTracker::default();
        let flips = [&applier, &scaler, &applier].map(|writer| write(fights, "x", writer.clone(), 0));
        assert_eq!(flips, [None, None, Some(2)]);
    }
}
