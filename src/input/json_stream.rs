//! Cuts JSON (one value, many values, an array or a List) into objects by counting brackets.

use std::io::BufRead;

use super::document::{Content, Emitter, MAYBE_CUT, Stop};
use super::{limits, yaml};
use crate::model::problem::Problem;

/// Returns the line at which the stream goes on in YAML, if it does.
pub fn split(text: &mut dyn BufRead, emitter: &mut Emitter) -> Result<Option<usize>, Stop> {
    let mut scanner = Scanner { text, line: 1 };
    while let Some(first) = scanner.skip_blanks()? {
        match first {
            b'{' => scanner.document(emitter)?,
            b'[' => {
                scanner.text.consume(1);
                emitter.begin_list(None);
                scanner.items(emitter)?;
            }
            _ => return Ok(Some(scanner.line)),
        }
    }
    Ok(None)
}

struct Scanner<'a> {
    text: &'a mut dyn BufRead,
    line: usize,
}

/// Where a scan ended.
#[derive(PartialEq)]
enum End {
    Closed,
    /// Just inside the `[` of a top-level `items`.
    Items,
    /// At a line break that valid JSON cannot have, as after a damaged record of JSON lines.
    Broken,
}

#[derive(Default)]
struct Progress {
    depth: usize,
    values: usize,
    in_string: bool,
    escaped: bool,
}

impl Scanner<'_> {
    fn fault(&self, problem: Problem) -> Stop {
        Stop::Failed(problem.about(format!("line {}", self.line)))
    }

    fn cut_short(&self) -> Stop {
        self.fault(Problem::new("the JSON ends before it is complete").hint(MAYBE_CUT))
    }

    /// Commas between values are passed over with the white space.
    fn skip_blanks(&mut self) -> Result<Option<u8>, Stop> {
        for _ in 0..limits::MAX_BYTES >> 16 {
            let buffer = self.text.fill_buf()?;
            let blanks = buffer.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count();
            let next = buffer.get(blanks).copied();
            self.line += memchr::memchr_iter(b'\n', &buffer[..blanks]).count();
            self.text.consume(blanks);
            if next.is_some() || blanks == 0 {
                return Ok(next);
            }
        }
        Err(self.fault(limits::too_large()))
    }

    fn document(&mut self, emitter: &mut Emitter) -> Result<(), Stop> {
        let (line, mut text) = (self.line, Vec::new());
        if self.scan(&mut text, 0, true)? != End::Items {
            return emitter.document(line, Content::Json(text));
        }
        let parse = |text| Content::Json(text).parse(line, &mut yaml::Anchors::default());
        emitter.begin_list(Some(&parse([&text[..], b"]}"].concat()).unwrap_or_default()));
        self.items(emitter)?;
        text.push(b']');
        self.scan(&mut text, 1, false)?;
        emitter.end_list(self.line, parse(text))
    }

    fn items(&mut self, emitter: &mut Emitter) -> Result<(), Stop> {
        loop {
            match self.skip_blanks()? {
                Some(b'{') => {
                    let (line, mut text) = (self.line, Vec::new());
                    self.scan(&mut text, 0, false)?;
                    emitter.item(line, Content::Json(text))?;
                }
                Some(b']') => {
                    self.text.consume(1);
                    return Ok(());
                }
                Some(_) => {
                    return Err(self.fault(Problem::new("a list holds something that is not a Kubernetes object")));
                }
                None => return Err(self.cut_short()),
            }
        }
    }

    /// Appends to `out` until the brackets, of which `depth` are open, have all closed.
    fn scan(&mut self, out: &mut Vec<u8>, depth: usize, stop_at_items: bool) -> Result<End, Stop> {
        let mut progress = Progress { depth, ..Progress::default() };
        loop {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() {
                return Err(self.cut_short());
            }
            let (used, end) = progress.advance(buffer, out, stop_at_items);
            out.extend_from_slice(&buffer[..used]);
            self.line += memchr::memchr_iter(b'\n', &buffer[..used]).count();
            self.text.consume(used);
            match end {
                _ if out.len() > limits::MAX_BYTES => return Err(self.fault(limits::too_large())),
                _ if progress.values > limits::MAX_VALUES => return Err(self.fault(limits::too_many_values())),
                _ if progress.depth > limits::MAX_DEPTH => return Err(self.fault(limits::too_deep())),
                Some(end) => return Ok(end),
                None => {}
            }
        }
    }
}

impl Progress {
    /// How much of `buffer` belongs to the value. `earlier` is the value's text before it.
    fn advance(&mut self, buffer: &[u8], earlier: &[u8], stop_at_items: bool) -> (usize, Option<End>) {
        let backwards = |at: usize| buffer[..at].iter().rev().chain(earlier.iter().rev()).copied();
        let marks_before = |at| backwards(at).filter(|byte| !byte.is_ascii_whitespace());
        let mut at = 0;
        while let Some(&byte) = buffer.get(at) {
            if self.escaped {
                self.escaped = false;
            } else if self.in_string {
                let Some(offset) = memchr::memchr3(b'"', b'\\', b'\n', &buffer[at..]) else { break };
                at += offset;
                match buffer[at] {
                    b'"' => self.in_string = false,
                    b'\\' => self.escaped = true,
                    _ => return (at, Some(End::Broken)),
                }
            } else {
                match byte {
                    b' ' => at += buffer[at + 1..].iter().take_while(|&&byte| byte == b' ').count(),
                    b'"' => self.in_string = true,
                    b',' => self.values += 1,
                    b'[' if stop_at_items && self.depth == 1 && marks_before(at).take(8).eq(*b":\"smeti\"") => {
                        return (at + 1, Some(End::Items));
                    }
                    b'{' if self.depth > 0
                        && backwards(at).next() == Some(b'\n')
                        && !matches!(marks_before(at).next(), Some(b'[' | b',' | b':')) =>
                    {
                        return (at, Some(End::Broken));
                    }
                    b'{' | b'[' if self.depth == limits::MAX_DEPTH => {
                        self.depth += 1;
                        return (at, None);
                    }
                    b'{' | b'[' => (self.depth, self.values) = (self.depth + 1, self.values + 1),
                    b'}' | b']' if self.depth <= 1 => return (at + 1, Some(End::Closed)),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
            }
            at += 1;
        }
        (buffer.len(), None)
    }
}
