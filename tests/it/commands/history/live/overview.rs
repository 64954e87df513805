//! The history of a namespace or a cluster.

use super::*;

fn requests(lab: &Lab, arguments: &str) -> usize {
    let log = lab.owners(&format!("history {arguments} -v")).exits(0).stderr;
    log.lines().filter(|line| line.starts_with("GET ")).count()
}

fn install(lab: &Lab, name: &str) {
    let kinds = ["Deployment", "StatefulSet"].map(|kind| workload(kind, name, json!({})));
    lab.chart(&kinds);
    lab.helm(3, &format!("install {name} chart")).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn with_helm_too_the_requests_do_not_grow_with_a_namespace() {
    let small = Lab::new("timeline-requests-small");
    install(&small, "one");

    let lab = Lab::new("timeline-requests");
    ["one", "two", "three", "four"].iter().for_each(|name| install(&lab, name));
    lab.kubectl("scale deploy --all --replicas 1");
    lab.kubectl("scale deploy --all --replicas 0");
    lab.kubectl("label statefulset --all by=hand");

    // Other tests define kinds meanwhile, and each kind costs a request.
    eventually("both namespaces take as many requests", || requests(&lab, "") == requests(&small, ""));
    assert!(requests(&lab, "deploy/one") <= 9);
}

#[test]
#[ignore = "live: run scripts/test"]
fn with_a_log_a_namespace_shows_every_kind_and_what_was_deleted() {
    let lab = Lab::new("timeline-overview");
    lab.csa(&workload("Deployment", "web", json!({})));
    lab.kubectl("create configmap doomed --context alice");
    lab.kubectl("delete configmap doomed --context bob");
    lab.kubectl("create secret generic robots --as system:serviceaccount:ci:robot --as-group system:masters");
    rest(&lab, "deploy/web");

    let log = log_flag(&lab);
    let names =
        |flags: &str| column(&lab.owners(&format!("history {flags} -o json")).exits(0).json()["objects"], "name");
    assert_eq!(names(""), ["web", "robots"]);
    assert_eq!(names(&log), ["web", "robots", "doomed"]);
    assert_eq!(names(&format!("{log} --by bob")), ["doomed"]);
    assert!(names(&format!("-A {log} --by bob")).contains(&"doomed".into()));
    assert!(names(&format!("{log} --since 1s")).is_empty());

    lab.owners(&format!("history {log}")).says("configmap/doomed, deleted by bob, with kubectl");
    assert_eq!(column(&events(&lab, &format!("cm/doomed {log}")).into(), "user"), ["bob", "alice"]);
    lab.owners(&format!("history cm/never {log}")).exits(2).says("not found");
}
