//! Events from the syncs of Argo CD and Flux.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::support::api::Api;
use crate::support::tools::{Pipeline, Tool, define_deployer_kinds};

/// Deploys two versions, and returns when each deploy began and ended.
fn deploy_twice(pipeline: &Pipeline) -> [[String; 2]; 2] {
    [1, 2].map(|version| {
        let started = Timestamp::now();
        pipeline.deploy(&[workload("Deployment", "web", json!({"image": format!("app:{version}")}))]);
        await_controller(pipeline.lab, "deploy/web");
        let finished = Timestamp::now();

        std::thread::sleep(Duration::from_secs(2));
        [started, finished + SignedDuration::from_millis(1)].map(|time| format!("{time:.0}"))
    })
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_argo_cd_sync_names_its_user_and_self_healing_changes_the_undo() {
    let lab = Lab::new("timeline-argo");
    define_deployer_kinds(&Api::of(&lab));
    let pipeline = Pipeline::new(&lab, Tool::ArgoServerSide, "shop");
    let [first, second] = deploy_twice(&pipeline);
    pipeline.configure(json!({"status": {"history": [
        {"id": 0, "revision": "aaa", "deployStartedAt": first[0], "deployedAt": first[1], "initiatedBy": {"automated": true}},
        {"id": 1, "revision": "bbb", "deployStartedAt": second[0], "deployedAt": second[1], "initiatedBy": {"username": "dana"}},
    ]}}));

    let history = events(&lab, "deploy/web");
    assert_eq!(history.len(), 2, "{history:#?}");
    assert_eq!(source(&history[0], "argocd").unwrap()["revision"], "bbb");
    assert_eq!((&history[0]["user"], &history[0]["undo"]), (&json!("dana"), &Value::Null));
    assert_eq!(events(&lab, "deploy/web --people").len(), 1);
    lab.owners("history deploy/web").says("would put the change back");

    pipeline.configure(json!({"spec": {"syncPolicy": {"automated": null}}}));
    assert_eq!(events(&lab, "deploy/web")[0]["undo"], Value::Null);
    lab.owners("history deploy/web").says("no rollback could be tried. Check out aaa");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_flux_reconciliation_gives_its_commit_and_no_person() {
    let lab = Lab::new("timeline-flux");
    define_deployer_kinds(&Api::of(&lab));
    let pipeline = Pipeline::new(&lab, Tool::Flux, "shop");
    let [_, [_, finished]] = deploy_twice(&pipeline);
    pipeline.configure(json!({"status": {"history": [{
        "firstReconciled": finished, "lastReconciledDuration": "1.2s", "totalReconciliations": 1,
        "metadata": {"revision": "main@sha1:bbb"},
    }]}}));

    let newest = events(&lab, "deploy/web")[0].clone();
    assert_eq!(source(&newest, "flux").unwrap()["revision"], "main@sha1:bbb");
    assert_eq!((changes(&newest), &newest["user"]), (vec!["changed .image app:1 app:2".into()], &Value::Null));
    lab.owners("history deploy/web").says("Flux (Kustomization timeline-flux/shop) would put the change back");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_while_a_sync_waits_is_not_that_syncs() {
    let lab = Lab::new("timeline-argo-wave");
    define_deployer_kinds(&Api::of(&lab));
    let pipeline = Pipeline::new(&lab, Tool::ArgoServerSide, "shop");
    let now = || format!("{:.0}", Timestamp::now());
    let deploy = |version: u8| {
        pipeline.deploy(&[workload("Deployment", "web", json!({"image": format!("app:{version}")}))]);
        rest(&lab, "deploy/web");
    };
    deploy(1);

    // The first sync leaves the Deployment as it is, and waits for a later wave.
    let started = now();
    write(&lab, "deploy/web", "set image TARGET app=app:hotfix --context bob");
    let first = [started, now()];
    std::thread::sleep(Duration::from_secs(2));
    let started = now();
    deploy(2);
    pipeline.configure(json!({"status": {"history": [
        {"id": 0, "revision": "aaa", "deployStartedAt": first[0], "deployedAt": first[1], "initiatedBy": {"username": "dana"}},
        {"id": 1, "revision": "bbb", "deployStartedAt": started, "deployedAt": now(), "initiatedBy": {"username": "erin"}},
    ]}}));

    for (flag, editors) in [(String::new(), &[][..]), (log_flag(&lab), &["bob"])] {
        let history = events(&lab, &format!("deploy/web {flag}"));
        let edit = numbered(&history, "rollout", 2);
        assert_eq!(source(edit, "argocd"), None);
        assert_eq!(named(edit), editors);

        let why = lab.owners(&format!("why deploy/web image {flag} -o json")).exits(0).object();
        assert_eq!([&why["fields"][0]["user"], &numbered(&history, "rollout", 3)["user"]], ["erin", "erin"]);
    }
}
