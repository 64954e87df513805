//! A value that is held for a long time, as compressed text.

use serde_json::Value;

use super::value::parse_json;

const FASTEST: u8 = 1;

pub struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(value: &Value) -> Self {
        Self(miniz_oxide::deflate::compress_to_vec(value.to_string().as_bytes(), FASTEST).into())
    }

    pub fn unpack(&self) -> Option<Value> {
        parse_json(&miniz_oxide::inflate::decompress_to_vec(&self.0).ok()?).ok()
    }
}
