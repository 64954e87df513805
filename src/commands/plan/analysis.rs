//! Works out the [`Plan`] for one object. An update is simulated as its deployer would send it, and the result is
//! compared with the live object: `changes` and `leftovers` describe the fields, and `advice` says what to do about
//! them. A plan also knows which failed reads could hide a finding from it.

use std::rc::Rc;

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::advice::{Advice, Adviser, NextAutoscaler};
use super::changes::{self, PlannedFields, PlannedUpdate};
use super::generated::Replaced;
use super::restarts::{RestartCause, Rollout};
use super::{hand_edits, leftovers};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError};
use crate::apply::rejection::Rejection;
use crate::apply::simulation::{Simulation, SimulationResult};
use crate::apply::validation::{self, Rule};
use crate::apply::{server_side, typed};
use crate::config::RequiredData;
use crate::deployers::hook::Hook;
use crate::deployers::release::next_deploy::Refusal;
use crate::deployers::release::{KeepReason, ReleaseId};
use crate::deployers::release_kind::ReleaseKind;
use crate::deployers::{Caveat, Deployer, IdleReason, Method, helm, kubectl};
use crate::model::entry::{Operation, Owners};
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::ownership::{Ownership, TypedObject};
use crate::model::patch::Patch;
use crate::model::path::Path;
use crate::model::schema::{InferredSchema, Type};
use crate::model::value::same;
use crate::report::data_loss;
use crate::report::note::Note;
use crate::report::ownership_notes;

/// What becomes of an object as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, IntoStaticStr, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Applies,
    Creates,
    Conflicts,
    /// It fails even when forced.
    Invalid,
    /// Its release no longer has it.
    Deletes,
    /// Its deployer leaves it alone.
    Skips,
}

/// The values of `--fail-on`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Finding {
    Conflicts,
    /// An object is invalid, or the whole release is refused.
    Invalid,
    /// An object is deleted, or a field that another manager wrote.
    Deletes,
    /// A hand edit is lost.
    Undoes,
    Restarts,
    /// Anything but a hook is created, changed or deleted.
    Changes,
    /// The server has not checked an object that is no hook.
    Estimates,
}

/// What the next deploy will do to one object.
#[derive(Default)]
pub struct Plan {
    pub outcome: Outcome,
    /// No server has checked it, or the request had to be guessed.
    pub is_estimate: bool,
    pub fields: PlannedFields,
    pub rejection: Option<Rejection>,
    /// It makes the tool refuse the whole release.
    pub refusal: Option<Refusal>,
    /// Its changes are made before a later write is refused.
    pub is_half_applied: bool,
    /// It deletes or resets what another manager wrote.
    pub is_destructive: bool,
    /// The object is deleted with its data, to be created again.
    pub deletes_first: bool,
    /// `None` unless it replaces running Pods.
    pub restart_cause: Option<RestartCause>,
    /// The entries that the deployer merges into its own.
    pub taken_over: Owners,
    pub advice: Vec<Advice>,
    pub notes: Vec<Note>,
    pub hook: Option<Hook>,
    /// For a new generated ConfigMap or Secret.
    pub replaced: Option<Replaced>,
    /// Nothing of it happens until its release is resumed.
    pub is_suspended: bool,
    /// It is skipped, and is already as its manifest says.
    pub needs_no_mention: bool,
    /// It is skipped, unless whoever starts the sync asks for pruning.
    pub may_be_pruned: bool,
    /// The deploy also sends an earlier copy of the manifest, which differs.
    pub has_unplanned_copy: bool,
}

impl Plan {
    pub fn of_update(
        manifest: &Object,
        mut live: TypedObject,
        deployer: &dyn Deployer,
        server: &dyn DryRunner,
        autoscaler: &dyn Fn() -> NextAutoscaler,
    ) -> Result<Self, ObjectError> {
        let mut notes = ownership_notes::of_object(&live.object);
        let caveats = deployer.caveats(&manifest.body, Some(&live.object)).into_iter();
        notes.extend(caveats.filter(|caveat| *caveat != Caveat::LastAppliedHasLiveValues).map(Note::Caveat));

        // A saved copy may only have lost its entries, so nothing is known to conflict.
        if deployer.method() == Method::ServerSide && live.object.entries.is_empty() && !lacks_owners(&live.object) {
            server_side::start_tracking(Rc::make_mut(&mut live.object), live.ty);
        }
        let inferred = InferredSchema::from(&live.object.entries);
        let (ty, request) = (inferred.as_fallback_for(live.ty), deployer.request(manifest.with_managed_fields()));
        let simulated =
            Simulation::play(&live.object, ty, Ok(server), |simulation| deployer.deploy(&request, simulation))?;

        let tree = Ownership::of(&live);
        let update = PlannedUpdate { tree: &tree, ty, request: &request, deployer };
        let mut plan = Self::from_simulation(&update, simulated, live.ty);

        plan.notes.extend(notes);
        if plan.is_estimate && !live.versions.is_empty() {
            plan.notes.push(Note::EstimateAcrossVersions);
        }
        let is_guess = plan.caveats().any(Caveat::makes_request_a_guess);
        plan.is_estimate |= is_guess;

        let Self { fields, rejection, taken_over, .. } = &plan;
        plan.advice = Adviser { update: &update, fields, rejection: rejection.as_ref(), taken_over }.advise(autoscaler);
        plan.point_to_manifest(manifest);
        Ok(plan)
    }

    pub fn of_creation(
        manifest: &Object,
        deployer: &dyn Deployer,
        server: &dyn DryRunner,
    ) -> Result<Self, ObjectError> {
        let request =
            manifest.with_state(deployer.creation(deployer.request(manifest.with_managed_fields())), Vec::new());
        let patch = Patch::Apply { manifest: &request.body, manager: deployer.manager(), force: false };

        let reply = if creates_duplicate_keys(&request, deployer) {
            DryRunReply::NoDryRun(NoDryRun::OnlyByCreating)
        } else {
            server.dry_run(&patch)?
        };
        let mut plan = match reply {
            DryRunReply::Accepted(_) => Self { outcome: Outcome::Creates, ..Self::default() },
            DryRunReply::Conflicts(_) => return Err(ObjectError::Outdated),
            DryRunReply::Invalid(refusal) if deployer.drops_unknown_fields() && refusal.is_for_unknown_field() => {
                Self::of_estimated_creation(&request, deployer, NoDryRun::OnlyByCreating)
            }
            DryRunReply::Invalid(refusal) | DryRunReply::NoNamespace(refusal) => {
                Self::of_rejection(Rejection::Server(refusal))
            }
            DryRunReply::NoDryRun(reason) => Self::of_estimated_creation(&request, deployer, reason),
        };
        plan.point_to_manifest(manifest);
        Ok(plan)
    }

    fn of_estimated_creation(request: &Object, deployer: &dyn Deployer, reason: NoDryRun) -> Self {
        let ty = Type::built_in(&request.id.api_version, &request.id.kind);
        let is_lenient = deployer.drops_unknown_fields() || creates_duplicate_keys(request, deployer);
        let of_manifest = Rejection::of_manifest(&request.body, ty).filter(|_| !is_lenient);
        let rejection = of_manifest.or_else(|| Rejection::of_creation(request, ty));

        let outcome = if rejection.is_some() { Outcome::Invalid } else { Outcome::Creates };
        Self { outcome, rejection, ..Self::new(Some(reason)) }
    }

    /// For a hook whose object from an earlier run still exists. `None` if the hook is sent as an ordinary update.
    pub fn of_repeated_hook(
        manifest: &Object,
        hook: &Hook,
        deployer: &dyn Deployer,
        server: Option<&dyn DryRunner>,
    ) -> Result<Option<Self>, ObjectError> {
        if hook.replaces {
            let mut plan = Self::of_new_hook(manifest, deployer, server)?;

            // Any other hook is meant to be replaced each time.
            plan.deletes_first = data_loss::warning(&manifest.id).is_some();
            plan.notes.extend(plan.deletes_first.then(|| Note::of_recreation(plan.rejection.is_some())));
            return Ok(Some(plan));
        }
        let is_update = hook.is_applied || deployer.method() == Method::ServerSide;
        Ok((!is_update).then(|| Self::of_rejection(Rejection::AlreadyExists)))
    }

    /// For a manifest that its deployer is told to skip.
    pub fn of_exclusion(manifest: &Object, live: Option<&Object>, deployer: &dyn Deployer) -> Option<Self> {
        let is_exclusion = |reason: &IdleReason| matches!(reason, IdleReason::Excluded(_) | IdleReason::InCrdsFolder);
        let idle_reason = deployer.idle_reason(&manifest.body, live).filter(is_exclusion)?;
        let notes = vec![Note::Idle { idle_reason, release: deployer.release_id().cloned() }];
        let is_installed =
            idle_reason == IdleReason::InCrdsFolder && live.is_some_and(|live| has_spec_of(live, manifest));
        Some(Self { outcome: Outcome::Skips, notes, needs_no_mention: is_installed, ..Self::default() })
    }

    pub fn of_rejection(rejection: Rejection) -> Self {
        Self { outcome: Outcome::Invalid, rejection: Some(rejection), ..Self::default() }
    }

    pub fn of_refusal(refusal: Refusal) -> Self {
        Self { outcome: Outcome::Invalid, refusal: Some(refusal), ..Self::default() }
    }

    /// For a hook whose name is taken, or is still to be generated. Our dry run is an apply, so the server can validate
    /// only a copy under another name.
    pub fn of_new_hook(
        manifest: &Object,
        deployer: &dyn Deployer,
        server: Option<&dyn DryRunner>,
    ) -> Result<Self, ObjectError> {
        let request = manifest.with_state(deployer.request(manifest.with_managed_fields()), Vec::new());
        let reply = server.map(|server| server.dry_run_copy(&request.body, deployer.manager())).transpose()?;

        let mut plan = match reply {
            Some(DryRunReply::Invalid(refusal)) => Self::of_rejection(Rejection::Server(refusal)),
            _ => Self::of_estimated_creation(&request, deployer, NoDryRun::OnlyByCreating),
        };
        plan.point_to_manifest(manifest);
        Ok(plan)
    }

    /// For a live object that its release no longer has.
    pub fn of_pruned(live: &Object, release: &ReleaseId, keep_reason: Option<KeepReason>) -> Self {
        let outcome = if keep_reason.is_some() { Outcome::Skips } else { Outcome::Deletes };
        let mut notes = vec![Note::NotInInput { release: release.clone(), keep_reason }];
        if outcome == Outcome::Deletes {
            notes.extend(data_loss::claims_deleted_with(live));
            notes.extend(ReleaseKind::deletes_objects_with(live).then_some(Note::DeletesRelease));

            let marked = helm::annotated_release(live).map(ReleaseId::of_helm).filter(|_| !release.has_resource());
            notes.extend(marked.filter(|marked| !marked.may_be(release)).map(Note::DeletedFromOther));
        }
        Self { outcome, notes, may_be_pruned: keep_reason == Some(KeepReason::SyncIsManual), ..Self::default() }
    }

    /// An empty plan, marked as an estimate if there was no dry run.
    fn new(no_dry_run: Option<NoDryRun>) -> Self {
        Self {
            is_estimate: no_dry_run.is_some(),
            notes: no_dry_run.map(Note::Estimate).into_iter().collect(),
            ..Self::default()
        }
    }

    fn from_simulation(update: &PlannedUpdate, simulated: SimulationResult, known_type: Type<'static>) -> Self {
        let mut plan = Self {
            is_half_applied: simulated.later_rejection.is_some(),
            rejection: simulated.rejection.or(simulated.later_rejection),
            taken_over: simulated.taken_over,
            ..Self::new(simulated.no_dry_run)
        };
        plan.fields.conflicts = changes::conflicts_of(update, simulated.conflicts);

        if plan.rejection.is_some() {
            plan.outcome = Outcome::Invalid;
        } else if !plan.fields.conflicts.is_empty() || !simulated.unmatched_conflicts.is_empty() {
            plan.outcome = Outcome::Conflicts;
        }
        if simulated.is_recreated {
            plan.notes.push(Note::of_recreation(plan.rejection.is_some()));
            plan.notes.extend(data_loss::claims_deleted_with(update.live()));
            // A binding holds nothing but what its manifest says.
            plan.deletes_first = !update.live().id.kind.ends_with("RoleBinding");
        }
        if plan.is_half_applied {
            plan.notes.push(Note::SecondApplyFails);
        }

        if let Some(result) = simulated.result {
            let result = TypedObject { ty: known_type, ..TypedObject::new(result.into()) };
            plan.compare_with_result(update, &result);

            let rollout = Rollout {
                live: update.live(),
                result: &result.object,
                changes: &plan.fields.changes,
                is_computed: plan.is_estimate,
                is_recreated: simulated.is_recreated,
            };
            if plan.rejection.is_none() || plan.is_half_applied {
                plan.restart_cause = rollout.restart_cause();
                plan.notes.extend(data_loss::of_update(update.live(), &result.object));
                plan.notes.extend(changes::lost_ports(update, &result.object));
            }
        }
        plan.notes.extend(simulated.unmatched_conflicts.into_iter().map(Note::UnmatchedConflict));
        plan
    }

    /// Fills in what changes and what stays. `result` is the object as it will be, or as it was refused.
    fn compare_with_result(&mut self, update: &PlannedUpdate, result: &TypedObject) {
        let deltas = typed::compare(&update.live().body, &result.object.body, update.ty);
        if deltas.iter().any(|delta| delta.change.path.is(&LAST_APPLIED_PATH) && delta.change.after.is_none()) {
            self.notes.push(Note::LastAppliedRemoved);
        }

        // The server returns no object when it refuses a write, so we computed that result too.
        let rejection = self.rejection.as_ref().filter(|_| !self.is_half_applied);
        let is_computed = self.is_estimate || rejection.is_some();
        self.fields.changes = changes::changes_of(update, deltas, &self.fields.conflicts, is_computed);
        hand_edits::mark_undone(update, &mut self.fields.changes);

        let after = Ownership::of(result);
        self.fields.stays = leftovers::stays_of(update, &after);
        match rejection {
            Some(rejection) => self.fields.invalidating = leftovers::invalidating_of(rejection, update, &after),
            None => {
                self.is_destructive =
                    self.fields.changes.iter().any(|change| change.is_loss() && change.has_other_owner);
            }
        }
    }

    /// A suspended release applies nothing now, and all of this once it is resumed.
    pub fn note_suspension(&mut self, manifest: &Object, deployer: &dyn Deployer) {
        if deployer.idle_reason(&manifest.body, None) != Some(IdleReason::Suspended) {
            return;
        }
        self.notes.push(Note::Idle { idle_reason: IdleReason::Suspended, release: deployer.release_id().cloned() });
        self.is_suspended = true;
        if matches!(self.outcome, Outcome::Applies | Outcome::Creates) {
            self.outcome = Outcome::Skips;
        }
    }

    /// Adds a note if the object is deployed in another way than the one that was planned.
    pub fn compare_deployers(&mut self, planned: &dyn Deployer, actual: &dyn Deployer, live: &Object) {
        let is_same = (planned.method(), planned.manager()) == (actual.method(), actual.manager());
        let own_entries = live.entries_where(|owner| owner.is(planned.manager(), Operation::Apply));
        let is_second_applier =
            planned.method() == actual.method() && !actual.tool().has_releases && !own_entries.is_empty();

        if !is_same && !is_second_applier {
            let (tool, method, manager) = (actual.tool(), actual.method(), actual.manager().into());
            self.notes.push(Note::DeployedOtherwise { tool, method, manager });
        }
    }

    /// Adds a note if the planned release takes the object from another that still deploys it.
    pub fn note_other_release(&mut self, planned: &dyn Deployer, actual: &dyn Deployer) {
        let is_written = matches!(self.outcome, Outcome::Applies | Outcome::Conflicts);
        let is_other = |id: &&ReleaseId| planned.release_id().is_some_and(|own| !own.may_be(id));
        let other = actual.release_id().filter(is_other).filter(|_| !actual.no_longer_deploys());
        self.notes.extend(other.filter(|_| is_written).cloned().map(Note::TakenFromOther));
    }

    pub fn note_unchecked_limit(&mut self, limit: Option<Identity>) {
        if self.outcome == Outcome::Creates && !self.is_estimate {
            self.is_estimate = limit.is_some();
            self.notes.extend(limit.map(Note::UncheckedLimit));
        }
    }

    /// For a new object, where nothing shows which of its two methods kubectl will use.
    pub fn note_client_side_outcome(&mut self, manifest: &Object, planned: &dyn Deployer) {
        if planned.method() != Method::ServerSide || kubectl::apply_command(planned).is_none() {
            return;
        }
        match self.outcome {
            Outcome::Creates if kubectl::exceeds_annotation(&manifest.body) => {
                self.notes.push(Note::TooLargeForClientSide)
            }
            Outcome::Invalid if has_duplicate_keys(manifest) => self.advice.push(Advice::TryClientSide),
            _ => {}
        }
    }

    pub fn mark_as_hook(&mut self, hook: Hook) {
        self.notes.push(Note::Caveat(Caveat::Hook { runs: self.outcome != Outcome::Skips }));
        self.hook = Some(hook);
        self.restart_cause = None;
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let deletes_claims = self.notes.iter().any(|note| matches!(note, Note::DeletesClaims { .. }));
        let deletes = self.outcome == Outcome::Deletes || self.deletes_first || deletes_claims;
        let undoes = self.fields.changes.iter().any(|change| change.undoes_hand_edit)
            || self.notes.iter().any(|note| matches!(note, Note::UndoesDeletion | Note::LeavesEditsBehind { .. }));
        let writes =
            deletes || matches!(self.outcome, Outcome::Creates | Outcome::Invalid) || !self.fields.changes.is_empty();
        let found = [
            (Finding::Conflicts, self.outcome == Outcome::Conflicts || !self.fields.conflicts.is_empty()),
            (Finding::Invalid, self.outcome == Outcome::Invalid),
            (Finding::Deletes, deletes || self.is_destructive),
            (Finding::Undoes, undoes),
            (Finding::Restarts, self.restart_cause.is_some()),
            (Finding::Changes, writes && self.hook.is_none()),
            (Finding::Estimates, self.is_estimate && self.hook.is_none()),
        ];
        found.into_iter().filter_map(|(finding, is_found)| is_found.then_some(finding))
    }

    fn caveats(&self) -> impl Iterator<Item = &Caveat> {
        self.notes.iter().filter_map(|note| if let Note::Caveat(caveat) = note { Some(caveat) } else { None })
    }

    /// Tells the user where an invalid manifest came from.
    fn point_to_manifest(&mut self, manifest: &Object) {
        if self.outcome == Outcome::Invalid {
            self.advice.extend(manifest.origin.clone().map(Advice::Origin));
        }
    }

    /// The reads that failed, and that could have turned this plan of an update into a finding.
    pub fn missing_reads(&self, live: &Object, deployer: &dyn Deployer) -> Vec<RequiredData> {
        let is_excluded = self.outcome == Outcome::Skips && !self.is_suspended;
        if is_excluded {
            return Vec::new();
        }

        let lacks_ignore_rules = self.caveats().any(|caveat| *caveat == Caveat::IgnoreRulesUnread);
        let candidates = [
            (RequiredData::HelmRelease, self.depends_on_old_manifest(deployer)),
            (RequiredData::DeployerSettings, lacks_ignore_rules || lacks_settings(live, deployer)),
            (RequiredData::ManagedFields, deployer.method() == Method::ServerSide && lacks_owners(live)),
        ];
        candidates.into_iter().filter_map(|(need, is_missing)| is_missing.then_some(need)).collect()
    }

    /// Without Helm's record, the fields that Helm owns stand in for the old manifest. That misses the fields that
    /// others have taken since, which the upgrade deletes if the old manifest has them.
    fn depends_on_old_manifest(&self, deployer: &dyn Deployer) -> bool {
        let has_others_fields =
            self.fields.stays.iter().flat_map(|stay| &stay.owners).any(|owner| !deployer.wrote(owner));
        self.caveats().any(|caveat| match caveat {
            Caveat::OldManifestUnknown { decides_all } => *decides_all || has_others_fields,
            // Only the record says whether the release had the object before.
            Caveat::HelmAdoption => deployer.release().is_some(),
            _ => false,
        })
    }
}

/// Whether a live CRD has all that its manifest says. The server adds no defaults to its versions.
fn has_spec_of(live: &Object, manifest: &Object) -> bool {
    let (declared, spec) = (&manifest.body["spec"], &live.body["spec"]);
    let ty = Type::built_in(&live.id.api_version, &live.id.kind).at(&Path::of(&["spec"]));
    divergence(declared, spec, ty) != Divergence::Different && same(&declared["versions"], &spec["versions"])
}

/// A plain creation accepts list items that share a key. Our dry run is an apply, and would refuse them.
fn creates_duplicate_keys(request: &Object, deployer: &dyn Deployer) -> bool {
    has_duplicate_keys(request) && deployer.method() != Method::ServerSide
}

fn has_duplicate_keys(manifest: &Object) -> bool {
    let ty = Type::built_in(&manifest.id.api_version, &manifest.id.kind);
    validation::validate_manifest(&manifest.body, ty).is_some_and(|error| error.rule == Rule::DuplicateKey)
}

/// Whether the object names a Kustomization, HelmRelease or Application that was not read.
pub fn lacks_settings(live: &Object, deployer: &dyn Deployer) -> bool {
    let is_gone = deployer.idle_reason(&live.body, Some(live)) == Some(IdleReason::ResourceAbsent);
    deployer.release().is_some_and(|release| release.id().has_resource() && release.resource().is_none()) && !is_gone
}

/// A saved copy without managedFields does not show what an apply would remove.
fn lacks_owners(live: &Object) -> bool {
    let has_fields = || !ownership_notes::user_set_paths(live, &ownership_notes::all_paths(live)).is_empty();
    live.origin.is_some() && live.is_untracked() && has_fields()
}
