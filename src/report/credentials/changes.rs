//! Tells which credentials of a value have changed, as their stand-ins would otherwise look alike.

use std::collections::{HashMap, HashSet};

use super::mask::Sighting;

/// The credentials of one value, by what stands before them.
#[derive(Default)]
pub struct Sightings {
    /// Each with its position among all.
    by_context: HashMap<(String, String), Vec<(usize, String)>>,
    count: usize,
}

impl Sightings {
    pub fn add(&mut self, Sighting { name, lead, credential }: Sighting) {
        self.by_context.entry((name.into(), lead.into())).or_default().push((self.count, credential.into()));
        self.count += 1;
    }

    /// The positions of those that have taken the place of another.
    pub fn changed_since(&self, earlier: &Self) -> HashSet<usize> {
        let pairs = self.by_context.iter().filter_map(|(context, new)| Some((earlier.by_context.get(context)?, new)));
        pairs.flat_map(|(old, new)| replacements(old, new)).collect()
    }
}

fn replacements(old: &[(usize, String)], new: &[(usize, String)]) -> Vec<usize> {
    if old.len() == new.len() {
        return old.iter().zip(new).filter(|(old, new)| old.1 != new.1).map(|(_, new)| new.0).collect();
    }

    // Some came or went, so places cannot be paired. If every old one is still there, the others are only new.
    let [olds, news] = [old, new].map(|side| side.iter().map(|(_, credential)| credential).collect::<HashSet<_>>());
    if olds.is_subset(&news) {
        return Vec::new();
    }
    new.iter().filter(|(_, credential)| !olds.contains(credential)).map(|(position, _)| *position).collect()
}
