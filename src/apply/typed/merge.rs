//! Lays a manifest over a live value.

use std::collections::BTreeSet;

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

/// The manifest's items end up in its order. An item that only the live list has is placed as soon as the
/// walk over that list passes it, and so before any new item.
fn merge_lists(live: &[Value], manifest: &[Value], naming: &Naming, item_type: Type) -> Value {
    let old = naming.group(live, item_type);
    let mut applied: Vec<_> = naming.group(manifest, item_type).into_iter().collect();
    applied.sort_by_key(|(_, group)| group.position);

    let is_applied: BTreeSet<_> = applied.iter().map(|(element, _)| element).collect();
    let named = live.iter().enumerate().map(|(position, item)| (naming.element(item, position, item_type), item));
    let mut remaining = named.peekable();
    let mut shared = applied.iter().map(|(element, _)| element).filter(|name| old.contains_key(name)).peekable();
    let mut items = Vec::new();

    for (element, group) in &applied {
        // Walk the live list up to the next item that both have.
        while let Some((passed, item)) = remaining.next_if(|(name, _)| shared.peek() != Some(&name)) {
            if !is_applied.contains(&passed) {
                items.push(item.clone());
            }
        }

        match old.get(element) {
            Some(existing) => {
                // Items that share a key are owned as one, and replaced as one.
                let base = if existing.repeats.is_empty() { existing.first } else { &Value::Null };
                items.push(merge(base, group.first, item_type));
                shared.next();
            }
            None => items.push(group.first.clone()),
        }
    }

    items.extend(remaining.filter(|(name, _)| !is_applied.contains(name)).map(|(_, item)| item.clone()));
    items.into()
}
