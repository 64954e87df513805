//! Compares a declared value with a live one, and allows for what the server does on its own. `0.5` and `500m` are the
//! same quantity, and a field that holds its default is not a difference.

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::model::quantity::Quantity;
use crate::model::schema::{Shape, Type};
use crate::model::value;

/// How closely a live value matches the declared one. The variants are ordered from the closest match to the worst, so
/// the likeness of a collection is the maximum over its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Divergence {
    Same,
    /// The live value has extra struct fields. They may be defaults that we do not know.
    MoreFields,
    /// The live value has extra list items or map keys. Defaulting never adds those.
    MoreItems,
    Different,
}

pub fn divergence(declared: &Value, live: &Value, ty: Type) -> Divergence {
    match (declared, live) {
        (Value::Object(fields), Value::Object(_)) => compare_maps(fields, live, ty),
        (Value::Array(declared), Value::Array(live)) => compare_lists(declared, live, ty.item()),
        _ if value::same(declared, live) || is_equivalent(declared, live, ty) == Some(true) => Divergence::Same,
        _ => Divergence::Different,
    }
}

/// Whether two quantities, times or base64 strings mean the same. `None` for other types, and for invalid text.
fn is_equivalent(declared: &Value, live: &Value, ty: Type) -> Option<bool> {
    match ty.shape() {
        Shape::Quantity => Some(Quantity::of(declared)?.is_stored_as(Quantity::of(live)?)),
        Shape::Time => Some(seconds(declared)? == seconds(live)?),
        Shape::Bytes if ty.is_native() => Some(bytes(declared)? == bytes(live)?),
        _ => None,
    }
}

fn seconds(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<Timestamp>().ok()?.as_second())
}

fn bytes(base64: &Value) -> Option<Vec<u8>> {
    value::from_base64(base64.as_str()?)
}

fn compare_maps(declared: &Map<String, Value>, live: &Value, ty: Type) -> Divergence {
    let mut absent = declared.iter().filter(|(name, _)| live.get(name).is_none());
    if absent.any(|(name, value)| !super::means_unset(ty, name, value)) {
        return Divergence::Different;
    }

    let names = live.as_object().into_iter().flat_map(Map::keys);
    names.map(|name| compare_field(declared.get(name), live, name, ty)).max().unwrap_or(Divergence::Same)
}

/// Compares one field of a map. `live` is the map, and must have the field.
fn compare_field(declared: Option<&Value>, live: &Value, name: &str, parent: Type) -> Divergence {
    let value = &live[name];

    // A declared `false` is never replaced by a default, so it is compared like any other value.
    if let Some(stated) = declared.filter(|value| value.is_boolean() || !super::means_unset(parent, name, value)) {
        return divergence(stated, value, parent.field(name));
    }

    let is_unset = declared == Some(value) || (is_blank(value) && parent.declares(name));
    if is_unset || super::is_default(parent, live, name, value) {
        Divergence::Same
    } else if parent.declares(name) || parent.field(name).is_unknown() {
        Divergence::MoreFields
    } else {
        Divergence::MoreItems
    }
}

/// Whether this is what Go serialises for a struct field that nobody set.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Object(metadata) => metadata.contains_key("creationTimestamp") && metadata.values().all(Value::is_null),
        _ => false,
    }
}

fn compare_lists(declared: &[Value], live: &[Value], item: Type) -> Divergence {
    if declared.len() == live.len() {
        let pairs = declared.iter().zip(live);
        return pairs.map(|(declared, live)| divergence(declared, live, item)).max().unwrap_or(Divergence::Same);
    }

    let mut remaining = live.iter();
    let is_subsequence =
        declared.iter().all(|declared| remaining.any(|live| divergence(declared, live, item) < Divergence::Different));
    if is_subsequence { Divergence::MoreItems } else { Divergence::Different }
}
