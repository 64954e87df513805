//! The default view: an object's managers, its fields and its drift.
//!
//! The table of fields and their owners.

use serde_json::Value;

use super::fields::{Field, FieldValue, Standing};
use super::report::{DigestLine, DigestReport, Holder, ShowReport};
use super::table::{FittedLine, HEADER, LooseRow, name_room, outline, write_fitted};
use super::{json, yaml};
use crate::commands::drift;
use crate::model::Named;
use crate::model::object::LAST_APPLIED_PATH;
use crate::model::path::Path;
use crate::output::manager::Manager;
use crate::output::printer::{Cell, Label, Page};
use crate::output::report::{Body, Report};
use crate::output::{self, TextOptions, words};
use crate::redact::{Secrets, Shown};

const FIELDS_COLUMN: usize = 2;

pub fn write(page: &mut Page, report: &Report, show: &ShowReport) {
    output::text::introduce(page, report);
    page.blank();

    managers(page, show);
    page.blank();

    if show.knows_owners {
        write_fields(page, show);
        page.blank();
    }
    drift::text::section(page, &show.drift);
}

fn managers(page: &mut Page, show: &ShowReport) {
    let mut rows = vec![Cell::header(&["MANAGER", "OPERATION", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
    rows.extend(show.holders().map(|holder| manager_row(&page.look, holder)));
    if rows.len() == 1 {
        return;
    }

    if !page.fits(0, &rows) {
        rows[0][1] = Cell::new(Label::Heading, "OP");
    }
    if !page.fits(0, &rows) {
        rows.iter_mut().for_each(|row| _ = row.remove(FIELDS_COLUMN));
    }
    page.table(&rows);
}

fn manager_row(look: &TextOptions, Holder { manager, fields, .. }: &Holder) -> Vec<Cell> {
    let time_label = if manager.time.is_some() { Label::Plain } else { Label::Detail };
    vec![
        words::owner(manager),
        Cell::plain(manager.operation.name()),
        Cell::plain(fields.to_string()),
        Cell::new(time_label, words::when(look, manager.time)),
        Cell::plain(&*manager.description),
    ]
}

const WIDE_HEADER: [&str; 6] = ["FIELD", "MANAGER", "OPERATION", "LAST WRITE", "API VERSION", "VALUE"];

fn write_fields(page: &mut Page, show: &ShowReport) {
    let mut table = FieldTable { show, look: page.look, owner_cells: Vec::new() };
    let is_written = match (page.look.width, &show.digest) {
        (Some(width), Some(digest)) => table.write_digest(page, digest, width),
        (Some(width), None) => table.write_outline(page, width),
        (None, _) => table.write_whole(page),
    };

    if !is_written {
        page.line(0, Cell::detail(if show.is_filtered { "No field matches." } else { "It has no tracked fields." }));
    }
}

struct FieldTable<'r> {
    show: &'r ShowReport,
    look: TextOptions,
    /// Most fields have the same few sets of owners.
    owner_cells: Vec<(&'r [u32], Cell)>,
}

impl<'r> FieldTable<'r> {
    fn write_whole(&mut self, page: &mut Page) -> bool {
        let mut lines = vec![Cell::header(if self.look.wide { &WIDE_HEADER } else { &HEADER })];
        self.whole_lines(&self.show.root, &mut Path::default(), &mut String::new(), &mut lines);

        if lines.len() > 1 {
            page.columns(0, &lines);
        }
        lines.len() > 1
    }

    /// `spelled` is the text of `path`, so that a step is written once for all the fields below it.
    fn whole_lines(&mut self, parent: &'r Field, path: &mut Path, spelled: &mut String, lines: &mut Vec<Vec<Cell>>) {
        let length = spelled.len();
        for field in parent.children.iter().filter(|child| !child.is_repeat) {
            path.push(field.step.clone());
            field.step.write(spelled);

            if field.standing == Standing::Listed {
                lines.push(self.whole_line(path, spelled, field));
            }
            self.whole_lines(field, path, spelled, lines);

            path.pop();
            spelled.truncate(length);
        }
    }

    fn whole_line(&mut self, path: &Path, spelled: &str, field: &'r Field) -> Vec<Cell> {
        let mut line = Vec::with_capacity(HEADER.len());
        line.extend([Cell::plain(spelled), self.owners(field)]);
        if self.look.wide {
            line.extend(details(&self.show.owners_of(field).collect::<Vec<_>>()));
        }
        line.push(Cell::plain(self.value(path, field)).and(Cell::new(Label::Warning, mark(field))));
        line
    }

    fn write_digest(&mut self, page: &mut Page, digest: &'r DigestReport, width: usize) -> bool {
        let mut lines = Vec::new();
        for group in &digest.groups {
            let indent = if group.heading.is_some() { "  " } else { "" };
            lines.extend(group.heading.clone().map(FittedLine::Heading));
            for line in &group.lines {
                lines.push(FittedLine::Row(format!("{indent}{}", line.name), self.digest_row(line)));
            }
        }

        write_fitted(page, &lines, width);
        if !digest.left_out.is_empty() {
            page.paragraph(0, "", Label::Detail, &digest.left_out);
        }
        true
    }

    fn digest_row(&mut self, DigestLine { path, field, contents, .. }: &'r DigestLine) -> LooseRow {
        let value = match (&field.value, contents) {
            (FieldValue::Whole(shown @ Shown::Value(Value::Object(_))), _) if !field.marks.container => {
                Some(words::value_at(path.last(), shown))
            }
            (_, None) => Some(self.value(path, field)),
            (_, Some(_)) => None,
        };
        LooseRow { owners: self.owners(field), value, contents: contents.clone(), mark: mark(field) }
    }

    fn write_outline(&mut self, page: &mut Page, width: usize) -> bool {
        let (paths, rows) = self.loose_rows();
        if rows.is_empty() {
            return false;
        }

        let lines = outline(&paths, name_room(&rows, width)).into_iter().map(|line| match line.row {
            Some(index) => FittedLine::Row(line.text, rows[index].clone()),
            None => FittedLine::Heading(line.text),
        });
        write_fitted(page, &lines.collect::<Vec<_>>(), width);
        true
    }

    /// Unless the user has asked for certain fields, a terminal shows a status condition as one row, and leaves
    /// out the fields that only repeat an item's key.
    fn loose_rows(&mut self) -> (Vec<Path>, Vec<LooseRow>) {
        let is_brief = !self.show.is_filtered;
        let (mut paths, mut rows) = (Vec::new(), Vec::new());
        let mut folded: Option<Path> = None;

        self.show.root.walk(&mut Path::default(), &mut |path, field, parent| {
            if folded.as_ref().is_some_and(|item| path.starts_with(item)) {
                return;
            }
            let value = if is_brief && path.is_status() && field.step.is_item() && has_one_set_of_owners(field) {
                folded = Some(path.clone());
                folded_value(field)
            } else if field.standing == Standing::Listed && !(is_brief && repeats_its_key(field, parent)) {
                self.value(path, field)
            } else {
                return;
            };

            paths.push(path.clone());
            rows.push(LooseRow { owners: self.owners(field), value: Some(value), contents: None, mark: mark(field) });
        });
        (paths, rows)
    }

    fn owners(&mut self, field: &'r Field) -> Cell {
        if field.owners.is_empty() && field.marks.is_unsettled() {
            return Cell::detail(words::UNKNOWN);
        }
        if let Some((_, cell)) = self.owner_cells.iter().find(|(owners, _)| *owners == &field.owners[..]) {
            return cell.clone();
        }

        // A terminal is short of room, and the table of managers has already said who writes status.
        let is_shortened = |manager: &Manager| self.look.width.is_some() && manager.writes("status");
        let managers = self
            .show
            .owners_of(field)
            .map(|one| if is_shortened(one) { one.without_subresource() } else { one.clone() });
        let cell = words::owners(&managers.collect::<Vec<_>>());

        self.owner_cells.push((&field.owners, cell.clone()));
        cell
    }

    fn value(&self, path: &Path, field: &Field) -> String {
        match &field.value {
            FieldValue::Absent if field.marks.uncertain => "<not in this version>".into(),
            FieldValue::Absent => "<absent>".into(),
            // It repeats the whole object, so every search of the output would find it.
            FieldValue::Whole(Shown::Value(Value::String(text))) if !self.look.wide && path.is(&LAST_APPLIED_PATH) => {
                format!("<{} bytes>", text.len())
            }
            FieldValue::Whole(shown) if !field.marks.container => words::value(shown),
            _ if field.step.is_item() => "<item itself>".into(),
            FieldValue::List | FieldValue::Whole(Shown::Value(Value::Array(_))) => "<list itself>".into(),
            FieldValue::Map | FieldValue::Whole(_) => "<map itself>".into(),
        }
    }
}

fn has_one_set_of_owners(item: &Field) -> bool {
    !item.any(&|field| field.owners != item.owners || field.marks.uncertain || field.value == FieldValue::Absent)
}

fn folded_value(item: &Field) -> String {
    let whole = item.whole().unwrap_or(Shown::Hidden);
    match whole.value().map(|item| &item["status"]).filter(|status| status.is_string()) {
        Some(status) => format!("{{status: {}, …}}", words::value(&Shown::Value(status.clone()))),
        None => words::value(&whole),
    }
}

/// `[name="app"].name` says nothing, where its owners own something else in the item too.
fn repeats_its_key(field: &Field, item: &Field) -> bool {
    let is_key = |child: &Field| Path(vec![item.step.clone(), child.step.clone()]).is_key_field();
    if !item.step.is_item() || !is_key(field) {
        return false;
    }

    let others: Vec<_> = item.children.iter().filter(|child| !is_key(child)).collect();
    let owns_more = |owner: &u32| others.iter().any(|other| other.any(&|below| below.owners.contains(owner)));
    !others.is_empty() && field.owners.iter().all(owns_more)
}

fn mark(field: &Field) -> String {
    if field.marks.uncertain {
        return " (uncertain)".into();
    }
    field.marks.api_version.as_ref().map(|version| format!(" (in {version})")).unwrap_or_default()
}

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

impl Body for ShowReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        write(page, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &self.drift.notes, json::keys(self))
    }

    fn write_yaml(&self, page: &mut Page, report: &Report, secrets: Secrets) {
        yaml::write(page, report, self, secrets);
    }
}
