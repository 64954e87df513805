//! Reads a folder of applications, and makes the namespaces and kinds that they need.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::api::{Api, group, namespace};
use crate::support::lab::Lab;
use crate::support::{eventually, text};

/// The first four would step into the server's requests. The last two are made once, as they are slow to delete.
const LEFT_OUT: [&str; 6] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "APIService",
    "ValidatingAdmissionPolicyBinding",
    "CustomResourceDefinition",
    "Namespace",
];

pub struct App {
    pub lab: Lab,
    /// Each has its namespace.
    pub manifests: Vec<Value>,
}

/// `chosen` names subfolders; with none, all are taken.
pub fn prepare(folder: &Path, chosen: Option<&str>) -> Vec<App> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let all: BTreeSet<_> = entries.filter(|name| folder.join(name).join("manifests.yaml").is_file()).collect();
    let names: Vec<_> =
        chosen.map_or_else(|| all.iter().map(String::as_str).collect(), |list| list.split(',').collect());
    assert!(!names.is_empty(), "no subfolder of {} has a manifests.yaml", folder.display());

    let mut apps: Vec<_> = names.iter().map(|name| read_app(folder, name)).collect();

    // One application may use a kind that another defines.
    let files = all.iter().flat_map(|name| ["crds.yaml", "manifests.yaml"].map(|file| folder.join(name).join(file)));
    let definitions = files.filter(|file| file.is_file()).flat_map(|file| documents(&file));
    for definition in definitions.filter(|document| document["kind"] == "CustomResourceDefinition") {
        define_if_used(definition, &apps);
    }

    let mut taken = BTreeSet::new();
    for app in &mut apps {
        place_objects(app, &mut taken);
    }
    // The largest go first, so that the threads end together.
    apps.sort_by_key(|app| std::cmp::Reverse(app.manifests.len()));
    apps
}

fn read_app(folder: &Path, name: &str) -> App {
    let mut manifests = documents(&folder.join(name).join("manifests.yaml"));
    manifests.retain(|manifest| {
        !LEFT_OUT.iter().any(|kind| manifest["kind"] == *kind)
            && manifest["metadata"]["annotations"]["helm.sh/hook"].is_null()
    });
    App { lab: Lab::new(name), manifests }
}

fn documents(file: &Path) -> Vec<Value> {
    let content = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    // One at a time, as the parser limits the size of what it is given.
    let parsed = content.split("\n---").map(|document| {
        serde_saphyr::from_str::<Value>(&format!("{document}\n"))
            .unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    });
    parsed.filter(|document| !document.is_null()).collect()
}

fn define_if_used(mut definition: Value, apps: &[App]) {
    let spec = definition["spec"].clone();
    let mut manifests = apps.iter().flat_map(|app| &app.manifests);
    let Some(user) = manifests.find(|object| object["kind"] == spec["names"]["kind"] && spec["group"] == group(object))
    else {
        return;
    };

    let lab = &apps[0].lab;
    definition["spec"]["conversion"] = json!({"strategy": "None"});
    Api::of(lab).ensure(&definition);
    eventually("the kind's schema is published", || {
        let explain =
            format!("kubectl explain {} --api-version {}", text(&spec["names"]["plural"]), text(&user["apiVersion"]));
        lab.sh(&explain).code == 0
    });
}

/// An object that two applications have is left to the first.
fn place_objects(app: &mut App, taken: &mut BTreeSet<String>) {
    let api = Api::of(&app.lab);
    app.manifests = app.manifests.iter().map(|manifest| api.placed(manifest)).collect();
    app.manifests.retain(|manifest| taken.insert(api.url(manifest)));

    let namespaces: BTreeSet<_> =
        app.manifests.iter().filter_map(|object| object["metadata"]["namespace"].as_str()).collect();
    for name in namespaces {
        api.ensure(&namespace(name));
        // Pods would only keep the controllers busy.
        let metadata = json!({"name": "no-pods", "namespace": name});
        let spec = json!({"hard": {"pods": "0"}});
        api.ensure(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec}));
    }
}
