//! Seeded hand edits. Each is one request under the manager name that the kubectl command would have.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::api::Api;
use crate::support::leaves::{changes_between, content};
use crate::support::text;

const CONTAINER: &str = "/spec/template/spec/containers/0";
/// Many edits are invalid for the object at hand. Another is then tried.
const ATTEMPTS: usize = 12;

pub struct Edit {
    pub manager: &'static str,
    pub description: String,
}

/// An editor changes a copy of the live object, and returns `None` if the object has nothing of its sort.
type Editor = fn(&mut Rng, &mut Value, &Value) -> Option<()>;

const ANY_KIND: [(&str, Editor); 9] = [
    ("kubectl-label", |rng, object, manifest| edit_map(rng, object, manifest, "labels")),
    ("kubectl-annotate", |rng, object, manifest| edit_map(rng, object, manifest, "annotations")),
    ("kubectl-edit", change_declared_value),
    ("kubectl-patch", change_declared_value),
    ("kubectl-edit", change_any_value),
    ("kubectl-edit", remove_declared_value),
    ("kubectl-patch", remove_declared_value),
    ("kubectl-edit", add_to_map_or_list),
    ("k9s", add_to_map_or_list),
];
const WORKLOADS: [(&str, Editor); 8] = [
    ("kubectl-set", set_image),
    ("kubectl-set", set_env),
    ("kubectl-set", set_env),
    ("kubectl-set", set_resources),
    ("kubectl-rollout", restart),
    ("kubectl-edit", switch_probe_handler),
    ("kubectl-patch", pin_to_nodes),
    ("kubectl-patch", switch_strategy),
];

pub fn edit_by_hand(api: &Api, rng: &mut Rng, manifest: &Value) -> Option<Edit> {
    (0..ATTEMPTS).find_map(|_| attempt(api, rng, manifest))
}

fn attempt(api: &Api, rng: &mut Rng, manifest: &Value) -> Option<Edit> {
    let live = api.get(manifest)?;
    let is_workload = live.pointer(CONTAINER).is_some();

    let (manager, edited) = if is_workload && rng.u8(..8) == 0 {
        let replicas = live["spec"]["replicas"].as_u64()?;
        api.scale("kubectl", manifest, rng.choice([0, replicas + 1])?).ok()?;
        ("kubectl", api.get(manifest)?)
    } else {
        let (manager, editor) = if is_workload && rng.bool() { rng.choice(WORKLOADS)? } else { rng.choice(ANY_KIND)? };
        let mut object = live.clone();
        editor(rng, &mut object, manifest)?;
        (manager, replace_despite_controllers(api, manager, object)?)
    };

    let changes = Vec::from_iter(changes_between(&live, &edited));
    (content(&edited) != content(&live)).then(|| Edit { manager, description: format!("{:.400}", changes.join("; ")) })
}

/// A controller's write of the status must not decide which edit is made, or a seed would not repeat its run.
fn replace_despite_controllers(api: &Api, manager: &str, mut object: Value) -> Option<Value> {
    loop {
        match api.replace(manager, &object) {
            Err(status) if status["code"] == 409 => {
                let current = api.get(&object)?;
                for key in ["resourceVersion", "managedFields"] {
                    object["metadata"][key] = current["metadata"][key].clone();
                }
                let revision = "deployment.kubernetes.io/revision";
                if let Some(number) = current["metadata"]["annotations"].get(revision) {
                    object["metadata"]["annotations"][revision] = number.clone();
                }
            }
            reply => return reply.ok(),
        }
    }
}

/// The JSON pointer of everything outside the metadata and the status that passes `test`.
fn pointers(object: &Value, test: fn(&Value) -> bool) -> Vec<String> {
    fn collect(value: &Value, pointer: String, test: fn(&Value) -> bool, found: &mut Vec<String>) {
        for (name, child) in value.as_object().into_iter().flatten() {
            collect(child, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), test, found);
        }
        for (index, child) in value.as_array().into_iter().flatten().enumerate() {
            collect(child, format!("{pointer}/{index}"), test, found);
        }
        if test(value) {
            found.push(pointer);
        }
    }

    let mut found = Vec::new();
    for (name, value) in object.as_object().unwrap() {
        if !matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "status") {
            collect(value, format!("/{name}"), test, &mut found);
        }
    }
    found
}

fn declared_pointer(rng: &mut Rng, manifest: &Value, test: fn(&Value) -> bool) -> Option<String> {
    Some(rng.choice(pointers(manifest, test))?.replace("/stringData", "/data"))
}

fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_boolean()
}

/// Text that is also valid base64, so that it fits in a Secret.
const BY_HAND: &str = "hand";

fn another_value(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => (number.as_i64().unwrap_or_default() + 1).into(),
        _ => match text(value).as_str() {
            "Always" => "IfNotPresent".into(),
            "IfNotPresent" => "Always".into(),
            "TCP" => "UDP".into(),
            "HTTP" => "HTTPS".into(),
            "ClusterIP" => "NodePort".into(),
            "None" => "ClientIP".into(),
            "ClusterFirst" => "Default".into(),
            amount if amount.starts_with(|first: char| first.is_ascii_digit()) => format!("1{amount}").into(),
            padded if padded.ends_with('=') => BY_HAND.into(),
            other => format!("{other}{BY_HAND}").into(),
        },
    }
}

fn change_declared_value(rng: &mut Rng, object: &mut Value, manifest: &Value) -> Option<()> {
    let value = object.pointer_mut(&declared_pointer(rng, manifest, is_scalar)?)?;
    *value = another_value(value);
    Some(())
}

/// Defaults are among the candidates.
fn change_any_value(rng: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    let live = object.clone();
    change_declared_value(rng, object, &live)
}

fn remove_declared_value(rng: &mut Rng, object: &mut Value, manifest: &Value) -> Option<()> {
    let pointer = declared_pointer(rng, manifest, |_| true)?;
    let (parent, last) = pointer.rsplit_once('/')?;
    match object.pointer_mut(parent)? {
        Value::Object(fields) => fields.remove(&last.replace("~1", "/").replace("~0", "~")).map(drop),
        Value::Array(items) => {
            let index = last.parse().ok().filter(|index| *index < items.len())?;
            items.remove(index);
            Some(())
        }
        _ => None,
    }
}

/// The server drops a new key from a struct, and the edit then counts as not made.
fn add_to_map_or_list(rng: &mut Rng, object: &mut Value, manifest: &Value) -> Option<()> {
    match object.pointer_mut(&declared_pointer(rng, manifest, |value| value.is_object() || value.is_array())?)? {
        Value::Object(fields) => _ = fields.insert("by-hand".into(), BY_HAND.into()),
        Value::Array(items) => items.push(another_item(items.last()?)),
        _ => return None,
    }
    Some(())
}

fn another_item(item: &Value) -> Value {
    if is_scalar(item) {
        return another_value(item);
    }
    let mut copy = item.clone();
    for key in ["name", "port", "containerPort", "mountPath", "key"] {
        if let Some(value) = copy.get_mut(key).filter(|value| is_scalar(value)) {
            *value = another_value(value);
        }
    }
    copy
}

fn edit_map(rng: &mut Rng, object: &mut Value, manifest: &Value, name: &str) -> Option<()> {
    let declared: Vec<_> = manifest["metadata"][name].as_object().into_iter().flatten().map(|(key, _)| key).collect();
    let map = &mut object["metadata"][name];
    match (rng.u8(..3), rng.choice(declared)) {
        (0, Some(key)) => map[key] = BY_HAND.into(),
        (1, Some(key)) => _ = map.as_object_mut()?.remove(key),
        _ => map["example.com/by-hand"] = BY_HAND.into(),
    }
    Some(())
}

fn set_image(_: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    object.pointer_mut(CONTAINER)?["image"] = "hotfix:1".into();
    Some(())
}

fn set_env(rng: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    let container = object.pointer_mut(CONTAINER)?;
    let mut variables = container["env"].as_array().cloned().unwrap_or_default();
    match (rng.u8(..3), rng.choice(0..variables.len())) {
        (0, Some(index)) => variables[index] = json!({"name": variables[index]["name"], "value": BY_HAND}),
        (1, Some(index)) => _ = variables.remove(index),
        _ => variables.push(json!({"name": "BY_HAND", "value": "1"})),
    }
    container["env"] = variables.into();
    Some(())
}

fn set_resources(rng: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    let (bound, resource, amount) = rng.choice([("limits", "memory", "8Gi"), ("requests", "cpu", "7m")])?;
    object.pointer_mut(CONTAINER)?["resources"][bound][resource] = amount.into();
    Some(())
}

fn restart(_: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    object["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] =
        "2026-01-01T00:00:00Z".into();
    Some(())
}

fn switch_probe_handler(rng: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    let name = rng.choice(["livenessProbe", "readinessProbe"])?;
    let probe = object.pointer_mut(CONTAINER)?.get_mut(name)?.as_object_mut()?;
    probe.retain(|key, _| !matches!(key.as_str(), "httpGet" | "tcpSocket" | "grpc"));
    probe.insert("exec".into(), json!({"command": ["true"]}));
    Some(())
}

fn pin_to_nodes(_: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    object["spec"]["template"]["spec"]["nodeSelector"]["pool"] = BY_HAND.into();
    Some(())
}

fn switch_strategy(_: &mut Rng, object: &mut Value, _: &Value) -> Option<()> {
    let strategy = object.pointer_mut("/spec/strategy")?;
    *strategy = json!({"type": if strategy["type"] == "Recreate" { "RollingUpdate" } else { "Recreate" }});
    Some(())
}
