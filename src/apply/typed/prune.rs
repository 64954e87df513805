//! Removes the fields that an applier has dropped from its manifest and that nobody else owns. This is the second step
//! of a server-side apply, after the merge.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `merge.(*Updater).prune`. Upstream converts the object to the
//! API version of each entry. We cannot convert, and work in one version.

use serde_json::Value;

use super::paths::field_set;
use crate::model::field_set::FieldSet;
use crate::model::path::Element;
use crate::model::schema::Type;
use crate::model::value::has_contents;

/// Removes from `merged` what the applier owned before and nobody owns now. `owned_now` includes the new manifest.
///
/// A struct counts as owned if any field in it is owned. So a struct that loses its last owned field is removed,
/// together with its unowned fields. A list item or a free-form key counts as owned only if someone owns the item or
/// key itself. So it is removed even if other managers own fields inside it.
pub fn prune(merged: &Value, owned_before: &FieldSet, owned_now: &FieldSet, ty: Type) -> Value {
    if owned_before.is_empty() {
        return merged.clone();
    }

    let everything = paths_of(merged, ty);
    let owned_before = with_parent_structs(owned_before, ty);

    // Remove all that the applier owned, and add back what is still owned (upstream: `addBackOwnedItems`).
    let untouched = paths_of(&remove(merged, &owned_before, ty), ty);
    let kept = untouched.union(&with_parent_structs(owned_now, ty));
    let wanted = remove(merged, &everything.difference(&kept), ty);

    // Of the paths that are now missing, remove only the applier's own (upstream: `addBackDanglingItems`).
    let missing = everything.difference(&paths_of(&wanted, ty));
    remove(merged, &missing.intersection(&owned_before), ty)
}

fn paths_of(value: &Value, ty: Type) -> FieldSet {
    with_parent_structs(&field_set(value, ty), ty)
}

/// Adds each struct field that has members below it. Upstream: `fieldpath.(*Set).EnsureNamedFieldsAreMembers`.
fn with_parent_structs(set: &FieldSet, ty: Type) -> FieldSet {
    let mut children = Vec::with_capacity(set.children().len());

    for (element, below) in set.children() {
        let below = with_parent_structs(below, ty.child(element));
        let is_struct_field = element.name().is_some_and(|name| ty.declares(name));
        children.push((element.clone(), if is_struct_field { below.with_root() } else { below }));
    }

    FieldSet::new(set.is_member(), children)
}

/// Returns `value` without the paths in `to_remove`. A map or list that loses all its contents becomes null, as on the
/// server.
fn remove(value: &Value, to_remove: &FieldSet, ty: Type) -> Value {
    if to_remove.children().is_empty() {
        return value.clone();
    }

    let rest: Value = match value {
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(name, field)| Some((name, remove_from_child(&Element::field(name), field, to_remove, ty)?)))
            .collect(),
        Value::Array(items) if let Some(naming) = ty.naming() => items
            .iter()
            .enumerate()
            .filter_map(|(position, item)| {
                remove_from_child(&naming.element(item, position, ty.item()), item, to_remove, ty)
            })
            .collect(),
        _ => return value.clone(),
    };

    if has_contents(&rest) { rest } else { Value::Null }
}

/// What is left of one child, or `None` if the child itself is removed. `to_remove` is relative to the parent.
fn remove_from_child(element: &Element, part: &Value, to_remove: &FieldSet, parent: Type) -> Option<Value> {
    let to_remove = to_remove.child(element);
    (!to_remove.is_member()).then(|| remove(part, to_remove, parent.child(element)))
}
