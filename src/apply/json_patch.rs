//! Builds the JSON patch (RFC 6902) that turns a live object into a state that we computed. Sending it as a dry run
//! lets the server default and validate that state.
//!
//! The patch replaces whole fields, and is not a minimal diff such as the `json-patch` crate makes. The server refuses
//! a patch of more than 10,000 operations. It also applies the patch to its current object, so an operation on a list
//! index could hit another item if the object has changed since we read it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server_side::is_writable;
use crate::model::path::Path;

/// Has one operation for each changed top-level field, and one for each changed field of the metadata.
pub fn between(live: &Value, target: &Value) -> Value {
    let mut operations = diff_fields(&[], live, target);
    operations.extend(diff_fields(&["metadata"], &live["metadata"], &target["metadata"]));
    operations.into()
}

fn diff_fields(parents: &[&str], old: &Value, new: &Value) -> Vec<Value> {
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

#[test]
fn replaces_whole_fields_and_leaves_the_servers_alone() {
    let live =
        json!({"metadata": {"resourceVersion": "1", "labels": {"a": "b"}}, "a/b": 1, "spec": {"x": 1}, "status": 1});
    let target = json!({"metadata": {"resourceVersion": "2"}, "a/b": 2, "spec": {"x": 1}, "status": 2});

    let expected = json!([{"op": "add", "path": "/a~1b", "value": 2}, {"op": "remove", "path": "/metadata/labels"}]);
    assert_eq!(between(&live, &target), expected);
}
