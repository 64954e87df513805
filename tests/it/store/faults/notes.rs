//! What JSON notes about an object, the text says too.

use serde_json::{Value, json};

use super::item;
use crate::support::*;

/// A ConfigMap that is just as its last-applied annotation declares.
fn clean(name: &str) -> Value {
    let declared = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "1"}});
    let mut object = item(name);
    object["apiVersion"] = "v1".into();
    object["kind"] = "ConfigMap".into();
    object["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": declared.to_string()});
    object
}

#[test]
fn a_note_on_a_clean_object_among_many_is_printed() {
    let mut noted = clean("noted");
    noted["metadata"].as_object_mut().unwrap().remove("managedFields");
    let home = Home::new();
    home.write("saved.json", format!("{}\n{noted}\n{}", clean("first"), clean("last")));

    let document = home.owners("drift -i saved.json -o json").exits(3).json();
    let notes = column(&document["objects"][1]["notes"], "message");
    assert!(!notes.is_empty(), "{document}");

    let mut printed = home.owners("drift -i saved.json").exits(3).says("configmap/noted");
    for note in notes {
        printed = printed.says(&note);
    }
    printed.never_says("configmap/first").never_says("configmap/last");
}
