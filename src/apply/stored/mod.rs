//! The form in which the server stores what it is sent.

pub mod defaults;
mod dependent;
mod kinds;
pub mod likeness;
mod service;
mod spelling;
pub mod string_data;
mod table;

use serde_json::Value;

#[allow(unused_imports)]
pub use self::service::is_allocated;
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// The metadata that only the server writes.
const SERVER_METADATA: [&str; 6] =
    ["uid", "creationTimestamp", "generation", "resourceVersion", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// Estimates what the server's decoding and defaulting make of `written`, which takes the place of `before`.
pub fn settle(written: &mut Object, before: &Object, ty: Type) {
    if written.id.is_core("Secret") {
        string_data::fold(&mut written.body);
    }

    normalise(&mut written.body, ty);
    if ty.is_native() {
        kinds::settle(written, before);
    }

    for name in SERVER_METADATA {
        kinds::restore(&mut written.body["metadata"], &before.body["metadata"], name);
    }
    if has_status_subresource(before, ty) {
        kinds::restore(&mut written.body, &before.body, "status");
    }
}

/// Whether writing `value` at `path` of an object is the same as leaving the field out.
pub fn means_unset_at(root: Type, path: &Path, value: &Value) -> bool {
    matches!(path.split_last(), Some((Element::Field(name), parent)) if defaults::means_unset(root.at(parent), name, value))
}

/// What decoding does to any value, whatever kind holds it and whatever stood there before.
pub fn normalise(value: &mut Value, ty: Type) {
    defaults::drop_unset(value, ty);
    defaults::fill(value, ty);
    spelling::respell(value, ty);
}

/// A custom resource's schema does not tell, but a write through that subresource does.
fn has_status_subresource(object: &Object, ty: Type) -> bool {
    let is_built_in = ty.is_native() && ty.declares("status");
    is_built_in || object.entries.iter().any(|entry| entry.owner.subresource.as_deref() == Some("status"))
}
