//! An object that the input has twice counts once.

use super::*;

#[test]
fn a_velero_backup_counts_each_object_once() {
    let home = Home::new();
    let [deployments, autoscalers] = ["deployments.apps", "horizontalpodautoscalers.autoscaling"];
    let files = [
        (format!("{deployments}/namespaces/cases/drifted.json"), "deploy-csa-drifted"),
        (format!("{deployments}/v1-preferredversion/namespaces/cases/drifted.json"), "deploy-csa-drifted"),
        (format!("{autoscalers}/namespaces/cases/versions.json"), "hpa-read-as-v2"),
        (format!("{autoscalers}/v1/namespaces/cases/versions.json"), "hpa-read-as-v1"),
        (format!("{autoscalers}/v2-preferredversion/namespaces/cases/versions.json"), "hpa-read-as-v2"),
    ];
    for (path, object) in files {
        home.write(&format!("backup/resources/{path}"), captured(object));
    }

    let shown = home.owners("-i backup -R -o json").exits(0).json();
    assert_eq!(column(&shown["objects"], "apiVersion"), ["apps/v1", "autoscaling/v2"]);
    assert_eq!(home.owners("scan -i backup -R -o json").json()["summary"]["objects"], 2);
    home.owners("drift -i backup -R").says("0 clean, 2 drifted");
}

#[test]
fn the_first_of_equal_copies_counts_in_any_layout() {
    let home = Home::new();
    let names: Vec<_> = (0..2000).map(|number| format!("map-{number}")).collect();
    let lines: String = names.iter().map(|name| format!("{}\n", named(name))).collect();
    let backwards: String =
        names.iter().rev().map(|name| format!("---\n{}", kyaml_fields(&named(name)).replace(",\n", "\n"))).collect();
    home.write("lines.json", &lines);
    home.write("backwards.yaml", backwards);

    assert_eq!(names_in(&home.owners("-i lines.json -i backwards.yaml -o json").exits(0)), names);
    assert_eq!(names_in(&home.piping(lines.repeat(2), "-o json").exits(0)), names);
}

#[test]
fn copies_that_differ_are_all_shown() {
    let original: Value = serde_json::from_str(&captured("deploy-csa-drifted")).unwrap();
    let table = [
        ("/spec/replicas", json!(99)),
        ("/metadata/uid", json!("other")),
        ("/metadata/managedFields/0/fieldsV1", json!({})),
    ];
    for (pointer, value) in table {
        let mut other = original.clone();
        *other.pointer_mut(pointer).unwrap() = value;
        assert_eq!(names_in(&Home::new().piping(format!("{original}\n{other}\n"), "-o json")).len(), 2, "{pointer}");
    }
}

#[test]
fn a_manifest_that_is_given_twice_is_compared_once() {
    let home = Home::new();
    home.write("live.json", named("a").to_string());
    home.write("manifest.json", named("a").to_string());
    assert_eq!(names_in(&home.owners("drift -i live.json -f manifest.json -f manifest.json -o json")), ["a"]);
}
