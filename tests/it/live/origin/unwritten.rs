//! Values that the server, admission or an autoscaler put there.

use serde_json::json;

use super::*;
use crate::support::api::Api;
use crate::support::lab::{config_map, deployment};

#[test]
#[ignore = "live: run scripts/test"]
fn defaults_allocations_and_admission_are_told_apart() {
    let lab = Lab::new("origin-unwritten");
    lab.csa(&yaml(
        "{apiVersion: v1, kind: LimitRange, metadata: {name: caps},
          spec: {limits: [{type: Container, default: {cpu: 500m, memory: 1Gi}}]}}",
    ));
    lab.ssa(
        "ci",
        &yaml("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}"),
    );
    lab.ssa("ci", &deployment("web", json!({}), json!({"resources": {"limits": {"memory": "1Gi"}}})));
    let pod = pod_running(&lab, "app:1");

    let table = [
        ("service/web", "clusterIP", "allocated: unwritten"),
        ("service/web", "ipFamilies", "allocated: unwritten"),
        ("service/web", "nodePort", "allocated: unwritten"),
        ("service/web", "sessionAffinity", "default: unwritten"),
        ("deploy/web", "maxSurge", "default: unwritten"),
        (&pod, "limits.cpu", "LimitRange: unwritten"),
        (&pod, "limits.memory", "ReplicaSet Deployment: declared"),
        (&pod, "requests.memory", "default: unwritten"),
        (&pod, "enableServiceLinks", "default: unwritten"),
        (&pod, "tolerations", "default-tolerations: unwritten"),
        (&pod, "mountPath", "token-volume: unwritten"),
        (&pod, "projected.defaultMode", "token-volume: unwritten"),
        (&pod, "serviceAccountName", "service-account: unwritten"),
        (&pod, "priority", "priority: unwritten"),
    ];
    for (object, path, expected) in table {
        assert_eq!(trail(&why(&lab, &format!("{object} {path}"))), expected, "{object} {path}");
    }
    assert_same_from_dump(&lab, "pod,limitrange", &format!("{pod} limits.cpu"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_audit_log_names_the_webhook() {
    let lab = Lab::new("origin-webhook");
    let patch = json!([{"op": "add", "path": "/data", "value": {"sent": "changed", "added": "1"}}]);
    lab.webhook("configmaps", move |_| json!({"allowed": true, "patch": patch}));
    lab.csa(&config_map("settings", json!({"sent": "as is"})));

    assert_eq!(trail(&why(&lab, "cm/settings added")), ": unknown");
    assert_eq!(trail(&why(&lab, "cm/settings sent")), "unknown: unwritten");
    for key in ["added", "sent"] {
        let field = why(&lab, &format!("cm/settings {key} --audit-log {}/audit.log", lab.cluster.display()));
        assert_eq!(
            (&field["origin"][0]["webhook"], &field["origin"][0]["guess"]),
            (&json!("test.example.com"), &json!(true))
        );
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn replicas_lead_to_the_autoscaler_and_its_scaled_object() {
    let lab = Lab::new("origin-scaled");
    let web = deployment("web", json!({}), json!({}));
    lab.ssa("ci", &web);
    define(&lab, "keda.sh/v1alpha1", "ScaledObject", "scaledobjects");
    lab.csa(&yaml("{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: queue}, spec: {scaleTargetRef: {name: web}}}"));
    Api::of(&lab).scale("keda", &web, 2).unwrap();
    assert_eq!(trail(&why(&lab, "deploy/web .spec.replicas")), "ScaledObject: autoscaled");

    lab.kubectl("autoscale deploy/web --max 3");
    assert_eq!(trail(&why(&lab, "deploy/web .spec.replicas")), "HorizontalPodAutoscaler: autoscaled");

    let uid = lab.get("scaledobject/queue")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "queue", "uid": uid, "controller": true});
    lab.kubectl(&format!("patch hpa/web -p '{}'", json!({"metadata": {"ownerReferences": [owner]}})));
    let replicas = why(&lab, "deploy/web .spec.replicas");
    assert_eq!(trail(&replicas), "HorizontalPodAutoscaler ScaledObject: autoscaled");
    assert!(closing(&replicas).ends_with("of ScaledObject origin-scaled/queue."));
    assert_same_from_dump(&lab, "deploy,horizontalpodautoscalers.v1.autoscaling", "deploy/web .spec.replicas");

    lab.kubectl("patch deploy/web -p '{\"spec\":{\"replicas\":3}}'");
    let edited = why(&lab, "deploy/web .spec.replicas");
    assert_eq!((trail(&edited), closing(&edited)), (": hand-edit".into(), closing(&replicas)));
}
