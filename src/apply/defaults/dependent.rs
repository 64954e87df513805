//! The defaults of a built-in struct that depend on its other fields or on its parent, so that a table cannot hold
//! them. For example, `imagePullPolicy` depends on the image's tag.
//!
//! Mirrors the `SetDefaults_*` functions of kubernetes/kubernetes v1.34, such as `SetDefaults_Container`,
//! `SetDefaults_Volume` and `SetDefaults_Service` in `pkg/apis/core/v1`. We cover the common structs only, and do not
//! look at feature gates.

use serde_json::{Map, Value, json};

use super::observed;
use crate::model::schema::Type;

pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The dependent defaults of the struct `this`. A null means that the field has no default, given the other fields.
pub fn defaults(ty: Type, this: &Value) -> Map<String, Value> {
    let defaults = match ty.name().unwrap_or_default() {
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" => {
            json!({"rollingUpdate": default_if(is_rolling(this), json!({}))})
        }
        // Unlike a Deployment, a StatefulSet that sets `type` does not get `rollingUpdate` added.
        "StatefulSetUpdateStrategy" => {
            let is_defaulted = this["type"].is_null() || (is_rolling(this) && this["rollingUpdate"].is_object());
            json!({"rollingUpdate": default_if(is_defaulted, json!({}))})
        }
        "PodSpec" => service_account(this),
        "Container" | "EphemeralContainer" => json!({"imagePullPolicy": pull_policy(&this["image"])}),
        "ImageVolumeSource" => json!({"pullPolicy": pull_policy(&this["reference"])}),
        "Volume" => json!({"emptyDir": default_if(has_no_source(this), json!({}))}),
        // These matter where the claim is a StatefulSet's volume claim template.
        "PersistentVolumeClaim" => json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}),
        "Namespace" => json!({"spec": {}}),
        "NamespaceSpec" => json!({"finalizers": ["kubernetes"]}),
        "ServiceSpec" => service(this),
        "ServicePort" => json!({"targetPort": this["port"]}),
        "NetworkPolicySpec" => json!({"policyTypes": policy_types(this)}),
        "Subject" if ty.declares("apiGroup") => {
            json!({"apiGroup": default_if(this["kind"] != "ServiceAccount", json!("rbac.authorization.k8s.io"))})
        }
        "CustomResourceDefinitionNames" => resource_names(this),
        _ => return Map::new(),
    };

    match defaults {
        Value::Object(defaults) => defaults,
        _ => Map::new(),
    }
}

/// Makes the server's other changes to a struct: those that go beyond adding a missing field.
pub fn reconcile(ty: Type, this: &mut Value) {
    let Some(fields) = this.as_object_mut() else { return };

    match ty.name().unwrap_or_default() {
        // The current spelling wins over the deprecated one.
        "PodSpec" if fields.contains_key("serviceAccountName") => _ = fields.remove("serviceAccount"),
        "ServiceSpec" if fields.get("sessionAffinity").is_none_or(|affinity| affinity == "None") => {
            fields.remove("sessionAffinityConfig");
        }
        "HorizontalPodAutoscalerBehavior" => complete_scaling_rules(fields, ty),
        _ => {}
    }
}

/// Returns `default` if the condition holds, and otherwise null, for "no default".
fn default_if(condition: bool, default: Value) -> Value {
    if condition { default } else { Value::Null }
}

fn is_rolling(strategy: &Value) -> bool {
    strategy["type"].as_str().is_none_or(|name| name == "RollingUpdate")
}

fn has_no_source(volume: &Value) -> bool {
    volume.as_object().is_some_and(|fields| fields.keys().all(|name| name == "name"))
}

/// The server copies `serviceAccountName` and the deprecated `serviceAccount` to each other. So dropping one of them
/// from a manifest removes nothing.
fn service_account(spec: &Value) -> Value {
    match spec.get("serviceAccountName") {
        Some(name) => json!({"serviceAccount": name}),
        None => json!({"serviceAccount": spec["serviceAccount"], "serviceAccountName": spec["serviceAccount"]}),
    }
}

fn pull_policy(image: &Value) -> &'static str {
    let Some(image) = image.as_str() else { return "IfNotPresent" };
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);

    match tag {
        Some("latest") => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn service(spec: &Value) -> Value {
    let service_type = spec["type"].as_str().unwrap_or("ClusterIP");
    let affinity_config = json!({"clientIP": {"timeoutSeconds": 10800}});

    json!({
        "internalTrafficPolicy": default_if(service_type != "ExternalName", json!("Cluster")),
        "externalTrafficPolicy": default_if(is_externally_accessible(spec), json!("Cluster")),
        "allocateLoadBalancerNodePorts": default_if(service_type == "LoadBalancer", json!(true)),
        "sessionAffinityConfig": default_if(spec["sessionAffinity"] == "ClientIP", affinity_config),
    })
}

pub fn is_externally_accessible(service_spec: &Value) -> bool {
    match service_spec["type"].as_str() {
        Some("NodePort" | "LoadBalancer") => true,
        Some("ExternalName") => false,
        _ => service_spec["externalIPs"].is_array(),
    }
}

fn policy_types(spec: &Value) -> Value {
    if spec["egress"].is_array() { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) }
}

fn resource_names(names: &Value) -> Value {
    let kind = names["kind"].as_str();
    json!({"singular": kind.map(str::to_lowercase), "listKind": kind.map(|kind| format!("{kind}List"))})
}

/// Scaling up and scaling down share a Go type, but each has defaults of its own.
fn complete_scaling_rules(behavior: &mut Map<String, Value>, ty: Type) {
    for (direction, defaults) in observed(ty).into_iter().flat_map(|known| &known.defaults) {
        let Some(Value::Object(rules)) = behavior.get_mut(direction) else { continue };

        for (name, default) in defaults.as_object().into_iter().flatten() {
            rules.entry(name).or_insert_with(|| default.clone());
        }
    }
}
