//! Helpers that the JSON merge patch and the strategic merge patch share.

use serde_json::{Map, Value};

pub type JsonMap = Map<String, Value>;

/// Removes the null fields from a value that a patch sets as a whole. A null in a patch means "delete", and inside a
/// new value there is nothing to delete.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
