//! What the next apply does to a hand edit.

use serde_json::json;

use super::case::*;
use crate::support::lab::*;
use crate::support::tools::Tool::{self, *};

#[test]
#[ignore = "live: run scripts/test"]
fn a_change_an_addition_and_a_removal_under_kubectl_helm_flux_and_argo() {
    let case = Case::new("next-apply");
    for tool in Tool::ALL {
        let deployed = case.deploy(tool, &config_map("a", json!({"changed": "1", "removed": "1", "kept": "1"})));
        deployed.patch(json!({"data": {"changed": "2", "removed": null, "added": "2"}}));

        let changed = if matches!(tool, KubectlServerSide | Helm4ServerSide) { "conflicts" } else { "reverts" };
        let added = if matches!(tool, Flux | ArgoReplace) { "reverts" } else { "leaves" };
        deployed.expect(&[
            ("changed", ".data.changed", changed),
            ("removed", ".data.removed", "reverts"),
            ("added", ".data.added", added),
        ]);
    }
}

const PATCHERS_AND_APPLIERS: [Tool; 6] =
    [KubectlClientSide, KubectlServerSide, Helm3, Helm4ServerSide, Flux, ArgoClientSide];

#[test]
#[ignore = "live: run scripts/test"]
fn a_value_in_place_of_value_from_fails_kubectl_helm_flux_and_argo() {
    let case = Case::new("one-of-env");
    let from_secret = json!({"secretKeyRef": {"name": "s", "key": "k"}});
    for tool in PATCHERS_AND_APPLIERS {
        let deployed = case.deploy(tool, &idle("web", json!({"env": [{"name": "A", "valueFrom": from_secret}]})));
        deployed.kubectl("set env OBJECT A=x");
        deployed.patch(json!({"metadata": {"labels": {"unrelated": "1"}}}));

        let reports = deployed.expect(&[
            ("added", &format!(r#"{APP}.env[name="A"].value"#), "fails"),
            ("removed", &format!(r#"{APP}.env[name="A"].valueFrom"#), "fails"),
            ("added", ".metadata.labels.unrelated", "fails"),
        ]);
        let from_file = &reports.from_file;
        from_file.has(
            "a reason with each change",
            from_file.changes().all(|change| change["reason"].is_string()),
            true,
        );
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_switched_probe_handler_fails_kubectl_helm_flux_and_argo() {
    let case = Case::new("one-of-probe");
    for tool in PATCHERS_AND_APPLIERS {
        let deployed = case.deploy(tool, &idle("web", json!({"livenessProbe": {"httpGet": {"port": 80}}})));
        deployed.patch(in_container(json!({"livenessProbe": {"httpGet": null, "tcpSocket": {"port": 80}}})));

        deployed.expect(&[
            ("removed", &format!("{APP}.livenessProbe.httpGet"), "fails"),
            ("added", &format!("{APP}.livenessProbe.tcpSocket"), "fails"),
        ]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_renumbered_service_port_fails_kubectl_helm_flux_and_argo() {
    let case = Case::new("port-names");
    for tool in PATCHERS_AND_APPLIERS {
        // With nothing but the port, the patch would leave no entry of the applier.
        let spec = json!({"selector": {"app": "web"}, "ports": [{"name": "http", "port": 80}]});
        let deployed = case.deploy(tool, &service("web", spec));
        deployed.patch(json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));

        deployed.expect(&[
            ("removed", r#".spec.ports[port=80,protocol="TCP"]"#, "fails"),
            ("added", r#".spec.ports[port=81,protocol="TCP"]"#, "fails"),
        ]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_renamed_item_of_a_custom_resource_is_unknown_as_its_rules_may_refuse_twins() {
    let case = Case::new("custom-twins");
    let group = case.define_widgets(&["v1"]);
    let rules = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/rules";
    let patch = json!([{"op": "add", "path": format!("{rules}/maxItems"), "value": 1}]);
    case.kubectl(&format!("patch crd widgets.{group} --type json -p '{patch}'"));

    for (tool, name) in [(KubectlServerSide, "a"), (Flux, "b")] {
        let deployed = case
            .deploy(tool, &object(&format!("{group}/v1"), "Widget", name, json!({"size": 1, "rules": [{"id": 1}]})));
        deployed.patch(json!([{"op": "replace", "path": "/spec/rules/0/id", "value": 2}]));

        for drift in [deployed.drift(), deployed.drift_from_file()] {
            drift.predicts(".spec.rules[id=2,weight=1]", "unknown");
        }
        assert!(deployed.apply(&deployed.manifest).refusal.is_some());
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubectl_and_helm_patch_ports_by_number_alone() {
    let case = Case::new("port-numbers");
    let ports = json!([{"name": "tcp", "port": 53, "protocol": "TCP"}, {"name": "udp", "port": 53, "protocol": "UDP"}]);
    for (tool, fate) in [(KubectlClientSide, "leaves"), (Helm3, "leaves"), (KubectlServerSide, "reverts")] {
        let deployed = case.deploy(tool, &service("dns", json!({"ports": ports})));
        deployed.patch(json!([{"op": "remove", "path": "/spec/ports/1"}]));

        deployed.expect(&[("removed", r#".spec.ports[port=53,protocol="UDP"]"#, fate)]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_custom_resource_is_patched_three_ways_by_kubectl_and_two_ways_by_helm() {
    let case = Case::new("custom-patch");
    let group = case.define_widgets(&["v1"]);
    let spec = json!({"size": 1, "rules": [{"id": 1, "weight": 1}]});
    let widget =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});

    let fates = [
        (Helm3, "leaves", "leaves"),
        (Helm4ClientSide, "leaves", "leaves"),
        (KubectlClientSide, "reverts", "reverts"),
        (ArgoClientSide, "reverts", "reverts"),
        (Helm4ServerSide, "conflicts", "leaves"),
    ];
    for (tool, changed, added_item) in fates {
        let deployed = case.deploy(tool, &widget);
        deployed.patch(json!({"spec": {"size": 2, "rules": [{"id": 1, "weight": 1}, {"id": 2, "weight": 1}]}}));

        deployed.expect(&[("changed", ".spec.size", changed), ("added", ".spec.rules[id=2,weight=1]", added_item)]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_atomic_map_that_is_half_put_back_ends_as_neither_value() {
    let case = Case::new("neither-value");
    let spec = json!({"selector": {"app": "a"}, "ports": [{"port": 80}]});
    let deployed = case.deploy(KubectlClientSide, &service("web", spec));
    deployed.patch(json!({"spec": {"selector": {"app": "b", "tier": "x"}}}));

    deployed.expect(&[("changed", ".spec.selector", "changes")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_client_side_apply_keeps_only_the_declared_keys_of_a_volume() {
    let case = Case::new("retain-keys");
    let mut manifest = idle("web", json!({}));
    manifest["spec"]["template"]["spec"]["volumes"] = json!([{"name": "data", "secret": {"secretName": "s"}}]);
    let deployed = case.deploy(KubectlClientSide, &manifest);
    let volume = json!({"name": "data", "emptyDir": {"medium": "Memory"}});
    deployed.patch(json!([{"op": "replace", "path": "/spec/template/spec/volumes/0", "value": volume}]));

    deployed.expect(&[
        ("removed", r#".spec.template.spec.volumes[name="data"].secret"#, "reverts"),
        ("added", r#".spec.template.spec.volumes[name="data"].emptyDir"#, "reverts"),
    ]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn nothing_is_promised_of_an_applier_whose_entry_is_gone() {
    let case = Case::new("lost-applier");
    let deployed = case.deploy(KubectlServerSide, &config_map("a", json!({"k": "1"})));
    deployed.patch(json!({"data": {"k": "2"}}));
    assert!(listed(&deployed.live()["metadata"]["managedFields"]).all(|entry| entry["operation"] == "Update"));

    let drift = deployed.drift_from_file();
    let fates = Vec::from_iter(drift.fates_at(".data.k"));
    drift.exits(1).has(&format!("that {fates:?} is honest"), fates == ["unknown"] || fates == ["conflicts"], true);
    assert!(!deployed.apply(&deployed.manifest).conflicts.is_empty());
}

#[test]
#[ignore = "live: run scripts/test"]
fn without_a_manifest_a_server_side_appliers_next_apply_is_unknown() {
    let case = Case::new("no-manifest");
    for tool in [KubectlServerSide, ArgoServerSide] {
        let deployed = case.deploy(tool, &config_map("a", json!({"declared": "1", "kept": "1"})));
        deployed.patch(json!({"data": {"declared": "2", "added": "2"}}));

        deployed.drift().finds(&[("edited", ".data.added", "unknown"), ("edited", ".data.declared", "unknown")]);
        assert_eq!(
            deployed.apply(&deployed.manifest).object["data"],
            json!({"declared": "1", "kept": "1", "added": "2"})
        );
    }
}
