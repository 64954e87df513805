//! The printer of text for people. A view writes lines, paragraphs and columns of [`Cell`]s on a [`Page`], which fits
//! them to the terminal and adds the colours last.

mod cell;
mod long_table;
mod wrap;

use std::fmt::Write;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use jiff::Timestamp;

use self::cell::paint;
pub use self::cell::{Cell, Line, Style, truncate};
pub use self::long_table::LongTable;
use self::wrap::wrap_command;
pub use self::wrap::{sentence_words, wrap, wrap_value};
use super::escape::escape;

/// How text for people is printed in this run.
#[derive(Clone, Copy)]
pub struct TextOptions {
    pub color: bool,
    /// The terminal's width. `None` in a pipe and for `-o wide`, where nothing is cut.
    pub width: Option<usize>,
    pub wide: bool,
    /// Prints dates instead of ages, for text that will be read on another day.
    pub absolute_times: bool,
    pub now: Timestamp,
}

const GAP: usize = 2;
/// A wider cell overflows, and does not widen its whole column.
const MAX_COLUMN_WIDTH: usize = 110;
const MAX_WRAPPED_NAME_WIDTH: u16 = 30;
const MIN_LAST_COLUMN_WIDTH: u16 = 18;

/// The text of one report, while it is being written.
pub struct Page {
    pub options: TextOptions,
    /// Starts every line.
    pub prefix: &'static str,
    text: String,
}

impl Page {
    /// The text that `write` puts on an empty page.
    pub fn render(options: TextOptions, write: impl FnOnce(&mut Page)) -> String {
        let mut page = Self { options, prefix: "", text: String::new() };
        write(&mut page);
        page.text
    }

    /// A blank line, unless the page is empty or already ends with one.
    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, indent: usize, cell: Cell) {
        self.row(indent, &[cell], &[]);
    }

    /// On a terminal it is wrapped, and later lines are indented by the width of `lead`.
    pub fn paragraph(&mut self, indent: usize, lead: &str, style: Style, text: &str) {
        self.hanging(indent, lead, style, self.wrapped(indent + lead.len(), text));
    }

    /// The lines of a sentence that starts at `indent`. In a pipe it is one line.
    pub fn wrapped(&self, indent: usize, text: &str) -> Vec<String> {
        match self.options.width {
            Some(width) => wrap(&escape(text), width.saturating_sub(indent)),
            None => vec![text.into()],
        }
    }

    /// On a terminal, a command that is too long is continued with backslashes.
    pub fn command(&mut self, indent: usize, lead: &str, command: &str) {
        let max_width = self.options.width.map_or(usize::MAX, |width| width.saturating_sub(indent + lead.len()));
        self.hanging(indent, lead, Style::Plain, wrap_command(&escape(command), max_width));
    }

    fn hanging(&mut self, indent: usize, lead: &str, style: Style, lines: Vec<String>) {
        for (number, line) in lines.into_iter().enumerate() {
            let lead = if number == 0 { lead.into() } else { " ".repeat(lead.len()) };
            self.line(indent, Cell::new(style, lead + &line));
        }
    }

    /// Pads each cell but the last to its width in `widths`.
    pub fn row(&mut self, indent: usize, cells: &[Cell], widths: &[usize]) {
        let has_color = self.options.color;
        let cells = cells.iter().map(|cell| (cell.width, cell));
        self.padded_row(indent, cells, widths, |cell, out| paint(cell, has_color, out));
    }

    /// Each cell comes with its own width.
    fn padded_row<C>(
        &mut self,
        indent: usize,
        cells: impl Iterator<Item = (usize, C)>,
        widths: &[usize],
        write: impl Fn(C, &mut String),
    ) {
        self.text.push_str(self.prefix);

        let mut padding = indent;
        for (column, (own_width, cell)) in cells.enumerate() {
            if own_width > 0 {
                self.pad(std::mem::take(&mut padding));
                write(cell, &mut self.text);
            }
            match widths.get(column) {
                Some(0) if own_width == 0 => {}
                width => padding += width.map_or(0, |width| width.saturating_sub(own_width)) + GAP,
            }
        }
        self.text.push('\n');
    }

    fn pad(&mut self, width: usize) {
        const SPACES: &str = "                                ";
        self.text.extend(std::iter::repeat_n(SPACES, width / SPACES.len()));
        self.text.push_str(&SPACES[..width % SPACES.len()]);
    }

    pub fn columns(&mut self, indent: usize, rows: &[Vec<Cell>]) {
        let widths = widths(rows);
        self.text.reserve(rows.len() * widths.iter().map(|width| width + GAP).sum::<usize>());
        rows.iter().for_each(|row| self.row(indent, row, &widths));
    }

    /// Whether `rows` fit the terminal as columns.
    pub fn fits(&self, indent: usize, rows: &[Vec<Cell>]) -> bool {
        let Some(max_width) = self.options.width else { return true };
        let needed: usize = widths(rows).iter().filter(|width| **width > 0).map(|width| width + GAP).sum();
        indent + needed <= max_width + GAP && rows.iter().flatten().all(|cell| cell.width <= MAX_COLUMN_WIDTH)
    }

    /// A short table whose first and last columns wrap if the terminal is too narrow. Long ones use
    /// [`Self::columns`], which is twenty times as fast.
    pub fn table(&mut self, rows: &[Vec<Cell>]) {
        let Some(width) = self.options.width.filter(|_| !self.fits(0, rows)) else { return self.columns(0, rows) };

        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(width.try_into().unwrap_or(u16::MAX));
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| self.painted(cell))));

        let widths = widths(rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            let is_last = index + 1 == widths.len();
            column.set_padding((0, if is_last { 0 } else { GAP as u16 }));
            column.set_constraint(if index == 0 && widths[0] > MAX_WRAPPED_NAME_WIDTH.into() {
                ColumnConstraint::Absolute(Width::Fixed(MAX_WRAPPED_NAME_WIDTH))
            } else if is_last {
                ColumnConstraint::LowerBoundary(Width::Fixed(MIN_LAST_COLUMN_WIDTH))
            } else {
                ColumnConstraint::ContentWidth
            });
        }
        _ = writeln!(self.text, "{}", table.trim_fmt());
    }

    fn painted(&self, cell: &Cell) -> String {
        let mut text = String::new();
        paint(cell, self.options.color, &mut text);
        text
    }
}

/// The width of each column.
pub fn widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = needed_width(cell.width).max(*width);
        }
    }
    widths
}

fn needed_width(cell_width: usize) -> usize {
    if cell_width <= MAX_COLUMN_WIDTH { cell_width } else { 1 }
}
