//! Drift that is easy to miss, and harmless things that are easy to take for drift.

use serde_json::{Value, json};

use super::case::*;
use crate::support::api::namespace;
use crate::support::lab::*;
use crate::support::tools::Tool::*;
use crate::support::{eventually, text};

/// The codes of what `scan` finds on one object.
fn findings(case: &Case, target: &str) -> Vec<String> {
    let scan = case.ask(&format!("scan {target}"), &[]);
    assert_ne!(scan.outcome.code, 2, "{}", scan.outcome.stderr);
    listed(&scan.object["findings"]).map(|finding| text(&finding["code"])).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_field_that_a_person_set_to_its_default_is_edited() {
    let case = Case::new("edited-default");
    let scaled = case.deploy(KubectlServerSide, &deployment("web", json!({"replicas": 3}), json!({})));
    scaled.kubectl("scale OBJECT --replicas 1");

    let retargeted =
        case.deploy(KubectlServerSide, &service("web", json!({"ports": [{"port": 80, "targetPort": 8080}]})));
    retargeted.patch(json!({"spec": {"ports": [{"port": 80, "targetPort": 80}]}}));

    let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "policyTypes": ["Ingress"]});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "web", spec);
    let emptied = case.deploy(KubectlServerSide, &policy);
    emptied.patch(json!([{"op": "replace", "path": "/spec/podSelector", "value": {}}]));

    let target_port = r#".spec.ports[port=80,protocol="TCP"].targetPort"#;
    for (deployed, path) in [(scaled, ".spec.replicas"), (retargeted, target_port), (emptied, ".spec.podSelector")] {
        deployed.drift().exits(1).finds(&[("edited", path, "unknown")]);
        deployed.drift_from_file().exits(1).predicts(path, "conflicts");
        assert!(!deployed.apply(&deployed.manifest).conflicts.is_empty(), "{path}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_key_dropped_from_string_data_stays() {
    let case = Case::new("dropped-string-data");
    let mut deployed = case.deploy(KubectlClientSide, &secret("a", json!({"keep": "1", "old": "2"})));
    deployed.ask("why OBJECT .data.old").exits(0).never_advises("it is removed");

    deployed.redeploy(&secret("a", json!({"keep": "1"})));
    for drift in [deployed.drift(), deployed.drift_from_file()] {
        drift.exits(1).finds(&[("added", ".data.old", "leaves")]);
    }
    assert_eq!(deployed.apply(&deployed.manifest).object["data"]["old"], "Mg==");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dropped_service_account_name_stays_through_its_alias() {
    let case = Case::new("dropped-alias");
    let path = ".spec.template.spec.serviceAccountName";
    let without = idle("web", json!({}));
    let mut with = without.clone();
    with["spec"]["template"]["spec"]["serviceAccountName"] = "special".into();

    for tool in [KubectlClientSide, KubectlServerSide] {
        let mut deployed = case.deploy(tool, &with);
        deployed.ask(&format!("why OBJECT {path}")).exits(0).never_advises("it is removed").advises("serviceAccount");
        deployed.plan(&without).gives(".plan.changes", json!([]));

        deployed.redeploy(&without);
        assert_eq!(deployed.live()["spec"]["template"]["spec"]["serviceAccountName"], "special");

        let drift = deployed.drift_from_file();
        let is_leftover =
            |change: &Value| text(&change["path"]).contains(".serviceAccount") && change["nextApply"] == "leaves";
        drift.exits(1).has("that only the leftover is found", drift.changes().all(is_leftover), true);
    }
}

fn swap(list: &str) -> Value {
    let [first, second] = [0, 1].map(|index| format!("/spec/template/spec/{list}/{index}"));
    json!([{"op": "move", "from": second, "path": first}])
}

#[test]
#[ignore = "live: run scripts/test"]
fn order_is_drift_from_kubectl_or_helm_where_it_has_meaning() {
    let case = Case::new("reordered");
    let mut manifest = idle("web", json!({"env": [{"name": "Z", "value": "1"}, {"name": "A", "value": "$(Z)"}]}));
    let pod = &mut manifest["spec"]["template"]["spec"];
    pod["initContainers"] = json!([{"name": "fetch", "image": "a:1"}, {"name": "build", "image": "a:1"}]);
    pod["volumes"] = json!([{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}]);

    for tool in [KubectlClientSide, KubectlServerSide, Helm3] {
        let deployed = case.deploy(tool, &manifest);
        deployed.patch(swap("volumes"));
        deployed.drift_from_file().is_clean();

        deployed.patch(swap("containers/0/env"));
        deployed.patch(swap("initContainers"));
        deployed.expect(&[
            ("reordered", &format!("{APP}.env"), "reverts"),
            ("reordered", ".spec.template.spec.initContainers", "reverts"),
        ]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_bare_namespace_has_nothing_to_report() {
    let case = Case::new("bare");
    let mut deployed = case.deploy(KubectlServerSide, &namespace("bare"));
    deployed.redeploy(&namespace("bare"));
    assert_eq!(deployed.live()["spec"]["finalizers"], json!(["kubernetes"]));

    deployed.drift_from_file().is_clean().lacks_note("untracked");
    deployed.drift().finds(&[]).lacks_note("untracked");
    case.claim("the findings", findings(&case, &deployed.target()), [""; 0]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn well_known_controllers_add_no_drift_and_argos_server_is_a_person() {
    let case = Case::new("known-managers");
    let deployed = case.deploy(ArgoClientSide, &config_map("a", json!({"a": "1"})));
    let controllers =
        ["externalsecrets.external-secrets.io/database", "keda", "pilot-discovery", "istio.io/gateway-controller"];
    for (index, manager) in controllers.iter().enumerate() {
        deployed.patch_as(manager, json!({"data": {format!("added-{index}"): "1"}}));
    }
    deployed.drift().is_clean();
    case.claim("the findings", findings(&case, &deployed.target()), [""; 0]);

    deployed.patch_as("argocd-server", json!({"data": {"a": "2"}}));
    case.claim("the findings", findings(&case, &deployed.target()), ["hand-edit"]);
    deployed.expect(&[("changed", ".data.a", "reverts")]).from_cluster.gives(".deployer.manager", "argocd-controller");
}

#[test]
#[ignore = "live: run scripts/test"]
fn string_data_may_have_overwritten_what_a_person_still_owns() {
    let case = Case::new("overwritten-secret");
    let manifest = secret("a", json!({"word": "first"}));
    let mut deployed = case.deploy(KubectlServerSide, &manifest);
    deployed.patch(json!({"data": {"word": "c2Vjb25k"}}));
    deployed.redeploy(&manifest);

    let live = deployed.live();
    assert_eq!(live["data"]["word"], "Zmlyc3Q=");
    assert!(listed(&live["metadata"]["managedFields"]).any(|entry| entry["manager"] == "kubectl-patch"));

    deployed.drift_from_file().is_clean();
    let report = case.owners(&format!("drift {}", deployed.target())).stdout;
    case.claim_that(report.contains("may have"), &format!("drift is sure of the edit:\n{report}"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_pod_that_was_unschedulable_is_not_taken_for_a_cut_copy() {
    let case = Case::new("bound-pod");
    let spec = json!({"containers": [{"name": "app", "image": "app:1"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    eventually("pods may be created", || case.api.create("kubectl-run", &pod).is_ok());

    let condition =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no nodes"});
    case.api
        .patch_subresource("kube-scheduler", &pod, "status", &json!({"status": {"conditions": [condition]}}))
        .unwrap();
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "a"}, "target": {"name": "node"}});
    case.api.send("POST", &format!("{}/binding", case.api.url(&pod)), "application/json", &binding).unwrap();

    let bound = case.api.get(&pod).unwrap();
    assert!(bound["status"]["conditions"][0]["reason"].is_null());
    assert!(bound["metadata"]["managedFields"].to_string().contains("f:reason"));
    case.write("pod.yaml", serde_saphyr::to_string(&bound).unwrap());
    case.ask("show -i pod.yaml", &[]).exits(0).lacks_note("incomplete-copy");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_only_the_creation_set_is_no_hand_edit() {
    let case = Case::new("created-then-applied");
    case.try_kubectl("create", &idle("web", json!({}))).exits(0);
    case.csa(&idle("web", json!({"image": "app:2"})));
    case.claim("the findings", findings(&case, "deploy/web"), [""; 0]);

    case.kubectl("set env deploy/web A=1");
    case.claim("the findings", findings(&case, "deploy/web"), ["hand-edit"]);
}
