//! A change to text of several lines, shown by its lines.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::render::printer::{Cell, Label, Page};
use crate::report::FieldChange;

const CONTEXT_LINES: usize = 2;

/// Both texts, where they are better shown this way.
pub fn texts(field: &FieldChange) -> Option<(&str, &str)> {
    let before = field.before.as_ref()?.value()?.as_str()?;
    let after = field.after.as_ref()?.value()?.as_str()?;
    (before.trim_end().contains('\n') || after.trim_end().contains('\n')).then_some((before, after))
}

pub fn write(page: &mut Page, indent: usize, field: &FieldChange) {
    lines(field).into_iter().for_each(|(label, line)| page.line(indent, Cell::new(label, line)));
}

/// A credential that changed is marked so in the later text, and its line differs like any other.
pub fn lines(field: &FieldChange) -> Vec<(Label, String)> {
    let Some((before, after)) = texts(field) else { return Vec::new() };
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);

    let mut lines = Vec::new();
    for (number, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if number > 0 {
            lines.push((Label::Detail, "  ...".into()));
        }
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let (label, sign) = match change.tag() {
                ChangeTag::Delete => (Label::Removed, '-'),
                ChangeTag::Insert => (Label::Added, '+'),
                ChangeTag::Equal => (Label::Detail, ' '),
            };
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            lines.push((label, format!("{sign} {text}")));

            // Two lines that differ only in this would look alike.
            if change.missing_newline() && before.ends_with('\n') != after.ends_with('\n') {
                lines.push((Label::Detail, "  (no newline at the end)".into()));
            }
        }
    }
    lines
}
