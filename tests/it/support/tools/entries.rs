//! The edit of managedFields with which Flux and Argo CD take over other managers' fields.

use serde_json::{Value, json};

/// Merges the chosen entries into `manager`'s Apply entry. If there is none, the first of them becomes it.
pub fn merge_into_applier(entries: &mut Vec<Value>, manager: &str, is_chosen: impl Fn(&Value) -> bool) {
    let mut merged: Vec<_> =
        entries.extract_if(.., |entry| entry["subresource"].is_null() && is_chosen(entry)).collect();
    if merged.is_empty() {
        return;
    }

    let own = entries.iter().position(|entry| entry["manager"] == manager && entry["operation"] == "Apply");
    let mut applier = match own {
        Some(index) => entries.remove(index),
        None => merged.remove(0),
    };
    applier["manager"] = manager.into();
    applier["operation"] = "Apply".into();

    for entry in merged {
        unite(&mut applier["fieldsV1"], &entry["fieldsV1"]);
    }
    entries.insert(0, applier);
}

/// An empty node is a member of its set, and needs a `.` to remain one when it gains children.
fn unite(fields: &mut Value, others: &Value) {
    let (fields, others) = (fields.as_object_mut().unwrap(), others.as_object().unwrap());
    if fields.is_empty() != others.is_empty() {
        fields.insert(".".into(), json!({}));
    }

    for (name, other) in others {
        match fields.get_mut(name) {
            Some(child) => unite(child, other),
            None => _ = fields.insert(name.clone(), other.clone()),
        }
    }
}
