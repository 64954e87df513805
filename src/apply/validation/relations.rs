//! The validation rules that compare one part of a struct with another, and so fit no table in `structs`. For example,
//! a selector must match its template's labels, and a mount must name a volume.

use std::collections::HashSet;

use serde_json::Value;

use super::{Cursor, Rule, ValidationError, below};
use crate::model::quantity::Quantity;
use crate::model::value::items;
use crate::model::workload::CONTAINER_LISTS;

pub(super) fn validate(cursor: &Cursor, go_type: &str) -> Vec<ValidationError> {
    let mut errors = Vec::new();

    if go_type == "DeploymentSpec" {
        errors.extend(deadline_before_readiness(cursor));
    }
    match go_type {
        "RollingUpdateDeployment" => errors.extend(stuck_rollout(cursor)),
        "DaemonSetSpec" | "DeploymentSpec" | "ReplicaSetSpec" | "StatefulSetSpec" => {
            errors.extend(selector_mismatch(cursor));
            errors.extend(missing_volumes(&template_spec(cursor), &cursor.value["volumeClaimTemplates"]));
        }
        "JobSpec" => errors.extend(missing_volumes(&template_spec(cursor), &Value::Null)),
        // Only a Pod's own spec. A template's is checked with its workload, which has the claim templates.
        "PodSpec" if cursor.path.len() == 1 => errors.extend(missing_volumes(cursor, &Value::Null)),
        "Container" => errors.extend(requests_above_limits(&cursor.field("resources"))),
        "SecurityContext" => errors.extend(privileged_without_escalation(cursor)),
        "HorizontalPodAutoscalerSpec" => errors.extend(above_limit(cursor, &["minReplicas"], &["maxReplicas"])),
        "ServiceSpec" => {
            errors.extend(missing_ports(cursor));
            errors.extend(unnamed_ports(&cursor.field("ports")));
            errors.extend(misplaced_node_ports(cursor));
        }
        _ => {}
    }

    errors
}

fn template_spec<'a>(workload: &Cursor<'a>) -> Cursor<'a> {
    workload.field("template").field("spec")
}

fn deadline_before_readiness(deployment: &Cursor) -> Option<ValidationError> {
    let (deadline, readiness) = (deployment.field("progressDeadlineSeconds"), deployment.field("minReadySeconds"));
    let is_too_early = deadline.value.as_i64()? <= readiness.value.as_i64()?;

    is_too_early.then(|| deployment.error(Rule::RuledOut { field: deadline.path, by: readiness.path }))
}

fn stuck_rollout(update: &Cursor) -> Option<ValidationError> {
    let (unavailable, surge) = (update.field("maxUnavailable"), update.field("maxSurge"));
    let is_stuck = [unavailable.value, surge.value].iter().all(|amount| **amount == 0 || **amount == "0%");

    is_stuck.then(|| update.error(Rule::RuledOut { field: unavailable.path, by: surge.path }))
}

fn selector_mismatch(workload: &Cursor) -> Option<ValidationError> {
    let selector = &workload.value["selector"];
    let labels = workload.field("template").field("metadata").field("labels");
    let mut mismatched = Vec::new();

    for (key, wanted) in selector["matchLabels"].as_object().into_iter().flatten() {
        if labels.value[key] != *wanted {
            mismatched.push(below(&labels.path, &[key]));
        }
    }

    for expression in selector["matchExpressions"].as_array().into_iter().flatten() {
        let key = expression["key"].as_str().unwrap_or_default();
        if !matches_expression(expression, &labels.value[key]) {
            mismatched.push(below(&labels.path, &[key]));
        }
    }

    (!mismatched.is_empty()).then(|| workload.error(Rule::SelectorMismatch { labels: mismatched }))
}

fn matches_expression(expression: &Value, label: &Value) -> bool {
    let is_listed = expression["values"].as_array().is_some_and(|values| values.contains(label));

    match expression["operator"].as_str() {
        Some("In") => is_listed,
        Some("NotIn") => !is_listed,
        Some("Exists") => !label.is_null(),
        Some("DoesNotExist") => label.is_null(),
        _ => true,
    }
}

fn missing_volumes(pod: &Cursor, claim_templates: &Value) -> Vec<ValidationError> {
    if CONTAINER_LISTS.iter().flat_map(|list| items(&pod.value[list])).all(|one| one["volumeMounts"].is_null()) {
        return Vec::new();
    }

    let volumes = pod.field("volumes");
    let claims = claim_templates.as_array().into_iter().flatten().map(|claim| &claim["metadata"]);
    let named = volumes.value.as_array().into_iter().flatten().chain(claims);
    let known: HashSet<_> = named.filter_map(|volume| volume["name"].as_str()).collect();

    let containers = CONTAINER_LISTS.into_iter().flat_map(|list| pod.field(list).items());
    let mut errors = Vec::new();

    for mount in containers.flat_map(|container| container.field("volumeMounts").items()) {
        if let Some(name) = mount.value["name"].as_str().filter(|name| !known.contains(name)) {
            // A mount and its volume have the name in the same field.
            let mut volume = volumes.path.clone();
            volume.push(volumes.ty.element_of(mount.value, 0));
            errors.push(mount.error(Rule::MissingVolume { name: name.into(), volume }));
        }
    }

    errors
}

fn requests_above_limits(resources: &Cursor) -> Vec<ValidationError> {
    let requested = resources.value["requests"].as_object().into_iter().flatten();
    requested.filter_map(|(name, _)| above_limit(resources, &["requests", name], &["limits", name])).collect()
}

fn above_limit(parent: &Cursor, field: &[&str], limit: &[&str]) -> Option<ValidationError> {
    let [amount, maximum] = [field, limit].map(|names| names.iter().fold(parent.value, |value, name| &value[name]));
    let is_above = Quantity::of(amount)?.exceeds(Quantity::of(maximum)?);

    let (field, limit) = (below(&parent.path, field), below(&parent.path, limit));
    is_above.then(|| parent.error(Rule::AboveLimit { field, limit }))
}

fn privileged_without_escalation(context: &Cursor) -> Option<ValidationError> {
    let (escalation, privileged) = (context.field("allowPrivilegeEscalation"), context.field("privileged"));
    let is_invalid = *escalation.value == false && *privileged.value == true;

    is_invalid.then(|| context.error(Rule::RuledOut { field: privileged.path, by: escalation.path }))
}

fn missing_ports(service: &Cursor) -> Option<ValidationError> {
    let is_headless = service.value["clusterIP"] == "None" || service.value["clusterIPs"][0] == "None";
    let needs_ports = !is_headless && service.value["type"] != "ExternalName";

    (needs_ports && !service.has("ports")).then(|| service.error(Rule::Required { fields: vec!["ports"] }))
}

fn unnamed_ports(list: &Cursor) -> Option<ValidationError> {
    let all = list.items();
    let ports: Vec<_> = all.iter().filter(|port| !port.has("name")).map(|port| port.path.clone()).collect();

    (all.len() > 1 && !ports.is_empty()).then(|| list.error(Rule::UnnamedPorts { ports }))
}

/// The node ports that the server drops on a change of type were already removed by defaulting.
fn misplaced_node_ports(service: &Cursor) -> Vec<ValidationError> {
    let service_type = service.field("type");
    if *service_type.value != "ClusterIP" {
        return Vec::new();
    }

    let ports = service.field("ports").items().into_iter().filter(|port| port.has("nodePort"));
    let rules = ports.map(|port| Rule::RuledOut { field: port.field("nodePort").path, by: service_type.path.clone() });
    rules.map(|rule| service.error(rule)).collect()
}
