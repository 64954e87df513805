//! Objects as `kubectl get --show-managed-fields` would have saved them, for tests with no cluster.

use std::fmt;

use serde_json::{Value, json};

use super::items;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Each entry is a minute later than the one before. A field is its keys, with spaces between them.
pub struct SavedObject(Value);

impl SavedObject {
    pub fn new(mut object: Value) -> Self {
        object["metadata"]["resourceVersion"] = "1".into();
        object["metadata"]["managedFields"] = json!([]);
        Self(object)
    }

    pub fn last_applied(mut self, manifest: &Value) -> Self {
        self.0["metadata"]["annotations"][LAST_APPLIED] = manifest.to_string().into();
        self.updated_by("kubectl-client-side-apply", &[&format!("metadata annotations {LAST_APPLIED}")])
    }

    pub fn applied_by(self, manager: &str, fields: &[&str]) -> Self {
        self.with_entry(manager, "Apply", fields)
    }

    pub fn updated_by(self, manager: &str, fields: &[&str]) -> Self {
        self.with_entry(manager, "Update", fields)
    }

    fn with_entry(mut self, manager: &str, operation: &str, fields: &[&str]) -> Self {
        let mut set = json!({});
        for field in fields {
            *field.split(' ').fold(&mut set, |set, key| &mut set[format!("f:{key}")]) = json!({});
        }

        let minute = items(&self.0["metadata"]["managedFields"]).len();
        let entry = json!({
            "manager": manager, "operation": operation, "apiVersion": self.0["apiVersion"],
            "time": format!("2026-01-01T00:{minute:02}:00Z"), "fieldsType": "FieldsV1", "fieldsV1": set,
        });
        self.0["metadata"]["managedFields"].as_array_mut().unwrap().push(entry);
        self
    }
}

impl fmt::Display for SavedObject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
