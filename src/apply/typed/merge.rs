//! Merges a manifest into a live value, which is the first step of a server-side apply. The manifest's values win, and
//! nothing is removed: [`prune`](super::prune()) does that afterwards.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `typed.TypedValue.Merge`.

use serde_json::{Map, Value};

use super::parts::parts;
use crate::model::schema::{Grain, Naming, Type};
use crate::model::value::has_contents;

pub fn merge(live: &Value, manifest: &Value, ty: Type) -> Value {
    match (live, manifest) {
        (_, Value::Null) if has_contents(live) && parts(live, ty).is_some() => live.clone(),
        (Value::Object(old), Value::Object(new)) if ty.grain(manifest) != Grain::Atomic => merge_maps(old, new, ty),
        (Value::Array(old), Value::Array(new)) if let Some(naming) = ty.naming() => {
            merge_lists(old, new, &naming, ty.item())
        }
        _ => manifest.clone(),
    }
}

fn merge_maps(live: &Map<String, Value>, manifest: &Map<String, Value>, ty: Type) -> Value {
    let untouched = live.iter().filter(|(name, _)| !manifest.contains_key(*name));
    let mut merged: Map<_, _> = untouched.map(|(name, value)| (name.clone(), value.clone())).collect();

    for (name, value) in manifest {
        let old = live.get(name).unwrap_or(&Value::Null);
        merged.insert(name.clone(), merge(old, value, ty.field(name)));
    }

    merged.into()
}

/// The manifest's items end up in the manifest's order. An item that only the live list has is placed as soon as the
/// walk over the live list reaches it, and so comes before any new item.
///
/// Upstream: `typed.(*mergingWalker).visitListItems`.
fn merge_lists(live: &[Value], manifest: &[Value], naming: &Naming, item_type: Type) -> Value {
    let applied = naming.group(manifest, item_type);

    // Pair the two lists in both directions: each live item's position in the manifest, and the live items for each
    // position in the manifest.
    let mut manifest_indexes = Vec::with_capacity(live.len());
    let mut live_matches = vec![Vec::new(); manifest.len()];
    for (position, item) in live.iter().enumerate() {
        let index = applied.get(&naming.element(item, position, item_type)).map(|group| group.position);
        if let Some(index) = index {
            live_matches[index].push(item);
        }
        manifest_indexes.push(index);
    }

    let mut manifest_order: Vec<_> = applied.values().map(|group| group.position).collect();
    manifest_order.sort_unstable();
    let mut shared = manifest_order.iter().copied().filter(|&index| !live_matches[index].is_empty()).peekable();
    let mut live_items = live.iter().zip(manifest_indexes).peekable();
    let mut items = Vec::new();

    for &index in &manifest_order {
        let next_shared = shared.peek().copied();
        while let Some((item, manifest_index)) =
            live_items.next_if(|(_, index)| index.is_none() || *index != next_shared)
        {
            if manifest_index.is_none() {
                items.push(item.clone());
            }
        }

        shared.next_if_eq(&index);
        items.push(match live_matches[index][..] {
            [old] => merge(old, &manifest[index], item_type),
            // Items that share a key are owned as one, and replaced as one.
            _ => manifest[index].clone(),
        });
    }

    items.extend(live_items.filter(|(_, index)| index.is_none()).map(|(item, _)| item.clone()));
    items.into()
}
