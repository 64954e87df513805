//! Fits the table of fields to a terminal's width. Long prefixes that neighbouring paths share become headings, and
//! values are cut.

use std::ops::Range;

use crate::model::path::{Element, Path, text_of};
use crate::output::printer::{Cell, Page, Style, truncate};
use crate::output::shorten::shortened;

pub const HEADER: [&str; 3] = ["FIELD", "MANAGER", "VALUE"];
const COLUMN_GAPS: usize = 4;
const MIN_NAME_WIDTH: usize = 12;
const MIN_VALUE_WIDTH: usize = 14;

/// A line of the table.
pub enum Line {
    Heading(String),
    /// A name, with its indentation.
    Row(String, Row),
}

/// The owners and the value of a field, before they are cut to fit.
#[derive(Clone)]
pub struct Row {
    pub owners: Cell,
    pub value: Option<String>,
    /// What a folded row prints if its value does not fit.
    pub contents: Option<String>,
    /// Such as `(uncertain)`. It is never cut.
    pub suffix: String,
}

/// A very long list of owners overflows the column, and does not widen it.
fn owners_width<'r>(rows: impl IntoIterator<Item = &'r Row>, screen: usize) -> usize {
    let widths = rows.into_iter().map(|row| row.owners.width);
    widths.filter(|width| *width <= screen * 2 / 5).fold(HEADER[1].len(), usize::max)
}

fn max_name_width<'r>(rows: impl IntoIterator<Item = &'r Row>, screen: usize) -> usize {
    let left = screen.saturating_sub(owners_width(rows, screen) + COLUMN_GAPS + MIN_VALUE_WIDTH);
    left.min(screen / 2).max(MIN_NAME_WIDTH)
}

pub fn write_fitted(page: &mut Page, lines: &[Line], screen: usize) {
    let named_rows =
        || lines.iter().filter_map(|line| if let Line::Row(name, row) = line { Some((name, row)) } else { None });
    let rows = || named_rows().map(|(_, row)| row);

    let room = max_name_width(rows(), screen);
    let name_widths = named_rows().map(|(name, _)| Cell::code(name).width).filter(|width| *width <= room);
    let name_width = name_widths.fold(HEADER[0].len(), usize::max);
    let widths = [name_width, owners_width(rows(), screen)];

    page.row(0, &Cell::header(&HEADER), &widths);
    for line in lines {
        match line {
            Line::Heading(text) => page.line(0, Cell::new(Style::Heading, text)),
            Line::Row(name, row) => row.write(page, Cell::code(name), widths, screen),
        }
    }
}

impl Row {
    /// A name that is too long for its column pushes the rest of the row along, or else stands above it.
    fn write(&self, page: &mut Page, mut name: Cell, mut widths: [usize; 2], screen: usize) {
        if name.width > widths[0] {
            let min_value = self.value(MIN_VALUE_WIDTH).width + self.suffix.len();
            if name.width + self.owners.width + COLUMN_GAPS + min_value <= screen {
                widths = [name.width, self.owners.width];
            } else {
                page.line(0, std::mem::take(&mut name));
            }
        }

        let used = widths[0] + widths[1].max(self.owners.width) + COLUMN_GAPS + self.suffix.len();
        let value = self.value(screen.saturating_sub(used).max(4)).and(Cell::new(Style::Warning, &self.suffix));
        page.row(0, &[name, self.owners.clone(), value], &widths);
    }

    fn value(&self, room: usize) -> Cell {
        let fitting = self.value.as_ref().filter(|value| self.contents.is_none() || Cell::code(*value).width <= room);
        match (fitting, &self.contents) {
            (Some(value), _) if !value.starts_with('<') => Cell::code(shortened(value, room)),
            (Some(text), _) | (None, Some(text)) => Cell::detail(truncate(text, room)),
            (None, None) => Cell::default(),
        }
    }
}

/// A prefix shorter than this, such as `.spec`, is not worth a line of its own.
const MIN_HEADING_LENGTH: usize = 10;
/// Longer paths are hard to compare by eye, even where they fit.
const MAX_PATH_LENGTH: usize = 44;

/// Names each row by its path. Where paths are too long, their shared prefix becomes a heading above them.
pub fn outline(paths: &[Path], rows: &[Row], screen: usize) -> Vec<Line> {
    let room = max_name_width(rows, screen).min(MAX_PATH_LENGTH);
    let mut outline = Outline { paths, rows, room, lines: Vec::new() };
    outline.add_rows(0..paths.len(), 0, Headings { depth: 0, indent: 0 });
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

/// Builds the lines of [`outline`].
struct Outline<'p> {
    paths: &'p [Path],
    /// One for each path.
    rows: &'p [Row],
    /// The width that a name may take.
    room: usize,
    lines: Vec<Line>,
}

impl Outline<'_> {
    /// The paths in `rows` agree on their first `shared` elements.
    fn add_rows(&mut self, rows: Range<usize>, shared: usize, above: Headings) {
        let paths = self.paths;
        let mut start = rows.start;
        for group in paths[rows].chunk_by(|a, b| a.get(shared).is_some() && a.get(shared) == b.get(shared)) {
            self.add_group(start..start + group.len(), shared, above);
            start += group.len();
        }
    }

    fn add_group(&mut self, rows: Range<usize>, shared: usize, above: Headings) {
        let group = &self.paths[rows.clone()];
        let depth = heading_depth(group, above.depth);
        let heading = text_of(&group[0][above.depth..depth]);
        let is_short = heading.len() < MIN_HEADING_LENGTH;

        let all_fit = group.iter().all(|path| above.rest_of(path).len() <= self.room);
        if all_fit || (group.len() == 1 && is_short) || above.indent > self.room {
            let lines =
                group.iter().zip(&self.rows[rows]).map(|(path, row)| Line::Row(above.rest_of(path), row.clone()));
            self.lines.extend(lines);
        } else if is_short {
            self.add_rows(rows, depth.max(shared + 1), above);
        } else {
            self.lines.push(Line::Heading(" ".repeat(above.indent) + &heading));
            self.add_rows(rows, depth, Headings { depth, indent: above.indent + 2 });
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
        && text_of(&first[shown..depth - 1]).len() >= MIN_HEADING_LENGTH;
    depth - usize::from(leaves_list_name)
}

#[test]
fn a_shared_prefix_becomes_a_heading_only_where_the_paths_do_not_fit() {
    let paths = ["hostname", "subdomain"].map(|name| Path::of(&["spec", "template", "spec", name]));
    let row = Row { owners: Cell::plain("ci"), value: None, contents: None, suffix: String::new() };

    let names = |screen| -> Vec<_> {
        let lines = outline(&paths, &[row.clone(), row.clone()], screen);
        lines.into_iter().map(|(Line::Heading(name) | Line::Row(name, _))| name).collect()
    };
    assert_eq!(names(80), [".spec.template.spec.hostname", ".spec.template.spec.subdomain"]);
    assert_eq!(names(45), [".spec.template.spec", "  .hostname", "  .subdomain"]);
}
