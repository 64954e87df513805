//! Adds the defaults that the server would add to a value, and drops the zero values that it would drop.
//!
//! Defaults come from three places: the rules in `dependent.rs`, the observations in `table.rs`, and the OpenAPI
//! schema. An earlier one wins.

use serde_json::{Map, Value};

use super::dependent::{self, NAMESPACE_NAME_LABEL};
use super::table::observed;
use crate::model::schema::{Shape, Type};
use crate::model::value;

/// Whether writing `value` for field `name` of `parent` is the same as leaving the field out.
pub fn means_unset(parent: Type, name: &str, value: &Value) -> bool {
    if value.is_null() {
        return true;
    }
    if !value::is_zero(value) || !parent.is_native() || !parent.declares(name) {
        return false;
    }

    let field = parent.field(name);
    if field.takes_any_content() || matches!(field.shape(), Shape::Quantity) {
        return false;
    }

    match value {
        // An empty struct, such as `emptyDir: {}`, is stored.
        Value::Object(_) => name == "metadata" || field.is_free_form_map(),
        Value::Array(_) => true,
        _ => !observed(parent).is_some_and(|known| known.keeps_zero.contains(name)),
    }
}

/// Whether the server would give field `name` this `value` if nobody set it. `siblings` is the map that holds the
/// field.
pub fn is_default(parent: Type, siblings: &Value, name: &str, value: &Value) -> bool {
    if is_namespace_name_label(parent, name, value) {
        return true;
    }

    let dependent = dependent::defaults(parent, siblings);
    let constant = || constant_defaults(parent).find(|(field, _)| *field == name).map(|(_, default)| default);
    let default = dependent.get(name).or_else(constant);
    let Some(mut default) = default.filter(|default| !default.is_null()).cloned() else { return false };

    fill(&mut default, parent.field(name));
    value::same(&default, value)
}

/// Whether this is the label `kubernetes.io/metadata.name`, or a map of labels that holds only that one.
fn is_namespace_name_label(parent: Type, name: &str, value: &Value) -> bool {
    const METADATA: &str = "meta.v1.ObjectMeta";

    match value {
        Value::Object(labels) if name == "labels" && parent.qualified_name() == Some(METADATA) => {
            labels.keys().eq([NAMESPACE_NAME_LABEL])
        }
        _ => name == NAMESPACE_NAME_LABEL && parent.is_inside(METADATA),
    }
}

/// Adds the known defaults throughout `value`.
pub fn fill(value: &mut Value, ty: Type) {
    if !value::is_collection(value) {
        return;
    }
    dependent::reconcile(ty, value);
    let dependent = dependent::defaults(ty, value);

    match value {
        Value::Object(fields) => {
            add_missing(fields, constant_defaults(ty).filter(|(name, _)| !dependent.contains_key(*name)));
            add_missing(fields, dependent.iter().filter(|(_, default)| !default.is_null()));

            let collections = fields.iter_mut().filter(|(_, child)| value::is_collection(child));
            collections.for_each(|(name, child)| fill(child, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, ty.item())),
        _ => {}
    }
}

/// Removes, throughout `value`, what [`means_unset`].
pub fn drop_unset(value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => fields.retain(|name, child| {
            if value::has_contents(child) {
                drop_unset(child, ty.field(name));
            }
            !means_unset(ty, name, child)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_unset(item, ty.item())),
        _ => {}
    }
}

/// The defaults that depend on no other field: first those that a server was seen to add, then those in the schema.
fn constant_defaults<'a>(ty: Type<'a>) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let seen = observed(ty).into_iter().flat_map(|known| &known.defaults);
    // The schema of a Go type lists zero values as defaults, even those that the server never stores.
    let published = ty.defaults().into_iter().flatten();

    seen.chain(published.filter(move |(_, default)| !(ty.is_native() && value::is_zero(default))))
}

fn add_missing<'a>(fields: &mut Map<String, Value>, defaults: impl Iterator<Item = (&'a String, &'a Value)>) {
    for (name, default) in defaults {
        if !fields.contains_key(name) {
            fields.insert(name.clone(), default.clone());
        }
    }
}
