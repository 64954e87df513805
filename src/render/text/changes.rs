//! Rows that say how a field changes, shared by `drift`, `plan`, `history` and `watch`.

use std::borrow::Cow;

use super::contrast::contrast;
use super::{line_diff, words};
use crate::render::printer::{Cell, Label, Page, cut, widths};
use crate::report::FieldChange;

const INDENT: usize = 2;
const GAP: usize = 2;
/// With less room than this, values get a line of their own sooner than be cut to stubs.
const ROOM_FOR_ONE_VALUE: usize = 14;
const ROOM_FOR_TWO_VALUES: usize = 24;

pub struct Row<'a> {
    /// Such as `changed`.
    pub verb: Cell,
    pub field: &'a FieldChange,
    pub who: Cell,
    /// What follows from the change. On a terminal, rows with the same remark are listed under it.
    pub remark: Cow<'a, str>,
}

pub fn values(field: &FieldChange, room: Option<usize>) -> Cell {
    if line_diff::texts(field).is_some() {
        return Cell::detail("(lines below)");
    }

    let room = room.unwrap_or(usize::MAX);
    match (&field.before, &field.after) {
        (Some(before), Some(after)) => Cell::code(contrast(&words::value(before), &words::value(after), room)),
        (Some(only), None) | (None, Some(only)) => Cell::code(cut(&words::value_at(field.path.last(), only), room)),
        (None, None) => Cell::default(),
    }
}

pub fn write(page: &mut Page, rows: &[Row]) {
    match page.look.width {
        Some(width) => write_fitted(page, rows, width),
        None => write_whole(page, rows),
    }
}

fn write_whole(page: &mut Page, rows: &[Row]) {
    let mut lines = Vec::new();
    for Row { verb, field, who, remark } in rows {
        lines.push(vec![
            verb.clone(),
            Cell::code(&field.name),
            values(field, None),
            who.clone(),
            Cell::detail(&**remark),
        ]);
    }

    let widths = widths(&lines);
    for (row, line) in rows.iter().zip(&lines) {
        page.row(INDENT, line, &widths);
        line_diff::write(page, INDENT + widths[0] + GAP, row.field);
    }
}

fn write_fitted(page: &mut Page, rows: &[Row], width: usize) {
    let columns = ChangeColumns::around(rows, width);

    for group in by_remark(rows) {
        if let Some((first, rest)) = group[0].remark.split_at_checked(1) {
            page.paragraph(0, "", Label::Detail, &format!("{}{rest}:", first.to_uppercase()));
        }
        group.iter().for_each(|row| columns.write(page, row));
    }
}

/// Rows with no remark come first, so that none seems to stand under another's.
fn by_remark<'r, 'a>(rows: &'r [Row<'a>]) -> Vec<Vec<&'r Row<'a>>> {
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in rows {
        match groups.iter_mut().find(|group| group[0].remark == row.remark) {
            Some(group) => group.push(row),
            None => groups.insert(if row.remark.is_empty() { 0 } else { groups.len() }, vec![row]),
        }
    }
    groups
}

/// How the rows share a terminal's width. A row that cannot keep to the columns leaves them before it takes two lines.
struct ChangeColumns {
    screen: usize,
    verb: usize,
    name: usize,
    value: usize,
}

fn widest(widths: impl Iterator<Item = usize>, most: usize) -> usize {
    widths.filter(|width| *width <= most).max().unwrap_or(0)
}

impl ChangeColumns {
    fn around(rows: &[Row], screen: usize) -> Self {
        let verb = widest(rows.iter().map(|row| row.verb.width), screen);
        let who = widest(rows.iter().map(|row| row.who.width), screen * 2 / 5);
        let inner = screen.saturating_sub(INDENT + verb + who + 3 * GAP);

        let value_widths = || rows.iter().map(|row| values(row.field, None).width);
        let wanted = rows.iter().map(least_room).max().unwrap_or(0);
        let name = widest(rows.iter().map(|row| Cell::code(&row.field.name).width), inner.saturating_sub(wanted));
        let value = value_widths().max().unwrap_or(0).min(inner.saturating_sub(name));
        Self { screen, verb, name, value }
    }

    fn write(&self, page: &mut Page, row: &Row) {
        let name = Cell::code(&row.field.name);
        let name_start = INDENT + self.verb + GAP;

        let who_room = if row.who.width > 0 { GAP + row.who.width } else { 0 };
        let room_after = |name_width: usize| self.screen.saturating_sub(name_start + name_width + GAP + who_room);
        let name_width =
            [self.name.max(name.width), name.width].into_iter().find(|width| room_after(*width) >= least_room(row));

        if let Some(name_width) = name_width {
            let room = room_after(name_width);
            let aligned = (self.name + self.value).saturating_sub(name_width).min(room);
            let values = values(row.field, Some(if aligned >= least_room(row) { aligned } else { room }));
            page.row(INDENT, &[row.verb.clone(), name, values, row.who.clone()], &[self.verb, name_width, aligned]);
        } else {
            page.row(INDENT, &[row.verb.clone(), name], &[self.verb]);
            self.write_below(page, row, name_start + GAP, who_room);
        }
        line_diff::write(page, name_start + GAP, row.field);
    }

    fn write_below(&self, page: &mut Page, row: &Row, indent: usize, who_room: usize) {
        let room = self.screen.saturating_sub(indent);
        let cells = match room.checked_sub(who_room).filter(|left| *left >= least_room(row)) {
            Some(left) => vec![vec![values(row.field, Some(left)), row.who.clone()]],
            None => vec![vec![values(row.field, Some(room))], vec![row.who.clone()]],
        };
        cells
            .iter()
            .filter(|line| line.iter().any(|cell| cell.width > 0))
            .for_each(|line| page.row(indent, line, &[0]));
    }
}

fn least_room(row: &Row) -> usize {
    let has_two = row.field.before.is_some() && row.field.after.is_some();
    values(row.field, None).width.min(if has_two { ROOM_FOR_TWO_VALUES } else { ROOM_FOR_ONE_VALUE })
}
