//! Cuts JSON (one value, many values, an array or a List) into objects.
//!
//! Finds where a JSON value ends, by counting brackets outside strings. It takes the text in pieces.

use super::cursor::TextCursor;
use super::document::{DocumentContent, MAYBE_CUT};
use super::sink::{DocumentSink, ReadingStop};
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
        while skipped <= super::MAX_BYTES {
            let piece = self.text.peek(1)?;
            let blanks = piece.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count();
            if blanks == 0 {
                return Ok(piece.first().copied());
            }

            self.text.consume(blanks);
            skipped += blanks;
        }
        Err(self.text.fault(super::too_large()))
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

            if value.text.len() > super::MAX_BYTES {
                return Err(self.text.fault(super::too_large()));
            }
            if value.brackets.values() > super::MAX_VALUES {
                return Err(self.text.fault(super::too_many_values()));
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

/// Why counting paused.
#[derive(Clone, Copy, PartialEq)]
pub enum BracketPause {
    /// The last open bracket has closed.
    Closed,
    /// Just inside a `[` that is a value of the outermost map.
    InTopLevelList,
    /// At a line break that valid JSON cannot have, as after a damaged record of JSON lines.
    Broken,
}

#[derive(Clone, Copy, Default)]
enum JsonContext {
    #[default]
    Structure,
    InString,
    AfterBackslash,
}

#[derive(Default)]
pub struct BracketCounter {
    depth: usize,
    values: usize,
    context: JsonContext,
    /// The last byte outside a string, and the last of those that was not white space.
    last_byte: u8,
    last_mark: u8,
}

impl BracketCounter {
    /// How much of `piece` belongs to the value, and why counting paused there, if it did.
    pub fn advance(&mut self, piece: &[u8]) -> (usize, Option<BracketPause>) {
        let mut at = 0;
        while at < piece.len() {
            let (used, pause) = match self.context {
                JsonContext::Structure => self.structure(&piece[at..]),
                JsonContext::InString => self.string(&piece[at..]),
                JsonContext::AfterBackslash => self.enter(JsonContext::InString, 1),
            };
            at += used;
            if pause.is_some() {
                return (at, pause);
            }
        }
        (at, None)
    }

    /// Roughly, how many values there have been so far.
    pub fn values(&self) -> usize {
        self.values
    }

    /// For a caller that has itself read the list in which counting paused.
    pub fn close_list(&mut self) {
        self.depth -= 1;
        self.last_byte = b']';
        self.last_mark = b']';
    }

    fn enter(&mut self, context: JsonContext, used: usize) -> (usize, Option<BracketPause>) {
        self.context = context;
        (used, None)
    }

    fn string(&mut self, text: &[u8]) -> (usize, Option<BracketPause>) {
        let Some(at) = memchr::memchr3(b'"', b'\\', b'\n', text) else { return (text.len(), None) };
        match text[at] {
            b'"' => self.enter(JsonContext::Structure, at + 1),
            b'\\' => self.enter(JsonContext::AfterBackslash, at + 1),
            _ => (at, Some(BracketPause::Broken)),
        }
    }

    /// Takes one byte, or an indentation.
    fn structure(&mut self, text: &[u8]) -> (usize, Option<BracketPause>) {
        let byte = text[0];
        if byte == b'{' && self.next_record_starts() {
            return (0, Some(BracketPause::Broken));
        }

        self.last_byte = byte;
        if byte.is_ascii_whitespace() {
            return (indentation(text).max(1), None);
        }
        self.last_mark = byte;
        (1, self.count(byte))
    }

    fn count(&mut self, mark: u8) -> Option<BracketPause> {
        match mark {
            b'"' => self.context = JsonContext::InString,
            b',' => self.values += 1,
            b'{' | b'[' => return self.open(mark),
            b'}' | b']' if self.depth <= 1 => return Some(BracketPause::Closed),
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        None
    }

    fn open(&mut self, bracket: u8) -> Option<BracketPause> {
        self.depth += 1;
        self.values += 1;
        (bracket == b'[' && self.depth == 2).then_some(BracketPause::InTopLevelList)
    }

    /// Whether a `{` here would start a line, at a place where no value can stand.
    fn next_record_starts(&self) -> bool {
        self.depth > 0 && self.last_byte == b'\n' && !matches!(self.last_mark, b'[' | b',' | b':')
    }
}

/// The spaces at the start, in whole steps of four, which is how kubectl indents.
pub fn indentation(text: &[u8]) -> usize {
    4 * text.as_chunks().0.iter().take_while(|step| *step == b"    ").count()
}
