//! Parses JSON with our own limit on nesting. serde_json stops at 128 levels, but the API server stores deeper objects.
//! Some limit is still needed, because we walk values by recursion.

use std::{fmt, io};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::model::problem::Problem;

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
struct DepthLimitedVisitor {
    levels_left: usize,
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
