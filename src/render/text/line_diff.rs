//! A change to text of several lines, shown by its lines.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, DiffOp, TextDiff};

use super::contrast::Contrast;
use crate::render::printer::{Label, Line, cut};

const CONTEXT_LINES: usize = 2;
/// A line that is this many times as wide as the room loses the text that has not changed.
const MOST_ROWS_OF_A_LINE: usize = 2;

/// `None` unless both values are text, and one has several lines.
///
/// A credential that changed is marked so in the later text, and its line differs like any other.
pub fn lines(before: &Value, after: &Value, room: usize) -> Option<Vec<Line>> {
    let (before, after) = (before.as_str()?, after.as_str()?);
    if !before.trim_end().contains('\n') && !after.trim_end().contains('\n') {
        return None;
    }
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    let longest = room.saturating_mul(MOST_ROWS_OF_A_LINE);

    let mut lines = Vec::new();
    for (number, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if number > 0 {
            lines.push((Label::Detail, "  ...".into()));
        }
        for operation in hunk {
            let changes: Vec<_> = diff.iter_changes(operation).collect();
            let texts: Vec<_> =
                changes.iter().map(|one| one.value().strip_suffix('\n').unwrap_or(one.value())).collect();

            for (change, text) in changes.iter().zip(without_shared_text(operation, &texts, longest)) {
                lines.push(match change.tag() {
                    ChangeTag::Delete => (Label::Removed, format!("- {text}")),
                    ChangeTag::Insert => (Label::Added, format!("+ {text}")),
                    ChangeTag::Equal => (Label::Detail, format!("  {}", cut(&text, longest))),
                });

                // Two lines that differ only in this would look alike.
                if change.missing_newline() && before.ends_with('\n') != after.ends_with('\n') {
                    lines.push((Label::Detail, "  (no newline at the end)".into()));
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
