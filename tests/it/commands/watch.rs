//! `watch` against a real server.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_changes_are_attributed_only_where_two_versions_can_tell() {
    let lab = Lab::new("watch");
    lab.ssa("gitops", &deployment("web", json!({"replicas": 1}), json!({"env": [{"name": "A", "value": "1"}]})));
    let watch = lab.watch("deploy/web -o json --field .spec");
    lab.kubectl("set image deploy/web app=app:2");
    lab.kubectl("set image deploy/web app=app:3");
    lab.kubectl("set env deploy/web A-");
    lab.raw_apply(
        "other",
        &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1}}),
    );
    lab.kubectl("scale deploy/web --replicas 2");
    watch.wait_for("out", "\"scale\"");
    // A variable is one change, and a line of JSON for each of its fields.
    let ended = watch.interrupt().exits(0).says("Saw 5 changes and 0 fights");
    let line = |line: &str| {
        let change: Value = serde_json::from_str(line).unwrap();
        [&change["change"], &change["path"], &change["before"], &change["after"], &change["by"]["manager"]]
            .map(text)
            .join(" ")
            .replace(APP, "")
    };
    let expected = [
        "changed .image app:1 app:2 kubectl-set",
        "changed .image app:2 app:3 kubectl-set",
        r#"removed .env[name="A"].name A null null"#,
        r#"removed .env[name="A"].value 1 null null"#,
        "ownership .spec.replicas null null other",
        "changed .spec.replicas 1 2 kubectl",
    ];
    assert_eq!(ended.stdout.lines().map(line).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_fight_is_caught_and_the_watch_survives_a_restart() {
    let lab = Lab::private("restart");
    let write = |manager: &str| lab.ssa(manager, &config_map("a", json!({"mode": manager})));
    write("red");
    let watch = lab.watch("cm");
    ["blue", "red", "blue", "red"].into_iter().for_each(write);
    watch.wait_for("out", "3 flips");
    lab.restart_api_server();
    watch.wait_for("err", "may have missed changes");
    write("blue");
    watch.wait_for("out", "4 flips");
    let ended = watch.interrupt().exits(0).says("restart/configmap/a changed .data.mode red -> blue blue");
    ended.says("Saw 5 changes and 1 fight").says("fight: blue vs red (4 flips) over .data.mode of configmap/a");
}

#[test]
#[ignore = "live: run scripts/test"]
fn status_is_shown_when_asked_for_and_a_refusal_ends_the_watch() {
    let lab = Lab::new("watch-status");
    lab.csa(&deployment("web", json!({}), json!({})));
    lab.settle("web");
    let watch = lab.watch("deploy web --status --manager 'kube-*'");
    lab.kubectl("scale deploy/web --replicas 2");
    watch.wait_for("out", ".status.replicas");
    watch.interrupt().exits(0).never_says(".spec.replicas");
    // A class shows as a manager's colour.
    let line_with = |flags: &str, replicas: u8| {
        let watch = lab.watch(&format!("deploy web --color always {flags}"));
        lab.kubectl(&format!("scale deploy/web --replicas {replicas}"));
        watch.wait_for("out", "kubectl/scale");
        watch.interrupt().stdout.lines().next().unwrap().rsplit(' ').next().unwrap().to_string()
    };
    assert_ne!(line_with("", 3), line_with("--class kubectl=controller", 4));
    lab.grant("get,list", "deployments.apps");
    lab.owners("watch deploy web --context viewer").exits(2).says("cannot watch");
}
