//! What a logged patch says by itself, where the object that it was made to is not known.

use serde_json::Value;

use super::alterations::Alteration;
use crate::analysis::change::Verb;
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

pub fn is_apply(patch: &Value) -> bool {
    patch.get("kind").is_some() && patch.get("apiVersion").is_some()
}

pub fn has_directives(patch: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().any(|(name, value)| name.starts_with('$') || has_directives(value)),
        Value::Array(items) => items.iter().any(has_directives),
        _ => false,
    }
}

/// Whether a merge patch leads towards `path`, as far as its first list.
pub fn reaches(patch: &Value, path: &[Element]) -> bool {
    match (patch, path.split_first()) {
        (Value::Object(fields), Some((Element::Field(name), rest))) => {
            let is_pruned = fields.keys().any(|key| key.starts_with('$'));
            is_pruned || fields.get(name.as_str()).is_some_and(|inner| reaches(inner, rest))
        }
        _ => true,
    }
}

/// `seen` is what the patch did to the known part of the object. What seems new there may have existed, and what the
/// patch deletes may not be in that part.
pub fn stated_by_merge(patch: &Value, seen: Vec<Alteration>, ty: Type) -> Vec<Alteration> {
    let mut changes = Vec::new();
    for change in seen {
        match (change.verb, &change.after) {
            (Verb::Added, Some(value)) => settings(change.path, value, ty, &mut changes),
            (Verb::Reordered, _) => {}
            _ => changes.push(change),
        }
    }
    deletions(patch, &mut Path::default(), ty, &mut changes);

    changes.retain(|change| is_declarable(&change.path));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes.dedup_by(|a, b| a.path == b.path);
    changes
}

/// A patch names a list item to reach into it, so only the item's other fields are set.
fn settings(path: Path, value: &Value, ty: Type, changes: &mut Vec<Alteration>) {
    let is_item = path.last().is_some_and(Element::is_item) && value.is_object();
    if !is_item {
        return changes.push(Alteration { path, verb: Verb::Changed, before: None, after: Some(value.clone()) });
    }

    for inner in super::alterations::between(&Value::Null, value, ty.at(&path)) {
        let path = Path([&path[..], &inner.path[..]].concat());
        if let Some(value) = inner.after.filter(|_| !path.is_key_field()) {
            settings(path, &value, ty, changes);
        }
    }
}

fn deletions(patch: &Value, path: &mut Path, ty: Type, changes: &mut Vec<Alteration>) {
    if patch.is_null() || patch["$patch"] == "delete" {
        return changes.push(Alteration { path: path.clone(), verb: Verb::Removed, before: None, after: None });
    }

    let parts: Vec<_> = match (patch, ty.naming()) {
        (Value::Object(fields), _) => {
            let named = fields.iter().filter(|(name, _)| !name.starts_with('$') && *name != "creationTimestamp");
            named.map(|(name, value)| (Element::field(name), value)).collect()
        }
        (Value::Array(items), Some(naming)) => {
            naming.group(items, ty.item()).into_iter().map(|(element, group)| (element, group.first)).collect()
        }
        _ => Vec::new(),
    };
    for (element, part) in parts {
        let part_type = ty.child(&element);
        path.push(element);
        deletions(part, path, part_type, changes);
        path.pop();
    }
}

/// What a JSON patch sets and removes. Its list items have only their positions.
pub fn stated_by_operations(operations: &[Value]) -> Vec<Alteration> {
    let stated = operations.iter().filter(|operation| operation["op"] != "test").filter_map(|operation| {
        let steps = tokens(operation["path"].as_str()?);
        let path =
            Path(steps.map(|token| token.parse().map_or_else(|_| Element::field(&token), Element::Index)).collect());
        let verb = if operation["op"] == "remove" { Verb::Removed } else { Verb::Changed };
        Some(Alteration { path, verb, before: None, after: operation.get("value").cloned() })
    });

    let mut changes: Vec<_> = stated
        .filter(|change| is_declarable(&change.path) && change.path.name_at(1) != Some("managedFields"))
        .collect();
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

/// `None` if an operation does not fit the object, or moves or copies.
pub fn after_operations(before: &Value, operations: &[Value]) -> Option<Value> {
    let mut body = before.clone();
    for operation in operations.iter().filter(|operation| operation["op"] != "test") {
        let pointer = operation["path"].as_str()?;
        let (parent, _) = pointer.rsplit_once('/')?;
        edit(body.pointer_mut(parent)?, &tokens(pointer).last()?, operation["op"].as_str()?, &operation["value"])?;
    }
    Some(body)
}

fn edit(parent: &mut Value, token: &str, operation: &str, value: &Value) -> Option<()> {
    match (parent, operation) {
        (Value::Object(fields), "add" | "replace") => _ = fields.insert(token.into(), value.clone()),
        (Value::Object(fields), "remove") => _ = fields.remove(token),
        (Value::Array(items), "add") if token == "-" => items.push(value.clone()),
        (Value::Array(items), "add") => {
            items.insert(token.parse().ok().filter(|at| *at <= items.len())?, value.clone())
        }
        (Value::Array(items), "replace") => *items.get_mut(token.parse::<usize>().ok()?)? = value.clone(),
        (Value::Array(items), "remove") => _ = items.remove(token.parse().ok().filter(|at| *at < items.len())?),
        _ => return None,
    }
    Some(())
}

fn tokens(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~"))
}
