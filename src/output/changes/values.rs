//! Shows the two values of a change: in the change's row if what differs fits there, and otherwise in lines below it.
//! Lists and maps are compared item by item, and text of several lines line by line.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, DiffOp, TextDiff};
use unicode_width::UnicodeWidthStr;

use super::list_diff::{self, ItemChange, ItemEdit};
use crate::model::change::Change;
use crate::model::problem::counted;
use crate::output::escape::escape;
use crate::output::flow;
use crate::output::printer::{Cell, Line, Page, Style, truncate, wrap_value};
use crate::output::shorten::{TextPair, is_image, shortened, with_short_digest};
use crate::redact::Redacted;

/// With less width than this, a value moves to a line of its own instead of being cut.
const MIN_VALUE_WIDTH: usize = 14;
/// On a narrower screen, lines overflow.
const MIN_LINE_WIDTH: usize = 30;
/// An item or a value that takes more lines loses its middle.
const MAX_ITEM_LINES: usize = 20;
const MAX_TEXT_LINES: usize = 4;
/// Up to this width, a list whose order alone has changed is easiest to read whole.
const SHORT_PAIR: usize = 50;
const LINES_BELOW: &str = "(lines below)";

/// The values of one change, laid out for a given width.
pub struct ValueDiff {
    in_row: RowValue,
    pub below: Vec<Line>,
}

/// What stands in the row itself.
enum RowValue {
    /// Says what is below.
    Summary(String),
    /// Cut if it must be.
    Single(String),
    /// Never cut.
    Whole(String),
    /// A prefix and two values, which are cut only in what they share.
    Pair(String, TextPair),
}

impl ValueDiff {
    /// `width` is the width of a line below the row, which the values may also move to. `None` has no limit.
    pub fn new(change: &Redacted<Change>, width: Option<usize>) -> Self {
        let width = width.map_or(usize::MAX, |width| width.max(MIN_LINE_WIDTH));
        match sides(change) {
            (Some(before), Some(after)) => match before.value().zip(after.value()) {
                Some((before, after)) => Self::of_two(before, after, width),
                None => Self::of_texts("", &flow::redacted(before), &flow::later_value(change, after), width),
            },
            (Some(only), None) | (None, Some(only)) => Self::of_one(change, only, width),
            (None, None) => Self::in_row(RowValue::Whole(String::new())),
        }
    }

    /// A line for each item that came, went or changed. Empty unless the field is a list or a map on both sides.
    pub fn item_lines(change: &Redacted<Change>, width: Option<usize>) -> Vec<Line> {
        let width = width.map_or(usize::MAX, |width| width.max(MIN_LINE_WIDTH));
        let (before, after) = sides(change);
        let (Some(before), Some(after)) = (before.and_then(Redacted::value), after.and_then(Redacted::value)) else {
            return Vec::new();
        };
        list_diff::changes(before, after).iter().flat_map(|change| lines_of_item(change, width)).collect()
    }

    pub fn cell(&self, width: usize) -> Cell {
        match &self.in_row {
            RowValue::Summary(text) => Cell::detail(text),
            RowValue::Single(text) => Cell::code(shortened(text, width)),
            RowValue::Whole(text) => Cell::code(text),
            RowValue::Pair(prefix, pair) => {
                Cell::code(format!("{prefix}{}", pair.within(width.saturating_sub(prefix.width()))))
            }
        }
    }

    /// The least width at which the cell is still useful.
    pub fn min_width(&self) -> usize {
        match &self.in_row {
            RowValue::Single(text) if is_image(text) => {
                with_short_digest(text.rsplit('/').next().unwrap_or(text)).width() + "…/".width()
            }
            RowValue::Single(text) => escape(text).width().min(MIN_VALUE_WIDTH),
            RowValue::Pair(prefix, pair) => prefix.width() + pair.min_width(),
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

    fn of_one(change: &Redacted<Change>, only: &Redacted<Value>, width: usize) -> Self {
        let text = flow::redacted_at(change.path.last(), only);
        let fits = escape(&text).width() <= width;

        let (items, noun) = match only.value() {
            Some(Value::Array(_) | Value::Object(_)) if fits => return Self::in_row(RowValue::Whole(text)),
            Some(Value::Array(list)) => (list_diff::item_texts(list), "item"),
            Some(Value::Object(fields)) => {
                let field =
                    |(name, value): (&String, _)| format!("{}: {}", flow::key(name), flow::value_or_placeholder(value));
                // The row's name has the item's key already.
                let is_key = |name: &str| change.path.last().is_some_and(|step| step.has_key_field(name));
                (fields.iter().filter(|(name, _)| !is_key(name)).map(field).collect(), "field")
            }
            _ => return Self::in_row(RowValue::Single(text)),
        };
        let lines = items.iter().flat_map(|item| wrapped(Style::Code, item, width, MAX_ITEM_LINES));
        Self::below(format!("({})", counted(items.len(), noun)), lines.collect())
    }

    fn of_two(before: &Value, after: &Value, width: usize) -> Self {
        if let Some(lines) = line_diff(before, after, width) {
            return Self::below(LINES_BELOW, lines);
        }

        let changes = list_diff::changes(before, after);
        let [old, new] = [before, after].map(flow::value_or_placeholder);
        let is_only_reordered = changes.iter().all(|change| matches!(change.edit, ItemEdit::Moved { .. }));
        if changes.is_empty() || (is_only_reordered && old.len() + new.len() <= SHORT_PAIR) {
            return Self::of_texts("", &old, &new, width);
        }

        if let [only] = &changes[..] {
            let values = Self::of_item(only, &prefix_in_row(only), width);
            if values.below.is_empty() {
                return values;
            }
        }
        Self::below(edit_counts(&changes), changes.iter().flat_map(|change| lines_of_item(change, width)).collect())
    }

    fn of_texts(prefix: &str, before: &str, after: &str, width: usize) -> Self {
        let pair = TextPair::new(before, after);
        if prefix.width() + pair.min_width() <= width {
            return Self::in_row(RowValue::Pair(prefix.into(), pair));
        }

        let mut lines = Vec::new();
        for place in pair.by_place() {
            if place.min_width() <= width {
                lines.push((Style::Changed, place.within(width)));
            } else {
                let [before, after] = place.sides(width / 2);
                lines.extend(wrapped(Style::Removed, &format!("- {before}"), width, MAX_TEXT_LINES));
                lines.extend(wrapped(Style::Added, &format!("+ {after}"), width, MAX_TEXT_LINES));
            }
        }
        Self::below(LINES_BELOW, lines)
    }

    fn of_item(change: &ItemChange, prefix: &str, width: usize) -> Self {
        let text = match &change.edit {
            ItemEdit::Added(item) | ItemEdit::Removed(item) => format!("{prefix}{item}"),
            ItemEdit::Moved { item, position } => format!("{prefix}{item} to position {position}"),
            ItemEdit::Changed(before, after) => {
                return match line_diff(before, after, width) {
                    Some(lines) => Self::below(LINES_BELOW, lines),
                    None => Self::of_texts(prefix, &list_diff::word(before), &list_diff::word(after), width),
                };
            }
        };

        if escape(&text).width() <= width {
            Self::in_row(RowValue::Whole(text))
        } else {
            Self::below(LINES_BELOW, wrapped(style_and_word(&change.edit).0, &text, width, MAX_ITEM_LINES))
        }
    }
}

/// The values to compare, which are the normalised ones if there are any.
fn sides(change: &Redacted<Change>) -> (Option<&Redacted<Value>>, Option<&Redacted<Value>>) {
    match &change.normalised {
        Some([before, after]) => (Some(before), Some(after)),
        None => (change.before.as_ref(), change.after.as_ref()),
    }
}

fn lines_of_item(change: &ItemChange, width: usize) -> Vec<Line> {
    let (style, _) = style_and_word(&change.edit);
    let prefix = prefix(change);
    let values = ValueDiff::of_item(change, &prefix, width);
    if values.below.is_empty() {
        return vec![(style, values.cell(width).text())];
    }
    if !matches!(change.edit, ItemEdit::Changed(..)) {
        return values.below;
    }

    // The lines of the two values stand under their place.
    let mut lines = wrapped(style, prefix.trim_end(), width, MAX_TEXT_LINES);
    let inner = ValueDiff::of_item(change, &prefix, width - 2).below;
    lines.extend(inner.into_iter().map(|(style, line)| (style, format!("  {line}"))));
    lines
}

fn style_and_word(edit: &ItemEdit) -> (Style, &'static str) {
    match edit {
        ItemEdit::Added(_) => (Style::Added, "added"),
        ItemEdit::Removed(_) => (Style::Removed, "removed"),
        ItemEdit::Changed(..) => (Style::Changed, "changed"),
        ItemEdit::Moved { .. } => (Style::Changed, "moved"),
    }
}

/// Such as `changed [gpu].effect: `.
fn prefix(ItemChange { place, edit }: &ItemChange) -> String {
    let (_, verb) = style_and_word(edit);
    if place.is_empty() { format!("{verb} ") } else { format!("{verb} {}: ", escape(place)) }
}

/// The same without `changed`, which the row's arrow already says.
fn prefix_in_row(change: &ItemChange) -> String {
    let prefix = prefix(change);
    prefix.strip_prefix("changed ").unwrap_or(&prefix).into()
}

/// Such as `(2 added, 1 removed)`.
fn edit_counts(changes: &[ItemChange]) -> String {
    let counts = ["added", "removed", "changed", "moved"].into_iter().filter_map(|name| {
        let count = changes.iter().filter(|change| style_and_word(&change.edit).1 == name).count();
        (count > 0).then(|| format!("{count} {name}"))
    });
    format!("({})", counts.collect::<Vec<_>>().join(", "))
}

/// Wraps the text, and drops its middle if it takes more than `max_lines`.
fn wrapped(style: Style, text: &str, width: usize, max_lines: usize) -> Vec<Line> {
    let mut lines = wrap_value(&escape(text), width);
    if lines.len() > max_lines + 1 {
        let middle = max_lines / 2..lines.len() - max_lines / 2;
        let notice = format!("  … {} (-o wide prints all) …", counted(middle.len(), "more line"));
        lines.splice(middle, [notice]);
    }
    lines.into_iter().map(|line| (style, line)).collect()
}

const CONTEXT_LINES: usize = 2;
/// A line that is this many times as wide as the screen loses the text that has not changed.
const MAX_ROWS_PER_LINE: usize = 2;

/// A unified diff. `None` unless both values are text, and one has several lines. A changed credential has another
/// placeholder in the later text, so its line differs too.
fn line_diff(before: &Value, after: &Value, width: usize) -> Option<Vec<Line>> {
    let (before, after) = (before.as_str()?, after.as_str()?);
    if !before.trim_end().contains('\n') && !after.trim_end().contains('\n') {
        return None;
    }
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    let longest = width.saturating_mul(MAX_ROWS_PER_LINE);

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
            [lines[old], lines[new]] = TextPair::new(texts[old], texts[new]).sides(longest / 4);
        }
    }
    lines
}
