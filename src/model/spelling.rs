//! Finds what a mistyped name was meant to be.

use std::sync::{Mutex, PoisonError};

/// Longer words that differ in more letters than this are different words.
const MAX_TYPOS: usize = 3;

/// How many typos turn `typed` into `name`. `None` if that is too many for its length. Case is no typo.
pub fn typos(typed: &str, name: &str) -> Option<usize> {
    let tolerance = (typed.len() / 3).clamp(1, MAX_TYPOS);
    if typed.len().abs_diff(name.len()) > tolerance {
        return None;
    }
    Some(strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase())).filter(|typos| *typos <= tolerance)
}

/// The candidate with the fewest typos.
pub fn nearest<'c>(typed: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    candidates.into_iter().filter_map(|name| Some((typos(typed, name)?, name))).min().map(|(_, name)| name)
}

/// Words that the user typed, checked against the names that a run comes across on any thread.
#[derive(Default)]
pub struct TypedWords(Vec<(String, Mutex<Sighting>)>);

/// The better comes first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Sighting {
    Exact,
    Near { typos: usize, name: String },
    None,
}

impl TypedWords {
    /// A pattern with a wildcard is no word.
    pub fn new(words: impl IntoIterator<Item = String>) -> Self {
        let words = words.into_iter().filter(|word| !word.contains(['*', '?']));
        Self(words.map(|word| (word, Mutex::new(Sighting::None))).collect())
    }

    pub fn are_all_known(&self) -> bool {
        self.0.iter().all(|(_, best)| best.lock().is_ok_and(|best| *best == Sighting::Exact))
    }

    pub fn see(&self, name: &str) {
        for (word, best) in &self.0 {
            let sighting = match typos(word, name) {
                _ if word == name => Sighting::Exact,
                Some(typos) => Sighting::Near { typos, name: name.into() },
                None => continue,
            };
            let mut best = best.lock().unwrap_or_else(PoisonError::into_inner);
            *best = sighting.min(best.clone());
        }
    }

    /// Each word that was never seen, with the nearest name that was.
    pub fn misspelled(&self) -> Vec<(&str, String)> {
        let meant = |best: &Mutex<Sighting>| match &*best.lock().ok()? {
            Sighting::Near { name, .. } => Some(name.clone()),
            Sighting::Exact | Sighting::None => None,
        };
        self.0.iter().filter_map(|(word, best)| Some((word.as_str(), meant(best)?))).collect()
    }
}

#[test]
fn a_word_is_misspelled_only_if_it_is_never_seen_and_a_near_one_is() {
    let words = TypedWords::new(["imgae", "name", "zebra", "HOST", "nam*"].map(String::from));
    ["images", "image", "names", "name", "host", "nam"].iter().for_each(|name| words.see(name));
    assert_eq!(words.misspelled(), [("imgae", "image".into()), ("HOST", "host".into())]);
}
