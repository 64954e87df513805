//! What an apply will conflict on, change, remove and leave behind.
//!
//! Traces a validation error to the fields that stay although the manifest lacks them.
//!
//! What a plan that finds nothing wrong would have had to read to be sure of that.

use std::rc::Rc;

use serde_json::Value;
use strum::IntoStaticStr;

use super::advice::{self, PlanAdvice};
use super::changes::{self, Conflict, PlannedChange, Stay};
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError, SimulationResult};
use crate::apply::rejection::{Rejection, RejectionCause};
use crate::apply::simulation::Simulation;
use crate::apply::validation::{self, Rule, ValidationError};
use crate::apply::{defaults, server_side, typed};
use crate::config::Need;
use crate::deployers::hook::Hook;
use crate::deployers::release::{KeepReason, Unit};
use crate::deployers::{Caveat, Deployer, IdleReason, Method};
use crate::model::entry::{Operation, Owner, Owners};
use crate::model::lookup::Lookup;
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::ownership::{Node, Ownership, TypedObject};
use crate::model::patch::Patch;
use crate::model::path::{Element, Path};
use crate::model::schema::{InferredSchema, Type};
use crate::report::note::Note;
use crate::report::ownership_notes;
use crate::run::related_objects::RelatedObjects;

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
pub struct Proposal<'a> {
    pub tree: &'a Ownership<'a>,
    /// The live object's type, or one inferred from its entries.
    pub ty: Type<'a>,
    pub request: &'a Value,
    pub deployer: &'a dyn Deployer,
}

impl Proposal<'_> {
    pub fn live(&self) -> &Object {
        self.tree.object
    }

    pub fn is_own(&self, owner: &Owner) -> bool {
        owner.is_named(self.deployer.manager()) || (!self.is_server_side() && self.deployer.wrote(owner))
    }

    /// The same, through a subresource too.
    pub fn is_own_name(&self, owner: &Owner) -> bool {
        owner.manager == self.deployer.manager() || self.is_own(owner)
    }

    pub fn is_server_side(&self) -> bool {
        self.deployer.method() == Method::ServerSide
    }
}

impl Plan {
    /// For a manifest that its deployer is told to pass over.
    pub fn of_exclusion(manifest: &Object, live: Option<&Object>, deployer: &dyn Deployer) -> Option<Self> {
        let idle_reason =
            deployer.idle_reason(&manifest.body, live).filter(|one| matches!(one, IdleReason::Excluded(_)))?;
        let notes = vec![Note::Idle { idle_reason, unit: deployer.unit().cloned() }];
        Some(Self { outcome: Outcome::Skips, notes, ..Self::default() })
    }

    /// A suspended unit applies nothing now, and all of this once it is resumed.
    pub fn note_suspension(&mut self, manifest: &Object, deployer: &dyn Deployer) {
        if deployer.idle_reason(&manifest.body, None) != Some(IdleReason::Suspended) {
            return;
        }
        self.notes.push(Note::Idle { idle_reason: IdleReason::Suspended, unit: deployer.unit().cloned() });
        self.is_suspended = true;
        if matches!(self.outcome, Outcome::Applies | Outcome::Creates) {
            self.outcome = Outcome::Skips;
        }
    }

    /// For a hook that runs while its object from an earlier run is still there, where that is not an update.
    pub fn of_repeated_hook(manifest: &Object, hook: &Hook, deployer: &dyn Deployer) -> Option<Self> {
        if hook.replaces {
            let request = manifest.with_state(deployer.request(manifest.with_managed_fields()), Vec::new());
            return Some(Self::of_estimated_creation(&request, deployer, NoDryRun::OnlyByCreating));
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
    pub fn of_departure(unit: &Unit, keep_reason: Option<KeepReason>) -> Self {
        let outcome = if keep_reason.is_some() { Outcome::Skips } else { Outcome::Deletes };
        Self { outcome, notes: vec![Note::Left { unit: unit.clone(), keep_reason }], ..Self::default() }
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

    pub fn of_creation(manifest: &Object, deployer: &dyn Deployer, judge: &dyn DryRunner) -> Result<Self, ObjectError> {
        let request =
            manifest.with_state(deployer.creation(deployer.request(manifest.with_managed_fields())), Vec::new());
        let patch = Patch::Apply { manifest: &request.body, manager: deployer.manager(), force: false };

        let reply = if takes_duplicates(&request, deployer) {
            DryRunReply::NoDryRun(NoDryRun::OnlyByCreating)
        } else {
            judge.dry_run(&patch)?
        };
        let mut plan = match reply {
            DryRunReply::Accepted(_) => Self { outcome: Outcome::Creates, ..Self::default() },
            DryRunReply::Conflicts(_) => return Err(ObjectError::Outdated),
            DryRunReply::Invalid(refusal) | DryRunReply::NoNamespace(refusal) => {
                Self { outcome: Outcome::Invalid, rejection: Some(Rejection::Server(refusal)), ..Self::default() }
            }
            DryRunReply::NoDryRun(why) => Self::of_estimated_creation(&request, deployer, why),
        };
        plan.advice.extend(advice::on_origin(&plan, manifest));
        Ok(plan)
    }

    fn of_estimated_creation(request: &Object, deployer: &dyn Deployer, why: NoDryRun) -> Self {
        let ty = Type::built_in(&request.id.api_version, &request.id.kind);
        let of_manifest = Rejection::of_manifest(&request.body, ty).filter(|_| !takes_duplicates(request, deployer));
        let rejection = of_manifest.or_else(|| Rejection::of_creation(request, ty));

        let outcome = if rejection.is_some() { Outcome::Invalid } else { Outcome::Creates };
        Self { outcome, rejection, ..Self::judged_by(Some(why)) }
    }

    pub fn of_update(
        manifest: &Object,
        mut live: TypedObject,
        deployer: &dyn Deployer,
        judge: &dyn DryRunner,
        related_objects: &dyn RelatedObjects,
    ) -> Result<Self, ObjectError> {
        let mut notes = ownership_notes::of_object(&live.object);
        notes.extend(deployer.caveats(&manifest.body, Some(&live.object)).into_iter().map(Note::Caveat));

        if deployer.method() == Method::ServerSide && live.object.entries.is_empty() {
            server_side::start_tracking(Rc::make_mut(&mut live.object), live.ty);
        }
        let inferred = InferredSchema::from(&live.object.entries);
        let (ty, request) = (inferred.as_fallback_for(live.ty), deployer.request(manifest.with_managed_fields()));
        let forecast =
            Simulation::play(&live.object, ty, Ok(judge), |simulation| deployer.deploy(&request, simulation))?;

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

        plan.advice = advice::advise(&plan, &proposal, related_objects);
        plan.advice.extend(advice::on_origin(&plan, manifest));
        Ok(plan)
    }

    fn judged_by(no_dry_run: Option<NoDryRun>) -> Self {
        Self {
            is_estimate: no_dry_run.is_some(),
            notes: no_dry_run.map(Note::Estimate).into_iter().collect(),
            ..Self::default()
        }
    }

    fn from_forecast(proposal: &Proposal, forecast: SimulationResult, known_type: Type<'static>) -> Self {
        let mut plan = Self {
            conflicts: changes::conflicts_of(proposal, forecast.conflicts),
            is_half_applied: forecast.later_rejection.is_some(),
            rejection: forecast.rejection.or(forecast.later_rejection),
            taken_over: forecast.taken_over,
            ..Self::judged_by(forecast.no_dry_run)
        };

        if plan.rejection.is_some() {
            plan.outcome = Outcome::Invalid;
        } else if !(plan.conflicts.is_empty() && forecast.unmatched_conflicts.is_empty()) {
            plan.outcome = Outcome::Conflicts;
        }
        if forecast.is_recreated {
            plan.notes.push(Note::Recreated);
        }
        if plan.is_half_applied {
            plan.notes.push(Note::SecondApplyFails);
        }

        if let Some(result) = forecast.result {
            plan.describe(proposal, &TypedObject { ty: known_type, ..TypedObject::new(result.into()) });
        }
        plan.notes.extend(forecast.unmatched_conflicts.into_iter().map(Note::UnmatchedConflict));
        plan
    }

    /// Fills in what follows from the object as it will be, or as it was refused.
    fn describe(&mut self, proposal: &Proposal, result: &TypedObject) {
        let deltas = typed::compare(&proposal.live().body, &result.object.body, proposal.ty);
        if deltas.iter().any(|delta| delta.change.path.is(&LAST_APPLIED_PATH) && delta.change.after.is_none()) {
            self.notes.push(Note::LastAppliedRemoved);
        }

        // A result that was refused is our own computation too.
        let refusal = self.rejection.as_ref().filter(|_| !self.is_half_applied);
        self.changes = changes::changes_of(proposal, deltas, &self.conflicts, self.is_estimate || refusal.is_some());

        let after = Ownership::of(result);
        self.stays = changes::stays_of(proposal, &after);
        self.culprits = refusal.map(|rejection| culprits_of(rejection, proposal, &after)).unwrap_or_default();

        self.is_destructive = refusal.is_none() && self.changes.iter().any(|one| one.is_loss() && one.is_anothers);
    }
}

/// A plain creation takes items that share a key, which an apply refuses.
fn takes_duplicates(request: &Object, deployer: &dyn Deployer) -> bool {
    let ty = Type::built_in(&request.id.api_version, &request.id.kind);
    let has_duplicates =
        validation::validate_manifest(&request.body, ty).is_some_and(|fault| fault.rule == Rule::DuplicateKey);
    has_duplicates && deployer.method() != Method::ServerSide
}

fn culprits_of(rejection: &Rejection, proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let objection = rejection.cause();
    // What may not change is refused for a change, and not for anything that stays.
    if objection == RejectionCause::Immutable || is_invalid_by_itself(proposal) {
        return Vec::new();
    }
    let refused: Vec<_> = match rejection {
        Rejection::Server(rejection) => rejection.fields.iter().map(|field| locate(field, &after.root)).collect(),
        Rejection::Predicted(faults) => faults.iter().flat_map(ValidationError::involved).collect(),
        Rejection::HasManagedFields | Rejection::LeftNull(_) | Rejection::AlreadyExists => Vec::new(),
    };

    let mut culprits: Vec<Stay> = Vec::new();
    for field in refused {
        let mut found = around(field, objection, proposal, after);
        found.retain(|stay| culprits.iter().all(|known| known.path != stay.path));
        culprits.extend(found);
    }
    culprits
}

/// A manifest may be partial, so only what it has is held against it, and nothing that it lacks.
fn is_invalid_by_itself(proposal: &Proposal) -> bool {
    let mut alone = proposal.live().with_state(proposal.request.clone(), Vec::new());
    defaults::normalise(&mut alone.body, proposal.ty);

    let mut rules = validation::validate_object(None, &alone, proposal.ty).into_iter().map(|fault| fault.rule);
    rules
        .any(|rule| !matches!(rule, Rule::Required { .. } | Rule::MissingVolume { .. } | Rule::SelectorMismatch { .. }))
}

/// A field that is refused is either a leftover itself, or clashes with a leftover beside it,
/// as a probe's new handler does with its old one.
fn around(mut refused: Path, objection: RejectionCause, proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let mut found = if refused.len() > 1 { leftovers(&refused, proposal, after) } else { Vec::new() };
    let looks_beside = found.is_empty() && refused.len() > 2 && objection == RejectionCause::Exclusive;
    if looks_beside {
        refused.pop();
        found = leftovers(&refused, proposal, after);
    }

    // Defaults are to blame only where nothing that was written is.
    if looks_beside || found.iter().any(|stay| !stay.owners.is_empty()) {
        found.retain(|stay| !stay.owners.is_empty());
    }
    found
}

/// As much of a validation path as exists in the tree.
fn locate(field: &str, root: &Node) -> Path {
    let (mut node, mut path) = (root, Path::default());
    for step in field.split(['.', '[']).map(|step| step.trim_end_matches(']')) {
        let is_at_position = |child: &&Node| child.element.is_item() && step.parse() == Ok(child.position);
        let Some(child) = node.child(&Element::field(step)).or_else(|| node.children.iter().find(is_at_position))
        else {
            break;
        };
        path.push(child.element.clone());
        node = child;
    }
    path
}

fn leftovers(below: &Path, proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let lookup = Lookup::default();
    let mut found = Vec::new();

    after.fields(|path, node| {
        let is_leaf_below = path.starts_with(below) && !node.is_container() && node.value.is_some();
        if is_leaf_below && is_declarable(path) && lookup.find(proposal.request, path).is_none() {
            let live = node.value.as_deref().cloned();
            found.push(Stay { path: path.clone(), live, owners: after.owners(&node.owners) });
        }
    });
    found
}

impl Plan {
    /// What was not read, and could turn this plan of an update into a finding.
    pub fn lacking(&self, live: &Object, deployer: &dyn Deployer) -> Vec<Need> {
        let is_excluded = self.outcome == Outcome::Skips && !self.is_suspended;
        if self.has_trouble() || is_excluded {
            return Vec::new();
        }

        let candidates = [
            (Need::HelmRelease, self.depends_on_old_manifest(deployer)),
            (Need::DeployerSettings, lacks_settings(live, deployer)),
            (Need::ManagedFields, deployer.method() == Method::ServerSide && lacks_owners(live)),
        ];
        candidates.into_iter().filter_map(|(need, is_lacking)| is_lacking.then_some(need)).collect()
    }

    /// What Helm owns stands in for a record that was not read. That misses the fields that others have taken since,
    /// which the upgrade deletes if the old manifest has them.
    fn depends_on_old_manifest(&self, deployer: &dyn Deployer) -> bool {
        let has_others_fields = self.stays.iter().flat_map(|stay| &stay.owners).any(|owner| !deployer.wrote(owner));
        self.caveats().any(|caveat| match caveat {
            Caveat::OldManifestUnknown { decides_all } => *decides_all || has_others_fields,
            _ => false,
        })
    }
}

/// Whether the object names a Kustomization, HelmRelease or Application that was not read.
pub fn lacks_settings(live: &Object, deployer: &dyn Deployer) -> bool {
    let is_gone = deployer.idle_reason(&live.body, Some(live)) == Some(IdleReason::UnitAbsent);
    deployer.unit().is_some_and(|unit| !unit.is_release()) && deployer.resource().is_none() && !is_gone
}

/// A saved copy without managedFields does not show what an apply would remove.
fn lacks_owners(live: &Object) -> bool {
    let has_fields = || !ownership_notes::chosen(live, &ownership_notes::all_paths(live)).is_empty();
    live.origin.is_some() && live.is_untracked() && has_fields()
}
