//! The input and the output of the JSON and YAML splitters. [`TextReader`] buffers the text and counts its lines.
//! [`DocumentSink`] numbers the documents that are cut out of it, and gives the items of a list their type.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::Value;

use super::document::{Document, DocumentContent};
use super::errors::{MAX_BYTES, at_line, too_large, unreadable};
use super::lists::{item_type_of, list_error};
use crate::model::chart_file::ChartFile;
use crate::model::object::ItemType;
use crate::model::problem::Problem;

const BUFFER_BYTES: usize = 1 << 16;

/// A buffered reader that can look ahead, and knows its line number.
pub struct TextReader<'a> {
    source: &'a mut dyn Read,
    /// The bytes from `start` to `end` have been read from the source, and not yet consumed.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    line: usize,
}

impl<'a> TextReader<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self { source, buffer: vec![0; BUFFER_BYTES], start: 0, end: 0, line: 1 }
    }

    /// The line of the next byte.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The next bytes: at least `wanted`, unless the text ends first.
    pub fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        while self.end - self.start < wanted && self.read_more()? {}
        Ok(&self.buffer[self.start..self.end])
    }

    /// Moves past bytes that have been peeked at.
    pub fn consume(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.buffer[self.start..self.start + length]).count();
        self.start += length;
    }

    /// Replaces `line` with the next one, with its line break. False at the end of the text.
    pub fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool, SplitError> {
        line.clear();
        while line.len() <= MAX_BYTES {
            let chunk = self.peek(1)?;
            if chunk.is_empty() {
                return Ok(!line.is_empty());
            }

            let line_break = memchr::memchr(b'\n', chunk);
            let length = line_break.map_or(chunk.len(), |at| at + 1);
            line.extend_from_slice(&chunk[..length]);
            self.start += length;

            if line_break.is_some() {
                self.line += 1;
                return Ok(true);
            }
        }
        Err(self.error(too_large()))
    }

    pub fn error(&self, problem: Problem) -> SplitError {
        SplitError::Failed(at_line(self.line, problem))
    }

    /// False at the end of the source.
    fn read_more(&mut self) -> io::Result<bool> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;

        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(length) => {
                self.end += length;
                Ok(length > 0)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(true),
            Err(error) => Err(error),
        }
    }
}

/// Takes the next document, and breaks when no more are wanted.
pub type DocumentReceiver<'a> = &'a mut dyn FnMut(Document) -> ControlFlow<()>;

/// Why a splitter ended early.
pub enum SplitError {
    Cancelled,
    Failed(Problem),
}

impl From<std::io::Error> for SplitError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(unreadable(error))
    }
}

/// Passes the documents of one file on to a [`DocumentReceiver`].
pub struct DocumentSink<'a> {
    file: Arc<str>,
    emit: DocumentReceiver<'a>,
    number: usize,
    item_type: Option<ItemType>,
    list_length: usize,
    delivery: ItemDelivery,
    /// Of the document that is being read.
    chart_file: Option<ChartFile>,
}

/// When the items of the current list can be passed on.
enum ItemDelivery {
    /// The list has not named its type, so its first item decides.
    Undecided,
    AtOnce,
    /// The items have no type, and the list names it only after them. They are held with their line numbers.
    AtTheEnd(Vec<(usize, DocumentContent)>),
}

impl<'a> DocumentSink<'a> {
    pub fn new(file: &str, emit: DocumentReceiver<'a>) -> Self {
        Self {
            file: file.into(),
            emit,
            number: 0,
            item_type: None,
            list_length: 0,
            delivery: ItemDelivery::AtOnce,
            chart_file: None,
        }
    }

    /// Takes a comment or a blank line that stands before a document.
    pub fn comment(&mut self, line: &[u8]) {
        if let Some(chart_file) = ChartFile::of_comment(line) {
            self.chart_file = Some(chart_file);
        }
    }

    /// Helm names the file of each document that it renders, but names a file of `crds/` once for all its documents.
    pub fn end_document(&mut self) {
        self.chart_file.take_if(|file| !file.is_in_crds);
    }

    pub fn documents(&self) -> usize {
        self.number
    }

    pub fn document(&mut self, line: usize, content: DocumentContent) -> Result<(), SplitError> {
        self.number += 1;
        self.item_type = None;
        self.send(line, content)
    }

    pub fn error(&mut self, problem: Problem) -> Result<(), SplitError> {
        self.document(0, DocumentContent::Error(problem))
    }

    /// `head` is the list's keys before its items. A bare array has none.
    pub fn begin_list(&mut self, head: Option<&Value>) {
        self.number += 1;
        self.item_type = head.and_then(item_type_of);
        self.list_length = 0;

        let type_may_follow = head.is_some_and(|head| head.get("kind").is_none() || head.get("apiVersion").is_none());
        self.delivery = if type_may_follow { ItemDelivery::Undecided } else { ItemDelivery::AtOnce };
    }

    pub fn item(&mut self, line: usize, content: DocumentContent) -> Result<(), SplitError> {
        self.list_length += 1;
        if matches!(self.delivery, ItemDelivery::Undecided) {
            let lacks_kind = content.parse(line).is_ok_and(|item| item["kind"].is_null());
            self.delivery = if lacks_kind { ItemDelivery::AtTheEnd(Vec::new()) } else { ItemDelivery::AtOnce };
        }

        if let ItemDelivery::AtTheEnd(waiting) = &mut self.delivery {
            waiting.push((line, content));
            return Ok(());
        }
        self.send(line, content)
    }

    /// `list` is the whole list without its items.
    pub fn end_list(&mut self, line: usize, list: Result<Value, Problem>) -> Result<(), SplitError> {
        self.item_type = list.as_ref().ok().and_then(item_type_of);
        if let ItemDelivery::AtTheEnd(waiting) = std::mem::replace(&mut self.delivery, ItemDelivery::AtOnce) {
            for (line, content) in waiting {
                self.send(line, content)?;
            }
        }

        let error = match list {
            Ok(list) => list_error(&list, self.list_length).map(|problem| at_line(line, problem)),
            Err(problem) => Some(problem),
        };
        match error {
            Some(problem) => self.send(line, DocumentContent::Error(problem)),
            None => Ok(()),
        }
    }

    fn send(&mut self, line: usize, content: DocumentContent) -> Result<(), SplitError> {
        let document = Document {
            file: self.file.clone(),
            line,
            number: self.number,
            content,
            item_type: self.item_type.clone(),
            chart_file: self.chart_file.clone(),
        };
        match (self.emit)(document) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(SplitError::Cancelled),
        }
    }
}
