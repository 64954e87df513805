//! Events from Helm revisions.

use super::*;

fn upgrade(lab: &Lab, major: u8, version: u32, flags: &str) -> Outcome {
    let mut web = workload("Deployment", "web", json!({"image": format!("app:{version}")}));
    web["spec"]["minReadySeconds"] = version.into();
    let settings = config_map("settings", json!({"mode": format!("mode-{version}")}));
    lab.chart(&[web, settings, secret("login", json!({"password": format!("hunter{version}-password")}))]);
    lab.helm(major, &format!("upgrade --install shop chart {flags}"))
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_upgrade_its_rollout_and_its_request_are_one_event() {
    for major in [3, 4] {
        let lab = Lab::new(&format!("timeline-helm{major}"));
        for (version, user) in [(1, "admin"), (2, "alice")] {
            upgrade(&lab, major, version, &format!("--kube-context {user}")).exits(0);
            rest(&lab, "deploy/web");
        }

        let logged = events(&lab, &format!("deploy/web {}", log_flag(&lab)));
        assert_eq!(column(&logged.clone().into(), "user"), ["alice", "admin"]);
        assert_eq!(column(&logged[0]["sources"], "kind"), ["rollout", "helm", "audit", "entry"]);
        assert_eq!(changes(&logged[0]), ["changed .spec.minReadySeconds 1 2", "changed .image app:1 app:2"]);
        assert_eq!(logged[0]["undoNotes"], json!(["It also reverts secret/login, configmap/settings."]));

        lab.helm(major, text(&logged[0]["undo"]).strip_prefix("helm ").unwrap()).exits(0);
        rest(&lab, "deploy/web");
        let unlogged = events(&lab, "deploy/web");
        assert_eq!(unlogged.len(), 3, "{unlogged:#?}");
        assert_eq!(source(numbered(&unlogged, "rollout", 3), "helm").unwrap()["repeats"], 1);
        assert!(unlogged[0]["time"].is_string() && unlogged[0]["manager"] == "helm", "{}", unlogged[0]);

        assert_eq!(changes(&events(&lab, "cm/settings")[0]), ["changed .data.mode mode-2 mode-1"]);
        lab.kubectl("label deploy/web by=hand");
        lab.owners("history deploy/web -o wide").says("It can also revert hand edits");
        lab.owners("why cm/settings mode").says("Before mode-2 until");
        lab.owners("history").exits(0).says("Helm revision 3").says("configmap/settings").says("mode-1 -> mode-2");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_failed_helm_revision_is_listed_and_no_revision_shows_a_secret() {
    let lab = Lab::new("timeline-failed");
    upgrade(&lab, 3, 1, "").exits(0);
    upgrade(&lab, 3, 2, "").exits(0);
    let mut sealed = secret("login", json!({"password": "hunter3-password"}));
    sealed["type"] = "example.com/other".into();
    lab.chart(&[sealed]);
    lab.helm(3, "upgrade shop chart").exits(1);

    let history = events(&lab, "secret/login");
    assert_eq!(source(numbered(&history, "helm", 3), "helm").unwrap()["status"], "failed");
    assert_eq!(
        numbered(&history, "helm", 2)["changes"],
        json!([{"path": ".data.password", "change": "changed", "redacted": true}])
    );

    lab.owners("history deploy/web").says("The revision does not declare this object").never_says("deleted");
    upgrade(&lab, 3, 4, "").exits(0);
    assert_eq!(changes(numbered(&events(&lab, "cm/settings"), "helm", 4)), ["changed .data.mode mode-2 mode-4"]);

    for arguments in ["history secret/login", "history", "history secret", "why secret/login password"] {
        for format in ["wide", "json"] {
            lab.owners(&format!("{arguments} -o {format}"))
                .exits(0)
                .says("password")
                .never_says("hunter")
                .never_says("aHVudGVy");
        }
    }
    lab.owners("history secret/login --show-secrets").says("aHVudGVy");

    lab.grant("get,list", "deployments,statefulsets,daemonsets,replicasets");
    lab.owners("history --context viewer").exits(0).says("Helm releases were not read").says("rollout 2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_uninstall_that_keeps_its_history_is_an_event_of_its_own() {
    for major in [3, 4] {
        let lab = Lab::new(&format!("timeline-uninstall{major}"));
        let mut kept = config_map("kept", json!({"a": "1"}));
        kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
        let deploy = |mode: &str| {
            lab.chart(&[config_map("settings", json!({"mode": mode})), kept.clone()]);
            lab.helm(major, "upgrade --install shop chart").exits(0);
        };
        deploy("1");
        deploy("2");
        lab.helm(major, "uninstall shop --keep-history").exits(0);

        for arguments in [String::new(), "--for helm/shop".into(), log_flag(&lab)] {
            let rows = lab.owners(&format!("history {arguments} -o csv")).exits(0).stdout;
            let deletions: Vec<_> = rows.lines().filter(|row| row.contains(",deleted,")).collect();
            let is_right = |row: &&str| row.contains("configmap/settings") && row.contains("helm-uninstall shop 2");
            assert!(!deletions.is_empty() && deletions.iter().all(is_right), "{rows}");
            assert_eq!(deletions[0].contains(",admin,"), arguments.contains("--audit-log"), "{rows}");
        }
        lab.owners("history --for helm/shop").exits(0).says("Helm uninstall");

        deploy("3");
        let settings = events(&lab, "cm/settings");
        assert_eq!([&settings[0]["created"], &settings[1]["deleted"]], [true; 2], "{settings:#?}");
    }
}
