//! Plans for each client, and plans that once misled.

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::*;
use crate::support::leaves::changes_between;
use crate::support::text;
use crate::support::tools::Tool::{self, *};

#[test]
#[ignore = "live: run scripts/test"]
fn auto_plans_each_object_as_kubectl_helm_flux_or_argo_deploys_it() {
    let case = Case::new("plan-auto");
    let next = config_map("", json!({"edited": "1", "new": "1"}));
    let all = Tool::ALL.map(|tool| case.deploy(tool, &config_map("a", json!({"edited": "1", "dropped": "1"}))));
    all.iter().for_each(|deployed| deployed.patch(json!({"data": {"edited": "2", "added": "2"}})));

    let manifests: Vec<_> = all.iter().map(|deployed| deployed.named(&next)).collect();
    let together = case.ask("plan -f -", &manifests);
    together.exits(1).lacks_note("deployed-otherwise");

    for (index, deployed) in all.iter().enumerate() {
        let named = deployed.plan(&next);
        let before = deployed.live();
        let aftermath = deployed.apply(&next);

        let outcome = if aftermath.conflicts.is_empty() { "applies" } else { "conflicts" };
        assert_eq!(outcome == "conflicts", matches!(deployed.pipeline.tool, KubectlServerSide | Helm4ServerSide));
        named.gives(".plan.outcome", outcome).lacks_note("deployed-otherwise");
        named.plans_changes(&changes_between(&before, &aftermath.object));
        for key in ["outcome", "conflicts", "changes"] {
            named.gives(&format!(".plan.{key}"), together.document["objects"][index]["plan"][key].clone());
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_for_kubectl_names_the_flag_for_an_object_of_kubectl_helm_flux_or_argo() {
    let case = Case::new("plan-otherwise");
    for tool in [KubectlClientSide, Helm3, Flux, ArgoClientSide] {
        let deployed = case.deploy(tool, &config_map("a", json!({"a": "1"})));
        deployed.patch(json!({"data": {"a": "2"}}));

        let plan = deployed.plan_with("--client kubectl", &deployed.manifest);
        plan.gives(".plan.outcome", "conflicts").notes_that("deployed-otherwise", "--");
        deployed.plan_with("--server-side", &deployed.manifest).gives(".plan.outcome", "conflicts");
        case.try_kubectl("apply --server-side", &deployed.manifest).exits(1).says("conflict");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plain_upgrade_of_a_helm_3_release_scales_back_with_no_conflict() {
    let case = Case::new("plan-helm-method");
    let deployed = case.deploy(Helm3, &deployment("web", json!({"replicas": 1}), json!({})));
    deployed.kubectl("scale OBJECT --replicas 2");
    let manifest = &deployed.manifest;

    let server_side = deployed.plan_with("--client helm", manifest);
    server_side.exits(1).gives(".plan.outcome", "conflicts").notes_that("deployed-otherwise", "--server-side=false");
    let plans = ["--client helm --server-side=false", "--client auto"].map(|flags| deployed.plan_with(flags, manifest));

    let before = deployed.live();
    deployed.pipeline.helm_upgrade(4, "", std::slice::from_ref(manifest)).unwrap();
    let changes = changes_between(&before, &deployed.live());
    assert_eq!(Vec::from_iter(&changes), [".spec.replicas: 2 -> 1"]);
    for plan in plans {
        plan.gives(".plan.outcome", "applies").gives(".plan.conflicts", json!([])).plans_changes(&changes);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn nothing_live_is_blamed_for_a_manifest_that_is_invalid_by_itself() {
    let case = Case::new("plan-own-fault");
    let deployed = case.deploy(KubectlServerSide, &idle("web", json!({"livenessProbe": {"httpGet": {"port": 80}}})));
    deployed.patch(in_container(json!({"livenessProbe": {"timeoutSeconds": 9}})));
    let both = idle("web", json!({"livenessProbe": {"httpGet": {"port": 80}, "tcpSocket": {"port": 80}}}));

    let plan = deployed.plan(&both);
    plan.exits(1).gives(".plan.outcome", "invalid").never_advises("stays").never_advises("--transfer");
    let blamed: Vec<_> = listed(&plan.object["plan"]["stays"]).filter(|stay| stay["invalidates"] == true).collect();
    plan.has("the fields that are blamed", blamed.len(), 0);
    assert!(text(&case.api.create("anyone", &both).unwrap_err()["message"]).contains("more than 1 handler"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_daemon_sets_generation_is_the_servers_own_counter() {
    let case = Case::new("plan-daemon-set");
    let daemon_set = |image: &str| {
        let mut manifest = deployment("agent", json!({}), json!({"image": image}));
        manifest["kind"] = "DaemonSet".into();
        manifest
    };
    case.csa(&daemon_set("app:1"));

    let plan = case.ask("plan -f - --server-side", &[daemon_set("app:2")]);
    let before = case.get("daemonset/agent");
    case.try_kubectl("apply --server-side", &daemon_set("app:2")).exits(0);
    let after = case.get("daemonset/agent");

    assert_eq!(after["metadata"]["annotations"]["deprecated.daemonset.template.generation"], "2");
    plan.exits(0).plans_changes(&changes_between(&before, &after));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_node_port_is_allocated_only_when_it_is_applied() {
    let case = Case::new("plan-allocated");
    let of_type = |name: &str| service("web", json!({"type": name, "ports": [{"port": 80}]}));
    for tool in [KubectlServerSide, KubectlClientSide] {
        let deployed = case.deploy(tool, &of_type("ClusterIP"));
        let plan = deployed.plan(&of_type("NodePort"));

        let changes = listed(&plan.object["plan"]["changes"]);
        let port =
            changes.filter(|change| text(&change["path"]).ends_with(".nodePort")).last().cloned().unwrap_or_default();
        plan.exits(0).has("allocated and wanted", [&port["allocated"], &port["wanted"]], [&json!(true), &Value::Null]);
        assert!(deployed.apply(&of_type("NodePort")).object["spec"]["ports"][0]["nodePort"].is_u64());
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_refused_second_apply_is_invalid_though_kubectl_only_warns() {
    let case = Case::new("plan-second-apply");
    let frozen = |data: Value| {
        let mut manifest = config_map("a", data);
        manifest["immutable"] = true.into();
        manifest
    };
    case.csa(&frozen(json!({"keep": "1", "old": "1"})));
    let next = annotated(frozen(json!({"keep": "1"})), "note", "1");

    let plan = case.ask("plan -f - --server-side", std::slice::from_ref(&next));
    let before = case.get("cm/a");
    case.try_kubectl("apply --server-side", &next).exits(0).says("Warning");
    let changes = changes_between(&before, &case.get("cm/a"));

    assert_eq!(Vec::from_iter(&changes), [r#".metadata.annotations.note: absent -> "1""#]);
    plan.exits(1).gives(".plan.outcome", "invalid").notes_that("second-apply-fails", "").plans_changes(&changes);
}
