//! A backup tool that restores a Helm object under its own name is not Helm, and a program that embeds Helm is.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::lab::{Lab, config_map};
use crate::support::*;

fn backup_of(lab: &Lab, target: &str) -> Value {
    let mut object = lab.get(target);
    let kept = ["name", "namespace", "labels", "annotations"];
    object["metadata"].as_object_mut().unwrap().retain(|key, _| kept.contains(&key.as_str()));
    object
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_upgrade_conflicts_with_the_tool_that_restored_an_object() {
    for method in ["create", "apply"] {
        let lab = Lab::new(&format!("restored-by-{method}"));
        lab.chart(&[config_map("settings", json!({"mode": "a"}))]);
        lab.helm(4, "install shop chart").exits(0);
        lab.kubectl(r#"patch cm/settings -p '{"data":{"mode":"b"}}'"#);

        let backup = ["cm/settings", "secret/sh.helm.release.v1.shop.v1"].map(|target| backup_of(&lab, target));
        std::thread::sleep(Duration::from_secs(3));
        let api = Api::of(&lab);
        for object in &backup {
            api.delete(object);
            if method == "create" { api.create("backup", object) } else { api.force_apply("backup", object) }.unwrap();
        }

        let object = lab.owners("drift cm/settings -o json").exits(1).object();
        assert_eq!(object["deployer"]["manager"], "helm", "{method}");
        assert_eq!(column(&object["drift"]["changes"], "nextApply"), ["conflicts"], "{method}");
        lab.helm(4, "upgrade shop chart").exits(1).says("conflict").says("backup");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_program_that_wrote_during_the_revision_embeds_helm() {
    let lab = Lab::new("embedded-helm");
    lab.chart(&[config_map("settings", json!({"mode": "a"}))]);
    lab.helm(4, "install shop chart").exits(0);
    Api::of(&lab).edit_entries(&lab.get("cm/settings"), |entries| entries[0]["manager"] = "installer".into());

    let deployer = lab.owners("drift cm/settings -o json").exits(0).object()["deployer"].take();
    assert_eq!((&deployer["tool"], &deployer["manager"]), (&json!("helm"), &json!("installer")));
}
