//! An object's drift.

use super::changes::NextApply;
use super::json;
use super::report::{DriftReport, DriftRow};
use crate::output::changes::Row;
use crate::output::printer::{Cell, Label, Page};
use crate::output::report::{Body, Report};
use crate::output::text::TextWriter;
use crate::output::{self, words};

pub fn write(out: &mut dyn TextWriter, report: &Report, drift: &DriftReport) {
    output::text::introduce(out, report);
    section(out, drift);
}

pub fn section(out: &mut dyn TextWriter, drift: &DriftReport) {
    let label = match drift.baseline {
        None => Label::Detail,
        Some(_) if drift.changes.is_empty() => Label::Success,
        Some(_) => Label::Heading,
    };
    out.paragraph(0, "", label, &drift.headline);

    let mut changes: Vec<_> = drift.changes.iter().collect();
    let row = if out.look().width.is_some() {
        changes.sort_by_key(|change| (change.accepted.is_some(), calmness(change.next_apply)));
        fitted_row
    } else {
        whole_row
    };
    out.changes(&changes.into_iter().map(row).collect::<Vec<_>>());

    if let Some(refusal) = &drift.refusal {
        out.paragraph(0, "", Label::Failure, &format!("The next apply is refused: {refusal}."));
    }
    out.notes(&drift.notes);
}

/// What would stop the next deploy is read first.
fn calmness(next_apply: NextApply) -> u8 {
    match next_apply {
        NextApply::Fails => 0,
        NextApply::Conflicts => 1,
        NextApply::Changes | NextApply::Reverts => 2,
        NextApply::Unknown => 3,
        NextApply::Leaves => 4,
    }
}

fn whole_row(change: &DriftRow) -> Row<'_> {
    let mut row = bare_row(change);
    if !change.owners.is_empty() && change.cause.is_some() {
        row.who = row.who.and(Cell::plain(format!(" {}", change.attribution)));
    }
    row
}

/// What is said of the owners has no room in the row, and joins the remark above it.
fn fitted_row(change: &DriftRow) -> Row<'_> {
    let mut row = bare_row(change);
    if !change.owners.is_empty() && change.cause.is_some() {
        row.remark = format!("{} (the deployer {})", change.fate, change.attribution).into();
    }
    row
}

fn bare_row(change: &DriftRow) -> Row<'_> {
    let who = if change.owners.is_empty() { Cell::detail(change.attribution) } else { words::owners(&change.owners) };
    Row { verb: words::verb(change.verb), field: &change.field, who, remark: change.fate.as_str().into() }
}

impl Body for DriftReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        write(page, report, self);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter, report: &Report) {
        write(out, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &self.notes, json::keys(self))
    }
}
