//! Lines, paragraphs and columns.

use std::fmt::Write;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};

use super::Look;
use super::cell::{Cell, Label};
use super::style::paint;
use super::wrapping::{continued, wrap};
use crate::render::escape::escape;

const GAP: usize = 2;
/// One very long cell does not widen its whole column.
const WIDEST_COLUMN: usize = 110;
const WIDEST_WRAPPED_NAME: u16 = 30;
const NARROWEST_LAST_COLUMN: u16 = 18;

pub struct Page {
    pub look: Look,
    /// Starts every line.
    pub prefix: &'static str,
    text: String,
}

impl Page {
    pub fn of(look: Look, write: impl FnOnce(&mut Page)) -> String {
        let mut page = Self { look, prefix: "", text: String::new() };
        write(&mut page);
        page.text
    }

    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, indent: usize, cell: Cell) {
        self.row(indent, &[cell], &[]);
    }

    /// Wrapped on a terminal, under the end of `lead`.
    pub fn paragraph(&mut self, indent: usize, lead: &str, label: Label, text: &str) {
        let lines = match self.look.width {
            Some(width) => wrap(&escape(text), width.saturating_sub(indent + lead.len())),
            None => vec![text.into()],
        };
        self.hanging(indent, lead, label, lines);
    }

    /// On a terminal, one that is too long is continued with backslashes.
    pub fn command(&mut self, indent: usize, lead: &str, command: &str) {
        let room = self.look.width.map_or(usize::MAX, |width| width.saturating_sub(indent + lead.len()));
        self.hanging(indent, lead, Label::Plain, continued(&escape(command), room));
    }

    fn hanging(&mut self, indent: usize, lead: &str, label: Label, lines: Vec<String>) {
        for (number, line) in lines.into_iter().enumerate() {
            let lead = if number == 0 { lead.into() } else { " ".repeat(lead.len()) };
            self.line(indent, Cell::new(label, lead + &line));
        }
    }

    /// Pads each cell but the last to its width in `widths`.
    pub fn row(&mut self, indent: usize, cells: &[Cell], widths: &[usize]) {
        self.text.push_str(self.prefix);

        let mut padding = indent;
        for (column, cell) in cells.iter().enumerate() {
            if cell.width > 0 {
                self.pad(std::mem::take(&mut padding));
                paint(cell, self.look.color, &mut self.text);
            }
            match widths.get(column) {
                Some(0) if cell.width == 0 => {}
                width => padding += width.map_or(0, |width| width.saturating_sub(cell.width)) + GAP,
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
        rows.iter().for_each(|row| self.row(indent, row, &widths));
    }

    /// Whether `rows` fit the terminal as columns.
    pub fn fits(&self, indent: usize, rows: &[Vec<Cell>]) -> bool {
        let Some(room) = self.look.width else { return true };
        let needed: usize = widths(rows).iter().filter(|width| **width > 0).map(|width| width + GAP).sum();
        indent + needed <= room + GAP && rows.iter().flatten().all(|cell| cell.width <= WIDEST_COLUMN)
    }

    /// A short table whose first and last columns wrap if the terminal is too narrow. Long ones use
    /// [`Self::columns`], which is twenty times as fast.
    pub fn table(&mut self, rows: &[Vec<Cell>]) {
        let Some(width) = self.look.width.filter(|_| !self.fits(0, rows)) else { return self.columns(0, rows) };

        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(width.try_into().unwrap_or(u16::MAX));
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| self.painted(cell))));

        let widths = widths(rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            let is_last = index + 1 == widths.len();
            column.set_padding((0, if is_last { 0 } else { GAP as u16 }));
            column.set_constraint(if index == 0 && widths[0] > WIDEST_WRAPPED_NAME.into() {
                ColumnConstraint::Absolute(Width::Fixed(WIDEST_WRAPPED_NAME))
            } else if is_last {
                ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST_LAST_COLUMN))
            } else {
                ColumnConstraint::ContentWidth
            });
        }
        _ = writeln!(self.text, "{}", table.trim_fmt());
    }

    fn painted(&self, cell: &Cell) -> String {
        let mut text = String::new();
        paint(cell, self.look.color, &mut text);
        text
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
