//! Computes and applies JSON merge patches (RFC 7386). Client-side apply uses them for custom resources, which have no
//! merge keys.

use serde_json::Value;

use super::json::{JsonMap, drop_nulls};
use crate::model::value::same;

/// The patch that turns `from` into `to`.
pub fn two_way(from: &JsonMap, to: &JsonMap) -> JsonMap {
    let mut patch = JsonMap::new();

    for (name, wanted) in to {
        match (from.get(name), wanted) {
            (Some(Value::Object(from)), Value::Object(to)) => insert_unless_empty(&mut patch, name, two_way(from, to)),
            (Some(old), _) if same(old, wanted) => {}
            _ => _ = patch.insert(name.clone(), wanted.clone()),
        }
    }

    for name in from.keys().filter(|name| !to.contains_key(*name)) {
        patch.insert(name.clone(), Value::Null);
    }

    patch
}

/// The deletions from `original` to `modified`, plus the additions and changes from `live` to `modified`. So a null in
/// the manifest deletes the field only once: on the next apply, `original` has the null too.
///
/// Mirrors kubernetes/apimachinery v0.34.0, `jsonmergepatch.CreateThreeWayJSONMergePatch`.
pub fn three_way(original: &JsonMap, modified: &JsonMap, live: &JsonMap) -> JsonMap {
    let mut patch = only_deletions(two_way(original, modified));
    let changes = without_deletions(two_way(live, modified));

    apply(&mut patch, &changes);
    patch
}

pub fn apply(target: &mut JsonMap, patch: &JsonMap) {
    for (name, change) in patch {
        match (target.get_mut(name), change) {
            (_, Value::Null) => _ = target.remove(name),
            (Some(Value::Object(target)), Value::Object(patch)) => apply(target, patch),
            _ => {
                let mut value = change.clone();
                drop_nulls(&mut value);
                target.insert(name.clone(), value);
            }
        }
    }
}

fn only_deletions(patch: JsonMap) -> JsonMap {
    let mut deletions = JsonMap::new();

    for (name, change) in patch {
        match change {
            Value::Null => _ = deletions.insert(name, Value::Null),
            Value::Object(inner) => insert_unless_empty(&mut deletions, &name, only_deletions(inner)),
            _ => {}
        }
    }

    deletions
}

/// Removes the nulls, and the maps that held only nulls. A map that was already empty is a value to set, so it stays.
fn without_deletions(patch: JsonMap) -> JsonMap {
    let mut changes = JsonMap::new();

    for (name, change) in patch {
        match change {
            Value::Null => {}
            Value::Object(inner) if !inner.is_empty() => {
                insert_unless_empty(&mut changes, &name, without_deletions(inner));
            }
            value => _ = changes.insert(name, value),
        }
    }

    changes
}

fn insert_unless_empty(patch: &mut JsonMap, name: &str, inner: JsonMap) {
    if !inner.is_empty() {
        patch.insert(name.into(), inner.into());
    }
}
