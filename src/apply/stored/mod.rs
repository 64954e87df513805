//! Estimates what the API server stores when it is sent an object. The server drops zero values, adds defaults,
//! rewrites quantities and keeps its own fields, so the stored object differs from the manifest even without drift.
//!
//! The estimate is used where no dry run is available. Admission webhooks are not modelled.

pub mod defaults;
mod dependent;
mod kinds;
pub mod likeness;
mod service;
mod spelling;
pub mod string_data;
mod table;

use serde_json::Value;

pub use self::service::{forget_trial_allocations, is_allocated, is_newly_allocated};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// The metadata that only the server writes.
const SERVER_METADATA: [&str; 6] =
    ["uid", "creationTimestamp", "generation", "resourceVersion", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// Turns `written` into what the server would store after decoding and defaulting. `before` is the object that the
/// write replaces.
pub fn settle(written: &mut Object, before: &Object, ty: Type) {
    if written.id.is_core("Secret") {
        string_data::fold(&mut written.body);
    }

    normalise(&mut written.body, ty);
    if ty.is_native() {
        kinds::settle(written, before);
    }

    keep_servers_fields(&mut written.body, before, ty);
}

/// Restores the fields that a write to the main resource cannot change.
pub fn keep_servers_fields(written: &mut Value, before: &Object, ty: Type) {
    if let Some(metadata) = written.get_mut("metadata") {
        SERVER_METADATA.iter().for_each(|name| kinds::restore(metadata, &before.body["metadata"], name));
    }
    if has_status_subresource(before, ty) {
        kinds::restore(written, &before.body, "status");
    }
}

/// The other name of a field that the server stores under two names, and keeps equal.
pub fn alias_of(root: Type, path: &Path) -> Option<&'static str> {
    let (field, parent) = path.split_last()?;
    match (root.at(parent).name()?, field.name()?) {
        ("PodSpec", "serviceAccountName") => Some("serviceAccount"),
        ("PodSpec", "serviceAccount") => Some("serviceAccountName"),
        _ => None,
    }
}

/// Whether writing `value` at `path` of an object is the same as leaving the field out.
pub fn means_unset_at(root: Type, path: &Path, value: &Value) -> bool {
    matches!(path.split_last(), Some((Element::Field(name), parent)) if defaults::means_unset(root.at(parent), name, value))
}

/// The part of [`settle`] that depends only on the value and its type, and not on the kind or the previous object.
pub fn normalise(value: &mut Value, ty: Type) {
    defaults::drop_unset(value, ty);
    defaults::fill(value, ty);
    spelling::respell(value, ty);
}

/// The schema of a custom resource does not say whether it has a status subresource. An entry for that subresource
/// proves that it has one.
fn has_status_subresource(object: &Object, ty: Type) -> bool {
    let is_built_in = ty.is_native() && ty.declares("status");
    is_built_in || object.entries.iter().any(|entry| entry.owner.subresource.as_deref() == Some("status"))
}
