//! Takes out of an object the fields that the server would put back by default. It is the inverse of `apply_defaults`,
//! and a field goes only if defaulting the rest gives the same object again.
//!
//! An atomic list or map stays whole. A server-side apply compares it before defaulting, so without its defaults it
//! would conflict with whoever owns it.

use serde_json::{Map, Value};

use super::{apply_defaults, constant_defaults, fill, is_default};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Element;
use crate::model::schema::{Granularity, Type};
use crate::model::value;

/// Structs and fields whose default says what the object is for, so that people write it.
const ALWAYS_WRITTEN: [(&str, &str); 5] = [
    ("Volume", "emptyDir"),
    ("NetworkPolicy", "spec"),
    ("NetworkPolicySpec", "podSelector"),
    ("NetworkPolicySpec", "policyTypes"),
    ("HorizontalPodAutoscalerSpec", "metrics"),
];

/// Removes the defaults from `object`, except for the fields that someone has `written`.
pub fn strip_defaults(object: &mut Object, ty: Type, written: &FieldSet) {
    strip(&mut object.body, ty, written);
    if ty.is_native() {
        while strip_defaults_of_kind(object, ty, written) {}
    }
}

fn strip(value: &mut Value, ty: Type, written: &FieldSet) {
    if !value::is_collection(value) || ty.granularity(value) != Granularity::Granular {
        return;
    }
    if value.is_object() {
        strip_fields(value, ty, written);
        strip_inherited_fields(value, ty, written);
    }

    match value {
        Value::Object(fields) => {
            for (name, child) in fields {
                strip(child, ty.field(name), written.child(&Element::field(name)));
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                let written = written.child(&ty.element_of(item, position));
                strip(item, ty.item(), written);
            }
        }
        _ => {}
    }
}

/// Removes a struct's own defaults, one at a time, since one can depend on another.
fn strip_fields(this: &mut Value, ty: Type, written: &FieldSet) {
    // Go writes a null time where nothing was set.
    if let Some(fields) = this.as_object_mut().filter(|_| ty.is_native()) {
        fields.retain(|_, child| !child.is_null());
    }

    for name in field_names(this) {
        let is_written = !written.child(&Element::field(&name)).is_empty();
        if !is_written && !is_always_written(ty, &name) && is_default(ty, this, &name, &this[&name]) {
            remove_if_restored(this, ty, |copy| remove_field(copy, &name));
        }
    }
}

/// Removes the defaults that a struct gives to the fields of its children, as an autoscaler's `behavior` does.
fn strip_inherited_fields(this: &mut Value, ty: Type, written: &FieldSet) {
    let is_granular =
        |(name, defaults): &(&String, &Value)| ty.field(name).granularity(defaults) == Granularity::Granular;

    for (name, defaults) in constant_defaults(ty).filter(is_granular) {
        let written = written.child(&Element::field(name));

        for (inner, default) in defaults.as_object().into_iter().flatten() {
            let is_written = !written.child(&Element::field(inner)).is_empty();
            if !is_written && !is_always_written(ty.field(name), inner) && this[name].get(inner) == Some(default) {
                remove_if_restored(this, ty, |copy| remove_field(&mut copy[name], inner));
            }
        }
    }
}

fn remove_if_restored(this: &mut Value, ty: Type, remove: impl FnOnce(&mut Value)) {
    let filled = |value: &Value| {
        let mut filled = value.clone();
        fill(&mut filled, ty);
        filled
    };

    let mut without = this.clone();
    remove(&mut without);
    if filled(&without) == filled(this) {
        *this = without;
    }
}

/// Removes the defaults that depend on the kind, such as a Job's. Returns whether it removed any, because that can
/// make another one a default: `completions` is one only without `parallelism`.
fn strip_defaults_of_kind(object: &mut Object, ty: Type, written: &FieldSet) -> bool {
    let stored = |object: &Object| {
        let mut stored = object.clone();
        apply_defaults(&mut stored, &Object::stand_in(&object.id), ty);
        stored.body
    };
    let written = written.child(&Element::field("spec"));
    let mut names = field_names(&object.body["spec"]);
    names.retain(|name| !value::is_collection(&object.body["spec"][name]));
    names.retain(|name| written.child(&Element::field(name)).is_empty());
    if names.is_empty() {
        return false;
    }

    let expected = stored(object);
    let mut has_removed = false;
    for name in names {
        let mut without = object.clone();
        remove_field(&mut without.body["spec"], &name);
        if stored(&without) == expected {
            *object = without;
            has_removed = true;
        }
    }
    has_removed
}

fn is_always_written(ty: Type, field: &str) -> bool {
    ty.name().is_some_and(|name| ALWAYS_WRITTEN.contains(&(name, field)))
}

fn field_names(value: &Value) -> Vec<String> {
    value.as_object().into_iter().flat_map(Map::keys).cloned().collect()
}

fn remove_field(map: &mut Value, name: &str) {
    if let Some(fields) = map.as_object_mut() {
        fields.remove(name);
    }
}
