//! A workload's history includes that of its ConfigMaps, Secrets, autoscaler and Services.

use super::edits::{patch, shop};
use super::*;

fn pending_pods(lab: &Lab) -> String {
    lab.kubectl("get pods --field-selector status.phase=Pending -o name")
}

fn start_pods(lab: &Lab, count: usize) {
    eventually("the Pods are made", || pending_pods(lab).lines().count() == count);
    start_pending_pods(lab);
}

/// There is no kubelet, so this does its part. A rollout can delete a Pod meanwhile.
pub fn start_pending_pods(lab: &Lab) {
    let state = json!({"running": {"startedAt": format!("{:.0}", jiff::Timestamp::now())}});
    let container =
        json!({"name": "app", "image": "app", "imageID": "", "ready": true, "restartCount": 0, "state": state});
    let conditions = json!([{"type": "Ready", "status": "True"}]);
    let status = json!({"status": {"phase": "Running", "conditions": conditions, "containerStatuses": [container]}});
    for pod in pending_pods(lab).lines() {
        lab.sh(&format!("kubectl patch {pod} --subresource status --type merge -p '{status}'"));
    }
    std::thread::sleep(Duration::from_secs(1));
}

#[track_caller]
fn related(object: &Value, kind: &str, name: &str) -> Value {
    let found = items(&object["related"]).iter().find(|one| one["kind"] == kind && one["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name} in {object:#}")).clone()
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_deployment_has_the_edits_to_its_configuration_and_the_pods_that_predate_them() {
    let lab = Lab::new("timeline-configuration");
    let other = yaml(
        "{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {selector: {app: db}, ports: [{port: 1}]}}",
    );
    lab.chart(&[shop("app:1"), vec![other, config_map("unread", json!({"a": "1"}))]].concat());
    lab.helm(4, "install shop chart").exits(0);
    start_pods(&lab, 2);

    patch(&lab, "cm/shop", json!({"data": {"CACHE_TTL": "5"}}));
    patch(&lab, "hpa/web", json!({"spec": {"maxReplicas": 3}}));
    lab.kubectl("set selector svc/web app=wbe");

    let history = |target: &str| lab.owners(&format!("history {target} -o json")).exits(0).object();
    let web = history("deploy/web");
    assert_eq!(items(&web["history"]).len(), 1, "`history` has only the object's own events: {web:#}");
    assert_eq!(column(&web["related"], "relation"), ["configuration", "autoscaler", "service"]);
    assert_eq!(
        changes(&related(&web, "HorizontalPodAutoscaler", "web")["history"][0]),
        ["changed .spec.maxReplicas 10 3"]
    );
    assert_eq!(related(&web, "Service", "web")["history"][0]["manager"], "kubectl-set");

    let edit = related(&web, "ConfigMap", "shop")["history"][0].take();
    assert_eq!(changes(&edit), ["changed .data.CACHE_TTL 60 5"]);
    assert_eq!((items(&edit["pods"]["startedBefore"]).len(), &edit["pods"]["readBy"]), (2, &json!(["envFrom"])));
    lab.owners("history deploy/web --field CACHE_TTL").exits(0).says("2 running Pods started before this");

    std::thread::sleep(Duration::from_secs(1));
    let [replaced, kept] = [0, 1].map(|position| text(&edit["pods"]["startedBefore"][position]));
    lab.kubectl(&format!("delete pod {replaced}"));
    start_pods(&lab, 1);
    lab.owners("history")
        .says(&format!("1 of 2 running Pods started before this, and read it only at start (envFrom): {kept}."));

    let of_pod = related(&history(&format!("pod/{kept}")), "ConfigMap", "shop");
    assert_eq!(
        of_pod["history"][0]["pods"],
        json!({"startedBefore": [kept], "startedAfter": 0, "readBy": ["envFrom"]})
    );

    lab.kubectl("delete cm/shop");
    assert_eq!(related(&history("deploy/web"), "ConfigMap", "shop")["history"][0]["deleted"], true);
    lab.owners("history deploy/web").says("It reads configmap/shop, which does not exist.");

    lab.kubectl("delete svc/web svc/other hpa/web");
    let web = history("deploy/web");
    assert_eq!(column(&web["related"], "name"), ["shop", "web", "web"], "the other Service selects other Pods");
    for kind in ["Service", "HorizontalPodAutoscaler"] {
        assert_eq!(related(&web, kind, "web")["history"][0]["deleted"], true);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn only_what_a_pod_read_at_its_start_can_be_stale() {
    let lab = Lab::new("timeline-stale");
    let variable = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "read"}}});
    let mounts = json!([{"name": "whole", "mountPath": "/a"}, {"name": "file", "mountPath": "/b", "subPath": "read"}]);
    let mut web = deployment("web", json!({}), json!({"env": [variable], "volumeMounts": mounts}));
    let volume = |name: &str| json!({"name": name, "configMap": {"name": name}});
    web["spec"]["template"]["spec"]["volumes"] = json!([volume("whole"), volume("file")]);

    let data = json!({"read": "hunter1-password", "unread": "1"});
    [config_map("whole", json!({"read": "1"})), config_map("file", json!({"read": "1"})), secret("login", data), web]
        .iter()
        .for_each(|manifest| lab.csa(manifest));
    start_pods(&lab, 1);
    patch(&lab, "cm whole file", json!({"data": {"read": "2"}}));
    patch(&lab, "secret/login", json!({"stringData": {"unread": "2"}}));

    let read_by = |kind, name| {
        let web =
            lab.owners("history deploy/web -o json").exits(0).never_says("hunter").never_says("aHVudGVy").object();
        related(&web, kind, name)["history"][0]["pods"]["readBy"].take()
    };
    assert_eq!(read_by("ConfigMap", "file"), json!(["subPath"]));
    assert_eq!([read_by("ConfigMap", "whole"), read_by("Secret", "login")], [Value::Null, Value::Null]);
    patch(&lab, "secret/login", json!({"stringData": {"read": "hunter2-password"}}));
    assert_eq!(read_by("Secret", "login"), json!(["env"]));

    lab.grant("get,list", "deployments,replicasets,configmaps");
    lab.owners("history --context viewer").exits(2).says("statefulsets.apps").says("configmap/file");
    lab.owners("history deploy/web --context viewer").exits(0).says("Its Secrets were not read").says("configmap/file");
}
