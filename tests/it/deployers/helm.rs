//! What Helm's records say, where the entries do not.

use serde_json::{Value, json};

use super::case::*;
use super::side_effects::upgrade;
use crate::support::lab::*;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;
use crate::support::yaml;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

fn settings(name: &str, value: &str) -> Value {
    config_map(name, json!({"a": value, "b": "1"}))
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_newest_revision_decides_the_method() {
    let case = Case::new("helm-method");
    for (installer, upgrader) in [(Helm4ServerSide, 3), (Helm3, 4)] {
        let deployed = case.deploy(installer, &settings("a", "1"));
        let manifests = std::slice::from_ref(&deployed.manifest);
        deployed.pipeline.helm_upgrade(upgrader, "", manifests).unwrap();
        deployed.patch(json!({"data": {"a": "2"}}));

        for drift in [deployed.drift(), deployed.drift_from_file()] {
            drift.finds(&[("changed", ".data.a", "reverts")]).gives(".deployer.method", "client-side");
        }
        deployed.pipeline.helm_upgrade(4, "", manifests).unwrap();
        assert_eq!(deployed.live()["data"]["a"], "1");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_declares_its_managed_by_label_whatever_the_chart_says() {
    let case = Case::new("helm-label");
    let path = format!(r#".metadata.labels["{MANAGED_BY}"]"#);
    for (tool, fate) in [(Helm3, "reverts"), (Helm4ServerSide, "conflicts")] {
        let omitted = case.deploy(tool, &settings("omitted", "1"));
        omitted.kubectl(&format!("label OBJECT --overwrite {MANAGED_BY}=me"));
        omitted.expect(&[("changed", &path, fate)]);

        let mut manifest = settings("other", "1");
        manifest["metadata"]["labels"] = json!({MANAGED_BY: "Tiller"});
        let other = case.deploy(tool, &manifest);
        assert_eq!(other.live()["metadata"]["labels"][MANAGED_BY], "Helm");
        other.drift().is_clean();
        other.drift_from_file().is_clean();
    }
}

/// Helm sends it after the ConfigMaps, and the server refuses it.
fn invalid_service(name: &str) -> Value {
    service(name, json!({"ports": [{"port": 0}]}))
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_failed_upgrade_wrote_is_not_put_down_to_admission() {
    let case = Case::new("helm-failed-upgrade");
    for tool in [Helm3, Helm4ServerSide] {
        let name = tool.to_string();
        let pipeline = Pipeline::new(&case, tool, &name);
        pipeline.deploy(&[settings(&name, "1"), service(&name, json!({"ports": [{"port": 80}]}))]);
        pipeline.try_deploy(&[settings(&name, "2"), invalid_service(&name)]).unwrap_err();
        assert_eq!(case.api.get(&settings(&name, "")).unwrap()["data"]["a"], "2");

        let drift = case.ask(&format!("drift cm/{name}"), &[]);
        drift.deployer("helm").gives(".drift.baseline", "helm");
        drift.has("a word of admission", drift.outcome.stdout.contains("admission"), false);
        drift.mentions_one_of(&["failed revision", "failed-revision", "revision 2"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_failed_install_is_the_baseline_of_what_it_created() {
    let case = Case::new("helm-failed-install");
    for (tool, fate) in [(Helm3, "reverts"), (Helm4ServerSide, "conflicts")] {
        let name = tool.to_string();
        let (pipeline, manifest) = (Pipeline::new(&case, tool, &name), settings(&name, "1"));
        pipeline.try_deploy(&[manifest.clone(), invalid_service(&name)]).unwrap_err();
        let drift = || case.ask(&format!("drift cm/{name}"), &[]);
        drift().is_clean().gives(".drift.baseline", "helm");

        case.api.merge_patch("kubectl-patch", &manifest, &json!({"data": {"a": "2"}})).unwrap();
        drift().exits(1).finds(&[("changed", ".data.a", fate)]);

        let aftermath = pipeline.deploy_and_observe(&[manifest]).0.remove(0);
        assert_eq!(aftermath.object["data"]["a"], "1");
        assert_eq!(aftermath.conflicts.is_empty(), fate == "reverts");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_move_to_server_side_that_failed_merges_helms_entries_when_it_is_tried_again() {
    let case = Case::new("helm-retry");
    for installer in [Helm3, Helm4ClientSide] {
        let name = installer.to_string();
        let pipeline = Pipeline::new(&case, installer, &name);
        let on_port = |port: u16| service(&name, json!({"ports": [{"port": 80, "targetPort": port}]}));
        pipeline.deploy(&[on_port(1)]);

        // Helm stops at the ConfigMap that it cannot create, before it reaches the Service.
        let invalid = config_map(&name, json!({"not a key": "1"}));
        pipeline.helm_upgrade(4, "--server-side=true", &[invalid, on_port(2)]).unwrap_err();

        let plan = case.ask("plan -f -", &[on_port(2)]);
        plan.exits(0).gives(".plan.outcome", "applies").gives(".deployer.method", "server-side");
        pipeline.helm_upgrade(4, "", &[on_port(2)]).unwrap();
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_client_side_upgrade_removes_nothing_from_what_only_a_failed_one_created() {
    let case = Case::new("helm-adopt-failed");
    let pipeline = Pipeline::new(&case, Helm3, "web");
    pipeline.deploy(&[settings("old", "1")]);
    pipeline.try_deploy(&[settings("old", "1"), settings("new", "1"), invalid_service("web")]).unwrap_err();

    let next = [config_map("new", json!({"a": "1"})), settings("old", "1")];
    case.ask("plan -f -", &next).exits(0).gives(".plan.changes", json!([]));
    pipeline.deploy(&next);
    assert_eq!(case.get("cm/new")["data"]["b"], "1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_addition_is_still_drift_once_a_failed_helm_upgrade_shares_it() {
    let lab = Lab::new("helm-shared");
    let invalid = yaml("{apiVersion: batch/v1, kind: Job, metadata: {name: bad}, spec: {template: {}}}");
    let mut manifest = settings("a", "1");
    upgrade(&lab, 4, std::slice::from_ref(&manifest)).exits(0);

    lab.kubectl(r#"patch cm/a -p '{"data": {"more": "1"}}'"#);
    manifest["data"]["more"] = "1".into();
    upgrade(&lab, 4, &[manifest, invalid]).exits(1);

    lab.owners("drift cm/a").exits(1).says(".data.more").says("kubectl-patch").says("leaves it");
    lab.sh("kubectl owners fix --revert cm/a | sh").exits(0);
    assert_eq!(lab.get("cm/a")["data"], settings("a", "1")["data"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_failed_helm_3_upgrade_left_in_a_custom_resource_is_put_back() {
    let lab = Lab::new("helm-left-value");
    let group = lab.define_widgets(&["v1"]);
    let widget = |size: u8| object(&format!("{group}/v1"), "Widget", "w", json!({"size": size}));
    let (target, failing_hook) =
        (format!("widgets.{group}/w"), annotated(config_map("Bad", json!({})), "helm.sh/hook", "post-upgrade"));

    upgrade(&lab, 3, &[widget(3)]).exits(0);
    upgrade(&lab, 3, &[widget(8), failing_hook]).exits(1);
    upgrade(&lab, 3, &[widget(3)]).exits(0);
    assert_eq!(lab.get(&target)["spec"]["size"], 8);

    lab.owners(&format!("drift {target}")).exits(1).says("failed revision");
    lab.sh(&format!("kubectl owners fix --revert {target} | sh")).exits(0);
    assert_eq!(lab.get(&target)["spec"]["size"], 3);
}
