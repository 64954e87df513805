//! Random valid manifests, from so few names and values that any two of them overlap.

use fastrand::Rng;
use serde_json::{Value, json};

use super::support::{patched, sample, yaml};

pub const KINDS: [&str; 4] = ["Deployment", "Service", "PodDisruptionBudget", "Gadget"];

pub fn manifest(kind: &str, rng: &mut Rng) -> Value {
    let spec = match kind {
        "Deployment" => deployment(rng),
        "Service" => service(rng),
        "PodDisruptionBudget" => budget(rng),
        _ => json!({"content": free_content(rng, 2), "more": free_content(rng, 2)}),
    };
    let metadata = json!({"labels": labels(rng), "finalizers": some_of(rng, "[x.io/a, x.io/b, x.io/c, x.io/d]")});

    // The patch drops the nulls, which stand for what is left out.
    patched(&sample(kind, ""), &json!({"metadata": metadata, "spec": spec}))
}

/// Sets one of a few fields to null or to an empty value, as templates often do.
pub fn blank_a_field(manifest: &mut Value, rng: &mut Rng) {
    const FIELDS: [&str; 9] = [
        "/metadata/labels",
        "/metadata/labels/a",
        "/metadata/finalizers",
        "/spec/content",
        "/spec/strategy",
        "/spec/selector/a",
        "/spec/template/spec/nodeSelector",
        "/spec/template/spec/containers/0/env",
        "/spec/template/spec/containers/0/resources",
    ];

    if let Some(field) = manifest.pointer_mut(rng.choice(FIELDS).unwrap()) {
        *field = match field {
            Value::Object(_) if rng.bool() => json!({}),
            Value::Array(_) if rng.bool() => json!([]),
            _ => Value::Null,
        };
    }
}

fn one_of(rng: &mut Rng, choices: &str) -> Value {
    rng.choice(yaml(choices).as_array().unwrap()).unwrap().clone()
}

/// In any order. Null if there are none.
fn some_of(rng: &mut Rng, choices: &str) -> Value {
    let mut chosen = yaml(choices).as_array().unwrap().clone();
    chosen.retain(|_| rng.u8(..3) > 0);
    if rng.bool() {
        rng.shuffle(&mut chosen);
    }

    if chosen.is_empty() { Value::Null } else { chosen.into() }
}

/// Gives each item of `list` the fields of one of `choices`.
pub fn each_with(rng: &mut Rng, mut list: Value, choices: &str) -> Value {
    for item in list.as_array_mut().into_iter().flatten() {
        item.as_object_mut().unwrap().extend(one_of(rng, choices).as_object().unwrap().clone());
    }
    list
}

fn labels(rng: &mut Rng) -> Value {
    one_of(rng, "[null, {a: one}, {a: two, b: one}, {b: two, c: one}]")
}

fn deployment(rng: &mut Rng) -> Value {
    let mut containers = vec![container("web", rng)];
    if rng.bool() {
        containers.insert(rng.usize(..2), container("side", rng));
    }

    let volumes = some_of(rng, "[{name: a}, {name: b}, {name: c}]");
    let sources =
        "[{emptyDir: {}}, {emptyDir: {}}, {configMap: {name: c}}, {secret: {secretName: s, optional: false}}]";
    let strategies = "[null, {type: Recreate}, {type: RollingUpdate}, {rollingUpdate: {maxSurge: 0}}]";

    json!({
        "replicas": 0,
        "strategy": one_of(rng, strategies),
        "template": {"spec": {
            "containers": containers,
            "volumes": each_with(rng, volumes, sources),
            "nodeSelector": labels(rng),
            "serviceAccountName": one_of(rng, "[null, one, two]"),
            "tolerations": some_of(rng, "[{key: a, operator: Exists}, {key: b, value: one}]"),
        }},
    })
}

/// Now and then one name is there twice.
pub fn env_names(rng: &mut Rng) -> Value {
    let last = if rng.u8(..4) == 0 { "A" } else { "F" };
    some_of(rng, &format!("[{{name: A}}, {{name: B}}, {{name: C}}, {{name: D}}, {{name: E}}, {{name: {last}}}]"))
}

fn container(name: &str, rng: &mut Rng) -> Value {
    let env = env_names(rng);
    let values = "[{value: one}, {value: one}, {value: two}, {value: two}, {value: ''}, {value: three},
                   {valueFrom: {fieldRef: {fieldPath: metadata.name}}}]";
    let probes =
        "[null, null, {httpGet: {port: 80}}, {httpGet: {port: 81}, periodSeconds: 5}, {tcpSocket: {port: 80}}]";
    let ports = "[{containerPort: 53}, {containerPort: 53, protocol: UDP}, {containerPort: 80, name: http}]";

    json!({
        "name": name,
        "image": one_of(rng, "['web:1', 'web:2', web]"),
        "args": some_of(rng, "[a, b]"),
        "env": each_with(rng, env, values),
        "ports": some_of(rng, ports),
        "livenessProbe": one_of(rng, probes),
        "resources": one_of(rng, "[null, {limits: {cpu: 0.5}}, {requests: {cpu: 1, memory: 1024Mi}}]"),
    })
}

fn service(rng: &mut Rng) -> Value {
    let choices = "[{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}, {name: tls, port: 443}]";
    let mut ports = some_of(rng, choices).as_array().cloned().unwrap_or_default();
    ports.insert(rng.usize(..=ports.len()), json!({"name": "http", "port": one_of(rng, "[80, 80, 80, 81]")}));

    json!({
        "type": one_of(rng, "[null, ClusterIP, NodePort, LoadBalancer]"),
        "sessionAffinity": one_of(rng, "[null, None, ClientIP]"),
        "selector": labels(rng),
        "ports": each_with(rng, ports.into(), "[{}, {targetPort: 8080}, {targetPort: web}]"),
    })
}

fn budget(rng: &mut Rng) -> Value {
    let mut spec = one_of(rng, "[{minAvailable: 0}, {minAvailable: 50%}, {minAvailable: null, maxUnavailable: 1}]");
    let expressions = some_of(rng, "[{key: a, operator: Exists}]");

    spec["selector"] = json!({"matchLabels": labels(rng), "matchExpressions": expressions});
    spec
}

fn free_content(rng: &mut Rng, depth: u8) -> Value {
    if depth == 0 || rng.u8(..4) == 0 {
        return one_of(rng, "[null, 1, one, false, {}, [], [1, 2], [{name: a}], [{name: b}, {name: a, size: 1}]]");
    }

    json!({"a": free_content(rng, depth - 1), "b": free_content(rng, depth - 1)})
}
