//! Notices a field that goes back and forth between owners, in bounded memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::change::Change;
use crate::model::entry::{Owner, Owners};
use crate::model::object::Identity;
use crate::model::path::Path;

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
    pub fn record(&mut self, id: &Identity, change: &Change, now: Timestamp) -> Option<Fight> {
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
        let change = Change { path, after: Some(1.into()), by, ..Change::deleted() };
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
