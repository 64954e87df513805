//! `drift --all-kinds` against a real server.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::relay::{Fault, Relay};
use crate::support::*;

/// Each object as `KIND NAME CHANGES`.
fn listed(outcome: &Outcome) -> Vec<String> {
    let line = |one: &Value| {
        format!("{} {} {}", text(&one["kind"]), text(&one["name"]), items(&one["drift"]["changes"]).len())
    };
    let mut lines: Vec<_> = items(&outcome.json()["objects"]).iter().map(line).collect();
    lines.sort();
    lines
}

fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

#[test]
#[ignore = "live: run scripts/test"]
fn all_kinds_compares_what_helm_and_kubectl_declared_and_nothing_that_was_made_from_it() {
    let lab = Lab::new("all-kinds");
    lab.chart(&[deployment("web", json!({}), json!({})), service("web")]);
    lab.helm(3, "install web chart").exits(0);
    let mut agent = deployment("agent", json!({}), json!({}));
    agent["kind"] = "DaemonSet".into();
    lab.csa(&agent);
    lab.ssa("gitops", &config_map("applied", json!({"a": "1"})));
    lab.kubectl("create cm by-hand --from-literal a=1");

    // As a replicator copies it, with the annotation of an original in another namespace.
    let mut copy = config_map("copy", json!({"a": "1"}));
    copy["metadata"]["namespace"] = "elsewhere".into();
    copy["metadata"] =
        json!({"name": "copy", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": copy.to_string()}});
    copy["data"]["a"] = "2".into();
    lab.sh(&format!(
        "kubectl create --raw /api/v1/namespaces/all-kinds/configmaps?fieldManager=replicator -f {}",
        lab.write("copy", copy.to_string()).display()
    ))
    .exits(0);
    eventually("the controllers have made their objects", || {
        ["rs", "endpoints", "controllerrevisions", "pods"]
            .iter()
            .all(|kind| !lab.kubectl(&format!("get {kind} -o name")).is_empty())
    });

    let clean = lab.owners("drift --all-kinds -o json").exits(0);
    assert_eq!(listed(&clean), ["ConfigMap applied 0", "DaemonSet agent 0", "Deployment web 0", "Service web 0"]);
    assert_eq!(clean.stderr, "");
    lab.owners("drift --all-kinds")
        .exits(0)
        .says("0 drifted, 0 not compared;")
        .says("skipped for having no deployer")
        .never_says("Note");

    lab.kubectl("label svc web by=hand");
    let drifted = ["ConfigMap applied 0", "DaemonSet agent 0", "Deployment web 1", "Service web 1"];
    lab.kubectl("set image deploy/web app=app:2");
    assert_eq!(listed(&lab.owners("drift --all-kinds -o json").exits(1)), drifted);
    assert_eq!(listed(&lab.owners("drift --all-kinds -l by=hand -o json").exits(1)), ["Service web 1"]);
    lab.owners("drift --all-kinds -l by=nobody").exits(3);

    lab.kubectl("get all,cm,secret,endpoints,endpointslices,controllerrevisions -o json --show-managed-fields >dump");
    let offline = lab.owners("drift --all-kinds -i dump -o json --context admin").exits(1);
    assert_eq!(listed(&offline), drifted);
    assert_eq!(offline.json().get("context"), None);
    assert_eq!(listed(&lab.sh("kubectl-owners drift --all-kinds -l by=hand -o json <dump")), ["Service web 1"]);

    let bare =
        lab.sh("kubectl get all,cm,secret,ep,controllerrevisions -o json | kubectl-owners drift --all-kinds -o json");
    assert_eq!(listed(&bare.exits(1)), ["DaemonSet agent 0", "Deployment web 1", "Service web 0"]);

    lab.write(
        "team.yaml",
        "accept:\n- {name: web, reason: r}\n- {namespace: all-kinds, name: wbe, reason: s}\n- {name: x, reason: t}",
    );
    let accepted = lab.owners("drift --all-kinds --config team.yaml").exits(0).says("2 accepted");
    assert_eq!(accepted.says(r#"line 3: the rule "s" matched nothing"#).stderr.lines().count(), 1);
    lab.owners("scan --ignore hand-made --config team.yaml").exits(0).says("accepted: r");
}

#[test]
#[ignore = "live: run scripts/test"]
fn all_kinds_never_passes_off_what_it_could_not_read_or_whose_baseline_is_lost() {
    let lab = Lab::new("all-kinds-gaps");
    lab.csa(&config_map("a", json!({"a": "1"})));
    lab.grant("list", "configmaps");
    lab.owners("drift --all-kinds --context viewer").exits(2).says("1 clean").says("kinds NOT READ").says("secrets");

    let relay = Relay::start(&lab);
    for fault in Fault::FAILURES {
        relay.fail(fault, |request| request.contains("/services"));
        let outcome = lab.owners("drift --all-kinds --kubeconfig relayed").exits(2);
        outcome.says("could not see services").says("1 clean").says("1 kind NOT READ");
    }

    lab.kubectl("annotate cm a --overwrite kubectl.kubernetes.io/last-applied-configuration=cut");
    lab.owners("drift --all-kinds").never_says("No drift from last-applied").says("Last-applied is unreadable");
}

#[test]
#[ignore = "live: run scripts/test"]
fn all_kinds_finds_no_drift_in_a_fresh_cluster_and_only_a_named_kind_is_called_deprecated() {
    let lab = Lab::private("all-kinds-fresh");
    lab.kubectl("create clusterrole r --verb get --resource pods --dry-run=client -o yaml | kubectl apply -f -");
    for command in ["drift --all-kinds -A", "scan -A", "scan"] {
        assert_eq!(lab.owners(command).exits(0).stderr, "", "{command}");
    }
    for command in ["scan endpoints", "drift endpoints", "endpoints"] {
        lab.owners(command).says("Warning: v1 Endpoints is deprecated");
    }

    lab.kubectl("label clusterrole r by=hand");
    lab.owners("drift --all-kinds -A").exits(1).says("clusterrole.rbac.authorization.k8s.io/r");
    lab.owners("drift --all-kinds").exits(3);
}

#[test]
#[ignore = "live: run scripts/test"]
fn every_live_document_names_its_context() {
    let lab = Lab::new("named-context");
    let manifest = config_map("a", json!({"a": "1"}));
    lab.csa(&manifest);
    lab.write("a.json", manifest.to_string());

    for command in
        ["cm a", "drift cm", "plan -f a.json", "why cm/a .data.a", "history", "scan cm", "fix cm/a", "cm gone"]
    {
        assert_eq!(lab.owners(&format!("{command} -o json --context alice")).json()["context"], "alice", "{command}");
    }
    assert_eq!(lab.owners("cm a -o json").json()["context"], "admin");
}
