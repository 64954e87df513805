//! Reads a logged JSON patch (RFC 6902): what it does to a known object, and what it states by itself.

use serde_json::Value;

use crate::audit::pointer_tokens;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// What a patch sets and removes. It names list items only by their positions. `example` is any state of the object.
pub fn stated_changes(operations: &[Value], ty: Type, example: &Value) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    for operation in operations.iter().filter(|operation| operation["op"] != "test") {
        let path_at = |key: &str| operation[key].as_str().map(|pointer| path_of(pointer, ty, example));
        let Some(path) = path_at("path") else { continue };

        let moved = path_at("from").filter(|_| operation["op"] == "move");
        let removal = moved.map(|from| Change::new(from, ChangeKind::Removed));
        let kind = if operation["op"] == "remove" { ChangeKind::Removed } else { ChangeKind::Changed };
        let value = operation.get("value").filter(|_| operation["op"] == "add" || operation["op"] == "replace");
        changes.extend(removal.into_iter().chain([Change { after: value.cloned(), ..Change::new(path, kind) }]));
    }

    changes.retain(|change| is_declarable(&change.path) && change.path.name_at(1) != Some("managedFields"));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

/// A number in a pointer is a position in a list, and a key in a map. If neither the schema nor the example says
/// which the parent is, it is taken for a list.
fn path_of(pointer: &str, ty: Type, example: &Value) -> Path {
    let mut path = Path::default();
    for token in pointer_tokens(pointer) {
        let is_map = ty.at(&path).is_free_form_map() || path.find(example).is_some_and(Value::is_object);
        let index = token.parse().ok().filter(|_| !is_map);
        path.push(index.map_or_else(|| Element::field(&token), Element::Index));
    }
    path
}

/// `None` if an operation does not fit the object.
///
/// This is laxer than RFC 6902, and so than the `json-patch` crate. The server accepted the patch, but `before` can be
/// the body of a request, which lacks the defaults. So a `test` is skipped, and an absent key can be replaced or
/// removed.
pub fn apply(before: &Value, operations: &[Value]) -> Option<Value> {
    let mut body = before.clone();
    for operation in operations {
        let (name, pointer) = (operation["op"].as_str()?, operation["path"].as_str()?);
        match name {
            "test" => {}
            "move" | "copy" => {
                let from = operation["from"].as_str()?;
                let value = body.pointer(from)?.clone();
                if name == "move" {
                    edit(&mut body, "remove", from, Value::Null)?;
                }
                edit(&mut body, "add", pointer, value)?;
            }
            _ => edit(&mut body, name, pointer, operation["value"].clone())?,
        }
    }
    Some(body)
}

fn edit(body: &mut Value, operation: &str, pointer: &str, value: Value) -> Option<()> {
    let (parent, _) = pointer.rsplit_once('/')?;
    let token = pointer_tokens(pointer).last()?;
    let index = token.parse::<usize>().ok();

    match (body.pointer_mut(parent)?, operation) {
        (Value::Object(fields), "add" | "replace") => _ = fields.insert(token, value),
        (Value::Object(fields), "remove") => _ = fields.remove(&token),
        (Value::Array(items), "add") if token == "-" => items.push(value),
        (Value::Array(items), "add") => items.insert(index.filter(|index| *index <= items.len())?, value),
        (Value::Array(items), "replace") => *items.get_mut(index?)? = value,
        (Value::Array(items), "remove") => _ = items.remove(index.filter(|index| *index < items.len())?),
        _ => return None,
    }
    Some(())
}

#[test]
fn a_json_patch_may_replace_a_default_that_the_logged_object_lacks() {
    use serde_json::json;

    let before = json!({"spec": {"args": ["a"]}});
    let operations = [
        json!({"op": "test", "path": "/spec/replicas", "value": 1}),
        json!({"op": "replace", "path": "/spec/replicas", "value": 2}),
        json!({"op": "add", "path": "/spec/args/-", "value": "b"}),
    ];
    assert_eq!(apply(&before, &operations), Some(json!({"spec": {"args": ["a", "b"], "replicas": 2}})));
    assert_eq!(apply(&before, &[json!({"op": "remove", "path": "/spec/args/1"})]), None);
}
