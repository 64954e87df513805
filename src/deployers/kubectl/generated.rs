//! The names that kustomize's generators give. Each ends in a hash of the content, so a change makes a new ConfigMap or
//! Secret, and `kubectl apply` leaves the old one behind.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::object::Identity;
use crate::model::references::is_configuration;

/// The letters of the hash that ends the name of a generated ConfigMap or Secret.
const HASH_LETTERS: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

/// The name of a ConfigMap or Secret that a generator made, before its hash was added.
pub fn without_hash(id: &Identity) -> Option<&str> {
    name_without_hash(&id.name).filter(|_| is_configuration(id))
}

pub fn name_without_hash(name: &str) -> Option<&str> {
    let (name, hash) = name.rsplit_once('-')?;
    (hash.len() == HASH_LENGTH && hash.chars().all(|letter| HASH_LETTERS.contains(letter))).then_some(name)
}

/// Generated objects, by their identity without the hash. Any others are left out.
pub fn by_generator(ids: impl IntoIterator<Item = Identity>) -> BTreeMap<Identity, BTreeSet<Identity>> {
    let mut generations = BTreeMap::<_, BTreeSet<_>>::new();
    for id in ids.into_iter().filter(|id| without_hash(id).is_some()) {
        generations.entry(unhashed(&id)).or_default().insert(id);
    }
    generations
}

pub fn unhashed(id: &Identity) -> Identity {
    Identity { name: without_hash(id).unwrap_or(&id.name).into(), ..id.clone() }
}
