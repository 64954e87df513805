//! Remembers what a rule said about a name. The objects of a cluster use the same few thousand names again and again.

use std::cell::RefCell;

use compact_str::CompactString;
use foldhash::HashMap;

/// With these limits a cache stays below half a mebibyte.
const MAX_NAMES: usize = 3_500;
pub const MAX_NAME_BYTES: usize = 64;

/// The answers of one rule. Each thread has its own, so that none waits for a lock.
#[derive(Default)]
pub struct NameCache<T>(RefCell<HashMap<CompactString, T>>);

impl<T: Copy> NameCache<T> {
    pub fn get_or_compute(&self, name: &str, rule: fn(&str) -> T) -> T {
        if name.len() > MAX_NAME_BYTES {
            return rule(name);
        }
        if let Some(known) = self.0.borrow().get(name) {
            return *known;
        }

        let answer = rule(name);
        let mut answers = self.0.borrow_mut();
        if answers.len() == MAX_NAMES {
            answers.clear();
        }
        answers.insert(name.into(), answer);
        answer
    }
}

#[test]
fn a_full_cache_starts_again_and_stays_right() {
    let cache = NameCache::default();
    for number in (0..MAX_NAMES * 2).chain(0..10) {
        assert_eq!(cache.get_or_compute(&number.to_string(), |name| name.parse().ok()), Some(number));
        assert!(cache.0.borrow().len() <= MAX_NAMES);
    }
}
