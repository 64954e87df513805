//! Changes inside lists that the server owns as one value.

use serde_json::json;

use crate::support::lab::*;

#[test]
#[ignore = "live: run scripts/test"]
fn watch_history_and_why_name_the_argument_that_came() {
    let lab = Lab::new("list-items");
    let args = json!(["--port=8080", "--log-format=json", "--metrics-address=:9090"]);
    lab.ssa("gitops", &deployment("web", json!({}), json!({"args": args})));
    lab.settle("web");

    let watch = lab.watch("deploy/web");
    let patch = json!([{"op": "add", "path": "/spec/template/spec/containers/0/args/1", "value": "--insecure"}]);
    lab.kubectl(&format!("patch deploy/web --type json -p '{patch}'"));
    lab.settle("web");

    watch.wait_for("out", "added --insecure");
    watch.interrupt().never_says("--log-format");
    lab.on_terminal(80, "history deploy/web").says("added --insecure");
    lab.on_terminal(80, "why deploy/web args").says("added --insecure");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_default_inside_a_list_is_not_shown_as_a_change() {
    let lab = Lab::new("list-defaults");
    let spec = json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}, {"ports": [{"port": 9090}]}]});
    let policy =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "a"}, "spec": spec});
    lab.ssa("kubectl", &policy);
    lab.write("policy.json", policy.to_string());

    let patch = json!([{"op": "add", "path": "/spec/ingress/0", "value": {"ports": [{"port": 22}]}}]);
    lab.kubectl(&format!("patch networkpolicy/a --type json -p '{patch}'"));

    for (command, verb) in [("drift", "added"), ("plan --server-side", "removed")] {
        let outcome = lab.owners(&format!("{command} -f policy.json"));
        outcome.says(&format!("{verb} {{ports: [{{port: 22, protocol: TCP}}]}}")).never_says(".protocol");
    }
    let change = &lab.owners("drift -f policy.json -o json").object()["drift"]["changes"][0];
    assert_eq!(change["declared"], spec["ingress"]);
}
