//! Cuts a text into documents. It chooses between the JSON and the YAML splitter, and one text can switch between them.

use std::io::Read;
use std::ops::ControlFlow;

use super::stream::{DocumentReceiver, DocumentSink, SplitError, TextReader};
use super::{json_stream, yaml_stream};
use crate::model::object::Object;
use crate::model::problem::Problem;

/// Cuts decoded text into documents, and returns how many there were. An error counts as a document.
pub fn split(name: &str, text: impl Read, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    let mut sink = DocumentSink::new(name, emit);
    let outcome = match split_any(text, &mut sink) {
        Err(SplitError::Failed(problem)) => sink.error(problem),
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
    each_object(name, text, |object| objects.push(object));
    objects
}

pub fn each_object(name: &str, text: &[u8], mut each: impl FnMut(Result<Object, Problem>)) {
    _ = split(name, text, &mut |document| {
        document.parse().into_iter().for_each(&mut each);
        ControlFlow::Continue(())
    });
}

/// The content decides the format, whatever the file's name says.
fn split_any(mut text: impl Read, sink: &mut DocumentSink) -> Result<(), SplitError> {
    let mut text = TextReader::new(&mut text);
    while !text.peek(1)?.is_empty() {
        // Each splitter returns at the point where the other may have to take over.
        if json_stream::starts_here(&mut text)? {
            json_stream::split(&mut text, sink)?;
        }
        yaml_stream::split(&mut text, sink)?;
    }
    Ok(())
}
