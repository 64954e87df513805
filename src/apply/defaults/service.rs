//! The server's special handling of Services. It allocates cluster IPs and node ports, keeps them when a write leaves
//! them out, and drops them when the Service changes to a type that has none.
//!
//! Mirrors kubernetes/kubernetes v1.34, `patchAllocatedValues` and `dropTypeDependentFields` under
//! `pkg/registry/core/service`. We allocate nothing: a new address or port stays absent.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::dependent::is_externally_accessible;
use crate::apply::typed;
use crate::model::change::Change;
use crate::model::edit;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::schema::Type;

/// A group of spec fields that only some types of Service have.
struct TypeDependentFields {
    fields: &'static [&'static str],
    /// Whether a Service with this spec has the fields.
    applies_to: fn(&Value) -> bool,
    /// The server allocated the values, and keeps them when a write leaves them out.
    is_kept: bool,
}

const TYPE_DEPENDENT_FIELDS: [TypeDependentFields; 4] = [
    TypeDependentFields {
        fields: &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"],
        applies_to: has_cluster_ip,
        is_kept: true,
    },
    TypeDependentFields { fields: &["healthCheckNodePort"], applies_to: has_health_check, is_kept: true },
    TypeDependentFields {
        fields: &["allocateLoadBalancerNodePorts", "loadBalancerClass"],
        applies_to: is_load_balancer,
        is_kept: false,
    },
    TypeDependentFields { fields: &["externalTrafficPolicy"], applies_to: is_externally_accessible, is_kept: false },
];

/// Whether the server allocates this field. The real write may then get another value than a dry run shows.
pub fn is_allocated(id: &Identity, path: &Path) -> bool {
    if !id.is_core("Service") || path.name_at(0) != Some("spec") {
        return false;
    }

    match path.name_at(1) {
        Some("clusterIP" | "clusterIPs" | "healthCheckNodePort") => true,
        Some("ports") => path.name_at(3) == Some("nodePort"),
        _ => false,
    }
}

/// Like [`is_allocated`], and also true for the address families, which differ between clusters.
pub fn is_assigned_by_cluster(id: &Identity, path: &Path) -> bool {
    is_allocated(id, path) || (id.is_core("Service") && path.is(&["spec", "ipFamilies"]))
}

/// Like [`is_allocated`], but false for a node port that `live` already has and that only moved to another port.
pub fn is_newly_allocated(live: &Object, path: &Path, value: &Value) -> bool {
    is_allocated(&live.id, path) && !ports(&live.body["spec"]).any(|port| port["nodePort"] == *value)
}

/// Removes the values that only a dry run allocated. If we sent them in the next dry run, the server would take them
/// for values that the manifest asks for.
pub fn remove_dry_run_allocations(state: &mut Object, live: &Object, ty: Type) {
    if !live.id.is_core("Service") {
        return;
    }

    for Change { path, after, .. } in typed::leaf_changes(&live.body, &state.body, ty) {
        let is_new = after.is_some_and(|value| is_newly_allocated(live, &path, &value));
        if is_new && state.owners_of(&path).is_empty() {
            edit::put(&mut state.body, &path, None);
        }
    }
}

pub fn apply_defaults(spec: &mut Value, before: &Value) {
    let written = spec.clone();
    let Some(spec) = spec.as_object_mut() else { return };

    for group in TYPE_DEPENDENT_FIELDS.iter().filter(|group| (group.applies_to)(before)) {
        let still_applies = (group.applies_to)(&written);

        for (name, old) in group.fields.iter().filter_map(|name| Some((*name, before.get(name)?))) {
            if still_applies && group.is_kept {
                spec.entry(name).or_insert_with(|| old.clone());
            } else if !still_applies && written[name] == *old {
                // Only an unchanged value is dropped. If the write also changes it, the server refuses the write.
                spec.remove(name);
            }
        }
    }

    if allocates_node_ports(before) && allocates_node_ports(&written) {
        keep_node_ports(spec, &written, before);
    } else if takes_node_ports(before) && !takes_node_ports(&written) {
        drop_node_ports(spec, &written, before);
    }

    if has_cluster_ip(&written) {
        complete_addresses(spec, &written, before);
    } else {
        spec.remove("internalTrafficPolicy");
    }
}

/// Fills in `clusterIPs` and `ipFamilyPolicy`. The `ipFamilies` of a new Service depend on the cluster, so we leave
/// them unset.
fn complete_addresses(spec: &mut Map<String, Value>, written: &Value, before: &Value) {
    if let Some(address) = written.get("clusterIP") {
        spec.entry("clusterIPs").or_insert_with(|| json!([address]));
    }

    if before.is_null() || !has_cluster_ip(before) {
        let serves_every_family = written["clusterIP"] == "None" && written["selector"].is_null();
        let policy = if serves_every_family { "RequireDualStack" } else { "SingleStack" };
        spec.entry("ipFamilyPolicy").or_insert(policy.into());
    }
}

/// A port without a `nodePort` gets the number of the old port with the same name, unless another port now asks for it.
fn keep_node_ports(spec: &mut Map<String, Value>, written: &Value, before: &Value) {
    let taken = node_ports(written);
    let old_numbers: HashMap<_, _> = ports(before).map(|port| (port["name"].as_str(), &port["nodePort"])).collect();

    for port in ports_mut(spec) {
        let old = old_numbers.get(&port.get("name").and_then(Value::as_str)).and_then(|number| number.as_u64());
        if let Some(number) = old.filter(|number| !taken.contains(number)) {
            port.entry("nodePort").or_insert(number.into());
        }
    }
}

fn drop_node_ports(spec: &mut Map<String, Value>, written: &Value, before: &Value) {
    if node_ports(written).is_subset(&node_ports(before)) {
        ports_mut(spec).for_each(|port| _ = port.remove("nodePort"));
    }
}

fn ports(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["ports"].as_array().into_iter().flatten()
}

fn ports_mut(spec: &mut Map<String, Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn node_ports(spec: &Value) -> HashSet<u64> {
    ports(spec).filter_map(|port| port["nodePort"].as_u64()).collect()
}

fn has_cluster_ip(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

fn is_load_balancer(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer"
}

fn takes_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || is_load_balancer(spec)
}

fn allocates_node_ports(spec: &Value) -> bool {
    takes_node_ports(spec) && !(is_load_balancer(spec) && spec["allocateLoadBalancerNodePorts"] == false)
}

fn has_health_check(spec: &Value) -> bool {
    is_load_balancer(spec) && spec["externalTrafficPolicy"] == "Local"
}
