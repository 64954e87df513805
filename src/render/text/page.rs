//! Lines, paragraphs and columns. Text can only get onto a page escaped.

use std::fmt::Write;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use jiff::Timestamp;
use owo_colors::{OwoColorize, Style, XtermColors};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::entry::Owner;
use crate::model::manager::Class;
use crate::model::problem::Note;
use crate::render::escape::escape;

const GAP: usize = 2;
/// One very long cell does not widen its whole column.
const WIDEST_COLUMN: usize = 110;

#[derive(Clone, Copy)]
pub struct Look {
    pub color: bool,
    /// The terminal's, or `None` in a pipe and for `-o wide`.
    pub width: Option<usize>,
    pub wide: bool,
    pub now: Timestamp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
    Hue(u8),
}

impl Tone {
    /// A manager always has the same colour. Warm ones are people, greens deploy, muted blues are controllers.
    pub fn of(owner: &Owner) -> Self {
        let hues: &[u8] = match owner.role.class {
            Class::Manual => &[208, 203, 178, 205, 166, 174, 167],
            Class::Deployer => &[35, 37, 70],
            Class::Controller | Class::Placeholder => &[103, 109, 67],
            Class::Unknown => &[33, 135, 39, 170, 99, 43, 141],
        };
        let hash = owner.manager.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        Self::Hue(hues[hash as usize % hues.len()])
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => Style::new().green(),
            Self::Caution => Style::new().yellow(),
            Self::Bad => Style::new().red().bold(),
            Self::Hue(hue) => Style::new().color(XtermColors::from(hue)),
        }
    }
}

/// Escaped and coloured text, and how wide it is on screen.
#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    pub width: usize,
}

impl Cell {
    pub fn and(mut self, next: Cell) -> Self {
        if self.text.is_empty() {
            return next;
        }
        self.text.push_str(&next.text);
        self.width += next.width;
        self
    }
}

impl Look {
    pub fn cell(&self, tone: Tone, text: impl Into<String>) -> Cell {
        let mut text = text.into();
        if let std::borrow::Cow::Owned(escaped) = escape(&text) {
            text = escaped;
        }
        let width = if text.is_ascii() { text.len() } else { text.width() };
        if self.color && tone != Tone::Plain && width > 0 {
            text = text.style(tone.style()).to_string();
        }
        Cell { text, width }
    }

    pub fn plain(&self, text: impl Into<String>) -> Cell {
        self.cell(Tone::Plain, text)
    }

    pub fn faint(&self, text: impl Into<String>) -> Cell {
        self.cell(Tone::Faint, text)
    }

    pub fn header(&self, titles: &[&str]) -> Vec<Cell> {
        titles.iter().map(|title| self.cell(Tone::Strong, *title)).collect()
    }
}

/// `text` within `room` columns, with an ellipsis where its end was.
pub fn cut(text: &str, room: usize) -> String {
    let text = escape(text);
    if text.width() <= room {
        return text.into_owned();
    }
    let mut used = 1;
    let fitting = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= room
    });
    fitting.chain(['…']).collect()
}

pub struct Page {
    pub look: Look,
    text: String,
}

impl Page {
    pub fn new(look: Look) -> Self {
        Self { look, text: String::new() }
    }

    pub fn of(look: Look, write: impl FnOnce(&mut Page)) -> String {
        let mut page = Self::new(look);
        write(&mut page);
        page.finish()
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, indent: usize, cell: Cell) {
        self.row(indent, &[cell], &[]);
    }

    pub fn heading(&mut self, text: impl ToString) {
        self.paragraph(0, "", Tone::Strong, &text.to_string());
    }

    /// Wrapped on a terminal, under the end of `lead`. Text in backquotes is a command, and is never broken.
    pub fn paragraph(&mut self, indent: usize, lead: &str, tone: Tone, text: &str) {
        let room = self.look.width.map_or(usize::MAX, |width| width.saturating_sub(indent + lead.len()));
        let (mut lines, mut line, mut quoted) = (Vec::new(), String::new(), false);
        let text = escape(text);
        let words = text.split(|c| {
            quoted ^= c == '`';
            c == ' ' && !quoted
        });
        for word in words {
            if !line.is_empty() && room < usize::MAX && line.width() + 1 + word.width() > room {
                lines.push(std::mem::take(&mut line));
            }
            _ = write!(line, "{}{word}", if line.is_empty() { "" } else { " " });
        }
        lines.push(line);
        for (number, line) in lines.into_iter().enumerate() {
            let lead = if number == 0 { lead.into() } else { " ".repeat(lead.len()) };
            self.line(indent, self.look.cell(tone, lead + &line));
        }
    }

    pub fn notes<'a>(&mut self, indent: usize, notes: impl IntoIterator<Item = &'a Note>) {
        notes.into_iter().for_each(|note| self.paragraph(indent, "Note: ", Tone::Caution, &note.message));
    }

    /// Pads each cell but the last to its width in `widths`.
    pub fn row(&mut self, indent: usize, cells: &[Cell], widths: &[usize]) {
        let mut padding = indent;
        for (column, cell) in cells.iter().enumerate() {
            if cell.width > 0 {
                self.text.extend(std::iter::repeat_n(' ', std::mem::take(&mut padding)));
                self.text.push_str(&cell.text);
            }
            match widths.get(column) {
                Some(0) if cell.width == 0 => {}
                width => padding += width.map_or(0, |width| width.saturating_sub(cell.width)) + GAP,
            }
        }
        self.text.push('\n');
    }

    pub fn columns(&mut self, indent: usize, rows: &[Vec<Cell>]) {
        let widths = widths(rows);
        rows.iter().for_each(|row| self.row(indent, row, &widths));
    }

    /// Whether `rows` fit the terminal as columns.
    pub fn fits(&self, indent: usize, rows: &[Vec<Cell>]) -> bool {
        let needed = indent + widths(rows).iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
        self.look
            .width
            .is_none_or(|width| needed <= width + GAP && rows.iter().flatten().all(|cell| cell.width <= WIDEST_COLUMN))
    }

    /// A short table whose first and last columns wrap if the terminal is too narrow. Long ones use [`Self::columns`],
    /// which is twenty times as fast.
    pub fn table(&mut self, rows: &[Vec<Cell>]) {
        let Some(width) = self.look.width.filter(|_| !self.fits(0, rows)) else { return self.columns(0, rows) };
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(width.try_into().unwrap_or(u16::MAX));
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| &cell.text)));
        let last = table.column_count().saturating_sub(1);
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, if index == last { 0 } else { GAP as u16 }));
            column.set_constraint(match index {
                0 if widths(rows)[0] > 30 => ColumnConstraint::Absolute(Width::Fixed(30)),
                _ if index == last => ColumnConstraint::LowerBoundary(Width::Fixed(18)),
                _ => ColumnConstraint::ContentWidth,
            });
        }
        _ = writeln!(self.text, "{}", table.trim_fmt());
    }
}

pub fn widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (if cell.width <= WIDEST_COLUMN { cell.width } else { 1 }).max(*width);
        }
    }
    widths
}
