//! A Secret's `stringData.KEY` is owned under that name, and stored as `data.KEY`.

use serde_json::Value;

use crate::model::object::map_at;
use crate::model::value;

/// Moves `stringData` into `data`, where it wins.
pub fn fold(secret: &mut Value) {
    let Some(secret) = secret.as_object_mut() else { return };
    let Some(Value::Object(strings)) = secret.remove("stringData") else { return };

    for (key, text) in strings {
        let text = match text {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        map_at(secret, "data", |data| _ = data.insert(key, value::to_base64(text).into()));
    }
}
