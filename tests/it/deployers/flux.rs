//! Flux's takeover of kubectl's edits, and the switches that stop it.

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::*;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;

fn switch(name: &str) -> String {
    format!("kustomize.toolkit.fluxcd.io/{name}")
}

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1", "b": "1"}))
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_deletes_what_kubectl_added_unless_it_is_told_to_merge() {
    let case = Case::new("flux-takeover");
    let mut plain = idle("plain", json!({"env": [{"name": "A", "value": "1"}]}));
    plain["spec"]["template"]["metadata"]["annotations"] = json!({"declared": "1"});
    let mut merging = annotated(plain.clone(), &switch("ssa"), "merge");
    merging["metadata"]["name"] = "merging".into();

    let variable = format!(r#"{APP}.env[name="DEBUG"]"#);
    let restart = r#".spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]"#;
    for (manifest, fate, fate_without_file) in [(plain, "reverts", "reverts"), (merging, "leaves", "unknown")] {
        let deployed = case.deploy(Flux, &manifest);
        deployed.kubectl("set env OBJECT DEBUG=1");
        deployed.kubectl("label OBJECT by=hand");
        deployed.kubectl("rollout restart OBJECT");
        deployed.patch_as("k9s", json!({"metadata": {"labels": {"k9s": "1"}}}));
        deployed.patch_as("flux-client-side-apply", json!({"metadata": {"labels": {"meant": "1"}}}));

        let reports = deployed.expect(&[
            ("added", &variable, fate),
            ("added", ".metadata.labels.by", fate),
            ("added", restart, fate),
            ("added", ".metadata.labels.k9s", "leaves"),
            ("added", ".metadata.labels.meant", "leaves"),
        ]);
        for path in [&variable, ".metadata.labels.by", restart] {
            reports.from_cluster.predicts(path, fate_without_file);
        }
        reports.from_cluster.predicts(".metadata.labels.k9s", "unknown").lacks_note("not-reconciled");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_does_not_take_over_a_scale() {
    let case = Case::new("flux-scale");
    let deployed = case.deploy(Flux, &deployment("web", json!({"replicas": 1}), json!({})));
    let mut without_replicas = deployed.manifest.clone();
    without_replicas["spec"].as_object_mut().unwrap().remove("replicas");
    deployed.kubectl("scale OBJECT --replicas 2");

    case.ask("drift -f -", std::slice::from_ref(&without_replicas)).finds(&[("added", ".spec.replicas", "leaves")]);
    deployed.drift().predicts(".spec.replicas", "unknown");
    assert_eq!(deployed.apply(&without_replicas).object["spec"]["replicas"], 2);
    deployed.expect(&[("changed", ".spec.replicas", "reverts")]);
}

#[track_caller]
fn expect_no_reconciliation(deployed: &Deployed, word: &str) {
    deployed.patch(json!({"data": {"a": "2", "added": "2"}}));
    // A suspended Kustomization deletes the added key as soon as it is resumed.
    deployed.plan(&deployed.manifest).exits((word == "suspend").into()).gives(".plan.outcome", "skips");

    let reports = deployed.expect(&[("changed", ".data.a", "leaves"), ("added", ".data.added", "leaves")]);
    reports.from_file.notes_that("not-reconciled", word);
    reports.from_cluster.notes_that("not-reconciled", word).predicts(".data.a", "leaves");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_excluded_object_or_a_suspended_kustomization_leaves_every_edit() {
    let case = Case::new("flux-switches");
    let switches = [
        ("a", "annotations", "reconcile", "disabled"),
        ("b", "labels", "reconcile", "Disabled"),
        ("c", "annotations", "ssa", "Ignore"),
    ];
    for (name, place, key, value) in switches {
        let mut deployed = case.deploy(Flux, &settings(name));
        // Flux would never have created an object that its manifest excludes.
        let mut excluded = deployed.manifest.clone();
        excluded["metadata"][place] = json!({switch(key): value});
        deployed.patch_as("kustomize-controller", json!({"metadata": excluded["metadata"]}));
        deployed.manifest = excluded;
        expect_no_reconciliation(&deployed, key);
    }

    let suspended = case.deploy(Flux, &settings("paused"));
    suspended.pipeline.configure(json!({"spec": {"suspend": true}}));
    expect_no_reconciliation(&suspended, "suspend");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_switch_that_a_person_set_on_the_live_object_counts() {
    let case = Case::new("flux-live-switch");
    let deployed = case.deploy(Flux, &settings("a"));
    deployed.kubectl(&format!("annotate OBJECT {}=disabled", switch("reconcile")));
    deployed.patch(json!({"data": {"a": "2"}}));

    for drift in [deployed.drift(), deployed.drift_from_file()] {
        drift.exits(1).predicts(".data.a", "leaves").notes_that("not-reconciled", "reconcile");
    }
    assert_eq!(deployed.apply(&deployed.manifest).object["data"]["a"], "2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_flux_only_creates_keeps_its_edits() {
    let case = Case::new("flux-create-only");
    let deployed = case.deploy(Flux, &annotated(settings("a"), &switch("ssa"), "IfNotPresent"));
    deployed.patch(json!({"data": {"a": "2"}}));

    deployed.plan(&deployed.manifest).exits(0).gives(".plan.outcome", "skips");
    deployed.expect(&[("changed", ".data.a", "leaves")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_keeps_the_live_value_of_an_ignored_path() {
    let case = Case::new("flux-ignore");
    for (name, kind, fate) in [("ignored", "ConfigMap", "leaves"), ("other-kind", "Secret", "reverts")] {
        let deployed = case.deploy(Flux, &settings(name));
        deployed.pipeline.configure(json!({"spec": {"ignore": [{"paths": ["/data/a"], "target": {"kind": kind}}]}}));
        deployed.patch(json!({"data": {"a": "2", "b": "2"}}));

        deployed.expect(&[("changed", ".data.a", fate), ("changed", ".data.b", "reverts")]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_fails_on_an_immutable_field_unless_it_may_recreate_the_object() {
    let case = Case::new("flux-force");
    let forcing = annotated(settings("forced"), &switch("force"), "enabled");
    for (manifest, fate) in [(settings("plain"), "fails"), (forcing, "reverts")] {
        let deployed = case.deploy(Flux, &manifest);
        deployed.patch(json!({"data": {"a": "2"}, "immutable": true}));

        deployed.drift_from_file().exits(1).predicts(".data.a", fate);
        let value = deployed.apply(&deployed.manifest).object["data"]["a"].take();
        assert_eq!(value, if fate == "reverts" { "1" } else { "2" });
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_is_recorded_in_its_own_namespace_and_not_the_target() {
    let case = Case::new("flux-helm-target");
    let home = Lab::new("flux-helm-home");
    let mut pipeline = Pipeline::new(&case, FluxHelm, "web");
    pipeline.home_namespace = home.namespace.clone();
    let deployed = case.deploy_through(pipeline, &settings(""));
    assert_eq!(
        (case.kubectl("get secrets -o name"), home.kubectl("get secrets -o name")),
        (String::new(), "secret/sh.helm.release.v1.web.v1\n".into())
    );

    deployed.drift().is_clean().deployer("flux").gives(".drift.baseline", "helm").lacks_note("helm-unreadable");
    deployed.patch(json!({"data": {"a": "2", "b": null}}));
    deployed.expect(&[("changed", ".data.a", "reverts"), ("removed", ".data.b", "reverts")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_corrects_drift_only_when_it_is_told_to() {
    let case = Case::new("flux-helm-drift");
    let variants = [
        ("default", json!({}), "reverts", false),
        ("warn", json!({"driftDetection": {"mode": "warn"}}), "reverts", false),
        ("enabled", json!({"driftDetection": {"mode": "enabled"}}), "reverts", true),
        ("suspended", json!({"driftDetection": {"mode": "enabled"}, "suspend": true}), "leaves", false),
    ];
    for (name, spec, fate, is_corrected) in variants {
        let deployed = case.deploy(FluxHelm, &settings(name));
        deployed.pipeline.configure(json!({"spec": spec}));
        deployed.patch(json!({"data": {"a": "2", "added": "2"}}));

        let drift = deployed.drift();
        drift.finds(&[("changed", ".data.a", fate), ("added", ".data.added", "leaves")]);
        drift.has("whether it is reconciled", drift.notes("not-reconciled").is_empty(), is_corrected);

        deployed.pipeline.correct_drift(&deployed.manifest).unwrap();
        assert_eq!(deployed.live()["data"]["a"] == "1", is_corrected);
        if is_corrected {
            // The correction leaves an Update entry of the controller, which is no hand edit.
            deployed.drift().finds(&[("added", ".data.added", "leaves")]).gives(".deployer.method", "server-side");
        } else {
            deployed.expect(&[("changed", ".data.a", fate), ("added", ".data.added", "leaves")]);
        }
    }
}
