//! Cuts JSON (one value, many values, an array or a List) into objects.

use super::brackets::{BracketCounter, BracketPause};
use super::cursor::TextCursor;
use super::faults::MAYBE_CUT;
use super::limits;
use super::sink::{DocumentSink, ReadingStop};
use super::unparsed::DocumentContent;
use crate::model::problem::Problem;

/// Enough for the first three marks of pasted, indented JSON.
const LOOKAHEAD: usize = 256;

/// YAML's flow style also starts with a bracket, but not with a quoted key.
pub fn starts_here(text: &mut TextCursor) -> Result<bool, ReadingStop> {
    let start = text.peek(LOOKAHEAD)?.iter().take(LOOKAHEAD);
    let marks: Vec<u8> = start.copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    Ok(matches!(marks[..], [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"'] | [b'[', b']', ..]))
}

/// Reads up to the first thing that is not JSON.
pub fn split(text: &mut TextCursor, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
    let mut cutter = JsonCutter { text };
    loop {
        match cutter.skip_blanks()? {
            Some(b'{') => cutter.document(sink)?,
            // A shell's prompt can start with a bracket too.
            Some(b'[') if starts_here(cutter.text)? => cutter.array(sink)?,
            _ => return Ok(()),
        }
    }
}

struct JsonCutter<'a, 't> {
    text: &'a mut TextCursor<'t>,
}

/// A value that has been read up to some point.
#[derive(Default)]
struct PartialJson {
    text: Vec<u8>,
    brackets: BracketCounter,
}

impl JsonCutter<'_, '_> {
    fn document(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        let line = self.text.line();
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
        sink.end_list(self.text.line(), DocumentContent::Json(list.text).parse(line))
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
                    return Err(self
                        .text
                        .fault(Problem::new("a list holds something that is not a Kubernetes object")));
                }
                None => return Err(self.cut_short()),
            }
        }
    }

    fn item(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        let line = self.text.line();
        let mut item = PartialJson::default();
        self.read_to_end(&mut item)?;
        sink.item(line, DocumentContent::Json(item.text))
    }

    /// Returns the next byte, without taking it. Commas between values are passed over with the white space.
    fn skip_blanks(&mut self) -> Result<Option<u8>, ReadingStop> {
        let mut skipped = 0;
        while skipped <= limits::MAX_BYTES {
            let piece = self.text.peek(1)?;
            let blanks = piece.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count();
            if blanks == 0 {
                return Ok(piece.first().copied());
            }

            self.text.consume(blanks);
            skipped += blanks;
        }
        Err(self.text.fault(limits::too_large()))
    }

    fn read_to_end(&mut self, value: &mut PartialJson) -> Result<(), ReadingStop> {
        while self.read_to_pause(value)? == BracketPause::InTopLevelList {}
        Ok(())
    }

    fn read_to_pause(&mut self, value: &mut PartialJson) -> Result<BracketPause, ReadingStop> {
        loop {
            let piece = self.text.peek(1)?;
            if piece.is_empty() {
                return Err(self.cut_short());
            }

            let (used, pause) = value.brackets.advance(piece);
            value.text.extend_from_slice(&piece[..used]);
            self.text.consume(used);

            if value.text.len() > limits::MAX_BYTES {
                return Err(self.text.fault(limits::too_large()));
            }
            if value.brackets.values() > limits::MAX_VALUES {
                return Err(self.text.fault(limits::too_many_values()));
            }
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    fn cut_short(&self) -> ReadingStop {
        self.text.fault(Problem::new("the JSON ends before it is complete").hint(MAYBE_CUT))
    }
}

/// Whether `text` ends in `"items": [`.
fn opens_items(text: &[u8]) -> bool {
    let before_bracket = text.strip_suffix(b"[").unwrap_or(text).trim_ascii_end();
    before_bracket.strip_suffix(b":").is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
}
