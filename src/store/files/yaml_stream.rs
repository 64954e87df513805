//! Cuts YAML into documents without parsing it, by looking at how each line starts. A top-level `items:` list, in block
//! style or KYAML, is cut into its items, so a large List is never held in memory.
//!
//! A pasted block may be indented as a whole. Its first line sets a margin, which is taken off every line as it is
//! read, so that `---` and `items:` are still found.

use std::mem::take;

use serde_json::Value;

use super::document::DocumentContent;
use super::errors::{MAX_BYTES, at_line, is_table, table_output, too_large};
use super::noise::Noise;
use super::stream::{DocumentSink, SplitError, TextReader};
use super::yaml::YamlAnchors;
use crate::model::problem::Problem;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Reads to the end of the text, or past the first known noise, after which JSON may follow.
pub fn split(text: &mut TextReader, sink: &mut DocumentSink) -> Result<(), SplitError> {
    let mut document = YamlSplitter::default();
    let mut buffer = Vec::new();
    loop {
        let number = text.line();
        if !text.read_line(&mut buffer)? {
            let end = document.last_line;
            return document.finish(end, sink);
        }
        document.count(&buffer, number)?;

        // Files that were joined with `cat` each bring their own byte order mark.
        let mut line = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer);
        if let Some(noise) = document.noise_in(line) {
            document.finish(number, sink)?;
            return noise.skip_rest(number, text);
        }
        if let Some(rest) = document.after_separator(line) {
            take(&mut document).finish(number, sink)?;
            sink.end_document();
            line = rest;
        }
        document.push(line, number, sink)?;
    }
}

/// Which part of its document a line belongs to.
#[derive(Clone, Copy, Default)]
enum YamlSection {
    /// Only blank lines, comments and directives so far.
    #[default]
    Preamble,
    /// The keys before `items:`, or all of a document that is no list.
    Head,
    /// Just after `items:`.
    BeforeItems,
    /// In a block list whose dashes stand in this column.
    Items(usize),
    /// In a list in the flow style that kubectl prints as KYAML.
    KyamlItems,
    /// The keys after the items.
    Tail,
}

/// The state of the document that is being read.
#[derive(Default)]
struct YamlSplitter {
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
    /// A line that looks like noise has turned out to be part of a value.
    has_noise_as_content: bool,
    anchors: YamlAnchors,
}

impl YamlSplitter {
    fn count(&mut self, line: &[u8], number: usize) -> Result<(), SplitError> {
        self.pending_bytes += line.len();
        if self.pending_bytes > MAX_BYTES {
            return Err(SplitError::Failed(at_line(number, too_large())));
        }
        Ok(())
    }

    fn noise_in(&mut self, line: &[u8]) -> Option<Noise> {
        let line = self.unindented(line);
        match self.section {
            YamlSection::Preamble => Noise::before_a_document(line),
            _ => Noise::of(line).filter(|_| self.may_end_here()),
        }
    }

    /// Whether the text so far is valid YAML. If not, a line that looks like noise may be the rest of a quoted string.
    /// The check fails only once for a document, so that it is not parsed again for each such line.
    fn may_end_here(&mut self) -> bool {
        if !self.has_noise_as_content {
            let pending = if self.item.is_empty() { &self.text } else { &self.item };
            let pending = DocumentContent::Yaml { text: pending.clone(), margin: 0 };
            self.has_noise_as_content = pending.parse_with(self.line, &mut self.anchors).is_err();
        }
        !self.has_noise_as_content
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

    fn push(&mut self, line: &[u8], number: usize, sink: &mut DocumentSink) -> Result<(), SplitError> {
        self.last_line = number;
        if matches!(self.section, YamlSection::Preamble) {
            if is_blank(line) || line.starts_with(b"%") {
                sink.comment(line);
                return Ok(());
            }
            self.begin(line, number)?;
        }

        let line = self.unindented(line);
        match self.section {
            YamlSection::Head if self.opens_kyaml_items(line) => self.begin_kyaml_items(number, sink),
            YamlSection::KyamlItems => self.push_kyaml(line, number, sink)?,
            _ => self.push_block(line, number, sink)?,
        }
        Ok(())
    }

    /// The first line with content sets the margin.
    fn begin(&mut self, line: &[u8], number: usize) -> Result<(), SplitError> {
        if is_table(line) {
            return Err(SplitError::Failed(at_line(number, table_output())));
        }
        self.margin = line.iter().copied().take_while(u8::is_ascii_whitespace).collect();
        self.line = number;
        self.section = YamlSection::Head;
        Ok(())
    }

    fn push_block(&mut self, line: &[u8], number: usize, sink: &mut DocumentSink) -> Result<(), SplitError> {
        self.follow_sections(line, number, sink)?;
        match self.section {
            YamlSection::Items(_) => self.item.extend_from_slice(line),
            _ => self.text.extend_from_slice(line),
        }
        Ok(())
    }

    fn follow_sections(&mut self, line: &[u8], number: usize, sink: &mut DocumentSink) -> Result<(), SplitError> {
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
        self.announce_list(b"", sink);
        self.section = YamlSection::Items(column);
        self.item_line = number;
    }

    fn opens_kyaml_items(&self, line: &[u8]) -> bool {
        let mut earlier_lines = self.text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
        line.trim_ascii_end() == kyaml::FIRST_ITEM && earlier_lines.next() == Some(kyaml::LIST_START)
    }

    fn begin_kyaml_items(&mut self, number: usize, sink: &mut DocumentSink) {
        self.text.extend_from_slice(b"  items: [");
        self.announce_list(b"]}", sink);
        self.section = YamlSection::KyamlItems;
        self.begin_kyaml_item(number);
    }

    fn begin_kyaml_item(&mut self, number: usize) {
        self.item.extend_from_slice(b"{\n");
        self.item_line = number;
    }

    fn push_kyaml(&mut self, line: &[u8], number: usize, sink: &mut DocumentSink) -> Result<(), SplitError> {
        match line.trim_ascii_end() {
            kyaml::NEXT_ITEM => {
                self.end_kyaml_item(sink)?;
                self.begin_kyaml_item(number);
            }
            kyaml::ITEMS_END => {
                self.end_kyaml_item(sink)?;
                self.text.extend_from_slice(b"],\n");
                self.section = YamlSection::Tail;
            }
            _ => self.item.extend_from_slice(line),
        }
        Ok(())
    }

    fn end_kyaml_item(&mut self, sink: &mut DocumentSink) -> Result<(), SplitError> {
        self.item.extend_from_slice(b"}\n");
        self.flush_item(sink)
    }

    /// `closing` makes what has been read so far a whole document.
    fn announce_list(&mut self, closing: &[u8], sink: &mut DocumentSink) {
        let head = DocumentContent::Yaml { text: [&self.text, closing].concat(), margin: self.margin.len() };
        sink.begin_list(Some(&head.parse_with(self.line, &mut self.anchors).unwrap_or_default()));
    }

    fn flush_item(&mut self, sink: &mut DocumentSink) -> Result<(), SplitError> {
        let next = Vec::with_capacity(self.item.len());
        let text = std::mem::replace(&mut self.item, next);
        self.pending_bytes = self.text.len();

        // Later items may refer to an anchor, so from the first one on they are parsed in order.
        let needs_order = !self.anchors.is_empty() || memchr::memmem::find(&text, b" &").is_some();
        let margin = self.margin.len();
        let mut content = match self.section {
            YamlSection::KyamlItems => DocumentContent::Yaml { text, margin },
            _ => DocumentContent::YamlItem { text, margin },
        };
        if needs_order {
            content = match content.parse_with(self.item_line, &mut self.anchors) {
                Ok(value) => DocumentContent::Parsed(value),
                Err(problem) => DocumentContent::Error(problem),
            };
        }
        sink.item(self.item_line, content)
    }

    fn finish(mut self, end: usize, sink: &mut DocumentSink) -> Result<(), SplitError> {
        match self.section {
            YamlSection::Preamble => Ok(()),
            YamlSection::Head | YamlSection::BeforeItems => sink.document(self.line, self.take_text()),
            YamlSection::Items(_) => {
                self.flush_item(sink)?;
                sink.end_list(end, self.parse_text())
            }
            YamlSection::KyamlItems => self.finish_unusual_kyaml(end, sink),
            YamlSection::Tail => sink.end_list(end, self.parse_text()),
        }
    }

    /// The items did not end as kubectl ends them, so the parser has to find the last ones, or the error.
    fn finish_unusual_kyaml(mut self, end: usize, sink: &mut DocumentSink) -> Result<(), SplitError> {
        // Positions count as if the head stood right before these items.
        self.line = self.item_line - memchr::memchr_iter(b'\n', &self.text).count();
        self.text.append(&mut self.item);

        let mut list = self.parse_text();
        if let Some(Value::Array(items)) = list.as_mut().ok().and_then(|list| list.get_mut("items")) {
            for item in take(items) {
                sink.item(self.item_line, DocumentContent::Parsed(item))?;
            }
        }
        sink.end_list(end, list)
    }

    fn take_text(&mut self) -> DocumentContent {
        DocumentContent::Yaml { text: take(&mut self.text), margin: self.margin.len() }
    }

    fn parse_text(&mut self) -> Result<Value, Problem> {
        self.take_text().parse_with(self.line, &mut self.anchors)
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

/// The lines with which kubectl's KYAML lays out a List. Nothing inside an item is indented so little.
mod kyaml {
    pub const LIST_START: &[u8] = b"{";
    pub const FIRST_ITEM: &[u8] = b"  items: [{";
    pub const NEXT_ITEM: &[u8] = b"  }, {";
    pub const ITEMS_END: &[u8] = b"  }],";
}
