//! Cuts JSON (one value, many values, an array or a List) into objects without parsing it. It finds the end of each
//! value by counting brackets outside strings, one chunk at a time, so a large List is never held in memory.

use std::ops::ControlFlow::{self, Break, Continue};

use super::document::DocumentContent;
use super::errors::{MAX_BYTES, MAX_VALUES, TRUNCATED_HINT, too_large, too_many_values};
use super::json_scan::{indentation, next_in_string};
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

/// Cuts a List that is in memory into its items, and the List without them. `None` if it is cut short.
pub fn cut_list(text: &[u8]) -> Option<(Vec<&[u8]>, Vec<u8>)> {
    let (mut brackets, mut head_length) = (BracketCounter::default(), 0);
    while !opens_items(&text[..head_length]) {
        match brackets.advance(&text[head_length..]) {
            (used, Some(BracketPause::InTopLevelList)) => head_length += used,
            _ => return Some((Vec::new(), text.into())),
        }
    }

    let (head, mut rest) = text.split_at(head_length);
    let mut items = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        match rest.first()? {
            b']' => return Some((items, [head, rest].concat())),
            b',' => rest = &rest[1..],
            b'{' => items.push(rest.split_off(..length_of_value(rest)?)?),
            _ => return None,
        }
    }
}

fn length_of_value(text: &[u8]) -> Option<usize> {
    let (mut brackets, mut length) = (BracketCounter::default(), 0);
    loop {
        match brackets.advance(&text[length..]) {
            (used, Some(BracketPause::Closed)) => return Some(length + used),
            (used, Some(BracketPause::InTopLevelList)) => length += used,
            (_, Some(BracketPause::Broken) | None) => return None,
        }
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
    /// The last byte outside a string that was not white space.
    last_symbol: u8,
    /// The last chunk ended in a line break.
    is_at_line_start: bool,
}

impl BracketCounter {
    /// How much of `chunk` belongs to the value, and why counting paused there, if it did.
    pub fn advance(&mut self, chunk: &[u8]) -> (usize, Option<BracketPause>) {
        let mut rest = chunk;
        let pause = self.count(&mut rest).break_value().flatten();
        self.is_at_line_start = pause.is_none() && chunk.last().map_or(self.is_at_line_start, |byte| *byte == b'\n');
        (chunk.len() - rest.len(), pause)
    }

    /// Roughly, how many values there have been so far.
    pub fn values(&self) -> usize {
        self.values
    }

    /// For a caller that has itself read the list in which counting paused.
    pub fn close_list(&mut self) {
        self.depth -= 1;
        self.last_symbol = b']';
    }

    /// Takes bytes off `rest` until counting pauses, or there are no more.
    fn count(&mut self, rest: &mut &[u8]) -> Counting {
        if !matches!(self.context, JsonContext::Structure) {
            self.string(rest)?;
        } else if self.is_at_line_start {
            self.check_line_start(rest)?;
        }

        while let Some(&byte) = rest.split_off_first() {
            match byte {
                b'\n' => {
                    self.check_line_start(rest)?;
                    *rest = &rest[indentation(rest)..];
                    continue;
                }
                b' ' | b'\t' | b'\r' | b'\x0c' => continue,
                _ => self.last_symbol = byte,
            }
            match byte {
                // Most strings have no escape, and end in this chunk.
                b'"' => match next_in_string(rest).map(|end| &rest[end..]) {
                    Some([b'"', after @ ..]) => *rest = after,
                    _ => self.string(rest)?,
                },
                b',' => self.values += 1,
                b'{' | b'[' => self.open(byte)?,
                b'}' | b']' if self.depth <= 1 => return Break(Some(BracketPause::Closed)),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        Break(None)
    }

    /// Takes the rest of a string, with its closing quote.
    fn string(&mut self, rest: &mut &[u8]) -> Counting {
        loop {
            if matches!(self.context, JsonContext::AfterBackslash) && rest.split_off_first().is_none() {
                return Break(None);
            }
            self.context = JsonContext::InString;

            *rest = &rest[next_in_string(rest).unwrap_or(rest.len())..];
            match **rest {
                [] => return Break(None),
                [b'\n', ..] => return Break(Some(BracketPause::Broken)),
                [b'\\', ref after @ ..] => (*rest, self.context) = (after, JsonContext::AfterBackslash),
                [_, ref after @ ..] => {
                    (*rest, self.context) = (after, JsonContext::Structure);
                    return Continue(());
                }
            }
        }
    }

    fn open(&mut self, bracket: u8) -> Counting {
        self.depth += 1;
        self.values += 1;
        if bracket == b'[' && self.depth == 2 { Break(Some(BracketPause::InTopLevelList)) } else { Continue(()) }
    }

    /// A `{` that starts a line, at a place where no value can stand, starts the next record.
    fn check_line_start(&self, line: &[u8]) -> Counting {
        let is_next_record =
            line.starts_with(b"{") && self.depth > 0 && !matches!(self.last_symbol, b'[' | b',' | b':');
        if is_next_record { Break(Some(BracketPause::Broken)) } else { Continue(()) }
    }
}

/// Counting breaks at a pause, or with none at the end of the chunk.
type Counting = ControlFlow<Option<BracketPause>>;

#[test]
fn the_size_of_the_chunks_changes_nothing() {
    let first_pause = |text: &str, size: usize| {
        let (mut counter, mut used) = (BracketCounter::default(), 0);
        for chunk in text.as_bytes().chunks(size) {
            let (length, pause) = counter.advance(chunk);
            used += length;
            if pause.is_some() {
                return (text[..used].to_string(), pause);
            }
        }
        (text.to_string(), None)
    };

    let table = [
        (r#"{"a": "}\"\\", "b": {}}"#, " {}", Some(BracketPause::Closed)),
        ("{\n            \"a\":\n{}\n}", "\n{", Some(BracketPause::Closed)),
        (r#"{"items": ["#, "{}]}", Some(BracketPause::InTopLevelList)),
        (r#"{"a": "cut"#, "\n{}", Some(BracketPause::Broken)),
        ("{\"a\": 1\n", "{}", Some(BracketPause::Broken)),
        (r#"{"a": "\"#, "", None),
    ];
    for (value, rest, pause) in table {
        for size in 1..40 {
            assert!(first_pause(&format!("{value}{rest}"), size) == (value.into(), pause), "{value} by {size}");
        }
    }
}

#[test]
fn a_list_in_memory_is_cut_into_its_items_or_refused() {
    let list = br#"{"a": [1], "items": [ {"items": ["]}"]},{} ], "kind": "List"}"#;
    let (items, rest) = cut_list(list).unwrap();
    assert_eq!(items, [&br#"{"items": ["]}"]}"#[..], b"{}"]);
    assert_eq!(rest, br#"{"a": [1], "items": [], "kind": "List"}"#);

    assert_eq!(cut_list(br#"{"items": null}"#), Some((Vec::new(), br#"{"items": null}"#.to_vec())));
    assert_eq!(cut_list(br#"{"items": [{}, {"a""#), None);
    assert_eq!(cut_list(br#"{"items": [1]}"#), None);
}
