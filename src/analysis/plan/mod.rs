//! What an apply will conflict on, change, remove and leave behind.

mod advice;
mod changes;
mod conflicts;
mod culprits;
mod needs;
mod stays;

use std::rc::Rc;

use serde_json::Value;
use strum::IntoStaticStr;

pub use self::advice::{ForceCost, PlanAdvice};
pub use self::changes::{PlannedChange, Way};
pub use self::conflicts::Conflict;
pub use self::needs::lacks_settings;
pub use self::stays::Stay;
use super::completeness;
use super::note::Note;
use super::ownership::Ownership;
use super::subject::Subject;
use super::surroundings::Surroundings;
use crate::apply::forecast::{DryRunReply, DryRunner, Forecast, Unasked, Upset};
use crate::apply::foresee::{self, Rule};
use crate::apply::rehearsal::Rehearsal;
use crate::apply::rejection::Rejection;
use crate::apply::{server_side, typed};
use crate::model::entry::{Operation, Owner, Owners};
use crate::model::object::{LAST_APPLIED_PATH, Object};
use crate::model::patch::Patch;
use crate::model::schema::{Inferred, Type};
use crate::tools::deployer::{Deployer, Method};
use crate::tools::hook::Hook;
use crate::tools::remarks::{Caveat, Idleness};
use crate::tools::unit::{Reprieve, Unit};

#[derive(Clone, Copy, Debug, Default, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Applies,
    Creates,
    Conflicts,
    /// It fails even when forced.
    Invalid,
    /// It has left its unit.
    Deletes,
    /// Its deployer passes it over.
    Skips,
}

#[derive(Default)]
pub struct Plan {
    pub outcome: Outcome,
    pub is_estimate: bool,
    pub conflicts: Vec<Conflict>,
    pub changes: Vec<PlannedChange>,
    pub stays: Vec<Stay>,
    pub rejection: Option<Rejection>,
    /// The fields left behind that make the result invalid.
    pub culprits: Vec<Stay>,
    /// Its changes are made before a later write is refused.
    pub is_half_applied: bool,
    /// It deletes or resets what another manager wrote.
    pub is_destructive: bool,
    /// The entries that the deployer merges into its own.
    pub taken_over: Owners,
    pub advice: Vec<PlanAdvice>,
    pub notes: Vec<Note>,
    pub hook: Option<Hook>,
    /// Nothing of it happens until its unit is resumed.
    pub is_suspended: bool,
}

/// A request over a live object, and who sends it.
struct Proposal<'a> {
    tree: &'a Ownership<'a>,
    /// The live object's type, or one inferred from its entries.
    ty: Type<'a>,
    request: &'a Value,
    deployer: &'a dyn Deployer,
}

impl Proposal<'_> {
    fn live(&self) -> &Object {
        self.tree.object
    }

    fn is_own(&self, owner: &Owner) -> bool {
        owner.is_named(self.deployer.manager()) || (!self.is_server_side() && self.deployer.wrote(owner))
    }

    /// The same, through a subresource too.
    fn is_own_name(&self, owner: &Owner) -> bool {
        owner.manager == self.deployer.manager() || self.is_own(owner)
    }

    fn is_server_side(&self) -> bool {
        self.deployer.method() == Method::ServerSide
    }
}

impl Plan {
    /// For a manifest that its deployer is told to pass over.
    pub fn of_exclusion(manifest: &Object, live: Option<&Object>, deployer: &dyn Deployer) -> Option<Self> {
        let idleness = deployer.idleness(&manifest.body, live).filter(|one| matches!(one, Idleness::Excluded(_)))?;
        let notes = vec![Note::Idle { idleness, unit: deployer.unit().cloned() }];
        Some(Self { outcome: Outcome::Skips, notes, ..Self::default() })
    }

    /// A suspended unit applies nothing now, and all of this once it is resumed.
    pub fn note_suspension(&mut self, manifest: &Object, deployer: &dyn Deployer) {
        if deployer.idleness(&manifest.body, None) != Some(Idleness::Suspended) {
            return;
        }
        self.notes.push(Note::Idle { idleness: Idleness::Suspended, unit: deployer.unit().cloned() });
        self.is_suspended = true;
        if matches!(self.outcome, Outcome::Applies | Outcome::Creates) {
            self.outcome = Outcome::Skips;
        }
    }

    /// For a hook that runs while its object from an earlier run is still there, where that is not an update.
    pub fn of_repeated_hook(manifest: &Object, hook: &Hook, deployer: &dyn Deployer) -> Option<Self> {
        if hook.replaces {
            let request = manifest.with_state(deployer.request(manifest.whole()), Vec::new());
            return Some(Self::of_estimated_creation(&request, deployer, Unasked::OnlyByCreating));
        }
        let rejection = Some(Rejection::AlreadyExists);
        (deployer.method() != Method::ServerSide).then(|| Self {
            outcome: Outcome::Invalid,
            rejection,
            ..Self::default()
        })
    }

    pub fn mark_as_hook(&mut self, hook: Hook) {
        self.notes.push(Note::Caveat(Caveat::Hook { runs: self.outcome != Outcome::Skips }));
        self.hook = Some(hook);
    }

    /// Whether it fails the run.
    pub fn has_trouble(&self) -> bool {
        self.is_destructive || matches!(self.outcome, Outcome::Conflicts | Outcome::Invalid | Outcome::Deletes)
    }

    pub fn caveats(&self) -> impl Iterator<Item = &Caveat> {
        self.notes.iter().filter_map(|note| if let Note::Caveat(caveat) = note { Some(caveat) } else { None })
    }

    /// For a live object that its unit no longer has.
    pub fn of_departure(unit: &Unit, reprieve: Option<Reprieve>) -> Self {
        let outcome = if reprieve.is_some() { Outcome::Skips } else { Outcome::Deletes };
        Self { outcome, notes: vec![Note::Left { unit: unit.clone(), reprieve }], ..Self::default() }
    }

    /// Says so if the object is deployed in another way than the one that was planned.
    pub fn compare_deployers(&mut self, planned: &dyn Deployer, actual: &dyn Deployer, live: &Object) {
        let is_same = (planned.method(), planned.manager()) == (actual.method(), actual.manager());
        let own_entries = live.entries_where(|owner| owner.is(planned.manager(), Operation::Apply));
        let is_second_applier =
            planned.method() == actual.method() && !actual.tool().has_units && !own_entries.is_empty();

        if !is_same && !is_second_applier {
            let (tool, method, manager) = (actual.tool(), actual.method(), actual.manager().into());
            self.notes.push(Note::DeployedOtherwise { tool, method, manager });
        }
    }

    pub fn of_creation(manifest: &Object, deployer: &dyn Deployer, judge: &dyn DryRunner) -> Result<Self, Upset> {
        let request = manifest.with_state(deployer.creation(deployer.request(manifest.whole())), Vec::new());
        let patch = Patch::Apply { manifest: &request.body, manager: deployer.manager(), force: false };

        let reply = if takes_duplicates(&request, deployer) {
            DryRunReply::Unasked(Unasked::OnlyByCreating)
        } else {
            judge.dry_run(&patch)?
        };
        let mut plan = match reply {
            DryRunReply::Accepted(_) => Self { outcome: Outcome::Creates, ..Self::default() },
            DryRunReply::Conflicts(_) => return Err(Upset::Outdated),
            DryRunReply::Invalid(refusal) | DryRunReply::NoNamespace(refusal) => {
                Self { outcome: Outcome::Invalid, rejection: Some(Rejection::Server(refusal)), ..Self::default() }
            }
            DryRunReply::Unasked(why) => Self::of_estimated_creation(&request, deployer, why),
        };
        plan.advice.extend(advice::on_origin(&plan, manifest));
        Ok(plan)
    }

    fn of_estimated_creation(request: &Object, deployer: &dyn Deployer, why: Unasked) -> Self {
        let ty = Type::built_in(&request.id.api_version, &request.id.kind);
        let of_manifest = Rejection::of_manifest(&request.body, ty).filter(|_| !takes_duplicates(request, deployer));
        let rejection = of_manifest.or_else(|| Rejection::of_creation(request, ty));

        let outcome = if rejection.is_some() { Outcome::Invalid } else { Outcome::Creates };
        Self { outcome, rejection, ..Self::judged_by(Some(why)) }
    }

    pub fn of_update(
        manifest: &Object,
        mut live: Subject,
        deployer: &dyn Deployer,
        judge: &dyn DryRunner,
        surroundings: &dyn Surroundings,
    ) -> Result<Self, Upset> {
        let mut notes = completeness::of_object(&live.object);
        notes.extend(deployer.caveats(&manifest.body, Some(&live.object)).into_iter().map(Note::Caveat));

        if deployer.method() == Method::ServerSide && live.object.entries.is_empty() {
            server_side::start_tracking(Rc::make_mut(&mut live.object), live.ty);
        }
        let inferred = Inferred::from(&live.object.entries);
        let (ty, request) = (inferred.unless(live.ty), deployer.request(manifest.whole()));
        let forecast = Rehearsal::play(&live.object, ty, Ok(judge), |rehearsal| deployer.deploy(&request, rehearsal))?;

        let tree = Ownership::of(&live);
        let proposal = Proposal { tree: &tree, ty, request: &request, deployer };
        let mut plan = Self::from_forecast(&proposal, forecast, live.ty);

        plan.notes.extend(notes);
        if plan.is_estimate && !live.versions.is_empty() {
            plan.notes.push(Note::EstimateAcrossVersions);
        }
        // The server has judged a request that we had to guess.
        let is_guess = plan.caveats().any(|one| matches!(one, Caveat::OldManifestUnknown { .. } | Caveat::JqRules));
        plan.is_estimate |= is_guess;

        plan.advice = advice::advise(&plan, &proposal, surroundings);
        plan.advice.extend(advice::on_origin(&plan, manifest));
        Ok(plan)
    }

    fn judged_by(unasked: Option<Unasked>) -> Self {
        Self {
            is_estimate: unasked.is_some(),
            notes: unasked.map(Note::Estimate).into_iter().collect(),
            ..Self::default()
        }
    }

    fn from_forecast(proposal: &Proposal, forecast: Forecast, known_type: Type<'static>) -> Self {
        let mut plan = Self {
            conflicts: conflicts::of(proposal, forecast.clashes),
            is_half_applied: forecast.later_rejection.is_some(),
            rejection: forecast.rejection.or(forecast.later_rejection),
            taken_over: forecast.taken_over,
            ..Self::judged_by(forecast.unasked)
        };

        if plan.rejection.is_some() {
            plan.outcome = Outcome::Invalid;
        } else if !(plan.conflicts.is_empty() && forecast.unmatched.is_empty()) {
            plan.outcome = Outcome::Conflicts;
        }
        if forecast.is_recreated {
            plan.notes.push(Note::Recreated);
        }
        if plan.is_half_applied {
            plan.notes.push(Note::SecondApplyFails);
        }

        if let Some(result) = forecast.result {
            plan.describe(proposal, &Subject { ty: known_type, ..Subject::new(result.into()) });
        }
        plan.notes.extend(forecast.unmatched.into_iter().map(Note::UnmatchedConflict));
        plan
    }

    /// Fills in what follows from the object as it will be, or as it was refused.
    fn describe(&mut self, proposal: &Proposal, result: &Subject) {
        let deltas = typed::compare(&proposal.live().body, &result.object.body, proposal.ty);
        if deltas.iter().any(|delta| delta.path.is(&LAST_APPLIED_PATH) && delta.after.is_none()) {
            self.notes.push(Note::LastAppliedRemoved);
        }

        // A result that was refused is our own computation too.
        let refusal = self.rejection.as_ref().filter(|_| !self.is_half_applied);
        self.changes = changes::of(proposal, deltas, &self.conflicts, self.is_estimate || refusal.is_some());

        let after = Ownership::of(result);
        self.stays = stays::of(proposal, &after);
        self.culprits = refusal.map(|rejection| culprits::of(rejection, proposal, &after)).unwrap_or_default();

        self.is_destructive = refusal.is_none() && self.changes.iter().any(|one| one.is_loss() && one.is_anothers);
    }
}

/// A plain creation takes items that share a key, which an apply refuses.
fn takes_duplicates(request: &Object, deployer: &dyn Deployer) -> bool {
    let ty = Type::built_in(&request.id.api_version, &request.id.kind);
    let has_duplicates = foresee::in_manifest(&request.body, ty).is_some_and(|fault| fault.rule == Rule::DuplicateKey);
    has_duplicates && deployer.method() != Method::ServerSide
}
