//! What the server does to a value on its own: the defaults it adds and the zero values it drops.
//!
//! OpenAPI publishes few defaults of built-in kinds and does not say which fields are pointers, so
//! those of the common kinds are listed here.

use serde_json::{Map, Value, json};

use crate::model::schema::Type;
use crate::model::value;

/// Fields that are pointers in Go, so that `false`, `0` and `""` are stored and mean something.
const KEEP_ZERO: &[&str] = &[
    "activeDeadlineSeconds",
    "allocateLoadBalancerNodePorts",
    "allowPrivilegeEscalation",
    "allowVolumeExpansion",
    "attachRequired",
    "automountServiceAccountToken",
    "backoffLimit",
    "blockOwnerDeletion",
    "completions",
    "controller",
    "defaultMode",
    "enableServiceLinks",
    "failedJobsHistoryLimit",
    "fsGroup",
    "hostProcess",
    "hostUsers",
    "immutable",
    "manualSelector",
    "maxSurge",
    "maxUnavailable",
    "minAvailable",
    "optional",
    "parallelism",
    "partition",
    "podInfoOnMount",
    "privileged",
    "readOnlyRootFilesystem",
    "replicas",
    "revisionHistoryLimit",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "setHostnameAsFQDN",
    "shareProcessNamespace",
    "stabilizationWindowSeconds",
    "startingDeadlineSeconds",
    "successfulJobsHistoryLimit",
    "suspend",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
    "ttlSecondsAfterFinished",
];

/// Whether writing `value` for field `name` of `parent` is the same as leaving the field out.
pub fn means_unset(parent: Type, name: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        _ if !value::is_zero(value) || !parent.is_native() || !parent.declares(name) => false,
        // An empty struct, such as `emptyDir: {}`, is stored.
        Value::Object(_) => name == "metadata" || parent.field(name).is_free_form_map(),
        Value::Array(_) => true,
        _ => {
            !KEEP_ZERO.contains(&name)
                && (parent.name(), name) != (Some("PersistentVolumeClaimSpec"), "storageClassName")
        }
    }
}

/// Whether `value` is what field `name` would hold had nobody set it.
pub fn is_default(parent: Type, siblings: &Value, name: &str, value: &Value) -> bool {
    let listed = parent.name().map(|struct_name| built_in(struct_name, siblings)).unwrap_or_default();
    let Some(default) = listed.get(name).or_else(|| parent.defaults()?.get(name)) else { return false };
    let mut default = default.clone();
    fill(&mut default, parent.field(name));
    value::same(&default, value)
}

/// Adds the known defaults throughout `value`.
pub fn fill(value: &mut Value, ty: Type) {
    let listed = ty.name().map(|struct_name| built_in(struct_name, value));
    match value {
        Value::Object(fields) => {
            let published = ty.defaults().into_iter().flatten().filter(|(_, v)| !(ty.is_native() && value::is_zero(v)));
            for (name, default) in listed.iter().filter_map(Value::as_object).flatten().chain(published) {
                fields.entry(name).or_insert_with(|| default.clone());
            }
            fields.iter_mut().for_each(|(name, child)| fill(child, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, ty.item())),
        _ => {}
    }
}

/// Removes, throughout `value`, what [`means_unset`].
pub fn drop_unset(value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => fields.retain(|name, child| {
            drop_unset(child, ty.field(name));
            !means_unset(ty, name, child)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_unset(item, ty.item())),
        _ => {}
    }
}

/// The defaults of one Go struct. Some depend on its other fields.
fn built_in(struct_name: &str, this: &Value) -> Value {
    let rolling = |settings: Value| match this["type"].as_str() {
        None | Some("RollingUpdate") => json!({"type": "RollingUpdate", "rollingUpdate": settings}),
        Some(_) => Value::Null,
    };
    match struct_name {
        "DeploymentSpec" => {
            json!({"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600, "strategy": {}})
        }
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" => rolling(json!({})),
        "RollingUpdateDeployment" => json!({"maxSurge": "25%", "maxUnavailable": "25%"}),
        "RollingUpdateDaemonSet" => json!({"maxSurge": 0, "maxUnavailable": 1}),
        "DaemonSetSpec" => json!({"revisionHistoryLimit": 10, "updateStrategy": {}}),
        "StatefulSetSpec" => json!({
            "replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady", "updateStrategy": {},
            "persistentVolumeClaimRetentionPolicy": {},
        }),
        "RollingUpdateStatefulSetStrategy" => json!({"partition": 0}),
        "StatefulSetUpdateStrategy" => rolling(json!({"partition": 0})),
        "StatefulSetPersistentVolumeClaimRetentionPolicy" => json!({"whenDeleted": "Retain", "whenScaled": "Retain"}),
        "ReplicaSetSpec" | "ReplicationControllerSpec" => json!({"replicas": 1}),
        "CronJobSpec" => json!({
            "concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1,
        }),
        "HorizontalPodAutoscalerSpec" => json!({"minReplicas": 1}),
        "PodSpec" => {
            let mut defaults = json!({
                "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
                "securityContext": {}, "terminationGracePeriodSeconds": 30,
            });
            // The server keeps the deprecated spelling and the current one equal.
            if let Some(account) = this.get("serviceAccountName").or(this.get("serviceAccount")) {
                defaults["serviceAccount"] = account.clone();
                if this.get("serviceAccountName").is_none() {
                    defaults["serviceAccountName"] = account.clone();
                }
            }
            defaults
        }
        "Container" | "EphemeralContainer" => json!({
            "imagePullPolicy": pull_policy(this["image"].as_str().unwrap_or_default()), "resources": {},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        }),
        "Probe" => json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}),
        "HTTPGetAction" => json!({"path": "/", "scheme": "HTTP"}),
        "ObjectFieldSelector" => json!({"apiVersion": "v1"}),
        "ResourceFieldSelector" => json!({"divisor": "0"}),
        "ConfigMapVolumeSource" | "SecretVolumeSource" | "DownwardAPIVolumeSource" | "ProjectedVolumeSource" => {
            json!({"defaultMode": 420})
        }
        "ServiceAccountTokenProjection" => json!({"expirationSeconds": 3600}),
        "PersistentVolumeClaim" => {
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"}})
        }
        "PersistentVolumeClaimSpec" => json!({"volumeMode": "Filesystem"}),
        "ServiceSpec" => service_defaults(this),
        "ServicePort" => json!({"targetPort": this["port"]}),
        "NetworkPolicyPort" | "EndpointPort" => json!({"protocol": "TCP"}),
        "Secret" => json!({"type": "Opaque"}),
        "Subject" if this["kind"] != "ServiceAccount" => json!({"apiGroup": "rbac.authorization.k8s.io"}),
        "RoleRef" => json!({"apiGroup": "rbac.authorization.k8s.io"}),
        "RuleWithOperations" | "NamedRuleWithOperations" => json!({"scope": "*"}),
        _ => Value::Null,
    }
}

fn service_defaults(spec: &Value) -> Value {
    let mut defaults = Map::from_iter([("type".into(), json!("ClusterIP")), ("sessionAffinity".into(), json!("None"))]);
    let service_type = spec["type"].as_str().unwrap_or("ClusterIP");
    let conditional = [
        ("internalTrafficPolicy", json!("Cluster"), service_type != "ExternalName"),
        ("externalTrafficPolicy", json!("Cluster"), matches!(service_type, "NodePort" | "LoadBalancer")),
        ("allocateLoadBalancerNodePorts", json!(true), service_type == "LoadBalancer"),
        (
            "sessionAffinityConfig",
            json!({"clientIP": {"timeoutSeconds": 10800}}),
            spec["sessionAffinity"] == "ClientIP",
        ),
    ];
    defaults
        .extend(conditional.into_iter().filter(|(.., applies)| *applies).map(|(name, value, _)| (name.into(), value)));
    defaults.into()
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}
