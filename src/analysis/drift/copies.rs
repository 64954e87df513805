//! Objects that only seem to have a baseline, because another object's marks were copied to them.

use crate::model::entry::{Class, Owner};
use crate::model::object::Object;
use crate::tools::Catalogued;
use crate::tools::last_applied::{LastApplied, Trust};

/// Whether a controller made it from something else, as with a ReplicaSet or Endpoints, and nobody deploys it.
pub fn is_derived(object: &Object) -> bool {
    let entries = &object.entries;
    let has_only_controllers = !entries.is_empty() && entries.iter().all(|one| one.owner.class() == Class::Controller);
    (object.controller_id().is_some() || has_only_controllers) && object.entries_where(Owner::deploys).is_empty()
}

/// The same, or the ServiceAccount that every namespace is given, which has no entries to show it.
pub fn is_made_by_cluster(object: &Object) -> bool {
    let is_default_account = object.id.is_core("ServiceAccount") && object.id.name == "default";
    is_derived(object) || (is_default_account && object.entries.is_empty())
}

/// A copy in another namespace has the same kind and name as its original.
pub fn is_copied(last_applied: &LastApplied, object: &Object) -> bool {
    let declared = last_applied.manifest["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let is_from_elsewhere = declared.zip(object.id.namespace.as_deref()).is_some_and(|(declared, own)| declared != own);
    let is_applied_here = last_applied.writers.iter().any(|writer| writer.deploys());

    matches!(last_applied.trust, Trust::Foreign) || (is_from_elsewhere && !is_applied_here)
}
