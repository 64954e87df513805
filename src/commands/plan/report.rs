//! One object's plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::analysis::{Outcome, Plan};
use super::changes::{Conflict, PlannedChange, Stay, Way};
use crate::deployers::Deployer;
use crate::model::change::{Change, ChangeKind};
use crate::model::problem::counted;
use crate::output::manager::Manager;
use crate::output::note::NoteCode;
use crate::output::report::{Report, Visibility};
use crate::redact::Redacted;
use crate::report::ReportBuilder;

pub struct PlanReport {
    pub outcome: Outcome,
    /// The outcome in a few words.
    pub verdict: String,
    /// What it is planned for, as `--client` names it.
    pub client: Option<&'static str>,
    /// Empty unless it is a hook.
    pub hook_events: Vec<String>,
    pub is_estimate: bool,
    pub has_losses: bool,
    pub is_destructive: bool,
    pub reason: Option<String>,
    /// What stays, and makes the result invalid.
    pub culprits: Vec<StayRow>,
    pub conflicts: Vec<ConflictRow>,
    pub changes_title: &'static str,
    /// Each leaf.
    pub changes: Vec<ChangeRow>,
    /// The same for people: losses first, a list item that comes or goes as one row, and no conflict again.
    pub gist: Vec<ChangeRow>,
    pub stays: Vec<StayRow>,
    pub advice: Vec<String>,
}

pub struct ConflictRow {
    /// From live to wanted.
    pub field: Redacted<Change>,
    pub owners: Vec<Manager>,
    pub equivalent: bool,
}

pub struct ChangeRow {
    /// From live to wanted.
    pub field: Redacted<Change>,
    pub verb: ChangeKind,
    pub way: Way,
    pub owners: Vec<Manager>,
    /// Someone other than the deployer is among them.
    pub is_anothers: bool,
}

pub struct StayRow {
    /// Its `before` is the live value.
    pub field: Redacted<Change>,
    pub owners: Vec<Manager>,
}

impl PlanReport {
    pub fn changes_nothing(&self) -> bool {
        self.outcome == Outcome::Applies && self.changes.is_empty()
    }
}

impl ChangeRow {
    fn is_loss(&self) -> bool {
        self.verb == ChangeKind::Removed || self.way == Way::Reset
    }
}

impl ReportBuilder<'_> {
    pub fn plan(&self, plan: &Plan, deployer: Option<&dyn Deployer>) -> Report<PlanReport> {
        let culprits: BTreeSet<_> = plan.culprits.iter().map(|culprit| &culprit.path).collect();
        let stays = plan.stays.iter().filter(|stay| !culprits.contains(&stay.path));
        let gist = self.gist(&plan.changes);
        let losses = gist.iter().filter(|row| row.is_loss()).count();

        let body = PlanReport {
            outcome: plan.outcome,
            verdict: verdict(plan, losses, deployer),
            client: deployer.map(|deployer| deployer.tool().client),
            hook_events: plan
                .hook
                .iter()
                .flat_map(|hook| &hook.events)
                .map(|one| self.redactor.scrub_credentials(one))
                .collect(),
            is_estimate: plan.is_estimate,
            has_losses: plan.changes.iter().any(PlannedChange::is_loss),
            is_destructive: plan.is_destructive,
            reason: plan.rejection.as_ref().map(|rejection| self.rejection(rejection)),
            culprits: plan.culprits.iter().map(|stay| self.stay_row(stay)).collect(),
            conflicts: plan.conflicts.iter().map(|conflict| self.conflict_row(conflict)).collect(),
            changes_title: changes_title(plan),
            changes: plan.changes.iter().map(|change| self.change_row(change)).collect(),
            gist,
            stays: stays.map(|stay| self.stay_row(stay)).collect(),
            advice: plan.advice.iter().filter_map(|advice| Some(self.plan_advice(advice, deployer?))).collect(),
        };
        let is_uneventful = body.changes_nothing() && body.stays.is_empty() && body.advice.is_empty();

        let report = self.report(&plan.notes, body);
        let is_quiet = is_uneventful && report.notes.iter().all(|note| note.code == NoteCode::Estimate);
        Report { visibility: if is_quiet { Visibility::IfAlone } else { Visibility::Always }, ..report }
    }

    fn stay_row(&self, stay: &Stay) -> StayRow {
        StayRow {
            field: self.change_at(&stay.path, ChangeKind::Removed, stay.live.as_ref(), None),
            owners: Manager::all(&stay.owners),
        }
    }

    fn conflict_row(&self, conflict: &Conflict) -> ConflictRow {
        let field =
            self.change_at(&conflict.path, ChangeKind::Changed, conflict.live.as_ref(), conflict.wanted.as_ref());
        ConflictRow { field, owners: Manager::all(&conflict.owners), equivalent: conflict.equivalent }
    }

    fn change_row(&self, change: &PlannedChange) -> ChangeRow {
        let wanted = change.wanted.as_ref().filter(|_| change.way != Way::Allocated);
        let field = self.change_at(&change.path, change.verb(), change.live.as_ref(), wanted);
        let owners = Manager::all(&change.owners);
        ChangeRow { field, verb: change.verb(), way: change.way, owners, is_anothers: change.is_anothers }
    }

    fn gist(&self, changes: &[PlannedChange]) -> Vec<ChangeRow> {
        let in_one_item = |a: &PlannedChange, b: &PlannedChange| {
            a.item.as_ref().zip(b.item.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
        };
        let mut groups: Vec<_> = changes.chunk_by(in_one_item).collect();
        groups.sort_by_key(|group| !group[0].is_loss());

        let mut rows = Vec::new();
        for group in groups {
            match self.item_row(group) {
                Some(row) => rows.push(row),
                None => rows.extend(group.iter().map(|change| self.change_row(change))),
            }
        }
        rows.retain(|row| row.way != Way::Forced || row.is_loss());
        rows
    }

    /// One row for the leaves of an item, unless they have different owners.
    fn item_row(&self, leaves: &[PlannedChange]) -> Option<ChangeRow> {
        if leaves.iter().any(|change| change.way == Way::Allocated) {
            return None;
        }
        let mut owned = leaves.iter().filter(|change| !change.owners.is_empty());
        let first = owned.next().or(leaves.first())?;
        let item = first.item.as_ref().filter(|_| owned.all(|change| change.owners == first.owners))?;

        let [before, after] = [&first.live, &first.wanted].map(|side| side.as_ref().map(|_| &item.value));
        Some(ChangeRow { field: self.change_at(&item.path, first.verb(), before, after), ..self.change_row(first) })
    }
}

fn verdict(plan: &Plan, losses: usize, deployer: Option<&dyn Deployer>) -> String {
    match plan.outcome {
        Outcome::Creates | Outcome::Applies if plan.hook.is_some() => "runs".into(),
        Outcome::Skips if plan.hook.is_some() => "is not run".into(),
        Outcome::Skips if plan.is_suspended => "waits until its deployer is resumed".into(),
        Outcome::Creates => match deployer.map(Deployer::tool).filter(|tool| tool.has_units) {
            Some(tool) => format!("will be created by {}", tool.title),
            None => "will be created".into(),
        },
        Outcome::Deletes => "will be DELETED".into(),
        Outcome::Skips => "is left as it is".into(),
        Outcome::Invalid if plan.is_half_applied => "invalid: it applies only in part, and only once".into(),
        Outcome::Invalid => "invalid".into(),
        Outcome::Conflicts if plan.conflicts.is_empty() => "conflicts".into(),
        Outcome::Conflicts => counted(plan.conflicts.len(), "conflict"),
        Outcome::Applies if losses > 0 => format!("applies, and removes or resets {}", counted(losses, "field")),
        Outcome::Applies if plan.changes.is_empty() => "applies, with no change".into(),
        Outcome::Applies => "applies".into(),
    }
}

fn changes_title(plan: &Plan) -> &'static str {
    match plan.outcome {
        Outcome::Conflicts => "Other changes, if forced",
        Outcome::Invalid if plan.is_half_applied => "Changes that the first apply makes",
        Outcome::Invalid => "Changes that it attempts",
        Outcome::Skips if plan.is_suspended => "Changes, once it is resumed",
        Outcome::Applies | Outcome::Creates | Outcome::Deletes | Outcome::Skips => "Changes",
    }
}
