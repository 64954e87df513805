//! What a logged request's body says about one field.

use serde_json::Value;

use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::model::audit::LoggedWrite;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_collection;

/// Where a Scale, and every built-in kind, keeps its count.
pub const REPLICAS: [&str; 2] = ["spec", "replicas"];

pub enum Said {
    /// It sets the field's present value.
    Same,
    Other,
    Nothing,
    Unknown,
}

pub fn said(write: &LoggedWrite, path: &Path, value: &Value, ty: Type) -> Said {
    let in_scale = Path::of(&REPLICAS);
    let path = if write.subresource.as_deref() == Some("scale") { &in_scale } else { path };

    let sent = match &write.request {
        None => Said::Unknown,
        Some(Value::Array(operations)) => in_json_patch(operations, path, value, ty),
        Some(body) if string_data::is_used_by(body) => Said::Unknown,
        Some(body) => compare(path.find(body), value, ty),
    };
    let response = write.response.as_ref().filter(|response| response["kind"] != "Status");
    let stored = compare(response.and_then(|response| path.find(response)), value, ty);

    match (sent, stored) {
        (_, Said::Other) => Said::Other,
        // Admission can rewrite what was sent.
        (Said::Other, Said::Same) => Said::Unknown,
        (sent, _) => sent,
    }
}

fn compare(logged: Option<&Value>, value: &Value, ty: Type) -> Said {
    match logged {
        None => Said::Nothing,
        Some(logged) if likeness(logged, value, ty) < Likeness::Different => Said::Same,
        // A patch can merge into a map or list.
        Some(_) if is_collection(value) => Said::Unknown,
        Some(_) => Said::Other,
    }
}

/// The last operation that can have reached the field decides.
fn in_json_patch(operations: &[Value], path: &Path, value: &Value, ty: Type) -> Said {
    for operation in operations.iter().rev().filter(|operation| operation["op"] != "test") {
        let Some((rest, is_exact)) = operation["path"].as_str().and_then(|pointer| below_pointer(pointer, path)) else {
            continue;
        };
        return match compare(Path(rest.to_vec()).find(&operation["value"]), value, ty) {
            Said::Same => Said::Same,
            Said::Other if is_exact => Said::Other,
            _ => Said::Unknown,
        };
    }
    Said::Nothing
}

/// What is left of `path` below a JSON pointer, if the pointer can lead into it. A list index may
/// have meant any item at the time, so a pointer with one is not exact.
fn below_pointer<'p>(pointer: &str, path: &'p [Element]) -> Option<(&'p [Element], bool)> {
    let tokens: Vec<_> = pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~")).collect();
    let leads_there = tokens.iter().zip(path).all(|(token, element)| element.name().is_none_or(|name| name == token));

    let (passed, rest) = path.split_at(tokens.len().min(path.len()));
    leads_there.then(|| (rest, tokens.len() <= path.len() && !passed.iter().any(Element::is_item)))
}
