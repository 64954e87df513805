//! Events from ReplicaSets and ControllerRevisions.

use super::*;

#[test]
#[ignore = "live: run scripts/test"]
fn rollouts_give_values_and_a_metadata_log_gives_their_users() {
    let lab = Lab::new("timeline-rollouts");
    lab.csa(&workload("Deployment", "web", json!({"env": [{"name": "OLD", "value": "1"}]})));
    rest(&lab, "deploy/web");
    write(&lab, "deploy/web", "set env TARGET X=1 OLD- --context alice");
    write(&lab, "deploy/web", "set image TARGET app=app:2 --context bob");

    let unlogged = events(&lab, "deploy/web");
    let second = numbered(&unlogged, "rollout", 2);
    assert_eq!(
        changes(second),
        [
            r#"removed .env[name="OLD"] {"name":"OLD","value":"1"} null"#,
            r#"added .env[name="X"] null {"name":"X","value":"1"}"#
        ]
    );
    assert_eq!(second["user"], Value::Null);
    assert_eq!(unlogged[0]["manager"], "kubectl-set");
    assert_eq!(changes(&unlogged[0]), ["changed .image app:1 app:2"]);

    let log = log_flag(&lab);
    assert_eq!(column(&events(&lab, &format!("deploy/web {log}")).into(), "user"), ["bob", "alice", "admin"]);
    assert_eq!(column(&events(&lab, &format!("deploy/web {log} --field 'env[OLD]'")).into(), "user"), ["alice"]);
    assert_eq!(events(&lab, &format!("deploy/web {log} --by 'b*'")).len(), 1);

    let why = |path: &str| {
        lab.owners(&format!("why deploy/web '{path}' {log} -o json")).exits(0).object()["fields"][0].take()
    };
    assert_eq!(column(&why("env[X].value")["requests"], "user"), ["alice"]);
    assert_eq!(why("image")["previous"]["value"], "app:1");
    assert_eq!(why("env[OLD]")["previous"]["user"], "alice");
    lab.owners(&format!("why deploy/web 'env[OLD]' {log}"))
        .says("removed in rollout 2 by alice")
        .never_says("Nothing records");

    lab.kubectl("get deploy,rs -o json --show-managed-fields >dump.json");
    let saved = events(&lab, "deploy/web -i dump.json");
    assert_eq!(saved.iter().map(changes).collect::<Vec<_>>(), unlogged.iter().map(changes).collect::<Vec<_>>());
    lab.sh("cat dump.json | kubectl-owners history").exits(0).says("app:1 -> app:2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_undo_goes_back_and_a_reused_replica_set_has_only_bounds() {
    let lab = Lab::new("timeline-undo");
    lab.csa(&workload("Deployment", "web", json!({})));
    rest(&lab, "deploy/web");
    write(&lab, "deploy/web", "set image TARGET app=app:2");
    write(&lab, "deploy/web", "set env TARGET X=1");

    let second = numbered(&events(&lab, "deploy/web"), "rollout", 2).clone();
    assert!(text(&second["undoNotes"][0]).contains(r#"env[name="X"]"#), "{second}");
    lab.sh(&format!("{} | sh", text(&second["undo"]).replace("--context=admin", "--context=bob"))).exits(0);
    rest(&lab, "deploy/web");

    let back = events(&lab, "deploy/web")[0].clone();
    assert_eq!(source(&back, "rollout"), Some(&json!({"kind": "rollout", "revision": 4, "repeats": 1})));
    assert!(back["time"].is_null() && back["earliest"].is_string(), "{back}");
    assert_eq!(changes(&back)[1], "changed .image app:2 app:1");

    let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
    assert_eq!(numbered(&logged, "rollout", 4)["user"], "bob");

    // The script sent two requests. A single one also dates the rollout.
    write(&lab, "deploy/web", "rollout undo TARGET --context alice");
    let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
    assert_eq!(numbered(&logged, "rollout", 5)["user"], "alice");
    assert!(numbered(&logged, "rollout", 5)["time"].is_string());
}

#[test]
#[ignore = "live: run scripts/test"]
fn whoever_resumes_a_deployment_is_not_blamed_for_its_edits() {
    let lab = Lab::new("timeline-pause");
    lab.csa(&workload("Deployment", "web", json!({})));
    rest(&lab, "deploy/web");
    lab.kubectl("rollout pause deploy/web");
    lab.kubectl("set image deploy/web app=app:2 --context alice");
    write(&lab, "deploy/web", "set env TARGET X=1 --context bob");
    write(&lab, "deploy/web", "rollout resume TARGET");

    let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
    let resumed = numbered(&logged, "rollout", 2);
    assert_eq!(resumed["user"], Value::Null);
    assert_eq!(column(&resumed["candidates"], "user"), ["bob", "alice"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_is_gone_or_forbidden_is_said() {
    let lab = Lab::new("timeline-gaps");
    lab.csa(&workload("Deployment", "web", json!({})));
    for tag in 2..=4 {
        await_controller(&lab, "deploy/web");
        lab.kubectl(&format!("set image deploy/web app=app:{tag}"));
    }
    lab.settle("web");
    for replica_set in items(&lab.get("rs")["items"]) {
        if matches!(
            text(&replica_set["metadata"]["annotations"]["deployment.kubernetes.io/revision"]).as_str(),
            "1" | "3"
        ) {
            lab.kubectl(&format!("delete rs {}", text(&replica_set["metadata"]["name"])));
        }
    }

    lab.owners("history deploy/web")
        .exits(0)
        .says("Nothing is kept from before rollout 2")
        .says("These rollouts are gone: 3.")
        .says("It is compared with rollout 2");

    lab.kubectl("scale deploy/web --replicas 1");
    lab.owners("history deploy/web --field .spec.replicas").says("with kubectl changed .spec.replicas 0 -> 1");

    lab.grant("get", "deployments");
    lab.owners("history deploy/web --context viewer").exits(0).says("Its rollouts were not read");
    lab.csa(&config_map("settings", json!({"mode": "a"})));
    lab.owners("history cm/settings").exits(0).says("No earlier values are kept").says("kubectl owners watch");
    lab.owners("history cm/nothing").exits(2).says("not found");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_pod_shows_its_workloads_history_and_the_rollout_that_it_runs() {
    let lab = Lab::new("timeline-pods");
    for kind in ["Deployment", "StatefulSet"] {
        let (name, target) = (kind.to_lowercase(), format!("{kind}/{}", kind.to_lowercase()));
        let mut manifest = workload(kind, &name, json!({}));
        manifest["spec"]["replicas"] = 1.into();
        lab.csa(&manifest);

        let pods = || lab.kubectl(&format!("get pods -l app={name} -o name"));
        eventually("a Pod is made", || !pods().is_empty());
        let pod = pods();
        if kind == "StatefulSet" {
            lab.kubectl(&format!(
                r#"patch {target} -p '{{"spec":{{"updateStrategy":{{"type":"OnDelete","rollingUpdate":null}}}}}}'"#
            ));
        }
        lab.kubectl(&format!("set image {target} app=app:2"));
        await_controller(&lab, &target);

        let object = lab.owners(&format!("history {} -o json", pod.trim())).exits(0).object();
        assert_eq!(
            [&object["kind"], &object["workload"]["kind"], &object["revision"]],
            [&json!("Pod"), &json!(kind), &json!(1)]
        );
        assert_eq!(changes(numbered(items(&object["history"]), "rollout", 2)), ["changed .image app:1 app:2"]);
    }
}
