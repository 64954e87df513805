//! Server-side apply's operations on values, computed locally. An unknown map counts as granular,
//! and an unknown list as atomic, as they do under `x-kubernetes-preserve-unknown-fields`.

mod compare;
mod merge;
mod prune;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::compare::{Delta, Level, compare};
pub use self::merge::{fault_in, merge};
pub use self::prune::prune;
use crate::model::field_set::FieldSet;
use crate::model::path::Element;
use crate::model::schema::{Grain, Group, Type};

/// The named parts of a granular map or list. `None` for a value that is owned whole.
fn parts<'v>(value: &'v Value, ty: Type) -> Option<BTreeMap<Element, Group<'v>>> {
    match value {
        Value::Object(fields) if ty.grain(value) != Grain::Atomic => {
            let part = |first| Group { position: 0, first, repeats: Vec::new() };
            Some(fields.iter().map(|(name, value)| (Element::field(name), part(value))).collect())
        }
        Value::Array(items) => Some(ty.naming()?.group(items, ty.item())),
        _ => None,
    }
}

/// The paths that applying `value` records: leaves, list items, free-form keys, and null or empty maps.
pub fn field_set(value: &Value, ty: Type) -> FieldSet {
    let Some(parts) = parts(value, ty) else { return FieldSet::new(true, Vec::new()) };
    let child = |(element, part): (Element, Group)| {
        let below =
            if part.repeats.is_empty() { field_set(part.first, ty.child(&element)) } else { FieldSet::default() };
        let is_empty_map = part.first.as_object().is_some_and(|fields| fields.is_empty());
        let is_member = is_empty_map || element.name().is_none_or(|name| !ty.declares(name));
        (element, if is_member { below.with_root() } else { below })
    };
    FieldSet::new(false, parts.into_iter().map(child).collect())
}

/// Every path in `value`, parents too, as the writer that created it would own them.
pub fn all_paths(value: &Value, ty: Type) -> FieldSet {
    let child = |(element, part): (Element, Group)| {
        let below =
            if part.repeats.is_empty() { all_paths(part.first, ty.child(&element)) } else { FieldSet::default() };
        (element, below.with_root())
    };
    FieldSet::new(false, parts(value, ty).into_iter().flatten().map(child).collect())
}
