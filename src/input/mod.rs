//! Bytes to objects: files as people save them, Helm releases, audit logs and pasted errors.
//!
//! A reader only cuts a stream into [`Document`]s, one per object. Parsing them is separate, so that
//! it can run on every core and one damaged object does not hide the rest.

pub mod audit;
mod document;
pub mod files;
pub mod helm;
mod json_stream;
mod limits;
pub mod pasted_error;
mod yaml;
pub mod yaml_scalar;
mod yaml_stream;

use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::ControlFlow;

pub use self::document::Document;
use self::document::{Emit, Emitter, Stop};
use crate::model::object::Object;
use crate::model::problem::Problem;

/// Cuts decoded text into documents, and returns how many there were. Faults are documents too.
pub fn split(name: &str, text: impl Read, emit: Emit) -> ControlFlow<(), usize> {
    let mut emitter = Emitter::new(name, emit);
    match split_any(text, &mut emitter) {
        Ok(()) => {}
        Err(Stop::Cancelled) => return ControlFlow::Break(()),
        Err(Stop::Failed(problem)) => {
            if emitter.fault(problem).is_err() {
                return ControlFlow::Break(());
            }
        }
    }
    ControlFlow::Continue(emitter.documents())
}

/// The content decides the format, whatever the file's name says.
fn split_any(mut text: impl Read, emitter: &mut Emitter) -> Result<(), Stop> {
    let mut start = Vec::new();
    text.by_ref().take(256).read_to_end(&mut start)?;
    let is_json = looks_like_json(&start);
    let mut text = BufReader::with_capacity(1 << 16, Cursor::new(start).chain(text));
    let text: &mut dyn BufRead = &mut text;
    let yaml_from = if is_json { json_stream::split(text, emitter)? } else { Some(1) };
    yaml_from.map_or(Ok(()), |line| yaml_stream::split(text, line, emitter))
}

/// YAML's flow style also starts with a bracket, but not with a quoted key.
fn looks_like_json(start: &[u8]) -> bool {
    let marks: Vec<u8> = start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    matches!(marks[..], [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"'] | [b'[', b']', ..])
}

/// Every object of a text that is already in memory.
pub fn objects(name: &str, text: &[u8]) -> Vec<Result<Object, Problem>> {
    let mut objects = Vec::new();
    _ = split(name, text, &mut |document| {
        objects.extend(document.parse());
        ControlFlow::Continue(())
    });
    objects
}
