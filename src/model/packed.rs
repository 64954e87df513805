//! A value that is held for a long time, as compressed text.

use serde_json::Value;

use super::value::parse_json;

const FASTEST: u8 = 1;

pub struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(value: &Value) -> Self {
        let compressed = miniz_oxide::deflate::compress_to_vec(value.to_string().as_bytes(), FASTEST);
        // A copy, since an allocator need not take back the spare room of a buffer that shrinks.
        Self(compressed.as_slice().into())
    }

    pub fn unpack(&self) -> Option<Value> {
        parse_json(&miniz_oxide::inflate::decompress_to_vec(&self.0).ok()?).ok()
    }
}
