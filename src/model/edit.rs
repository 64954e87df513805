//! Edits a plain JSON value at a path or a JSON pointer. These functions use no schema, and do not touch ownership.

use serde_json::{Map, Value};

use super::path::Element;

/// Sets the value at `path`, or removes it if `value` is `None`. Does nothing if the parent is missing.
pub fn put(root: &mut Value, path: &[Element], value: Option<Value>) {
    let Some((last, parents)) = path.split_last() else { return };
    let Some(parent) = parents.iter().try_fold(root, child_mut) else { return };

    match (position_in(parent, last), parent, last.name(), value) {
        (_, Value::Object(fields), Some(name), Some(value)) => _ = fields.insert(name.into(), value),
        (_, Value::Object(fields), Some(name), None) => _ = fields.remove(name),
        (Some(position), Value::Array(items), _, value) => _ = items.splice(position..=position, value),
        (None, Value::Array(items), None, value) => items.extend(value),
        _ => {}
    }
}

fn child_mut<'v>(parent: &'v mut Value, element: &Element) -> Option<&'v mut Value> {
    match element.name() {
        Some(name) => parent.get_mut(name),
        None => position_in(parent, element).and_then(|position| parent.get_mut(position)),
    }
}

fn position_in(list: &Value, element: &Element) -> Option<usize> {
    let found = element.find(list)?;
    list.as_array()?.iter().position(|item| std::ptr::eq(item, found))
}

/// Copies the value at `pointer` from `source` to `target`. If `source` has none, removes it from `target`.
pub fn copy_at_pointer(target: &mut Value, source: &Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    let value = source.pointer(pointer).cloned();

    if let Some((slot, value)) = target.pointer_mut(pointer).zip(value.clone()) {
        *slot = value;
        return;
    }
    if value.is_some() && target.pointer(parent).is_none() && source.pointer(parent).is_some_and(Value::is_object) {
        create_maps(target, parent);
    }
    if let Some(parent) = target.pointer_mut(parent) {
        put(parent, &[field_of_token(last)], value);
    }
}

/// Removes the field or list item at `pointer`, if there is one.
pub fn remove_at_pointer(root: &mut Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    match (root.pointer_mut(parent), last.parse::<usize>()) {
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => _ = items.remove(index),
        (Some(parent @ Value::Object(_)), _) => put(parent, &[field_of_token(last)], None),
        _ => {}
    }
}

/// Creates the missing maps on the way to `pointer`. Stops at a missing list item.
fn create_maps(root: &mut Value, pointer: &str) {
    pointer.split('/').skip(1).try_fold(root, |parent, token| match parent {
        Value::Array(items) => items.get_mut(token.parse::<usize>().ok()?),
        Value::Object(fields) => Some(fields.entry(field_of_token(token).name()?).or_insert_with(|| Map::new().into())),
        _ => None,
    });
}

fn field_of_token(token: &str) -> Element {
    Element::field(&token.replace("~1", "/").replace("~0", "~"))
}

#[test]
fn edits_fields_and_items() {
    use serde_json::json;

    let item = |name: &str| Element::key([("name".into(), json!(name))]);
    let mut value = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}], "a/b": 1, "kept": 1});

    put(&mut value, &[Element::field("env"), item("A"), Element::field("value")], Some(json!("2")));
    put(&mut value, &[Element::field("env"), item("B")], None);
    put(&mut value, &[Element::field("absent"), Element::field("x")], Some(json!(1)));
    for pointer in ["/a~1b", "/new/x"] {
        copy_at_pointer(&mut value, &json!({"new": {"x": 2}}), pointer);
    }
    assert_eq!(value, json!({"env": [{"name": "A", "value": "2"}], "kept": 1, "new": {"x": 2}}));
}
