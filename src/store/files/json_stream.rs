//! Cuts JSON (one value, many values, an array or a List) into objects without parsing it. It finds the end of each
//! value by counting brackets outside strings, one chunk at a time, so a large List is never held in memory.

use super::document::{DocumentContent, indentation};
use super::errors::{MAX_BYTES, MAX_VALUES, TRUNCATED_HINT, too_large, too_many_values};
use super::stream::{DocumentSink, SplitError, TextReader};
use crate::model::problem::Problem;

/// Enough to see the first three symbols of JSON that was pasted with indentation.
const LOOKAHEAD: usize = 256;

/// Whether JSON starts here. YAML's flow style also starts with a bracket, but not with a quoted key.
pub fn starts_here(text: &mut TextReader) -> Result<bool, SplitError> {
    let start = text.peek(LOOKAHEAD)?.iter().take(LOOKAHEAD);
    let symbols: Vec<u8> = start.copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    Ok(matches!(symbols[..], [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"'] | [b'[', b']', ..]))
}

/// Reads up to the first thing that is not JSON.
pub fn split(text: &mut TextReader, sink: &mut DocumentSink) -> Result<(), SplitError> {
    let mut splitter = JsonSplitter { text };
    loop {
        match splitter.skip_blanks()? {
            Some(b'{') => splitter.document(sink)?,
            // A shell's prompt can start with a bracket too.
            Some(b'[') if starts_here(splitter.text)? => splitter.array(sink)?,
            _ => return Ok(()),
        }
    }
}

struct JsonSplitter<'a, 't> {
    text: &'a mut TextReader<'t>,
}

/// A value that has been read up to some point.
#[derive(Default)]
struct PartialJson {
    text: Vec<u8>,
    brackets: BracketCounter,
}

impl JsonSplitter<'_, '_> {
    fn document(&mut self, sink: &mut DocumentSink) -> Result<(), SplitError> {
        let line = self.text.line();
        let mut value = PartialJson::default();
        while self.read_to_pause(&mut value)? == BracketPause::InTopLevelList {
            if opens_items(&value.text) {
                return self.list(line, value, sink);
            }
        }
        sink.document(line, DocumentContent::Json(value.text))
    }

    fn array(&mut self, sink: &mut DocumentSink) -> Result<(), SplitError> {
        self.text.consume(1);
        sink.begin_list(None);
        self.items(sink)
    }

    /// `list` starts at `line`, and has been read up to its first item.
    fn list(&mut self, line: usize, mut list: PartialJson, sink: &mut DocumentSink) -> Result<(), SplitError> {
        let head = DocumentContent::Json([&list.text[..], b"]}"].concat());
        sink.begin_list(Some(&head.parse(line).unwrap_or_default()));

        self.items(sink)?;
        list.text.push(b']');
        list.brackets.close_list();

        self.read_to_end(&mut list)?;
        sink.end_list(self.text.line(), DocumentContent::Json(list.text).parse(line))
    }

    /// Reads up to and including the closing bracket.
    fn items(&mut self, sink: &mut DocumentSink) -> Result<(), SplitError> {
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
                        .error(Problem::new("a list holds something that is not a Kubernetes object")));
                }
                None => return Err(self.cut_short()),
            }
        }
    }

    fn item(&mut self, sink: &mut DocumentSink) -> Result<(), SplitError> {
        let line = self.text.line();
        let mut item = PartialJson::default();
        self.read_to_end(&mut item)?;
        sink.item(line, DocumentContent::Json(item.text))
    }

    /// Returns the next byte, without taking it. Commas between values are passed over with the white space.
    fn skip_blanks(&mut self) -> Result<Option<u8>, SplitError> {
        let mut skipped = 0;
        while skipped <= MAX_BYTES {
            let chunk = self.text.peek(1)?;
            let blanks = chunk.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count();
            if blanks == 0 {
                return Ok(chunk.first().copied());
            }

            self.text.consume(blanks);
            skipped += blanks;
        }
        Err(self.text.error(too_large()))
    }

    fn read_to_end(&mut self, value: &mut PartialJson) -> Result<(), SplitError> {
        while self.read_to_pause(value)? == BracketPause::InTopLevelList {}
        Ok(())
    }

    fn read_to_pause(&mut self, value: &mut PartialJson) -> Result<BracketPause, SplitError> {
        loop {
            let chunk = self.text.peek(1)?;
            if chunk.is_empty() {
                return Err(self.cut_short());
            }

            let (used, pause) = value.brackets.advance(chunk);
            value.text.extend_from_slice(&chunk[..used]);
            self.text.consume(used);

            if value.text.len() > MAX_BYTES {
                return Err(self.text.error(too_large()));
            }
            if value.brackets.values() > MAX_VALUES {
                return Err(self.text.error(too_many_values()));
            }
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    fn cut_short(&self) -> SplitError {
        self.text.error(Problem::new("the JSON ends before it is complete").hint(TRUNCATED_HINT))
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

/// Whether the next byte is inside a string.
#[derive(Clone, Copy, Default)]
enum JsonContext {
    #[default]
    Structure,
    InString,
    AfterBackslash,
}

/// Finds the end of a JSON value in text that arrives in chunks.
#[derive(Default)]
pub struct BracketCounter {
    depth: usize,
    values: usize,
    context: JsonContext,
    /// The last byte outside a string, and the last of those that was not white space.
    last_byte: u8,
    last_symbol: u8,
}

impl BracketCounter {
    /// How much of `chunk` belongs to the value, and why counting paused there, if it did.
    pub fn advance(&mut self, chunk: &[u8]) -> (usize, Option<BracketPause>) {
        let mut at = 0;
        while at < chunk.len() {
            let (used, pause) = match self.context {
                JsonContext::Structure => self.structure(&chunk[at..]),
                JsonContext::InString => self.string(&chunk[at..]),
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
        self.last_symbol = b']';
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
        self.last_symbol = byte;
        (1, self.count(byte))
    }

    fn count(&mut self, symbol: u8) -> Option<BracketPause> {
        match symbol {
            b'"' => self.context = JsonContext::InString,
            b',' => self.values += 1,
            b'{' | b'[' => return self.open(symbol),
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
        self.depth > 0 && self.last_byte == b'\n' && !matches!(self.last_symbol, b'[' | b',' | b':')
    }
}
