//! Hand edits to any kind, with no audit log: from the baseline, from managedFields and from Kubernetes Events.

use super::*;

/// A release with an object of each of the usual kinds.
pub fn shop(image: &str) -> Vec<Value> {
    let mut web =
        workload("Deployment", "web", json!({"image": image, "envFrom": [{"configMapRef": {"name": "shop"}}]}));
    web["spec"]["replicas"] = 2.into();
    let others = [
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}",
        "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
          spec: {maxReplicas: 10, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}",
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: shop},
          spec: {podSelector: {matchLabels: {app: web}}}}",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: shop},
          rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}",
    ];
    let settings = config_map("shop", json!({"CACHE_TTL": "60", "REGION": "eu"}));
    [web, settings].into_iter().chain(others.map(yaml)).collect()
}

pub fn patch(lab: &Lab, target: &str, body: Value) {
    lab.kubectl(&format!("patch {target} --type merge -p '{body}'"));
}

/// The events of one object in the JSON of a timeline.
#[track_caller]
pub fn events_of<'d>(document: &'d Value, kind: &str, name: &str) -> &'d [Value] {
    let found = items(&document["objects"]).iter().find(|object| object["kind"] == kind && object["name"] == name);
    items(&found.unwrap_or_else(|| panic!("no {kind} {name} in {document:#}"))["history"])
}

#[track_caller]
fn with_change<'e>(events: &'e [Value], change: &str) -> &'e Value {
    let found = events.iter().find(|event| changes(event).iter().any(|own| own == change));
    found.unwrap_or_else(|| panic!("no `{change}` in {events:#?}"))
}

#[test]
#[ignore = "live: run scripts/test"]
fn hand_edits_to_a_release_have_their_time_tool_and_values() {
    let lab = Lab::new("timeline-edits");
    lab.chart(&shop("app:1"));
    lab.helm(4, "install shop chart").exits(0);
    rest(&lab, "deploy/web");

    patch(&lab, "cm/shop", json!({"data": {"CACHE_TTL": "5"}}));
    lab.kubectl("set selector svc/web app=wbe");
    patch(&lab, "hpa/web", json!({"spec": {"maxReplicas": 6}}));
    write(&lab, "deploy/web", "scale TARGET --replicas 4");
    write(&lab, "deploy/web", "scale TARGET --replicas 0");

    let all = lab.owners("history -o json").exits(0).json();
    let edit = with_change(events_of(&all, "ConfigMap", "shop"), "changed .data.CACHE_TTL 60 5");
    let entries = lab.get("cm/shop")["metadata"]["managedFields"].take();
    let entry = items(&entries).iter().find(|entry| entry["manager"] == "kubectl-patch").unwrap();
    assert_eq!([&edit["time"], &edit["manager"]], [&entry["time"], &entry["manager"]]);
    assert_eq!(source(edit, "baseline").unwrap()["baseline"], "helm");
    assert_eq!(edit["beforeIsDeclared"], json!([".data.CACHE_TTL"]));

    with_change(events_of(&all, "Service", "web"), r#"changed .spec.selector {"app":"web"} {"app":"wbe"}"#);
    with_change(events_of(&all, "HorizontalPodAutoscaler", "web"), "changed .spec.maxReplicas 10 6");
    for scaling in ["changed .spec.replicas 2 4", "changed .spec.replicas 4 0"] {
        let event = with_change(events_of(&all, "Deployment", "web"), scaling);
        assert!(source(event, "event").is_some() && event["time"].is_string(), "{event}");
        assert_eq!(event["beforeIsDeclared"], Value::Null);
    }

    let kinds = column(&all["objects"], "kind");
    assert!(
        !kinds.iter().any(|kind| ["Pod", "ReplicaSet", "Endpoints", "EndpointSlice"].contains(&&**kind)),
        "{kinds:?}"
    );
    lab.owners("history cm/shop").says("other edits may lie between");
}

#[test]
#[ignore = "live: run scripts/test"]
fn whatever_drift_reports_history_shows() {
    let lab = Lab::new("timeline-drift");
    let widgets = lab.define_widgets(&["v1"]);
    let manifests = |name: &str| {
        let widget = json!({"apiVersion": format!("{widgets}/v1"), "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}});
        let mut web = workload("Deployment", name, json!({"env": [{"name": "A", "value": "1"}]}));
        web["spec"]["minReadySeconds"] = 5.into();
        [config_map(name, json!({"a": "1", "b": "1"})), secret(name, json!({"a": "1"})), widget, web]
    };

    for (name, major) in [("helm3", 3), ("helm4", 4)] {
        lab.chart(&manifests(name));
        lab.helm(major, &format!("install {name} chart")).exits(0);
    }
    manifests("client").iter().for_each(|manifest| lab.csa(manifest));
    manifests("server").iter().for_each(|manifest| lab.ssa("pipeline", manifest));

    let names = "helm3 helm4 client server";
    patch(&lab, &format!("cm {names}"), json!({"data": {"a": "2", "b": null, "c": "1"}}));
    patch(&lab, &format!("secret {names}"), json!({"stringData": {"a": "2"}}));
    patch(&lab, &format!("widgets.{widgets} {names}"), json!({"spec": {"size": 2}}));
    patch(&lab, &format!("deploy {names}"), json!({"spec": {"minReadySeconds": null}}));
    lab.kubectl(&format!("label cm {names} by=hand"));
    lab.kubectl(&format!("set env deploy {names} A- B=1"));
    lab.kubectl(&format!("scale deploy {names} --replicas 1"));
    // A paused Deployment makes no rollout, so only the baseline has this edit.
    lab.kubectl(&format!("rollout pause deploy {names}"));
    lab.kubectl(&format!("set image deploy {names} app=app:2"));

    let history = lab.owners("history -o json --show-secrets").exits(0).json();
    let drift = lab.owners("drift --all-kinds -o json --show-secrets").exits(1).json();
    let mut compared = 0;
    for object in items(&drift["objects"]) {
        for drifted in items(&object["drift"]["changes"]) {
            let events = events_of(&history, &text(&object["kind"]), &text(&object["name"]));
            let mut shown = events.iter().flat_map(|event| items(&event["changes"]));
            let is_it = |change: &Value| change["path"] == drifted["path"] && change["after"] == drifted["live"];
            assert!(shown.any(is_it), "{drifted} is not in {events:#?}");
            compared += 1;
        }
    }
    assert!(compared >= 40, "{compared} in {drift:#}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_nothing_deploys_has_its_creation_and_its_new_values() {
    let lab = Lab::new("timeline-undeclared");
    lab.kubectl("create configmap notes --from-literal a=1 --from-literal b=1");
    patch(&lab, "cm/notes", json!({"data": {"a": "2"}}));

    let history = events(&lab, "cm/notes");
    let creation = with_change(&history, "added .data.b null 1");
    assert_eq!([&creation["created"], &creation["handMade"]], [true, true]);
    let edit = with_change(&history, "changed .data.a null 2");
    assert_eq!((&edit["manager"], source(edit, "baseline")), (&json!("kubectl-patch"), None));
}

#[test]
#[ignore = "live: run scripts/test"]
fn two_people_with_one_tool_are_not_taken_for_each_other() {
    let lab = Lab::new("timeline-one-tool");
    lab.csa(&config_map("settings", json!({"a": "1", "b": "1", "c": "1"})));
    patch(&lab, "cm/settings --context alice", json!({"data": {"a": "2"}}));
    patch(&lab, "cm/settings --context bob", json!({"data": {"b": "2", "c": null}}));
    lab.kubectl("label cm/settings by=hand --context alice");
    std::thread::sleep(Duration::from_secs(1));
    lab.kubectl("create configmap later");

    let history = events(&lab, &format!("cm/settings {}", log_flag(&lab)));
    for change in ["changed .data.a 1 2", "changed .data.b 1 2", "removed .data.c 1 null"] {
        let event = with_change(&history, change);
        assert_eq!(event["user"], Value::Null, "{event}");
        assert!(named(event).contains(&"alice".into()) && named(event).contains(&"bob".into()), "{event}");
    }
    assert_eq!(with_change(&history, "added .metadata.labels.by null hand")["user"], "alice");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_old_scaling_is_not_in_every_window() {
    let lab = Lab::new("timeline-old-scaling");
    for kind in ["Deployment", "StatefulSet"] {
        let target = format!("{kind}/web");
        lab.csa(&workload(kind, "web", json!({})));
        await_controller(&lab, &target);
        lab.kubectl(&format!("scale {target} --replicas 1"));
        await_controller(&lab, &target);
    }
    lab.kubectl("delete events --all");

    let mut later = Home::new();
    later.set("KUBECONFIG", lab.path("kubeconfig"));
    later.set("KUBECTL_OWNERS_NOW", (jiff::Timestamp::now() + Duration::from_secs(86_400)).to_string());
    assert_eq!(later.owners("history -o json").exits(0).json()["objects"], json!([]));

    let all = later.owners("history --since 2d -o json").exits(0).json();
    for kind in ["Deployment", "StatefulSet"] {
        let scaling = with_change(events_of(&all, kind, "web"), "changed .spec.replicas 0 1");
        assert!(scaling["time"].is_null() && scaling["earliest"].is_string() && scaling["latest"].is_string());
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_autoscalers_scaling_is_no_persons() {
    let lab = Lab::new("timeline-autoscaler");
    lab.csa(&deployment("web", json!({"replicas": 3}), json!({})));
    rest(&lab, "deploy/web");
    // An autoscaler needs no metrics to enforce its maximum.
    lab.kubectl("autoscale deploy/web --max 2");
    eventually("both controllers have recorded it", || {
        let recorded = lab.kubectl("get events");
        recorded.contains("New size: 2") && recorded.contains("Scaled down")
    });

    with_change(&events(&lab, "deploy/web"), "changed .spec.replicas 3 2");
    lab.owners("history").says("scaled by its autoscaler").says("It was made by hand, and nothing deploys it.");
    lab.owners("history --people").exits(0).never_says(".spec.replicas");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_apply_that_holds_only_the_key_of_an_item_is_an_event() {
    let lab = Lab::new("timeline-key-only");
    lab.ssa("gitops", &yaml("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"));

    let timeline = lab.owners("history -o json").exits(0).json();
    assert_eq!(events_of(&timeline, "Service", "web")[0]["created"], true);
}
