//! Recognises the objects that nothing deploys: one that a person created, and one that its release has left behind.
//!
//! Both rules go by what the object itself says. A caller that has read the releases' inventories should also check
//! that none of them lists it.

use std::sync::Arc;

use super::managers::{KnownManager, family};
use super::{AnyDeployer, Detection, TOOLS};
use crate::model::entry::{Class, Entry, Owner};
use crate::model::object::{Object, is_declarable};

/// kubectl's subcommands write as `kubectl-NAME`, and the catalog says which of them create.
const SUBCOMMAND_PREFIX: &str = "kubectl-";
const REPLACE_MANAGER: &str = "kubectl-replace";

/// The person's manager that created the object, if nothing deploys it and no other object owns it. It asks for the
/// detection only if there is such a manager.
pub fn hand_made_by<'o, 'd>(object: &'o Object, detection: impl FnOnce() -> &'d Detection) -> Option<&'o Arc<Owner>> {
    // People create a namespace so that a tool can deploy into it.
    if object.id.is_core("Namespace") || is_taken_care_of(object) {
        return None;
    }
    let creator = object.entries.iter().map(|entry| &entry.owner).find(|owner| is_creation_by_hand(owner, object))?;
    detection().deployer.is_none().then_some(creator)
}

/// Whether a release may list the object although nothing in it says so. Replacing an object by hand, or deleting it
/// and creating it again, drops the labels and annotations that name its release.
pub fn may_have_lost_release(object: &Object, detection: &Detection) -> bool {
    let names_release = detection.deployer.as_ref().is_some_and(|deployer| deployer.release().is_some());
    let was_replaced = !object.entries_where(|owner| owner.manager == REPLACE_MANAGER).is_empty();
    !names_release && (was_replaced || hand_made_by(object, || detection).is_some())
}

/// The people who hold all of the object's fields. Empty if any program holds one, or another object owns it.
pub fn sole_editors(object: &Object) -> Vec<&Entry> {
    let mut writers = object.entries_where(|owner| owner.subresource.is_none() && !owner.only_reconciles);
    if is_taken_care_of(object) || writers.iter().any(|entry| entry.owner.class() != Class::Manual) {
        return Vec::new();
    }
    writers.retain(|entry| entry.fields.leaves().iter().any(is_declarable));
    writers
}

/// Whether hand edits have taken every field of whoever made the object. That removes its entry, so nothing shows
/// whether a tool deploys the object.
pub fn has_lost_creator(object: &Object) -> bool {
    let editors = sole_editors(object);
    !editors.is_empty() && editors.iter().all(|entry| cannot_create(&entry.owner))
}

/// Whether it is one of kubectl's commands that cannot create an object.
pub fn cannot_create(owner: &Owner) -> bool {
    let is_subcommand = owner.manager.starts_with(SUBCOMMAND_PREFIX) && owner.class() == Class::Manual;
    is_subcommand && !owner.creates() && owner.manager != REPLACE_MANAGER
}

/// A client such as k9s creates and edits under one name, so only its entry's time shows that it created the object.
fn is_creation_by_hand(owner: &Owner, object: &Object) -> bool {
    let may_create = owner.subresource.is_none() && !owner.manager.starts_with(SUBCOMMAND_PREFIX);
    let has_only_people = object.entries.iter().all(|entry| {
        entry.owner.class() == Class::Manual || entry.owner.subresource.is_some() || entry.owner.time > owner.time
    });
    // The server stamps the entry just before the object, so a second can begin in between.
    let seconds_early =
        owner.time.zip(object.created()).map(|(written, created)| created.as_second() - written.as_second());
    let wrote_at_creation = matches!(seconds_early, Some(0 | 1)) && has_only_people;

    owner.class() == Class::Manual && (owner.creates() || (may_create && wrote_at_creation))
}

/// Whether a tool with releases has written the object, and it may so be an orphan. It needs no detection.
pub fn may_be_orphan(object: &Object) -> bool {
    let has_releases = |name| TOOLS.iter().any(|tool| tool.has_releases && tool.name == name);
    let is_by_release = |owner: &Owner| owner.deploys() && family(owner).is_some_and(has_releases);
    !is_taken_care_of(object) && !object.entries_where(is_by_release).is_empty()
}

/// The tool whose release should list the object: it deployed the object last, and not as a hook. Controllers copy
/// labels and annotations to what they make, so only a tool with an entry counts.
pub fn last_release_tool<'d>(object: &Object, detection: &'d Detection) -> Option<&'d AnyDeployer> {
    let deployer = detection.deployer.as_ref()?;
    let has_entry = !object.entries_where(|owner| owner.class() == Class::Deployer && deployer.wrote(owner)).is_empty();
    let is_in_release = deployer.release().is_some() && deployer.hook(&object.body).is_none();
    (has_entry && is_in_release).then_some(deployer)
}

/// The garbage collector deletes such an object with its owner, or is deleting it already.
fn is_taken_care_of(object: &Object) -> bool {
    let has_owner = object.body["metadata"]["ownerReferences"].as_array().is_some_and(|owners| !owners.is_empty());
    has_owner || object.metadata("deletionTimestamp").is_some()
}

#[test]
fn only_a_creation_by_a_person_is_hand_made() {
    use serde_json::{Value, json};

    use super::DetectionDepth;
    use super::tests::stage::{EngineStage, object};

    let creator_of = |writes: &[(&str, u8)]| {
        let entry = |(manager, second): &(&str, u8)| {
            let time = format!("2026-01-01T10:00:0{second}Z");
            json!({"manager": manager, "operation": "Update", "apiVersion": "v1", "time": time, "fieldsV1": {"f:data": {}}})
        };
        let entries: Value = writes.iter().map(entry).collect();
        let metadata = json!({"name": "a", "creationTimestamp": "2026-01-01T10:00:00Z", "managedFields": entries});
        let live = object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {}}));

        let detection = Detection::of(&live, None, &EngineStage::default(), DetectionDepth::Baseline);
        hand_made_by(&live, || &detection).map(|owner| owner.manager.clone())
    };

    assert_eq!(creator_of(&[("kubectl-create", 0), ("operator", 1)]).as_deref(), Some("kubectl-create"));
    assert_eq!(creator_of(&[("k9s", 0), ("operator", 1)]).as_deref(), Some("k9s"));
    assert_eq!(creator_of(&[("operator", 0), ("k9s", 0)]), None);
    assert_eq!(creator_of(&[("k9s", 1)]), None);
    assert_eq!(creator_of(&[("kubectl-label", 0)]), None);
    assert_eq!(creator_of(&[("kubectl-create", 0), ("Terraform", 1)]), None);
}
