//! Fits the table of fields to a terminal's width.
//!
//! Lifts the long prefixes that neighbouring paths share into headings.

use std::ops::Range;

use crate::model::path::{Element, Path, text_of};
use crate::output::printer::{Cell, Label, Page, cut};
use crate::output::shorten::shortened;

pub const HEADER: [&str; 3] = ["FIELD", "MANAGER", "VALUE"];
const GAPS: usize = 4;
const LEAST_NAME_ROOM: usize = 12;
const LEAST_VALUE_ROOM: usize = 14;

pub enum FittedLine {
    Heading(String),
    /// A name, with its indentation.
    Row(String, LooseRow),
}

/// A row before it is cut.
#[derive(Clone)]
pub struct LooseRow {
    pub owners: Cell,
    pub value: Option<String>,
    /// What a folded row says where its value does not fit.
    pub contents: Option<String>,
    /// Such as `(uncertain)`. It is never cut.
    pub mark: String,
}

fn owners_width<'r>(rows: impl IntoIterator<Item = &'r LooseRow>, screen: usize) -> usize {
    let widths = rows.into_iter().map(|row| row.owners.width);
    widths.filter(|width| *width <= screen * 2 / 5).fold(HEADER[1].len(), usize::max)
}

pub fn name_room<'r>(rows: impl IntoIterator<Item = &'r LooseRow>, screen: usize) -> usize {
    let left = screen.saturating_sub(owners_width(rows, screen) + GAPS + LEAST_VALUE_ROOM);
    left.min(screen / 2).max(LEAST_NAME_ROOM)
}

pub fn write_fitted(page: &mut Page, lines: &[FittedLine], screen: usize) {
    let named_rows =
        || lines.iter().filter_map(|line| if let FittedLine::Row(name, row) = line { Some((name, row)) } else { None });
    let rows = || named_rows().map(|(_, row)| row);

    let room = name_room(rows(), screen);
    let name_widths = named_rows().map(|(name, _)| Cell::code(name).width).filter(|width| *width <= room);
    let name_width = name_widths.fold(HEADER[0].len(), usize::max);
    let widths = [name_width, owners_width(rows(), screen)];

    page.row(0, &Cell::header(&HEADER), &widths);
    for line in lines {
        match line {
            FittedLine::Heading(text) => page.line(0, Cell::new(Label::Heading, text)),
            FittedLine::Row(name, row) => row.write(page, Cell::code(name), widths, screen),
        }
    }
}

impl LooseRow {
    /// A name that is too long for its column pushes the rest of the row along, or else stands above it.
    fn write(&self, page: &mut Page, mut name: Cell, mut widths: [usize; 2], screen: usize) {
        if name.width > widths[0] {
            let least_value = self.value(LEAST_VALUE_ROOM).width + self.mark.len();
            if name.width + self.owners.width + GAPS + least_value <= screen {
                widths = [name.width, self.owners.width];
            } else {
                page.line(0, std::mem::take(&mut name));
            }
        }

        let used = widths[0] + widths[1].max(self.owners.width) + GAPS + self.mark.len();
        let value = self.value(screen.saturating_sub(used).max(4)).and(Cell::new(Label::Warning, &self.mark));
        page.row(0, &[name, self.owners.clone(), value], &widths);
    }

    fn value(&self, room: usize) -> Cell {
        let fitting = self.value.as_ref().filter(|value| self.contents.is_none() || Cell::code(*value).width <= room);
        match (fitting, &self.contents) {
            (Some(value), _) if !value.starts_with('<') => Cell::code(shortened(value, room)),
            (Some(text), _) | (None, Some(text)) => Cell::detail(cut(text, room)),
            (None, None) => Cell::default(),
        }
    }
}

/// A prefix shorter than this, such as `.spec`, is not worth a line of its own.
const SHORTEST_HEADING: usize = 10;
/// Longer paths are hard to compare by eye, even where they fit.
const LONGEST_PATH: usize = 44;

/// A heading, or the part of a path that the headings above do not show.
pub struct OutlineLine {
    /// With its indentation.
    pub text: String,
    /// The path's index. `None` for a heading.
    pub row: Option<usize>,
}

pub fn outline(paths: &[Path], room: usize) -> Vec<OutlineLine> {
    let mut outline = Outline { paths, room: room.min(LONGEST_PATH), lines: Vec::new() };
    outline.lift(0..paths.len(), 0, Headings { depth: 0, indent: 0 });
    outline.lines
}

/// The headings above some rows.
#[derive(Clone, Copy)]
struct Headings {
    /// How many elements of each path they show.
    depth: usize,
    indent: usize,
}

impl Headings {
    fn rest_of(self, path: &Path) -> String {
        " ".repeat(self.indent) + &if self.depth == 0 { path.to_string() } else { text_of(&path[self.depth..]) }
    }
}

struct Outline<'p> {
    paths: &'p [Path],
    room: usize,
    lines: Vec<OutlineLine>,
}

impl Outline<'_> {
    /// The paths in `rows` agree on their first `shared` elements.
    fn lift(&mut self, rows: Range<usize>, shared: usize, above: Headings) {
        let paths = self.paths;
        let mut start = rows.start;
        for group in paths[rows].chunk_by(|a, b| a.get(shared).is_some() && a.get(shared) == b.get(shared)) {
            self.lift_group(start..start + group.len(), shared, above);
            start += group.len();
        }
    }

    fn lift_group(&mut self, rows: Range<usize>, shared: usize, above: Headings) {
        let group = &self.paths[rows.clone()];
        let depth = heading_depth(group, above.depth);
        let heading = text_of(&group[0][above.depth..depth]);
        let is_short = heading.len() < SHORTEST_HEADING;

        let all_fit = group.iter().all(|path| above.rest_of(path).len() <= self.room);
        if all_fit || (group.len() == 1 && is_short) || above.indent > self.room {
            let lines = rows.zip(group).map(|(row, path)| OutlineLine { text: above.rest_of(path), row: Some(row) });
            self.lines.extend(lines);
        } else if is_short {
            self.lift(rows, depth.max(shared + 1), above);
        } else {
            self.lines.push(OutlineLine { text: " ".repeat(above.indent) + &heading, row: None });
            self.lift(rows, depth, Headings { depth, indent: above.indent + 2 });
        }
    }
}

/// How far a heading over `group` can go. Each row keeps at least its last element.
fn heading_depth(group: &[Path], shown: usize) -> usize {
    let first = &group[0];
    let in_common = |path: &Path| first.iter().zip(path.iter()).take_while(|(a, b)| a == b).count();
    let depth =
        group.iter().map(|path| in_common(path).min(path.len().saturating_sub(1))).min().unwrap_or(0).max(shown);

    // An item reads better with its list's name: `.env[name="A"]`.
    let leaves_list_name = first.get(depth).is_some_and(Element::is_item)
        && depth > shown
        && text_of(&first[shown..depth - 1]).len() >= SHORTEST_HEADING;
    depth - usize::from(leaves_list_name)
}
