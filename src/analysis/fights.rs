//! Notices a field that goes back and forth between managers, in bounded memory.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::change::Change;
use crate::model::object::Identity;
use crate::model::path::Path;

/// Writes further apart than this are separate events, and not one fight.
const TRUCE: SignedDuration = SignedDuration::from_mins(30);
/// When more fields than this are remembered, the quieter half is forgotten.
const MOST_FIELDS: usize = 4096;
const MOST_MANAGERS: usize = 8;

#[derive(Clone)]
pub struct Fight {
    pub managers: Vec<String>,
    /// How often the field has passed from one manager to another.
    pub flips: usize,
}

struct History {
    fight: Fight,
    is_fight: bool,
    last_writer: String,
    last_write: Timestamp,
}

#[derive(Default)]
pub struct Fights(BTreeMap<(Identity, Path), History>);

impl Fights {
    /// Records a change, and returns the fight that it is part of. A fight begins when a manager
    /// that was seen to write the field, and to be overwritten, writes it again.
    pub fn record(&mut self, id: &Identity, change: &Change, now: Timestamp) -> Option<Fight> {
        let writer = change.by.as_ref().filter(|_| change.before.is_some() || change.after.is_some())?.manager.clone();
        if self.0.len() >= MOST_FIELDS {
            let mut ranks: Vec<_> = self.0.values().map(|history| (history.is_fight, history.last_write)).collect();
            let median = *ranks.select_nth_unstable(MOST_FIELDS / 2).1;
            self.0.retain(|_, history| (history.is_fight, history.last_write) > median);
        }
        let fresh = || History {
            fight: Fight { managers: vec![writer.clone()], flips: 0 },
            is_fight: false,
            last_writer: writer.clone(),
            last_write: now,
        };
        let history = self.0.entry((id.clone(), change.path.clone())).or_insert_with(fresh);
        if !history.is_fight && now.duration_since(history.last_write) > TRUCE {
            *history = fresh();
        }
        history.last_write = now;
        if history.last_writer == writer {
            return None;
        }
        history.fight.flips += 1;
        if history.fight.managers.contains(&writer) {
            history.is_fight = true;
        } else if history.fight.managers.len() < MOST_MANAGERS {
            history.fight.managers.push(writer.clone());
        }
        history.last_writer = writer;
        history.is_fight.then(|| history.fight.clone())
    }

    pub fn all(&self) -> impl Iterator<Item = (&Identity, &Path, &Fight)> {
        self.0.iter().filter(|(_, history)| history.is_fight).map(|((id, path), history)| (id, path, &history.fight))
    }
}

#[test]
fn a_fight_needs_a_comeback_and_outlives_a_flood_of_other_fields() {
    use crate::model::entry::{Operation, Owner};
    let id = Identity { api_version: "v1".into(), kind: "ConfigMap".into(), namespace: None, name: "a".into() };
    let mut fights = Fights::default();
    let mut write = |key: &str, manager: &str, second: i64| {
        let by = Some(Owner::new(manager, Operation::Update, "v1").into());
        let change = Change { path: Path::of(&["data", key]), after: Some(1.into()), by, ..Change::deleted() };
        (fights.record(&id, &change, Timestamp::from_second(second).unwrap()).map(|fight| fight.flips), fights.0.len())
    };
    assert_eq!(
        ["a", "a", "b", "c", "a", "b"].map(|manager| write("x", manager, 0).0),
        [None, None, None, None, Some(3), Some(4)]
    );
    assert_eq!([("a", 0), ("b", 1), ("a", 9000)].map(|(manager, at)| write("slow", manager, at).0), [None; 3]);
    assert!((0..20_000).all(|n| write(&n.to_string(), "a", n).1 <= MOST_FIELDS));
    assert_eq!(write("x", "a", 20_000).0, Some(5));
}
