//! A line for each change, and the summary at the end.

use super::json;
use super::report::{ChangeReport, NOT_RECORDED, WatchSummary};
use crate::model::Named;
use crate::model::change::ChangeKind;
use crate::model::object::Identity;
use crate::output::changes::values::Values;
use crate::output::printer::{Cell, Label, Page};
use crate::output::report::{Body, Report, Summary};
use crate::output::text::TextWriter;
use crate::output::{self, words};

/// Only the verb is padded: lines are printed as they come, so no other width is known.
const WIDTHS: [usize; 5] = [0, 0, 7, 0, 0];
const INDENT: usize = 4;

pub fn line(page: &mut Page, id: &Identity, change: &ChangeReport) {
    if change.setting.repeats_item {
        return;
    }

    let width = page.look.width;
    let time = change.time.strftime(if width.is_some() { "%H:%M:%SZ" } else { "%Y-%m-%dT%H:%M:%SZ" });
    let path = &change.field.path;
    let values = Values::new(&change.field, width.map(|width| width.saturating_sub(INDENT)));
    let in_row = match change.verb {
        ChangeKind::Ownership => {
            words::owners(&change.owners_before).and(Cell::plain(" -> ")).and(words::owners(&change.owners_after))
        }
        _ => values.cell(width.map_or(usize::MAX, |width| width / 2)),
    };

    let cells = [
        Cell::detail(time.to_string()),
        if change.setting.needs_name { name(id) } else { Cell::default() },
        Cell::plain(change.verb.name()),
        if path.is_empty() { Cell::default() } else { Cell::new(Label::Heading, &change.field.name) },
        in_row,
        change.by.as_ref().map_or(Cell::detail(NOT_RECORDED), words::owner),
        change.fight.as_ref().map(|fight| Cell::new(Label::Failure, &fight.words)).unwrap_or_default(),
    ];
    page.row(0, &cells, &WIDTHS);
    values.write_below(page, INDENT);
}

fn name(id: &Identity) -> Cell {
    let namespace = id.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
    Cell::plain(namespace + &id.reference())
}

pub fn summary(page: &mut Page, summary: &WatchSummary) {
    page.heading(&summary.headline);

    let writers = summary.writers.iter().map(|(count, name)| vec![Cell::plain(count.to_string()), Cell::plain(name)]);
    page.columns(2, &writers.collect::<Vec<_>>());

    summary.fights.iter().for_each(|fight| page.paragraph(2, "", Label::Failure, fight));
    summary.warning.iter().for_each(|warning| page.paragraph(0, "", Label::Warning, warning));
}

impl Body for ChangeReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        line(page, &report.id, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::line(&json::change(&report.id, self))
    }

    fn text_separator(&self) -> &'static str {
        ""
    }
}

impl Summary for WatchSummary {
    fn write_text(&self, page: &mut Page) {
        summary(page, self);
    }

    /// A watch is ended by Ctrl-C, which the terminal echoes.
    fn needs_blank_line(&self, _follows_reports: bool) -> bool {
        true
    }
}
