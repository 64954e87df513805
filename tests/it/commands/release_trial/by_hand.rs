//! Seeded deletions, edits and additions, as people make them.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::commands::drift::trial::edits::edit_by_hand;
use crate::support::api::Api;
use crate::support::eventually;
use crate::support::lab::{config_map, secret};

/// The manifests of the objects that were touched.
#[derive(Default)]
pub struct HandWork {
    pub deleted: Vec<Value>,
    pub edited: Vec<Value>,
    pub added: Vec<Value>,
}

impl HandWork {
    /// Half of the rounds have no edit, since most edits stop a server-side Helm at a conflict.
    pub fn random(api: &Api, rng: &mut Rng, manifests: &[Value]) -> Self {
        let mut manifests = manifests.to_vec();
        rng.shuffle(&mut manifests);
        // Nobody can tell the deletion of such a Job from its end.
        manifests.retain(|manifest| manifest["spec"]["ttlSecondsAfterFinished"].is_null());

        let share = manifests.len().div_ceil(4);
        let deleted: Vec<_> = manifests.drain(..rng.usize(1..=share)).collect();
        deleted.iter().for_each(|manifest| api.delete(manifest));
        for manifest in &deleted {
            eventually("the object is gone", || api.get(manifest).is_none());
        }

        let mut edited = manifests;
        edited.truncate(if rng.bool() { rng.usize(1..=share) } else { 0 });
        edited.retain(|manifest| edit_by_hand(api, rng, manifest).is_some());

        let added = rng.choose_multiple(additions(), 2);
        added.iter().for_each(|object| _ = api.create("kubectl-create", object).unwrap());
        Self { deleted, edited, added }
    }
}

fn additions() -> [Value; 4] {
    let rbac = "rbac.authorization.k8s.io";
    let metadata = json!({"name": "by-hand"});
    [
        config_map("by-hand", json!({"a": "1"})),
        secret("by-hand", json!({"a": "1"})),
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": {"podSelector": {}}}),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": "alice"}],
        }),
    ]
}
