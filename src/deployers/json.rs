//! Reads the fields of a tool's own resources. A field that is missing, or of another type, counts as empty.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::object::Object;
use crate::model::value::items;
use crate::store::ReadResult;

/// Null if the resource was not read.
pub fn body_of(resource: &ReadResult<Arc<Object>>) -> &Value {
    resource.as_ref().map_or(&Value::Null, |resource| &resource.body)
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

/// `None` for an empty string too.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

pub fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
