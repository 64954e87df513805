//! The form in which the server stores what it is sent.

pub mod defaults;
pub mod likeness;
mod service;
pub mod string_data;

use serde_json::Value;

use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// Estimates what the server's decoding and defaulting make of `written`, which takes the place of `before`.
pub fn settle(written: &mut Object, before: &Object, ty: Type) {
    if written.id.is_core("Secret") {
        string_data::fold(&mut written.body);
    }

    defaults::drop_unset(&mut written.body, ty);
    defaults::fill(&mut written.body, ty);

    if written.id.is_core("Service") {
        service::keep_allocations(&before.body, &mut written.body);
    }
}

/// Whether writing `value` at `path` of an object is the same as leaving the field out.
pub fn means_unset_at(root: Type, path: &Path, value: &Value) -> bool {
    matches!(path.split_last(), Some((Element::Field(name), parent)) if defaults::means_unset(root.at(parent), name, value))
}
