//! What an apply removes.

use serde_json::Value;

use super::paths::field_set;
use crate::model::field_set::FieldSet;
use crate::model::path::Element;
use crate::model::schema::Type;
use crate::model::value::has_contents;

/// Removes from `merged` what the applier had `before` and nobody, itself included, now `holds`.
///
/// A struct counts as held by whoever holds anything in it, so one that loses its last held field
/// goes with its unowned fields. A list item or a free-form key counts only for those who hold the
/// item or key itself, so it goes even with other managers' fields inside.
pub fn prune(merged: &Value, before: &FieldSet, holds: &FieldSet, ty: Type) -> Value {
    if before.is_empty() {
        return merged.clone();
    }

    let everything = paths_of(merged, ty);
    let before = with_structs(before, ty);

    // Take out all that the applier had, and put back what somebody holds.
    let untouched = paths_of(&remove(merged, &before, ty), ty);
    let kept = untouched.union(&with_structs(holds, ty));
    let wanted = remove(merged, &everything.difference(&kept), ty);

    // Of what is then missing, only the applier's own paths go.
    let missing = everything.difference(&paths_of(&wanted, ty));
    remove(merged, &missing.intersection(&before), ty)
}

fn paths_of(value: &Value, ty: Type) -> FieldSet {
    with_structs(&field_set(value, ty), ty)
}

/// Makes a member of each struct field that has members below it.
fn with_structs(set: &FieldSet, ty: Type) -> FieldSet {
    let mut children = Vec::with_capacity(set.children().len());

    for (element, below) in set.children() {
        let below = with_structs(below, ty.child(element));
        let is_struct_field = element.name().is_some_and(|name| ty.declares(name));
        children.push((element.clone(), if is_struct_field { below.with_root() } else { below }));
    }

    FieldSet::new(set.is_member(), children)
}

/// A map or list that loses all its contents becomes null, as on the server.
fn remove(value: &Value, doomed: &FieldSet, ty: Type) -> Value {
    if doomed.children().is_empty() {
        return value.clone();
    }

    let rest: Value = match value {
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(name, field)| Some((name, survivor(&Element::field(name), field, doomed, ty)?)))
            .collect(),
        Value::Array(items) if let Some(naming) = ty.naming() => items
            .iter()
            .enumerate()
            .filter_map(|(position, item)| survivor(&naming.element(item, position, ty.item()), item, doomed, ty))
            .collect(),
        _ => return value.clone(),
    };

    if has_contents(&rest) { rest } else { Value::Null }
}

/// What is left of the part `element` of a value, given the paths that are doomed in that value.
fn survivor(element: &Element, part: &Value, doomed: &FieldSet, parent: Type) -> Option<Value> {
    let doomed = doomed.child(element);
    (!doomed.is_member()).then(|| remove(part, doomed, parent.child(element)))
}
