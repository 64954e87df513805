//! Argo CD's methods and sync options.

use super::*;
use crate::support::eventually;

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
    let case = Case::new("argo-server-side-addition");
    let deployed = case.deploy(ArgoServerSide, &settings("a"));
    case.csa(&deployed.named(&config_map("", json!({"a": "1", "b": "1", "added": "2"}))));

    deployed.expect(&[("added", ".data.added", "reverts")]).from_cluster.predicts(".data.added", "reverts");
}

#[test]
#[ignore = "live: run scripts/test"]
fn without_self_heal_the_next_sync_is_foretold_with_a_note() {
    let case = Case::new("argo-self-heal");
    let variants = [
        ("healing", json!({"selfHeal": true}), true),
        ("automated", json!({"selfHeal": false}), false),
        ("disabled", json!({"selfHeal": true, "enabled": false}), false),
        ("manual", Value::Null, false),
    ];

    // In Argo CD's own namespace an Application is known by its plain name.
    for (home, (name, automated, heals)) in [case.namespace.as_str(), "argocd"].into_iter().cycle().zip(&variants) {
        let mut pipeline = Pipeline::new(&case, ArgoClientSide, &format!("{name}-in-{home}"));
        pipeline.home_namespace = home.into();
        let deployed = case.deploy_through(pipeline, &settings(""));
        deployed.pipeline.configure(json!({"spec": {"syncPolicy": {"automated": automated}}}));
        deployed.patch(json!({"data": {"a": "2"}}));

        let drift = deployed.expect(&[("changed", ".data.a", "reverts")]).from_cluster;
        drift.deployer("argocd").has("whether it heals", drift.notes("not-reconciled").is_empty(), *heals);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn self_heal_puts_back_what_we_say_and_not_what_is_only_ignored() {
    let case = Case::new("argo-healing");
    let deployed = case.deploy(ArgoClientSide, &settings("a"));
    let application = deployed.pipeline.application();
    application.configure(json!({"spec": {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/a"]}]}}));

    deployed.patch(json!({"data": {"a": "2"}}));
    deployed.drift().finds(&[("changed", ".data.a", "reverts")]).notes_that("not-reconciled", "ignores");
    application.allow_automated_syncs();
    let refreshed = application.refresh();
    assert_eq!((&refreshed["status"]["sync"]["status"], &refreshed["operation"]), (&json!("Synced"), &Value::Null));
    assert_eq!(deployed.live()["data"]["a"], "2");

    // A second edit starts a sync, which reverts the ignored one too.
    application.hold_automated_syncs();
    deployed.patch(json!({"data": {"b": "2", "added": "2"}}));
    let fates =
        [("changed", ".data.a", "reverts"), ("changed", ".data.b", "reverts"), ("added", ".data.added", "leaves")];
    deployed.drift().finds(&fates).lacks_note("not-reconciled");
    application.allow_automated_syncs();
    crate::support::eventually("it heals", || deployed.live()["data"]["b"] == "1");
    assert_eq!(deployed.live()["data"], json!({"a": "1", "b": "1", "added": "2"}));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_sync_of_only_what_is_out_of_sync_skips_an_object_with_a_mere_addition() {
    let case = Case::new("argo-selective");
    let deployed = case.deploy(ArgoReplace, &settings("a"));
    deployed.pipeline.configure(sync_options(&["Replace=true", "ApplyOutOfSyncOnly=true"]));

    deployed.patch(json!({"data": {"added": "2"}}));
    deployed.expect(&[("added", ".data.added", "leaves")]);
    deployed.patch(json!({"data": {"a": "2"}}));
    deployed.expect(&[("added", ".data.added", "reverts"), ("changed", ".data.a", "reverts")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn force_recreates_an_immutable_object_unless_the_sync_is_server_side() {
    let case = Case::new("argo-force");
    let frozen = |value: &str| {
        let mut manifest = config_map("a", json!({"a": value}));
        manifest["immutable"] = true.into();
        manifest
    };
    for (tool, outcome) in [(ArgoClientSide, "applies"), (ArgoReplace, "applies"), (ArgoServerSide, "invalid")] {
        let deployed = case.deploy(tool, &frozen("1"));
        let forced = annotated(frozen("2"), OPTIONS, "Force=true");
        let plan = deployed.plan(&forced);
        plan.gives(".plan.outcome", outcome).has(
            "whether it recreates",
            plan.notes("recreated").len(),
            usize::from(outcome == "applies"),
        );

        let uid = deployed.live()["metadata"]["uid"].take();
        let result = deployed.changes_by_applying(&forced);
        assert_eq!(result.is_ok(), outcome == "applies", "{tool}: {result:?}");
        assert_eq!(deployed.live()["metadata"]["uid"] != uid, result.is_ok(), "{tool}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn why_and_drift_name_the_method_of_the_next_sync() {
    let case = Case::new("argo-method");
    let deployed = case.deploy(ArgoServerSide, &settings("a"));
    deployed.pipeline.configure(sync_options(&[]));

    deployed.drift().is_clean().gives(".deployer.method", "client-side");
    deployed.ask("why OBJECT .data.a").gives(".deployer.method", "client-side");
    deployed.apply(&deployed.manifest);
    assert!(deployed.live()["metadata"]["annotations"][LAST_APPLIED].is_string());
}

#[test]
#[ignore = "live: run scripts/test"]
fn only_a_server_side_sync_refuses_a_field_that_the_kind_lacks() {
    let case = Case::new("argo-unknown-field");
    let misspelled = |mut manifest: Value| {
        manifest["imutable"] = true.into();
        manifest
    };
    for tool in [ArgoClientSide, ArgoReplace, ArgoServerSide] {
        let deployed = case.deploy(tool, &settings("a"));
        let manifests = [misspelled(deployed.manifest.clone()), misspelled(settings(&format!("new-{tool}")))];

        let plan = case.ask("plan -f -", &manifests);
        let planned: Vec<_> = listed(&plan.document["objects"]).map(|object| &object["plan"]["outcome"]).collect();
        let succeeds = deployed.pipeline.try_deploy(&manifests).is_ok();
        assert_eq!(succeeds, tool != ArgoServerSide, "{tool}");
        plan.has("the outcomes", planned, if succeeds { ["applies", "creates"] } else { ["invalid"; 2] });
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn nothing_is_promised_while_a_condition_can_stop_the_whole_sync() {
    let case = Case::new("argo-blocked");
    let pipeline = Pipeline::new(&case, ArgoServerSide, "shop");
    let manifests = [settings("a"), idle("web", json!({"ports": [{"containerPort": 80, "name": "http"}]}))];
    pipeline.deploy(&manifests);
    let plan = || case.ask("plan -f - --for app/shop -n argo-blocked", &manifests);

    let port = json!({"containerPort": 80, "name": "again"});
    let addition = json!([{"op": "add", "path": "/spec/template/spec/containers/0/ports/-", "value": port}]);
    case.api.json_patch("kubectl-patch", &manifests[1], &addition).unwrap();
    case.api.merge_patch("kubectl-patch", &manifests[0], &json!({"data": {"a": "2"}})).unwrap();

    // A later comparison can take its diff from the cache and drop the condition, so the status is held as it is.
    let mut conditions = Value::Null;
    eventually("the comparison fails", || {
        conditions = pipeline.application().refresh()["status"]["conditions"].take();
        conditions[0]["type"] == "ComparisonError"
    });
    eventually("the status stays", || {
        pipeline.configure(json!({"status": {"conditions": conditions}}));
        let_a_second_pass();
        pipeline.application().get()["status"]["conditions"] == conditions
    });

    let drift = case.ask("drift -f -", &manifests[..1]);
    drift.predicts(".data.a", "unknown").notes_that("unforeseeable", "ComparisonError");
    plan().notes_that("unforeseeable", "ComparisonError");
    pipeline.application().commit(pipeline.source, &manifests);
    assert!(pipeline.application().sync().unwrap_err().contains("duplicate entries"));

    case.kubectl(
        r#"patch deploy web --type json -p '[{"op": "remove", "path": "/spec/template/spec/containers/0/ports/1"}]'"#,
    );
    eventually("the comparison works", || pipeline.application().refresh()["status"]["conditions"].is_null());
    case.ask("drift -f -", &manifests[..1]).predicts(".data.a", "reverts");
    plan().exits(0);
    pipeline.application().sync().unwrap();

    pipeline.configure(json!({"spec": {"project": "no-such-project"}}));
    pipeline.application().refresh();
    plan().exits(1).mentions_one_of(&["spec is invalid"]);
    pipeline.application().sync().unwrap_err();
}
