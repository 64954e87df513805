//! Plays a deployer's writes to one object, in order, on a copy. A deployer describes a deploy by calling the methods
//! of [`Simulation`], and every prediction is read from the [`SimulationResult`].
//!
//! Dry runs do not build on each other. So the first write is sent as it is. Any later one is computed here and sent as
//! a patch from the live object, so that the server still defaults, admits and validates it. With no server, the same
//! steps run locally, and the result is an estimate.

use serde_json::Value;

use super::client_side::{ClientPatch, PatchKind};
use super::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError};
use super::rejection::Rejection;
use super::server_side::{self, ApplyRequest, FieldConflict, Force, ReportedConflict};
use super::validation::{self, Rule, ValidationError};
use super::{defaults, entries, json_patch, typed};
use crate::model::edit;
use crate::model::entry::{Entry, Operation, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::patch::{Patch, Validation};
use crate::model::path::Path;
use crate::model::schema::Type;

/// A copy of a live object, and what the writes so far have done to it.
pub struct Simulation<'a> {
    live: &'a Object,
    ty: Type<'a>,
    /// Where dry runs are sent, or the reason why none can be.
    server: Result<&'a dyn DryRunner, NoDryRun>,
    /// Its `result` is the current state, once anything has been written.
    outcome: SimulationResult,
    has_applied: bool,
    validates: bool,
    tracks_owners: bool,
}

/// What a sequence of writes would do to an object.
#[derive(Default)]
pub struct SimulationResult {
    /// Why the result is only an estimate. `None` if a server checked it.
    pub no_dry_run: Option<NoDryRun>,
    pub conflicts: Vec<FieldConflict>,
    /// The conflicts that the server reported, and that match none of the entries that we read.
    pub unmatched_conflicts: Vec<ReportedConflict>,
    /// The object afterwards. For a refused write, the state that was refused, where there is one.
    pub result: Option<Object>,
    pub rejection: Option<Rejection>,
    /// Set if the first write succeeds and a later one is refused. `result` is then the state after the first.
    pub later_rejection: Option<Rejection>,
    /// The entries that the deployer merges into its own.
    pub taken_over: Owners,
    /// The object is deleted, and `result` is a new one.
    pub is_recreated: bool,
}

/// Why a deployer's writes end early.
pub enum SimulationError {
    /// The write would be refused. This is a result, and not a failure of ours.
    Refused(Rejection),
    /// The outcome could not be found out.
    ObjectError(ObjectError),
}

impl From<ValidationError> for SimulationError {
    fn from(error: ValidationError) -> Self {
        Self::Refused(error.into())
    }
}

/// What a takeover does with an entry in another API version.
#[derive(Clone, Copy, PartialEq)]
pub enum OtherVersions {
    /// Its fields are left unowned.
    Dropped,
    Merged,
}

/// What the server did with one dry run.
enum ServerAnswer {
    Accepted(Box<Object>),
    Refused(Rejection),
    /// No dry run is possible, so the rest of the simulation is an estimate.
    Unavailable,
}

impl<'a> Simulation<'a> {
    pub fn play(
        live: &'a Object,
        ty: Type<'a>,
        server: Result<&'a dyn DryRunner, NoDryRun>,
        writes: impl FnOnce(&mut Self) -> Result<(), SimulationError>,
    ) -> Result<SimulationResult, ObjectError> {
        let mut simulation = Self {
            live,
            ty,
            server,
            outcome: SimulationResult::default(),
            has_applied: false,
            validates: true,
            tracks_owners: true,
        };

        let rejection = match writes(&mut simulation) {
            Ok(()) => None,
            Err(SimulationError::Refused(rejection)) => Some(rejection),
            Err(SimulationError::ObjectError(error)) => return Err(error),
        };
        Ok(SimulationResult { rejection, no_dry_run: simulation.server.err(), ..simulation.outcome })
    }

    /// The object after the writes so far.
    pub fn state(&self) -> &Object {
        self.outcome.result.as_ref().unwrap_or(self.live)
    }

    fn state_mut(&mut self) -> &mut Object {
        self.outcome.result.get_or_insert_with(|| self.live.clone())
    }

    pub fn ty(&self) -> Type<'a> {
        self.ty
    }

    /// Turns off our own validation of results. A manifest that is only a part of the real one need not give a valid
    /// object.
    pub fn skip_validation(&mut self) {
        self.validates = false;
    }

    pub fn has_whole_manifest(&self) -> bool {
        self.validates
    }

    /// Leaves managedFields out of the result of a patch or a replacement, for a caller that wants only the values.
    pub fn ignore_owners(&mut self) {
        self.tracks_owners = false;
    }

    /// For a deploy that writes nothing.
    pub fn leave_unchanged(&mut self) {
        self.state_mut();
    }

    /// Plays further writes. If one is refused, the earlier writes stay in place.
    pub fn follow_up(
        &mut self,
        writes: impl FnOnce(&mut Self) -> Result<(), SimulationError>,
    ) -> Result<(), SimulationError> {
        let earlier = self.outcome.result.clone();
        match writes(self) {
            Err(SimulationError::Refused(rejection)) => {
                self.outcome.result = earlier;
                self.outcome.later_rejection = Some(rejection);
                Ok(())
            }
            other => other,
        }
    }
}

/// Server-side apply.
impl Simulation<'_> {
    /// Records any conflicts, and then goes on as if the apply had been forced.
    pub fn apply(&mut self, request: ApplyRequest) -> Result<(), SimulationError> {
        if self.has_applied {
            return self.apply_again(request);
        }
        self.has_applied = true;
        let is_first_write = self.outcome.result.is_none();

        match self.dry_run_apply(request)? {
            ServerAnswer::Unavailable => self.estimate_apply(request),
            ServerAnswer::Accepted(result) if is_first_write => {
                self.outcome.result = Some(*result);
                Ok(())
            }
            // With no fields named, the request itself was refused and there is no result to explain.
            ServerAnswer::Refused(Rejection::Server(rejection)) if rejection.fields.is_empty() => {
                self.outcome.result = None;
                Err(SimulationError::Refused(Rejection::Server(rejection)))
            }
            ServerAnswer::Refused(rejection) if is_first_write => {
                self.store_estimate(server_side::apply(self.live, request, self.ty).object);
                Err(SimulationError::Refused(rejection))
            }
            // The server has not seen the earlier takeover, so the real apply will have another result.
            ServerAnswer::Accepted(_) | ServerAnswer::Refused(_) => {
                let applied = server_side::apply(self.state(), request, self.ty);
                self.store_applied(applied.object, request.manager)
            }
        }
    }

    /// A dry run that the deployer itself makes before its first write. It leaves the state as it is.
    pub fn preview(&self, request: ApplyRequest) -> Result<Result<Object, Rejection>, SimulationError> {
        let played = Simulation::play(self.live, self.ty, self.server, |simulation| simulation.apply(request));
        let SimulationResult { rejection, result, .. } = played.map_err(SimulationError::ObjectError)?;
        Ok(rejection.map_or_else(|| Ok(result.unwrap_or_else(|| self.live.clone())), Err))
    }

    /// Deletes the object, and then applies `manifest`. If that is refused, the object stays deleted.
    pub fn delete_and_apply(&mut self, manifest: &Value, manager: &str) -> Result<(), SimulationError> {
        let reply = self.server.ok().map(|server| server.dry_run_copy(manifest, manager)).transpose();
        let rejection = match reply.map_err(|problem| SimulationError::ObjectError(problem.into()))? {
            Some(DryRunReply::Accepted(_)) => None,
            Some(DryRunReply::Invalid(refusal)) => Some(Rejection::Server(refusal)),
            _ => Rejection::of_creation(&self.live.with_state(manifest.clone(), Vec::new()), self.ty),
        };

        self.recreate(manifest, manager);
        rejection.map_or(Ok(()), |rejection| Err(SimulationError::Refused(rejection)))
    }

    /// Records the conflicts that the server reports, and returns its answer to the forced apply.
    fn dry_run_apply(&mut self, request: ApplyRequest) -> Result<ServerAnswer, SimulationError> {
        let ApplyRequest { manifest, manager, force } = request;
        let mut reply = self.dry_run(&Patch::Apply { manifest, manager, force: force == Force::Always })?;

        if let DryRunReply::Conflicts(reported) = reply {
            let (mut conflicts, unmatched) = server_side::match_conflicts(reported, self.live, manifest);
            conflicts.retain(|conflict| !self.outcome.taken_over.contains(&conflict.owner));
            self.outcome.conflicts = conflicts;
            self.outcome.unmatched_conflicts = unmatched;

            reply = self.dry_run(&Patch::Apply { manifest, manager, force: true })?;
        }
        self.read_reply(reply)
    }

    fn estimate_apply(&mut self, request: ApplyRequest) -> Result<(), SimulationError> {
        if let Some(rejection) = Rejection::of_manifest(request.manifest, self.ty) {
            self.outcome.result = None;
            return Err(SimulationError::Refused(rejection));
        }

        let applied = server_side::apply(self.state(), request, self.ty);
        self.outcome.conflicts = applied.conflicts;
        self.store_applied(applied.object, request.manager)
    }

    /// The same manifest changes nothing a second time, unless it now prunes what was taken over.
    fn apply_again(&mut self, request: ApplyRequest) -> Result<(), SimulationError> {
        let applied = server_side::apply(self.state(), request, self.ty);
        if applied.has_pruned {
            return self.store_applied(applied.object, request.manager);
        }
        Ok(())
    }

    fn store_applied(&mut self, computed: Object, manager: &str) -> Result<(), SimulationError> {
        // The server refuses a null that an apply leaves, but drops one from a JSON patch. So we must check it here.
        if let Some(rejection) = Rejection::of_pruning(&self.state().body, &computed.body, self.ty) {
            self.store_estimate(computed);
            return Err(SimulationError::Refused(rejection));
        }
        self.store(computed, manager)
    }
}

/// The writes that never conflict.
impl Simulation<'_> {
    pub fn patch(
        &mut self,
        computed: &ClientPatch,
        manager: &str,
        validation: Validation,
    ) -> Result<(), SimulationError> {
        let patch = &computed.body;
        let reply = self.dry_run(&match computed.kind {
            PatchKind::Strategic => Patch::Strategic { patch, manager, validation },
            PatchKind::Merge => Patch::Merge { patch, manager, validation },
        })?;
        let answer = self.read_reply(reply)?;

        // No client sends an empty patch, so the result is the unchanged object, whatever admission would do.
        if computed.is_empty() {
            self.state_mut();
            return Ok(());
        }

        match answer {
            ServerAnswer::Accepted(result) => {
                self.outcome.result = Some(*result);
                Ok(())
            }
            ServerAnswer::Refused(rejection) => {
                if let Ok(body) = computed.apply_to(&self.live.body, self.ty) {
                    self.outcome.result = Some(self.updated(body, manager));
                }
                Err(SimulationError::Refused(rejection))
            }
            ServerAnswer::Unavailable => {
                let body = self.patched_body(computed, validation)?;
                self.outcome.result = Some(self.updated(body, manager));
                self.validate_state()
            }
        }
    }

    fn patched_body(&self, computed: &ClientPatch, validation: Validation) -> Result<Value, ValidationError> {
        if validation == Validation::Lenient {
            return computed.apply_to(&self.live.body, self.ty);
        }
        let body = computed.apply_strictly_to(&self.live.body, self.ty)?;
        if !computed.has_unknown_field(self.ty) {
            return Ok(body);
        }

        // If the live object has the field, the server knows it and our schema is out of date.
        match validation::validate_manifest(&body, self.ty) {
            Some(error) if error.rule == Rule::NotAField && error.path.find(&self.live.body).is_none() => Err(error),
            _ => Ok(body),
        }
    }

    /// Sends the whole object. The dry run is a patch that has the same effect.
    pub fn replace(&mut self, manifest: &Value, manager: &str) -> Result<(), SimulationError> {
        let mut body = manifest.clone();
        defaults::restore_server_fields(&mut body, self.live, self.ty);
        self.store(self.updated(body, manager), manager)
    }

    /// Deletes the object and creates it again.
    pub fn recreate(&mut self, manifest: &Value, manager: &str) {
        let mut created = self.live.with_state(manifest.clone(), Vec::new());
        let as_sent = created.clone();
        defaults::apply_defaults(&mut created, &as_sent, self.ty);

        let creator = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        created.entries.push(Entry::new(creator, typed::field_set(manifest, self.ty)));

        self.server = self.server.and(Err(NoDryRun::OnlyByCreating));
        self.outcome.is_recreated = true;
        self.outcome.result = Some(created);
    }

    /// The live object after an update to `body`.
    fn updated(&self, body: Value, manager: &str) -> Object {
        // The server decodes and defaults an update before it records who wrote what.
        let mut updated = self.live.with_state(body, Vec::new());
        defaults::apply_defaults(&mut updated, self.live, self.ty);

        if self.tracks_owners {
            let deltas = typed::compare(&self.live.body, &updated.body, self.ty);
            let writer = Owner::new(manager, Operation::Update, &self.live.id.api_version);
            updated.entries.clone_from(&self.live.entries);
            entries::record_update(&mut updated.entries, &deltas, writer);
        }
        updated
    }
}

/// The edits that a deployer makes to managedFields.
impl Simulation<'_> {
    /// Merges the entries that `is_taken` selects into the Apply entry of `manager`.
    pub fn take_over(&mut self, manager: &str, other_versions: OtherVersions, is_taken: impl Fn(&Owner) -> bool) {
        if self.state().entries_where(&is_taken).is_empty() {
            return;
        }
        let new_owner = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        let selected = |entry: &Entry| if is_taken(&entry.owner) { entry.fields.clone() } else { FieldSet::default() };

        for (owner, fields) in entries::take(&mut self.state_mut().entries, selected) {
            if owner.api_version == new_owner.api_version || other_versions == OtherVersions::Merged {
                entries::give(&mut self.state_mut().entries, Entry::new(new_owner.clone(), fields));
            }
            self.outcome.taken_over.push(owner);
        }
    }

    /// For a takeover that follows only a dry run. Of two live entries with one identity the server reads the last, so
    /// the dry run's result lacks the first. The deployer edits the live list, and finds both.
    pub fn take_over_shadowed(&mut self, manager: &str, is_taken: impl Fn(&Owner) -> bool) {
        let live = self.live;
        for (position, entry) in live.entries.iter().enumerate().filter(|(_, entry)| is_taken(&entry.owner)) {
            if live.entries[position + 1..].iter().any(|later| later.owner.is_same_entry(&entry.owner)) {
                let new_owner = Owner::new(manager, Operation::Apply, &live.id.api_version);
                entries::give(&mut self.state_mut().entries, Entry::new(new_owner, entry.fields.clone()));
                self.outcome.taken_over.push(entry.owner.clone());
            }
        }
    }

    /// An apply of one field with its live value, which makes `manager` an owner and changes nothing.
    pub fn share(&mut self, manager: &str, path: &Path) {
        let owner = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        entries::give(&mut self.state_mut().entries, Entry::new(owner, FieldSet::from_paths([path])));
    }

    /// Removes a field and its owners. There is no dry run, so use it only for a field that nothing validates.
    pub fn remove(&mut self, path: &Path) {
        if path.find(&self.state().body).is_some() {
            let state = self.state_mut();
            edit::put(&mut state.body, path, None);
            entries::take(&mut state.entries, |_| FieldSet::from_paths([path]));
        }
    }
}

/// The steps that the writes share.
impl Simulation<'_> {
    /// Makes a computed object the state, as the server would store it.
    fn store(&mut self, mut computed: Object, manager: &str) -> Result<(), SimulationError> {
        defaults::remove_dry_run_allocations(&mut computed, self.live, self.ty);
        let answer = match self.server {
            Ok(_) => {
                let operations = &json_patch::between(&self.live.body, &computed.body);
                let reply = self.dry_run(&Patch::Json { operations, manager })?;
                self.read_reply(reply)?
            }
            Err(_) => ServerAnswer::Unavailable,
        };

        match answer {
            ServerAnswer::Accepted(stored) => {
                self.outcome.result = Some(Object { body: stored.body, ..computed });
                Ok(())
            }
            ServerAnswer::Refused(rejection) => {
                self.store_estimate(computed);
                Err(SimulationError::Refused(rejection))
            }
            ServerAnswer::Unavailable => {
                self.store_estimate(computed);
                self.validate_state()
            }
        }
    }

    /// Makes a computed object the state, with our own defaults in place of the server's.
    fn store_estimate(&mut self, mut computed: Object) {
        defaults::apply_defaults(&mut computed, self.live, self.ty);
        self.outcome.result = Some(computed);
    }

    /// Stands in for the server's validation.
    fn validate_state(&self) -> Result<(), SimulationError> {
        if self.validates
            && let Some(rejection) = Rejection::of_update(self.live, self.state(), self.ty)
        {
            return Err(SimulationError::Refused(rejection));
        }
        Ok(())
    }

    fn dry_run(&self, patch: &Patch) -> Result<DryRunReply, SimulationError> {
        match self.server {
            Ok(server) => server.dry_run(patch).map_err(|problem| SimulationError::ObjectError(problem.into())),
            Err(reason) => Ok(DryRunReply::NoDryRun(reason)),
        }
    }

    /// Fails if the reply shows that the object has changed since we read it.
    fn read_reply(&mut self, reply: DryRunReply) -> Result<ServerAnswer, SimulationError> {
        let version_read = self.live.metadata("resourceVersion");
        match reply {
            DryRunReply::Accepted(result) if result.metadata("resourceVersion") == version_read => {
                Ok(ServerAnswer::Accepted(result))
            }
            DryRunReply::Invalid(rejection) => Ok(ServerAnswer::Refused(Rejection::Server(rejection))),
            DryRunReply::NoDryRun(reason) => {
                self.server = Err(reason);
                Ok(ServerAnswer::Unavailable)
            }
            DryRunReply::Accepted(_) | DryRunReply::Conflicts(_) | DryRunReply::NoNamespace(_) => {
                Err(SimulationError::ObjectError(ObjectError::Outdated))
            }
        }
    }
}
