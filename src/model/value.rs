//! Parses, compares and decodes plain JSON values as the API server does, which is not always as `serde_json` does. To
//! the server, `1` and `1.0` are equal. It also stores objects that are deeper than serde_json's 128 levels, so we
//! parse with a limit of our own. Some limit is still needed, because we walk values by recursion.

use std::cmp::Ordering;
use std::{fmt, io};

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{PAD, STANDARD};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::problem::Problem;

/// A total order over values. It compares all numbers as floats, because a field set stores them as floats.
pub fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Array(a), Value::Array(b)) => {
            let items = a.iter().zip(b).map(|(a, b)| order(a, b));
            first_difference(items).then(a.len().cmp(&b.len()))
        }
        (Value::Object(a), Value::Object(b)) => {
            let fields = a.iter().zip(b).map(|(a, b)| a.0.cmp(b.0).then_with(|| order(a.1, b.1)));
            first_difference(fields).then(a.len().cmp(&b.len()))
        }
        _ => rank_of_type(a).cmp(&rank_of_type(b)),
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn rank_of_type(value: &Value) -> u8 {
    match value {
        Value::Number(_) => 0,
        Value::String(_) => 1,
        Value::Bool(_) => 2,
        Value::Array(_) => 3,
        Value::Object(_) => 4,
        Value::Null => 5,
    }
}

/// Equality of stored values: `1` is `1.0`, and two integers are compared exactly.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
        }
        _ => a == b,
    }
}

pub fn is_collection(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

/// A map or list with something in it.
pub fn has_contents(value: &Value) -> bool {
    is_collection(value) && !is_zero(value)
}

/// Anything but a list has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Null, or the zero value of a Go type.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Decodes base64 as Go does, which skips line breaks.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\n', '\r'], "")).ok()
}

pub fn to_base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Whether printing this character could control a terminal, reorder the text, or be invisible.
pub fn is_unsafe_char(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Real objects have a few dozen levels.
pub const MAX_DEPTH: usize = 1_000;
/// The stack that a thread needs to walk a value of [`MAX_DEPTH`]. The memory is reserved, and mostly never used.
pub const STACK_BYTES: usize = 16 << 20;

pub fn too_deep() -> Problem {
    Problem::new("an object is nested deeper than the limit of 1,000 levels")
}

/// Whether [`parse_json`] failed for the depth of the text, and not for its syntax.
pub fn is_too_deep(error: &serde_json::Error) -> bool {
    // Any valid JSON is a `Value`, so the only data error is our own.
    error.is_data()
}

/// Parses JSON of any depth up to [`MAX_DEPTH`].
pub fn parse_json(text: &[u8]) -> serde_json::Result<Value> {
    // Validating the UTF-8 of the whole text at once is quicker than validating each string.
    let text = std::str::from_utf8(text).map_err(|error| serde_json::Error::io(io::Error::other(error)))?;
    let mut json = serde_json::Deserializer::from_str(text);
    json.disable_recursion_limit();

    let value = DepthLimitedVisitor { levels_left: MAX_DEPTH }.deserialize(&mut json)?;
    json.end()?;
    Ok(value)
}

/// Deserialises a `Value`, and fails if it nests deeper than `levels_left`.
#[derive(Clone, Copy)]
pub(super) struct DepthLimitedVisitor {
    pub levels_left: usize,
}

impl DepthLimitedVisitor {
    fn one_level_down<E: Error>(self) -> Result<Self, E> {
        match self.levels_left.checked_sub(1) {
            Some(levels_left) => Ok(Self { levels_left }),
            None => Err(E::custom(too_deep().message)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for DepthLimitedVisitor {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for DepthLimitedVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let one_level_down = self.one_level_down()?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(one_level_down)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let one_level_down = self.one_level_down()?;
        let mut fields = Map::new();
        while let Some(name) = map.next_key()? {
            fields.insert(name, map.next_value_seed(one_level_down)?);
        }
        Ok(Value::Object(fields))
    }
}

#[test]
fn reads_what_serde_json_reads_and_deeper() {
    let text = br#"{"a": [null, true, -1, 18446744073709551615, 0.5, "\u00e9\n"], "b": {}, "b": {"c": 1}}"#;
    assert_eq!(parse_json(text).unwrap(), serde_json::from_slice::<Value>(text).unwrap());
    for invalid in [&b"{} {}"[..], b"\"\xff\"", b"1e999", b"[", b"{1: 2}"] {
        assert!(!is_too_deep(&parse_json(invalid).unwrap_err()));
    }

    let deep = "[".repeat(200) + &"]".repeat(200);
    assert!(parse_json(deep.as_bytes()).is_ok());
}
