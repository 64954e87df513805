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
        (Value::Object(fields), Value::Object(live_fields)) => of_maps(fields, live_fields, live, ty),
        (Value::Array(declared), Value::Array(live)) => of_lists(declared, live, ty.item()),
        _ if value::same(declared, live) || same_scalar(declared, live, ty) == Some(true) => Likeness::Same,
        _ => Likeness::Different,
    }
}

fn same_scalar(declared: &Value, live: &Value, ty: Type) -> Option<bool> {
    let seconds = |value: &Value| Some(value.as_str()?.parse::<Timestamp>().ok()?.as_second());
    let bytes = |value: &Value| value::from_base64(value.as_str()?);
    match ty.shape() {
        Shape::Quantity => Some(Quantity::of(declared)?.is_stored_as(Quantity::of(live)?)),
        Shape::Time => Some(seconds(declared)? == seconds(live)?),
        Shape::Bytes if ty.is_native() => Some(bytes(declared)? == bytes(live)?),
        _ => None,
    }
}

fn of_maps(declared: &Map<String, Value>, live_fields: &Map<String, Value>, live: &Value, ty: Type) -> Likeness {
    // A declared `false` is never replaced by a default, so it is compared like any other value.
    let stated = |name: &str| declared.get(name).filter(|v| v.is_boolean() || !defaults::means_unset(ty, name, v));
    let of_live_field = |(name, value): (&String, &Value)| match stated(name) {
        Some(declared) => likeness(declared, value, ty.field(name)),
        None if is_blank(value) && ty.declares(name) => Likeness::Same,
        None if declared.get(name) == Some(value) || defaults::is_default(ty, live, name, value) => Likeness::Same,
        None if ty.declares(name) || ty.field(name).is_unknown() => Likeness::MoreFields,
        None => Likeness::MoreItems,
    };
    let is_lost =
        |(name, value): (&String, &Value)| !live_fields.contains_key(name) && !defaults::means_unset(ty, name, value);
    if declared.iter().any(is_lost) {
        return Likeness::Different;
    }
    live_fields.iter().map(of_live_field).max().unwrap_or(Likeness::Same)
}

/// What Go writes for a struct field that nobody set.
fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value
            .as_object()
            .is_some_and(|fields| fields.values().all(Value::is_null) && fields.contains_key("creationTimestamp"))
}

fn of_lists(declared: &[Value], live: &[Value], item: Type) -> Likeness {
    if declared.len() == live.len() {
        return declared.iter().zip(live).map(|(d, l)| likeness(d, l, item)).max().unwrap_or(Likeness::Same);
    }
    let mut remaining = live.iter();
    let in_order = declared.iter().all(|d| remaining.any(|l| likeness(d, l, item) < Likeness::Different));
    if in_order { Likeness::MoreItems } else { Likeness::Different }
}
