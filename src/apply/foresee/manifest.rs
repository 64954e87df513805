//! What server-side apply refuses in a manifest, before it looks at the live object.

use serde_json::Value;

use super::fault::{Fault, Rule};
use crate::apply::typed::parts;
use crate::model::schema::Type;

/// The first thing in a manifest that the schema rules out.
pub fn in_manifest(manifest: &Value, ty: Type) -> Option<Fault> {
    for (element, part) in parts(manifest, ty)? {
        let fault = if element.name().is_some_and(|name| ty.rules_out(name)) {
            Some(Fault::here(Rule::NotAField))
        } else if !part.repeats.is_empty() {
            Some(Fault::here(Rule::DuplicateKey))
        } else {
            in_manifest(part.first, ty.child(&element))
        };

        if let Some(fault) = fault {
            return Some(fault.under(element));
        }
    }

    None
}
