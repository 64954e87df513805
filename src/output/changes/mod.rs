//! The rows that show how fields change, which `drift`, `plan` and `history` share.
//!
//! In a pipe each row is one whole line. On a terminal the rows are grouped by remark and fitted to its width.

mod list_diff;
mod policy_rule;
pub mod values;

use std::borrow::Cow;

use self::values::ValueDiff;
use super::printer::{Cell, Page, Style, widths};
use crate::model::change::Change;
use crate::redact::Redacted;

const INDENT: usize = 2;
const GAP: usize = 2;

/// One change, with what a view says about it.
pub struct Row<'a> {
    /// Such as `changed`.
    pub kind: Cell,
    pub change: &'a Redacted<Change>,
    /// Its owners or its author.
    pub who: Cell,
    /// What follows from the change. On a terminal it is the heading of all the rows that share it.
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

fn write_fitted(page: &mut Page, rows: &[Row], screen_width: usize) {
    let kind = widest(rows.iter().map(|row| row.kind.width), screen_width);
    let width_below = screen_width.saturating_sub(INDENT + kind + 2 * GAP);
    let rows: Vec<_> = rows.iter().map(|row| (row, ValueDiff::new(row.change, Some(width_below)))).collect();
    let columns = ChangeColumns::around(&rows, kind, screen_width);

    for group in by_remark(&rows) {
        if let Some((first, rest)) = group[0].0.remark.split_at_checked(1) {
            page.paragraph(0, "", Style::Detail, &format!("{}{rest}:", first.to_uppercase()));
        }
        group.iter().for_each(|(row, values)| columns.write(page, row, values));
    }
}

type RowWithValues<'a> = (&'a Row<'a>, ValueDiff);

/// Groups the rows. Those with no remark come first, so that they do not appear under another's heading.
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

/// The widths of the columns on a terminal. A row that does not fit them first leaves the alignment, and only then
/// takes two lines.
struct ChangeColumns {
    screen_width: usize,
    kind: usize,
    name: usize,
    value: usize,
}

/// The greatest of the widths that do not exceed `max`.
fn widest(widths: impl Iterator<Item = usize>, max: usize) -> usize {
    widths.filter(|width| *width <= max).max().unwrap_or(0)
}

impl ChangeColumns {
    fn around(rows: &[RowWithValues], kind: usize, screen_width: usize) -> Self {
        let who = widest(rows.iter().map(|(row, _)| row.who.width), screen_width * 2 / 5);
        let inner = screen_width.saturating_sub(INDENT + kind + who + 3 * GAP);

        let wanted = widest(rows.iter().map(|(_, values)| values.min_width()), inner / 2);
        let name = widest(rows.iter().map(|(row, _)| Cell::code(&row.change.name).width), inner.saturating_sub(wanted));
        let value = rows.iter().map(|(_, values)| values.cell(usize::MAX).width).max().unwrap_or(0);
        Self { screen_width, kind, name, value: value.min(inner.saturating_sub(name)) }
    }

    fn write(&self, page: &mut Page, row: &Row, values: &ValueDiff) {
        let name = Cell::code(&row.change.name);
        let name_start = INDENT + self.kind + GAP;
        let min_width = values.min_width();

        let who_width = if row.who.width > 0 { GAP + row.who.width } else { 0 };
        let width_after =
            |name_width: usize| self.screen_width.saturating_sub(name_start + name_width + GAP + who_width);
        let name_width =
            [self.name.max(name.width), name.width].into_iter().find(|width| width_after(*width) >= min_width);

        if let Some(name_width) = name_width {
            let available = width_after(name_width);
            let aligned = (self.name + self.value).saturating_sub(name_width).min(available);
            let cell = values.cell(if aligned >= min_width { aligned } else { available });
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
        let available = self.screen_width.saturating_sub(indent);

        let before_who = (self.name + GAP + self.value).max(name.width);
        if name_start + before_who + GAP + row.who.width <= self.screen_width {
            page.row(INDENT, &[row.kind.clone(), name, row.who.clone()], &[self.kind, before_who]);
            return page.line(indent, values.cell(available));
        }

        page.row(INDENT, &[row.kind.clone(), name], &[self.kind]);
        let lines = match available.checked_sub(GAP + row.who.width).filter(|left| *left >= values.min_width()) {
            Some(left) => vec![vec![values.cell(left), row.who.clone()]],
            None => vec![vec![values.cell(available)], vec![row.who.clone()]],
        };
        for line in lines.iter().filter(|line| line.iter().any(|cell| cell.width > 0)) {
            page.row(indent, line, &[0]);
        }
    }
}
