//! A JSON patch that turns a live object into a state that we computed, so that a dry run can judge that state.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server_side::is_writable;
use crate::model::path::Path;

/// It sends each top-level field and each field of the metadata whole.
pub fn between(live: &Value, target: &Value) -> Value {
    let mut operations = on_map(&[], live, target);
    operations.extend(on_map(&["metadata"], &live["metadata"], &target["metadata"]));
    operations.into()
}

fn on_map(parents: &[&str], old: &Value, new: &Value) -> Vec<Value> {
    let names: BTreeSet<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();

    let mut operations = Vec::new();
    for name in names.into_iter().filter(|name| old[name] != new[name]) {
        let steps = [parents, &[name]].concat();
        if !is_writable(&Path::of(&steps)) {
            continue;
        }
        let pointer: String =
            steps.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect();
        operations.push(match &new[name] {
            Value::Null => json!({"op": "remove", "path": pointer}),
            value => json!({"op": "add", "path": pointer, "value": value}),
        });
    }
    operations
}
