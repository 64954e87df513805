//! Commands that are asked the same question give the same answer. `agreement_live.rs` adds a cluster.

use serde_json::{Value, json};

use crate::report::printed_commands::printed_command;
use crate::support::lab::config_map;
use crate::support::saved::SavedObject;
use crate::support::*;

#[test]
fn every_command_hands_an_edit_to_the_same_applier() {
    let (all, one): (&[_], &[_]) = (&["data a", "data b", "data c"], &["data d"]);
    let table = [
        // One who holds a single field has only made a fix, whenever that was.
        ([("main", all), ("fixer", one)], "main"),
        ([("fixer", one), ("main", all)], "main"),
        ([("former", all), ("successor", all)], "successor"),
        ([("argocd-controller", one), ("fixer", all)], "argocd-controller"),
    ];

    for (appliers, heir) in table {
        let mut object = SavedObject::new(config_map("a", json!({"a": "", "b": "", "c": "", "d": "", "edit": ""})));
        for (manager, fields) in appliers {
            object = object.applied_by(manager, fields);
        }
        let saved = object.updated_by("kubectl-edit", &["data edit"]).to_string();

        for (command, code) in [("why -i - .data.edit", 0), ("fix -i -", 0)] {
            let advice = Home::new().piping(&saved, command).exits(code);
            let transfer = printed_command(&advice, "--transfer kubectl-edit");
            assert!(transfer.contains(&format!("--to {heir}")), "{command} after {appliers:?}: {transfer}");
        }
    }
}

#[test]
fn a_class_changes_neither_the_tool_nor_its_next_apply() {
    let manifest = config_map("a", json!({"kept": "1", "edited": "1"}));
    let table = [
        ("kustomize-controller", "reverts"),
        ("argocd-controller", "reverts"),
        ("helm-controller", "reverts"),
        ("helm", "conflicts"),
        ("ci", "conflicts"),
    ];

    for (manager, expected) in table {
        let object = SavedObject::new(config_map("a", json!({"kept": "1", "edited": "2"})))
            .applied_by(manager, &["data kept"])
            .updated_by("kubectl-edit", &["data edited"]);
        let home = Home::new();
        home.write("live.json", object.to_string());
        home.write("manifest.json", manifest.to_string());

        for class in ["", &format!("--class {manager}=deployer"), "--class '*r=deployer'"] {
            let report = home.owners(&format!("drift -i live.json -f manifest.json -o json {class}")).exits(1).object();
            let edit = items(&report["drift"]["changes"]).iter().find(|change| change["path"] == ".data.edited");
            assert_eq!(edit.unwrap()["nextApply"], expected, "{manager} {class}");
        }
    }
}

pub const LABEL: &str = r#".metadata.labels["app.kubernetes.io/name"]"#;

/// What each line must find among the ConfigMaps `a` and `b` and the Service `a`, saved or live.
pub const SPELLINGS: [(&str, &[&str]); 14] = [
    ("cm a", &["ConfigMap/a"]),
    ("configmaps a b", &["ConfigMap/a", "ConfigMap/b"]),
    ("ConfigMap/b services/a", &["ConfigMap/b", "Service/a"]),
    ("configmaps.v1. a", &["ConfigMap/a"]),
    ("cm,svc a", &["ConfigMap/a", "Service/a"]),
    ("all", &["Service/a"]),
    ("why cm/a .data.x", &["ConfigMap/a .data.x"]),
    ("why configmaps a .data.x", &["ConfigMap/a .data.x"]),
    ("why configmaps a data.x", &["ConfigMap/a .data.x"]),
    ("why cm b x", &["ConfigMap/b .data.x"]),
    ("why cm a app.kubernetes.io/name", &["ConfigMap/a LABEL"]),
    ("why svc/a app.kubernetes.io/name", &["Service/a LABEL"]),
    ("why cm/a metadata.labels.app.kubernetes.io/name x", &["ConfigMap/a .data.x", "ConfigMap/a LABEL"]),
    ("why -f a.json app.kubernetes.io/name", &["ConfigMap/a LABEL"]),
];

pub fn labelled_objects() -> [Value; 3] {
    let service = yaml("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None}}");
    [config_map("a", json!({"x": "1"})), config_map("b", json!({"x": "2"})), service].map(|mut object| {
        object["metadata"]["labels"] = json!({"app.kubernetes.io/name": "web"});
        object
    })
}

/// Each object that a run reports, and for `why` each field, sorted.
#[track_caller]
pub fn found(home: &Home, arguments: &str) -> Vec<String> {
    let document = home.owners(&format!("{arguments} -o json")).exits(0).json();

    let mut found = Vec::new();
    for object in items(&document["objects"]) {
        let name = format!("{}/{}", text(&object["kind"]), text(&object["name"]));
        if arguments.starts_with("why") {
            let paths = column(&object["fields"], "path");
            found.extend(paths.iter().map(|path| format!("{name} {}", path.replace(LABEL, "LABEL"))));
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}

#[test]
fn targets_and_paths_pick_from_saved_objects() {
    let home = Home::new();
    let objects = labelled_objects();
    home.write("a.json", objects[0].to_string());
    let saved =
        objects.map(|object| SavedObject::new(object).applied_by("ci", &["metadata labels app.kubernetes.io/name"]));
    home.write("saved.json", saved.map(|object| object.to_string()).concat());

    for (arguments, expected) in SPELLINGS {
        assert_eq!(found(&home, &format!("{arguments} -i saved.json")), expected, "{arguments}");
    }

    let labels = ["ConfigMap/a LABEL", "ConfigMap/b LABEL", "Service/a LABEL"];
    assert_eq!(found(&home, "why -i saved.json app.kubernetes.io/name"), labels);
    assert_eq!(found(&home, "why -i a.json app.kubernetes.io/name x"), ["ConfigMap/a .data.x", labels[0]]);
}

#[test]
fn a_path_with_a_slash_is_a_path_on_standard_input_too() {
    let [object, ..] = labelled_objects();
    for arguments in
        ["why app.kubernetes.io/name", "why app.kubernetes.io/name x -i -", "why cm a app.kubernetes.io/name -i -"]
    {
        Home::new().piping(object.to_string(), arguments).exits(0).says(LABEL);
    }
}

#[test]
fn a_custom_type_picks_from_saved_objects() {
    let home = Home::new();
    home.write("saved.json", captured("widget-shapes"));
    let widget = serde_json::from_str::<Value>(&captured("widget-shapes")).unwrap();
    let (name, version) = (text(&widget["metadata"]["name"]), text(&widget["apiVersion"]));
    let group = version.split('/').next().unwrap();

    for target in [format!("widget/{name}"), format!("widgets {name}"), format!("widgets.{group}/{name}")] {
        let expected = [format!("Widget/{name} .spec.mode")];
        assert_eq!(found(&home, &format!("why -i saved.json {target} .spec.mode")), expected);
    }
}
