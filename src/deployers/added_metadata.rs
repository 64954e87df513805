//! The labels and annotations that a tool adds to every manifest.

use serde_json::Value;

use crate::model::object::{Object, set_metadata};

pub const LABELS: &str = "labels";
pub const ANNOTATIONS: &str = "annotations";

/// Each item is the map (`LABELS` or `ANNOTATIONS`), the key and the value. A later item overrides an earlier one.
#[derive(Default)]
pub struct AddedMetadata(Vec<(&'static str, String, String)>);

impl AddedMetadata {
    pub fn add(&mut self, map: &'static str, key: &str, value: &str) {
        self.0.push((map, key.into(), value.into()));
    }

    /// Adds a key with the value that it has on the live object, if it has one.
    pub fn copy(&mut self, map: &'static str, key: &str, live: &Object) {
        if let Some(value) = live.body["metadata"][map][key].as_str() {
            self.add(map, key, value);
        }
    }

    pub fn put_on(&self, mut manifest: Value) -> Value {
        for (map, key, value) in &self.0 {
            set_metadata(&mut manifest, map, key, value);
        }
        manifest
    }
}

/// A tool that adds its marks first reads the labels and annotations as maps of strings, which turns a null into `""`.
/// See `NestedNullCoercingStringMap` in kubernetes/apimachinery v0.34.0.
pub fn with_nulls_as_text(mut manifest: Value) -> Value {
    for map in [LABELS, ANNOTATIONS] {
        let entries = manifest.get_mut("metadata").and_then(|metadata| metadata.get_mut(map)?.as_object_mut());
        let nulls = entries.into_iter().flat_map(|entries| entries.values_mut()).filter(|value| value.is_null());
        nulls.for_each(|value| *value = "".into());
    }
    manifest
}
