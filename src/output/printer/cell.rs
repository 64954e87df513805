//! [`Cell`], a piece of styled text, and the colour of each [`Style`]. Text is escaped on its way into a cell, so a
//! cell is always safe to print.

use std::fmt::Write;

use compact_str::CompactString;
use owo_colors::{OwoColorize, XtermColors};
use smallvec::SmallVec;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::entry::Class;
use crate::output::escape::{escape, is_printable_ascii};
use crate::output::manager::Manager;

/// What a span of text is, which decides its colour and its Markdown.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    /// A path or a value.
    Code,
    Heading,
    /// An explanation, or a placeholder for what is not there.
    Detail,
    Success,
    Warning,
    Failure,
    Added,
    Changed,
    Removed,
    /// The hash of its name gives a manager the same colour everywhere.
    Manager {
        class: Class,
        hash: u32,
    },
}

impl Style {
    pub fn of(manager: &Manager) -> Self {
        let hash = manager.manager.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        Self::Manager { class: manager.class, hash }
    }
}

/// A line in one style, not yet escaped.
pub type Line = (Style, String);

/// Escaped text in one style.
#[derive(Clone)]
pub struct Span {
    pub style: Style,
    pub text: CompactString,
}

/// Spans that stand together, and how wide they are on screen.
#[derive(Clone, Default)]
pub struct Cell {
    pub(super) spans: SmallVec<[Span; 1]>,
    pub width: usize,
}

impl Cell {
    pub fn new(style: Style, text: impl Into<CompactString>) -> Self {
        let text = text.into();
        if text.is_empty() {
            return Self::default();
        }
        if is_printable_ascii(&text) {
            return Self { width: text.len(), spans: SmallVec::from_buf([Span { style, text }]) };
        }

        let text = CompactString::from(escape(&text));
        Self { width: text.width(), spans: SmallVec::from_buf([Span { style, text }]) }
    }

    pub fn plain(text: impl Into<CompactString>) -> Self {
        Self::new(Style::Plain, text)
    }

    pub fn code(text: impl Into<CompactString>) -> Self {
        Self::new(Style::Code, text)
    }

    pub fn detail(text: impl Into<CompactString>) -> Self {
        Self::new(Style::Detail, text)
    }

    pub fn header(titles: &[&str]) -> Vec<Self> {
        titles.iter().map(|title| Self::new(Style::Heading, *title)).collect()
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    /// The first span without the space after it, and the others.
    pub fn split_first(self) -> (Self, Self) {
        let mut cells = self.spans.into_iter();
        let first = cells.next().map(|span| Self::new(span.style, span.text.trim_end())).unwrap_or_default();
        (first, cells.fold(Self::default(), |rest, span| rest.and(Self::new(span.style, span.text))))
    }

    pub fn and(mut self, next: Cell) -> Self {
        if !next.spans.is_empty() {
            self.spans.extend(next.spans);
            self.width += next.width;
        }
        self
    }
}

/// Cuts `text` to `max_width` columns, and marks the cut with an ellipsis.
pub fn truncate(text: &str, max_width: usize) -> String {
    let text = escape(text);
    if text.width() <= max_width {
        return text.into_owned();
    }

    let mut used = 1;
    let fitting = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= max_width
    });
    fitting.chain(['…']).collect()
}

pub fn paint(cell: &Cell, has_color: bool, out: &mut String) {
    for span in &cell.spans {
        match has_color.then(|| colors(span.style)).flatten() {
            Some(colors) => _ = write!(out, "{}", span.text.style(colors)),
            None => out.push_str(&span.text),
        }
    }
}

fn colors(style: Style) -> Option<owo_colors::Style> {
    let plain = owo_colors::Style::new();
    Some(match style {
        Style::Plain | Style::Code => return None,
        Style::Heading => plain.bold(),
        Style::Detail => plain.dimmed(),
        Style::Success | Style::Added => plain.green(),
        Style::Warning | Style::Changed => plain.yellow(),
        Style::Failure | Style::Removed => plain.red().bold(),
        Style::Manager { class, hash } => {
            let palette = palette(class);
            plain.color(XtermColors::from(palette[hash as usize % palette.len()]))
        }
    })
}

/// Manual writers get warm colours, deployers green, and controllers muted blue.
fn palette(class: Class) -> &'static [u8] {
    match class {
        Class::Manual => &[208, 203, 178, 205, 166, 174, 167],
        Class::Deployer => &[35, 37, 70],
        Class::Controller | Class::Placeholder => &[103, 109, 67],
        Class::Unknown => &[33, 135, 39, 170, 99, 43, 141],
    }
}
