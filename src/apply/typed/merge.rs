//! Lays a manifest over a live value.

use serde_json::Value;

use super::parts;
use crate::model::path::Path;
use crate::model::schema::{Grain, Type};
use crate::model::value::has_contents;

/// New list items go last. The server interleaves them, but order has no owner.
pub fn merge(live: &Value, manifest: &Value, ty: Type) -> Value {
    match (live, manifest) {
        (_, Value::Null) if has_contents(live) && parts(live, ty).is_some() => live.clone(),
        (Value::Object(old), Value::Object(new)) if ty.grain(manifest) != Grain::Atomic => {
            let kept =
                old.iter().filter(|(name, _)| !new.contains_key(*name)).map(|(name, value)| (name, value.clone()));
            let merged = new.iter().map(|(name, value)| (name, merge(&live[name], value, ty.field(name))));
            kept.chain(merged).collect()
        }
        (Value::Array(old), Value::Array(new)) if let Some(naming) = ty.naming() => {
            let mut unplaced = naming.group(new, ty.item());
            let applied: Vec<_> = unplaced.keys().cloned().collect();
            let mut items = Vec::new();
            for (position, item) in old.iter().enumerate() {
                let element = naming.element(item, position, ty.item());
                match unplaced.remove(&element) {
                    Some(group) => items.push(merge(item, group.first, ty.item())),
                    None if applied.binary_search(&element).is_err() => items.push(item.clone()),
                    None => {}
                }
            }
            let mut added: Vec<_> = unplaced.into_values().collect();
            added.sort_by_key(|group| group.position);
            items.into_iter().chain(added.into_iter().map(|group| group.first.clone())).collect()
        }
        _ => manifest.clone(),
    }
}

/// The first thing in a manifest that the schema rules out, with its path.
pub fn fault_in(manifest: &Value, ty: Type) -> Option<(Path, &'static str)> {
    parts(manifest, ty)?.into_iter().find_map(|(element, part)| {
        let (mut path, fault) = match element.name() {
            Some(name) if ty.rules_out(name) => (Path::default(), "is not a field of this kind"),
            _ if !part.repeats.is_empty() => (Path::default(), "is in its list twice"),
            _ => fault_in(part.first, ty.child(&element))?,
        };
        path.insert(0, element);
        Some((path, fault))
    })
}
