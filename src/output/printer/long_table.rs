//! [`LongTable`], for a table with a row for each field. It keeps the text of all its cells in one string, since making
//! and dropping a [`Cell`] for each is a large part of printing it.

use std::ops::Range;

use super::cell::{Cell, paint};
use super::{GAP, Page, needed_width};
use crate::output::escape::is_printable_ascii;

/// Cells are pushed from left to right, and every row has one for each title. Like a cell, it holds only escaped text.
pub struct LongTable {
    has_color: bool,
    text: String,
    cells: Vec<PaintedCell>,
    columns: usize,
}

struct PaintedCell {
    /// Where it is in the table's text.
    range: Range<usize>,
    width: usize,
}

impl LongTable {
    pub fn new(page: &Page, titles: &[&str]) -> Self {
        let (text, cells) = (String::with_capacity(8192), Vec::with_capacity(256));
        let mut table = Self { has_color: page.options.color, text, cells, columns: titles.len() };
        Cell::header(titles).iter().for_each(|title| table.push(title));
        table
    }

    pub fn push(&mut self, cell: &Cell) {
        let start = self.text.len();
        paint(cell, self.has_color, &mut self.text);
        self.cells.push(PaintedCell { range: start..self.text.len(), width: cell.width });
    }

    pub fn push_plain(&mut self, text: &str) {
        if !is_printable_ascii(text) {
            return self.push(&Cell::plain(text));
        }
        let start = self.text.len();
        self.text.push_str(text);
        self.cells.push(PaintedCell { range: start..self.text.len(), width: text.len() });
    }

    pub fn has_rows(&self) -> bool {
        self.cells.len() > self.columns
    }

    /// Writes what [`Page::columns`] would.
    pub fn write(&self, page: &mut Page) {
        let rows = self.cells.chunks(self.columns);
        let width_of = |column: usize| rows.clone().map(|row| needed_width(row[column].width)).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.columns).map(width_of).collect();
        page.text.reserve(rows.len() * widths.iter().map(|width| width + GAP).sum::<usize>());

        for row in rows {
            let cells = row.iter().map(|cell| (cell.width, &self.text[cell.range.clone()]));
            page.padded_row(0, cells, &widths, |text, out| out.push_str(text));
        }
    }
}

#[test]
fn it_writes_what_columns_write() {
    use super::{Style, TextOptions};

    crate::model::arbitrary::check(300, |rng| {
        let texts = ["", "a", "名前", "red\x1b[31m", "two words", &"long".repeat(30)];
        let rows = Vec::from_iter((0..rng.usize(..4)).map(|_| [(); 3].map(|()| texts[rng.usize(..texts.len())])));
        let now = jiff::Timestamp::UNIX_EPOCH;
        let options = TextOptions { color: rng.bool(), width: None, wide: false, absolute_times: false, now };
        let titles = ["A", "B", "C"];

        let long = Page::render(options, |page| {
            let mut table = LongTable::new(page, &titles);
            for [first, second, third] in &rows {
                table.push_plain(first);
                table.push(&Cell::new(Style::Warning, *second));
                table.push_plain(third);
            }
            table.write(page);
        });

        let cells = rows.iter().map(|[a, b, c]| vec![Cell::plain(*a), Cell::new(Style::Warning, *b), Cell::plain(*c)]);
        let cells = Vec::from_iter([Cell::header(&titles)].into_iter().chain(cells));
        assert_eq!(long, Page::render(options, |page| page.columns(0, &cells)));
    });
}
