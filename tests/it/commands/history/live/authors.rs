//! A person is named only on evidence, and `why` and `history` name the same one.

use super::*;

fn why(lab: &Lab, arguments: &str) -> Value {
    lab.owners(&format!("why {arguments} -o json")).exits(0).object()["fields"][0].take()
}

/// Saves the log as it is now, once a later request shows that it has caught up.
fn save_log(lab: &Lab, name: &str) {
    lab.kubectl("get serviceaccounts");
    lab.sh(&format!("grep -F '\"{}\"' {}/audit.log >{name}", lab.namespace, lab.cluster.display())).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_log_that_ends_before_a_write_or_lacks_it_names_nobody() {
    let lab = Lab::new("authors-short-log");
    lab.csa(&workload("Deployment", "web", json!({})));
    lab.csa(&config_map("settings", json!({"mode": "0", "size": "0"})));
    rest(&lab, "deploy/web");

    for (user, number) in [("bob", 2), ("alice", 3)] {
        let patch = json!({"data": {"mode": number.to_string(), "size": number.to_string()}});
        lab.kubectl(&format!("patch cm/settings -p '{patch}' --context {user}"));
        lab.kubectl(&format!("scale deploy/web --replicas {number} --context {user}"));
        write(&lab, "deploy/web", &format!("set image TARGET app=app:{number} --context {user}"));
        save_log(&lab, &format!("until-{user}.log"));
        std::thread::sleep(Duration::from_secs(2));
    }
    lab.sh("grep -v alice until-alice.log >other-server.log").exits(0);

    for (target, path) in [("deploy/web", "image"), ("cm/settings", "mode"), ("deploy/web", ".spec.replicas")] {
        let asked = format!("{target} {path} --audit-log until-bob.log");
        assert_eq!(why(&lab, &asked)["requests"], json!([]), "{path}");
        lab.owners(&format!("why {asked}")).says("does not cover the write").never_says("bob");

        let partial = why(&lab, &format!("{target} {path} --audit-log other-server.log"));
        assert_eq!(partial["user"], Value::Null, "{path}");
    }
    for log in ["until-bob.log", "other-server.log"] {
        let history = events(&lab, &format!("deploy/web --audit-log {log}"));
        assert_eq!(named(numbered(&history, "rollout", 3)), [""; 0], "{log}");
    }
    assert_eq!(why(&lab, "deploy/web image --audit-log until-alice.log")["user"], "alice");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_managers_last_user_is_only_a_candidate_for_its_other_fields() {
    let lab = Lab::new("authors-late-log");
    lab.csa(&config_map("settings", json!({"mode": "0", "size": "0"})));
    lab.kubectl(r#"patch cm/settings -p '{"data":{"mode":"1"}}' --context bob"#);
    std::thread::sleep(Duration::from_secs(3));
    lab.kubectl(r#"patch cm/settings -p '{"data":{"size":"1"}}' --context alice"#);
    save_log(&lab, "whole.log");
    lab.sh("sed -n '/alice/,$p' whole.log >late.log").exits(0);

    let late = why(&lab, "cm/settings mode --audit-log late.log");
    assert_eq!((&late["user"], named(&late)), (&Value::Null, vec!["alice".into()]));
    lab.owners("why cm/settings mode --audit-log late.log").says("perhaps alice").says("may lack the request");

    let history = events(&lab, "cm/settings --field mode --audit-log whole.log");
    let authors: Vec<_> = history.iter().map(named).collect();
    assert_eq!(authors, [vec!["alice"], vec!["alice", "bob"], vec!["bob"]]);
    assert_eq!(changes(&history[1]), ["changed .data.mode 0 1"]);
    assert_eq!(named(&why(&lab, "cm/settings mode --audit-log whole.log")), ["alice", "bob"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn whoever_resumes_with_the_tool_that_paused_and_edited_is_not_named() {
    let lab = Lab::new("authors-pause");
    lab.csa(&workload("Deployment", "web", json!({})));
    rest(&lab, "deploy/web");

    let template = json!({"spec": {"containers": [{"name": "app", "image": "app:2"}]}});
    let pause = json!({"spec": {"paused": true, "template": template}});
    write(&lab, "deploy/web", &format!("patch TARGET -p '{pause}' --context alice"));
    write(&lab, "deploy/web", r#"patch TARGET -p '{"spec":{"paused":false}}' --context bob"#);

    let history = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
    assert_eq!(numbered(&history, "rollout", 2)["user"], "alice");
    assert_eq!(why(&lab, &format!("deploy/web image {}", log_flag(&lab)))["user"], "alice");

    // Once the edit is overwritten, no entry tells the two requests apart.
    write(&lab, "deploy/web", "set image TARGET app=app:3");
    let history = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
    assert_eq!(column(&numbered(&history, "rollout", 2)["candidates"], "user"), ["bob", "alice"]);
}

/// Installs `app:1`. Then alice upgrades to `app:2`, and bob runs `edit` while a hook waits, which ends in `phase`.
fn edit_during_hook(lab: &Lab, major: u8, edit: &str, phase: &str) {
    lab.chart(&[workload("Deployment", "web", json!({}))]);
    lab.helm(major, "install shop chart").exits(0);
    rest(lab, "deploy/web");

    let hook = yaml(
        "{apiVersion: v1, kind: Pod, metadata: {name: migrate, annotations: {helm.sh/hook: 'post-install,pre-upgrade'}},
          spec: {restartPolicy: Never, containers: [{name: app, image: 'migrate:1'}]}}",
    );
    lab.chart(&[workload("Deployment", "web", json!({"image": "app:2"})), hook]);

    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| lab.helm(major, "upgrade shop chart --kube-context alice --timeout 60s"));
        eventually("the hook starts", || lab.sh("kubectl get pod migrate").code == 0);
        std::thread::sleep(Duration::from_secs(1));
        write(lab, "deploy/web", &format!("{edit} --context bob"));
        std::thread::sleep(Duration::from_secs(1));

        lab.kubectl(&format!("patch pod migrate --subresource status -p '{}'", json!({"status": {"phase": phase}})));
        upgrade.join().unwrap().exits(i32::from(phase == "Failed"));
    });
    rest(lab, "deploy/web");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_upgrade_with_a_slow_hook_has_its_own_rollout_and_not_the_edit_before_it() {
    for major in [3, 4] {
        let lab = Lab::new(&format!("authors-slow-hook{major}"));
        edit_during_hook(&lab, major, "set env TARGET X=1", "Succeeded");

        let unlogged = events(&lab, "deploy/web");
        assert_eq!(numbered(&unlogged, "helm", 2), numbered(&unlogged, "rollout", 3));

        let log = log_flag(&lab);
        assert_eq!(column(&events(&lab, &format!("deploy/web {log}")).into(), "user"), ["alice", "bob", "admin"]);
        assert_eq!(why(&lab, &format!("deploy/web image {log}"))["user"], "alice");
        assert_eq!(why(&lab, &format!("deploy/web X {log}"))["user"], "bob");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_upgrades_change_that_was_made_by_hand_during_its_hook_is_not_helms() {
    for phase in ["Succeeded", "Failed"] {
        let lab = Lab::new(&format!("authors-hook-{}", phase.to_lowercase()));
        edit_during_hook(&lab, 3, "set image TARGET app=app:2", phase);
        write(&lab, "deploy/web", "set image TARGET app=app:3");

        let unlogged = events(&lab, "deploy/web");
        let edit = numbered(&unlogged, "rollout", 2);
        assert_eq!((source(edit, "helm"), &edit["manager"]), (None, &Value::Null), "{phase}");

        let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
        assert_eq!(numbered(&logged, "rollout", 2)["user"], "bob", "{phase}");
        if phase == "Failed" {
            assert_eq!(numbered(&logged, "helm", 2)["changes"], json!([]));
            lab.owners("history deploy/web").says("A hook stopped the revision before it wrote anything");
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn field_takes_an_items_name_and_one_that_nothing_has_is_an_error() {
    let lab = Lab::new("authors-field");
    lab.csa(&workload("Deployment", "web", json!({"env": [{"name": "CACHE_TTL", "value": "60"}]})));
    for edit in ["CACHE_TTL=5 OLD=1", "OLD-"] {
        await_controller(&lab, "deploy/web");
        lab.kubectl(&format!("set env deploy/web {edit}"));
    }
    lab.settle("web");

    let history = events(&lab, "deploy/web --field CACHE_TTL");
    assert_eq!(changes(numbered(&history, "rollout", 2)), [r#"changed .env[name="CACHE_TTL"].value 60 5"#]);
    assert_eq!(events(&lab, "deploy/web --field OLD").len(), 2);
    lab.owners("history deploy/web --field observedGeneration").exits(0);

    for target in ["deploy/web", ""] {
        let outcome = lab.owners(&format!("history {target} --field TTL")).exits(2);
        outcome.says("field TTL, now or in the history").says("did you mean CACHE_TTL?").never_says("No event");
    }
    lab.owners("history deploy/web --field imgae --field OLD").exits(2).says("did you mean image").says("rollout 3");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_log_that_starts_late_blames_nobody_for_a_value_that_they_repeated_or_found_waiting() {
    let lab = Lab::new("authors-repeated");
    for name in ["web", "api"] {
        lab.csa(&workload("Deployment", name, json!({})));
    }
    rest(&lab, "deploy/web");
    lab.kubectl("scale deploy/api --replicas 2 --context bob");
    lab.kubectl("rollout pause deploy/web");
    write(&lab, "deploy/web", "set image TARGET app=app:2 --context bob");

    lab.kubectl("get serviceaccounts --context alice");
    std::thread::sleep(Duration::from_secs(3));
    lab.kubectl("scale deploy/api --replicas 2 --context alice");
    lab.kubectl("set env deploy/web X=1 --context alice");
    write(&lab, "deploy/web", "rollout resume TARGET");
    save_log(&lab, "whole.log");
    lab.sh("sed -n '/alice/,$p' whole.log >late.log").exits(0);

    for asked in ["deploy/web image", "deploy/api .spec.replicas"] {
        assert_eq!(why(&lab, &format!("{asked} --audit-log late.log"))["user"], Value::Null, "{asked}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn field_keeps_the_writes_without_a_body_that_can_have_set_an_earlier_value() {
    let lab = Lab::new("authors-overwritten");
    lab.csa(&config_map("settings", json!({"mode": "0"})));
    lab.kubectl(r#"patch cm/settings -p '{"data":{"mode":"1"}}' --context bob"#);
    lab.kubectl("label cm/settings a=b --context bob");
    std::thread::sleep(Duration::from_secs(2));
    lab.kubectl(r#"patch cm/settings -p '{"data":{"mode":"2"}}' --context alice"#);

    let by_bob = events(&lab, &format!("cm/settings --field mode --by bob {}", log_flag(&lab)));
    assert_eq!(column(&by_bob.into(), "manager"), ["kubectl-patch"]);
}
