//! Counts the objects of a `drift` run by their result, and words the summary at its end.

use std::collections::BTreeMap;

use super::baseline::BaselineKind;
use super::changes::NextApply;
use super::report::DriftReport;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Report;
use crate::report::Totals;
use crate::run::kinds::SkippedKind;
use crate::run::verdict::Completeness;

/// The counts of a run. Each count is of objects, unless its name says otherwise.
#[derive(Default)]
pub(super) struct DriftTotals {
    /// They had a baseline.
    compared: usize,
    clean: usize,
    /// The clean ones that had no manifest.
    checked_only_for_edits: usize,
    pub drifted: usize,
    /// They have changes, and the team accepts every one.
    accepted: usize,
    /// They had no baseline.
    not_compared: usize,
    /// No drift was found, but something that could have shown some was not seen.
    unverified: usize,
    /// Like `unverified`, but the team accepts that it was not seen.
    partly_compared: usize,
    /// Under `--all-kinds`, those with no baseline of their own. They have no report.
    pub skipped: usize,
    /// A release lists them, and they were forbidden or failed.
    unread: usize,
    accepted_changes: usize,
    /// What the next apply does to the changes that are not accepted, each value once.
    pub next_applies: Vec<NextApply>,
    /// The kinds of release that could not be looked for in other namespaces.
    pub unlisted_releases: Vec<String>,
    unread_kinds: usize,
    apis_down: usize,
    /// Descriptions of the forbidden kinds that the team accepts.
    accepted_kinds: Vec<String>,
    /// An object with no changes is only counted, so its notes go into the summary.
    notes: BTreeMap<NoteCode, NoteGroup>,
}

impl DriftTotals {
    pub fn count(&mut self, report: &Report<DriftReport>, verification: Completeness) {
        let drift = &report.body;
        let accepted = drift.changes.iter().filter(|change| change.accepted.is_some()).count();
        self.accepted_changes += accepted;
        for change in drift.changes.iter().filter(|change| change.accepted.is_none()) {
            if !self.next_applies.contains(&change.next_apply) {
                self.next_applies.push(change.next_apply);
            }
        }
        self.compared += usize::from(drift.baseline.is_some());

        match verification {
            _ if accepted < drift.changes.len() => self.drifted += 1,
            _ if drift.baseline.is_none() => self.not_compared += 1,
            Completeness::Incomplete => self.unverified += 1,
            Completeness::Accepted => self.partly_compared += 1,
            Completeness::Complete if accepted > 0 => self.accepted += 1,
            Completeness::Complete => {
                self.clean += 1;
                self.checked_only_for_edits += usize::from(drift.baseline == Some(BaselineKind::Applier));
            }
        }

        if drift.changes.is_empty() {
            let notes = report.notes.iter().chain(&drift.notes);
            let one_per_code: BTreeMap<_, _> = notes.map(|note| (note.code, note)).collect();
            one_per_code.into_values().for_each(|note| self.count_note(&report.id, note));
        }
    }

    /// Objects are counted in no fixed order, so the one that sorts first is kept as the example.
    fn count_note(&mut self, id: &Identity, note: &NoteReport) {
        let new_group = |objects| NoteGroup { id: id.clone(), message: note.message.clone(), objects };
        let group = self.notes.entry(note.code).or_insert_with(|| new_group(0));
        group.objects += 1;
        if *id < group.id {
            *group = new_group(group.objects);
        }
    }

    pub fn count_unread(&mut self) {
        self.unread += 1;
    }

    pub fn count_unseen(&mut self, unseen: &[SkippedKind]) {
        for one in unseen {
            match one {
                SkippedKind::ApiDown(_) => self.apis_down += 1,
                SkippedKind::Failed { .. } => self.unread_kinds += 1,
                SkippedKind::Forbidden { resources, .. } => self.unread_kinds += resources.len(),
                SkippedKind::Accepted { .. } => self.accepted_kinds.push(one.description()),
                SkippedKind::ServedVersions => {}
            }
        }
    }

    pub fn has_compared_any(&self) -> bool {
        self.compared > 0
    }

    /// Whether every object was seen, and every change in it.
    pub fn saw_all(&self) -> bool {
        self.unverified + self.partly_compared + self.not_compared + self.unread == 0 && self.accepted_kinds.is_empty()
    }

    pub fn has_changes(&self) -> bool {
        self.drifted + self.accepted_changes > 0
    }

    /// What was found in one release, to follow its name.
    pub fn verdict(&self) -> String {
        let total = self.compared + self.not_compared;
        let objects = counted(total, "object");
        let unchecked = self.not_compared + self.unverified + self.partly_compared;

        let mut verdict = match self.drifted {
            0 if total == 0 => "no object to compare".into(),
            0 if unchecked + self.unread > 0 => format!("no drift found in {objects}"),
            0 if self.checked_only_for_edits > 0 => format!("no edit or deletion in {objects}"),
            0 if self.accepted > 0 => format!("only accepted drift in {objects}"),
            0 => format!("no drift in {objects}"),
            1 => format!("1 of {objects} has drifted"),
            drifted => format!("{drifted} of {objects} have drifted"),
        };
        if unchecked > 0 {
            verdict += &format!(", {unchecked} not fully checked");
        }
        if self.unread > 0 {
            verdict += &format!(", {} more NOT READ", self.unread);
        }
        verdict
    }

    /// `None` for a single object, whose own report says everything. A run over all kinds or a release always has one.
    pub fn summary(&self, is_broad: bool) -> Option<Totals> {
        let has_several_objects = self.compared + self.not_compared > 1;
        if !has_several_objects && !is_broad {
            return None;
        }

        let mut notes = Vec::new();
        if has_several_objects {
            notes.extend(self.notes.iter().map(|(code, group)| NoteReport { code: *code, message: group.describe() }));
        }
        for kinds in &self.accepted_kinds {
            notes.push(NoteReport { code: NoteCode::UnseenAccepted, message: format!("Not seen: {kinds}.") });
        }
        if !self.unlisted_releases.is_empty() {
            let kinds = self.unlisted_releases.join(" or ");
            let message = format!(
                "You may not list {kinds} in all namespaces. One that is kept elsewhere, and has no object left here, is not seen."
            );
            notes.push(NoteReport { code: NoteCode::NotRead, message });
        }
        Some(Totals { line: self.object_counts() + &self.other_counts(), notes })
    }

    fn object_counts(&self) -> String {
        let mut line = format!("{} clean", self.clean);
        if self.checked_only_for_edits > 0 {
            line += &format!(" ({} checked only for edits)", self.checked_only_for_edits);
        }
        line += &format!(", {} drifted", self.drifted);
        if self.accepted > 0 {
            line += &format!(", {} accepted", self.accepted);
        }
        line += &format!(", {} not compared", self.not_compared);
        if self.not_compared > 0 {
            line += " (no baseline)";
        }
        if self.partly_compared > 0 {
            line += &format!(", {} compared in part (accepted)", self.partly_compared);
        }
        if self.unverified > 0 {
            line += &format!(", {} unverified (something was not seen)", self.unverified);
        }
        line
    }

    fn other_counts(&self) -> String {
        let counts = [
            (self.accepted_changes, "change", "accepted"),
            (self.skipped, "object", "skipped for having no deployer"),
            (self.unread, "object", "NOT READ"),
            (self.unread_kinds, "kind", "NOT READ"),
            (self.apis_down, "API", "DOWN"),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        counts.map(|(count, noun, what)| format!("; {} {what}", counted(count, noun))).collect()
    }
}

/// The notes with one code: one object's note as the example, and how many objects have such a note.
struct NoteGroup {
    id: Identity,
    message: String,
    objects: usize,
}

impl NoteGroup {
    fn describe(&self) -> String {
        let Self { id, message, objects } = self;
        match objects - 1 {
            0 => format!("{id}: {message}"),
            more => format!("{id}, and {more} more like it: {message}"),
        }
    }
}
