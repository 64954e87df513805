//! How the things on a trail are named in a sentence.

use crate::model::object::Identity;
use crate::tools::chart::ValuesKey;

/// `Kustomization flux-system/apps`, as the tools themselves name their resources.
pub fn titled(id: &Identity) -> String {
    match &id.namespace {
        Some(namespace) => format!("{} {namespace}/{}", id.kind, id.name),
        None => format!("{} {}", id.kind, id.name),
    }
}

/// The first few names, and a count of the rest.
pub fn listed(names: &[String], conjunction: &str) -> String {
    const MOST: usize = 4;
    match names {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > MOST => format!("{} {conjunction} {} more", names[..MOST].join(", "), names.len() - MOST),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// The keys that the user set come first, unless that would tell which part of a secret is the chart's default.
pub fn likeliest_first(keys: &[ValuesKey], is_secret: bool) -> Vec<&ValuesKey> {
    let mut keys: Vec<_> = keys.iter().collect();
    keys.sort_by_key(|key| is_secret || !key.is_given);
    keys
}
