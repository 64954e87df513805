//! `drift --for`, and `drift` with no target, against a real server.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::relay::{Fault, Relay};
use crate::support::tools::{Pipeline, Tool};
use crate::support::*;

/// Each change as `KIND/NAME CHANGE PATH`.
fn changes(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for object in items(&outcome.json()["objects"]) {
        let name = format!("{}/{}", text(&object["kind"]), text(&object["name"]));
        for change in items(&object["drift"]["changes"]) {
            lines.push(format!("{name} {} {}", text(&change["change"]), text(&change["path"])));
        }
    }
    lines.sort();
    lines
}

fn network_policy(name: &str) -> Value {
    let spec = json!({"podSelector": {}, "policyTypes": ["Ingress"]});
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec})
}

fn cluster_role(name: &str) -> Value {
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
}

fn job(name: &str, mut spec: Value) -> Value {
    spec["suspend"] = true.into();
    spec["template"] = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "run", "image": "run:1"}]}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

fn in_namespace(mut object: Value, namespace: &str) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn settings(name: &str) -> Value {
    config_map(name, json!({"ttl": "60"}))
}

fn finds_what_is_gone_in_any_namespace(tool: Tool, kind: &str) {
    let lab = Lab::new(&format!("for-{tool}"));
    let (role, other) = (lab.namespace.clone(), format!("{}-other", lab.namespace));
    lab.kubectl(&format!("create namespace {other}"));
    let manifests =
        [settings("shop"), network_policy("shop"), cluster_role(&role), in_namespace(settings("far"), &other)];
    let pipeline = Pipeline::new(&lab, tool, &lab.namespace);
    pipeline.deploy(&manifests);

    let release = format!("drift --for {kind}/{} -n {}", lab.namespace, lab.namespace);
    let clean = lab.owners(&format!("{release} -o json")).exits(0).json();
    assert_eq!(items(&clean["objects"]).len(), 4);
    assert_eq!(column(&clean["releases"], "kind"), [kind]);

    lab.kubectl(&format!("delete networkpolicy/shop clusterrole/{role}"));
    lab.kubectl(&format!("delete cm far -n {other}"));
    lab.kubectl("label cm shop by=hand");
    let edit = if tool.keeps_manifests() { "added" } else { "edited" };
    let expected = [
        format!("ClusterRole/{role} removed ."),
        "ConfigMap/far removed .".into(),
        format!("ConfigMap/shop {edit} .metadata.labels.by"),
        "NetworkPolicy/shop removed .".into(),
    ];

    // The release has nothing left in the other namespace, and is not kept there.
    for command in [&release, "drift </dev/null", "drift --all-kinds", &format!("drift -n {other}")] {
        assert_eq!(changes(&lab.owners(&format!("{command} -o json")).exits(1)), expected, "{command}");
        lab.owners(command).exits(1).says("4 of 4 objects have drifted").says("deleted (author not recorded)");
    }
    assert_eq!(changes(&lab.owners(&format!("{release} netpol -o json")).exits(1)), expected[3..]);

    // The prediction is that the next deploy creates them.
    pipeline.deploy(&manifests);
    assert!(changes(&lab.owners(&format!("{release} -o json"))).iter().all(|change| !change.contains("removed")));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_has_lost_objects() {
    finds_what_is_gone_in_any_namespace(Tool::Helm3, "helm");
    finds_what_is_gone_in_any_namespace(Tool::Helm4ServerSide, "helm");
    finds_what_is_gone_in_any_namespace(Tool::FluxHelm, "helmrelease");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_kustomization_has_lost_objects() {
    finds_what_is_gone_in_any_namespace(Tool::Flux, "kustomization");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_argo_application_has_lost_objects() {
    finds_what_is_gone_in_any_namespace(Tool::ArgoClientSide, "application");
    finds_what_is_gone_in_any_namespace(Tool::ArgoServerSide, "application");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_helm_never_created_or_lets_go_is_no_drift() {
    let lab = Lab::new("for-never-created");
    let mut hook = settings("hook");
    hook["metadata"]["annotations"] =
        json!({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded"});
    let jobs = [job("cleans-up", json!({"ttlSecondsAfterFinished": 0})), job("stays", json!({}))];
    let mut manifests = [&[settings("shop"), hook][..], &jobs].concat();
    let pipeline = Pipeline::new(&lab, Tool::Helm3, "shop");
    pipeline.deploy(&manifests);

    lab.kubectl("delete job cleans-up");
    lab.owners("drift --for helm/shop").exits(0).says("no drift in 2 objects");

    let invalid = config_map("invalid", json!({"not a key": "1"}));
    manifests.push(invalid.clone());
    pipeline.try_deploy(&manifests).unwrap_err();
    assert_eq!(changes(&lab.owners("drift --for helm/shop -o json").exits(0)), [""; 0]);

    lab.kubectl("delete job stays");
    assert_eq!(changes(&lab.owners("drift --for helm/shop -o json").exits(1)), ["Job/stays removed ."]);

    // A failed install does not say how far it got.
    Pipeline::new(&lab, Tool::Helm3, "new").try_deploy(&[settings("new"), invalid]).unwrap_err();
    lab.owners("drift --for helm/new").exits(3).says("has not created it yet").never_says("deleted (");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_argo_has_not_synced_yet_is_no_drift() {
    let lab = Lab::new("for-unsynced");
    let application = argocd::Application::new(&lab, &lab.namespace, "for-unsynced", &[]);
    let drift = || lab.owners("drift --for application/for-unsynced -o json");

    application.commit(argocd::Source::Plain, &[settings("old"), settings("kept")]);
    application.refresh();
    assert_eq!(changes(&drift().exits(3)), [""; 0]);

    application.sync().unwrap();
    application.commit(argocd::Source::Plain, &[settings("kept"), settings("new")]);
    assert!(items(&application.refresh()["status"]["resources"]).iter().any(|listed| listed["name"] == "new"));
    lab.kubectl("delete cm old");
    assert_eq!(changes(&drift().exits(0)), [""; 0]);

    lab.kubectl("delete cm kept");
    application.refresh();
    assert_eq!(changes(&drift().exits(1)), ["ConfigMap/kept removed ."]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_was_replaced_by_hand_is_still_compared_with_its_helm_release() {
    let lab = Lab::new("for-replaced");
    Pipeline::new(&lab, Tool::Helm3, "shop").deploy(&[settings("shop")]);
    lab.kubectl("delete cm shop");
    lab.csa(&config_map("shop", json!({"ttl": "5"})));

    for command in ["drift --for helm/shop -o json", "drift -n for-replaced -o json"] {
        assert!(
            changes(&lab.owners(command).exits(1)).contains(&"ConfigMap/shop changed .data.ttl".into()),
            "{command}"
        );
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn each_clean_helm_release_is_one_line_and_fail_on_picks_the_exit_code() {
    let lab = Lab::new("for-grouped");
    Pipeline::new(&lab, Tool::Helm4ServerSide, "a-edited").deploy(&[settings("edited")]);
    Pipeline::new(&lab, Tool::Helm3, "b-clean").deploy(&[settings("clean"), network_policy("clean")]);
    lab.csa(&settings("loose"));
    lab.kubectl(r#"patch cm edited -p '{"data": {"ttl": "5"}}'"#);
    lab.kubectl("label cm loose by=hand");

    let outcome = lab.owners("drift -n for-grouped").exits(1);
    let starts = ["Helm release", "In no release", "configmap/"];
    let outline: Vec<_> =
        outcome.stdout.lines().filter(|line| starts.iter().any(|start| line.starts_with(start))).collect();
    let expected = [
        "Helm release for-grouped/b-clean, revision 1: no drift in 2 objects",
        "Helm release for-grouped/a-edited, revision 1: 1 of 1 object has drifted",
        "configmap/edited in for-grouped",
        "In no release: 1 of 1 object has drifted",
        "configmap/loose in for-grouped",
    ];
    assert_eq!(outline, expected);
    lab.owners("drift -n for-grouped -o markdown").exits(1).says("no drift in 2 objects").says("ttl");

    let document = lab.owners("drift --for helm/a-edited -o json").json();
    let release = json!({"tool": "helm", "kind": "helm", "namespace": "for-grouped", "name": "a-edited", "revision": 1, "status": "deployed"});
    assert_eq!(document["releases"], json!([release]));
    assert_eq!(document["objects"][0]["drift"]["release"]["name"], "a-edited");

    lab.owners("drift -n for-grouped --fail-on conflicts").exits(1);
    lab.owners("drift -n for-grouped --fail-on reverts,fails").exits(0).says("1 of 1 object has drifted");
    lab.owners("drift -n for-grouped --fail-on conflict").exits(2).says("conflicts");

    lab.ssa("pipeline", &config_map("applied", json!({"ttl": "60", "size": "1"})));
    lab.kubectl(r#"patch cm applied -p '{"data": {"ttl": "5"}}'"#);
    lab.owners("drift cm applied --fail-on conflicts").exits(3).says("cannot be decided");

    lab.sh("true | kubectl-owners drift").exits(2).says("nothing was piped in");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_that_is_misnamed_or_unreadable_is_an_error() {
    let lab = Lab::new("for-errors");
    Pipeline::new(&lab, Tool::Helm3, "storefront").deploy(&[settings("shop"), network_policy("shop")]);

    lab.owners("drift --for helm/storefrnt").exits(2).says("did you mean helm/storefront -n for-errors?");
    lab.owners("drift --for helm/storefront -n default").exits(2).says("helm/storefront -n for-errors");
    lab.owners("drift --for deploy/storefront").exits(2).says("helm/NAME");
    lab.owners("drift --for helm/storefront svc").exits(2).says("has no svc");

    let as_viewer = "drift --for helm/storefront --context viewer";
    lab.grant("get,list", "configmaps");
    lab.owners(as_viewer).exits(2).says("cannot read the Helm release for-errors/storefront");
    lab.grant("list", "secrets");
    lab.owners(as_viewer).exits(2).says("networkpolicies").says("1 more NOT READ").never_says("deleted");
    lab.write("team.yaml", "acceptUnseen: [{what: objects, kind: networkpolicies, reason: not ours}]");
    lab.owners(&format!("{as_viewer} --config team.yaml")).exits(0).says("not ours");

    let relay = Relay::start(&lab);
    for path in ["/secrets", "/networkpolicies"] {
        for fault in Fault::FAILURES {
            relay.fail(fault, move |request| request.contains(path));
            lab.owners("drift --for helm/storefront --kubeconfig relayed").exits(2).never_says("deleted");
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dump_shows_that_a_helm_object_is_gone_only_if_it_has_that_kind() {
    let lab = Lab::new("for-dump");
    Pipeline::new(&lab, Tool::Helm3, "shop").deploy(&[settings("a"), settings("b"), network_policy("shop")]);
    let save = |kinds| lab.kubectl(&format!("get {kinds} -o json --show-managed-fields >dump"));

    save("cm,secret,netpol");
    lab.owners("drift -i dump --for helm/shop").exits(0).says("no drift in 3 objects");
    save("cm,secret");
    lab.owners("drift -i dump --for helm/shop").exits(3).says("deleted, or not saved");
    save("cm,netpol");
    lab.owners("drift -i dump --for helm/shop").exits(2).says("the input has no Helm release");

    lab.kubectl("delete cm a");
    save("cm,secret,netpol");
    for flags in ["--for helm/shop", "-n for-dump", "-A", "--all-kinds"] {
        let outcome = lab.owners(&format!("drift -i dump {flags} -o json")).exits(1);
        assert_eq!(changes(&outcome), ["ConfigMap/a removed ."], "{flags}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn requests_for_a_helm_release_do_not_grow_with_its_objects() {
    let lab = Lab::new("for-requests");
    let relay = Relay::start(&lab);
    let requests_for = |name: &str, count| {
        let names = (0..count).map(|number| format!("{name}-{number}"));
        let manifests: Vec<_> = names.flat_map(|name| [settings(&name), network_policy(&name)]).collect();
        Pipeline::new(&lab, Tool::Helm3, name).deploy(&manifests);
        lab.kubectl(&format!("delete cm {name}-0 {name}-1 {name}-2"));

        lab.owners(&format!("drift --for helm/{name} --kubeconfig relayed")).exits(1);
        relay.take_requests().iter().filter(|request| request.contains("/namespaces/")).count()
    };
    assert_eq!([requests_for("small", 4), requests_for("large", 30)], [3, 3]);
}
