//! The closing line of `drift` and of `plan`.

use std::collections::{BTreeMap, BTreeSet};

use super::drift::BaselineKind;
use super::note::{NoteCode, WordedNote};
use super::plan::Outcome;
use super::scan::Unseen;
use super::{Identity, Report, ReportBody, Summary};
use crate::model::problem::counted;

/// How much was seen of what the verdict on one object needs. Later variants are worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verification {
    Whole,
    /// The team's file accepts all that was not seen.
    Accepted,
    Lacking,
}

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
    pub fn count(&mut self, report: &Report, verification: Verification) {
        let ReportBody::Drift(drift) = &report.body else { return };
        let accepted = drift.changes.iter().filter(|change| change.accepted.is_some()).count();
        self.accepted_changes += accepted;
        self.compared += usize::from(drift.baseline.is_some());

        match verification {
            _ if accepted < drift.changes.len() => self.drifted += 1,
            _ if drift.baseline.is_none() => self.not_compared += 1,
            Verification::Lacking => self.unverified += 1,
            Verification::Accepted => self.partly_compared += 1,
            Verification::Whole if accepted > 0 => self.accepted += 1,
            Verification::Whole => {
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
                Unseen::Accepted { .. } => self.accepted_kinds.push(one.words()),
                Unseen::ServedVersions => {}
            }
        }
    }

    /// Objects are counted in no fixed order, so the least stands for the rest.
    fn keep(&mut self, id: &Identity, note: &WordedNote) {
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
    pub fn summary(&self, is_of_all_kinds: bool) -> Option<Summary> {
        let objects = self.compared + self.not_compared;
        let notes = self.quiet_notes.iter().map(|(code, note)| WordedNote { code: *code, message: note.words() });
        let mut notes: Vec<_> = notes.filter(|_| objects > 1).collect();

        let kinds = self.accepted_kinds.iter().map(|words| format!("Not seen: {words}."));
        notes.extend(kinds.map(|message| WordedNote { code: NoteCode::UnseenAccepted, message }));

        (objects > 1 || is_of_all_kinds).then(|| Summary::Totals { line: self.counts() + &self.asides(), notes })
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

#[derive(Default)]
pub struct PlanTotals {
    applies: usize,
    unchanged: usize,
    creates: usize,
    conflicts: usize,
    invalid: usize,
    deletes: usize,
    skips: usize,
    /// By their events. One that is invalid is counted as that.
    hooks: BTreeMap<String, usize>,
    /// Objects that lose a field which another manager wrote.
    destructive: usize,
    estimates: usize,
    /// Why they are estimates, which is said once for all.
    reasons: BTreeSet<String>,
}

impl PlanTotals {
    pub fn count(&mut self, report: &Report) {
        let ReportBody::Plan(plan) = &report.body else { return };
        let events = plan.hook_events.join("+");
        match plan.outcome {
            Outcome::Applies | Outcome::Creates if !events.is_empty() => *self.hooks.entry(events).or_default() += 1,
            Outcome::Skips if !events.is_empty() => *self.hooks.entry(format!("{events} (not run)")).or_default() += 1,
            Outcome::Applies if plan.changes_nothing() => self.unchanged += 1,
            Outcome::Applies => self.applies += 1,
            Outcome::Creates => self.creates += 1,
            Outcome::Conflicts => self.conflicts += 1,
            Outcome::Invalid => self.invalid += 1,
            Outcome::Deletes => self.deletes += 1,
            Outcome::Skips => self.skips += 1,
        }
        self.destructive += usize::from(plan.is_destructive);
        self.estimates += usize::from(plan.is_estimate && plan.hook_events.is_empty());

        let reasons = report.notes.iter().filter(|note| note.code == NoteCode::Estimate);
        self.reasons.extend(reasons.map(|note| note.message.clone()));
    }

    pub fn has_trouble(&self) -> bool {
        self.conflicts + self.invalid + self.deletes + self.destructive > 0
    }

    /// `client` is the manager and the tool that were planned for, unless each object had its own.
    /// `unplanned` is how many objects the units have beside those of the input.
    pub fn summary(&self, client: Option<(&str, &str)>, unplanned: usize) -> Summary {
        let outcomes = [
            (self.applies, "to change"),
            (self.creates, "to create"),
            (self.deletes, "to DELETE"),
            (self.conflicts, "with conflicts"),
            (self.invalid, "invalid"),
            (self.skips, "skipped"),
            (self.unchanged, "unchanged"),
        ];
        let objects = counted(outcomes.iter().map(|(count, _)| count).sum(), "object");
        let client = match client {
            None => ", each as it is deployed".into(),
            Some((name, tool)) if name == tool => format!(" as {name}"),
            Some((name, tool)) => format!(" as {name} (client: {tool})"),
        };

        let mut line = format!("{objects}{client}{}.", tally(": ", &outcomes));
        let among_them = [(self.destructive, "losing other managers' fields"), (self.estimates, "estimated")];
        let hooks: Vec<_> = self.hooks.iter().map(|(events, count)| (*count, events.as_str())).collect();
        let remarks = [
            tally(" Among them: ", &among_them),
            tally(" Hooks: ", &hooks),
            tally(" Also: ", &[(unplanned, "deployed but not in the input (see --prune)")]),
        ];
        line.extend(remarks.iter().filter(|remark| !remark.is_empty()).map(|remark| format!("{remark}.")));

        let notes =
            self.reasons.iter().map(|message| WordedNote { code: NoteCode::Estimate, message: message.clone() });
        Summary::Totals { line, notes: notes.collect() }
    }
}

/// The counts that are not zero, after `lead`. Empty if there is none.
fn tally(lead: &str, counts: &[(usize, &str)]) -> String {
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if parts.is_empty() { String::new() } else { format!("{lead}{}", parts.join(", ")) }
}
