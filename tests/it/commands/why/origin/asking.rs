//! Bare names, completion, and errors that name their objects.

use serde_json::json;

use super::*;
use crate::support::lab::{APP, config_map, deployment};
use crate::support::tools::{Pipeline, Tool};

#[test]
#[ignore = "live: run scripts/test"]
fn an_item_is_found_by_its_bare_name_and_completion_offers_it() {
    let lab = Lab::new("origin-names");
    let env = json!([{"name": "CACHE_TTL", "value": "60"}, {"name": "GONE", "value": "1"}]);
    lab.csa(&deployment("web", json!({}), json!({"env": env})));
    lab.kubectl("set env deploy/web GONE-");

    assert_eq!(why(&lab, "deploy/web CACHE_TTL")["path"], format!(r#"{APP}.env[name="CACHE_TTL"].value"#));
    assert_eq!(why(&lab, "deploy/web GONE")["absent"], true);
    lab.owners("why deploy/web CACHE").exits(2).says("has no field CACHE");

    lab.sh(&format!("ln -s {BINARY} kubectl_complete-owners")).exits(0);
    lab.sh("./kubectl_complete-owners why deploy/web CA").says("CACHE_TTL");
    lab.sh("./kubectl_complete-owners why deploy/web im").says("imagePullPolicy").never_says(".spec");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_error_that_names_its_objects_needs_no_target() {
    let lab = Lab::new("origin-error");
    let helm = Pipeline::new(&lab, Tool::Helm4ServerSide, "web");
    let manifests = ["one", "two"].map(|name| config_map(name, json!({"a": "1", "b": "1"})));
    helm.deploy(&manifests);
    lab.kubectl(r#"patch cm/one -p '{"data":{"a":"2"}}'"#);
    lab.kubectl(r#"patch cm/two -p '{"data":{"b":"2"}}'"#);
    lab.write("helm.txt", helm.try_deploy(&manifests).unwrap_err());
    lab.write("dump.json", lab.get("cm").to_string());

    let answers = |arguments: &str| -> Vec<String> {
        let document = lab.owners(&format!("why {arguments} -o json")).exits(0).json();
        let answer =
            |object: &Value| format!("{} {}", text(&object["name"]), column(&object["fields"], "path").join(" "));
        items(&document["objects"]).iter().map(answer).collect()
    };
    // That context has another namespace.
    assert_eq!(answers("--error helm.txt --context alice -n default"), ["one .data.a", "two .data.b"]);
    assert_eq!(answers("--error - < helm.txt"), ["one .data.a", "two .data.b"]);
    assert_eq!(answers("--error helm.txt -i dump.json"), ["one .data.a", "two .data.b"]);
    assert_eq!(answers("cm/two --error helm.txt"), ["two .data.b"]);

    let conflict = r#"Apply failed with 1 conflict: conflict with "kubectl-patch" using v1: .data.a"#;
    lab.write("flux.txt", format!("ConfigMap/origin-error/one dry-run failed (Conflict): {conflict}"));
    assert_eq!(answers("--error flux.txt"), ["one .data.a"]);

    lab.write("gone.txt", format!("ConfigMap/origin-error/gone dry-run failed (Conflict): {conflict}"));
    lab.owners("why --error gone.txt").exits(2).says("not found");
    lab.owners("why --error gone.txt -i dump.json").exits(2).says("is not in the input");
    lab.piping(conflict, "why --error -").exits(2).says("names no object");
}
