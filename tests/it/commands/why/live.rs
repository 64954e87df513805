//! `why` against a real server.

use serde_json::json;

use crate::support::lab::*;
use crate::support::*;

fn users(lab: &Lab, path: &str) -> Vec<String> {
    let arguments = format!("why deploy/web '{path}' --audit-log {}/audit.log -o json", lab.cluster.display());
    column(&lab.owners(&arguments).exits(0).object()["fields"][0]["requests"], "user")
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_the_audit_log_names_the_user_behind_each_manager() {
    let lab = Lab::new("why");
    lab.csa(&deployment("web", json!({"replicas": 1}), json!({})));
    lab.kubectl("set image deploy/web app=app:2 --context alice");
    lab.kubectl("scale deploy/web --replicas 2 --context bob");
    lab.kubectl("set image deploy/web app=app:3 --context bob --dry-run=server");
    lab.sh("kubectl scale deploy/web --replicas 9 --context viewer").exits(1);
    lab.kubectl("label deploy/web a=b --context bob --as carol --as-group system:masters");
    assert_eq!(
        [users(&lab, "image"), users(&lab, ".spec.replicas"), users(&lab, ".spec.selector")],
        [["alice"], ["bob"], ["admin"]]
    );

    lab.sh(&format!("(echo '{{\"cut'; grep '\"why\"' {}/audit.log) | gzip >audit.log.gz", lab.cluster.display()))
        .exits(0);
    lab.owners("why deploy web .metadata.labels.a --audit-log audit.log.gz")
        .exits(0)
        .says("bob, impersonating carol")
        .says("Skipped 1 damaged line");
    // Without bodies, only their rollouts tell two writes under one name apart.
    lab.kubectl("set env deploy/web A=1 --context bob");
    lab.settle("web");
    assert_eq!(users(&lab, "image")[0], "alice");
    lab.kubectl("scale deploy/web --replicas 0 --context alice");
    lab.owners("why deploy/web .spec.replicas").says("a scaling left no owner");
    assert_eq!(users(&lab, ".spec.replicas"), ["alice", "bob"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn logged_bodies_tell_two_users_of_one_manager_apart() {
    let lab = Lab::new("bodies");
    lab.csa(&deployment("web", json!({}), json!({})));
    lab.kubectl("set image deploy/web app=app:2 --context bob");
    lab.kubectl("set image deploy/web app=app:3 --context alice");
    lab.kubectl("set env deploy/web A=1 --context bob");
    lab.kubectl(
        r#"patch deploy/web --context alice --type json -p '[{"op":"add","path":"/spec/minReadySeconds","value":4}]'"#,
    );
    lab.kubectl(r#"patch deploy/web --context bob --type json -p '[{"op":"add","path":"/spec/revisionHistoryLimit","value":4}]'"#);
    assert_eq!(
        [users(&lab, "image"), users(&lab, "env[A].value"), users(&lab, "minReadySeconds")],
        [["alice"], ["bob"], ["alice"]]
    );
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_real_conflict_error_gives_the_paths_and_the_autoscaler_is_named() {
    let lab = Lab::new("why-error");
    let mut manifest = deployment("web", json!({"replicas": 1}), json!({}));
    manifest["metadata"]["labels"] = json!({"app.kubernetes.io/name": "web"});
    lab.ssa("gitops", &manifest);
    lab.sh("kubectl set image deploy/web app=app:2 && kubectl label deploy/web --overwrite app.kubernetes.io/name=x && kubectl autoscale deploy/web --max 3").exits(0);
    let error = lab.try_kubectl("apply --server-side --field-manager gitops", &manifest).exits(1).stderr;
    for pasted in [json!({"msg": error}).to_string(), error] {
        let object = lab.piping(pasted, "why deploy/web --error - -o json").exits(0).object();
        assert_eq!(
            rows(&object["fields"]),
            [r#".metadata.labels["app.kubernetes.io/name"] kubectl-label"#.into(), format!("{APP}.image kubectl-set")]
        );
    }
    lab.owners("why deploy/web .spec.replicas").exits(0).says("HPA web sets .spec.replicas");
    lab.owners("why deploy/web image")
        .says("kubectl owners fix deployment.apps/web -n why-error --transfer kubectl-set --to gitops");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_manifest_is_the_baseline_and_a_name_picks_one_of_several() {
    let lab = Lab::new("why-manifest");
    let manifests = |image: &str| ["web", "api"].map(|name| deployment(name, json!({}), json!({"image": image})));
    manifests("app:1").iter().for_each(|manifest| lab.csa(manifest));
    lab.kubectl("set image deploy/web app=app:hot");
    lab.owners("why deploy/web image").exits(0).says("reverts it");

    lab.write("next.json", json!(manifests("app:hot")).to_string());
    lab.owners("why -f next.json deploy/web image")
        .exits(0)
        .says("app:hot in next.json")
        .never_says("reverts it")
        .never_says("deployment.apps/api");

    lab.kubectl("delete deploy/api");
    lab.owners("why -f next.json deploy web image").exits(0).says("app:hot in next.json");
    lab.owners("why -f next.json deploy/api image").exits(2).says("not found").never_says("not in the input");
}
