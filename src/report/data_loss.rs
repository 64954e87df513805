//! The deletions and updates that take data with them, whether a deploy, a rollback or a revert makes them.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::note::Note;
use crate::model::object::{Identity, Object};
use crate::model::value::items;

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

/// What is lost outside an object when it is updated to `result`.
pub fn of_update(live: &Object, result: &Object) -> Option<Note> {
    claims_deleted_by_scaling(live, result).or_else(|| fields_dropped_from_schema(live, result))
}

/// The controller goes by the policy that the update leaves.
fn claims_deleted_by_scaling(live: &Object, result: &Object) -> Option<Note> {
    let (before, after) = (ordinals(live), ordinals(result));
    let staying = before.end.min(after.end).saturating_sub(before.start.max(after.start));
    let removed = before.end - before.start - staying;
    (removed > 0 && deletes_claims(result, "whenScaled")).then_some(Note::DeletesClaims { replicas: Some(removed) })
}

/// The numbers of a StatefulSet's Pods.
fn ordinals(object: &Object) -> Range<u64> {
    let spec = &object.body["spec"];
    let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start.saturating_add(spec["replicas"].as_u64().unwrap_or(1))
}

fn deletes_claims(object: &Object, event: &str) -> bool {
    let spec = &object.body["spec"];
    let has_claims = spec["volumeClaimTemplates"].get(0).is_some_and(Value::is_object);
    object.id.kind == "StatefulSet" && has_claims && spec["persistentVolumeClaimRetentionPolicy"][event] == "Delete"
}

/// The server prunes what the schema of a CRD's storage version lacks from every object that it reads or writes.
fn fields_dropped_from_schema(live: &Object, result: &Object) -> Option<Note> {
    if live.id.kind != "CustomResourceDefinition" {
        return None;
    }

    let mut dropped = BTreeSet::new();
    for old in items(&live.body["spec"]["versions"]) {
        if let Some(new) =
            items(&result.body["spec"]["versions"]).find(|new| new["name"] == old["name"] && new["storage"] == true)
        {
            let [old, new] = [old, new].map(|version| &version["schema"]["openAPIV3Schema"]);
            collect_dropped(old, new, "", &mut dropped);
        }
    }

    // Every object has these, whatever its schema says.
    dropped.retain(|path| ![".apiVersion", ".kind", ".metadata"].iter().any(|own| path.starts_with(own)));
    (!dropped.is_empty()).then(|| Note::DropsFromSchema(dropped.into_iter().collect()))
}

fn collect_dropped(old: &Value, new: &Value, path: &str, dropped: &mut BTreeSet<String>) {
    let keeps_unknown =
        new["x-kubernetes-preserve-unknown-fields"] == true || new.get("additionalProperties").is_some();
    for (name, field) in old["properties"].as_object().into_iter().flatten() {
        match new["properties"].get(name) {
            Some(kept) => collect_dropped(field, kept, &format!("{path}.{name}"), dropped),
            None if keeps_unknown => {}
            None => _ = dropped.insert(format!("{path}.{name}")),
        }
    }

    for (key, step) in [("items", "[*]"), ("additionalProperties", ".*")] {
        if let Some((old, new)) = old.get(key).zip(new.get(key).filter(|new| new.is_object())) {
            collect_dropped(old, new, &format!("{path}{step}"), dropped);
        }
    }
}
