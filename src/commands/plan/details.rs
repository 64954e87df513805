//! Sorts what one object's plan says into sections, by weight. The verdict counts them, and the overview prints them.

use super::analysis::Outcome;
use super::changes::ChangeMechanism;
use super::report::{FieldRow, PlanReport};
use super::restarts::RestartCause;
use super::section::Section;
use crate::model::change::ChangeKind;
use crate::model::problem::abridged;
use crate::model::workload::{REPLICAS, is_in_template};
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Report;
use crate::report::data_loss;

/// How many fields a sentence names.
const MAX_FIELDS: usize = 4;

/// One thing that a section says about an object.
pub enum Detail<'a> {
    /// The object's name says it all.
    None,
    /// A sentence that goes before the fields.
    Reason(String),
    Field(&'a FieldRow),
    Advice(&'a str),
}

pub fn of(report: &Report<PlanReport>) -> Vec<(Section, Detail<'_>)> {
    let plan = &report.body;
    let mut details = of_outcome(report);

    // What a refused write attempts never happens.
    if plan.outcome != Outcome::Invalid || plan.is_half_applied {
        details.extend(plan.conflicts.iter().map(|row| (Section::Conflicts, Detail::Field(row))));
        details.extend(restart_reason(plan).map(|reason| (Section::Restarts, Detail::Reason(reason))));
        details.extend(plan.condensed_changes.iter().map(|row| (section_of_change(plan, row), Detail::Field(row))));
    } else if !plan.conflicts.is_empty() {
        let names: Vec<_> = plan.conflicts.iter().map(|row| row.change.name.as_str()).collect();
        let reason = format!("It also conflicts on {}, unless it is forced.", abridged(&names, MAX_FIELDS));
        details.push((Section::Invalid, Detail::Reason(reason)));
    }

    if let Some(replaced) = &plan.replaces {
        details.push((Section::Creates, Detail::Reason(replaced.sentence())));
        details.extend(replaced.changes.iter().map(|row| (Section::Creates, Detail::Field(row))));
    }

    for row in &plan.stays {
        match row.effect {
            ChangeMechanism::Invalidates => details.push((Section::Invalid, Detail::Field(row))),
            _ if plan.outcome == Outcome::Invalid => {}
            _ => details.push((Section::Keeps, Detail::Field(row))),
        }
    }

    let weightiest = details.iter().map(|(section, _)| *section).min().unwrap_or(Section::Changes);
    for advice in &plan.advice {
        let own = advice.section.filter(|own| details.iter().any(|(section, _)| section == own));
        details.push((own.unwrap_or(weightiest), Detail::Advice(&advice.text)));
    }
    details
}

/// The notes that no section has.
pub fn other_notes(report: &Report<PlanReport>) -> impl Iterator<Item = &NoteReport> {
    let plan = &report.body;
    // Hooks have a section, and most of them can only be estimated.
    let is_about_hook =
        |note: &NoteReport| plan.is_hook() && matches!(note.code, NoteCode::HelmHook | NoteCode::Estimate);
    report.notes.iter().filter(move |note| section_of_note(plan, note).is_none() && !is_about_hook(note))
}

/// What becomes of the object as a whole, and why.
fn of_outcome(report: &Report<PlanReport>) -> Vec<(Section, Detail<'_>)> {
    let plan = &report.body;
    let section = match plan.outcome {
        Outcome::Invalid => Some(Section::Invalid),
        Outcome::Conflicts => Some(Section::Conflicts),
        Outcome::Deletes => Some(Section::Deletes),
        Outcome::Creates | Outcome::Applies if plan.is_hook() => Some(Section::Runs),
        Outcome::Creates => Some(Section::Creates),
        Outcome::Skips if !plan.is_hook() && !plan.needs_no_mention => Some(Section::Skips),
        Outcome::Skips | Outcome::Applies => None,
    };
    let sections = section.into_iter().chain(plan.deletes_first.then_some(Section::Deletes));
    let mut details: Vec<_> = sections.map(|section| (section, Detail::None)).collect();

    if let Some(warning) = data_loss::warning(&report.id).filter(|_| plan.outcome == Outcome::Deletes) {
        details.push((Section::Deletes, Detail::Reason(warning.into())));
    }
    details.extend(plan.reason.iter().map(|reason| (Section::Invalid, Detail::Reason(format!("Reason: {reason}")))));
    // That the input lacks an object is why any is deleted, and goes without saying.
    let goes_without_saying = |note: &NoteReport| note.code == NoteCode::NotInInput && plan.outcome == Outcome::Deletes;
    for note in report.notes.iter().filter(|note| !plan.needs_no_mention && !goes_without_saying(note)) {
        details.extend(section_of_note(plan, note).map(|section| (section, Detail::Reason(note.message.clone()))));
    }
    details
}

/// The section for which a note is the reason.
fn section_of_note(plan: &PlanReport, note: &NoteReport) -> Option<Section> {
    match note.code {
        NoteCode::NotInInput | NoteCode::NotReconciled if plan.outcome == Outcome::Skips => Some(Section::Skips),
        NoteCode::NotInInput | NoteCode::DeletesClaims | NoteCode::DeletesRelease => Some(Section::Deletes),
        NoteCode::Shared if plan.outcome == Outcome::Deletes => Some(Section::Deletes),
        NoteCode::Recreated | NoteCode::LeftDeleted if plan.deletes_first => Some(Section::Deletes),
        NoteCode::UndoesEdit => Some(Section::Undoes),
        NoteCode::DropsFromSchema => Some(Section::Changes),
        NoteCode::SecondApplyFails => Some(Section::Invalid),
        NoteCode::UnmatchedConflict => Some(Section::Conflicts),
        _ => None,
    }
}

fn section_of_change(plan: &PlanReport, row: &FieldRow) -> Section {
    if row.effect == ChangeMechanism::Forced {
        Section::Conflicts
    } else if row.undoes_hand_edit {
        Section::Undoes
    } else if row.has_other_owner && row.change.kind != ChangeKind::Added && !plan.deletes_first {
        Section::Overwrites
    } else if plan.restart_cause == Some(RestartCause::Template) && is_in_template(&row.change.path) {
        Section::Restarts
    } else if row.change.path.is(&REPLICAS) {
        Section::Scales
    } else {
        Section::Changes
    }
}

/// `None` if the Pods stay, or if the rows of the section are the whole reason.
fn restart_reason(plan: &PlanReport) -> Option<String> {
    match plan.restart_cause? {
        RestartCause::Recreated => Some("It is deleted and created again.".into()),
        RestartCause::Resumed => Some("A rollout that was held back goes on.".into()),
        RestartCause::Template => template_reason(plan),
    }
}

fn template_reason(plan: &PlanReport) -> Option<String> {
    let in_template = |row: &&FieldRow| is_in_template(&row.change.path);
    let (own, above): (Vec<_>, Vec<_>) = (plan.condensed_changes.iter().filter(in_template))
        .partition(|row| section_of_change(plan, row) == Section::Restarts);

    let above = plan.conflicts.iter().filter(in_template).chain(above);
    let mut names: Vec<_> = above.map(|row| row.change.name.as_str()).collect();
    names.dedup();

    match (names.is_empty(), own.is_empty()) {
        (true, false) => None,
        (true, true) => Some("Its Pod template gains or loses an empty field, which the controller sees.".into()),
        (false, true) => Some(format!("Its Pod template changes in {} (see above).", abridged(&names, MAX_FIELDS))),
        (false, false) => {
            Some(format!("Its Pod template changes in {} (see above), and in these:", abridged(&names, MAX_FIELDS)))
        }
    }
}
