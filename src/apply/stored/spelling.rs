//! Rewrites quantities, times and base64 text into the canonical form that the server stores. For example, the quantity
//! `0.5` becomes `500m`.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::quantity::Quantity;
use crate::model::schema::{Shape, Type};
use crate::model::value;

const NANOS: i32 = -9;
const MILLIS: i32 = -3;

/// Rewrites every such scalar in `value`. The server does not rewrite the fields of a custom resource.
pub fn respell(value: &mut Value, ty: Type) {
    canonicalize(NANOS, value, ty);
}

/// `precision` is the power of ten to which a quantity is rounded up.
fn canonicalize(precision: i32, value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => {
            // A map of quantities is a ResourceList, which the server rounds up to thousandths (kubernetes/kubernetes
            // v1.34, `SetDefaults_ResourceList`).
            let precision = if ty.is_free_form_map() { MILLIS } else { NANOS };
            fields.iter_mut().for_each(|(name, field)| canonicalize(precision, field, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, ty.item())),
        scalar => {
            if let Some(text) = canonical_text(scalar, ty, precision) {
                *scalar = text.into();
            }
        }
    }
}

fn canonical_text(scalar: &Value, ty: Type, precision: i32) -> Option<String> {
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
