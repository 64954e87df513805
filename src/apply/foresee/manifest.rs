//! What server-side apply refuses in a manifest, before it looks at the live object.

use serde_json::Value;

use super::fault::{Fault, Rule};
use crate::apply::typed::parts;
use crate::model::path::Element;
use crate::model::schema::{Grain, Group, Type};
use crate::model::value::has_contents;

/// The first thing in a manifest that the schema rules out.
pub fn in_manifest(manifest: &Value, ty: Type) -> Option<Fault> {
    match manifest {
        Value::Object(fields) if ty.grain(manifest) != Grain::Atomic => {
            fields.iter().find_map(|(name, value)| Some(in_field(name, value, ty)?.under(Element::field(name))))
        }
        Value::Array(_) => {
            parts(manifest, ty)?.into_iter().find_map(|(element, items)| Some(in_item(&items, ty)?.under(element)))
        }
        _ => None,
    }
}

fn in_field(name: &str, value: &Value, parent: Type) -> Option<Fault> {
    if parent.rules_out(name) {
        return Some(Fault::here(Rule::NotAField));
    }
    has_contents(value).then(|| in_manifest(value, parent.field(name)))?
}

fn in_item(items: &Group, list: Type) -> Option<Fault> {
    if items.repeats.is_empty() { in_manifest(items.first, list.item()) } else { Some(Fault::here(Rule::DuplicateKey)) }
}
