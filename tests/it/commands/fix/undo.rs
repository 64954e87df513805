//! The command with which `history` undoes an event: it is run, or shown to fail where it is not offered.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::tools::{Pipeline, Tool};
use crate::support::*;

/// The command and the notes of the newest event that has either.
#[track_caller]
fn newest_undo(lab: &Lab, target: &str, is_wanted: impl Fn(&Value) -> bool) -> (Option<String>, String) {
    let report = lab.owners(&format!("history {target} -o json")).exits(0).object();
    let has_undo = |event: &&Value| is_wanted(event) && (event["undo"].is_string() || event["undoNotes"].is_array());
    let event = items(&report["history"]).iter().find(has_undo).unwrap_or_else(|| panic!("{report:#}"));
    (event["undo"].as_str().map(String::from), event["undoNotes"].to_string())
}

fn is_by_helm(event: &Value) -> bool {
    event["manager"] == "helm"
}

fn with_helm(major: u8, command: &str) -> String {
    format!("export PATH={}:$PATH; {command}", std::env::var(format!("OWNERS_TEST_HELM{major}")).unwrap())
}

fn web(image: &str) -> Value {
    deployment("web", json!({}), json!({"image": image}))
}

fn image(lab: &Lab) -> Value {
    lab.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

#[test]
#[ignore = "live: run scripts/test"]
fn hand_edits_in_a_row_go_back_to_the_helm_release_whose_next_upgrade_succeeds() {
    let lab = Lab::new("undo-edits");
    let pipeline = Pipeline::new(&lab, Tool::Helm4ServerSide, "shop");
    pipeline.deploy(&[web("app:1")]);
    for edit in ["set image deploy/web app=app:hot1", "set env deploy/web DEBUG=1", "set image deploy/web app=app:hot2"]
    {
        lab.settle("web");
        lab.kubectl(edit);
    }
    lab.settle("web");

    let (command, notes) = newest_undo(&lab, "deploy/web", |_| true);
    assert!(notes.contains("DEBUG") && notes.contains("past the one before this edit"), "{notes}");
    lab.sh(&format!("{} | sh", command.unwrap())).exits(0);

    assert_eq!(image(&lab), "app:1");
    lab.owners("drift deploy/web").exits(0);
    pipeline.deploy(&[web("app:2")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_that_would_conflict_in_any_object_is_not_offered() {
    let lab = Lab::new("undo-conflict");
    let pipeline = Pipeline::new(&lab, Tool::Helm4ServerSide, "shop");
    for value in ["1", "2"] {
        pipeline.deploy(&["a", "b"].map(|name| config_map(name, json!({"key": value}))));
    }
    lab.kubectl(r#"patch cm/b -p '{"data": {"key": "hot"}}'"#);

    let (command, notes) = newest_undo(&lab, "cm/a", is_by_helm);
    assert!(command.is_none() && notes.contains("conflicts with kubectl-patch on .data.key of configmap/b"), "{notes}");
    lab.helm(4, "rollback shop 1").exits(1).says("conflict");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_of_an_immutable_field_is_not_offered() {
    let lab = Lab::new("undo-immutable");
    let pipeline = Pipeline::new(&lab, Tool::Helm3, "shop");
    let mut frozen = config_map("a", json!({"key": "2"}));
    frozen["immutable"] = true.into();
    pipeline.deploy(&[config_map("a", json!({"key": "1"}))]);
    pipeline.deploy(&[frozen]);

    let (command, notes) = newest_undo(&lab, "cm/a", is_by_helm);
    assert!(command.is_none() && notes.contains("immutable"), "{notes}");
    lab.helm(3, "rollback shop 1").exits(1).says("immutable");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_passes_over_a_failed_revision_that_is_marked_superseded() {
    let lab = Lab::new("undo-superseded");
    let pipeline = Pipeline::new(&lab, Tool::Helm3, "shop");
    let release = |value: &str, replicas: i64| {
        [config_map("a", json!({"key": value})), deployment("web", json!({"replicas": replicas}), json!({}))]
    };
    pipeline.deploy(&release("1", 1));
    pipeline.try_deploy(&release("2", -1)).unwrap_err();
    lab.helm(3, "rollback shop 2").exits(1);
    lab.helm(3, "history shop").says("superseded chart-1.0.0 Upgrade \"shop\" failed");
    pipeline.deploy(&release("4", 1));

    let command = newest_undo(&lab, "cm/a", is_by_helm).0.unwrap();
    lab.sh(&with_helm(3, &command)).exits(0);
    assert_eq!(lab.get("cm/a")["data"]["key"], "1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_finds_records_that_are_config_maps() {
    let lab = Lab::new("undo-driver");
    for value in ["1", "2"] {
        lab.chart(&[config_map("a", json!({"key": value}))]);
        lab.sh(&with_helm(4, "HELM_DRIVER=configmap helm upgrade --install shop ./chart")).exits(0);
    }

    let command = newest_undo(&lab, "cm/a", is_by_helm).0.unwrap();
    lab.sh(&with_helm(4, &command)).exits(0);
    assert_eq!(lab.get("cm/a")["data"]["key"], "1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rollout_undo_is_offered_only_where_it_works_and_blocks_no_deploy() {
    let lab = Lab::new("undo-rollout");
    let deploy_twice = |tool| {
        for image in ["app:1", "app:2"] {
            Pipeline::new(&lab, tool, "shop").deploy(&[web(image)]);
            lab.settle("web");
        }
    };

    deploy_twice(Tool::KubectlClientSide);
    let command = newest_undo(&lab, "deploy/web", |_| true).0.unwrap();
    lab.kubectl("rollout pause deploy/web");
    let (while_paused, notes) = newest_undo(&lab, "deploy/web", |event| event["manager"] != "kubectl-rollout");
    assert!(while_paused.is_none() && notes.contains("paused"), "{notes}");
    lab.sh(&command).exits(1).says("paused");

    lab.kubectl("rollout resume deploy/web");
    lab.sh(&command).exits(0);
    assert_eq!(image(&lab), "app:1");

    lab.kubectl("delete deploy/web --cascade=foreground");
    deploy_twice(Tool::KubectlServerSide);
    let (command, notes) = newest_undo(&lab, "deploy/web", |_| true);
    assert!(command.is_none() && notes.contains("can then conflict"), "{notes}");
    lab.kubectl("rollout undo deploy/web");
    lab.try_kubectl("apply --server-side", &web("app:3")).exits(1).says("conflict");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_over_an_object_that_a_failed_upgrade_dropped_is_offered_only_where_it_works() {
    for (major, works) in [(3, false), (4, true)] {
        let lab = Lab::new(&format!("undo-dropped{major}"));
        let login =
            |kind: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "type": kind});
        lab.chart(&[web("app:1"), login("Opaque"), config_map("dropped", json!({}))]);
        lab.helm(major, "install shop chart").exits(0);
        lab.chart(&[web("app:2"), login("example.com/other")]);
        lab.helm(major, "upgrade shop chart").exits(1);

        let (command, notes) = newest_undo(&lab, "deploy/web", is_by_helm);
        assert_eq!(command.is_some(), works, "{notes}");
        assert_eq!(lab.helm(major, "rollback shop 1").code == 0, works);
    }
}

/// Its claims go with its replicas, and with itself.
pub(super) fn database(name: &str, replicas: u8) -> Value {
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let spec = json!({
        "replicas": replicas, "serviceName": name, "podManagementPolicy": "Parallel",
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete", "whenDeleted": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    });
    let mut manifest = deployment(name, spec, json!({}));
    manifest["kind"] = "StatefulSet".into();
    manifest
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_says_what_it_deletes_and_which_data_goes() {
    let lab = Lab::new("undo-deletes");
    let pipeline = Pipeline::new(&lab, Tool::Helm3, "shop");
    let mut claim = database("db", 1)["spec"]["volumeClaimTemplates"][0].take();
    (claim["apiVersion"], claim["kind"]) = ("v1".into(), "PersistentVolumeClaim".into());
    let mut kept = config_map("kept", json!({}));
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    pipeline.deploy(&[web("app:1"), database("db", 1)]);
    pipeline.deploy(&[web("app:2"), database("db", 2), database("cache", 1), claim, kept]);
    let exists = |object: &str| lab.sh(&format!("kubectl get {object}")).code == 0;
    eventually("the Pods exist", || exists("pod/db-1") && exists("pod/cache-0"));

    let (command, notes) = newest_undo(&lab, "deploy/web", is_by_helm);
    assert!(notes.contains("DELETES persistentvolumeclaim/data, statefulset.apps/cache. Data may be"), "{notes}");
    assert!(notes.contains("statefulset.apps/db: It stays, but the volume claims of 1 replica"), "{notes}");
    assert!(notes.contains("statefulset.apps/cache: Its volume claims are DELETED"), "{notes}");
    assert!(!notes.contains("kept"), "{notes}");
    lab.sh("kubectl get deploy,secret -o yaml --show-managed-fields >dump.yaml").exits(0);
    let (_, of_dump) = newest_undo(&lab, "deploy/web -i dump.yaml", is_by_helm);
    assert!(of_dump.contains("DELETES persistentvolumeclaim/data, statefulset.apps/cache."), "{of_dump}");

    lab.sh(&with_helm(3, &command.unwrap())).exits(0);
    eventually("the claims are gone", || !["pvc/data", "pvc/data-db-1", "pvc/data-cache-0"].into_iter().any(exists));
    assert!(exists("cm/kept") && exists("pvc/data-db-0"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_rollback_whose_wait_failed_is_still_a_rollback() {
    for (major, tool) in [(3, Tool::Helm3), (4, Tool::Helm4ServerSide)] {
        let lab = Lab::new(&format!("undo-failed-rollback-{major}"));
        let pipeline = Pipeline::new(&lab, tool, "shop");
        for image in ["app:1", "app:2"] {
            pipeline.deploy(&[web(image)]);
            // Rollouts are matched with revisions by their times, which have whole seconds.
            std::thread::sleep(std::time::Duration::from_secs(3));
        }
        lab.helm(major, "rollback shop 1 --wait --timeout 1s").exits(1);

        lab.on_terminal(80, "history --for helm/shop").says("helm rollback shop, revision 3");
        let (_, notes) = newest_undo(&lab, "deploy/web", is_by_helm);
        assert!(notes.contains("Revision 3 was itself a rollback, so this brings back revision 2"), "{notes}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rollout_undo_to_pods_that_could_not_start_is_not_offered() {
    let lab = Lab::new("undo-pruned");
    for name in ["settings-1", "settings-2"] {
        lab.csa(&config_map(name, json!({})));
        lab.csa(&deployment("web", json!({}), json!({"envFrom": [{"configMapRef": {"name": name}}]})));
        lab.settle("web");
    }
    assert!(newest_undo(&lab, "deploy/web", |_| true).0.is_some());

    lab.kubectl("delete cm/settings-1");
    let (command, notes) = newest_undo(&lab, "deploy/web", |_| true);
    assert!(command.is_none() && notes.contains("needs configmap/settings-1, which no longer exists"), "{notes}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rollout_undo_is_a_hand_edit_and_an_older_undo_says_what_else_goes() {
    let lab = Lab::new("undo-undo");
    for version in ["app:1", "app:2", "app:3"] {
        lab.csa(&web(version));
        lab.settle("web");
    }
    let (_, notes) = newest_undo(&lab, "deploy/web", |event| event["sources"][0]["revision"] == 2);
    assert!(notes.contains("It also undoes 1 later rollout") && notes.contains("cancels this undo"), "{notes}");

    lab.kubectl("rollout undo deploy/web");
    lab.settle("web");
    let (command, notes) = newest_undo(&lab, "deploy/web", |_| true);
    assert!(!notes.contains("cancels this undo"), "{notes}");
    lab.sh(&format!("{} | sh", command.unwrap())).exits(0);
    assert_eq!(image(&lab), "app:3");
}
