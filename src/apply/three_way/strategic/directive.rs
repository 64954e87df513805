//! The directives of a strategic merge patch: keys that start with `$`, and tell the server how to merge.

use serde_json::Value;

use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::has_contents;

/// `delete` or `replace`. Applies to the map or list item that holds the key.
pub const PATCH: &str = "$patch";
/// Lists the keys that the map keeps. The server drops all others.
pub const RETAIN_KEYS: &str = "$retainKeys";
/// A prefix to a list's name. Gives the order of the manifest's items.
pub const SET_ORDER: &str = "$setElementOrder/";
/// A prefix to a list's name. Lists the scalars to remove.
pub const DELETE_SCALARS: &str = "$deleteFromPrimitiveList/";

pub fn is_directive(name: &str) -> bool {
    matches!(name, PATCH | RETAIN_KEYS) || name.starts_with(SET_ORDER) || name.starts_with(DELETE_SCALARS)
}

pub fn is_deletion(item: &Value) -> bool {
    item[PATCH] == "delete"
}

/// Removes every map that has a `$patch` key, and returns `None` if `value` is such a map. Other directives stay.
///
/// Mirrors kubernetes/apimachinery v0.34.0, `strategicpatch.removeDirectives`.
pub fn without_patch_directives(value: Value) -> Option<Value> {
    match value {
        Value::Object(fields) if fields.contains_key(PATCH) => None,
        Value::Object(fields) => {
            let rest = fields.into_iter().filter_map(|(name, field)| Some((name, without_patch_directives(field)?)));
            Some(rest.collect())
        }
        Value::Array(items) => Some(items.into_iter().filter_map(without_patch_directives).collect()),
        scalar => Some(scalar),
    }
}

/// Removes the directives that are left after a merge, and returns the path of the first map that had one.
///
/// Where the live object lacks a part of the patch, the server copies that part with its directives still inside.
/// Decoding then drops them as unknown fields.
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
