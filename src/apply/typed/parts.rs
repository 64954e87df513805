//! Splits a value into the parts that can be owned one by one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::path::Element;
use crate::model::schema::{Grain, Group, Type};

pub type Parts<'v> = BTreeMap<Element, Group<'v>>;

/// The named parts of a granular map or list. `None` for a value that is owned whole.
pub fn parts<'v>(value: &'v Value, ty: Type) -> Option<Parts<'v>> {
    match value {
        Value::Object(fields) if ty.grain(value) != Grain::Atomic => {
            Some(fields.iter().map(|(name, value)| (Element::field(name), alone(value))).collect())
        }
        Value::Array(items) => Some(ty.naming()?.group(items, ty.item())),
        _ => None,
    }
}

fn alone(value: &Value) -> Group<'_> {
    Group { position: 0, first: value, repeats: Vec::new() }
}
