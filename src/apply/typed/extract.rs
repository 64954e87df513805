//! Cuts a value down to the fields in a field set. This turns a managedFields entry back into a manifest.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `typed.TypedValue.ExtractItems` with `WithAppendKeyFields`.

use serde_json::{Map, Value};

use super::parts::parts;
use crate::model::field_set::FieldSet;
use crate::model::path::Element;
use crate::model::schema::Type;

/// The smallest manifest whose apply would own `fields`, with the values that `value` has.
pub fn extract(value: &Value, fields: &FieldSet, ty: Type) -> Value {
    let Some(parts) = parts(value, ty) else { return value.clone() };
    let mut selected: Vec<_> = parts.iter().filter(|(element, _)| !fields.child(element).is_empty()).collect();
    selected.sort_by_key(|(_, group)| group.position);

    let (mut map, mut items) = (Map::new(), Vec::new());
    for (element, group) in selected {
        let part = extract(group.first, fields.child(element), ty.child(element));
        match element.name() {
            Some(name) => _ = map.insert(name.into(), part),
            None => items.push(with_key(part, element)),
        }
    }
    if value.is_array() { items.into() } else { map.into() }
}

/// Adds the key fields to a list item. The server needs them to identify the item, even if the set lacks them.
fn with_key(mut item: Value, element: &Element) -> Value {
    if let (Element::Key(key), Some(fields)) = (element, item.as_object_mut()) {
        fields.extend(key.iter().map(|(name, value)| (name.to_string(), value.0.clone())));
    }
    item
}
