//! Turns a JSON pointer into a path, so that the owners of its field can be looked up.

use serde_json::Value;

use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// The path of the field that a JSON pointer names in `body`.
pub fn path_at(pointer: &str, body: &Value, ty: Type) -> Option<Path> {
    let (mut path, mut value, mut ty) = (Vec::new(), body, ty);
    for token in pointer.split('/').skip(1) {
        let child = value.pointer(&format!("/{token}"))?;
        let element = match value {
            Value::Array(_) => ty.element_of(child, token.parse().ok()?),
            _ => Element::field(&token.replace("~1", "/").replace("~0", "~")),
        };
        (value, ty) = (child, ty.child(&element));
        path.push(element);
    }
    Some(Path(path))
}
