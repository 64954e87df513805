//! A buffer that can look ahead by a whole line, so that most records are read where they lie.

use std::io::{self, Read};

/// A record that is longer than half of this may have to be copied out in pieces.
const CAPACITY: usize = 1 << 20;

pub struct TextWindow<'a> {
    source: Box<dyn Read + 'a>,
    on_read: &'a mut dyn FnMut(usize),
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Set once the source has ended. A failure waits here until the text before it is used up.
    ending: Option<io::Result<()>>,
    is_at_line_start: bool,
}

impl<'a> TextWindow<'a> {
    pub fn new(source: Box<dyn Read + 'a>, on_read: &'a mut dyn FnMut(usize)) -> Self {
        Self { source, on_read, buffer: vec![0; CAPACITY], start: 0, end: 0, ending: None, is_at_line_start: true }
    }

    /// The next half of a buffer or more, or all that is left.
    pub fn ahead(&mut self) -> &[u8] {
        if self.end - self.start < CAPACITY / 2 && self.ending.is_none() {
            self.refill();
        }
        &self.buffer[self.start..self.end]
    }

    /// The rest of this line with its break, or as much of it as is in view.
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

    /// Why the text ended, for a caller that has used it up.
    pub fn outcome(&mut self) -> io::Result<()> {
        self.ending.replace(Ok(())).unwrap_or(Ok(()))
    }

    fn refill(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;

        while self.end < CAPACITY && self.ending.is_none() {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.ending = Some(Ok(())),
                Ok(bytes) => {
                    self.end += bytes;
                    (self.on_read)(bytes);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.ending = Some(Err(error)),
            }
        }
    }
}

impl Read for TextWindow<'_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.peek().is_none() {
            return self.outcome().map(|()| 0);
        }
        let bytes = self.ahead().read(target)?;
        self.advance(bytes);
        Ok(bytes)
    }
}
