//! Rows that say how a field changes, shared by `drift`, `plan` and `history`.

mod list_diff;
pub mod values;

use std::borrow::Cow;

use self::values::ValueDiff;
use super::printer::{Cell, Page, Style, widths};
use crate::model::change::Change;
use crate::redact::Redacted;

const INDENT: usize = 2;
const GAP: usize = 2;

pub struct Row<'a> {
    /// Such as `changed`.
    pub kind: Cell,
    pub change: &'a Redacted<Change>,
    pub who: Cell,
    /// What follows from the change. On a terminal, rows with the same remark are listed under it.
    pub remark: Cow<'a, str>,
}

pub fn write(page: &mut Page, rows: &[Row]) {
    match page.options.width {
        Some(width) => write_fitted(page, rows, width),
        None => write_whole(page, rows),
    }
}

fn write_whole(page: &mut Page, rows: &[Row]) {
    let values: Vec<_> = rows.iter().map(|row| ValueDiff::new(row.change, None)).collect();
    let mut lines = Vec::new();
    for (Row { kind, change, who, remark }, values) in rows.iter().zip(&values) {
        let values = values.cell(usize::MAX);
        lines.push(vec![kind.clone(), Cell::code(&change.name), values, who.clone(), Cell::detail(&**remark)]);
    }

    let widths = widths(&lines);
    for (line, values) in lines.iter().zip(&values) {
        page.row(INDENT, line, &widths);
        values.write_below(page, INDENT + widths[0] + GAP);
    }
}

fn write_fitted(page: &mut Page, rows: &[Row], screen: usize) {
    let kind = widest(rows.iter().map(|row| row.kind.width), screen);
    let room_below = screen.saturating_sub(INDENT + kind + 2 * GAP);
    let rows: Vec<_> = rows.iter().map(|row| (row, ValueDiff::new(row.change, Some(room_below)))).collect();
    let columns = ChangeColumns::around(&rows, kind, screen);

    for group in by_remark(&rows) {
        if let Some((first, rest)) = group[0].0.remark.split_at_checked(1) {
            page.paragraph(0, "", Style::Detail, &format!("{}{rest}:", first.to_uppercase()));
        }
        group.iter().for_each(|(row, values)| columns.write(page, row, values));
    }
}

type RowWithValues<'a> = (&'a Row<'a>, ValueDiff);

/// Rows with no remark come first, so that none seems to stand under another's.
fn by_remark<'r, 'a>(rows: &'r [RowWithValues<'a>]) -> Vec<Vec<&'r RowWithValues<'a>>> {
    let mut groups: Vec<Vec<&RowWithValues>> = Vec::new();
    for entry @ (row, _) in rows {
        match groups.iter_mut().find(|group| group[0].0.remark == row.remark) {
            Some(group) => group.push(entry),
            None => groups.insert(if row.remark.is_empty() { 0 } else { groups.len() }, vec![entry]),
        }
    }
    groups
}

/// How the rows share a terminal's width. A row that cannot keep to the columns leaves them before it takes two lines.
struct ChangeColumns {
    screen: usize,
    kind: usize,
    name: usize,
    value: usize,
}

fn widest(widths: impl Iterator<Item = usize>, most: usize) -> usize {
    widths.filter(|width| *width <= most).max().unwrap_or(0)
}

impl ChangeColumns {
    fn around(rows: &[RowWithValues], kind: usize, screen: usize) -> Self {
        let who = widest(rows.iter().map(|(row, _)| row.who.width), screen * 2 / 5);
        let inner = screen.saturating_sub(INDENT + kind + who + 3 * GAP);

        let wanted = widest(rows.iter().map(|(_, values)| values.least_room()), inner / 2);
        let name = widest(rows.iter().map(|(row, _)| Cell::code(&row.change.name).width), inner.saturating_sub(wanted));
        let value = rows.iter().map(|(_, values)| values.cell(usize::MAX).width).max().unwrap_or(0);
        Self { screen, kind, name, value: value.min(inner.saturating_sub(name)) }
    }

    fn write(&self, page: &mut Page, row: &Row, values: &ValueDiff) {
        let name = Cell::code(&row.change.name);
        let name_start = INDENT + self.kind + GAP;
        let least_room = values.least_room();

        let who_room = if row.who.width > 0 { GAP + row.who.width } else { 0 };
        let room_after = |name_width: usize| self.screen.saturating_sub(name_start + name_width + GAP + who_room);
        let name_width =
            [self.name.max(name.width), name.width].into_iter().find(|width| room_after(*width) >= least_room);

        if let Some(name_width) = name_width {
            let room = room_after(name_width);
            let aligned = (self.name + self.value).saturating_sub(name_width).min(room);
            let cell = values.cell(if aligned >= least_room { aligned } else { room });
            page.row(INDENT, &[row.kind.clone(), name, cell, row.who.clone()], &[self.kind, name_width, aligned]);
        } else {
            self.write_on_two_lines(page, row, name, values);
        }
        values.write_below(page, name_start + GAP);
    }

    /// The owner stays in its column if the name leaves room, and else follows the values.
    fn write_on_two_lines(&self, page: &mut Page, row: &Row, name: Cell, values: &ValueDiff) {
        let name_start = INDENT + self.kind + GAP;
        let indent = name_start + GAP;
        let room = self.screen.saturating_sub(indent);

        let before_who = (self.name + GAP + self.value).max(name.width);
        if name_start + before_who + GAP + row.who.width <= self.screen {
            page.row(INDENT, &[row.kind.clone(), name, row.who.clone()], &[self.kind, before_who]);
            return page.line(indent, values.cell(room));
        }

        page.row(INDENT, &[row.kind.clone(), name], &[self.kind]);
        let lines = match room.checked_sub(GAP + row.who.width).filter(|left| *left >= values.least_room()) {
            Some(left) => vec![vec![values.cell(left), row.who.clone()]],
            None => vec![vec![values.cell(room)], vec![row.who.clone()]],
        };
        for line in lines.iter().filter(|line| line.iter().any(|cell| cell.width > 0)) {
            page.row(indent, line, &[0]);
        }
    }
}
