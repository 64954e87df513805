//! One object's plan.

use super::changes::{self, Row};
use super::words;
use crate::render::printer::{Cell, Label, Page};
use crate::report::Report;
use crate::report::plan::{ChangeRow, ConflictRow, Outcome, PlanReport, StayRow, Way};

pub fn write(page: &mut Page, report: &Report, plan: &PlanReport) {
    headline(page, report, plan);
    super::introduce(page, report);
    if let Some(reason) = &plan.reason {
        page.paragraph(2, "", Label::Plain, reason);
    }

    section(page, "Invalid because these stay", plan.culprits.iter().map(stay_row));
    section(page, "Conflicts (live -> wanted)", plan.conflicts.iter().map(conflict_row));
    introduce_holders(page, &plan.conflicts);
    section(page, plan.changes_title, plan.gist.iter().map(change_row));
    section(page, "Stays, although the manifest lacks it", plan.stays.iter().map(stay_row));

    if !plan.advice.is_empty() {
        page.blank();
        page.heading("Advice");
        plan.advice.iter().for_each(|advice| page.paragraph(2, "- ", Label::Plain, advice));
    }
}

fn headline(page: &mut Page, report: &Report, plan: &PlanReport) {
    let label = match plan.outcome {
        Outcome::Applies if plan.has_losses => Label::Warning,
        Outcome::Applies | Outcome::Creates => Label::Success,
        Outcome::Skips => Label::Detail,
        Outcome::Conflicts | Outcome::Invalid | Outcome::Deletes => Label::Failure,
    };
    let name = Cell::new(Label::Heading, format!("{}: ", report.id));
    let estimate = Cell::new(Label::Warning, if plan.is_estimate { " (estimate)" } else { "" });

    page.line(0, name.and(Cell::new(label, &plan.verdict)).and(estimate));
}

fn section<'a>(page: &mut Page, title: &str, rows: impl Iterator<Item = Row<'a>>) {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        page.blank();
        page.heading(title);
        changes::write(page, &rows);
    }
}

fn introduce_holders(page: &mut Page, conflicts: &[ConflictRow]) {
    let mut seen = Vec::new();
    for owner in conflicts.iter().flat_map(|conflict| &conflict.owners) {
        if !seen.contains(&owner) {
            seen.push(owner);
            page.line(2, Cell::detail("held by ").and(words::introduced(owner)));
        }
    }
}

fn stay_row(stay: &StayRow) -> Row<'_> {
    Row { verb: Cell::plain("stays"), field: &stay.field, who: words::owners(&stay.owners), remark: "" }
}

fn conflict_row(conflict: &ConflictRow) -> Row<'_> {
    Row {
        verb: Cell::new(Label::Failure, "conflict"),
        field: &conflict.field,
        who: words::owners(&conflict.owners),
        remark: if conflict.equivalent { "equivalent values, spelled differently" } else { "" },
    }
}

fn change_row(change: &ChangeRow) -> Row<'_> {
    Row {
        verb: if change.way == Way::Reset { Cell::new(Label::Removed, "reset") } else { words::verb(change.verb) },
        field: &change.field,
        who: if change.field.before.is_some() { words::owners(&change.owners) } else { Cell::default() },
        remark: match change.way {
            Way::Overwrite => "overwritten with no conflict",
            Way::Allocated => "allocated when it is applied",
            Way::Ordinary | Way::Forced | Way::Reset => "",
        },
    }
}
