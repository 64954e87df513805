//! Cuts YAML into documents, and a top-level `items:` list into its items, by lines alone.

use std::io::{BufRead, Read};
use std::mem::take;

use super::faults::{at_line, is_table, table_output};
use super::limits;
use super::sink::{DocumentSink, ReadingStop};
use super::unparsed::DocumentContent;
use super::yaml_anchors::YamlAnchors;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub fn split(text: &mut dyn BufRead, first_line: usize, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
    let mut document = YamlCutter::default();
    let mut buffer = Vec::new();

    for number in first_line.. {
        buffer.clear();
        if text.take(limits::MAX_BYTES as u64 + 1).read_until(b'\n', &mut buffer)? == 0 {
            break;
        }
        document.count(&buffer, number)?;

        // Files that were joined with `cat` each bring their own byte order mark.
        let mut line = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer);
        if let Some(rest) = document.after_separator(line) {
            take(&mut document).finish(number, sink)?;
            line = rest;
        }
        document.push(line, number, sink)?;
    }

    let end = document.last_line;
    document.finish(end, sink)
}

#[derive(Clone, Copy, Default)]
enum YamlSection {
    /// Only blank lines, comments and directives so far.
    #[default]
    Preamble,
    Head,
    /// Just after `items:`.
    BeforeItems,
    /// In a block list whose dashes stand in this column.
    Items(usize),
    Tail,
}

/// The document being read.
#[derive(Default)]
struct YamlCutter {
    section: YamlSection,
    /// Indentation that every line shares, as in a block pasted from a chat.
    margin: Vec<u8>,
    /// The document without its items, and its first line.
    text: Vec<u8>,
    line: usize,
    item: Vec<u8>,
    item_line: usize,
    last_line: usize,
    /// What has been read and not yet passed on.
    pending_bytes: usize,
    anchors: YamlAnchors,
}

impl YamlCutter {
    fn count(&mut self, line: &[u8], number: usize) -> Result<(), ReadingStop> {
        self.pending_bytes += line.len();
        if self.pending_bytes > limits::MAX_BYTES {
            return Err(ReadingStop::Failed(at_line(number, limits::too_large())));
        }
        Ok(())
    }

    /// What follows on the line, if it ends a document.
    fn after_separator<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let line = self.unindented(line);
        // Markdown's fences often come along with a paste.
        if line.starts_with(b"```") {
            return Some(b"");
        }
        after_word(line, b"---").or_else(|| after_word(line, b"...")).map(<[u8]>::trim_ascii_start)
    }

    fn unindented<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        if matches!(self.section, YamlSection::Preamble) {
            return line.trim_ascii_start();
        }
        let shared = self.margin.iter().zip(line).take_while(|(a, b)| a == b).count();
        &line[shared..]
    }

    fn push(&mut self, line: &[u8], number: usize, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        self.last_line = number;
        if matches!(self.section, YamlSection::Preamble) {
            if is_blank(line) || line.starts_with(b"%") {
                return Ok(());
            }
            self.begin(line, number)?;
        }

        let line = self.unindented(line);
        self.follow_sections(line, number, sink)?;

        match self.section {
            YamlSection::Items(_) => self.item.extend_from_slice(line),
            _ => self.text.extend_from_slice(line),
        }
        Ok(())
    }

    /// The first line with content sets the margin.
    fn begin(&mut self, line: &[u8], number: usize) -> Result<(), ReadingStop> {
        if is_table(line) {
            return Err(ReadingStop::Failed(at_line(number, table_output())));
        }
        self.margin = line.iter().copied().take_while(u8::is_ascii_whitespace).collect();
        self.line = number;
        self.section = YamlSection::Head;
        Ok(())
    }

    fn follow_sections(&mut self, line: &[u8], number: usize, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        match self.section {
            YamlSection::Head if after_word(line, b"items:").is_some_and(is_blank) => {
                self.section = YamlSection::BeforeItems;
            }
            YamlSection::BeforeItems if starts_item(line) => self.begin_items(indent(line), number, sink),
            YamlSection::BeforeItems if !is_blank(line) => self.section = YamlSection::Head,
            YamlSection::Items(column) if indent(line) <= column && !is_blank(line) => {
                self.flush_item(sink)?;
                self.item_line = number;
                if indent(line) < column || !starts_item(line) {
                    self.section = YamlSection::Tail;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn begin_items(&mut self, column: usize, number: usize, sink: &mut DocumentSink) {
        let head = DocumentContent::Yaml { text: self.text.clone(), margin: self.margin.len() };
        sink.begin_list(Some(&head.parse_with(self.line, &mut self.anchors).unwrap_or_default()));

        self.section = YamlSection::Items(column);
        self.item_line = number;
    }

    fn flush_item(&mut self, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        let next = Vec::with_capacity(self.item.len());
        let text = std::mem::replace(&mut self.item, next);
        self.pending_bytes = self.text.len();

        // Later items may refer to an anchor, so from the first one on they are parsed in order.
        let needs_order = !self.anchors.is_empty() || memchr::memmem::find(&text, b" &").is_some();
        let mut content = DocumentContent::YamlItem { text, margin: self.margin.len() };
        if needs_order {
            content = match content.parse_with(self.item_line, &mut self.anchors) {
                Ok(value) => DocumentContent::Parsed(value),
                Err(problem) => DocumentContent::Fault(problem),
            };
        }
        sink.item(self.item_line, content)
    }

    fn finish(mut self, end: usize, sink: &mut DocumentSink) -> Result<(), ReadingStop> {
        if matches!(self.section, YamlSection::Items(_)) {
            self.flush_item(sink)?;
        }

        let content = DocumentContent::Yaml { text: self.text, margin: self.margin.len() };
        match self.section {
            YamlSection::Preamble => Ok(()),
            YamlSection::Head | YamlSection::BeforeItems => sink.document(self.line, content),
            YamlSection::Items(_) | YamlSection::Tail => {
                sink.end_list(end, content.parse_with(self.line, &mut self.anchors))
            }
        }
    }
}

fn indent(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == b' ').count()
}

fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

fn starts_item(line: &[u8]) -> bool {
    after_word(&line[indent(line)..], b"-").is_some()
}

/// What follows `word`, if the line starts with it as a word of its own.
fn after_word<'a>(line: &'a [u8], word: &[u8]) -> Option<&'a [u8]> {
    line.strip_prefix(word).filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}
