//! The values around a Helm revision that failed, was forced or is damaged.

use super::edits::patch;
use super::*;

fn upgrade(lab: &Lab, major: u8, manifests: &[Value], flags: &str) -> Outcome {
    lab.chart(manifests);
    lab.helm(major, &format!("upgrade --install shop chart {flags}"))
}

fn settings(mode: u8) -> Value {
    config_map("settings", json!({"mode": format!("m{mode}"), "fixed": "1"}))
}

fn login(mode: u8, kind: &str) -> Value {
    let mut login = secret("login", json!({}));
    (login["type"], login["metadata"]["labels"]) = (kind.into(), json!({"mode": format!("m{mode}")}));
    login
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_revision_changes_what_really_stood_after_a_failed_one() {
    for major in [3, 4] {
        let lab = Lab::new(&format!("timeline-stood{major}"));
        upgrade(&lab, major, &[settings(1), login(1, "Opaque")], "").exits(0);
        upgrade(&lab, major, &[settings(2), login(2, "example.com/other")], "").exits(1);
        upgrade(&lab, major, &[settings(3), login(3, "Opaque")], "").exits(0);

        let written = events(&lab, "cm/settings");
        assert_eq!(changes(numbered(&written, "helm", 2)), ["changed .data.mode m1 m2"]);
        assert_eq!(changes(numbered(&written, "helm", 3)), ["changed .data.mode m2 m3"]);

        let refused = events(&lab, "secret/login --show-secrets");
        assert_eq!(numbered(&refused, "helm", 2)["changes"], json!([]));
        assert_eq!(changes(numbered(&refused, "helm", 3)), ["changed .metadata.labels.mode m1 m3"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_failed_revision_left_behind_is_not_removed_by_the_next() {
    let lab = Lab::new("timeline-left-behind");
    let invalid = yaml("{apiVersion: batch/v1, kind: Job, metadata: {name: bad}, spec: {template: {}}}");
    let with_more = config_map("settings", json!({"mode": "m2", "fixed": "1", "more": "1"}));
    upgrade(&lab, 3, &[settings(1)], "").exits(0);
    upgrade(&lab, 3, &[with_more, config_map("extra", json!({})), invalid], "").exits(1);
    upgrade(&lab, 3, &[settings(3)], "").exits(0);

    assert_eq!(lab.get("cm/settings")["data"]["more"], "1");
    assert_eq!(changes(numbered(&events(&lab, "cm/settings"), "helm", 3)), ["changed .data.mode m2 m3"]);
    lab.owners("history -o json").exits(0).never_says("deleted");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_forced_retry_is_the_write_that_changed_the_object() {
    let lab = Lab::new("timeline-forced");
    let manifests = |mode| [settings(mode), workload("Deployment", "web", json!({"image": format!("app:{mode}")}))];
    upgrade(&lab, 4, &manifests(1), "").exits(0);
    rest(&lab, "deploy/web");
    patch(&lab, "cm/settings", json!({"data": {"fixed": "by hand"}}));
    write(&lab, "deploy/web", "set image TARGET app=app:hand");
    upgrade(&lab, 4, &manifests(2), "").exits(1).says("conflict");
    upgrade(&lab, 4, &manifests(2), "--force-conflicts").exits(0);
    await_controller(&lab, "deploy/web");

    let history = events(&lab, "cm/settings");
    assert_eq!(numbered(&history, "helm", 2)["changes"], json!([]));
    assert_eq!(changes(numbered(&history, "helm", 3)), ["changed .data.fixed null 1", "changed .data.mode m1 m2"]);

    let history = events(&lab, "deploy/web");
    assert_eq!(changes(numbered(&history, "helm", 3)), ["changed .image app:hand app:2"]);
    lab.owners("history deploy/web").says("It conflicted with another manager, and did not write this object.");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_chart_that_catches_up_with_an_edit_does_not_take_its_credit() {
    let lab = Lab::new("timeline-catch-up");
    upgrade(&lab, 3, &[settings(1)], "").exits(0);
    patch(&lab, "cm/settings", json!({"data": {"mode": "m2"}}));
    std::thread::sleep(Duration::from_secs(1));
    upgrade(&lab, 3, &[settings(2)], "").exits(0);

    let history = events(&lab, "cm/settings --field mode");
    assert_eq!(column(&history.clone().into(), "manager"), ["kubectl-patch"]);
    assert_eq!(changes(&history[0]), ["changed .data.mode null m2"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_damaged_record_costs_only_itself() {
    let lab = Lab::new("timeline-damaged");
    (1..=4).for_each(|mode| _ = upgrade(&lab, 3, &[settings(mode)], "").exits(0));

    // First an old record, then the deployed one too.
    for (damaged, kept) in [(2, &[4, 3, 1][..]), (4, &[3, 1])] {
        let record = format!("secret/sh.helm.release.v1.shop.v{damaged}");
        patch(&lab, &record, json!({"stringData": {"release": "damaged"}}));

        for target in ["cm/settings", ""] {
            let object = lab.owners(&format!("history {target} -o json")).exits(0).object();
            let numbers =
                items(&object["history"]).iter().filter_map(|event| source(event, "helm")?["revision"].as_u64());
            assert_eq!(numbers.collect::<Vec<_>>(), kept, "{object:#}");
            lab.owners(&format!("history {target}")).says(&format!("{record} is not a readable release"));
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_logged_old_value_wins_over_the_one_in_helms_record() {
    let lab = Lab::new("full-9");
    for (major, flags) in [(3, ""), (4, "--force-conflicts")] {
        upgrade(&lab, major, &[settings(1)], "").exits(0);
        patch(&lab, "cm/settings", json!({"data": {"mode": "by-hand"}}));
        upgrade(&lab, major, &[settings(2)], flags).exits(0);

        let unlogged = numbered(&events(&lab, "cm/settings"), "helm", 2).clone();
        assert_eq!(changes(&unlogged), ["changed .data.mode m1 m2"]);
        assert_eq!(unlogged["beforeIsDeclared"], json!([".data.mode"]));

        let logged = numbered(&events(&lab, &format!("cm/settings {}", log_flag(&lab))), "helm", 2).clone();
        assert_eq!(changes(&logged), ["changed .data.mode by-hand m2"], "{logged:#}");
        assert_eq!(logged["beforeIsDeclared"], Value::Null);
        lab.helm(major, "uninstall shop").exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_revision_that_catches_up_with_an_edit_changes_nothing_in_a_log_without_bodies() {
    let lab = Lab::new("timeline-caught-up");
    upgrade(&lab, 4, &[settings(1)], "").exits(0);
    patch(&lab, "cm/settings", json!({"data": {"mode": "m2"}}));
    std::thread::sleep(std::time::Duration::from_millis(1100));
    upgrade(&lab, 4, &[settings(2)], "").exits(0);

    let log = std::fs::read_to_string(lab.cluster.join("audit.log")).unwrap();
    let without_bodies = |mut event: Value| {
        event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object"));
        format!("{event}\n")
    };
    let own =
        log.lines().filter(|line| line.contains(&lab.namespace)).filter_map(|line| serde_json::from_str(line).ok());
    lab.write("metadata.log", own.map(without_bodies).collect::<String>());

    let history = events(&lab, "cm/settings --audit-log metadata.log");
    let with_the_value: Vec<_> = history.iter().filter(|event| event["changes"].to_string().contains("m2")).collect();
    assert!(with_the_value.len() == 1 && with_the_value[0]["manager"] == "kubectl-patch", "{history:#?}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rollback_that_fails_on_another_object_is_one_event() {
    for major in [3, 4] {
        let lab = Lab::new(&format!("timeline-failed-rollback{major}"));
        for mode in [1, 2] {
            let mut frozen = settings(mode);
            frozen["immutable"] = (mode == 2).into();
            let web = workload("Deployment", "web", json!({"image": format!("app:{mode}")}));
            upgrade(&lab, major, &[frozen, web], "").exits(0);
            rest(&lab, "deploy/web");
        }
        lab.helm(major, "rollback shop 1").exits(1);
        await_controller(&lab, "deploy/web");

        let history = events(&lab, "deploy/web");
        assert_eq!(history.len(), 3, "{history:#?}");
        assert_eq!(numbered(&history, "helm", 3), numbered(&history, "rollout", 3));
        lab.owners("history deploy/web").says("helm rollback shop 2").never_says("also reverts");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_upgrade_that_drops_a_repeated_variable_is_what_removed_both() {
    let lab = Lab::new("timeline-repeated");
    let variable = json!({"name": "MODE", "value": "a"});
    for env in [json!([variable, {"name": "MODE", "value": "b"}]), json!([variable])] {
        upgrade(&lab, 3, &[workload("Deployment", "web", json!({"env": env}))], "").exits(0);
        rest(&lab, "deploy/web");
    }

    let history = events(&lab, "deploy/web");
    let removal = numbered(&history, "rollout", 2);
    assert_eq!((history.len(), &removal["changes"][0]["change"]), (2, &json!("removed")), "{history:#?}");
    assert_eq!(numbered(&history, "helm", 2), removal);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_prompt_helm_rollback_does_not_get_a_rollout_from_before_the_failure() {
    let lab = Lab::new("timeline-atomic");
    let web = |image: &str| workload("Deployment", "web", json!({"image": image}));
    let invalid = yaml("{apiVersion: batch/v1, kind: Job, metadata: {name: bad}, spec: {template: {}}}");

    upgrade(&lab, 3, &[web("app:good")], "").exits(0);
    rest(&lab, "deploy/web");
    write(&lab, "deploy/web", "set image TARGET app=app:hot");
    upgrade(&lab, 3, &[web("app:good")], "").exits(0);
    rest(&lab, "deploy/web");
    upgrade(&lab, 3, &[web("app:bad"), invalid], "").exits(1);
    await_controller(&lab, "deploy/web");
    lab.helm(3, "rollback shop 2").exits(0);
    await_controller(&lab, "deploy/web");

    assert_eq!(changes(numbered(&events(&lab, "deploy/web"), "helm", 4)), ["changed .image app:bad app:good"]);
    lab.owners("history --for helm/shop").exits(0).says("can have put a hand edit back");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_helm_revision_drops_is_shown_even_if_it_was_empty_or_meant_to_be_kept() {
    let lab = Lab::new("timeline-dropped");
    let account = yaml("{apiVersion: v1, kind: ServiceAccount, metadata: {name: bare}}");
    let mut kept = config_map("kept", json!({}));
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});

    upgrade(&lab, 3, &[settings(1), account, kept], "").exits(0);
    lab.kubectl("annotate cm/kept helm.sh/resource-policy-");
    upgrade(&lab, 3, &[settings(2)], "").exits(0);

    let history = lab.owners("history --for helm/shop").exits(0);
    history.says("serviceaccount/bare, deleted").says("The revision does not declare this object");
    lab.on_terminal(100, "history --for helm/shop").says("no longer declared");
}
