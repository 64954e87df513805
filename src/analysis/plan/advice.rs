//! What to do about a plan, given the state that this object is in.

use std::sync::Arc;

use serde_json::Value;

use super::changes::Way;
use super::conflicts::Conflict;
use super::stays::Stay;
use super::{Outcome, Plan, Proposal};
use crate::analysis::autoscaler::{Handover, REPLICAS, is_scale_field};
use crate::analysis::next_step::NextStep;
use crate::analysis::surroundings::Surroundings;
use crate::apply::rejection::{Objection, Rejection};
use crate::apply::stored::string_data;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::value::has_contents;
use crate::tools::Catalogued;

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

pub(super) fn advise(plan: &Plan, proposal: &Proposal, surroundings: &dyn Surroundings) -> Vec<PlanAdvice> {
    let adviser = Adviser { plan, proposal };
    let scaling = adviser.on_scaling(surroundings);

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
        let mut advice = match self.plan.rejection.as_ref().map(Rejection::objection) {
            Some(Objection::DeadVersion) => vec![PlanAdvice::RewriteDeadVersion],
            Some(Objection::ServerFields) => vec![PlanAdvice::StripServerFields],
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

    fn on_scaling(&self, surroundings: &dyn Surroundings) -> Option<PlanAdvice> {
        let scaled = self.plan.conflicts.iter().find(|conflict| is_scale_field(&conflict.path, &conflict.owners));
        let path = scaled.map_or_else(|| Path::of(&REPLICAS), |conflict| conflict.path.clone());
        let is_reset = self.plan.changes.iter().any(|change| change.path == path && change.is_loss());
        if !is_reset && path.find(self.proposal.request).is_none() {
            return None;
        }

        let owners = self.proposal.live().owners_of(&path);
        let autoscaler = surroundings.autoscaler();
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
