//! Finds the objects that the manifests of a run declare more than once. Of each, only the last copy is kept, since a
//! tool that accepts them writes that one last.

use std::collections::{HashMap, HashSet};

use crate::model::object::{GroupKindName, Identity, Object};

/// The objects that were declared more than once.
#[derive(Default)]
pub struct Repeats {
    pub all: Vec<Identity>,
    /// Those whose copies are not all equal.
    pub differing: Vec<Identity>,
}

/// Takes the earlier copies out of `manifests`. One that names no namespace is in `default_namespace`.
pub fn take_repeats(manifests: &mut Vec<Object>, default_namespace: Option<&str>) -> Repeats {
    let mut last_copies = HashMap::<(GroupKindName, Option<&str>), &Object>::new();
    let mut is_last = vec![true; manifests.len()];
    let (mut repeats, mut differing) = (Repeats::default(), HashSet::new());

    // Each manifest with `generateName` makes an object of its own.
    for (index, manifest) in manifests.iter().enumerate().rev().filter(|(_, one)| !one.id.name.is_empty()) {
        let key = (manifest.id.group_kind_name(), manifest.id.namespace.as_deref().or(default_namespace));
        let last = *last_copies.entry(key).or_insert(manifest);
        if std::ptr::eq(last, manifest) {
            continue;
        }

        is_last[index] = false;
        repeats.all.push(last.id.clone());
        if last.body != manifest.body && differing.insert(&last.id) {
            repeats.differing.push(last.id.clone());
        }
    }

    let mut is_last = is_last.into_iter();
    manifests.retain(|_| is_last.next().unwrap_or(true));
    repeats
}
