//! Keeps a JSON value compressed in memory. A Helm release holds all its manifests for a whole run, and parsed values
//! would take many times the space.

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use serde_json::Value;

use super::value::parse_json;

/// A value as deflated JSON text.
pub struct Packed {
    deflated: Box<[u8]>,
    json_length: usize,
}

impl Packed {
    pub fn new(value: &Value) -> Self {
        let json = value.to_string();

        // flate2 fills only the spare capacity. At worst, deflate makes a text an eighth longer.
        let mut deflated = Vec::with_capacity(json.len() + json.len() / 4 + 128);
        Compress::new(Compression::fast(), false)
            .compress_vec(json.as_bytes(), &mut deflated, FlushCompress::Finish)
            .expect("any bytes can be deflated");

        // Copy the bytes, because the allocator may not reclaim the spare capacity of a buffer that shrinks.
        Self { deflated: deflated.as_slice().into(), json_length: json.len() }
    }

    pub fn unpack(&self) -> Option<Value> {
        let mut json = Vec::with_capacity(self.json_length);
        Decompress::new(false).decompress_vec(&self.deflated, &mut json, FlushDecompress::Finish).ok()?;
        parse_json(&json).ok()
    }
}

#[test]
fn a_value_comes_back_whole_however_well_it_compresses() {
    super::arbitrary::check(3, |rng| {
        for length in [0, 1, 100, 100_000] {
            let random: String = std::iter::repeat_with(|| rng.char(..)).take(length).collect();
            for value in [Value::from(random), Value::from("a".repeat(length))] {
                assert_eq!(Packed::new(&value).unpack(), Some(value));
            }
        }
    });
}
