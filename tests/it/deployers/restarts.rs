//! `restarts` in a plan, beside what the real controllers then do to the Pods.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::deployment;
use crate::support::{eventually, text};

const NODE: &str = "restarts";

/// No kubelet makes a Pod ready here, so each workload has a strategy that does not wait for that.
fn workload(kind: &str, name: &str) -> Value {
    let spec = match kind {
        "Deployment" => json!({"replicas": 2, "strategy": {"type": "Recreate"}}),
        "StatefulSet" => {
            json!({"replicas": 2, "podManagementPolicy": "Parallel", "updateStrategy": {"type": "RollingUpdate"}})
        }
        _ => json!({}),
    };
    let mut workload = deployment(name, spec, json!({"resources": {"requests": {"cpu": "500m"}}}));
    workload["kind"] = kind.into();
    workload["spec"]["template"]["spec"]["nodeSelector"] = json!({NODE: "yes"});
    workload["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    workload
}

/// The UIDs of a workload's Pods, once its controllers have acted on its last change.
fn settled_pods(case: &Case, workload: &Value) -> BTreeSet<String> {
    let selector = format!("app%3D{}", text(&workload["metadata"]["name"]));
    let list = |version, kind| case.api.list(&json!({"apiVersion": version, "kind": kind}), &selector);
    let is_settled = |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];

    eventually("the controllers have acted", || {
        is_settled(&case.api.get(workload).unwrap()) && list("apps/v1", "ReplicaSet").iter().all(is_settled)
    });
    list("v1", "Pod").iter().map(|pod| text(&pod["metadata"]["uid"])).collect()
}

fn with(mut manifest: Value, spec: &Value) -> Value {
    fn merge(target: &mut Value, patch: &Value) {
        match patch.as_object() {
            Some(fields) => fields.iter().for_each(|(name, value)| merge(&mut target[name], value)),
            None => *target = patch.clone(),
        }
    }
    merge(&mut manifest["spec"], spec);
    manifest
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_restarts_exactly_when_the_controller_replaces_pods() {
    let case = Case::new("restarts");
    let metadata = json!({"name": NODE, "labels": {NODE: "yes"}});
    let taints = json!([{"key": NODE, "effect": "NoSchedule"}]);
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}});
    case.api.ensure(&node);

    let container = |cpu: &str, more: Value| {
        let mut app = json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}});
        app.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"template": {"spec": {"containers": [app]}}})
    };
    let new_image = || container("500m", json!({"image": "app:2"}));
    let new_image_and = |spec: Value| with(json!({"spec": new_image()}), &spec)["spec"].take();
    let partition =
        |first: u8| json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": first}}});
    let on_delete = || json!({"updateStrategy": {"type": "OnDelete"}});

    // Each step changes the spec further, and says whether Pods are replaced.
    let stories = [
        (
            "Deployment",
            vec![(json!({"minReadySeconds": 1}), false), (json!({"replicas": 3}), false), (new_image(), true)],
        ),
        ("Deployment", vec![(json!({"template": {"metadata": {"annotations": {"a": "1"}}}}), true)]),
        ("Deployment", vec![(container("0.5", json!({"imagePullPolicy": "IfNotPresent"})), false)]),
        ("Deployment", vec![(container("500m", json!({"securityContext": {}})), true)]),
        ("Deployment", vec![(new_image_and(json!({"paused": true})), false), (json!({"paused": false}), true)]),
        ("Deployment", vec![(json!({"paused": true}), false), (json!({"paused": false}), false)]),
        ("Deployment", vec![(new_image_and(json!({"replicas": 0})), false), (json!({"replicas": 1}), false)]),
        ("StatefulSet", vec![(new_image(), true)]),
        ("StatefulSet", vec![(new_image_and(partition(2)), false), (partition(1), true)]),
        ("StatefulSet", vec![(new_image_and(on_delete()), false), (partition(0), true)]),
        ("DaemonSet", vec![(json!({"minReadySeconds": 1}), false), (new_image(), true)]),
        ("DaemonSet", vec![(new_image_and(on_delete()), false)]),
    ];

    for (number, (kind, steps)) in stories.into_iter().enumerate() {
        let mut manifest = workload(kind, &format!("web-{number}"));
        case.api.force_apply("kubectl", &manifest).unwrap();
        let wanted = manifest["spec"]["replicas"].as_u64().unwrap_or(1) as usize;
        eventually("the Pods exist", || settled_pods(&case, &manifest).len() == wanted);

        for (change, restarts) in steps {
            let before = settled_pods(&case, &manifest);
            manifest = with(manifest, &change);
            case.write("saved.json", case.api.get(&manifest).unwrap().to_string());
            for flags in ["", "-i saved.json"] {
                let plan = case.ask(&format!("plan -f - {flags}"), std::slice::from_ref(&manifest));
                let expected = if restarts { json!(true) } else { Value::Null };
                plan.has(&format!("restarts after {change}"), &plan.object["plan"]["restarts"], &expected);

                let cause = if change.get("template").is_some() { "template" } else { "resumed" };
                let expected = if restarts { json!(cause) } else { Value::Null };
                plan.has(&format!("the cause after {change}"), &plan.object["plan"]["restartCause"], &expected);
            }

            case.api.force_apply("kubectl", &manifest).unwrap();
            eventually(&format!("{kind} after {change}: Pods are replaced: {restarts}"), || {
                let after = settled_pods(&case, &manifest);
                let are_replaced = !before.is_subset(&after) && !after.is_subset(&before);
                are_replaced == restarts && after.is_empty() == (manifest["spec"]["replicas"] == 0)
            });
        }
        case.api.delete(&manifest);
    }
    case.api.delete(&node);
}
