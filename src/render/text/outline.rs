//! Lifts the long prefixes that neighbouring paths share into headings.

use crate::model::path::{Element, Path, text_of};

/// A prefix shorter than this, such as `.spec`, is not worth a line of its own.
const SHORTEST_HEADING: usize = 10;
/// Longer paths are hard to compare by eye, even where they fit.
const LONGEST_PATH: usize = 44;

/// A heading, or the part of a path that the headings above do not show.
pub struct Line {
    /// With its indentation.
    pub text: String,
    /// The path's index. `None` for a heading.
    pub row: Option<usize>,
}

pub fn outline(paths: &[&Path], room: usize) -> Vec<Line> {
    let rows: Vec<_> = paths.iter().copied().enumerate().collect();
    let mut lines = Vec::new();
    lift(&rows, 0, 0, 0, room.min(LONGEST_PATH), &mut lines);
    lines
}

/// `rows` agree on their first `shared` elements, of which headings already show the first `shown`.
fn lift(rows: &[(usize, &Path)], shown: usize, shared: usize, indent: usize, room: usize, lines: &mut Vec<Line>) {
    let rest = |path: &Path| " ".repeat(indent) + &if shown == 0 { path.to_string() } else { text_of(&path[shown..]) };
    for group in rows.chunk_by(|a, b| a.1.get(shared).is_some() && a.1.get(shared) == b.1.get(shared)) {
        let first = group[0].1;
        let in_common = |path: &Path| {
            first.iter().zip(path.iter()).take_while(|(a, b)| a == b).count().min(path.len().saturating_sub(1))
        };
        let common = group.iter().map(|(_, path)| in_common(path)).min().unwrap_or(0).max(shown);
        // An item reads better with its list's name: `.env[name="A"]`.
        let keeps_list_name = first.get(common).is_some_and(Element::is_item)
            && common > shown
            && text_of(&first[shown..common - 1]).len() >= SHORTEST_HEADING;
        let common = common - usize::from(keeps_list_name);
        let heading = text_of(&first[shown..common]);
        let is_short = heading.len() < SHORTEST_HEADING;
        if group.iter().all(|(_, path)| rest(path).len() <= room) || (group.len() == 1 && is_short) || indent > room {
            lines.extend(group.iter().map(|&(row, path)| Line { text: rest(path), row: Some(row) }));
        } else if is_short {
            lift(group, shown, common.max(shared + 1), indent, room, lines);
        } else {
            lines.push(Line { text: " ".repeat(indent) + &heading, row: None });
            lift(group, common, common, indent + 2, room, lines);
        }
    }
}
