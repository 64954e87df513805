//! Counts the outcomes of a plan, for its verdict, its exit code and the closing line of `-o wide`.

use std::collections::{BTreeMap, BTreeSet};

use super::analysis::{Finding, Outcome};
use super::details::{self, Detail};
use super::report::PlanReport;
use super::section::Section;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Report;
use crate::report::Totals;

const MAX_DEPLOYERS: usize = 3;
const NOT_RUN: &str = " (not run)";

/// How many objects have each outcome.
#[derive(Default)]
pub struct Counts {
    pub findings: BTreeSet<Finding>,
    /// The invalid object that sorts first.
    pub first_invalid: Option<Identity>,
    /// An earlier copy of an object is sent too, and may fail or leave fields behind.
    pub has_unplanned_copy: bool,
    /// The objects that a sync by hand deletes if it prunes.
    pub may_be_pruned: usize,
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
    /// Objects in each section, but fields in those of hand edits and other managers.
    by_section: BTreeMap<Section, usize>,
    suspended: usize,
    /// A server-side apply was planned on an object that was saved without its managedFields.
    lacks_owners: bool,
    objects: usize,
    last_object: Option<Identity>,
    namespaces: BTreeSet<String>,
    deployers: BTreeSet<String>,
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
            Outcome::Skips if !events.is_empty() => *self.hooks.entry(format!("{events}{NOT_RUN}")).or_default() += 1,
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
        self.suspended += usize::from(plan.is_suspended);
        self.lacks_owners |=
            plan.is_server_side && report.notes.iter().any(|note| note.code == NoteCode::NoManagedFields);
        self.restarts += usize::from(plan.restarts);
        self.estimates += usize::from(plan.is_estimate && plan.hook_events.is_empty());

        let reasons = report.notes.iter().filter(|note| note.code == NoteCode::Estimate);
        self.reasons.extend(reasons.map(|note| note.message.clone()));

        self.objects += 1;
        self.last_object = Some(report.id.clone());
        self.namespaces.extend(report.id.namespace.clone());
        self.deployers.extend(plan.planned_for.clone());
        self.count_sections(report);
    }

    fn count_sections(&mut self, report: &Report<PlanReport>) {
        let mut sections = BTreeSet::new();
        for (section, detail) in details::of(report) {
            let is_counted = match (section, detail) {
                (_, Detail::Advice(_)) => false,
                (Section::Undoes | Section::Overwrites, _) => true,
                _ => sections.insert(section),
            };
            *self.by_section.entry(section).or_default() += usize::from(is_counted);
        }
    }

    /// What the deploy comes to, the most harmful first, as in `1 deletion, 2 restarts, 5 objects changed, no conflict`.
    pub fn verdict(&self) -> String {
        let words = [
            (Section::Invalid, "invalid object", ""),
            (Section::Conflicts, "conflicting object", ""),
            (Section::Deletes, "deletion", ""),
            (Section::Undoes, "hand edit", " undone"),
            (Section::Overwrites, "field", " overwritten"),
            (Section::Restarts, "restart", ""),
            (Section::Scales, "scaling", ""),
            (Section::Creates, "creation", ""),
            (Section::Changes, "object", " changed"),
        ];
        let count = |section| self.by_section.get(&section).copied().filter(|count| *count > 0);
        let part = |(section, noun, verb)| Some(format!("{}{verb}", counted(count(section)?, noun)));
        let (failures, others) = words.split_at(2);
        let [failures, mut parts] =
            [failures, others].map(|words| Vec::from_iter(words.iter().copied().filter_map(part)));

        if self.may_be_pruned > 0 {
            parts.insert(0, format!("{} if the sync prunes", counted(self.may_be_pruned, "deletion")));
        }
        if failures.is_empty() {
            let ending = if self.lacks_owners { "conflicts NOT KNOWN" } else { "no conflict" };
            parts.push(if parts.is_empty() { "no change" } else { ending }.into());
        }
        parts.extend((self.suspended > 0).then(|| format!("{} suspended", counted(self.suspended, "object"))));

        let estimate = match self.estimates {
            0 => "",
            some if some < self.objects - self.hooks.values().sum::<usize>() => " (partly an estimate)",
            _ => " (estimate)",
        };
        match (failures.join(", "), parts.join(", ")) {
            (failures, others) if failures.is_empty() => others + estimate,
            (failures, others) if others.is_empty() => format!("FAILS on {failures}{estimate}"),
            // Some deployers go on after a failure, so the words must not suggest that the rest is spared.
            (failures, others) => format!("FAILS on {failures}; also {others}{estimate}"),
        }
    }

    /// Such as `12 objects in shop`.
    pub fn objects(&self) -> String {
        match (&self.last_object, &Vec::from_iter(&self.namespaces)[..]) {
            (Some(only), _) if self.objects == 1 => only.to_string(),
            (_, []) => counted(self.objects, "object"),
            (_, [namespace]) => format!("{} objects in {namespace}", self.objects),
            (_, several) => format!("{} objects in {} namespaces", self.objects, several.len()),
        }
    }

    /// What the overview says under its verdict. A release's heading has named the deployer, and not the objects.
    pub fn scope(&self, is_release: bool, unplanned_count: usize) -> String {
        let not_run = self.hooks.iter().filter(|(events, _)| events.ends_with(NOT_RUN)).map(|(_, count)| count).sum();
        let left_out = [
            (if self.objects > 1 { self.unchanged } else { 0 }, "unchanged"),
            (not_run, if not_run == 1 { "hook that does not run" } else { "hooks that do not run" }),
            (unplanned_count, "deployed but not in the input (see --prune)"),
        ];
        let left_out = list_counts("Not listed: ", &left_out);

        let sentences = [
            is_release.then(|| format!("{}.", self.objects())),
            planned_for(&self.deployers),
            (self.destructive > 0)
                .then(|| "It removes some fields that others wrote, which counts as a deletion.".into()),
            (!left_out.is_empty()).then(|| format!("{left_out}.")),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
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

/// Such as `Planned for kubectl, client-side.`
fn planned_for(deployers: &BTreeSet<String>) -> Option<String> {
    let shown: Vec<_> = deployers.iter().take(MAX_DEPLOYERS).map(String::as_str).collect();
    let more = deployers.len() - shown.len();
    let more = if more > 0 { format!("; and {more} more") } else { String::new() };
    (!shown.is_empty()).then(|| format!("Planned for {}{more}.", shown.join("; ")))
}

/// The counts that are not zero, after `prefix`. Empty if there is none.
fn list_counts(prefix: &str, counts: &[(usize, &str)]) -> String {
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if parts.is_empty() { String::new() } else { format!("{prefix}{}", parts.join(", ")) }
}
