//! Lays a manifest over a live value.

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
    let applied = naming.group(manifest, item_type);

    // For each live item, where the manifest has it; and for each place in the manifest, its live items.
    let mut places = Vec::with_capacity(live.len());
    let mut counterparts = vec![Vec::new(); manifest.len()];
    for (position, item) in live.iter().enumerate() {
        let place = applied.get(&naming.element(item, position, item_type)).map(|group| group.position);
        if let Some(place) = place {
            counterparts[place].push(item);
        }
        places.push(place);
    }

    let mut order: Vec<_> = applied.values().map(|group| group.position).collect();
    order.sort_unstable();
    let mut shared = order.iter().copied().filter(|&place| !counterparts[place].is_empty()).peekable();
    let mut walk = live.iter().zip(places).peekable();
    let mut items = Vec::new();

    for &place in &order {
        let next_shared = shared.peek().copied();
        while let Some((item, its_place)) = walk.next_if(|(_, it)| it.is_none() || *it != next_shared) {
            if its_place.is_none() {
                items.push(item.clone());
            }
        }

        shared.next_if_eq(&place);
        items.push(match counterparts[place][..] {
            [old] => merge(old, &manifest[place], item_type),
            // Items that share a key are owned as one, and replaced as one.
            _ => manifest[place].clone(),
        });
    }

    items.extend(walk.filter(|(_, place)| place.is_none()).map(|(item, _)| item.clone()));
    items.into()
}
