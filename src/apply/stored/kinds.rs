//! What the server does to an object of one kind, beyond the defaults of its structs.

use serde_json::{Map, Value, json};

use super::dependent::NAMESPACE_NAME_LABEL;
use super::service;
use crate::model::object::{Object, map_at};

/// The server counts a DaemonSet's templates in this annotation, whatever a write says.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub fn settle(written: &mut Object, before: &Object) {
    let (body, before) = (&mut written.body, &before.body);

    match (written.id.group(), written.id.kind.as_str()) {
        ("", "Service") => service::settle(&mut body["spec"], &before["spec"]),
        ("", "Namespace") => namespace(body, before, &written.id.name),
        ("", "Pod") => pod(&mut body["spec"], &before["spec"]),
        ("", "PersistentVolumeClaim") => claim(&mut body["spec"]),
        ("apps", "DaemonSet") => daemon_set(body, before),
        ("batch", "Job") => job(body),
        _ => {}
    }
}

/// Makes the field `name` of `written` what it was `before`, present or absent.
pub fn restore(written: &mut Value, before: &Value, name: &str) {
    let Some(fields) = written.as_object_mut() else { return };

    match before.get(name) {
        Some(value) => fields.insert(name.into(), value.clone()),
        None => fields.remove(name),
    };
}

/// Sets a field that is absent, unless `value` is null too.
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

/// Only the `finalize` subresource changes the finalizers in its spec.
fn namespace(namespace: &mut Value, before: &Value, name: &str) {
    set_metadata(namespace, "labels", NAMESPACE_NAME_LABEL, name.into());

    if before["spec"].is_object() {
        restore(namespace, before, "spec");
    }
}

fn daemon_set(daemon_set: &mut Value, before: &Value) {
    let is_new = before["spec"].is_null();
    let count = if is_new { json!("1") } else { before["metadata"]["annotations"][TEMPLATE_GENERATION].clone() };

    if !count.is_null() {
        set_metadata(daemon_set, "annotations", TEMPLATE_GENERATION, count);
    }
}

/// A Pod gets defaults that a template does not.
fn pod(spec: &mut Value, before: &Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    set_default(spec, "enableServiceLinks", true.into());

    // Admission puts these back.
    for name in ["priority", "preemptionPolicy"] {
        set_default(spec, name, before[name].clone());
    }

    let uses_host_network = spec.get("hostNetwork") == Some(&Value::Bool(true));
    for list in ["containers", "initContainers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            request_limits(container);
            if uses_host_network {
                open_host_ports(container);
            }
        }
    }
}

fn request_limits(container: &mut Value) {
    let Some(Value::Object(resources)) = container.get_mut("resources") else { return };
    let Some(Value::Object(limits)) = resources.get("limits").cloned() else { return };

    map_at(resources, "requests", |requests| {
        limits.into_iter().for_each(|(name, limit)| set_default(requests, &name, limit));
    });
}

fn open_host_ports(container: &mut Value) {
    let ports = container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();

    for port in ports.filter_map(Value::as_object_mut) {
        let number = port.get("containerPort").cloned().unwrap_or_default();
        set_default(port, "hostPort", number);
    }
}

/// The two spellings of a data source are kept equal. A bound claim's `volumeName` is not put back:
/// a write without it is refused.
fn claim(spec: &mut Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    let source = spec.get("dataSource").or(spec.get("dataSourceRef"));

    if let Some(source) = source.filter(|source| source["namespace"].is_null()).cloned() {
        set_default(spec, "dataSource", source.clone());
        set_default(spec, "dataSourceRef", source);
    }
}

/// A Job gets defaults that a CronJob's template does not.
fn job(job: &mut Value) {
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
