//! Keeps a JSON value compressed in memory. A Helm release holds all its manifests for a whole run, and parsed values
//! would take many times the space.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde_json::Value;

use super::value::parse_json;

/// A value as deflated JSON text.
pub struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(value: &Value) -> Self {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        let written = encoder.write_all(value.to_string().as_bytes());
        let compressed = written.and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail");

        // Copy the bytes, because the allocator may not reclaim the spare capacity of a buffer that shrinks.
        Self(compressed.as_slice().into())
    }

    pub fn unpack(&self) -> Option<Value> {
        let mut json = Vec::new();
        DeflateDecoder::new(&self.0[..]).read_to_end(&mut json).ok()?;
        parse_json(&json).ok()
    }
}
