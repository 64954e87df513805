//! Tests that our defaulting gives the object that the server stores.

use serde::Deserialize;
use serde_json::{Value, json};

use super::random_applies::assert_same_but_for_allocations;
use super::server::Server;
use super::support::{changed, changed_by, object, sample, type_of, with_defaults, yaml};
use crate::apply::defaults::{is_allocated, is_default, means_unset};
use crate::apply::typed;
use crate::model::schema::Type;

/// A row of `defaults.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Update {
    kind: String,
    #[serde(default)]
    before: Value,
    change: Value,
    /// By JSON pointer. Null for what is absent.
    stored: serde_json::Map<String, Value>,
}

impl Update {
    fn all() -> Vec<Self> {
        serde_json::from_value(yaml(include_str!("defaults.yaml"))).unwrap()
    }

    fn check(&self, stored: &Value) {
        for (pointer, expected) in &self.stored {
            assert_eq!(stored.pointer(pointer).unwrap_or(&Value::Null), expected, "{pointer} in {self:?}");
        }
    }
}

#[test]
fn each_update_is_stored_as_its_row_says() {
    for update in Update::all() {
        let before = with_defaults(&changed_by(&sample(&update.kind, ""), &update.before), None).body;
        update.check(&with_defaults(&changed_by(&before, &update.change), Some(&before)).body);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_server_stores_each_update_as_the_engine_does() {
    let server = Server::new("stored");
    let updates = Update::all();
    let befores = updates.iter().map(|update| changed_by(&sample(&update.kind, ""), &update.before));
    let manifests: Vec<_> = befores.enumerate().map(|(row, before)| server.placed(&before, row)).collect();

    for (update, live) in updates.iter().zip(server.create_all(&manifests)) {
        let written = changed_by(&live, &update.change);
        let outcome = server.try_replacing(&written);
        let stored = outcome.printed.unwrap_or_else(|| panic!("{update:?}: {}", outcome.stderr));

        update.check(&stored);
        assert_same_but_for_allocations(&with_defaults(&written, Some(&live)).body, &stored, &format!("{update:?}"));
    }
}

#[test]
fn a_zero_is_kept_by_type_and_not_by_name() {
    let pod = Type::built_in("v1", "Pod").field("spec");
    let volume_claim = Type::built_in("v1", "PersistentVolumeClaim").field("spec");
    let volume = Type::built_in("v1", "PersistentVolume").field("spec");
    let port = Type::built_in("v1", "Service").field("spec").field("ports").item();

    assert!(!means_unset(volume_claim, "storageClassName", &json!("")));
    assert!(means_unset(volume, "storageClassName", &json!("")));
    assert!(!means_unset(pod, "hostUsers", &json!(false)));
    assert!(means_unset(pod, "hostNetwork", &json!(false)));
    assert!(means_unset(port, "targetPort", &json!(0)));
}

#[test]
fn all_that_a_bare_namespace_gains_is_a_default() {
    let namespace = with_defaults(&sample("Namespace", ""), None).body;
    let gained = typed::compare(&sample("Namespace", ""), &namespace, type_of(&namespace));
    let fields: Vec<_> = gained.iter().filter(|delta| !delta.change.path.last().unwrap().is_item()).collect();
    assert_eq!(fields.len(), 4);

    for delta in fields {
        let (name, parent) = delta.change.path.split_last().unwrap();
        let (ty, value) = (type_of(&namespace).at(parent), delta.change.path.find(&namespace).unwrap());
        assert!(is_default(ty, &Value::Null, name.name().unwrap(), value), "{}", delta.change.path);
    }

    let selector = Type::built_in("policy/v1", "PodDisruptionBudget").field("spec").field("selector");
    assert!(!is_default(selector.field("matchLabels"), &Value::Null, "kubernetes.io/metadata.name", &json!("a")));
}

#[test]
fn a_write_leaves_the_status_alone() {
    let before = sample("Deployment", "status: {replicas: 3}");

    assert_eq!(
        with_defaults(&changed(&before, "status: {replicas: 9}"), Some(&before)).body["status"],
        before["status"]
    );
}

#[test]
fn only_addresses_and_node_ports_are_allocated() {
    let service = sample("Service", "");
    let filled = changed(&service, "spec: {type: NodePort, clusterIP: a, ports: [{port: 80, nodePort: 30000}]}");

    let mut deltas = typed::compare(&service, &filled, type_of(&service));
    deltas.retain(|delta| is_allocated(&object(&service).id, &delta.change.path));
    let allocated: Vec<_> = deltas.iter().map(|delta| delta.change.path.last().unwrap().name().unwrap()).collect();
    assert_eq!(allocated, ["clusterIP", "nodePort"]);
}
