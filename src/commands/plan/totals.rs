//! Counts the outcomes of a plan, for its closing line and its exit code.

use std::collections::{BTreeMap, BTreeSet};

use super::analysis::{Finding, Outcome};
use super::report::PlanReport;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Report;
use crate::report::Totals;

/// How many objects have each outcome.
#[derive(Default)]
pub struct Counts {
    pub findings: BTreeSet<Finding>,
    /// The invalid object that sorts first.
    pub first_invalid: Option<Identity>,
    applies: usize,
    unchanged: usize,
    creates: usize,
    conflicts: usize,
    invalid: usize,
    deletes: usize,
    skips: usize,
    /// Hooks by their events. An invalid hook is counted under `invalid`.
    hooks: BTreeMap<String, usize>,
    /// Objects that lose a field which another manager wrote.
    destructive: usize,
    /// Objects that are deleted to be created again.
    deleted_first: usize,
    restarts: usize,
    /// Objects that change in place, and keep their Pods.
    plain_changes: usize,
    estimates: usize,
    /// Why plans are estimates. The summary gives each reason once.
    reasons: BTreeSet<String>,
}

impl Counts {
    pub fn count(&mut self, report: &Report<PlanReport>) {
        let plan = &report.body;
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
        if plan.outcome == Outcome::Invalid && self.first_invalid.as_ref().is_none_or(|first| report.id < *first) {
            self.first_invalid = Some(report.id.clone());
        }
        self.destructive += usize::from(plan.is_destructive);
        self.deleted_first += usize::from(plan.deletes_first);
        let changes = plan.outcome == Outcome::Applies && plan.hook_events.is_empty() && !plan.changes.is_empty();
        self.plain_changes += usize::from(changes && !plan.restarts && !plan.deletes_first);
        self.restarts += usize::from(plan.restarts);
        self.estimates += usize::from(plan.is_estimate && plan.hook_events.is_empty());

        let reasons = report.notes.iter().filter(|note| note.code == NoteCode::Estimate);
        self.reasons.extend(reasons.map(|note| note.message.clone()));
    }

    /// What the deploy comes to, the most harmful first, as in `1 deletion, 2 restarts, 5 changes, no conflict`.
    pub fn in_short(&self) -> String {
        let counts = [
            (self.invalid, "invalid object"),
            (self.conflicts, "conflicting object"),
            (self.deletes + self.deleted_first, "deletion"),
            (self.restarts, "restart"),
            (self.creates, "creation"),
            (self.plain_changes, "change"),
        ];
        let mut parts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| counted(*count, what)).collect();
        if parts.is_empty() {
            return "no change".into();
        }
        if self.conflicts == 0 {
            parts.push("no conflict".into());
        }
        parts.join(", ")
    }

    /// `client` is the manager and the tool that were planned for, unless each object had its own.
    /// `unplanned_count` is how many objects the releases have beside those of the input.
    pub fn summary(&self, client: Option<(&str, &str)>, unplanned_count: usize) -> Totals {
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

        let mut line = format!("{objects}{client}{}.", list_counts(": ", &outcomes));
        let among_them = [
            (self.deleted_first, "DELETED first"),
            (self.restarts, "restarting"),
            (self.destructive, "losing other managers' fields"),
            (self.estimates, "estimated"),
        ];
        let hooks: Vec<_> = self.hooks.iter().map(|(events, count)| (*count, events.as_str())).collect();
        let remarks = [
            list_counts(" Among them: ", &among_them),
            list_counts(" Hooks: ", &hooks),
            list_counts(" Also: ", &[(unplanned_count, "deployed but not in the input (see --prune)")]),
        ];
        line.extend(remarks.iter().filter(|remark| !remark.is_empty()).map(|remark| format!("{remark}.")));

        let notes =
            self.reasons.iter().map(|message| NoteReport { code: NoteCode::Estimate, message: message.clone() });
        Totals { line, notes: notes.collect() }
    }
}

/// The counts that are not zero, after `prefix`. Empty if there is none.
fn list_counts(prefix: &str, counts: &[(usize, &str)]) -> String {
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if parts.is_empty() { String::new() } else { format!("{prefix}{}", parts.join(", ")) }
}
