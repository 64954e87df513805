//! Hands a text to the reader for its format.

use std::io::{BufReader, Cursor, Read};
use std::ops::ControlFlow;

use super::sink::{DocumentReceiver, DocumentSink, ReadingStop};
use super::{json_stream, yaml_stream};
use crate::model::object::Object;
use crate::model::problem::Problem;

/// Cuts decoded text into documents, and returns how many there were. Faults are documents too.
pub fn split(name: &str, text: impl Read, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    let mut sink = DocumentSink::new(name, emit);
    let outcome = match split_any(text, &mut sink) {
        Err(ReadingStop::Failed(problem)) => sink.fault(problem),
        outcome => outcome,
    };

    match outcome {
        Ok(()) => ControlFlow::Continue(sink.documents()),
        Err(_) => ControlFlow::Break(()),
    }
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

/// The content decides the format, whatever the file's name says.
fn split_any(mut text: impl Read, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
    let mut start = Vec::new();
    text.by_ref().take(256).read_to_end(&mut start)?;
    let is_json = looks_like_json(&start);
    let mut text = BufReader::with_capacity(1 << 16, Cursor::new(start).chain(text));

    let yaml_starts = if is_json { json_stream::split(&mut text, sink)? } else { Some(1) };
    match yaml_starts {
        Some(line) => yaml_stream::split(&mut text, line, sink),
        None => Ok(()),
    }
}

/// YAML's flow style also starts with a bracket, but not with a quoted key.
fn looks_like_json(start: &[u8]) -> bool {
    let marks: Vec<u8> = start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    matches!(marks[..], [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"'] | [b'[', b']', ..])
}
