//! A deploy as one event, `--for`, and what a release still lists although it is gone.

use super::configuration::start_pending_pods;
use super::edits::{events_of, patch, shop};
use super::*;
use crate::support::api::Api;
use crate::support::tools::{Pipeline, Tool, define_deployer_kinds};

fn labelled(mut manifests: Vec<Value>, version: u8) -> Vec<Value> {
    manifests.iter_mut().for_each(|one| one["metadata"]["labels"]["chart"] = format!("shop-{version}").into());
    manifests
}

/// The position of the line that has this text.
#[track_caller]
fn line_with(screen: &str, text: &str) -> usize {
    let has_it = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").contains(text);
    screen.lines().position(has_it).unwrap_or_else(|| panic!("no `{text}` in:\n{screen}"))
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_incident_of_ten_changes_fits_a_screen_with_the_newest_last() {
    let lab = Lab::new("timeline-incident");
    let chart = |version: u8| {
        let more = (0..24).map(|number| config_map(&format!("more-{number}"), json!({"a": "1"})));
        lab.chart(&labelled(shop(&format!("app:{version}")).into_iter().chain(more).collect(), version));
    };
    let pause = || std::thread::sleep(Duration::from_secs(1));
    chart(1);
    lab.helm(4, "install shop chart").exits(0);
    rest(&lab, "deploy/web");
    let since = format!("{:.0}", jiff::Timestamp::now());

    chart(2);
    lab.helm(4, "upgrade shop chart").exits(0);
    eventually("the rollout ends", || {
        start_pending_pods(&lab);
        let status = lab.get("deploy/web")["status"].take();
        status["replicas"] == 2 && status["updatedReplicas"] == 2 && status["readyReplicas"] == 2
    });
    for arguments in [
        r#"patch cm/shop -p '{"data":{"CACHE_TTL":"5"}}'"#,
        "set selector svc/web app=wbe",
        r#"patch hpa/web -p '{"spec":{"maxReplicas":3}}'"#,
        r#"patch role/shop --type json -p '[{"op":"add","path":"/rules/0/verbs/-","value":"delete"}]'"#,
        "create rolebinding debug --clusterrole view --user alice",
        "delete networkpolicy/shop",
        "scale deploy/web --replicas 3",
        "label cm/more-0 on=call",
        "rollout restart deploy/web",
    ] {
        pause();
        lab.kubectl(arguments);
    }
    await_controller(&lab, "deploy/web");

    let screen = lab.on_terminal(80, &format!("history --since {since} 2>/dev/null")).exits(0).stdout;
    let expected = [
        "networkpolicy/shop deleted",
        "shop, revision 2 (chart-1.0.0): 30 objects",
        "deployment/web image app:1 -> app:2",
        "30 objects",
        r#"CACHE_TTL "60" -> "5" *"#,
        "2 running Pods started before this",
        "service/web",
        "maxReplicas 10 -> 3",
        "role/shop",
        "rolebinding/debug created by hand",
        "kubectl scale deployment/web .spec.replicas 2 -> 3",
        "configmap/more-0",
        "kubectl rollout deployment/web restarted",
    ];
    let mut rest = screen.clone();
    for text in expected {
        rest = rest.lines().skip(line_with(&rest, text) + 1).collect::<Vec<_>>().join("\n");
    }
    assert!(screen.lines().count() <= 32 && screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
    println!("{screen}");

    let web = events_of(&lab.owners("history -o json").exits(0).json(), "Deployment", "web").to_vec();
    assert!(web.windows(2).all(|pair| text(&pair[0]["time"]) >= text(&pair[1]["time"])), "JSON has the newest first");
}

#[test]
#[ignore = "live: run scripts/test"]
fn for_gives_the_timeline_of_one_release_of_any_kind_with_what_is_gone() {
    let tools = [
        ("helm", Tool::Helm4ServerSide),
        ("application", Tool::ArgoClientSide),
        ("kustomization", Tool::Flux),
        ("helmrelease", Tool::FluxHelm),
    ];
    for (kind, tool) in tools {
        let lab = Lab::new(&format!("timeline-for-{kind}"));
        define_deployer_kinds(&Api::of(&lab));
        let web = workload("Deployment", "web", json!({}));
        let manifests = [web, config_map("edited", json!({"a": "1"})), config_map("doomed", json!({"a": "1"}))];
        Pipeline::new(&lab, tool, "shop").deploy(&manifests);
        lab.csa(&config_map("outsider", json!({"a": "1"})));
        patch(&lab, "cm/edited", json!({"data": {"a": "2"}}));
        std::thread::sleep(Duration::from_secs(1));
        lab.kubectl("delete cm/doomed --context bob");

        let flags = format!("--for {kind}/shop -n {}", lab.namespace);
        let all = lab.owners(&format!("history {flags} -o json")).exits(0).never_says("outsider").json();
        assert_eq!([&all["releases"][0]["kind"], &all["releases"][0]["name"]], [kind, "shop"]);
        let edit = events_of(&all, "ConfigMap", "edited").iter().find(|event| event["manager"] == "kubectl-patch");
        assert_eq!(edit.unwrap()["changes"][0]["after"], "2", "{kind}");

        let in_namespace = lab.owners("history -o json").exits(0).json();
        for deletion in [&all, &in_namespace].map(|document| &events_of(document, "ConfigMap", "doomed")[0]) {
            assert!(
                deletion["deleted"] == true && deletion["undated"] == true && deletion["user"].is_null(),
                "{deletion}"
            );
            let keeps_content = matches!(kind, "helm" | "helmrelease");
            assert_eq!(changes(deletion).contains(&"removed .data.a 1 null".into()), keeps_content, "{deletion}");
        }

        let logged = lab.owners(&format!("history cm/doomed {flags} {} -o json", log_flag(&lab))).exits(0).object();
        let deletions: Vec<_> = items(&logged["history"]).iter().filter(|event| event["deleted"] == true).collect();
        assert!(matches!(deletions[..], [only] if only["user"] == "bob" && only["time"].is_string()), "{logged:#}");
        lab.owners(&format!("history --for {kind}/shpo -n {}", lab.namespace)).exits(2).says(&format!("{kind}/shop"));
    }
}
