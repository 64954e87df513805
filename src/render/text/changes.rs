//! Rows that say how a field changes, shared by `drift`, `plan` and `watch`.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::outline::outline;
use super::page::{Cell, Look, Page, Tone, cut, widths};
use super::words;
use crate::model::path::Path;
use crate::render::Privacy;

const INDENT: usize = 2;
const LEAST_VALUE_ROOM: usize = 18;

pub struct Row<'a> {
    /// Such as `changed`.
    pub verb: Cell,
    pub path: &'a Path,
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
    pub who: Cell,
    /// What follows from the change. On a terminal, rows with the same remark are listed under it.
    pub remark: &'static str,
}

impl Row<'_> {
    /// Both texts, where they are better shown as a line diff.
    fn multi_line(&self, privacy: &Privacy) -> Option<(&str, &str)> {
        let text = |value| privacy.show(self.path, value)?.as_str();
        Some((text(self.before?)?, text(self.after?)?))
            .filter(|(a, b)| a.trim_end().contains('\n') || b.trim_end().contains('\n'))
    }

    pub fn line_diff(&self, page: &mut Page, privacy: &Privacy, indent: usize) {
        if let Some((before, after)) = self.multi_line(privacy) {
            line_diff(page, indent, before, after);
        }
    }

    pub fn values(&self, look: &Look, privacy: &Privacy, room: Option<usize>) -> Cell {
        let text = |value| words::value(privacy, self.path, value);
        match (self.before.map(text), self.after.map(text), room) {
            _ if self.multi_line(privacy).is_some() => look.faint("(lines below)"),
            (Some(before), Some(after), Some(room)) if before.len() + after.len() + 4 > room => {
                // Long values, such as images, tend to differ near their ends.
                let half = room.saturating_sub(4) / 2;
                let shared = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
                let skip = shared
                    .saturating_sub(half / 3)
                    .min(before.len().max(after.len()).saturating_sub(half.saturating_sub(1)));
                let tail = |text: &str| {
                    format!("{}{}", if skip > 0 { "…" } else { "" }, text.chars().skip(skip).collect::<String>())
                };
                look.plain(format!("{} -> {}", cut(&tail(&before), half), cut(&tail(&after), half)))
            }
            (Some(before), Some(after), _) => look.plain(format!("{before} -> {after}")),
            (Some(only), None, _) | (None, Some(only), _) => look.plain(cut(&only, room.unwrap_or(usize::MAX))),
            (None, None, _) => Cell::default(),
        }
    }
}

pub fn write(page: &mut Page, privacy: &Privacy, rows: &[Row]) {
    let look = page.look;
    if let Some(width) = look.width {
        return write_fitted(page, privacy, rows, width);
    }
    let line = |row: &Row| {
        vec![
            row.verb.clone(),
            look.plain(row.path.to_string()),
            row.values(&look, privacy, None),
            row.who.clone(),
            look.faint(row.remark),
        ]
    };
    let lines: Vec<_> = rows.iter().map(line).collect();
    let widths = widths(&lines);
    for (row, line) in rows.iter().zip(&lines) {
        page.row(INDENT, line, &widths);
        row.line_diff(page, privacy, INDENT + widths[0] + 2);
    }
}

fn write_fitted(page: &mut Page, privacy: &Privacy, rows: &[Row], width: usize) {
    let look = page.look;
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in rows {
        match groups.iter_mut().find(|group| group[0].remark == row.remark) {
            Some(group) => group.push(row),
            None => groups.insert(if row.remark.is_empty() { 0 } else { groups.len() }, vec![row]),
        }
    }
    let widest =
        |widths: &mut dyn Iterator<Item = usize>, most: usize| widths.filter(|w| *w <= most).max().unwrap_or(0);
    let verb_width = widest(&mut rows.iter().map(|row| row.verb.width), width);
    let who_width = widest(&mut rows.iter().map(|row| row.who.width), width * 2 / 5);
    let below = INDENT + verb_width + 2;
    let shared_room = width.saturating_sub(below + who_width + 4);
    let path_room = shared_room.saturating_sub(LEAST_VALUE_ROOM).max(12);
    let outlines: Vec<_> =
        groups.iter().map(|group| outline(&group.iter().map(|row| row.path).collect::<Vec<_>>(), path_room)).collect();
    let paths = outlines.iter().flatten().filter(|line| line.row.is_some());
    let path_width = widest(&mut paths.map(|line| look.plain(&line.text).width), path_room);
    let value_room = shared_room.saturating_sub(path_width).max(LEAST_VALUE_ROOM);
    let value_width = widest(&mut rows.iter().map(|row| row.values(&look, privacy, Some(value_room)).width), width);
    let widths = [verb_width, path_width, value_width];
    for (group, lines) in groups.iter().zip(outlines) {
        if let Some((first, rest)) = group[0].remark.split_at_checked(1) {
            page.paragraph(0, "", Tone::Faint, &format!("{}{rest}:", first.to_uppercase()));
        }
        for line in lines {
            let Some(row) = line.row.map(|index| group[index]) else {
                page.line(below, look.faint(line.text));
                continue;
            };
            let (path, values) = (look.plain(line.text), row.values(&look, privacy, Some(value_room)));
            // Both sides of a change matter, so they get a line of their own sooner than be cut to stubs.
            let is_cramped = row.before.and(row.after).is_some()
                && row.values(&look, privacy, None).width > value_room
                && value_room < 36;
            if path.width <= path_width && row.who.width <= who_width && !is_cramped {
                page.row(INDENT, &[row.verb.clone(), path, values, row.who.clone()], &widths);
            } else {
                page.row(INDENT, &[row.verb.clone(), path], &widths);
                let rest = [row.values(&look, privacy, Some(width.saturating_sub(below + 2))), row.who.clone()];
                match page.fits(below + 2, &[rest.to_vec()]) {
                    true => page.row(below + 2, &rest, &[0]),
                    false => rest.into_iter().filter(|cell| cell.width > 0).for_each(|cell| page.line(below + 2, cell)),
                }
            }
            row.line_diff(page, privacy, below + 2);
        }
    }
}

fn line_diff(page: &mut Page, indent: usize, before: &str, after: &str) {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    for (number, hunk) in diff.grouped_ops(2).iter().enumerate() {
        if number > 0 {
            page.line(indent, page.look.faint("  ..."));
        }
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
                ChangeTag::Equal => (Tone::Faint, ' '),
            };
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            page.line(indent, page.look.cell(tone, format!("{sign} {text}")));
        }
    }
}
