//! Cuts JSON (one value, many values, an array or a List) into objects.

use std::io::BufRead;

use super::brackets::{BracketCounter, BracketPause};
use super::faults::{MAYBE_CUT, at_line};
use super::limits;
use super::sink::{DocumentSink, ReadingStop};
use super::unparsed::DocumentContent;
use crate::model::problem::Problem;

/// Returns the line at which the stream goes on in YAML, if it does.
pub fn split(text: &mut dyn BufRead, sink: &mut DocumentSink) -> Result<Option<usize>, ReadingStop> {
    let mut cutter = JsonCutter { text, line: 1 };
    while let Some(first) = cutter.skip_blanks()? {
        match first {
            b'{' => cutter.document(sink)?,
            b'[' => cutter.array(sink)?,
            _ => return Ok(Some(cutter.line)),
        }
    }
    Ok(None)
}

struct JsonCutter<'a> {
    text: &'a mut dyn BufRead,
    line: usize,
}

/// A value that has been read up to some point.
#[derive(Default)]
struct PartialJson {
    text: Vec<u8>,
    brackets: BracketCounter,
}

impl JsonCutter<'_> {
    fn document(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        let line = self.line;
        let mut value = PartialJson::default();
        while self.read_to_pause(&mut value)? == BracketPause::InTopLevelList {
            if opens_items(&value.text) {
                return self.list(line, value, sink);
            }
        }
        sink.document(line, DocumentContent::Json(value.text))
    }

    fn array(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        self.text.consume(1);
        sink.begin_list(None);
        self.items(sink)
    }

    /// `list` starts at `line`, and has been read up to its first item.
    fn list(&mut self, line: usize, mut list: PartialJson, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        let head = DocumentContent::Json([&list.text[..], b"]}"].concat());
        sink.begin_list(Some(&head.parse(line).unwrap_or_default()));

        self.items(sink)?;
        list.text.push(b']');
        list.brackets.close_list();

        self.read_to_end(&mut list)?;
        sink.end_list(self.line, DocumentContent::Json(list.text).parse(line))
    }

    /// Reads up to and including the closing bracket.
    fn items(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        loop {
            match self.skip_blanks()? {
                Some(b'{') => self.item(sink)?,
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

    fn item(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        let line = self.line;
        let mut item = PartialJson::default();
        self.read_to_end(&mut item)?;
        sink.item(line, DocumentContent::Json(item.text))
    }

    /// Returns the next byte, without taking it. Commas between values are passed over with the white space.
    fn skip_blanks(&mut self) -> Result<Option<u8>, ReadingStop> {
        let mut skipped = 0;
        while skipped <= limits::MAX_BYTES {
            let piece = self.text.fill_buf()?;
            let blanks = piece.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count();
            if blanks == 0 {
                return Ok(piece.first().copied());
            }

            self.line += line_breaks(&piece[..blanks]);
            self.text.consume(blanks);
            skipped += blanks;
        }
        Err(self.fault(limits::too_large()))
    }

    fn read_to_end(&mut self, value: &mut PartialJson) -> Result<(), ReadingStop> {
        while self.read_to_pause(value)? == BracketPause::InTopLevelList {}
        Ok(())
    }

    fn read_to_pause(&mut self, value: &mut PartialJson) -> Result<BracketPause, ReadingStop> {
        loop {
            let piece = self.text.fill_buf()?;
            if piece.is_empty() {
                return Err(self.cut_short());
            }

            let (used, pause) = value.brackets.advance(piece);
            value.text.extend_from_slice(&piece[..used]);
            self.line += line_breaks(&piece[..used]);
            self.text.consume(used);

            if value.text.len() > limits::MAX_BYTES {
                return Err(self.fault(limits::too_large()));
            }
            if let Some(problem) = value.brackets.exceeded_limit() {
                return Err(self.fault(problem));
            }
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    fn fault(&self, problem: Problem) -> ReadingStop {
        ReadingStop::Failed(at_line(self.line, problem))
    }

    fn cut_short(&self) -> ReadingStop {
        self.fault(Problem::new("the JSON ends before it is complete").hint(MAYBE_CUT))
    }
}

/// Whether `text` ends in `"items": [`.
fn opens_items(text: &[u8]) -> bool {
    let before_bracket = text.strip_suffix(b"[").unwrap_or(text).trim_ascii_end();
    before_bracket.strip_suffix(b":").is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
}

fn line_breaks(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}
