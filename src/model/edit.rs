//! Edits to a plain value, at a path or a JSON pointer.

use serde_json::Value;

use super::path::Element;

/// Replaces the value at `path`, or with `None` removes it. It does nothing where the parent is missing.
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

/// Gives `target` what `source` has at `pointer`, which may be nothing.
pub fn copy_at_pointer(target: &mut Value, source: &Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    let value = source.pointer(pointer).cloned();

    if let Some((slot, value)) = target.pointer_mut(pointer).zip(value.clone()) {
        *slot = value;
    } else if let Some(parent) = target.pointer_mut(parent) {
        put(parent, &[Element::field(&last.replace("~1", "/").replace("~0", "~"))], value);
    }
}

#[test]
fn edits_fields_and_items_and_makes_no_parents() {
    use serde_json::json;

    let item = |name: &str| Element::key([("name".into(), json!(name))]);
    let mut value = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}], "a/b": 1, "kept": 1});

    put(&mut value, &[Element::field("env"), item("A"), Element::field("value")], Some(json!("2")));
    put(&mut value, &[Element::field("env"), item("B")], None);
    put(&mut value, &[Element::field("absent"), Element::field("x")], Some(json!(1)));
    for pointer in ["/a~1b", "/new"] {
        copy_at_pointer(&mut value, &json!({"new": 2}), pointer);
    }
    assert_eq!(value, json!({"env": [{"name": "A", "value": "2"}], "kept": 1, "new": 2}));
}
