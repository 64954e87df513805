//! The Kubernetes objects that the inputs are made of.

use serde_json::{Value, json};

pub fn config_map(name: &str, keys: usize) -> Value {
    let data: Value = (0..keys).map(|key| (format!("key-{key}"), format!("the value of key {key}"))).collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// The fields of a map whose keys are `PREFIX-0` and so on.
pub fn key_fields(prefix: &str, keys: usize) -> Value {
    (0..keys).map(|key| (format!("f:{prefix}-{key}"), json!({}))).collect()
}

/// With one container, `app`, which has variables named `VARIABLE_0` and so on.
pub fn deployment(name: &str, variables: usize) -> Value {
    let variable = |number| json!({"name": format!("VARIABLE_{number}"), "value": "value"});
    let container = json!({
        "name": "app", "image": "app:1", "ports": [{"containerPort": 8080}],
        "env": (0..variables).map(variable).collect::<Value>(),
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
    });
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": spec})
}

/// The fields of a Deployment, given those of its container.
pub fn container_fields(fields: Value) -> Value {
    json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"app\"}": fields}}}}})
}

pub fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

/// An HPA in `autoscaling/v1`, which is not the preferred version.
pub fn old_autoscaler(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50});
    json!({"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": spec})
}

pub fn in_namespace(mut object: Value, namespace: &str) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// As if client-side applied, with `fields` as its one entry, so that drift has its work too.
pub fn client_side_applied(mut object: Value, mut fields: Value) -> Value {
    fields["f:metadata"] = json!({"f:annotations": {"f:kubectl.kubernetes.io/last-applied-configuration": {}}});
    object["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": object.to_string()});
    with_entry(object, "kubectl-client-side-apply", "Update", fields)
}

/// As if `gitops` had applied it at [`APPLY_TIME`].
pub fn server_side_applied(object: Value, fields: Value) -> Value {
    let mut object = with_entry(object, "gitops", "Apply", fields);
    object["metadata"]["managedFields"][0]["time"] = APPLY_TIME.into();
    object
}

const APPLY_TIME: &str = "2026-01-01T12:00:00Z";

fn with_entry(mut object: Value, manager: &str, operation: &str, fields: Value) -> Value {
    let entry =
        json!({"manager": manager, "operation": operation, "apiVersion": object["apiVersion"], "fieldsV1": fields});
    object["metadata"]["managedFields"] = json!([entry]);
    object
}

/// The audit event, without bodies, of `user` applying an object of the core group as `gitops` at [`APPLY_TIME`].
pub fn audit_event(user: &str, resource: &str, namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Event", "stage": "ResponseComplete", "verb": "patch",
        "requestURI": format!("/api/v1/namespaces/{namespace}/{resource}/{name}?fieldManager=gitops"),
        "user": {"username": user}, "userAgent": "kubectl/v1.34.3", "responseStatus": {"code": 200},
        "objectRef": {"apiVersion": "v1", "resource": resource, "namespace": namespace, "name": name},
        "requestReceivedTimestamp": APPLY_TIME, "stageTimestamp": APPLY_TIME,
    })
}
