//! What both kinds of patch share.

use serde_json::{Map, Value};

pub type JsonMap = Map<String, Value>;

/// In a patch, a null deletes. Inside a value that is set whole, there is nothing for it to delete.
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
