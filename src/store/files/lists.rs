//! Finds the objects in a parsed value, which may be one object, an array or a List. It reports a List that is
//! incomplete, and a value that is no object, such as an error from the server or a table.

use serde_json::Value;

use super::errors::{TRUNCATED_HINT, is_table, table_output};
use crate::model::object::{ItemType, Object};
use crate::model::problem::Problem;

pub fn objects_in(value: Value, item_type: Option<&ItemType>) -> Vec<Result<Object, Problem>> {
    let mut objects = Vec::new();
    flatten(value, item_type, &mut objects);
    objects
}

fn flatten(mut value: Value, item_type: Option<&ItemType>, objects: &mut Vec<Result<Object, Problem>>) {
    if is_list(&value) {
        let items = value["items"].take();
        let error = list_error(&value, items.as_array().map_or(0, Vec::len));
        flatten(items, item_type_of(&value).as_ref(), objects);
        objects.extend(error.map(Err));
        return;
    }

    match value {
        Value::Null => {}
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, item_type, objects)),
        value => objects.push(one_object(value, item_type)),
    }
}

pub fn one_object(value: Value, item_type: Option<&ItemType>) -> Result<Object, Problem> {
    if value["kind"] == "Status" && value.get("code").is_some() {
        let reason = value["reason"].as_str().unwrap_or("no reason given");
        return Err(Problem::new(format!("this is an error from the API server ({reason}), not an object")));
    }

    let is_servers_table = value["kind"] == "Table" && value.get("columnDefinitions").is_some();
    let is_printed_table = value.as_str().is_some_and(|text| is_table(text.as_bytes()));
    if is_servers_table || is_printed_table {
        return Err(table_output());
    }

    Object::new(value, item_type)
}

pub fn is_list(value: &Value) -> bool {
    value.get("items").is_some_and(|items| items.is_array() || has_list_kind(value) || is_counted_list(value))
}

fn has_list_kind(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
}

/// Dashboards' APIs answer `{items, totalItems}`, with no kind.
fn is_counted_list(value: &Value) -> bool {
    value["totalItems"].is_u64() && value["kind"].is_null()
}

/// A `DeploymentList` holds Deployments. A plain `List` says nothing of its items.
pub fn item_type_of(list: &Value) -> Option<ItemType> {
    let kind = list["kind"].as_str()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
    Some(ItemType { api_version: list["apiVersion"].as_str()?.into(), kind: kind.into() })
}

/// An error if the list may be incomplete. `length` is how many items were found in it.
pub fn list_error(list: &Value, length: usize) -> Option<Problem> {
    // kubectl writes a list's kind after its items, so a list without one has lost its end.
    let is_named_object = list["kind"].is_string() && list["metadata"]["name"].is_string();
    if !has_list_kind(list) && !is_named_object && !is_counted_list(list) {
        return Some(Problem::new("the list has no kind, so objects may be missing from it").hint(TRUNCATED_HINT));
    }

    let has_next_page = list["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
    let counts_more = list["totalItems"].as_u64().is_some_and(|total| total > length as u64);
    (has_next_page || counts_more)
        .then(|| Problem::new("this is one page of a longer list; the other objects are not in the file"))
}
