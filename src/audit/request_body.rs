//! Compares what a logged request sent, and what the server answered, with the present value of one field.

use serde_json::Value;

use super::write::LoggedWrite;
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::string_data;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_collection;
use crate::model::workload::REPLICAS;

/// What a request's bodies say of one field.
#[derive(Debug, PartialEq)]
pub enum BodyValue {
    /// It sets the field's present value.
    Same,
    /// It sets another value.
    Other,
    /// It does not mention the field.
    Absent,
    /// The body is not logged, or does not settle it.
    Unknown,
}

/// `value` is the field's present value, and `ty` its type.
pub fn value_in_bodies(write: &LoggedWrite, path: &Path, value: &Value, ty: Type) -> BodyValue {
    let in_scale = Path::of(&REPLICAS);
    let path = if write.subresource.as_deref() == Some("scale") { &in_scale } else { path };

    let sent = match write.request.value() {
        None => BodyValue::Unknown,
        Some(Value::Array(operations)) => in_json_patch(operations, path, value, ty),
        Some(body) if string_data::is_used_by(body) => BodyValue::Unknown,
        Some(body) => compare(path.find(body), value, ty),
    };
    let response = write.response.value().filter(|response| response["kind"] != "Status");
    let stored = compare(response.and_then(|response| path.find(response)), value, ty);

    match (sent, stored) {
        (_, BodyValue::Other) => BodyValue::Other,
        // Admission can rewrite what was sent.
        (BodyValue::Other, BodyValue::Same) => BodyValue::Unknown,
        (sent, _) => sent,
    }
}

fn compare(logged: Option<&Value>, value: &Value, ty: Type) -> BodyValue {
    match logged {
        None => BodyValue::Absent,
        Some(logged) if divergence(logged, value, ty) < Divergence::Different => BodyValue::Same,
        // A patch can merge into a map or list.
        Some(_) if is_collection(value) => BodyValue::Unknown,
        Some(_) => BodyValue::Other,
    }
}

/// The last operation that can have reached the field decides.
fn in_json_patch(operations: &[Value], path: &Path, value: &Value, ty: Type) -> BodyValue {
    for operation in operations.iter().rev().filter(|operation| operation["op"] != "test") {
        let Some((rest, is_exact)) = operation["path"].as_str().and_then(|pointer| below_pointer(pointer, path)) else {
            continue;
        };
        if operation.get("from").is_some() {
            return BodyValue::Unknown;
        }
        return match compare(Path(rest.to_vec()).find(&operation["value"]), value, ty) {
            BodyValue::Same => BodyValue::Same,
            BodyValue::Other if is_exact => BodyValue::Other,
            _ => BodyValue::Unknown,
        };
    }
    BodyValue::Absent
}

/// What is left of `path` below a JSON pointer, if the pointer can lead into it. A list index may
/// have meant any item at the time, so a pointer with one is not exact.
fn below_pointer<'p>(pointer: &str, path: &'p [Element]) -> Option<(&'p [Element], bool)> {
    let tokens: Vec<_> = pointer_tokens(pointer).collect();
    let leads_there = tokens.iter().zip(path).all(|(token, element)| element.name().is_none_or(|name| name == token));

    let (passed, rest) = path.split_at(tokens.len().min(path.len()));
    leads_there.then(|| (rest, tokens.len() <= path.len() && !passed.iter().any(Element::is_item)))
}

/// The unescaped steps of a JSON pointer (RFC 6901).
pub fn pointer_tokens(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~"))
}

#[test]
fn a_json_patch_rules_a_value_out_only_if_no_list_index_leads_to_the_field() {
    let read = |pointer: &str, path: Path, sent: &str| {
        let operation = serde_json::json!({"op": "replace", "path": pointer, "value": sent});
        in_json_patch(&[operation], &path, &"now".into(), Type::built_in("v1", "Pod").at(&path))
    };
    let label = || Path::of(&["metadata", "labels", "a/b"]);
    assert_eq!(read("/metadata/labels/a~1b", label(), "now"), BodyValue::Same);
    assert_eq!(read("/metadata/labels/a~1b", label(), "old"), BodyValue::Other);
    assert_eq!(read("/metadata/labels/c", label(), "now"), BodyValue::Absent);

    let item = Path(vec![Element::field("metadata"), Element::field("finalizers"), Element::Index(0)]);
    assert_eq!(read("/metadata/finalizers/0", item, "old"), BodyValue::Unknown);

    let copy = serde_json::json!({"op": "copy", "from": "/metadata/labels/c", "path": "/metadata/labels/a~1b"});
    let ty = Type::built_in("v1", "Pod").at(&label());
    assert_eq!(in_json_patch(&[copy], &label(), &"now".into(), ty), BodyValue::Unknown);
}
