//! The answer for each field.

use super::json;
use super::origin::report::OriginReport;
use super::previous::{FieldHistoryReport, RequestReport};
use super::report::AnswerReport;
use crate::model::change::Change;
use crate::model::path::redundant_item_paths;
use crate::output::changes::values::Values;
use crate::output::escape::escape;
use crate::output::printer::{Cell, Label, Page, wrap};
use crate::output::report::{Body, Report};
use crate::output::text::TextWriter;
use crate::output::{self, words};
use crate::redact::Redacted;

const TITLE_WIDTH: usize = 8;
const VALUE_COLUMN: usize = TITLE_WIDTH + 4;

pub fn write(page: &mut Page, report: &Report, answers: &[AnswerReport]) {
    output::text::introduce(page, report);

    let repeats = redundant_item_paths(&answers.iter().map(|answer| &answer.path).collect::<Vec<_>>());
    for (answer, _) in answers.iter().zip(repeats).filter(|(_, is_repeat)| !is_repeat) {
        page.blank();
        page.heading(&answer.name);

        value(page, answer);
        before(page, answer);
        owners(page, answer);
        baseline(page, answer);
        users(page, &answer.history);
        origin(page, &answer.origin);
        answer.advice.iter().for_each(|advice| page.paragraph(2, "- ", Label::Plain, advice));
        page.paragraph(2, "", Label::Heading, &answer.origin.remedy);
    }
}

fn titled(page: &mut Page, title: &str, cell: Cell) {
    page.row(2, &[Cell::detail(title), cell], &[TITLE_WIDTH]);
}

fn value(page: &mut Page, answer: &AnswerReport) {
    let value = match &answer.value {
        Some(value) => Cell::plain(words::value(value)),
        None => Cell::detail(if answer.flags.container { "<container>" } else { "<absent>" }),
    };
    titled(page, "Value", value);
}

fn before(page: &mut Page, answer: &AnswerReport) {
    if let Some(past) = &answer.history.past {
        let [previous, cause] = past.describe(&page.look);
        titled(page, "Before", Cell::plain(previous));
        page.paragraph(TITLE_WIDTH + 4, "", Label::Plain, &cause);
        past.change.iter().for_each(|change| items(page, change));
    }
}

/// The items in which two values of a list or a map differ.
fn items(page: &mut Page, change: &Redacted<Change>) {
    let room = page.look.width.map(|width| width.saturating_sub(VALUE_COLUMN));
    for (label, line) in Values::item_lines(change, room) {
        page.line(VALUE_COLUMN, Cell::new(label, line));
    }
}

fn owners(page: &mut Page, answer: &AnswerReport) {
    if answer.owners.is_empty() {
        titled(page, "Owner", Cell::detail(if answer.flags.is_unsettled() { words::UNKNOWN } else { words::NOBODY }));
    }

    for owner in &answer.owners {
        let last_write = match owner.time {
            Some(time) => format!("this manager last wrote at {time} ({})", words::age(page.look.now, time)),
            None => "the time of this manager's last write is not recorded".into(),
        };
        titled(page, "Owner", words::introduced(owner));
        titled(page, "", Cell::detail(last_write));
    }
}

fn baseline(page: &mut Page, answer: &AnswerReport) {
    if let Some(declaration) = &answer.declaration {
        let value = answer.declared.as_ref().map(|value| words::value(value) + " ").unwrap_or_default();
        titled(page, "Declared", Cell::plain(value + declaration));
    }
    if let Some(drift) = &answer.drift {
        titled(page, "Drift", Cell::new(Label::Warning, drift));
        answer.drift_change.iter().for_each(|change| items(page, change));
    }
}

fn origin(page: &mut Page, origin: &OriginReport) {
    for step in &origin.steps {
        for (number, line) in step.lines.iter().enumerate() {
            wrapped(page, if number == 0 { "From" } else { "" }, line);
        }
    }
    if let Some(ending) = origin.ending.as_ref().filter(|_| !origin.is_ending_known) {
        wrapped(page, if origin.steps.is_empty() { "Origin" } else { "" }, ending);
    }
}

fn wrapped(page: &mut Page, title: &str, text: &str) {
    let room = page.look.width.map_or(usize::MAX, |width| width.saturating_sub(VALUE_COLUMN));
    for (number, line) in wrap(&escape(text), room).into_iter().enumerate() {
        titled(page, if number == 0 { title } else { "" }, Cell::plain(line));
    }
}

fn users(page: &mut Page, history: &FieldHistoryReport) {
    let Some(requests) = &history.requests else { return };
    let mut title = "User";

    // The requests name the user themselves, unless a controller sent them for a sync.
    let user = history.author.user.as_ref();
    let is_sender = user.is_some_and(|user| requests.first().is_some_and(|request| request.user == user.user));
    if !is_sender {
        let label = if user.is_some() { Label::Heading } else { Label::Warning };
        let names = history.author.describe().unwrap_or_else(|| "not known".into());
        titled(page, std::mem::take(&mut title), Cell::new(label, names));
    }

    history.doubt.iter().for_each(|doubt| wrapped(page, "", doubt));
    for one in requests {
        request(page, std::mem::take(&mut title), one);
    }
}

fn request(page: &mut Page, title: &str, request: &RequestReport) {
    let acting = request.impersonated.as_ref().map(|user| format!(", impersonating {user}")).unwrap_or_default();
    let evidence = match (request.sets_value, request.is_last_write) {
        (true, _) => " (its body sets this value)",
        (false, true) => " (at the manager's last write)",
        (false, false) => "",
    };

    let who = Cell::new(Label::Heading, format!("{}{acting}", request.user));
    titled(page, title, who.and(Cell::plain(format!("  {} at {:.0}{evidence}", request.verb, request.time))));
    titled(page, "", Cell::detail(format!("  with {}", request.user_agent)));
    if let Some(caller) = &request.caller {
        titled(page, "", Cell::plain(format!("  signed in as {caller}")));
    }
    if request.manager.is_none() {
        titled(page, "", Cell::detail("  matched by its program, as the log names no manager"));
    }
}

impl Body for Vec<AnswerReport> {
    fn write_text(&self, page: &mut Page, report: &Report) {
        write(page, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], json::keys(self))
    }
}
