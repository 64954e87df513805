//! The labels and annotations that a tool adds to every manifest.

use serde_json::Value;

use crate::model::object::{Object, set_metadata};

pub const LABELS: &str = "labels";
pub const ANNOTATIONS: &str = "annotations";

#[derive(Default)]
pub struct AddedMetadata(Vec<(&'static str, String, String)>);

impl AddedMetadata {
    pub fn add(&mut self, map: &'static str, key: &str, value: &str) {
        self.0.push((map, key.into(), value.into()));
    }

    /// Takes a stamp's value from the live object, if it has one.
    pub fn copy(&mut self, map: &'static str, key: &str, live: &Object) {
        if let Some(value) = live.body["metadata"][map][key].as_str() {
            self.add(map, key, value);
        }
    }

    /// The two labels by which Flux names a unit of `group`.
    pub fn copy_unit_labels(&mut self, group: &str, live: &Object) {
        for key in ["name", "namespace"] {
            self.copy(LABELS, &format!("{group}/{key}"), live);
        }
    }

    /// Those of a Flux resource's `spec.commonMetadata`.
    pub fn add_common(&mut self, spec: &Value) {
        for map in [LABELS, ANNOTATIONS] {
            for (key, value) in spec["commonMetadata"][map].as_object().into_iter().flatten() {
                self.add(map, key, value.as_str().unwrap_or_default());
            }
        }
    }

    pub fn put_on(&self, mut manifest: Value) -> Value {
        for (map, key, value) in &self.0 {
            set_metadata(&mut manifest, map, key, value);
        }
        manifest
    }
}
