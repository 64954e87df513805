//! What an apply removes.

use serde_json::Value;

use super::field_set;
use crate::model::field_set::FieldSet;
use crate::model::path::Element;
use crate::model::schema::Type;

/// Removes from `merged` what the applier had `before` and nobody, itself included, now `holds`.
///
/// A struct counts as held by whoever holds anything in it, so one that loses its last held field
/// goes with its unowned fields. A list item or a free-form key counts only for those who hold the
/// item or key itself, so it goes even with other managers' fields inside.
pub fn prune(merged: &Value, before: &FieldSet, holds: &FieldSet, ty: Type) -> Value {
    if before.is_empty() {
        return merged.clone();
    }
    let paths_of = |value: &Value| with_structs(&field_set(value, ty), ty);
    let (everything, before) = (paths_of(merged), with_structs(before, ty));
    let untouched = paths_of(&remove(merged, &before, ty));
    let wanted = remove(merged, &everything.difference(&untouched.union(&with_structs(holds, ty))), ty);
    remove(merged, &everything.difference(&paths_of(&wanted)).intersection(&before), ty)
}

/// Makes a member of each struct field that has members below it.
fn with_structs(set: &FieldSet, ty: Type) -> FieldSet {
    let child = |(element, below): &(Element, FieldSet)| {
        let below = with_structs(below, ty.child(element));
        (element.clone(), if element.name().is_some_and(|name| ty.declares(name)) { below.with_root() } else { below })
    };
    FieldSet::new(set.is_member(), set.children().iter().map(child).collect())
}

/// A map or list that loses all its contents becomes null, as on the server.
fn remove(value: &Value, doomed: &FieldSet, ty: Type) -> Value {
    let survivor = |element: Element, value: &Value| {
        let doomed = doomed.child(&element);
        (!doomed.is_member()).then(|| remove(value, doomed, ty.child(&element)))
    };
    let rest: Value = match value {
        _ if doomed.children().is_empty() => return value.clone(),
        Value::Object(fields) => {
            fields.iter().filter_map(|(name, v)| Some((name, survivor(Element::field(name), v)?))).collect()
        }
        Value::Array(items) if let Some(naming) = ty.naming() => items
            .iter()
            .enumerate()
            .filter_map(|(at, item)| survivor(naming.element(item, at, ty.item()), item))
            .collect(),
        _ => return value.clone(),
    };
    if crate::model::value::has_contents(&rest) { rest } else { Value::Null }
}
