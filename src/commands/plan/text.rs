//! One object's plan.

use super::analysis::Outcome;
use super::changes::Way;
use super::json;
use super::report::{ChangeRow, ConflictRow, PlanReport, StayRow};
use crate::output::changes::Row;
use crate::output::note::NoteCode;
use crate::output::printer::{Cell, Label, Page};
use crate::output::report::{Body, Report};
use crate::output::text::TextWriter;
use crate::output::{self, words};

pub fn write(out: &mut dyn TextWriter, report: &Report, plan: &PlanReport) {
    headline(out, report, plan);
    output::text::deployer(out, report);

    // The totals say once why objects are estimated, and the headline says what becomes of a hook.
    let mut notes = report.notes.clone();
    notes.retain(|note| !matches!(note.code, NoteCode::Estimate | NoteCode::HelmHook));
    out.notes(&notes);
    if let Some(reason) = &plan.reason {
        out.paragraph(0, "Reason: ", Label::Plain, reason);
    }

    section(out, "Invalid because these stay", plan.culprits.iter().map(stay_row));
    section(out, "Conflicts (live -> wanted)", plan.conflicts.iter().map(conflict_row));
    introduce_holders(out, &plan.conflicts);
    section(out, plan.changes_title, plan.gist.iter().map(change_row));
    section(out, "Stays, although the manifest lacks it", plan.stays.iter().map(stay_row));

    if !plan.advice.is_empty() {
        out.blank();
        out.heading("Advice");
        plan.advice.iter().for_each(|advice| out.paragraph(2, "- ", Label::Plain, advice));
    }
}

fn headline(out: &mut dyn TextWriter, report: &Report, plan: &PlanReport) {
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

    out.title(&[name.and(Cell::new(label, &plan.verdict)).and(estimate)]);
}

fn section<'a>(out: &mut dyn TextWriter, title: &str, rows: impl Iterator<Item = Row<'a>>) {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        out.blank();
        out.heading(title);
        out.changes(&rows);
    }
}

fn introduce_holders(out: &mut dyn TextWriter, conflicts: &[ConflictRow]) {
    let mut seen = Vec::new();
    for owner in conflicts.iter().flat_map(|conflict| &conflict.owners) {
        if !seen.contains(&owner) {
            seen.push(owner);
            out.line(2, Cell::detail("held by ").and(words::introduced(owner)));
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

impl Body for PlanReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        write(page, report, self);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter, report: &Report) {
        write(out, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], json::keys(self))
    }
}
