//! Whether a live value is what the server makes of a declared one.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::defaults;
use crate::model::quantity::Quantity;
use crate::model::schema::{Shape, Type};
use crate::model::value;

/// Ordered from alike to unlike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// The live value also has struct fields, which may be defaults that we do not know.
    MoreFields,
    /// The live value also has list items or map keys, which no default adds.
    MoreItems,
    Different,
}

pub fn likeness(declared: &Value, live: &Value, ty: Type) -> Likeness {
    match (declared, live) {
        (Value::Object(fields), Value::Object(_)) => of_maps(fields, live, ty),
        (Value::Array(declared), Value::Array(live)) => of_lists(declared, live, ty.item()),
        _ if value::same(declared, live) || is_respelled(declared, live, ty) == Some(true) => Likeness::Same,
        _ => Likeness::Different,
    }
}

fn is_respelled(declared: &Value, live: &Value, ty: Type) -> Option<bool> {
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

fn of_maps(declared: &Map<String, Value>, live: &Value, ty: Type) -> Likeness {
    let mut absent = declared.iter().filter(|(name, _)| live.get(name).is_none());
    if absent.any(|(name, value)| !defaults::means_unset(ty, name, value)) {
        return Likeness::Different;
    }

    let names = live.as_object().into_iter().flat_map(Map::keys);
    names.map(|name| of_field(declared.get(name), live, name, ty)).max().unwrap_or(Likeness::Same)
}

/// The likeness of the field `name`, which the map `live` has.
fn of_field(declared: Option<&Value>, live: &Value, name: &str, parent: Type) -> Likeness {
    let value = &live[name];

    // A declared `false` is never replaced by a default, so it is compared like any other value.
    if let Some(stated) = declared.filter(|value| value.is_boolean() || !defaults::means_unset(parent, name, value)) {
        return likeness(stated, value, parent.field(name));
    }

    let is_unset = declared == Some(value) || (is_blank(value) && parent.declares(name));
    if is_unset || defaults::is_default(parent, live, name, value) {
        Likeness::Same
    } else if parent.declares(name) || parent.field(name).is_unknown() {
        Likeness::MoreFields
    } else {
        Likeness::MoreItems
    }
}

/// What Go writes for a struct field that nobody set.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Object(metadata) => metadata.contains_key("creationTimestamp") && metadata.values().all(Value::is_null),
        _ => false,
    }
}

fn of_lists(declared: &[Value], live: &[Value], item: Type) -> Likeness {
    if declared.len() == live.len() {
        let pairs = declared.iter().zip(live);
        return pairs.map(|(declared, live)| likeness(declared, live, item)).max().unwrap_or(Likeness::Same);
    }

    let mut remaining = live.iter();
    let is_subsequence =
        declared.iter().all(|declared| remaining.any(|live| likeness(declared, live, item) < Likeness::Different));
    if is_subsequence { Likeness::MoreItems } else { Likeness::Different }
}
