//! How a change's values are shown: in its row if what differs fits there, and otherwise in lines below it.
//!
//! A change to text of several lines, shown by its lines.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, DiffOp, TextDiff};
use unicode_width::UnicodeWidthStr;

use super::list_diff::{self, ItemChange, ItemEdit};
use crate::model::change::Change;
use crate::model::problem::counted;
use crate::output::escape::escape;
use crate::output::flow;
use crate::output::printer::{Cell, Line, Page, Style, fold, truncate};
use crate::output::shorten::{Contrast, is_image, shortened, with_short_digest};
use crate::redact::Redacted;

/// With less room than this, one value gets a line of its own sooner than be cut to a stub.
const ROOM_FOR_ONE_VALUE: usize = 14;
/// On a narrower screen, lines overflow.
const LEAST_LINE_ROOM: usize = 30;
/// An item or a value that takes more lines loses its middle.
const MOST_LINES_OF_AN_ITEM: usize = 20;
const MOST_LINES_OF_A_TEXT: usize = 4;
/// Up to this width, a list whose order alone has changed is easiest to read whole.
const SHORT_PAIR: usize = 50;
const LINES_BELOW: &str = "(lines below)";

pub struct ValueDiff {
    in_row: RowValue,
    pub below: Vec<Line>,
}

enum RowValue {
    /// Says what is below.
    Summary(String),
    /// Cut if it must be.
    Single(String),
    /// Never cut.
    Whole(String),
    /// Cut in what the two share. The text stands before them.
    Pair(String, Contrast),
}

impl ValueDiff {
    /// `room` is the width of a line below the row, which the values may also move to. `None` has no limit.
    pub fn new(field: &Redacted<Change>, room: Option<usize>) -> Self {
        let room = room.map_or(usize::MAX, |room| room.max(LEAST_LINE_ROOM));
        match sides(field) {
            (Some(before), Some(after)) => match before.value().zip(after.value()) {
                Some((before, after)) => Self::of_two(before, after, room),
                None => Self::of_texts("", &flow::redacted(before), &flow::redacted(after), room),
            },
            (Some(only), None) | (None, Some(only)) => Self::of_one(field, only, room),
            (None, None) => Self::in_row(RowValue::Whole(String::new())),
        }
    }

    /// A line for each item that came, went or changed. Empty unless the field is a list or a map on both sides.
    pub fn item_lines(field: &Redacted<Change>, room: Option<usize>) -> Vec<Line> {
        let room = room.map_or(usize::MAX, |room| room.max(LEAST_LINE_ROOM));
        let (before, after) = sides(field);
        let (Some(before), Some(after)) = (before.and_then(Redacted::value), after.and_then(Redacted::value)) else {
            return Vec::new();
        };
        list_diff::changes(before, after).iter().flat_map(|change| lines_of_item(change, room)).collect()
    }

    pub fn cell(&self, room: usize) -> Cell {
        match &self.in_row {
            RowValue::Summary(text) => Cell::detail(text),
            RowValue::Single(text) => Cell::code(shortened(text, room)),
            RowValue::Whole(text) => Cell::code(text),
            RowValue::Pair(lead, pair) => {
                Cell::code(format!("{lead}{}", pair.within(room.saturating_sub(lead.width()))))
            }
        }
    }

    pub fn least_room(&self) -> usize {
        match &self.in_row {
            RowValue::Single(text) if is_image(text) => {
                with_short_digest(text.rsplit('/').next().unwrap_or(text)).width() + "…/".width()
            }
            RowValue::Single(text) => escape(text).width().min(ROOM_FOR_ONE_VALUE),
            RowValue::Pair(lead, pair) => lead.width() + pair.least_width(),
            RowValue::Summary(text) | RowValue::Whole(text) => escape(text).width(),
        }
    }

    pub fn write_below(&self, page: &mut Page, indent: usize) {
        self.below.iter().for_each(|(style, line)| page.line(indent, Cell::new(*style, line)));
    }

    fn in_row(in_row: RowValue) -> Self {
        Self { in_row, below: Vec::new() }
    }

    fn below(summary: impl Into<String>, below: Vec<Line>) -> Self {
        Self { in_row: RowValue::Summary(summary.into()), below }
    }

    fn of_one(field: &Redacted<Change>, only: &Redacted<Value>, room: usize) -> Self {
        let text = flow::redacted_at(field.path.last(), only);
        let fits = escape(&text).width() <= room;

        let (items, noun) = match only.value() {
            Some(Value::Array(_) | Value::Object(_)) if fits => return Self::in_row(RowValue::Whole(text)),
            Some(Value::Array(list)) => (list_diff::item_texts(list), "item"),
            Some(Value::Object(fields)) => {
                let field =
                    |(name, value): (&String, _)| format!("{}: {}", flow::key(name), flow::value_or_placeholder(value));
                (fields.iter().map(field).collect(), "field")
            }
            _ => return Self::in_row(RowValue::Single(text)),
        };
        let lines = items.iter().flat_map(|item| folded(Style::Code, item, room, MOST_LINES_OF_AN_ITEM));
        Self::below(format!("({})", counted(items.len(), noun)), lines.collect())
    }

    fn of_two(before: &Value, after: &Value, room: usize) -> Self {
        if let Some(lines) = lines(before, after, room) {
            return Self::below(LINES_BELOW, lines);
        }

        let changes = list_diff::changes(before, after);
        let [old, new] = [before, after].map(flow::value_or_placeholder);
        let is_only_reordered = changes.iter().all(|change| matches!(change.edit, ItemEdit::Moved { .. }));
        if changes.is_empty() || (is_only_reordered && old.len() + new.len() <= SHORT_PAIR) {
            return Self::of_texts("", &old, &new, room);
        }

        if let [only] = &changes[..] {
            let values = Self::of_item(only, &lead_in_row(only), room);
            if values.below.is_empty() {
                return values;
            }
        }
        Self::below(tally(&changes), changes.iter().flat_map(|change| lines_of_item(change, room)).collect())
    }

    fn of_texts(lead: &str, before: &str, after: &str, room: usize) -> Self {
        let pair = Contrast::new(before, after);
        if lead.width() + pair.least_width() <= room {
            return Self::in_row(RowValue::Pair(lead.into(), pair));
        }

        let mut lines = Vec::new();
        for place in pair.by_place() {
            if place.least_width() <= room {
                lines.push((Style::Changed, place.within(room)));
            } else {
                let [before, after] = place.sides(room / 2);
                lines.extend(folded(Style::Removed, &format!("- {before}"), room, MOST_LINES_OF_A_TEXT));
                lines.extend(folded(Style::Added, &format!("+ {after}"), room, MOST_LINES_OF_A_TEXT));
            }
        }
        Self::below(LINES_BELOW, lines)
    }

    fn of_item(change: &ItemChange, lead: &str, room: usize) -> Self {
        let text = match &change.edit {
            ItemEdit::Added(item) | ItemEdit::Removed(item) => format!("{lead}{item}"),
            ItemEdit::Moved { item, position } => format!("{lead}{item} to position {position}"),
            ItemEdit::Changed(before, after) => {
                return match lines(before, after, room) {
                    Some(lines) => Self::below(LINES_BELOW, lines),
                    None => Self::of_texts(lead, &list_diff::word(before), &list_diff::word(after), room),
                };
            }
        };

        if escape(&text).width() <= room {
            Self::in_row(RowValue::Whole(text))
        } else {
            Self::below(LINES_BELOW, folded(verb(&change.edit).0, &text, room, MOST_LINES_OF_AN_ITEM))
        }
    }
}

fn sides(field: &Redacted<Change>) -> (Option<&Redacted<Value>>, Option<&Redacted<Value>>) {
    match &field.normalised {
        Some([before, after]) => (Some(before), Some(after)),
        None => (field.before.as_ref(), field.after.as_ref()),
    }
}

fn lines_of_item(change: &ItemChange, room: usize) -> Vec<Line> {
    let (style, _) = verb(&change.edit);
    let lead = lead(change);
    let values = ValueDiff::of_item(change, &lead, room);
    if values.below.is_empty() {
        return vec![(style, values.cell(room).text())];
    }
    if !matches!(change.edit, ItemEdit::Changed(..)) {
        return values.below;
    }

    // The lines of the two values stand under their place.
    let mut lines = folded(style, lead.trim_end(), room, MOST_LINES_OF_A_TEXT);
    let inner = ValueDiff::of_item(change, &lead, room - 2).below;
    lines.extend(inner.into_iter().map(|(style, line)| (style, format!("  {line}"))));
    lines
}

fn verb(edit: &ItemEdit) -> (Style, &'static str) {
    match edit {
        ItemEdit::Added(_) => (Style::Added, "added"),
        ItemEdit::Removed(_) => (Style::Removed, "removed"),
        ItemEdit::Changed(..) => (Style::Changed, "changed"),
        ItemEdit::Moved { .. } => (Style::Changed, "moved"),
    }
}

/// Such as `changed [gpu].effect: `.
fn lead(ItemChange { place, edit }: &ItemChange) -> String {
    let (_, verb) = verb(edit);
    if place.is_empty() { format!("{verb} ") } else { format!("{verb} {}: ", escape(place)) }
}

/// A row's arrow says that something has changed.
fn lead_in_row(change: &ItemChange) -> String {
    let lead = lead(change);
    lead.strip_prefix("changed ").unwrap_or(&lead).into()
}

/// Such as `(2 added, 1 removed)`.
fn tally(changes: &[ItemChange]) -> String {
    let counts = ["added", "removed", "changed", "moved"].into_iter().filter_map(|name| {
        let count = changes.iter().filter(|change| verb(&change.edit).1 == name).count();
        (count > 0).then(|| format!("{count} {name}"))
    });
    format!("({})", counts.collect::<Vec<_>>().join(", "))
}

fn folded(style: Style, text: &str, room: usize, most_lines: usize) -> Vec<Line> {
    let mut lines = fold(&escape(text), room);
    if lines.len() > most_lines + 1 {
        let middle = most_lines / 2..lines.len() - most_lines / 2;
        let notice = format!("  … {} (-o wide prints all) …", counted(middle.len(), "more line"));
        lines.splice(middle, [notice]);
    }
    lines.into_iter().map(|line| (style, line)).collect()
}

const CONTEXT_LINES: usize = 2;
/// A line that is this many times as wide as the room loses the text that has not changed.
const MOST_ROWS_OF_A_LINE: usize = 2;

/// `None` unless both values are text, and one has several lines.
///
/// A credential that changed is marked so in the later text, and its line differs like any other.
fn lines(before: &Value, after: &Value, room: usize) -> Option<Vec<Line>> {
    let (before, after) = (before.as_str()?, after.as_str()?);
    if !before.trim_end().contains('\n') && !after.trim_end().contains('\n') {
        return None;
    }
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    let longest = room.saturating_mul(MOST_ROWS_OF_A_LINE);

    let mut lines = Vec::new();
    for (number, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if number > 0 {
            lines.push((Style::Detail, "  ...".into()));
        }
        for operation in hunk {
            let changes: Vec<_> = diff.iter_changes(operation).collect();
            let texts: Vec<_> =
                changes.iter().map(|one| one.value().strip_suffix('\n').unwrap_or(one.value())).collect();

            for (change, text) in changes.iter().zip(without_shared_text(operation, &texts, longest)) {
                lines.push(match change.tag() {
                    ChangeTag::Delete => (Style::Removed, format!("- {text}")),
                    ChangeTag::Insert => (Style::Added, format!("+ {text}")),
                    ChangeTag::Equal => (Style::Detail, format!("  {}", truncate(&text, longest))),
                });

                // Two lines that differ only in this would look alike.
                if change.missing_newline() && before.ends_with('\n') != after.ends_with('\n') {
                    lines.push((Style::Detail, "  (no newline at the end)".into()));
                }
            }
        }
    }
    Some(lines)
}

/// Where lines were replaced one for one, a long pair keeps only what is near its difference.
fn without_shared_text(operation: &DiffOp, texts: &[&str], longest: usize) -> Vec<String> {
    let mut lines: Vec<_> = texts.iter().map(|text| text.to_string()).collect();
    if let DiffOp::Replace { old_len, new_len, .. } = *operation
        && old_len == new_len
    {
        for old in (0..old_len).filter(|old| texts[*old].len() > longest) {
            let new = old + old_len;
            [lines[old], lines[new]] = Contrast::new(texts[old], texts[new]).sides(longest / 4);
        }
    }
    lines
}
