//! The keys with which a strategic merge patch gives orders.

use serde_json::Value;

use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::has_contents;

/// `delete` or `replace`, for the map or list item that holds it.
pub const PATCH: &str = "$patch";
/// The only keys that the map keeps.
pub const RETAIN_KEYS: &str = "$retainKeys";
/// Before a list's name: the manifest's items, in order.
pub const SET_ORDER: &str = "$setElementOrder/";
/// Before a list's name: the scalars to take out.
pub const DELETE_SCALARS: &str = "$deleteFromPrimitiveList/";

pub fn is_directive(name: &str) -> bool {
    matches!(name, PATCH | RETAIN_KEYS) || name.starts_with(SET_ORDER) || name.starts_with(DELETE_SCALARS)
}

pub fn is_deletion(item: &Value) -> bool {
    item[PATCH] == "delete"
}

/// `value` without the maps that hold a `$patch`, or `None` if it is one. Other directives stay.
pub fn without_marked_maps(value: Value) -> Option<Value> {
    match value {
        Value::Object(fields) if fields.contains_key(PATCH) => None,
        Value::Object(fields) => {
            let rest = fields.into_iter().filter_map(|(name, field)| Some((name, without_marked_maps(field)?)));
            Some(rest.collect())
        }
        Value::Array(items) => Some(items.into_iter().filter_map(without_marked_maps).collect()),
        scalar => Some(scalar),
    }
}

/// The server copies a part that the object lacks with its directives still inside, and decoding drops them as
/// unknown fields. Returns the first map that had one.
pub fn remove_stray_directives(value: &mut Value, ty: Type) -> Option<Path> {
    let mut first = None;

    match value {
        Value::Object(fields) if ty.is_native() => {
            let count = fields.len();
            fields.retain(|name, _| !(is_directive(name) && ty.rules_out(name)));
            if fields.len() < count {
                first = Some(Path::default());
            }

            for (name, field) in fields.iter_mut().filter(|(_, field)| has_contents(field)) {
                if let Some(mut path) = remove_stray_directives(field, ty.field(name)) {
                    path.insert(0, Element::field(name));
                    first.get_or_insert(path);
                }
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                if let Some(mut path) = remove_stray_directives(item, ty.item()) {
                    path.insert(0, ty.element_of(item, position));
                    first.get_or_insert(path);
                }
            }
        }
        _ => {}
    }

    first
}
