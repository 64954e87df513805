//! One object's plan.

use super::changes::Row;
use super::sheet::Sheet;
use super::words;
use crate::render::printer::{Cell, Label};
use crate::report::Report;
use crate::report::note::NoteCode;
use crate::report::plan::{ChangeRow, ConflictRow, Outcome, PlanReport, StayRow, Way};

pub fn write(sheet: &mut dyn Sheet, report: &Report, plan: &PlanReport) {
    headline(sheet, report, plan);
    super::deployer(sheet, report);

    // The totals say once why objects are estimated, and the headline says what becomes of a hook.
    let mut notes = report.notes.clone();
    notes.retain(|note| !matches!(note.code, NoteCode::Estimate | NoteCode::HelmHook));
    sheet.notes(&notes);
    if let Some(reason) = &plan.reason {
        sheet.paragraph(0, "Reason: ", Label::Plain, reason);
    }

    section(sheet, "Invalid because these stay", plan.culprits.iter().map(stay_row));
    section(sheet, "Conflicts (live -> wanted)", plan.conflicts.iter().map(conflict_row));
    introduce_holders(sheet, &plan.conflicts);
    section(sheet, plan.changes_title, plan.gist.iter().map(change_row));
    section(sheet, "Stays, although the manifest lacks it", plan.stays.iter().map(stay_row));

    if !plan.advice.is_empty() {
        sheet.blank();
        sheet.heading("Advice");
        plan.advice.iter().for_each(|advice| sheet.paragraph(2, "- ", Label::Plain, advice));
    }
}

fn headline(sheet: &mut dyn Sheet, report: &Report, plan: &PlanReport) {
    let label = match plan.outcome {
        Outcome::Applies if plan.has_losses => Label::Warning,
        Outcome::Applies | Outcome::Creates => Label::Success,
        Outcome::Skips => Label::Detail,
        Outcome::Conflicts | Outcome::Invalid | Outcome::Deletes => Label::Failure,
    };
    let hook =
        if plan.hook_events.is_empty() { String::new() } else { format!(" ({} hook)", plan.hook_events.join(", ")) };
    let name = Cell::new(Label::Heading, format!("{}{hook}: ", report.id));
    let estimate = Cell::new(Label::Warning, if plan.is_estimate { " (estimate)" } else { "" });

    sheet.title(&[name.and(Cell::new(label, &plan.verdict)).and(estimate)]);
}

fn section<'a>(sheet: &mut dyn Sheet, title: &str, rows: impl Iterator<Item = Row<'a>>) {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        sheet.blank();
        sheet.heading(title);
        sheet.changes(&rows);
    }
}

fn introduce_holders(sheet: &mut dyn Sheet, conflicts: &[ConflictRow]) {
    let mut seen = Vec::new();
    for owner in conflicts.iter().flat_map(|conflict| &conflict.owners) {
        if !seen.contains(&owner) {
            seen.push(owner);
            sheet.line(2, Cell::detail("held by ").and(words::introduced(owner)));
        }
    }
}

fn stay_row(stay: &StayRow) -> Row<'_> {
    Row { verb: Cell::plain("stays"), field: &stay.field, who: words::owners(&stay.owners), remark: "".into() }
}

fn conflict_row(conflict: &ConflictRow) -> Row<'_> {
    Row {
        verb: Cell::new(Label::Failure, "conflict"),
        field: &conflict.field,
        who: words::owners(&conflict.owners),
        remark: if conflict.equivalent { "equivalent values, spelled differently" } else { "" }.into(),
    }
}

fn change_row(change: &ChangeRow) -> Row<'_> {
    Row {
        verb: if change.way == Way::Reset { Cell::new(Label::Removed, "reset") } else { words::verb(change.verb) },
        field: &change.field,
        who: if change.is_anothers || change.way == Way::Overwrite {
            words::owners(&change.owners)
        } else {
            Cell::default()
        },
        remark: match change.way {
            Way::Overwrite => "overwritten with no conflict",
            Way::Allocated => "allocated when it is applied",
            Way::Reordered { rolls_pods: true } => "it rolls the Pods",
            Way::Ordinary | Way::Forced | Way::Reset | Way::Reordered { .. } => "",
        }
        .into(),
    }
}
