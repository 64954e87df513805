//! The one spelling in which the server stores a quantity, a time or bytes.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::quantity::Quantity;
use crate::model::schema::{Shape, Type};
use crate::model::value;

const NANOS: i32 = -9;
const MILLIS: i32 = -3;

/// Custom resources keep their text.
pub fn respell(value: &mut Value, ty: Type) {
    respell_to(NANOS, value, ty);
}

/// `precision` is the power of ten to which a quantity is rounded up.
fn respell_to(precision: i32, value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => {
            // The maps that hold quantities are resource lists.
            let precision = if ty.is_free_form_map() { MILLIS } else { NANOS };
            fields.iter_mut().for_each(|(name, field)| respell_to(precision, field, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, ty.item())),
        scalar => {
            if let Some(text) = stored_text(scalar, ty, precision) {
                *scalar = text.into();
            }
        }
    }
}

fn stored_text(scalar: &Value, ty: Type, precision: i32) -> Option<String> {
    match ty.shape() {
        Shape::Quantity => Quantity::of(scalar)?.rounded_up(precision).canonical(scalar.as_str().unwrap_or_default()),
        Shape::Bytes if ty.is_native() => value::from_base64(scalar.as_str()?).map(value::to_base64),
        // The schema table does not say which times keep their fraction of a second, so those are left alone.
        Shape::Time => {
            let text = scalar.as_str().filter(|text| !text.contains('.'))?;
            Some(text.parse::<Timestamp>().ok()?.to_string())
        }
        _ => None,
    }
}
