//! The closing line of `drift` and of `plan`.

use std::collections::BTreeMap;

use super::baseline::BaselineKind;
use super::report::DriftReport;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::{Report, Totals};
use crate::run::kinds::Unseen;
use crate::run::verdict::Verification;

#[derive(Default)]
pub struct DriftTotals {
    /// Objects that had a baseline.
    compared: usize,
    clean: usize,
    pub drifted: usize,
    /// Objects whose every change is accepted.
    accepted: usize,
    /// In those and in the drifted ones.
    accepted_changes: usize,
    not_compared: usize,
    /// Among all kinds, those with no baseline of their own. They have no report.
    pub passed_over: usize,
    unseen_kinds: usize,
    unseen_apis: usize,
    /// Forbidden kinds that the team accepts, in words.
    accepted_kinds: Vec<String>,
    /// Of the clean ones, those with no manifest.
    only_for_edits: usize,
    /// No drift was found, but something that could have shown some was not seen.
    unverified: usize,
    /// The same, where the team accepts that.
    partly_compared: usize,
    quiet_notes: BTreeMap<NoteCode, QuietNote>,
}

/// The notes of one code on objects that are only counted.
struct QuietNote {
    first: (Identity, String),
    objects: usize,
}

impl DriftTotals {
    pub fn count(&mut self, report: &Report<DriftReport>, verification: Verification) {
        let drift = &report.body;
        let accepted = drift.changes.iter().filter(|change| change.accepted.is_some()).count();
        self.accepted_changes += accepted;
        self.compared += usize::from(drift.baseline.is_some());

        match verification {
            _ if accepted < drift.changes.len() => self.drifted += 1,
            _ if drift.baseline.is_none() => self.not_compared += 1,
            Verification::Incomplete => self.unverified += 1,
            Verification::Accepted => self.partly_compared += 1,
            Verification::Complete if accepted > 0 => self.accepted += 1,
            Verification::Complete => {
                self.clean += 1;
                self.only_for_edits += usize::from(drift.baseline == Some(BaselineKind::Applier));
            }
        }

        if drift.changes.is_empty() {
            let notes = report.notes.iter().chain(&drift.notes);
            let by_code: BTreeMap<_, _> = notes.map(|note| (note.code, note)).collect();
            by_code.into_values().for_each(|note| self.keep(&report.id, note));
        }
    }

    pub fn count_unseen(&mut self, unseen: &[Unseen]) {
        for one in unseen {
            match one {
                Unseen::ApiDown(_) => self.unseen_apis += 1,
                Unseen::Failed { .. } => self.unseen_kinds += 1,
                Unseen::Forbidden { resources, .. } => self.unseen_kinds += resources.len(),
                Unseen::Accepted { .. } => self.accepted_kinds.push(one.description()),
                Unseen::ServedVersions => {}
            }
        }
    }

    /// Objects are counted in no fixed order, so the least stands for the rest.
    fn keep(&mut self, id: &Identity, note: &NoteReport) {
        let this = || (id.clone(), note.message.clone());
        let kept = self.quiet_notes.entry(note.code).or_insert_with(|| QuietNote { first: this(), objects: 0 });
        kept.objects += 1;
        if *id < kept.first.0 {
            kept.first = this();
        }
    }

    pub fn has_compared_any(&self) -> bool {
        self.compared > 0
    }

    /// Whether every object that there is was seen, and every change in it.
    pub fn saw_all(&self) -> bool {
        self.unverified + self.partly_compared + self.not_compared == 0 && self.accepted_kinds.is_empty()
    }

    /// A lone object's own report says it all, unless it is all that was found among every kind.
    pub fn summary(&self, is_of_all_kinds: bool) -> Option<Totals> {
        let objects = self.compared + self.not_compared;
        let notes = self.quiet_notes.iter().map(|(code, note)| NoteReport { code: *code, message: note.words() });
        let mut notes: Vec<_> = notes.filter(|_| objects > 1).collect();

        let kinds = self.accepted_kinds.iter().map(|words| format!("Not seen: {words}."));
        notes.extend(kinds.map(|message| NoteReport { code: NoteCode::UnseenAccepted, message }));

        (objects > 1 || is_of_all_kinds).then(|| Totals { line: self.counts() + &self.asides(), notes })
    }

    fn counts(&self) -> String {
        let Self { clean, drifted, accepted, not_compared, only_for_edits, partly_compared, unverified, .. } = *self;
        let why = if not_compared > 0 { " (no baseline)" } else { "" };

        let mut line = format!("{clean} clean");
        line.extend((only_for_edits > 0).then(|| format!(" ({only_for_edits} checked only for edits)")));
        line += &format!(", {drifted} drifted");
        line.extend((accepted > 0).then(|| format!(", {accepted} accepted")));
        line += &format!(", {not_compared} not compared{why}");
        line.extend((partly_compared > 0).then(|| format!(", {partly_compared} compared in part (accepted)")));
        line.extend((unverified > 0).then(|| format!(", {unverified} unverified (something was not seen)")));
        line
    }

    fn asides(&self) -> String {
        let asides = [
            (self.accepted_changes, "change", "accepted"),
            (self.passed_over, "object", "with no baseline passed over"),
            (self.unseen_kinds, "kind", "NOT READ"),
            (self.unseen_apis, "API", "DOWN"),
        ];
        let asides = asides.into_iter().filter(|(count, ..)| *count > 0);
        asides.map(|(count, noun, what)| format!("; {} {what}", counted(count, noun))).collect()
    }
}

impl QuietNote {
    fn words(&self) -> String {
        let (id, message) = &self.first;
        match self.objects - 1 {
            0 => format!("{id}: {message}"),
            more => format!("{id}, and {more} more like it: {message}"),
        }
    }
}
