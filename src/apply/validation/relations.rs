//! The rules that relate one part of a struct to another, and so fit no table.

use std::collections::HashSet;

use serde_json::Value;

use super::{Located, Rule, ValidationError, below};
use crate::model::quantity::Quantity;

pub fn faults(here: &Located, go_type: &str) -> Vec<ValidationError> {
    let mut faults = Vec::new();

    if go_type == "DeploymentSpec" {
        faults.extend(deadline_before_readiness(here));
    }
    match go_type {
        "RollingUpdateDeployment" => faults.extend(stuck_rollout(here)),
        "DaemonSetSpec" | "DeploymentSpec" | "ReplicaSetSpec" | "StatefulSetSpec" => {
            faults.extend(selector_mismatch(here));
            faults.extend(missing_volumes(&template_spec(here), &here.value["volumeClaimTemplates"]));
        }
        "JobSpec" => faults.extend(missing_volumes(&template_spec(here), &Value::Null)),
        // A Pod's own. A template's is checked from above, where the claim templates are.
        "PodSpec" if here.path.len() == 1 => faults.extend(missing_volumes(here, &Value::Null)),
        "Container" => faults.extend(requests_above_limits(&here.field("resources"))),
        "SecurityContext" => faults.extend(privilege_clash(here)),
        "HorizontalPodAutoscalerSpec" => faults.extend(above_limit(here, &["minReplicas"], &["maxReplicas"])),
        "ServiceSpec" => {
            faults.extend(missing_ports(here));
            faults.extend(unnamed_ports(&here.field("ports")));
            faults.extend(misplaced_node_ports(here));
        }
        _ => {}
    }

    faults
}

fn template_spec<'a>(workload: &Located<'a>) -> Located<'a> {
    workload.field("template").field("spec")
}

fn deadline_before_readiness(deployment: &Located) -> Option<ValidationError> {
    let (deadline, readiness) = (deployment.field("progressDeadlineSeconds"), deployment.field("minReadySeconds"));
    let is_too_early = deadline.value.as_i64()? <= readiness.value.as_i64()?;

    is_too_early.then(|| deployment.fault(Rule::RuledOut { field: deadline.path, by: readiness.path }))
}

fn stuck_rollout(update: &Located) -> Option<ValidationError> {
    let (unavailable, surge) = (update.field("maxUnavailable"), update.field("maxSurge"));
    let is_stuck = [unavailable.value, surge.value].iter().all(|amount| **amount == 0 || **amount == "0%");

    is_stuck.then(|| update.fault(Rule::RuledOut { field: unavailable.path, by: surge.path }))
}

fn selector_mismatch(workload: &Located) -> Option<ValidationError> {
    let selector = &workload.value["selector"];
    let labels = workload.field("template").field("metadata").field("labels");
    let mut unmet = Vec::new();

    for (key, wanted) in selector["matchLabels"].as_object().into_iter().flatten() {
        if labels.value[key] != *wanted {
            unmet.push(below(&labels.path, &[key]));
        }
    }

    for expression in selector["matchExpressions"].as_array().into_iter().flatten() {
        let key = expression["key"].as_str().unwrap_or_default();
        if !is_met(expression, &labels.value[key]) {
            unmet.push(below(&labels.path, &[key]));
        }
    }

    (!unmet.is_empty()).then(|| workload.fault(Rule::SelectorMismatch { labels: unmet }))
}

fn is_met(expression: &Value, label: &Value) -> bool {
    let is_listed = expression["values"].as_array().is_some_and(|values| values.contains(label));

    match expression["operator"].as_str() {
        Some("In") => is_listed,
        Some("NotIn") => !is_listed,
        Some("Exists") => !label.is_null(),
        Some("DoesNotExist") => label.is_null(),
        _ => true,
    }
}

fn missing_volumes(pod: &Located, claim_templates: &Value) -> Vec<ValidationError> {
    let volumes = pod.field("volumes");
    let claims = claim_templates.as_array().into_iter().flatten().map(|claim| &claim["metadata"]);
    let named = volumes.value.as_array().into_iter().flatten().chain(claims);
    let known: HashSet<_> = named.filter_map(|volume| volume["name"].as_str()).collect();

    let containers = ["containers", "initContainers"].into_iter().flat_map(|list| pod.field(list).items());
    let mut faults = Vec::new();

    for mount in containers.flat_map(|container| container.field("volumeMounts").items()) {
        if let Some(name) = mount.value["name"].as_str().filter(|name| !known.contains(name)) {
            // A mount and its volume have the name in the same field.
            let mut volume = volumes.path.clone();
            volume.push(volumes.ty.element_of(mount.value, 0));
            faults.push(mount.fault(Rule::MissingVolume { name: name.into(), volume }));
        }
    }

    faults
}

fn requests_above_limits(resources: &Located) -> Vec<ValidationError> {
    let requested = resources.value["requests"].as_object().into_iter().flatten();
    requested.filter_map(|(name, _)| above_limit(resources, &["requests", name], &["limits", name])).collect()
}

fn above_limit(holder: &Located, field: &[&str], limit: &[&str]) -> Option<ValidationError> {
    let [amount, most] = [field, limit].map(|names| names.iter().fold(holder.value, |value, name| &value[name]));
    let is_above = Quantity::of(amount)?.exceeds(Quantity::of(most)?);

    let (field, limit) = (below(&holder.path, field), below(&holder.path, limit));
    is_above.then(|| holder.fault(Rule::AboveLimit { field, limit }))
}

fn privilege_clash(context: &Located) -> Option<ValidationError> {
    let (escalation, privileged) = (context.field("allowPrivilegeEscalation"), context.field("privileged"));
    let conflicts = *escalation.value == false && *privileged.value == true;

    conflicts.then(|| context.fault(Rule::RuledOut { field: privileged.path, by: escalation.path }))
}

fn missing_ports(service: &Located) -> Option<ValidationError> {
    let is_headless = service.value["clusterIP"] == "None" || service.value["clusterIPs"][0] == "None";
    let needs_ports = !is_headless && service.value["type"] != "ExternalName";

    (needs_ports && !service.has("ports")).then(|| service.fault(Rule::Required { fields: vec!["ports"] }))
}

fn unnamed_ports(list: &Located) -> Option<ValidationError> {
    let all = list.items();
    let ports: Vec<_> = all.iter().filter(|port| !port.has("name")).map(|port| port.path.clone()).collect();

    (all.len() > 1 && !ports.is_empty()).then(|| list.fault(Rule::UnnamedPorts { ports }))
}

/// Those that the server drops on a change of type are already gone from a settled object.
fn misplaced_node_ports(service: &Located) -> Vec<ValidationError> {
    let service_type = service.field("type");
    if *service_type.value != "ClusterIP" {
        return Vec::new();
    }

    let ports = service.field("ports").items().into_iter().filter(|port| port.has("nodePort"));
    let rules = ports.map(|port| Rule::RuledOut { field: port.field("nodePort").path, by: service_type.path.clone() });
    rules.map(|rule| service.fault(rule)).collect()
}
