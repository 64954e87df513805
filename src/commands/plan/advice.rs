//! What to do about a plan, given the state that this object is in.
//!
//! A plan's advice, in words.

use std::sync::Arc;

use serde_json::Value;

use super::analysis::{Outcome, Plan, Proposal};
use super::changes::{Conflict, Stay, Way};
use crate::apply::defaults::string_data;
use crate::apply::rejection::{Rejection, RejectionCause};
use crate::deployers::{Deployer, KnownManager};
use crate::model::entry::{Class, Owner, Owners, labels};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::value::has_contents;
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::report::next_step::NextStep;
use crate::run::autoscaler::{Handover, REPLICAS, is_scale_field};
use crate::run::related_objects::RelatedObjects;

pub enum PlanAdvice {
    RewriteDeadVersion,
    StripServerFields,
    /// Another owner's fields make the result invalid.
    TakeCulprits {
        owner: Arc<Owner>,
        paths: Vec<Path>,
        step: NextStep,
    },
    UnownedCulprits(Vec<Path>),
    /// The same where the deployer patches. Each path is the outermost that the manifest lacks.
    RemoveCulprits(Vec<Path>),
    /// The deployer takes these owners over, and then deletes these fields.
    TakeoverDeletes {
        owners: Owners,
        paths: Vec<Path>,
    },
    /// An autoscaler sets this field. With no name, only its entry shows that.
    Autoscaled {
        autoscaler: Option<String>,
        path: Path,
        handover: Option<Handover>,
    },
    Respell {
        path: Path,
        stored: Option<Value>,
    },
    /// The stored form has parts that no manifest should spell out.
    TakeRespelled {
        owner: Arc<Owner>,
        path: Path,
        step: NextStep,
    },
    MergeOwnEntries {
        owner: Arc<Owner>,
        step: NextStep,
    },
    Conflict {
        owner: Arc<Owner>,
        paths: Vec<Path>,
        may_omit: bool,
        cost: ForceCost,
    },
    StringDataOverwrites(Vec<Path>),
    TakeLeftovers {
        owner: Arc<Owner>,
        paths: Vec<Path>,
        step: NextStep,
    },
    /// Where the manifest is.
    Origin(String),
}

/// What forcing a conflict does to the field's owner.
pub enum ForceCost {
    RevertsHandEdit,
    FightsController,
    FightsDeployer,
    Replaces,
}

pub(super) fn advise(plan: &Plan, proposal: &Proposal, related_objects: &dyn RelatedObjects) -> Vec<PlanAdvice> {
    let adviser = Adviser { plan, proposal };
    let scaling = adviser.on_scaling(related_objects);

    let is_explained = |conflict: &&Conflict| scaling.is_some() && is_scale_field(&conflict.path, &conflict.owners);
    let (respellings, conflicts): (Vec<_>, Vec<_>) =
        plan.conflicts.iter().filter(|conflict| !is_explained(conflict)).partition(|conflict| conflict.equivalent);

    let mut advice = adviser.on_rejection();
    advice.extend(adviser.on_takeover());
    advice.extend(scaling);
    advice.extend(respellings.into_iter().map(|conflict| adviser.on_respelling(conflict)));
    advice.extend(adviser.on_conflicts(&conflicts));
    if proposal.is_server_side() && !proposal.deployer.forces() {
        advice.extend(adviser.on_overwrites());
    }
    if proposal.is_server_side() && plan.rejection.is_none() {
        advice.extend(adviser.on_leftovers());
    }
    advice
}

pub(super) fn on_origin(plan: &Plan, manifest: &Object) -> Option<PlanAdvice> {
    manifest.origin.clone().filter(|_| plan.outcome == Outcome::Invalid).map(PlanAdvice::Origin)
}

/// Each owner with its paths, in order of first appearance.
fn by_owner<'p>(held: impl Iterator<Item = (&'p Path, &'p Owners)>) -> Vec<(Arc<Owner>, Vec<Path>)> {
    let mut groups: Vec<(Arc<Owner>, Vec<Path>)> = Vec::new();
    for (path, owners) in held {
        for owner in owners {
            match groups.iter_mut().find(|(known, _)| known.is_same_entry(owner)) {
                Some((_, paths)) => paths.push(path.clone()),
                None => groups.push((owner.clone(), vec![path.clone()])),
            }
        }
    }
    groups
}

fn holders(stays: &[Stay]) -> Vec<(Arc<Owner>, Vec<Path>)> {
    by_owner(stays.iter().map(|stay| (&stay.path, &stay.owners)))
}

struct Adviser<'a> {
    plan: &'a Plan,
    proposal: &'a Proposal<'a>,
}

impl Adviser<'_> {
    fn transfer(&self, from: &Arc<Owner>, paths: &[Path]) -> NextStep {
        NextStep::transfer(from, self.proposal.deployer.manager(), paths)
    }

    fn is_taken_over(&self, owner: &Owner) -> bool {
        self.plan.taken_over.iter().any(|merged| merged.is_same_entry(owner))
    }

    fn on_rejection(&self) -> Vec<PlanAdvice> {
        let mut advice = match self.plan.rejection.as_ref().map(Rejection::cause) {
            Some(RejectionCause::RemovedVersion) => vec![PlanAdvice::RewriteDeadVersion],
            Some(RejectionCause::ServerFields) => vec![PlanAdvice::StripServerFields],
            _ => Vec::new(),
        };

        if !self.proposal.is_server_side() {
            let mut paths: Vec<_> = self.plan.culprits.iter().map(|stay| self.outermost_lacked(&stay.path)).collect();
            paths.dedup();
            advice.extend((!paths.is_empty()).then_some(PlanAdvice::RemoveCulprits(paths)));
            return advice;
        }

        for (owner, paths) in holders(&self.plan.culprits) {
            advice.push(PlanAdvice::TakeCulprits { step: self.transfer(&owner, &paths), owner, paths });
        }

        let unowned = self.plan.culprits.iter().filter(|stay| stay.owners.is_empty());
        let unowned: Vec<_> = unowned.map(|stay| stay.path.clone()).collect();
        if !unowned.is_empty() {
            advice.push(PlanAdvice::UnownedCulprits(unowned));
        }
        advice
    }

    fn outermost_lacked(&self, path: &Path) -> Path {
        let mut parents = (1..path.len()).map(|length| Path(path[..length].to_vec()));
        parents.find(|parent| parent.find(self.proposal.request).is_none()).unwrap_or_else(|| path.clone())
    }

    fn on_respelling(&self, Conflict { path, live, owners, .. }: &Conflict) -> PlanAdvice {
        match &owners[..] {
            [owner] if !owner.applies() && live.as_ref().is_some_and(has_contents) => {
                let step = self.transfer(owner, std::slice::from_ref(path));
                PlanAdvice::TakeRespelled { owner: owner.clone(), path: path.clone(), step }
            }
            _ => PlanAdvice::Respell { path: path.clone(), stored: live.clone() },
        }
    }

    /// A deployer that merges only its own entries deletes nothing that its user does not expect.
    fn on_takeover(&self) -> Option<PlanAdvice> {
        let is_anothers = |owner: &Arc<Owner>| self.is_taken_over(owner) && !self.proposal.is_own(owner);
        let lost = self.plan.changes.iter().filter(|change| change.is_loss() && change.owners.iter().any(is_anothers));

        let mut paths: Vec<_> =
            lost.map(|change| change.item.as_ref().map_or(&change.path, |item| &item.path)).collect();
        paths.dedup();
        let paths: Vec<_> = paths.into_iter().cloned().collect();
        (!paths.is_empty()).then(|| PlanAdvice::TakeoverDeletes { owners: self.plan.taken_over.clone(), paths })
    }

    fn on_scaling(&self, related_objects: &dyn RelatedObjects) -> Option<PlanAdvice> {
        let scaled = self.plan.conflicts.iter().find(|conflict| is_scale_field(&conflict.path, &conflict.owners));
        let path = scaled.map_or_else(|| Path::of(&REPLICAS), |conflict| conflict.path.clone());
        let is_reset = self.plan.changes.iter().any(|change| change.path == path && change.is_loss());
        if !is_reset && path.find(self.proposal.request).is_none() {
            return None;
        }

        let owners = self.proposal.live().owners_of(&path);
        let autoscaler = related_objects.autoscaler();
        let was_autoscaled = owners.iter().any(|owner| owner.writes("scale") && owner.class() == Class::Controller);
        if autoscaler.is_none() && !was_autoscaled {
            return None;
        }

        let Proposal { ty, request, deployer, .. } = *self.proposal;
        let handover = Handover::of(self.proposal.live(), ty, &path, request, deployer);
        Some(PlanAdvice::Autoscaled { autoscaler, path, handover })
    }

    fn on_conflicts(&self, conflicts: &[&Conflict]) -> Vec<PlanAdvice> {
        let held = by_owner(conflicts.iter().map(|conflict| (&conflict.path, &conflict.owners)));
        held.into_iter().map(|(owner, paths)| self.on_conflicts_with(owner, paths)).collect()
    }

    fn on_conflicts_with(&self, owner: Arc<Owner>, paths: Vec<Path>) -> PlanAdvice {
        if self.proposal.is_own(&owner) && owner.class() != Class::Manual {
            return PlanAdvice::MergeOwnEntries { step: self.transfer(&owner, &[]), owner };
        }

        let cost = match owner.class() {
            Class::Manual => ForceCost::RevertsHandEdit,
            Class::Controller => ForceCost::FightsController,
            _ if owner.deploys() => ForceCost::FightsDeployer,
            _ => ForceCost::Replaces,
        };
        PlanAdvice::Conflict { may_omit: !self.is_taken_over(&owner), owner, paths, cost }
    }

    fn on_overwrites(&self) -> Option<PlanAdvice> {
        let is_string_data = |path: &Path| {
            let written = string_data::written_as(&self.proposal.live().id, path);
            written.is_some_and(|written| written.find(self.proposal.request).is_some())
        };

        let overwritten =
            self.plan.changes.iter().filter(|change| change.way == Way::Overwrite && !change.owners.is_empty());
        let paths: Vec<_> = overwritten.map(|change| change.path.clone()).filter(is_string_data).collect();
        (!paths.is_empty()).then_some(PlanAdvice::StringDataOverwrites(paths))
    }

    fn on_leftovers(&self) -> Vec<PlanAdvice> {
        let mut advice = Vec::new();
        for (owner, paths) in holders(&self.plan.stays) {
            if self.is_litter(&owner) {
                advice.push(PlanAdvice::TakeLeftovers { step: self.transfer(&owner, &paths), owner, paths });
            }
        }
        advice
    }

    /// Fields of other appliers and of people are theirs to keep. Those of an earlier way of deploying are litter.
    fn is_litter(&self, owner: &Owner) -> bool {
        let was_deployer = owner.class() == Class::Deployer && !owner.applies();
        was_deployer || owner.class() == Class::Placeholder || self.proposal.is_own(owner)
    }
}

impl ReportBuilder<'_> {
    pub fn plan_advice(&self, advice: &PlanAdvice, deployer: &dyn Deployer) -> String {
        match advice {
            PlanAdvice::RewriteDeadVersion => format!(
                "An entry names an API version that no longer exists. `{}` shows how to rewrite it.",
                self.command(&NextStep::ListRepairs)
            ),
            PlanAdvice::StripServerFields => "Remove managedFields, resourceVersion and uid from the manifest.".into(),
            PlanAdvice::TakeCulprits { owner, paths, step } => format!(
                "{} stays because {} holds it, and force will not remove it. Take it over first, and this apply \
                 deletes it: `{}`",
                self.some_paths(paths, 3),
                owner.label(),
                self.command(step)
            ),
            PlanAdvice::RemoveCulprits(paths) => self.removal(paths),
            PlanAdvice::UnownedCulprits(paths) if !deployer.always_applies() => format!(
                "{} stays because nobody owns it: it is probably a default. Make this change once by hand, with a \
                 `kubectl patch` that also removes it.",
                self.some_paths(paths, 3)
            ),
            PlanAdvice::UnownedCulprits(paths) => format!(
                "{} stays because nobody owns it: it is probably a default. Apply it once with its live value, then \
                 drop it, or remove it with `kubectl patch`.",
                self.some_paths(paths, 3)
            ),
            PlanAdvice::TakeoverDeletes { owners, paths } => format!(
                "{} will take over all that {} owns, and then delete what this manifest lacks: {}. Neither \
                 `kubectl diff` nor --dry-run=server shows this. To keep a field, add it to the manifest.",
                deployer.tool().title,
                labels(owners),
                self.some_paths(paths, 4)
            ),
            PlanAdvice::Autoscaled { autoscaler, path, handover } => {
                self.scaling(autoscaler.as_deref(), path, handover.as_ref())
            }
            PlanAdvice::TakeRespelled { owner, path, step } => format!(
                "{} conflicts only in what the server has added to it. Take it over from {}, which changes no value: `{}`",
                self.path_text(path),
                owner.label(),
                self.command(step)
            ),
            PlanAdvice::Respell { path, stored } => self.respelling(path, stored.as_ref()),
            PlanAdvice::MergeOwnEntries { owner, step } => format!(
                "{} conflicts with itself: its Update and Apply entries are two owners. Merge them: `{}`",
                owner.label(),
                self.command(step)
            ),
            PlanAdvice::Conflict { owner, paths, may_omit, cost } => format!(
                "{} holds {}: to keep the live value, {}. {} {}.",
                owner.label(),
                self.some_paths(paths, 2),
                how_to_keep(*may_omit),
                deployer.tool().force_flag.unwrap_or("Forcing"),
                force_cost(cost)
            ),
            PlanAdvice::StringDataOverwrites(paths) => format!(
                "stringData.KEY stands for data.KEY, but the server looks for conflicts by name, so this apply \
                 overwrites {} with no conflict. Apply data in place of stringData to be warned.",
                self.some_paths(paths, 3)
            ),
            PlanAdvice::TakeLeftovers { owner, paths, step } => format!(
                "{} still holds {}, and force will not remove it. To have the next apply delete it: `{}`",
                owner.label(),
                self.some_paths(paths, 3),
                self.command(step)
            ),
            PlanAdvice::Origin(origin) => format!("The manifest is in {origin}."),
        }
    }

    pub fn scaling(&self, autoscaler: Option<&str>, path: &Path, handover: Option<&Handover>) -> String {
        let scaler = autoscaler.map_or("An autoscaler".into(), |name| format!("HPA {name}"));
        let opening = format!("{scaler} sets {}, so the manifest should omit it", self.path_text(path));
        let reset = "omitting it resets it to its default (1 for built-in kinds)";

        match handover {
            None => format!("{opening}. That may reset it once, so plan it first."),
            Some(Handover::Safe) => format!("{opening}. That is safe now: the value stays."),
            Some(Handover::ParkFirst { holder, step }) => format!(
                "{opening}, but that is not safe yet: while {} is its only owner, {reset}. Park it first: `{}`",
                holder.label(),
                self.command(step)
            ),
            Some(Handover::EditLastAppliedFirst) => format!(
                "{opening}, but that is not safe yet: while last-applied has it, {reset}. Remove it from there first: `{}`",
                self.command(&NextStep::EditLastApplied)
            ),
            Some(Handover::Resets) => {
                format!("{opening}, but with this deployer {reset}, and no command prevents that. Pick a quiet time.")
            }
        }
    }

    /// A null in a manifest removes a field, but not a list item.
    fn removal(&self, paths: &[Path]) -> String {
        let are_fields = paths.iter().all(|path| path.last().is_some_and(|last| !last.is_item()));
        let remedy = if are_fields { "Set it to null in the manifest, or undo" } else { "Undo" };
        format!(
            "{} stays, because a patch removes only what the last manifest had. {remedy} it with `kubectl edit`.",
            self.some_paths(paths, 3)
        )
    }

    fn respelling(&self, path: &Path, stored: Option<&Value>) -> String {
        let field = self.path_text(path);
        match self.value(path, stored).as_ref().map(Redacted::value) {
            Some(Some(shown)) if Some(shown) != stored => {
                format!(
                    "{field} conflicts only in its spelling. Write it as it is stored, which --show-secrets prints."
                )
            }
            Some(Some(stored)) => {
                format!("{field} conflicts only in its spelling. Write {stored}, as it is stored, to share it.")
            }
            Some(None) => format!("{field} conflicts only in its spelling. Write it without line breaks."),
            None => format!("{field} conflicts although its value is the same as none. Leave it out."),
        }
    }
}

fn how_to_keep(may_omit: bool) -> &'static str {
    if may_omit {
        "omit it or match it"
    } else {
        "match it. Do not omit it: kubectl takes this owner over, and would delete it"
    }
}

fn force_cost(cost: &ForceCost) -> &'static str {
    match cost {
        ForceCost::RevertsHandEdit => "reverts that hand edit",
        ForceCost::FightsController => "takes over from a controller, which will probably write again",
        ForceCost::FightsDeployer => "takes over, and its next apply will conflict or take it back",
        ForceCost::Replaces => "replaces what it wrote",
    }
}
