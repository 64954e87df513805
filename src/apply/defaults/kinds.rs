//! The changes that the server makes to whole objects of certain kinds, after the defaults of their structs. For
//! example, a Pod gets defaults that a pod template does not.

use serde_json::{Map, Value, json};

use super::dependent::NAMESPACE_NAME_LABEL;
use super::service;
use crate::model::object::{Object, map_at};
use crate::model::workload::CONTAINER_LISTS;

/// The server counts the versions of a DaemonSet's template in this annotation, and ignores what a write puts there.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub fn apply_defaults(written: &mut Object, before: &Object) {
    let (body, before) = (&mut written.body, &before.body);

    match (written.id.group(), written.id.kind.as_str()) {
        ("", "Service") => service::apply_defaults(&mut body["spec"], &before["spec"]),
        ("", "Namespace") => default_namespace(body, before, &written.id.name),
        ("", "Pod") => default_pod(&mut body["spec"], &before["spec"]),
        ("", "PersistentVolumeClaim") => default_claim(&mut body["spec"]),
        ("apps", "DaemonSet") => default_daemon_set(body, before),
        ("batch", "Job") => default_job(body),
        _ => {}
    }
}

/// Copies the field `name` from `before` to `written`, or removes it if `before` lacks it.
pub fn restore(written: &mut Value, before: &Value, name: &str) {
    let Some(fields) = written.as_object_mut() else { return };

    match before.get(name) {
        Some(value) => fields.insert(name.into(), value.clone()),
        None => fields.remove(name),
    };
}

/// Sets a field if it is absent. A null `value` sets nothing.
fn set_default(fields: &mut Map<String, Value>, name: &str, value: Value) {
    if !value.is_null() {
        fields.entry(name).or_insert(value);
    }
}

fn set_metadata(object: &mut Value, map: &str, key: &str, value: Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        map_at(metadata, map, |entries| _ = entries.insert(key.into(), value));
    }
}

/// The server adds the name label. It also keeps the old spec, because only the `finalize` subresource can change the
/// finalizers there.
fn default_namespace(namespace: &mut Value, before: &Value, name: &str) {
    set_metadata(namespace, "labels", NAMESPACE_NAME_LABEL, name.into());

    if before["spec"].is_object() {
        restore(namespace, before, "spec");
    }
}

fn default_daemon_set(daemon_set: &mut Value, before: &Value) {
    let is_new = before["spec"].is_null();
    let count = if is_new { json!("1") } else { before["metadata"]["annotations"][TEMPLATE_GENERATION].clone() };

    if !count.is_null() {
        set_metadata(daemon_set, "annotations", TEMPLATE_GENERATION, count);
    }
}

/// Mirrors kubernetes/kubernetes v1.34, `SetDefaults_Pod`, without the defaults for pod-level resources.
fn default_pod(spec: &mut Value, before: &Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    set_default(spec, "enableServiceLinks", true.into());

    // Admission puts these back.
    for name in ["priority", "preemptionPolicy"] {
        set_default(spec, name, before[name].clone());
    }

    let uses_host_network = spec.get("hostNetwork") == Some(&Value::Bool(true));
    for list in CONTAINER_LISTS {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            default_requests_to_limits(container);
            if uses_host_network {
                default_host_ports(container);
            }
        }
    }
}

fn default_requests_to_limits(container: &mut Value) {
    let Some(Value::Object(resources)) = container.get_mut("resources") else { return };
    let Some(Value::Object(limits)) = resources.get("limits").cloned() else { return };

    map_at(resources, "requests", |requests| {
        limits.into_iter().for_each(|(name, limit)| set_default(requests, &name, limit));
    });
}

fn default_host_ports(container: &mut Value) {
    let ports = container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();

    for port in ports.filter_map(Value::as_object_mut) {
        let number = port.get("containerPort").cloned().unwrap_or_default();
        set_default(port, "hostPort", number);
    }
}

/// The server keeps `dataSource` and `dataSourceRef` equal. It does not restore a bound claim's `volumeName`: it
/// refuses a write that lacks it.
fn default_claim(spec: &mut Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    let source = spec.get("dataSource").or(spec.get("dataSourceRef"));

    if let Some(source) = source.filter(|source| source["namespace"].is_null()).cloned() {
        set_default(spec, "dataSource", source.clone());
        set_default(spec, "dataSourceRef", source);
    }
}

/// Mirrors kubernetes/kubernetes v1.34, `SetDefaults_Job`. A CronJob's template does not get these defaults.
fn default_job(job: &mut Value) {
    let template_labels = job["spec"]["template"]["metadata"]["labels"].clone();
    if let Some(metadata) = job["metadata"].as_object_mut() {
        set_default(metadata, "labels", template_labels);
    }

    let Some(spec) = job["spec"].as_object_mut() else { return };
    if !spec.contains_key("parallelism") {
        set_default(spec, "completions", json!(1));
    }

    let backoff_limit = if spec.contains_key("backoffLimitPerIndex") { i32::MAX } else { 6 };
    let replacement = if spec.contains_key("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
    set_default(spec, "parallelism", json!(1));
    set_default(spec, "backoffLimit", json!(backoff_limit));
    set_default(spec, "podReplacementPolicy", json!(replacement));
    set_default(spec, "completionMode", json!("NonIndexed"));
    set_default(spec, "manualSelector", json!(false));
    set_default(spec, "suspend", json!(false));
}
