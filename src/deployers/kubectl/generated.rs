//! The names that kustomize's generators give. Each ends in a hash of the content, so a change makes a new ConfigMap or
//! Secret, and `kubectl apply` leaves the old one behind.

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

/// Whether one generator made both, from different contents.
pub fn is_other_generation(one: &Identity, other: &Identity) -> bool {
    let is_alike = one.kind == other.kind && one.namespace == other.namespace && one.name != other.name;
    is_alike && without_hash(one).is_some_and(|generator| without_hash(other) == Some(generator))
}
