//! Translates between a Secret's `stringData` and `data`. The server stores `stringData.KEY` as `data.KEY`, but records
//! an applier as the owner of `stringData.KEY`. So the owner and the value of one key are at different paths.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::entry::{Owners, owners_of};
use crate::model::object::{Identity, Object, map_at};
use crate::model::path::Path;
use crate::model::value;

/// Moves `stringData` into `data`. If a key is in both, the value from `stringData` wins.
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

/// Like [`fold`], on a copy. Borrows the manifest if it is not a Secret with `stringData`.
pub fn folded<'v>(id: &Identity, manifest: &'v Value) -> Cow<'v, Value> {
    if !id.is_core("Secret") || !is_used_by(manifest) {
        return Cow::Borrowed(manifest);
    }
    let mut secret = manifest.clone();
    fold(&mut secret);
    Cow::Owned(secret)
}

pub fn is_used_by(manifest: &Value) -> bool {
    manifest.get("stringData").is_some()
}

/// `data.KEY`, for a Secret's `stringData.KEY`.
pub fn stored_as(id: &Identity, path: &Path) -> Option<Path> {
    renamed(id, path, "stringData", "data")
}

/// `stringData.KEY`, for a Secret's `data.KEY`.
pub fn written_as(id: &Identity, path: &Path) -> Option<Path> {
    renamed(id, path, "data", "stringData")
}

fn renamed(id: &Identity, path: &Path, from: &str, to: &str) -> Option<Path> {
    let key = path.name_at(1).filter(|_| id.is_core("Secret") && path.name_at(0) == Some(from))?;
    Some(Path::of(&[to, key]))
}

/// For a Secret's `data.KEY`, the managers that applied it as `stringData.KEY`.
pub fn appliers_of(object: &Object, path: &Path) -> Owners {
    written_as(&object.id, path).map(|written| object.owners_of(&written)).unwrap_or_default()
}

/// The managers that applied any key of a Secret as `stringData`.
pub fn appliers(object: &Object) -> Owners {
    let map = Path::of(&["stringData"]);
    owners_of(object.entries.iter().filter(|entry| object.id.is_core("Secret") && !entry.fields.at(&map).is_empty()))
}
