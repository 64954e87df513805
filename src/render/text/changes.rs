//! Rows that say how a field changes, shared by `drift`, `plan` and `watch`.

use super::outline::{OutlineLine, outline};
use super::{line_diff, words};
use crate::render::printer::{Cell, Label, Page, cut, widths};
use crate::report::FieldChange;

const INDENT: usize = 2;
const LEAST_PATH_ROOM: usize = 12;
const LEAST_VALUE_ROOM: usize = 18;
/// With less room than this, two values get a line of their own sooner than be cut to stubs.
const ROOM_FOR_TWO_VALUES: usize = 36;

pub struct Row<'a> {
    /// Such as `changed`.
    pub verb: Cell,
    pub field: &'a FieldChange,
    pub who: Cell,
    /// What follows from the change. On a terminal, rows with the same remark are listed under it.
    pub remark: &'a str,
}

pub fn values(field: &FieldChange, room: Option<usize>) -> Cell {
    if line_diff::texts(field).is_some() {
        return Cell::detail("(lines below)");
    }

    let room = room.unwrap_or(usize::MAX);
    match (field.before.as_ref().map(words::value), field.after.as_ref().map(words::value)) {
        (Some(before), Some(after)) => Cell::plain(both_values(&before, &after, room)),
        (Some(only), None) | (None, Some(only)) => Cell::plain(cut(&only, room)),
        (None, None) => Cell::default(),
    }
}

/// Long values, such as images, tend to differ near their ends, so what they share is cut first.
fn both_values(before: &str, after: &str, room: usize) -> String {
    if before.len() + after.len() + 4 <= room {
        return format!("{before} -> {after}");
    }
    let half = room.saturating_sub(4) / 2;
    let shared = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
    let excess = before.len().max(after.len()).saturating_sub(half.saturating_sub(1));
    let skipped = shared.saturating_sub(half / 3).min(excess);

    let ellipsis = if skipped > 0 { "…" } else { "" };
    let [before, after] =
        [before, after].map(|text| ellipsis.chars().chain(text.chars().skip(skipped)).collect::<String>());
    format!("{} -> {}", cut(&before, half), cut(&after, half))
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
        let path = Cell::plain(field.path.to_string());
        lines.push(vec![verb.clone(), path, values(field, None), who.clone(), Cell::detail(*remark)]);
    }

    let widths = widths(&lines);
    for (row, line) in rows.iter().zip(&lines) {
        page.row(INDENT, line, &widths);
        line_diff::write(page, INDENT + widths[0] + 2, row.field);
    }
}

fn write_fitted(page: &mut Page, rows: &[Row], width: usize) {
    let groups = by_remark(rows);
    let mut columns = ChangeColumns::around(rows, width);

    let paths_of = |group: &Vec<&Row>| group.iter().map(|row| &row.field.path).cloned().collect::<Vec<_>>();
    let outlines: Vec<_> = groups.iter().map(|group| outline(&paths_of(group), columns.path_room())).collect();
    columns.fit(rows, outlines.iter().flatten());

    for (group, lines) in groups.iter().zip(outlines) {
        if let Some((first, rest)) = group[0].remark.split_at_checked(1) {
            page.paragraph(0, "", Label::Detail, &format!("{}{rest}:", first.to_uppercase()));
        }
        for line in lines {
            match line.row {
                Some(index) => columns.write(page, group[index], Cell::plain(line.text)),
                None => page.line(columns.path_start(), Cell::detail(line.text)),
            }
        }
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

/// How the rows share a terminal's width.
#[derive(Default)]
struct ChangeColumns {
    screen: usize,
    verb: usize,
    path: usize,
    value: usize,
    value_room: usize,
    who: usize,
}

fn widest(widths: impl Iterator<Item = usize>, most: usize) -> usize {
    widths.filter(|width| *width <= most).max().unwrap_or(0)
}

impl ChangeColumns {
    /// The outer columns, which are never cut.
    fn around(rows: &[Row], screen: usize) -> Self {
        let verb = widest(rows.iter().map(|row| row.verb.width), screen);
        let who = widest(rows.iter().map(|row| row.who.width), screen * 2 / 5);
        Self { screen, verb, who, ..Self::default() }
    }

    fn path_start(&self) -> usize {
        INDENT + self.verb + 2
    }

    fn inner_room(&self) -> usize {
        self.screen.saturating_sub(self.path_start() + self.who + 4)
    }

    fn path_room(&self) -> usize {
        self.inner_room().saturating_sub(LEAST_VALUE_ROOM).max(LEAST_PATH_ROOM)
    }

    fn fit<'l>(&mut self, rows: &[Row], lines: impl Iterator<Item = &'l OutlineLine>) {
        let paths = lines.filter(|line| line.row.is_some()).map(|line| Cell::plain(&line.text).width);
        self.path = widest(paths, self.path_room());

        self.value_room = self.inner_room().saturating_sub(self.path).max(LEAST_VALUE_ROOM);
        self.value = widest(rows.iter().map(|row| values(row.field, Some(self.value_room)).width), self.screen);
    }

    fn write(&self, page: &mut Page, row: &Row, path: Cell) {
        let widths = [self.verb, self.path, self.value];
        let below = self.path_start() + 2;

        if self.fits_one_line(row, &path) {
            page.row(
                INDENT,
                &[row.verb.clone(), path, values(row.field, Some(self.value_room)), row.who.clone()],
                &widths,
            );
        } else {
            page.row(INDENT, &[row.verb.clone(), path], &widths);
            let rest = [values(row.field, Some(self.screen.saturating_sub(below))), row.who.clone()];
            if page.fits(below, &[rest.to_vec()]) {
                page.row(below, &rest, &[0]);
            } else {
                rest.into_iter().filter(|cell| cell.width > 0).for_each(|cell| page.line(below, cell));
            }
        }
        line_diff::write(page, below, row.field);
    }

    fn fits_one_line(&self, row: &Row, path: &Cell) -> bool {
        let has_two_values = row.field.before.is_some() && row.field.after.is_some();
        let is_cut = values(row.field, None).width > self.value_room;
        let is_cramped = has_two_values && is_cut && self.value_room < ROOM_FOR_TWO_VALUES;

        path.width <= self.path && row.who.width <= self.who && !is_cramped
    }
}
