//! Fits the table of fields to a terminal's width.

use super::image::shortened;
use crate::render::printer::{Cell, Label, Page, cut};

pub const HEADER: [&str; 3] = ["FIELD", "MANAGER", "VALUE"];
const GAPS: usize = 4;
const LEAST_NAME_ROOM: usize = 12;
const LEAST_VALUE_ROOM: usize = 14;

pub enum FittedLine {
    Heading(String),
    /// A name, with its indentation.
    Row(String, LooseRow),
}

/// A row before it is cut.
#[derive(Clone)]
pub struct LooseRow {
    pub owners: Cell,
    pub value: Option<String>,
    /// What a folded row says where its value does not fit.
    pub contents: Option<String>,
    /// Such as `(uncertain)`. It is never cut.
    pub mark: String,
}

fn owners_width<'r>(rows: impl IntoIterator<Item = &'r LooseRow>, screen: usize) -> usize {
    let widths = rows.into_iter().map(|row| row.owners.width);
    widths.filter(|width| *width <= screen * 2 / 5).fold(HEADER[1].len(), usize::max)
}

pub fn name_room<'r>(rows: impl IntoIterator<Item = &'r LooseRow>, screen: usize) -> usize {
    let left = screen.saturating_sub(owners_width(rows, screen) + GAPS + LEAST_VALUE_ROOM);
    left.min(screen / 2).max(LEAST_NAME_ROOM)
}

pub fn write_fitted(page: &mut Page, lines: &[FittedLine], screen: usize) {
    let named_rows =
        || lines.iter().filter_map(|line| if let FittedLine::Row(name, row) = line { Some((name, row)) } else { None });
    let rows = || named_rows().map(|(_, row)| row);

    let room = name_room(rows(), screen);
    let name_widths = named_rows().map(|(name, _)| Cell::code(name).width).filter(|width| *width <= room);
    let name_width = name_widths.fold(HEADER[0].len(), usize::max);
    let widths = [name_width, owners_width(rows(), screen)];

    page.row(0, &Cell::header(&HEADER), &widths);
    for line in lines {
        match line {
            FittedLine::Heading(text) => page.line(0, Cell::new(Label::Heading, text)),
            FittedLine::Row(name, row) => row.write(page, Cell::code(name), widths, screen),
        }
    }
}

impl LooseRow {
    /// A name that is too long for its column pushes the rest of the row along, or else stands above it.
    fn write(&self, page: &mut Page, mut name: Cell, mut widths: [usize; 2], screen: usize) {
        if name.width > widths[0] {
            let least_value = self.value(LEAST_VALUE_ROOM).width + self.mark.len();
            if name.width + self.owners.width + GAPS + least_value <= screen {
                widths = [name.width, self.owners.width];
            } else {
                page.line(0, std::mem::take(&mut name));
            }
        }

        let used = widths[0] + widths[1].max(self.owners.width) + GAPS + self.mark.len();
        let value = self.value(screen.saturating_sub(used).max(4)).and(Cell::new(Label::Warning, &self.mark));
        page.row(0, &[name, self.owners.clone(), value], &widths);
    }

    fn value(&self, room: usize) -> Cell {
        let fitting = self.value.as_ref().filter(|value| self.contents.is_none() || Cell::code(*value).width <= room);
        match (fitting, &self.contents) {
            (Some(value), _) if !value.starts_with('<') => Cell::code(shortened(value, room)),
            (Some(text), _) | (None, Some(text)) => Cell::detail(cut(text, room)),
            (None, None) => Cell::default(),
        }
    }
}
