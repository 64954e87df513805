//! The history of an object after somebody has put it back, or has made it again.

use super::*;

fn upgrade(lab: &Lab, manifests: &[Value]) {
    lab.chart(manifests);
    lab.helm(3, "upgrade --install shop chart").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_revert_is_not_taken_for_the_deployers_earlier_apply() {
    let lab = Lab::new("timeline-reverted");
    lab.csa(&workload("Deployment", "web", json!({})));
    rest(&lab, "deploy/web");
    write(&lab, "deploy/web", "set image TARGET app=app:bad --context bob");
    let since = format!("{:.0}", jiff::Timestamp::now());
    lab.sh("kubectl-owners fix --revert deploy/web --context alice | sh").exits(0);
    rest(&lab, "deploy/web");

    let recent = events(&lab, &format!("deploy/web --since {since}"));
    let revert = numbered(&recent, "rollout", 3);
    assert_eq!(revert.get("manager"), None);
    assert!(revert["undoNotes"].to_string().contains("was itself a rollback"), "{revert}");

    let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
    assert!(named(numbered(&logged, "rollout", 3)).contains(&"alice".into()), "{logged:#?}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_revert_is_not_taken_for_the_deployers_later_write() {
    for (name, by_helm) in [("timeline-reverted-helm", true), ("timeline-reverted-apply", false)] {
        let lab = Lab::new(name);
        let deploy = |image: &str| {
            let web = deployment("web", json!({}), json!({"image": image, "env": [{"name": "REGION", "value": "eu"}]}));
            if by_helm {
                upgrade(&lab, &[web])
            } else {
                lab.csa(&web)
            }
            rest(&lab, "deploy/web");
        };
        deploy("app:1");
        write(&lab, "deploy/web", "set env TARGET REGION=us --context bob");
        let before_revert = jiff::Timestamp::now().as_second();
        lab.sh("kubectl-owners fix --revert deploy/web --context alice | sh").exits(0);
        let during_revert = before_revert..=jiff::Timestamp::now().as_second();
        rest(&lab, "deploy/web");
        deploy("app:2");

        let all = events(&lab, "deploy/web");
        assert_eq!(numbered(&all, "rollout", 3).get("manager"), None, "{all:#?}");
        assert!(numbered(&all, "rollout", 4)["manager"].is_string(), "{all:#?}");

        let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
        let revert = numbered(&logged, "rollout", 3);
        assert_eq!(revert["user"], "alice", "{logged:#?}");

        // The script sends two patches. A log without bodies does not show which one rolled out, but it dates both.
        for bound in ["earliest", "latest"] {
            let time: jiff::Timestamp = revert.get("time").unwrap_or(&revert[bound]).as_str().unwrap().parse().unwrap();
            assert!(during_revert.contains(&time.as_second()), "{revert}");
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_upgrade_resets_a_scaling_or_catches_up_with_it() {
    let lab = Lab::new("timeline-rescaled");
    let web = |replicas: u8, image: &str| [deployment("web", json!({"replicas": replicas}), json!({"image": image}))];
    upgrade(&lab, &web(1, "app:1"));
    rest(&lab, "deploy/web");

    write(&lab, "deploy/web", "scale TARGET --replicas 2");
    upgrade(&lab, &web(2, "app:1"));
    rest(&lab, "deploy/web");
    write(&lab, "deploy/web", "scale TARGET --replicas 3");
    upgrade(&lab, &web(2, "app:2"));
    rest(&lab, "deploy/web");

    let all = events(&lab, "deploy/web --field replicas");
    let counts: Vec<_> = all.iter().rev().flat_map(changes).collect();
    assert_eq!(counts[..2], ["changed .spec.replicas 1 2", "changed .spec.replicas 2 3"], "{all:#?}");
    // The count before the last is known only if the controller resized and rolled out in two steps.
    assert!(matches!(&counts[2..], [reset] if reset.ends_with(" 2")), "{all:#?}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_object_that_is_deleted_and_made_again_by_hand_is_still_the_releases() {
    let lab = Lab::new("timeline-remade");
    upgrade(&lab, &[config_map("web", json!({"pool": "10"})), config_map("other", json!({"a": "1"}))]);
    std::thread::sleep(Duration::from_secs(2));
    lab.kubectl("delete cm web");
    for command in ["history cm/web", "drift cm/web", "why cm/web pool"] {
        lab.owners(command).exits(2).says("lists it, so it was deleted").says("fix --revert configmap/web");
    }
    lab.kubectl(r#"patch cm other -p '{"data": {"a": "2"}}'"#);
    lab.owners("fix --revert configmap/web").exits(0).says("UNDOES").says("configmap/other");

    lab.kubectl("create cm web --from-literal pool=99");
    lab.owners("history cm/web").exits(0).never_says("nothing deploys it");
    let is_creation = |event: &Value| event["created"] == true && event["manager"] == "kubectl-create";
    assert!(events(&lab, "cm/web").iter().any(is_creation));
    lab.owners("scan cm").exits(1).says("kubectl-create holds").never_says("hand-made");
    lab.owners("drift cm/web").exits(1).says("10").says("99");
    lab.owners("why cm/web pool").exits(0).says("Helm release shop");
    lab.sh("kubectl-owners fix --revert cm/web | sh").exits(0);
    assert_eq!(lab.get("cm/web")["data"]["pool"], "10");
}

#[test]
#[ignore = "live: run scripts/test"]
fn why_names_who_changed_a_variable_that_comes_through_env_from() {
    let lab = Lab::new("timeline-variable");
    lab.csa(&config_map("settings", json!({"POOL": "10"})));
    let from_settings = json!({"envFrom": [{"configMapRef": {"name": "settings"}, "prefix": "DB_"}]});
    lab.csa(&workload("Deployment", "web", from_settings));
    lab.kubectl(r#"patch cm settings -p '{"data": {"POOL": "50"}}' --context alice"#);

    let answer = lab.owners(&format!("why deploy/web DB_POOL {}", log_flag(&lab))).exits(0);
    answer.says("alice").says(r#""50""#).says("Put it back").never_says("admin  create").never_says("configMapRef: {");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_stateful_set_that_is_created_again_keeps_the_times_of_its_rollouts() {
    let lab = Lab::new("timeline-adopted");
    let database = |image: &str| workload("StatefulSet", "db", json!({"image": image}));
    for image in ["app:1", "app:2", "app:1"] {
        lab.csa(&database(image));
        rest(&lab, "sts/db");
    }
    lab.kubectl("delete sts db --cascade=orphan");
    lab.try_kubectl("create", &database("app:1")).exits(0);
    rest(&lab, "sts/db");

    let created = lab.get("sts/db")["metadata"]["creationTimestamp"].take();
    let all = events(&lab, "sts/db");
    for rollout in all.iter().filter(|event| source(event, "rollout").is_some()) {
        assert!(rollout["time"].as_str() < created.as_str(), "{rollout}");
    }
    assert_eq!(changes(numbered(&all, "rollout", 3)), ["changed .image app:2 app:1"]);
    assert!(all.iter().any(|event| event["created"] == true && event["manager"] == "kubectl-create"), "{all:#?}");
}

fn upgrade_as(lab: &Lab, user: &str, manifests: &[Value]) {
    lab.chart(manifests);
    lab.helm(3, &format!("upgrade --install shop chart --kube-context {user}")).exits(0);
    std::thread::sleep(Duration::from_millis(1100));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_revision_is_not_credited_with_what_an_edit_may_have_done() {
    let lab = Lab::new("timeline-codified");
    let release = |ttl: &str, replicas: u8| {
        let mut database = workload("StatefulSet", "db", json!({}));
        database["spec"]["replicas"] = replicas.into();
        [config_map("alone", json!({"ttl": ttl})), config_map("mixed", json!({"ttl": ttl, "own": ttl})), database]
    };
    let edit =
        |ttl: &str| write_as_alice(&lab, &format!(r#"patch cm alone mixed -p '{{"data": {{"ttl": "{ttl}"}}}}'"#));

    upgrade_as(&lab, "admin", &release("60", 1));
    edit("5");
    write_as_alice(&lab, "scale sts/db --replicas 2");
    upgrade_as(&lab, "bob", &release("5", 2));
    edit("7");
    upgrade_as(&lab, "admin", &release("5", 2));

    // Bob's upgrade sent nothing for these two.
    let log = log_flag(&lab);
    for target in ["sts/db", "cm/alone"] {
        let all = events(&lab, &format!("{target} {log}"));
        assert!(all.iter().all(|event| named(event) != ["bob"]), "{all:#?}");
    }
    lab.owners(&format!("history cm/mixed {log}")).says("may have made these changes first");

    let why = |name: &str| lab.owners(&format!("why cm/{name} ttl {log} -o json")).object()["fields"][0].take();
    assert_eq!(why("alone")["user"], "admin");
    let mixed = why("mixed");
    assert_eq!((mixed.get("user"), mixed.get("previous")), (None, None), "{mixed:#}");
    assert!(named(&mixed).contains(&"admin".into()), "{mixed:#}");
    lab.owners("why cm/mixed own").says("as declared; other edits may lie between");
}

fn write_as_alice(lab: &Lab, arguments: &str) {
    lab.kubectl(&format!("{arguments} --context alice"));
    std::thread::sleep(Duration::from_millis(1100));
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_controller_makes_again_was_still_deleted_and_is_no_scaling() {
    let lab = Lab::new("timeline-replaced");
    let mut database = workload("StatefulSet", "db", json!({}));
    database["spec"]["replicas"] = 1.into();
    lab.csa(&database);
    for image in ["app:1", "app:2"] {
        lab.csa(&deployment("web", json!({"replicas": 2}), json!({"image": image})));
        rest(&lab, "deploy/web");
    }

    lab.kubectl("delete pod db-0 --context bob");
    write(&lab, "deploy/web", "delete rs -l app=web --context alice");

    lab.owners(&format!("history --by bob -o csv {}", log_flag(&lab))).exits(0).says("pod/db-0,deleted");
    let all = events(&lab, "deploy/web");
    assert!(all.iter().all(|event| source(event, "event").is_none()), "{all:#?}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_object_that_has_lost_its_marks_by_hand_is_put_back() {
    let lab = Lab::new("timeline-unmarked");
    let release = [secret("login", json!({"password": "first"})), config_map("web", json!({"pool": "10"}))];
    upgrade(&lab, &release);

    for target in ["secret/login", "--for helm/shop"] {
        let rotated = "kubectl create secret generic login --from-literal password=second --dry-run=client -o yaml";
        lab.sh(&format!("{rotated} | kubectl replace -f -")).exits(0);
        lab.owners("drift secret/login").exits(1).says("Helm release shop");
        lab.sh(&format!("kubectl-owners fix --revert {target} | sh")).exits(0);
        lab.owners("drift --for helm/shop").exits(0);
    }

    lab.chart(&[&release[..], &[config_map("bad", json!({"not a key": "1"}))]].concat());
    lab.helm(3, "upgrade shop chart").exits(1);
    lab.sh("kubectl delete cm web && kubectl create cm web --from-literal pool=10").exits(0);
    lab.owners("drift cm/web").exits(1).says("managed-by").never_says("by the failed revision");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_scaling_outlasts_its_replica_set() {
    let lab = Lab::new("timeline-pruned");
    lab.csa(&deployment("web", json!({"replicas": 1, "revisionHistoryLimit": 0}), json!({})));
    rest(&lab, "deploy/web");
    for edit in ["scale TARGET --replicas 4", "scale TARGET --replicas 0", "set image TARGET app=app:2"] {
        write(&lab, "deploy/web", edit);
    }
    eventually("the old ReplicaSet is pruned", || items(&lab.get("rs")["items"]).len() == 1);

    let counts: Vec<_> = events(&lab, "deploy/web --field replicas").iter().rev().flat_map(changes).collect();
    assert_eq!(counts, ["changed .spec.replicas 1 4", "changed .spec.replicas 4 0"]);
}
