//! Cuts YAML into documents, and a top-level `items:` list into its items, by lines alone.

use std::io::{BufRead, Read};
use std::mem::take;

use super::document::{Content, Emitter, Stop, is_table, table_output};
use super::limits;
use super::yaml::Anchors;

pub fn split(text: &mut dyn BufRead, first_line: usize, emitter: &mut Emitter) -> Result<(), Stop> {
    let mut document = Cutter::default();
    let mut line = Vec::new();
    for number in first_line.. {
        line.clear();
        if text.take(limits::MAX_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if document.unparsed + line.len() > limits::MAX_BYTES {
            return Err(Stop::Failed(limits::too_large().about(format!("line {number}"))));
        }
        document.unparsed += line.len();
        // Files that were joined with `cat` each bring their own byte order mark.
        let mut line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line);
        if let Some(rest) = document.after_marker(line) {
            take(&mut document).finish(number, emitter)?;
            line = rest;
        }
        document.push(line, number, emitter)?;
    }
    let end = document.last_line;
    document.finish(end, emitter)
}

#[derive(Default)]
enum Place {
    #[default]
    Head,
    /// Just after `items:`.
    BeforeItems,
    /// In a block list whose dashes stand in this column.
    Items(usize),
    Tail,
}

/// The document being read.
#[derive(Default)]
struct Cutter {
    place: Place,
    /// Indentation that every line shares, as in a block pasted from a chat. Unset before any content.
    margin: Option<Vec<u8>>,
    /// The document without its items, and its first line.
    text: Vec<u8>,
    line: usize,
    item: Vec<u8>,
    item_line: usize,
    last_line: usize,
    unparsed: usize,
    anchors: Anchors,
}

fn indent(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == b' ').count()
}

fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

/// What follows `word`, if the line starts with it as a word of its own.
fn after<'a>(line: &'a [u8], word: &[u8]) -> Option<&'a [u8]> {
    line.strip_prefix(word).filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

impl Cutter {
    fn unindented<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        match &self.margin {
            Some(margin) => &line[margin.iter().zip(line).take_while(|(a, b)| a == b).count()..],
            None => line.trim_ascii_start(),
        }
    }

    fn after_marker<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let line = self.unindented(line);
        let rest = after(line, b"---").or_else(|| after(line, b"..."));
        // Markdown's fences often come along with a paste.
        rest.map(<[u8]>::trim_ascii_start).or(line.starts_with(b"```").then_some(b""))
    }

    fn margin_width(&self) -> usize {
        self.margin.as_ref().map_or(0, Vec::len)
    }

    fn push(&mut self, line: &[u8], number: usize, emitter: &mut Emitter) -> Result<(), Stop> {
        self.last_line = number;
        if self.margin.is_none() {
            if is_blank(line) || line.starts_with(b"%") {
                return Ok(());
            }
            if is_table(line) {
                return Err(Stop::Failed(table_output().about(format!("line {number}"))));
            }
            self.margin = Some(line[..line.len() - line.trim_ascii_start().len()].to_vec());
            self.line = number;
        }
        let line = self.unindented(line);
        let starts_item = |column| indent(line) == column && after(&line[column..], b"-").is_some();
        match self.place {
            Place::Head if after(line, b"items:").is_some_and(is_blank) => self.place = Place::BeforeItems,
            Place::BeforeItems if is_blank(line) => {}
            Place::BeforeItems if starts_item(indent(line)) => {
                let head = Content::Yaml(self.text.clone(), self.margin_width()).parse(self.line, &mut self.anchors);
                emitter.begin_list(Some(&head.unwrap_or_default()));
                (self.place, self.item_line) = (Place::Items(indent(line)), number);
            }
            Place::BeforeItems => self.place = Place::Head,
            Place::Items(column) if indent(line) > column || is_blank(line) => {}
            Place::Items(column) => {
                self.flush_item(emitter)?;
                self.item_line = number;
                if !starts_item(column) {
                    self.place = Place::Tail;
                }
            }
            Place::Head | Place::Tail => {}
        }
        let target = if matches!(self.place, Place::Items(_)) { &mut self.item } else { &mut self.text };
        target.extend_from_slice(line);
        Ok(())
    }

    fn flush_item(&mut self, emitter: &mut Emitter) -> Result<(), Stop> {
        self.unparsed = self.text.len();
        let next = Vec::with_capacity(self.item.len());
        let item = std::mem::replace(&mut self.item, next);
        let may_have_anchor = memchr::memmem::find(&item, b" &").is_some();
        let mut content = Content::YamlItem(item, self.margin_width());
        // Later items may refer to an anchor, so from the first one on they are parsed in order.
        if may_have_anchor || !self.anchors.is_empty() {
            content = content.parse(self.item_line, &mut self.anchors).map_or_else(Content::Fault, Content::Parsed);
        }
        emitter.item(self.item_line, content)
    }

    fn finish(mut self, end: usize, emitter: &mut Emitter) -> Result<(), Stop> {
        if matches!(self.place, Place::Items(_)) {
            self.flush_item(emitter)?;
        }
        let content = Content::Yaml(take(&mut self.text), self.margin_width());
        match self.place {
            _ if self.margin.is_none() => Ok(()),
            Place::Head | Place::BeforeItems => emitter.document(self.line, content),
            Place::Items(_) | Place::Tail => emitter.end_list(end, content.parse(self.line, &mut self.anchors)),
        }
    }
}
