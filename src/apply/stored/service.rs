//! What the server allocates to a Service.

use serde_json::Value;

/// A Service keeps its addresses and node ports when a write leaves them out, and loses what its new type cannot have.
pub fn keep_allocations(live: &Value, service: &mut Value) {
    let Some(spec) = service.get_mut("spec").and_then(Value::as_object_mut) else { return };
    let has_node_ports = matches!(spec.get("type").and_then(Value::as_str), Some("NodePort" | "LoadBalancer"));
    for name in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        if let Some(value) = live["spec"].get(name) {
            spec.entry(name).or_insert_with(|| value.clone());
        }
    }
    if !has_node_ports && !spec.contains_key("externalIPs") {
        spec.remove("externalTrafficPolicy");
    }
    if spec.get("sessionAffinity").is_some_and(|affinity| affinity == "None") {
        spec.remove("sessionAffinityConfig");
    }
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        let old = live["spec"]["ports"].as_array().into_iter().flatten().find(|old| old["name"] == port["name"]);
        match (port.as_object_mut(), old.and_then(|old| old.get("nodePort"))) {
            (Some(port), Some(_)) if !has_node_ports => _ = port.remove("nodePort"),
            (Some(port), Some(number)) => _ = port.entry("nodePort").or_insert_with(|| number.clone()),
            _ => {}
        }
    }
}
