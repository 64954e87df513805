//! Computes the fields that a writer comes to own by writing a value. An apply and an update own different sets, so
//! there is a function for each. In both, list items that share a key count as one leaf.

use serde_json::{Map, Value};

use super::parts::parts;
use crate::model::field_set::FieldSet;
use crate::model::schema::Type;

/// The paths that an apply of `value` owns: leaves, list items, free-form keys, and null or empty maps.
///
/// Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `typed.TypedValue.ToFieldSet`.
pub fn field_set(value: &Value, ty: Type) -> FieldSet {
    let Some(parts) = parts(value, ty) else { return FieldSet::new(true, Vec::new()) };
    let mut children = Vec::with_capacity(parts.len());

    for (element, part) in parts {
        let below =
            if part.repeats.is_empty() { field_set(part.first, ty.child(&element)) } else { FieldSet::default() };

        let is_struct_field = element.name().is_some_and(|name| ty.declares(name));
        let is_member = !is_struct_field || part.first.as_object().is_some_and(Map::is_empty);
        children.push((element, if is_member { below.with_root() } else { below }));
    }

    FieldSet::new(false, children)
}

/// Every path in `value`, including parents. An update that creates the value owns all of these.
pub fn all_paths(value: &Value, ty: Type) -> FieldSet {
    let mut children = Vec::new();

    for (element, part) in parts(value, ty).into_iter().flatten() {
        let below =
            if part.repeats.is_empty() { all_paths(part.first, ty.child(&element)) } else { FieldSet::default() };
        children.push((element, below.with_root()));
    }

    FieldSet::new(false, children)
}
