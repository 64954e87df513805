//! `scan` against a real server.

mod releases;

use serde_json::json;

use crate::support::lab::*;
use crate::support::*;

/// Each finding as `NAME CODE`.
fn findings(outcome: &Outcome) -> Vec<String> {
    let of_object = |object| {
        column(&serde_json::Value::clone(object)["findings"], "code")
            .into_iter()
            .map(move |code| format!("{} {code}", text(&object["name"])))
    };
    let mut findings: Vec<_> = items(&outcome.json()["objects"]).iter().flat_map(of_object).collect();
    findings.sort();
    findings
}

#[test]
#[ignore = "live: run scripts/test"]
fn each_finding_is_raised_by_the_object_that_has_the_fault_and_by_no_other() {
    let lab = Lab::new("scan");
    let data = |name| config_map(name, json!({"a": "1", "b": "1"}));
    for name in ["edited", "clean-applied", "clean-shared", "clean-robot"] {
        lab.ssa("gitops", &data(name));
    }
    lab.kubectl("label cm edited by=hand");
    lab.ssa("other", &data("clean-shared"));
    lab.kubectl("label cm clean-robot by=robot --field-manager robot");
    lab.try_kubectl("create --field-manager ci", &data("split")).exits(0);
    lab.ssa("ci", &data("split"));
    for name in ["two-tools", "stale", "clean-client-side", "clean-migrated"] {
        lab.csa(&data(name));
    }
    lab.raw_apply("kustomize-controller", &config_map("two-tools", json!({"c": "1"})));
    lab.raw_apply("gitops&force=true", &config_map("stale", json!({"a": "2", "b": "1"})));
    lab.ssa("kubectl", &data("clean-migrated"));
    lab.sh(
        "kubectl create cm clean-empty && kubectl create cm manual --from-literal a=1 && kubectl label cm manual a=b",
    )
    .exits(0);
    lab.sh(r#"for name in untracked adopted; do kubectl create cm $name && kubectl patch cm $name -p '{"data":{"x":"1"}}'; done"#).exits(0);
    lab.ssa("gitops", &data("adopted"));
    lab.csa(&secret("exposed", json!({"a": "1"})));
    lab.ssa("gitops", &secret("clean-secret", json!({"a": "1"})));
    let group = lab.define_widgets(&["v1", "v1alpha1"]);
    for (name, version) in [("dead", "v1alpha1"), ("clean-widget", "v1")] {
        lab.ssa("gitops", &json!({"apiVersion": format!("{group}/{version}"), "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}}));
    }
    lab.define_widgets(&["v1"]);
    eventually("the version is gone", || !lab.kubectl("api-versions").contains(&format!("{group}/v1alpha1")));

    let scan = |flags: &str, code| findings(&lab.owners(&format!("scan {flags} -o json")).exits(code));
    let all = [
        "adopted placeholder-manager",
        "dead dead-api-version",
        "edited hand-edit",
        "exposed secret-in-last-applied",
        "manual hand-made",
        "split split-manager",
        "stale stale-last-applied",
        "two-tools multiple-deployers",
        "untracked untracked",
    ];
    assert_eq!(scan("", 1), all);
    assert_eq!(
        scan("cm --only hand-edit,untracked --ignore untracked --class robot=manual", 1),
        ["clean-robot hand-edit", "edited hand-edit"]
    );
    assert_eq!(scan("--manager 'rob*'", 0), ["clean-robot holds"]);
    assert_eq!(scan("cm --since 1h --only hand-edit", 1), ["edited hand-edit"]);
    eventually("the edit is no longer recent", || lab.owners("scan cm --since 1s --only hand-edit").code == 0);
    let offline = lab.sh("kubectl get cm,secret -o yaml --show-managed-fields | kubectl owners scan -o json").exits(1);
    assert_eq!(findings(&offline), all.into_iter().filter(|finding| !finding.starts_with("dead")).collect::<Vec<_>>());
    lab.owners("scan")
        .says("Next: kubectl owners fix configmap/split -n scan --transfer ci --to ci")
        .says("Next: kubectl owners drift configmap/edited -n scan")
        .says("robot 1 1")
        .says("9 findings in");
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_a_fresh_cluster_is_clean_and_gaps_are_reported() {
    let lab = Lab::private("fresh");
    lab.owners("scan -A").exits(0).says("No findings").never_says("could not see");
    lab.ssa("gitops", &config_map("a", json!({"a": "1"})));
    lab.kubectl("label cm a by=hand");
    lab.grant("list", "configmaps");
    lab.owners("scan --context viewer")
        .exits(2)
        .says("hand-edit")
        .says("What it could not see")
        .says("forbidden to list")
        .says("secrets");

    let service = json!({"namespace": "fresh", "name": "does-not-exist"});
    let spec = json!({"group": "down.example.com", "version": "v1", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 1, "versionPriority": 1});
    lab.csa(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.down.example.com"}, "spec": spec}));
    eventually("the API is listed", || lab.owners("scan").code == 2);
    let gap = lab.owners("scan -o json").exits(2);
    assert_eq!(findings(&gap), ["a hand-edit", "list-configmaps hand-made", "list-configmaps hand-made"]);
    assert_eq!(gap.json()["summary"]["unseen"], json!(["down.example.com/v1: the API is down"]));
    lab.owners("scan roles").exits(1).says("kubectl-create created it, and nothing deploys it.");
    lab.owners("cm a --cache-dir empty").exits(0).says(".data.a gitops");
    lab.owners("things").exits(2).says("an API that is down: down.example.com/v1");
}
