//! The default view of `show`: a table of managers, a table of fields, and the drift.
//!
//! In a pipe, each field has a line with its full path, for `grep`. On a terminal, the fields are folded if the object
//! is large, and otherwise printed as an outline.

use std::borrow::Cow;

use serde_json::Value;

use super::fields::{Field, FieldValue, Listing};
use super::report::{FoldedLine, FoldedTable, ManagerRow, ShowReport};
use super::table::{HEADER, Line, Row, outline, write_fitted};
use super::yaml;
use crate::model::Named;
use crate::model::object::LAST_APPLIED_PATH;
use crate::model::path::Path;
use crate::output::manager::Manager;
use crate::output::printer::{Cell, LongTable, Page, Style};
use crate::output::report::{Body, Report};
use crate::output::{self, TextOptions, cells, flow};
use crate::redact::{Redacted, Secrets};

const WIDE_HEADER: [&str; 6] = ["FIELD", "MANAGER", "OPERATION", "LAST WRITE", "API VERSION", "VALUE"];
/// The column of the table of managers that a narrow terminal goes without.
const FIELDS_COLUMN: usize = 2;

impl Body for ShowReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        write(page, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &self.drift.notes, self)
    }

    fn write_yaml(&self, page: &mut Page, report: &Report, secrets: Secrets) {
        yaml::write(page, report, self, secrets);
    }
}

fn write(page: &mut Page, report: &Report, show: &ShowReport) {
    report.write_heading(page);
    page.blank();

    managers(page, show);
    page.blank();

    if show.knows_owners {
        write_fields(page, show);
        page.blank();
    }
    show.drift.write_section(page);
}

fn managers(page: &mut Page, show: &ShowReport) {
    let mut rows = vec![Cell::header(&["MANAGER", "OPERATION", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
    rows.extend(show.listed_managers().map(|row| manager_row(&page.options, row)));
    if rows.len() == 1 {
        return;
    }

    if !page.fits(0, &rows) {
        rows[0][1] = Cell::new(Style::Heading, "OP");
    }
    if !page.fits(0, &rows) {
        rows.iter_mut().for_each(|row| _ = row.remove(FIELDS_COLUMN));
    }
    page.table(&rows);
}

fn manager_row(options: &TextOptions, ManagerRow { manager, fields, .. }: &ManagerRow) -> Vec<Cell> {
    let time_label = if manager.time.is_some() { Style::Plain } else { Style::Detail };
    vec![
        cells::owner(manager),
        Cell::plain(manager.operation.name()),
        Cell::plain(fields.to_string()),
        Cell::new(time_label, cells::time_or_age(options, manager.time)),
        Cell::plain(&*manager.description),
    ]
}

fn write_fields(page: &mut Page, show: &ShowReport) {
    let mut table = FieldTable { show, options: page.options, owner_cells: Vec::new() };
    let is_written = match (page.options.width, &show.folded) {
        (Some(width), Some(folded)) => table.write_folded(page, folded, width),
        (Some(width), None) => table.write_outline(page, width),
        (None, _) => table.write_full_paths(page),
    };

    if !is_written {
        page.line(0, Cell::detail(if show.is_filtered { "No field matches." } else { "It has no tracked fields." }));
    }
}

/// Writes the table of fields. Each `write_` method returns whether there was anything to write.
struct FieldTable<'r> {
    show: &'r ShowReport,
    options: TextOptions,
    /// A cache, since most fields have one of a few sets of owners.
    owner_cells: Vec<(&'r [u32], Cell)>,
}

impl<'r> FieldTable<'r> {
    fn write_full_paths(&mut self, page: &mut Page) -> bool {
        let mut table = LongTable::new(page, if self.options.wide { &WIDE_HEADER } else { &HEADER });
        self.full_path_rows(&self.show.root, &mut Path::default(), &mut String::with_capacity(256), &mut table);

        if table.has_rows() {
            table.write(page);
        }
        table.has_rows()
    }

    /// `path_text` is the text of `path`, so that a step is written once for all the fields below it.
    fn full_path_rows(&mut self, parent: &'r Field, path: &mut Path, path_text: &mut String, table: &mut LongTable) {
        let length = path_text.len();
        for field in parent.children.iter().filter(|child| !child.is_duplicate) {
            path.push(field.element.clone());
            field.element.write(path_text);

            if field.listing == Listing::Listed {
                self.full_path_row(path, path_text, field, table);
            }
            if !field.children.is_empty() {
                self.full_path_rows(field, path, path_text, table);
            }

            path.pop();
            path_text.truncate(length);
        }
    }

    fn full_path_row(&mut self, path: &Path, path_text: &str, field: &'r Field, table: &mut LongTable) {
        table.push_plain(path_text);
        table.push(&self.owners(field));
        if self.options.wide {
            details(&self.show.owners_of(field).collect::<Vec<_>>()).iter().for_each(|detail| table.push(detail));
        }

        match (self.value(path, field), suffix(field)) {
            (value, suffix) if suffix.is_empty() => table.push_plain(&value),
            (value, suffix) => table.push(&Cell::plain(value).and(Cell::new(Style::Warning, suffix))),
        }
    }

    fn write_folded(&mut self, page: &mut Page, folded: &'r FoldedTable, width: usize) -> bool {
        let mut lines = Vec::new();
        for group in &folded.groups {
            let indent = if group.heading.is_some() { "  " } else { "" };
            lines.extend(group.heading.clone().map(Line::Heading));
            for line in &group.lines {
                lines.push(Line::Row(format!("{indent}{}", line.name), self.folded_row(line)));
            }
        }

        write_fitted(page, &lines, width);
        if !folded.footer.is_empty() {
            page.paragraph(0, "", Style::Detail, &folded.footer);
        }
        true
    }

    fn folded_row(&mut self, FoldedLine { path, field, contents, .. }: &'r FoldedLine) -> Row {
        let value = match (&field.value, contents) {
            (FieldValue::Whole(shown), _) if shown.value().is_some_and(Value::is_object) && !field.flags.container => {
                Some(flow::redacted_at(path.last(), shown))
            }
            (_, None) => Some(self.value(path, field)),
            (_, Some(_)) => None,
        };
        Row { owners: self.owners(field).into_owned(), value, contents: contents.clone(), suffix: suffix(field) }
    }

    fn write_outline(&mut self, page: &mut Page, width: usize) -> bool {
        let (paths, rows) = self.terminal_rows();
        if rows.is_empty() {
            return false;
        }

        write_fitted(page, &outline(&paths, &rows, width), width);
        true
    }

    /// Unless the user has asked for certain fields, a terminal shows a status condition as one row, and leaves
    /// out the fields that only repeat an item's key.
    fn terminal_rows(&mut self) -> (Vec<Path>, Vec<Row>) {
        let is_brief = !self.show.is_filtered;
        let (mut paths, mut rows) = (Vec::new(), Vec::new());
        let mut folded: Option<Path> = None;

        self.show.root.walk(&mut Path::default(), &mut |path, field, parent| {
            if folded.as_ref().is_some_and(|item| path.starts_with(item)) {
                return;
            }
            let value = if is_brief && path.is_status() && field.element.is_item() && has_one_set_of_owners(field) {
                folded = Some(path.clone());
                folded_value(field)
            } else if field.listing == Listing::Listed && !(is_brief && repeats_its_key(field, parent)) {
                self.value(path, field)
            } else {
                return;
            };

            paths.push(path.clone());
            rows.push(Row {
                owners: self.owners(field).into_owned(),
                value: Some(value),
                contents: None,
                suffix: suffix(field),
            });
        });
        (paths, rows)
    }

    fn owners(&mut self, field: &'r Field) -> Cow<'_, Cell> {
        if field.owners.is_empty() && field.flags.is_unsettled() {
            return Cow::Owned(Cell::detail(cells::UNKNOWN));
        }
        if let Some(known) = self.owner_cells.iter().position(|(owners, _)| *owners == &field.owners[..]) {
            return Cow::Borrowed(&self.owner_cells[known].1);
        }

        // A terminal is short of room, and the table of managers has already said who writes status.
        let is_shortened = |manager: &Manager| self.options.width.is_some() && manager.writes("status");
        let managers = self
            .show
            .owners_of(field)
            .map(|one| if is_shortened(one) { one.without_subresource() } else { one.clone() });
        let cell = cells::owners(&managers.collect::<Vec<_>>());

        self.owner_cells.push((&field.owners, cell.clone()));
        Cow::Owned(cell)
    }

    fn value(&self, path: &Path, field: &Field) -> String {
        match &field.value {
            FieldValue::Absent if field.flags.uncertain => "<not in this version>".into(),
            FieldValue::Absent => "<absent>".into(),
            // It repeats the whole object, so every search of the output would find it.
            value
                if let Some(Value::String(text)) = value.visible()
                    && !self.options.wide
                    && path.is(&LAST_APPLIED_PATH) =>
            {
                format!("<{} bytes>", text.len())
            }
            FieldValue::Whole(shown) if !field.flags.container => flow::redacted(shown),
            _ if field.element.is_item() => "<item itself>".into(),
            value if *value == FieldValue::List || value.visible().is_some_and(Value::is_array) => {
                "<list itself>".into()
            }
            _ => "<map itself>".into(),
        }
    }
}

fn has_one_set_of_owners(item: &Field) -> bool {
    !item.any(&|field| field.owners != item.owners || field.flags.uncertain || field.value == FieldValue::Absent)
}

fn folded_value(item: &Field) -> String {
    let whole = item.whole().unwrap_or(Redacted::HIDDEN);
    match whole.value().map(|item| &item["status"]).filter(|status| status.is_string()) {
        Some(status) => format!("{{status: {}, …}}", flow::value_or_placeholder(status)),
        None => flow::redacted(&whole),
    }
}

/// A row for `[name="app"].name` adds nothing if its owners own something else in the item too.
fn repeats_its_key(field: &Field, item: &Field) -> bool {
    let is_key = |child: &Field| Path(vec![item.element.clone(), child.element.clone()]).is_key_field();
    if !item.element.is_item() || !is_key(field) {
        return false;
    }

    let others: Vec<_> = item.children.iter().filter(|child| !is_key(child)).collect();
    let owns_more = |owner: &u32| others.iter().any(|other| other.any(&|below| below.owners.contains(owner)));
    !others.is_empty() && field.owners.iter().all(owns_more)
}

fn suffix(field: &Field) -> String {
    if field.flags.uncertain {
        return " (uncertain)".into();
    }
    field.flags.api_version.as_ref().map(|version| format!(" (in {version})")).unwrap_or_default()
}

/// The extra columns of `-o wide`.
fn details(owners: &[&Manager]) -> [Cell; 3] {
    let column = |detail: fn(&Manager) -> String| match owners {
        [] => Cell::detail("-"),
        _ => Cell::plain(owners.iter().map(|owner| detail(owner)).collect::<Vec<_>>().join(",")),
    };
    [
        column(|owner| owner.operation.name().into()),
        column(|owner| owner.time.map_or("-".into(), |time| time.to_string())),
        column(|owner| owner.api_version.clone()),
    ]
}
