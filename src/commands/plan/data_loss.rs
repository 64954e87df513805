//! The deletions that take data with them.

use serde_json::Value;

use crate::model::object::{Identity, Object};
use crate::report::note::Note;

/// The most harmful first, each with what its deletion means.
const KINDS_WITH_DATA: [(&str, &str); 4] = [
    ("Namespace", "Everything in a namespace is deleted with it, even what this input still has."),
    ("PersistentVolumeClaim", "The data in it may be lost for good."),
    ("PersistentVolume", "The data in it may be lost for good."),
    ("CustomResourceDefinition", "Every object of its kind is deleted with it, in all namespaces."),
];

/// `None` if the object holds nothing but what its manifest says.
pub fn warning(id: &Identity) -> Option<&'static str> {
    KINDS_WITH_DATA.get(deletion_rank(id)).map(|(_, warning)| *warning)
}

/// Sorts the most harmful deletions first.
pub fn deletion_rank(id: &Identity) -> usize {
    KINDS_WITH_DATA.iter().position(|(kind, _)| *kind == id.kind).unwrap_or(KINDS_WITH_DATA.len())
}

pub fn claims_deleted_with(live: &Object) -> Option<Note> {
    deletes_claims(live, "whenDeleted").then_some(Note::DeletesClaims { replicas: None })
}

/// The controller goes by the policy that the update leaves.
pub fn claims_deleted_by_scaling(live: &Object, result: &Object) -> Option<Note> {
    let [before, after] = [live, result].map(|object| object.body["spec"]["replicas"].as_u64().unwrap_or(1));
    let removed = before.checked_sub(after).filter(|removed| *removed > 0)?;
    deletes_claims(result, "whenScaled").then_some(Note::DeletesClaims { replicas: Some(removed) })
}

fn deletes_claims(object: &Object, event: &str) -> bool {
    let spec = &object.body["spec"];
    let has_claims = spec["volumeClaimTemplates"].get(0).is_some_and(Value::is_object);
    object.id.kind == "StatefulSet" && has_claims && spec["persistentVolumeClaimRetentionPolicy"][event] == "Delete"
}
