//! An object's drift.

use super::changes::{self, Row};
use super::words;
use crate::render::printer::{Cell, Label, Page};
use crate::report::Report;
use crate::report::drift::{DriftReport, DriftRow};

pub fn write(page: &mut Page, report: &Report, drift: &DriftReport) {
    page.heading(&report.id);
    super::introduce(page, report);
    section(page, drift);
}

pub fn section(page: &mut Page, drift: &DriftReport) {
    let label = match drift.baseline {
        None => Label::Detail,
        Some(_) if drift.changes.is_empty() => Label::Success,
        Some(_) => Label::Heading,
    };
    page.paragraph(0, "", label, &drift.headline);

    changes::write(page, &drift.changes.iter().map(row).collect::<Vec<_>>());
    if let Some(refusal) = &drift.refusal {
        page.paragraph(0, "", Label::Failure, &format!("The next apply is refused: {refusal}."));
    }
    page.notes(&drift.notes);
}

fn row(change: &DriftRow) -> Row<'_> {
    let who = if change.owners.is_empty() {
        Cell::detail(change.attribution)
    } else if change.cause.is_some() {
        words::owners(&change.owners).and(Cell::plain(format!(" {}", change.attribution)))
    } else {
        words::owners(&change.owners)
    };
    Row { verb: words::verb(change.verb), field: &change.field, who, remark: &change.fate }
}
