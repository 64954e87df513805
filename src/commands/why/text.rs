//! The text view of `why`: a block of titled lines for each field.

use super::last_change::{RequestReport, UserReport};
use super::origin::OriginReport;
use super::report::{FieldReport, WhyReport};
use crate::model::change::Change;
use crate::model::path::redundant_item_paths;
use crate::output::changes::values::ValueDiff;
use crate::output::escape::escape;
use crate::output::printer::{Cell, Page, Style, wrap};
use crate::output::report::{Body, Report};
use crate::output::writer::TextWriter;
use crate::output::{self, cells, flow};
use crate::redact::Redacted;

const TITLE_WIDTH: usize = 8;
const VALUE_COLUMN: usize = TITLE_WIDTH + 4;

impl Body for WhyReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        report.write_heading(page);

        let paths: Vec<_> = self.fields.iter().map(|field| &field.path).collect();
        for (field, is_redundant) in self.fields.iter().zip(redundant_item_paths(&paths)) {
            if !is_redundant {
                write_field(page, field);
            }
        }
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], self)
    }
}

fn write_field(page: &mut Page, field: &FieldReport) {
    page.blank();
    page.heading(&field.name);

    // For a variable these are the facts of the `envFrom` list. Its own follow, under the object that holds it.
    if field.variable.is_none() {
        value(page, field);
        last_change(page, field);
        owners(page, field);
        baseline(page, field);
        users(page, &field.user);
    }
    origin(page, &field.origin);

    if let Some((where_to_change, facts)) = field.advice.split_last() {
        facts.iter().for_each(|fact| page.paragraph(2, "- ", Style::Plain, fact));
        page.paragraph(2, "", Style::Heading, where_to_change);
    }
    field.next_steps.write(page);
}

fn titled(page: &mut Page, title: &str, cell: Cell) {
    page.row(2, &[Cell::detail(title), cell], &[TITLE_WIDTH]);
}

fn value(page: &mut Page, field: &FieldReport) {
    let value = match &field.values.live {
        Some(value) => Cell::plain(flow::redacted(value)),
        None => Cell::detail(if field.flags.container { "<container>" } else { "<absent>" }),
    };
    titled(page, "Value", value);
}

fn last_change(page: &mut Page, field: &FieldReport) {
    if let Some(last) = &field.last_change {
        let [previous, cause] = last.describe(&page.options);
        titled(page, "Before", Cell::plain(previous));
        page.paragraph(VALUE_COLUMN, "", Style::Plain, &cause);
        last.change.iter().for_each(|change| changed_items(page, change));
    }
}

/// The items in which two values of a list or a map differ.
fn changed_items(page: &mut Page, change: &Redacted<Change>) {
    let room = page.options.width.map(|width| width.saturating_sub(VALUE_COLUMN));
    for (label, line) in ValueDiff::item_lines(change, room) {
        page.line(VALUE_COLUMN, Cell::new(label, line));
    }
}

fn owners(page: &mut Page, field: &FieldReport) {
    if field.owners.is_empty() {
        titled(page, "Owner", Cell::detail(if field.flags.is_unsettled() { cells::UNKNOWN } else { cells::NOBODY }));
    }

    for owner in &field.owners {
        let last_write = match owner.time {
            Some(time) => format!("this manager last wrote at {time} ({})", cells::age(page.options.now, time)),
            None => "the time of this manager's last write is not recorded".into(),
        };
        titled(page, "Owner", cells::described_owner(owner));
        titled(page, "", Cell::detail(last_write));
    }
}

fn baseline(page: &mut Page, field: &FieldReport) {
    if let Some(declaration) = &field.declaration {
        let value = field.values.declared.as_ref().map(|value| flow::redacted(value) + " ").unwrap_or_default();
        titled(page, "Declared", Cell::plain(value + declaration));
    }
    if let Some(drift) = &field.drift {
        titled(page, "Drift", Cell::new(Style::Warning, drift));
        field.drift_change.iter().for_each(|change| changed_items(page, change));
    }
}

fn origin(page: &mut Page, origin: &OriginReport) {
    for step in &origin.steps {
        for (number, line) in step.lines.iter().enumerate() {
            wrapped(page, if number == 0 { "From" } else { "" }, line);
        }
    }
    if let Some(ending) = origin.ending.message.as_ref().filter(|_| !origin.ending.is_redundant) {
        wrapped(page, if origin.steps.is_empty() { "Origin" } else { "" }, ending);
    }
}

fn wrapped(page: &mut Page, title: &str, text: &str) {
    let room = page.options.width.map_or(usize::MAX, |width| width.saturating_sub(VALUE_COLUMN));
    for (number, line) in wrap(&escape(text), room).into_iter().enumerate() {
        titled(page, if number == 0 { title } else { "" }, Cell::plain(line));
    }
}

fn users(page: &mut Page, report: &UserReport) {
    let Some(requests) = &report.requests else { return };
    let mut title = "User";

    // The lines of the requests already name the user, unless a controller sent them on that user's behalf.
    let user = report.author.user.as_ref();
    let is_sender = user.is_some_and(|user| requests.first().is_some_and(|request| request.user == user.user));
    if !is_sender {
        let label = if user.is_some() { Style::Heading } else { Style::Warning };
        let names = report.author.describe().unwrap_or_else(|| "not known".into());
        titled(page, std::mem::take(&mut title), Cell::new(label, names));
    }

    report.note.iter().for_each(|note| wrapped(page, "", note));
    for one in requests {
        request(page, std::mem::take(&mut title), one);
    }
}

fn request(page: &mut Page, title: &str, request: &RequestReport) {
    let acting = request.impersonated_user.as_ref().map(|user| format!(", impersonating {user}")).unwrap_or_default();
    let evidence = match (request.sets_value, request.is_last_write) {
        (true, _) => " (its body sets this value)",
        (false, true) => " (at the manager's last write)",
        (false, false) => "",
    };

    let who = Cell::new(Style::Heading, format!("{}{acting}", request.user));
    titled(page, title, who.and(Cell::plain(format!("  {} at {:.0}{evidence}", request.verb, request.time))));
    titled(page, "", Cell::detail(format!("  with {}", request.user_agent)));
    if let Some(caller) = &request.caller {
        titled(page, "", Cell::plain(format!("  signed in as {caller}")));
    }
    if request.manager.is_none() {
        titled(page, "", Cell::detail("  matched by its program, as the log names no manager"));
    }
}
