//! Argo CD's methods and sync options.

use serde_json::{Value, json};

use super::case::*;
use crate::support::api::namespace;
use crate::support::lab::*;
use crate::support::tools::Tool::*;
use crate::support::tools::{Pipeline, TRACKING_ID};

const OPTIONS: &str = "argocd.argoproj.io/sync-options";

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1", "b": "1"}))
}

fn sync_options(options: &[&str]) -> Value {
    json!({"spec": {"syncPolicy": {"syncOptions": options}}})
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_replacing_sync_deletes_what_was_added() {
    let case = Case::new("argo-replace");
    let by_application = case.deploy(ArgoReplace, &settings("application"));
    let by_annotation =
        case.deploy(ArgoServerSide, &annotated(settings("annotation"), OPTIONS, "Validate=false,Replace=true"));
    // This one has only ever been applied client-side, so only its Application tells.
    let switched = case.deploy(ArgoClientSide, &settings("switched"));
    switched.pipeline.configure(sync_options(&["Replace=true"]));

    for deployed in [by_application, by_annotation, switched] {
        deployed.patch_as("k9s", json!({"data": {"added": "2"}}));
        let reports = deployed.expect(&[("added", ".data.added", "reverts")]);
        reports.from_cluster.predicts(".data.added", "reverts").gives(".deployer.method", "replace");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_can_opt_out_of_a_server_side_sync() {
    let case = Case::new("argo-opt-out");
    let deployed = case.deploy(ArgoServerSide, &annotated(settings("a"), OPTIONS, "ServerSideApply=false"));
    assert!(deployed.live()["metadata"]["annotations"][LAST_APPLIED].is_string());
    deployed.patch(json!({"data": {"a": "2"}}));

    deployed.expect(&[("changed", ".data.a", "reverts")]).from_file.gives(".deployer.method", "client-side");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_server_side_sync_takes_over_one_manager_and_deletes_what_it_added() {
    let case = Case::new("argo-migration");
    let no_migration = sync_options(&["ServerSideApply=true", "ClientSideApplyMigration=false"]);
    let other_manager = annotated(json!({}), "argocd.argoproj.io/client-side-apply-migration-manager", "kubectl-edit");
    let variants = [
        ("usual", json!({}), "reverts", "leaves"),
        ("off", no_migration, "leaves", "leaves"),
        ("other", other_manager, "leaves", "reverts"),
    ];

    for (name, configuration, applied, edited) in variants {
        let deployed = case.deploy(ArgoServerSide, &settings(name));
        deployed.pipeline.configure(configuration);
        // With no last-applied annotation, kubectl's own migration has no part in this.
        deployed.patch_as("kubectl-client-side-apply", json!({"data": {"applied": "2"}}));
        deployed.patch_as("kubectl-edit", json!({"data": {"edited": "2"}}));

        deployed.expect(&[("added", ".data.applied", applied), ("added", ".data.edited", edited)]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_server_side_sync_deletes_what_a_hand_apply_added() {
    let case = Case::new("argo-hand-apply");
    let deployed = case.deploy(ArgoServerSide, &settings("a"));
    case.csa(&deployed.named(&config_map("", json!({"a": "1", "b": "1", "added": "2"}))));

    deployed.expect(&[("added", ".data.added", "reverts")]).from_cluster.predicts(".data.added", "reverts");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_ignored_difference_is_still_reverted_unless_the_sync_respects_it() {
    let case = Case::new("argo-ignore");
    let ignore = json!({"spec": {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/a"]}]}});
    let variants = [
        (ArgoClientSide, "diff-only", vec![], "reverts"),
        (ArgoClientSide, "respected", vec!["RespectIgnoreDifferences=true"], "leaves"),
        (ArgoServerSide, "respected", vec!["RespectIgnoreDifferences=true", "ServerSideApply=true"], "leaves"),
    ];
    for (tool, name, options, fate) in variants {
        let deployed = case.deploy(tool, &settings(name));
        deployed.pipeline.configure(ignore.clone());
        deployed.pipeline.configure(sync_options(&options));
        deployed.patch(json!({"data": {"a": "2", "b": "2"}}));

        deployed.expect(&[("changed", ".data.a", fate), ("changed", ".data.b", "reverts")]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn without_self_heal_the_next_sync_is_foretold_with_a_note() {
    let case = Case::new("argo-self-heal");
    case.api.ensure(&namespace("argocd"));
    let variants = [
        ("healing", json!({"selfHeal": true}), true),
        ("automated", json!({"selfHeal": false}), false),
        ("disabled", json!({"selfHeal": true, "enabled": false}), false),
        ("manual", Value::Null, false),
    ];

    // In Argo CD's own namespace an Application is known by its plain name.
    for home in [case.namespace.as_str(), "argocd"] {
        for (name, automated, heals) in &variants {
            let mut pipeline = Pipeline::new(&case, ArgoClientSide, &format!("{name}-in-{home}"));
            pipeline.home_namespace = home.into();
            let deployed = case.deploy_through(pipeline, &settings(""));
            deployed.pipeline.configure(json!({"spec": {"syncPolicy": {"automated": automated}}}));
            deployed.patch(json!({"data": {"a": "2"}}));

            let drift = deployed.expect(&[("changed", ".data.a", "reverts")]).from_cluster;
            drift.deployer("argocd").has("whether it heals", drift.notes("not-reconciled").is_empty(), *heals);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_copied_tracking_id_or_an_instance_label_does_not_make_argo_the_deployer() {
    let case = Case::new("argo-copy");
    let original = case.deploy(ArgoClientSide, &settings("original"));
    let id = original.live()["metadata"]["annotations"][TRACKING_ID].take();
    let mut copy = annotated(settings("copy"), TRACKING_ID, id.as_str().unwrap());
    copy["metadata"]["labels"] = json!({"app.kubernetes.io/instance": original.pipeline.name});

    case.deploy(KubectlClientSide, &copy).drift().is_clean().deployer("kubectl");
}
