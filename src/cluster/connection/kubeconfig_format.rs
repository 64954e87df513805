//! Decodes one kubeconfig document into kube's types.
//!
//! kube is stricter than kubectl in two ways: it requires some fields that kubectl does not, and it treats an empty
//! string as a value. So we first normalise the document, until both would read it in the same way.

use std::path::Path;

use kube::config::Kubeconfig;
use serde_json::{Map, Value, json};

use super::non_empty;
use crate::model::object::map_at;

/// Each list of named entries, and the key under which an entry has its fields.
const SECTIONS: [(&str, &str); 3] = [("clusters", "cluster"), ("users", "user"), ("contexts", "context")];

/// Relative paths in the document are resolved against `folder`. Returns `None` if it is not a valid kubeconfig.
pub fn decode(mut document: Value, folder: &Path) -> Option<Kubeconfig> {
    if !(document.is_object() || document.is_null()) {
        return None;
    }

    let mut normalised = json!({"current-context": document["current-context"]});
    for (section, key) in SECTIONS {
        let mut entries = document[section].take();
        drop_unset(&mut entries);
        for entry in entries.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            complete_entry(entry, key, folder);
        }
        normalised[section] = entries;
    }

    let mut config: Kubeconfig = serde_json::from_value(normalised).ok()?;
    config.current_context = non_empty(config.current_context);
    Some(config)
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(fields) => fields.retain(|name, value| {
            // An extension is passed to a credential plugin as it is.
            if name != "extension" {
                drop_unset(value);
            }
            !value.is_null() && value != ""
        }),
        _ => {}
    }
}

fn complete_entry(entry: &mut Map<String, Value>, key: &str, folder: &Path) {
    entry.entry("name").or_insert("".into());
    map_at(entry, key, |fields| {
        if key == "context" {
            fields.entry("cluster").or_insert("".into());
        }
        for (name, value) in fields {
            complete_field(name, value, folder);
        }
    });
}

fn complete_field(name: &str, value: &mut Value, folder: &Path) {
    match (name, value) {
        ("certificate-authority" | "client-certificate" | "client-key" | "tokenFile", path) => {
            make_absolute(path, folder)
        }
        ("extensions", Value::Array(extensions)) => extensions.retain(is_complete_extension),
        ("exec", plugin) if is_path(&plugin["command"]) => make_absolute(&mut plugin["command"], folder),
        _ => {}
    }
}

fn is_complete_extension(extension: &Value) -> bool {
    extension["name"].is_string() && !extension["extension"].is_null()
}

/// Whether the command has a folder in it. A bare name is looked up on PATH instead.
fn is_path(command: &Value) -> bool {
    command.as_str().is_some_and(|command| command.contains(std::path::is_separator))
}

fn make_absolute(path: &mut Value, folder: &Path) {
    let absolute = folder.join(path.as_str().unwrap_or_default());
    *path = absolute.display().to_string().into();
}
