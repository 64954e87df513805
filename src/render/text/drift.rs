//! An object's drift.

use super::changes::Row;
use super::sheet::Sheet;
use super::words;
use crate::render::printer::{Cell, Label};
use crate::report::Report;
use crate::report::drift::{DriftReport, DriftRow, NextApply};

pub fn write(sheet: &mut dyn Sheet, report: &Report, drift: &DriftReport) {
    super::introduce(sheet, report);
    section(sheet, drift);
}

pub fn section(sheet: &mut dyn Sheet, drift: &DriftReport) {
    let label = match drift.baseline {
        None => Label::Detail,
        Some(_) if drift.changes.is_empty() => Label::Success,
        Some(_) => Label::Heading,
    };
    sheet.paragraph(0, "", label, &drift.headline);

    let mut changes: Vec<_> = drift.changes.iter().collect();
    let row = if sheet.look().width.is_some() {
        changes.sort_by_key(|change| (change.accepted.is_some(), calmness(change.next_apply)));
        fitted_row
    } else {
        whole_row
    };
    sheet.changes(&changes.into_iter().map(row).collect::<Vec<_>>());

    if let Some(refusal) = &drift.refusal {
        sheet.paragraph(0, "", Label::Failure, &format!("The next apply is refused: {refusal}."));
    }
    sheet.notes(&drift.notes);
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
