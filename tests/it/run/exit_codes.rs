//! Exit 0 means compared and equal.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::relay::{Fault, Relay};
use crate::support::*;

/// Gives `viewer` the cluster's own `view` role in the lab's namespace.
fn grant_view(lab: &Lab) {
    lab.kubectl("create rolebinding view --clusterrole view --user viewer");
    eventually("the role takes effect", || lab.sh("kubectl auth can-i list deployments --context viewer").code == 0);
}

/// Writes `team.yaml` with every rule that a run advises.
fn follow_advice(lab: &Lab, outcome: &Outcome) {
    let rules = outcome.stderr.lines().filter_map(|line| Some(line.split_once("in the file of --config: ")?.1));
    let rules: Vec<_> = rules.map(|rule| rule.replace("WHY", "we only look")).collect();
    assert!(!rules.is_empty(), "{}", outcome.stderr);
    lab.write("team.yaml", format!("acceptUnseen:\n{}\n", rules.join("\n")));
}

fn with_release(lab: Lab) -> Lab {
    lab.chart(&[config_map("web", json!({"a": "1", "b": "2"}))]);
    lab.helm(3, "install web chart").exits(0);
    lab.csa(&config_map("plain", json!({"a": "1"})));
    lab
}

fn changes(lab: &Lab, arguments: &str) -> Vec<String> {
    rows(&lab.owners(&format!("drift {arguments} -o json")).exits(1).object()["drift"]["changes"])
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_release_that_the_view_role_cannot_read_never_passes_unless_accepted() {
    let lab = with_release(Lab::new("gate-release"));
    grant_view(&lab);
    lab.kubectl(r#"patch cm web -p '{"data": {"b": null}}'"#);

    let refused = lab.owners("drift cm web --context viewer").exits(2).says("may not list secrets");
    follow_advice(&lab, &refused);
    let accepted = lab.owners("drift cm web --context viewer --config team.yaml -o json").exits(0);
    assert_eq!(accepted.stderr, "");
    let drift =
        json!({"baseline": "applier", "partial": true, "editsOnly": true, "unseen": ["helm-release"], "changes": []});
    assert_eq!(accepted.says("we only look").object()["drift"], drift);

    // The manifests need no release, and show the removal.
    lab.owners("drift -f chart/templates --context viewer").exits(1).says("removed .data.b");

    lab.write("old.yaml", "acceptUnseen: [{what: helm-release, reason: r, until: 2020-01-01}]");
    lab.owners("drift cm web --context viewer --config old.yaml").exits(2).says("expired after 2020-01-01");
    lab.write("other.yaml", "acceptUnseen: [{what: helm-release, namespace: other, reason: r}]");
    lab.owners("drift cm web --context viewer --config other.yaml").exits(2);

    let relay = Relay::start(&lab);
    relay.fail(Fault::Status(500), |request| request.contains("/secrets"));
    lab.owners("drift cm web --kubeconfig relayed --config team.yaml").exits(2);
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_view_role_gets_a_gate_by_following_the_advice_or_the_recipe() {
    // Other tests define kinds, which the role could not list either.
    let lab = with_release(Lab::private("gate-view"));
    grant_view(&lab);

    let refused = lab.owners("drift --all-kinds --context viewer").exits(2);
    assert_eq!(refused.stderr.lines().filter(|line| !line.starts_with(' ')).count(), 2, "{}", refused.stderr);
    follow_advice(&lab, &refused);

    let recipes = std::fs::read_to_string(project("docs/gate.md")).unwrap();
    let recipe = recipes.split("```").find(|block| block.contains("acceptUnseen:")).unwrap();
    lab.write("recipe.yaml", recipe.strip_prefix("yaml").unwrap());

    for file in ["team.yaml", "recipe.yaml"] {
        let passed = lab.owners(&format!("drift --all-kinds --context viewer --config {file}")).exits(0);
        assert_eq!(passed.says("1 clean").says("1 compared in part (accepted)").says("secrets").stderr, "");
        lab.owners(&format!("scan --context viewer --config {file}"))
            .exits(0)
            .says("forbidden to list")
            .says("accepted");
    }
    let document = lab.owners("drift --all-kinds --context viewer --config team.yaml -o json").json();
    assert!(document["summary"]["unseen"].to_string().contains("rolebindings"), "{document}");

    let unneeded = lab.owners("drift --all-kinds --config team.yaml").exits(0);
    assert_eq!(unneeded.stderr.matches("matched nothing that went unseen").count(), 2, "{}", unneeded.stderr);

    lab.kubectl("label cm web by=hand");
    lab.owners("drift --all-kinds --context viewer --config team.yaml").exits(1).says("kubectl-label");

    // A right that is lost later was not accepted.
    lab.kubectl("delete rolebinding view");
    lab.grant("get,list", "configmaps");
    lab.owners("drift --all-kinds --context viewer --config team.yaml").exits(2).says("deployments.apps");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_side_list_that_gets_404_is_an_error() {
    let lab = with_release(Lab::new("gate-404"));
    let relay = Relay::start(&lab);
    relay.fail(Fault::Status(404), |request| request.contains("/secrets"));

    for command in ["drift cm web", "drift --all-kinds", "cm web", "history"] {
        lab.owners(&format!("{command} --kubeconfig relayed")).exits(2).says("secrets");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_has_no_baseline_or_has_lost_it_does_not_pass_beside_what_was_compared() {
    let lab = with_release(Lab::new("gate-baselines"));
    eventually("the root certificate is published", || lab.sh("kubectl get cm kube-root-ca.crt").code == 0);
    lab.owners("drift cm,sa").exits(0);
    lab.owners("drift cm plain kube-root-ca.crt").exits(3).says("for want of a baseline");

    lab.kubectl("create cm by-hand --from-literal a=1");
    follow_advice(&lab, &lab.owners("drift cm").exits(3).says("configmap/by-hand"));
    lab.owners("drift cm --config team.yaml").exits(0);
    lab.owners("drift cm by-hand --config team.yaml").exits(3);

    lab.kubectl("get cm web plain -o json --show-managed-fields >dump");
    lab.owners("drift -i dump").exits(3).says("for want of the Helm release");
    lab.owners("drift cm,deploymnet -i dump -l '!app.kubernetes.io/managed-by'").exits(3).says("type deploymnet");
    lab.kubectl("get cm plain -o json >stripped");
    lab.owners("drift -i stripped").exits(3).says("--show-managed-fields");
    lab.owners("scan -i stripped --only hand-edit").exits(3).says("--show-managed-fields");
    lab.owners("scan cm -l by=nobody").exits(3).says("No object was found");

    lab.kubectl("delete secret -l owner=helm");
    lab.owners("drift --all-kinds").exits(3).says("for want of the Helm release");
    lab.kubectl("annotate cm plain kubectl.kubernetes.io/last-applied-configuration-");
    lab.owners("drift cm plain").exits(3).says("for want of a baseline");
    lab.owners("drift cm plain --baseline applier").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_namespace_that_does_not_exist_is_an_error_in_every_command() {
    let lab = Lab::new("gate-namespace");
    let manifest = config_map("a", json!({"a": "1"}));
    lab.csa(&manifest);
    lab.write("a.json", manifest.to_string());

    let commands =
        ["cm", "cm,ns", "drift cm", "drift --all-kinds", "drift -f a.json", "plan -f a.json", "scan", "scan cm"];
    for command in commands.into_iter().chain(["history", "history cm", "fix cm", "watch cm", "watch -f a.json"]) {
        let outcome = lab.sh(&format!("timeout 60 kubectl-owners {command} -n nosuch"));
        outcome.exits(2).says(r#"namespace "nosuch" does not exist"#);
    }
    lab.owners("why cm/a .data -n nosuch").exits(2).says("nosuch");
    lab.owners("ns -n nosuch").exits(0);

    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "nosuch"}});
    lab.piping(format!("{namespace}{manifest}"), "plan -f - -n nosuch").exits(0);
    lab.piping(format!("{namespace}{manifest}"), "drift -f - -n nosuch").exits(1);

    lab.grant("list", "deployments.apps");
    lab.owners("deploy --context viewer").exits(0).says("No resources found");

    let relay = Relay::start(&lab);
    for command in ["cm,deploy", "drift -f a.json", "scan --ignore hand-made"] {
        lab.owners(&format!("{command} --kubeconfig relayed")).exits(0);
    }
    let requests = relay.take_requests();
    assert!(!requests.iter().any(|one| one.ends_with("/namespaces/gate-namespace")), "{requests:?}");
    lab.owners("deploy --kubeconfig relayed").exits(0);
    assert!(relay.take_requests().iter().any(|one| one.ends_with("/namespaces/gate-namespace")));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_deleted_namespace_has_a_history_in_the_audit_log() {
    let lab = Lab::new("gate-deleted");
    lab.kubectl("create cm a --from-literal a=1");
    lab.kubectl("delete namespace gate-deleted");

    let log = lab.cluster.join("audit.log");
    for target in ["", "cm", "cm/a"] {
        lab.owners(&format!("history {target} --audit-log {}", log.display())).exits(0).says("configmap/a");
    }
    lab.owners(&format!("history -n never-was --audit-log {}", log.display())).exits(2).says("does not exist");
}

fn autoscale(lab: &Lab, name: &str, metadata: Value) {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 5});
    lab.csa(
        &json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec}),
    );
}

#[test]
#[ignore = "live: run scripts/test"]
fn scaling_to_zero_is_drift_by_nobody_known_and_events_date_it() {
    let lab = Lab::new("gate-zero");
    lab.ssa("ci", &deployment("declared", json!({"replicas": 3}), json!({})));
    lab.csa(&deployment("undeclared", json!({}), json!({})));
    lab.ssa("ci", &deployment("parked", json!({"replicas": 0}), json!({})));
    lab.owners("drift deploy").exits(0).says("3 clean");

    for (name, verb) in [("declared", "edited"), ("undeclared", "added")] {
        lab.settle(name);
        lab.kubectl(&format!("scale deploy {name} --replicas 0"));
        assert_eq!(changes(&lab, &format!("deploy {name}")), [format!("{verb} .spec.replicas")]);

        let selector = format!("--field-selector involvedObject.name={name},reason=ScalingReplicaSet");
        let event = || {
            let events = lab.get(&format!("events {selector}"));
            items(&events["items"]).iter().find(|event| text(&event["message"]).contains("Scaled down")).cloned()
        };
        eventually("the scaling is recorded", || event().is_some());
        let change = &lab.owners(&format!("drift deploy {name} -o json")).object()["drift"]["changes"][0];
        assert_eq!(
            (&change["time"], &change["cause"]),
            (&event().unwrap()["lastTimestamp"], &json!("author-not-recorded"))
        );
    }

    autoscale(&lab, "declared", json!({"name": "declared"}));
    lab.owners("drift deploy declared").exits(1).says("scaled to 0 at");
}

#[test]
#[ignore = "live: run scripts/test"]
fn replicas_that_nobody_owns_are_drift_unless_an_autoscaler_may_have_set_them() {
    let lab = Lab::new("gate-scaled");
    for name in ["web", "worker"] {
        lab.ssa("ci", &deployment(name, json!({}), json!({})));
    }
    lab.owners("drift deploy").exits(0);

    lab.kubectl("scale deploy web --replicas 4");
    assert_eq!(changes(&lab, "deploy web"), ["edited .spec.replicas"]);
    autoscale(&lab, "web", json!({"name": "web"}));
    lab.owners("drift deploy web").exits(0);
    lab.grant("get", "deployments.apps");
    lab.owners("drift deploy web --context viewer").exits(2).says("what: autoscalers");

    // KEDA takes a workload to 0 itself, beside the HPA that it makes. Another test installs its CRD, so the owner is
    // in a version that is never served, or the garbage collector would delete the HPA.
    let owner =
        json!({"apiVersion": "keda.sh/v9", "kind": "ScaledObject", "name": "w", "uid": "1", "controller": true});
    autoscale(&lab, "worker", json!({"name": "keda-hpa-w", "ownerReferences": [owner]}));
    lab.kubectl("scale deploy worker --replicas 0");
    lab.owners("drift deploy worker").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_field_that_a_second_applier_forces_is_drift() {
    let lab = Lab::new("gate-second");
    let data = |x: &str| json!({"x": x, "y": "1", "z": "1", "w": "1"});
    for name in ["one-field", "whole", "same", "controlled"] {
        lab.ssa("ci", &config_map(name, data("1")));
    }

    lab.ssa("oncall", &config_map("one-field", json!({"x": "2"})));
    assert_eq!(changes(&lab, "cm one-field"), ["edited .data.x oncall"]);

    lab.ssa("new-ci", &config_map("same", data("1")));
    lab.ssa("cert-manager-cainjector", &config_map("controlled", json!({"x": "2"})));
    lab.owners("drift cm same controlled").exits(0).says("2 clean");

    lab.ssa("new-ci", &config_map("whole", data("2")));
    assert_eq!(changes(&lab, "cm whole"), ["edited .data.x new-ci"]);
    lab.owners("drift cm whole").says("new-ci has applied over ci").says("--transfer");
    lab.sh("kubectl-owners fix cm whole --transfer ci --to new-ci | sh").exits(0);
    lab.owners("drift cm whole").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn additions_to_an_object_with_no_managed_fields_are_drift() {
    let lab = Lab::new("gate-untracked");
    let bare = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    for kind in ["ServiceAccount", "Secret", "ConfigMap", "Namespace"] {
        lab.ssa("ci", &bare(kind, "gate-bare"));
        lab.write(&format!("bare/{kind}.json"), bare(kind, "gate-bare").to_string());
    }
    lab.owners("drift -f bare").exits(0).says("4 clean");

    lab.kubectl("annotate sa gate-bare role=admin");
    lab.kubectl(r#"patch sa gate-bare -p '{"automountServiceAccountToken": false}'"#);
    let added = ["added .automountServiceAccountToken", "added .metadata.annotations.role"];
    assert_eq!(changes(&lab, "-f bare/ServiceAccount.json"), added);
    lab.kubectl("label ns gate-bare by=hand");
    assert_eq!(changes(&lab, "-f bare/Namespace.json"), ["added .metadata.labels.by"]);

    // Once its entries are wiped, a Deployment's defaults cannot all be told from additions.
    lab.csa(&deployment("web", json!({}), json!({})));
    lab.settle("web");
    lab.kubectl(r#"patch deploy web --type merge -p '{"metadata": {"managedFields": [{}]}}'"#);
    lab.owners("drift deploy web").exits(3).says("for want of managedFields");
    lab.kubectl("set env deploy/web DEBUG=1");
    assert_eq!(changes(&lab, "deploy web"), [format!(r#"added {APP}.env[name="DEBUG"]"#)]);
}
