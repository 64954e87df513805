//! JSON to values, with our limit on nesting in place of serde_json's 128 levels.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Twice the nesting that an API server's decoder accepts. Thread stacks are sized for it.
pub const MAX_DEPTH: usize = 20_000;
/// Every walk over a value recurses. The memory is only reserved, not used.
pub const STACK_BYTES: usize = 256 << 20;

/// Parses JSON of any depth up to [`MAX_DEPTH`].
pub fn parse_json(text: &[u8]) -> serde_json::Result<Value> {
    // Checking the whole text is quicker than checking each string.
    let text = std::str::from_utf8(text).map_err(Error::custom)?;
    let mut json = serde_json::Deserializer::from_str(text);
    json.disable_recursion_limit();

    let value = BoundedValue { levels_left: MAX_DEPTH }.deserialize(&mut json)?;
    json.end()?;
    Ok(value)
}

#[derive(Clone, Copy)]
struct BoundedValue {
    levels_left: usize,
}

impl BoundedValue {
    fn inside<E: Error>(self) -> Result<Self, E> {
        match self.levels_left.checked_sub(1) {
            Some(levels_left) => Ok(Self { levels_left }),
            None => Err(E::custom("nested too deeply")),
        }
    }
}

impl<'de> DeserializeSeed<'de> for BoundedValue {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for BoundedValue {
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
        let inside = self.inside()?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(inside)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        let mut fields = Map::new();
        while let Some(name) = map.next_key()? {
            fields.insert(name, map.next_value_seed(inside)?);
        }
        Ok(Value::Object(fields))
    }
}

#[test]
fn reads_what_serde_json_reads_and_deeper() {
    let text = br#"{"a": [null, true, -1, 18446744073709551615, 0.5, "\u00e9\n"], "b": {}, "b": {"c": 1}}"#;
    assert_eq!(parse_json(text).unwrap(), serde_json::from_slice::<Value>(text).unwrap());
    assert!(parse_json(b"{} {}").is_err());

    let deep = "[".repeat(200) + &"]".repeat(200);
    assert!(parse_json(deep.as_bytes()).is_ok());
}
