//! Prints the whole plan for one object, as `-o wide` does. The overview has the same rows.

use std::collections::BTreeMap;

use super::analysis::Outcome;
use super::changes::ChangeMechanism;
use super::report::{FieldRow, PlanReport};
use crate::model::change::ChangeKind;
use crate::output::changes::Row;
use crate::output::note::NoteCode;
use crate::output::printer::{Cell, Style};
use crate::output::report::{Body, Report};
use crate::output::writer::TextWriter;
use crate::output::{self, cells};

impl Body for PlanReport {
    fn write_view(&self, out: &mut dyn TextWriter, report: &Report) {
        write(out, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], BTreeMap::from([("plan", self)]))
    }
}

fn write(out: &mut dyn TextWriter, report: &Report, plan: &PlanReport) {
    write_title(out, report, plan);
    report.write_deployer(out);

    // The totals say once why objects are estimated, and the headline says what becomes of a hook.
    let mut notes = report.notes.clone();
    notes.retain(|note| !matches!(note.code, NoteCode::Estimate | NoteCode::HelmHook));
    out.notes(&notes);
    if let Some(reason) = &plan.reason {
        out.paragraph(0, "Reason: ", Style::Plain, reason);
    }

    let (invalidating, stays): (Vec<_>, Vec<_>) =
        plan.stays.iter().partition(|row| row.effect == ChangeMechanism::Invalidates);
    section(out, "Invalid because these stay", invalidating);
    section(out, "Conflicts (live -> wanted)", &plan.conflicts);
    describe_conflicting_owners(out, &plan.conflicts);
    section(out, plan.changes_title, &plan.condensed_changes);
    if let Some(replaced) = &plan.replaces {
        section(out, &format!("Changes from {}, which it replaces", replaced.name), &replaced.changes);
    }
    section(out, "Stays, although the manifest lacks it", stays);

    if !plan.advice.is_empty() {
        out.blank();
        out.heading("Advice");
        plan.advice.iter().for_each(|advice| out.paragraph(2, "- ", Style::Plain, &advice.text));
    }
}

fn write_title(out: &mut dyn TextWriter, report: &Report, plan: &PlanReport) {
    let label = match plan.outcome {
        Outcome::Applies if plan.deletes_first => Style::Failure,
        Outcome::Applies if plan.has_losses => Style::Warning,
        Outcome::Applies | Outcome::Creates => Style::Success,
        Outcome::Skips => Style::Detail,
        Outcome::Conflicts | Outcome::Invalid | Outcome::Deletes => Style::Failure,
    };
    let hook =
        if plan.hook_events.is_empty() { String::new() } else { format!(" ({} hook)", plan.hook_events.join(", ")) };
    let name = Cell::new(Style::Heading, format!("{}{hook}: ", report.id));
    let estimate = Cell::new(Style::Warning, if plan.is_estimate { " (estimate)" } else { "" });

    let restarts = Cell::new(Style::Warning, if plan.restarts { "; restarts its Pods" } else { "" });

    out.title(&[name.and(Cell::new(label, &plan.headline)).and(restarts).and(estimate)]);
}

fn section<'a>(out: &mut dyn TextWriter, title: &str, fields: impl IntoIterator<Item = &'a FieldRow>) {
    let rows: Vec<_> = fields.into_iter().map(table_row).collect();
    if !rows.is_empty() {
        out.blank();
        out.heading(title);
        out.changes(&rows);
    }
}

pub fn describe_conflicting_owners<'a>(out: &mut dyn TextWriter, conflicts: impl IntoIterator<Item = &'a FieldRow>) {
    let mut seen = Vec::new();
    for owner in conflicts.into_iter().flat_map(|conflict| &conflict.owners) {
        if !seen.contains(&owner) {
            seen.push(owner);
            out.line(2, Cell::detail("held by ").and(cells::described_owner(owner)));
        }
    }
}

pub fn table_row(field: &FieldRow) -> Row<'_> {
    let kind = match field.effect {
        ChangeMechanism::Conflict { .. } => Cell::new(Style::Failure, "conflict"),
        ChangeMechanism::Stays | ChangeMechanism::Invalidates => Cell::plain("stays"),
        ChangeMechanism::Reset => Cell::new(Style::Removed, "reset"),
        _ => cells::change_kind(field.change.kind),
    };
    // An unowned value is most often a default, which nobody loses.
    let overwrites_owner = field.effect == ChangeMechanism::Overwrite && !field.owners.is_empty();
    let shows_owners = field.has_other_owner
        || overwrites_owner
        || matches!(
            field.effect,
            ChangeMechanism::Conflict { .. } | ChangeMechanism::Stays | ChangeMechanism::Invalidates
        );
    let who = match field.change.kind {
        ChangeKind::Added if field.undoes_hand_edit => Cell::detail("had been removed"),
        _ if shows_owners => cells::owners(&field.owners),
        _ => Cell::default(),
    };

    let remark = match field.effect {
        ChangeMechanism::Conflict { is_equivalent: true } => "equivalent values, spelled differently",
        ChangeMechanism::Overwrite if overwrites_owner => "overwritten with no conflict",
        ChangeMechanism::Allocated => "allocated when it is applied",
        ChangeMechanism::Reordered { rolls_pods: true } => "it rolls the Pods",
        _ => "",
    };
    Row { kind, change: &field.change, who, remark: remark.into() }
}
