//! Methods of [`Object`] for its creation time and its `ownerReferences`. They link a Pod to its ReplicaSet, and that
//! to its Deployment. This has nothing to do with the ownership of fields.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::object::{Identity, Object};

impl Object {
    /// An empty object with this identity, for when only the name is known.
    pub fn stand_in(id: &Identity) -> Self {
        let body = json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": {"name": id.name}});
        Self { id: id.clone(), body, entries: Vec::new(), damage: Vec::new(), origin: None }
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.metadata("creationTimestamp")?.parse().ok()
    }

    pub fn controller_id(&self) -> Option<Identity> {
        let reference = self.controller_reference()?;
        let text = |key: &str| reference[key].as_str().map(String::from);
        let namespace = self.id.namespace.clone();
        Some(Identity { api_version: text("apiVersion")?, kind: text("kind")?, namespace, name: text("name")? })
    }

    /// Whether this object is the controller of `other`. False if `other` refers to an earlier object of the same name.
    pub fn controls(&self, other: &Object) -> bool {
        other.controller_reference().is_some_and(|reference| {
            let has_uid = self.metadata("uid").is_none_or(|uid| reference["uid"] == uid);
            has_uid && reference["kind"] == *self.id.kind && reference["name"] == *self.id.name
        })
    }

    pub fn controller_reference(&self) -> Option<&Value> {
        self.body["metadata"]["ownerReferences"].as_array()?.iter().find(|reference| reference["controller"] == true)
    }
}
