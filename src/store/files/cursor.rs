//! A text that is being read: it can be looked ahead in, and knows its line.

use std::io::{self, Read};

use super::document::at_line;
use super::sink::ReadingStop;
use crate::model::problem::Problem;

const BUFFER_BYTES: usize = 1 << 16;

pub struct TextCursor<'a> {
    source: &'a mut dyn Read,
    /// The bytes from `start` to `end` have been read from the source, and not yet consumed.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    line: usize,
}

impl<'a> TextCursor<'a> {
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
    pub fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool, ReadingStop> {
        line.clear();
        while line.len() <= super::MAX_BYTES {
            let piece = self.peek(1)?;
            if piece.is_empty() {
                return Ok(!line.is_empty());
            }

            let line_break = memchr::memchr(b'\n', piece);
            let length = line_break.map_or(piece.len(), |at| at + 1);
            line.extend_from_slice(&piece[..length]);
            self.start += length;

            if line_break.is_some() {
                self.line += 1;
                return Ok(true);
            }
        }
        Err(self.fault(super::too_large()))
    }

    pub fn fault(&self, problem: Problem) -> ReadingStop {
        ReadingStop::Failed(at_line(self.line, problem))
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
