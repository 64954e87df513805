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

    lab.kubectl("autoscale deploy/web --min 3 --max 5");
    lab.kubectl("wait hpa/web --for 'jsonpath={.status.desiredReplicas}=3' --timeout 90s");
    assert_eq!(trail(&why(&lab, "deploy/web .spec.replicas")), "HorizontalPodAutoscaler: autoscaled");

    let uid = lab.get("scaledobject/queue")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "queue", "uid": uid, "controller": true});
    lab.kubectl(&format!("patch hpa/web -p '{}'", json!({"metadata": {"ownerReferences": [owner]}})));
    let replicas = why(&lab, "deploy/web .spec.replicas");
    assert_eq!(trail(&replicas), "HorizontalPodAutoscaler ScaledObject: autoscaled");
    assert!(closing(&replicas).ends_with("of ScaledObject origin-scaled/queue."));
    assert_same_from_dump(&lab, "deploy,horizontalpodautoscalers.v1.autoscaling", "deploy/web .spec.replicas");

    lab.kubectl("patch deploy/web -p '{\"spec\":{\"replicas\":4}}'");
    let edited = why(&lab, "deploy/web .spec.replicas");
    assert_eq!((trail(&edited), closing(&edited)), (": hand-edit".into(), closing(&replicas)));
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_autoscaler_is_not_credited_with_a_count_that_it_has_not_written() {
    let lab = Lab::new("origin-unscaled");
    let web = deployment("web", json!({"replicas": 2}), json!({}));
    lab.csa(&web);
    lab.kubectl("autoscale deploy/web --max 3");

    let declared = why(&lab, "deploy/web .spec.replicas");
    assert_eq!(trail(&declared), ": declared");
    assert!(closing(&declared).ends_with("of HorizontalPodAutoscaler origin-unscaled/web."));

    Api::of(&lab).scale("kube-controller-manager", &web, 3).unwrap();
    let scaled = why(&lab, "deploy/web .spec.replicas");
    assert_eq!(trail(&scaled), "HorizontalPodAutoscaler: autoscaled");
    assert_eq!(scaled["origin"][0].get("guess"), None);

    lab.ssa("ci", &deployment("unowned", json!({}), json!({})));
    lab.kubectl("autoscale deploy/unowned --max 3");
    lab.kubectl("scale deploy/unowned --replicas 2");
    assert_eq!(trail(&why(&lab, "deploy/unowned .spec.replicas")), ": unknown");

    // The real controller raises a count to its minimum without metrics.
    lab.kubectl("patch hpa/unowned -p '{\"spec\":{\"minReplicas\":3}}'");
    lab.kubectl("wait hpa/unowned --for 'jsonpath={.status.desiredReplicas}=3' --timeout 90s");
    let raised = why(&lab, "deploy/unowned .spec.replicas");
    assert_eq!(trail(&raised), "HorizontalPodAutoscaler: autoscaled");
    assert_eq!(raised["origin"][0]["guess"], true);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_count_of_zero_is_not_the_autoscalers() {
    let lab = Lab::new("origin-zero");
    let web = deployment("web", json!({}), json!({}));
    lab.ssa("ci", &web);
    lab.kubectl("autoscale deploy/web --max 3");
    Api::of(&lab).scale("kube-controller-manager", &web, 2).unwrap();
    lab.kubectl("scale deploy/web --replicas 0 --context bob");
    lab.settle("web");

    let replicas = why(&lab, &format!("deploy/web .spec.replicas --audit-log {}/audit.log", lab.cluster.display()));
    assert_eq!((trail(&replicas), &replicas["user"]), (": unknown".into(), &json!("bob")));
    lab.owners("why deploy/web .spec.replicas").says("HPA web did not set it").never_says("HPA web sets");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_service_account_or_a_runtime_class_adds_is_no_webhooks() {
    let lab = Lab::new("origin-built-in");
    lab.csa(&yaml("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: pull}]}"));
    lab.csa(&yaml(
        "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: origin-built-in}, handler: sandbox,
          overhead: {podFixed: {cpu: 100m}},
          scheduling: {nodeSelector: {sandbox: 'yes'}, tolerations: [{key: sandbox, operator: Exists}]}}",
    ));

    let own = json!({"nodeSelector": {"zone": "a"}, "tolerations": [{"key": "spot", "operator": "Exists"}]});
    let [bare, merged] = [("bare", json!({})), ("merged", own)].map(|(name, mut spec)| {
        let image = format!("{name}:1");
        spec["serviceAccountName"] = "app".into();
        spec["runtimeClassName"] = "origin-built-in".into();
        spec["containers"] = json!([{"name": "app", "image": image}]);

        let mut manifest = deployment(name, json!({}), json!({}));
        manifest["spec"]["template"]["spec"] = spec;
        lab.csa(&manifest);
        pod_running(&lab, &image)
    });

    let table = [
        (&bare, "imagePullSecrets", "ServiceAccount: unwritten"),
        (&bare, "overhead.cpu", "RuntimeClass: unwritten"),
        (&bare, "nodeSelector", "RuntimeClass: unwritten"),
        (&bare, "tolerations", "RuntimeClass: unwritten"),
        (&merged, "nodeSelector", "RuntimeClass ReplicaSet Deployment: declared"),
        (&merged, "tolerations", "default-tolerations RuntimeClass ReplicaSet Deployment: declared"),
    ];
    for (pod, path, expected) in table {
        let field = why(&lab, &format!("{pod} {path}"));
        assert_eq!((trail(&field).as_str(), &field["origin"][0]["guess"]), (expected, &Value::Null), "{pod} {path}");
    }
}
