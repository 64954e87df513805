//! Who deploys an object, and what it costs to find out.

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::{Lab, config_map};
use crate::support::text;
use crate::support::tools::TRACKING_ID;
use crate::support::tools::Tool::{self, *};

fn settings(name: &str, value: &str) -> Value {
    config_map(name, json!({"a": value, "b": "1"}))
}

#[test]
#[ignore = "live: run scripts/test"]
fn every_command_names_kubectl_helm_flux_or_argo_and_its_method() {
    let case = Case::new("deployer-key");
    let expected = [
        (KubectlClientSide, "kubectl", "client-side", "last-applied"),
        (KubectlServerSide, "kubectl", "server-side", "applier"),
        (Helm3, "helm", "client-side", "helm"),
        (Helm4ClientSide, "helm", "client-side", "helm"),
        (Helm4ServerSide, "helm", "server-side", "helm"),
        (Flux, "flux", "server-side", "applier"),
        (FluxHelm, "flux", "server-side", "helm"),
        (ArgoClientSide, "argocd", "client-side", "last-applied"),
        (ArgoServerSide, "argocd", "server-side", "applier"),
        (ArgoReplace, "argocd", "replace", "applier"),
    ];
    for (tool, name, method, baseline) in expected {
        let deployed = case.deploy(tool, &settings("a", "1"));
        assert_eq!(deployed.live()["metadata"]["managedFields"][0]["manager"], tool.manager());

        let deployer = json!({"tool": name, "method": method, "manager": tool.manager()});
        deployed.ask("show OBJECT").gives(".deployer", deployer.clone());
        deployed.ask("why OBJECT .data.a").gives(".deployer", deployer.clone());
        deployed.drift().is_clean().gives(".deployer", deployer.clone()).gives(".drift.baseline", baseline);
        deployed.drift_from_file().is_clean().gives(".deployer", deployer.clone());
        deployed.plan_with("--client auto", &deployed.manifest).exits(0).gives(".deployer", deployer);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_unknown_applier_is_another_tool_and_a_created_object_has_no_deployer() {
    let case = Case::new("deployer-other");
    case.api.force_apply("some-operator", &settings("applied", "1")).unwrap();
    case.api.create("kubectl-create", &settings("created", "1")).unwrap();

    let other = json!({"tool": "other", "method": "server-side", "manager": "some-operator"});
    case.ask("show cm/applied", &[]).gives(".deployer", other);
    case.ask("show cm/created", &[]).exits(0).gives(".deployer", Value::Null);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_clean_built_in_object_of_kubectl_flux_or_argo_costs_one_request() {
    let case = Case::new("deployer-cost");
    for tool in [KubectlClientSide, KubectlServerSide, Flux, ArgoClientSide, ArgoServerSide] {
        let deployed = case.deploy(tool, &settings("a", "1"));
        for command in ["show", "drift"] {
            let arguments = format!("{command} configmap/{} -v", deployed.pipeline.name);
            // The first run fills the discovery cache.
            case.owners(&arguments).exits(0);

            let log = case.owners(&arguments).exits(0).stderr;
            // Only an Application can tell `drift` that it deploys an object, and by which method.
            let is_extra = |line: &&str| command == "drift" && tool != Flux && line.contains("/applications");
            let (extra, own): (Vec<_>, Vec<_>) = log.lines().filter(|line| line.contains("GET ")).partition(is_extra);
            case.claim(&format!("the requests of {arguments}:\n{log}"), (own.len(), extra.len() <= 1), (1, true));
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn drift_under_helm_flux_and_argo_needs_only_get_and_list() {
    let case = Case::new("deployer-rights");
    let tools = [KubectlClientSide, Helm3, Flux, ArgoClientSide, ArgoServerSide];
    let all = tools.map(|tool| case.deploy(tool, &settings("a", "1")));
    // The Kustomization and the Applications may not be read, so their deployers are taken to be still there.
    case.grant("get,list", "configmaps,secrets");

    for deployed in &all {
        deployed.patch(json!({"data": {"a": "2"}}));
        let answer = case.ask("drift -f - --context viewer", std::slice::from_ref(&deployed.manifest));
        answer.exits(1).finds(&[("changed", ".data.a", "reverts")]);
        deployed.expect(&[("changed", ".data.a", "reverts")]);
    }

    let verbs: Vec<_> = case.audited_requests().iter().map(|event| text(&event["verb"])).collect();
    assert!(!verbs.is_empty());
    case.claim_that(verbs.iter().all(|verb| verb == "get" || verb == "list"), &format!("drift sent {verbs:?}"));
}

const HAND_APPLIES: [(&str, &str, &str); 2] =
    [("client", "apply", "kubectl-client-side-apply"), ("server", "apply --server-side --force-conflicts", "kubectl")];
const DEPLOYERS: [(Tool, &str); 6] = [
    (Flux, "flux"),
    (FluxHelm, "flux"),
    (ArgoClientSide, "argocd"),
    (ArgoServerSide, "argocd"),
    (Helm3, "helm"),
    (Helm4ServerSide, "helm"),
];

/// Every deployer's object, after each kind of `kubectl apply` of another value. With each come the names of its tool
/// and of the person's manager.
fn applied_over(case: &Case) -> Vec<(Deployed<'_>, &'static str, &'static str)> {
    let mut scenes = Vec::new();
    for (tool, name) in DEPLOYERS {
        for (method, command, manager) in HAND_APPLIES {
            scenes.push((case.deploy(tool, &settings(method, "1")), name, command, manager));
        }
    }
    let_a_second_pass();

    for (deployed, _, command, _) in &scenes {
        case.try_kubectl(command, &deployed.named(&settings("", "2"))).exits(0);
    }
    scenes.into_iter().map(|(deployed, name, _, manager)| (deployed, name, manager)).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hand_apply_over_helm_flux_or_argo_is_drift_from_that_deployer() {
    let case = Case::new("hand-apply");
    for (deployed, tool, manager) in applied_over(&case) {
        let fate = if deployed.pipeline.tool == Helm4ServerSide { "conflicts" } else { "reverts" };
        let drift = deployed.drift();
        drift.exits(1).deployer(tool);

        let change = drift.changes().find(|change| change["path"] == ".data.a").cloned().unwrap_or_default();
        drift.has("the owner of .data.a", &change["owners"][0]["manager"], manager);
        drift.has(
            &format!("that {change} is honest"),
            change["nextApply"] == fate || change["nextApply"] == "unknown",
            true,
        );
        // The hand apply also removes what a client-side sync has left in the last-applied annotation.
        let tracking_id = format!(r#".metadata.annotations["{TRACKING_ID}"]"#);
        let mut changes = vec![("changed", ".data.a", fate)];
        changes.extend((deployed.pipeline.tool == ArgoClientSide).then_some(("removed", &*tracking_id, "reverts")));
        deployed.drift_from_file().exits(1).deployer(tool).finds(&changes);

        let aftermath = deployed.apply(&deployed.manifest);
        assert_eq!(aftermath.object["data"]["a"], "1");
        assert_eq!(aftermath.conflicts.is_empty(), fate == "reverts");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hand_apply_that_removes_the_tracking_id_is_still_drift_from_argo() {
    let case = Case::new("hand-apply-untracked");
    let deployed = case.deploy(ArgoClientSide, &settings("a", "1"));
    let_a_second_pass();
    case.csa(&deployed.named(&settings("", "2")));

    let live = deployed.live();
    assert!(live["metadata"]["annotations"][TRACKING_ID].is_null());
    assert!(listed(&live["metadata"]["managedFields"]).any(|entry| entry["manager"] == "argocd-controller"));
    deployed.drift().exits(1).deployer("argocd");
    assert_eq!(deployed.apply(&deployed.manifest).object["data"]["a"], "1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hand_apply_was_a_migration_once_the_helm_flux_or_argo_record_is_gone() {
    let case = Case::new("migration");
    for (deployed, _, manager) in applied_over(&case) {
        deployed.pipeline.abandon();
        deployed.drift().is_clean().deployer("kubectl").gives(".deployer.manager", manager);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_and_argo_in_another_cluster_are_taken_to_be_still_there() {
    let case = Case::inside(Lab::private("no-deployer-kinds"));
    let mut by_flux = settings("flux", "1");
    by_flux["metadata"]["labels"] =
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    let id = format!("apps:/ConfigMap:{}/argocd", case.namespace);
    let by_argo = annotated(settings("argocd", "1"), TRACKING_ID, &id);

    case.api.force_apply("kustomize-controller", &by_flux).unwrap();
    case.api.force_apply("argocd-controller", &by_argo).unwrap();
    let_a_second_pass();

    for tool in ["flux", "argocd"] {
        case.csa(&settings(tool, "2"));
        case.ask(&format!("drift cm/{tool}"), &[]).exits(1).deployer(tool);
    }
}
