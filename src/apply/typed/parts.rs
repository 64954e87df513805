//! Splits a map or list into the parts that can each have their own owner: the fields of a granular map, or the items
//! of a keyed list or a set. The other operations in this folder descend through a value in this way.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::path::Element;
use crate::model::schema::{Grain, Group, Type};

/// The children of one map or list, by the path element that leads to each.
pub type Parts<'v> = BTreeMap<Element, Group<'v>>;

/// Returns `None` for a scalar or an atomic value, which is owned as a whole.
pub fn parts<'v>(value: &'v Value, ty: Type) -> Option<Parts<'v>> {
    match value {
        Value::Object(fields) if ty.grain(value) != Grain::Atomic => {
            Some(fields.iter().map(|(name, value)| (Element::field(name), group_of_one(value))).collect())
        }
        Value::Array(items) => Some(ty.naming()?.group(items, ty.item())),
        _ => None,
    }
}

fn group_of_one(value: &Value) -> Group<'_> {
    Group { position: 0, first: value, repeats: Vec::new() }
}
