//! A change to text of several lines, shown by its lines.

use std::time::Duration;

use similar::{Change, ChangeTag, DiffOp, TextDiff};

use crate::render::printer::{Cell, Label, Page};
use crate::report::FieldChange;

const CONTEXT_LINES: usize = 2;

/// Both texts, where they are better shown this way.
pub fn texts(field: &FieldChange) -> Option<(&str, &str)> {
    let before = field.before.as_ref()?.value()?.as_str()?;
    let after = field.after.as_ref()?.value()?.as_str()?;
    (before.trim_end().contains('\n') || after.trim_end().contains('\n')).then_some((before, after))
}

/// The changed lines with their context, each with its sign: `-`, `+` or a space. Empty where [`texts`] is `None`.
///
/// A credential that changed is marked so in the later text, and its line differs like any other.
pub fn hunks(field: &FieldChange) -> Vec<Vec<(char, &str)>> {
    let Some((before, after)) = texts(field) else { return Vec::new() };
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);

    let lines_of = |hunk: &Vec<DiffOp>| hunk.iter().flat_map(|part| diff.iter_changes(part)).map(signed).collect();
    diff.grouped_ops(CONTEXT_LINES).iter().map(lines_of).collect()
}

fn signed(change: Change<&str>) -> (char, &str) {
    let sign = match change.tag() {
        ChangeTag::Delete => '-',
        ChangeTag::Insert => '+',
        ChangeTag::Equal => ' ',
    };
    (sign, change.value().strip_suffix('\n').unwrap_or(change.value()))
}

pub fn write(page: &mut Page, indent: usize, field: &FieldChange) {
    for (number, hunk) in hunks(field).into_iter().enumerate() {
        if number > 0 {
            page.line(indent, Cell::detail("  ..."));
        }
        for (sign, line) in hunk {
            let label = match sign {
                '-' => Label::Removed,
                '+' => Label::Added,
                _ => Label::Detail,
            };
            page.line(indent, Cell::new(label, format!("{sign} {line}")));
        }
    }
}
