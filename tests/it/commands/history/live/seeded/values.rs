//! Compares printed paths and values with stored objects.

use serde_json::Value;

use crate::support::leaves;

pub fn value_at<'v>(object: Option<&'v Value>, path: &str) -> Option<&'v Value> {
    leaves::value_at(object?, path)
}

/// What is left of `path` below `outer`.
pub fn below<'p>(path: &'p str, outer: &str) -> Option<&'p str> {
    path.strip_prefix(outer).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Whether a printed value is the stored one. It may lack the defaults, as a manifest does.
pub fn is_stored_as(printed: Option<&Value>, stored: Option<&Value>) -> bool {
    match (printed, stored) {
        (Some(Value::Object(printed)), Some(Value::Object(stored))) => {
            printed.iter().all(|(name, value)| is_stored_as(Some(value), stored.get(name)))
        }
        (Some(Value::Array(printed)), Some(Value::Array(stored))) => {
            printed.len() == stored.len() && printed.iter().zip(stored).all(|(a, b)| is_stored_as(Some(a), Some(b)))
        }
        _ => printed == stored,
    }
}
