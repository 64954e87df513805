//! A read buffer that can look far ahead. Unlike `BufReader`, it refills before it is empty, so nearly every line is in
//! the buffer as a whole and can be parsed without a copy.

use std::io::{self, Read};

/// A record that is longer than half of this may have to be copied out in pieces.
const CAPACITY: usize = 1 << 20;

/// A buffered reader. The unread text is `buffer[start..end]`.
pub struct LookaheadReader<'a> {
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Set once the source has ended or failed. An error is held back until the text before it has been read.
    source_result: Option<io::Result<()>>,
    is_at_line_start: bool,
}

impl<'a> LookaheadReader<'a> {
    pub fn new(source: Box<dyn Read + 'a>) -> Self {
        Self { source, buffer: vec![0; CAPACITY], start: 0, end: 0, source_result: None, is_at_line_start: true }
    }

    /// The unread text: at least half a buffer, or all that is left.
    pub fn ahead(&mut self) -> &[u8] {
        if self.end - self.start < CAPACITY / 2 && self.source_result.is_none() {
            self.refill();
        }
        &self.buffer[self.start..self.end]
    }

    /// The rest of this line with its line break, or as much of it as the buffer holds.
    pub fn line(&mut self) -> &[u8] {
        let ahead = self.ahead();
        memchr::memchr(b'\n', ahead).map_or(ahead, |at| &ahead[..=at])
    }

    pub fn peek(&mut self) -> Option<u8> {
        self.ahead().first().copied()
    }

    pub fn advance(&mut self, bytes: usize) {
        if bytes > 0 {
            self.start += bytes;
            self.is_at_line_start = self.buffer[self.start - 1] == b'\n';
        }
    }

    pub fn is_at_line_start(&self) -> bool {
        self.is_at_line_start
    }

    /// The error that ended the source, if any. Call it after reading all the text.
    pub fn outcome(&mut self) -> io::Result<()> {
        self.source_result.replace(Ok(())).unwrap_or(Ok(()))
    }

    fn refill(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;

        while self.end < CAPACITY && self.source_result.is_none() {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.source_result = Some(Ok(())),
                Ok(bytes) => self.end += bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.source_result = Some(Err(error)),
            }
        }
    }
}

impl Read for LookaheadReader<'_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.peek().is_none() {
            return self.outcome().map(|()| 0);
        }
        let bytes = self.ahead().read(target)?;
        self.advance(bytes);
        Ok(bytes)
    }
}
