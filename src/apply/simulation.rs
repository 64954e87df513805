//! A deployer's writes to one object, played in order on a copy.
//!
//! Dry runs do not build on each other. So the first write is sent as it is, and any other is computed here and
//! sent as a patch from the live object, for the server's defaults, admission and validation. With no server, the
//! same steps run on the computation alone.
//!
//! Server-side applies.
//!
//! The writes that take no notice of ownership: a patch, a replacement, and a new object.
//!
//! The edits that a deployer makes to an object's ownership.

use serde_json::Value;

use super::client_side::{ClientPatch, PatchKind};
use super::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError, SimulationResult};
use super::entries::{self, give, take};
use super::rejection::Rejection;
use super::server_side::{self, ApplyRequest, Force};
use super::validation::{self, Rule, ValidationError};
use super::{defaults, json_patch, typed};
use crate::model::edit;
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::patch::{Patch, Validation};
use crate::model::path::Path;
use crate::model::schema::Type;

/// A server to ask, or the reason why there is none.
pub type Judge<'a> = Result<&'a dyn DryRunner, NoDryRun>;

/// Why a deployer's writes end early.
pub enum SimulationError {
    Refused(Rejection),
    ObjectError(ObjectError),
}

pub struct Simulation<'a> {
    live: &'a Object,
    ty: Type<'a>,
    judge: Judge<'a>,
    /// Its `result` is the state so far, once anything has been written.
    forecast: SimulationResult,
    has_applied: bool,
    excuses_faults: bool,
    tracks_owners: bool,
}

impl<'a> Simulation<'a> {
    pub fn play(
        live: &'a Object,
        ty: Type<'a>,
        judge: Judge<'a>,
        writes: impl FnOnce(&mut Self) -> Result<(), SimulationError>,
    ) -> Result<SimulationResult, ObjectError> {
        let mut simulation = Self {
            live,
            ty,
            judge,
            forecast: SimulationResult::default(),
            has_applied: false,
            excuses_faults: false,
            tracks_owners: true,
        };

        let rejection = match writes(&mut simulation) {
            Ok(()) => None,
            Err(SimulationError::Refused(rejection)) => Some(rejection),
            Err(SimulationError::ObjectError(upset)) => return Err(upset),
        };
        Ok(SimulationResult { rejection, no_dry_run: simulation.judge.err(), ..simulation.forecast })
    }

    pub fn state(&self) -> &Object {
        self.forecast.result.as_ref().unwrap_or(self.live)
    }

    pub fn ty(&self) -> Type<'a> {
        self.ty
    }

    /// For a manifest that is only a part of the real one, and so need not give a valid result.
    pub fn skip_validation(&mut self) {
        self.excuses_faults = true;
    }

    /// For writes that take no notice of owners, when only the values are wanted. A result then has no entries.
    pub fn ignore_owners(&mut self) {
        self.tracks_owners = false;
    }

    fn state_mut(&mut self) -> &mut Object {
        self.forecast.result.get_or_insert_with(|| self.live.clone())
    }

    /// Writes whose refusal leaves the earlier ones in place.
    pub fn follow_up(
        &mut self,
        writes: impl FnOnce(&mut Self) -> Result<(), SimulationError>,
    ) -> Result<(), SimulationError> {
        let earlier = self.forecast.result.clone();
        match writes(self) {
            Err(SimulationError::Refused(rejection)) => {
                self.forecast.result = earlier;
                self.forecast.later_rejection = Some(rejection);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Makes a computed object the state, as the server would store it.
    fn store(&mut self, mut computed: Object, manager: &str) -> Result<(), SimulationError> {
        defaults::remove_dry_run_allocations(&mut computed, self.live, self.ty);
        let verdict = match self.judge {
            Ok(_) => {
                let operations = &json_patch::between(&self.live.body, &computed.body);
                let reply = self.ask(&Patch::Json { operations, manager })?;
                self.verdict(reply)?
            }
            Err(_) => None,
        };

        match verdict {
            Some(Ok(stored)) => self.forecast.result = Some(Object { body: stored.body, ..computed }),
            Some(Err(rejection)) => {
                self.settle(computed);
                return Err(SimulationError::Refused(rejection));
            }
            None => {
                self.settle(computed);
                return self.foresee_refusal();
            }
        }
        Ok(())
    }

    /// Stands in for the server's validation of the state.
    fn foresee_refusal(&self) -> Result<(), SimulationError> {
        let rejection = Rejection::of_result(self.live, self.state(), self.ty).filter(|_| !self.excuses_faults);
        rejection.map_or(Ok(()), |rejection| Err(SimulationError::Refused(rejection)))
    }

    fn settle(&mut self, mut computed: Object) {
        defaults::apply_defaults(&mut computed, self.live, self.ty);
        self.forecast.result = Some(computed);
    }

    fn ask(&self, patch: &Patch) -> Result<DryRunReply, SimulationError> {
        match self.judge {
            Ok(server) => {
                server.dry_run(patch).map_err(|problem| SimulationError::ObjectError(ObjectError::Failed(problem)))
            }
            Err(why) => Ok(DryRunReply::NoDryRun(why)),
        }
    }

    /// `None` if the server will not judge. The rest of the rehearsal is then an estimate.
    fn verdict(&mut self, reply: DryRunReply) -> Result<Option<Result<Object, Rejection>>, SimulationError> {
        let version_read = self.live.metadata("resourceVersion");
        match reply {
            DryRunReply::Accepted(result) if result.metadata("resourceVersion") == version_read => {
                Ok(Some(Ok(*result)))
            }
            DryRunReply::Invalid(rejection) => Ok(Some(Err(Rejection::Server(rejection)))),
            DryRunReply::NoDryRun(why) => {
                self.judge = Err(why);
                Ok(None)
            }
            DryRunReply::Accepted(_) | DryRunReply::Conflicts(_) | DryRunReply::NoNamespace(_) => {
                Err(SimulationError::ObjectError(ObjectError::Outdated))
            }
        }
    }
}

impl Simulation<'_> {
    /// A server-side apply. Conflicts are noted, and it then goes on as if it had been forced.
    pub fn apply(&mut self, request: ApplyRequest) -> Result<(), SimulationError> {
        if std::mem::replace(&mut self.has_applied, true) {
            return self.apply_again(request);
        }
        let is_from_live_state = self.forecast.result.is_none();

        match self.ask_to_apply(request)? {
            None => self.estimate_apply(request),
            Some(Ok(result)) if is_from_live_state => {
                self.forecast.result = Some(result);
                Ok(())
            }
            // With no fields named, the request itself was refused and there is no result to explain.
            Some(Err(Rejection::Server(rejection))) if rejection.fields.is_empty() => {
                self.forecast.result = None;
                Err(SimulationError::Refused(Rejection::Server(rejection)))
            }
            Some(Err(rejection)) if is_from_live_state => {
                self.settle(server_side::apply(self.live, request, self.ty).object);
                Err(SimulationError::Refused(rejection))
            }
            // The server has not seen the takeover, so its result is not the one that will arise.
            Some(_) => self.store_applied(server_side::apply(self.state(), request, self.ty).object, request.manager),
        }
    }

    /// The server's answer to the forced apply, after its conflicts have been noted.
    fn ask_to_apply(&mut self, request: ApplyRequest) -> Result<Option<Result<Object, Rejection>>, SimulationError> {
        let ApplyRequest { manifest, manager, force } = request;
        let mut reply = self.ask(&Patch::Apply { manifest, manager, force: force == Force::Always })?;

        if let DryRunReply::Conflicts(reported) = reply {
            let (mut conflicts, unmatched_conflicts) = server_side::identify(reported, self.live, manifest);
            conflicts.retain(|conflict| !self.forecast.taken_over.contains(&conflict.owner));
            (self.forecast.conflicts, self.forecast.unmatched_conflicts) = (conflicts, unmatched_conflicts);
            reply = self.ask(&Patch::Apply { manifest, manager, force: true })?;
        }
        self.verdict(reply)
    }

    fn estimate_apply(&mut self, request: ApplyRequest) -> Result<(), SimulationError> {
        if let Some(rejection) = Rejection::of_manifest(request.manifest, self.ty) {
            self.forecast.result = None;
            return Err(SimulationError::Refused(rejection));
        }

        let applied = server_side::apply(self.state(), request, self.ty);
        self.forecast.conflicts = applied.conflicts;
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
        // A JSON patch would have the null dropped, where an apply has it refused.
        if let Some(rejection) = Rejection::of_pruning(&self.state().body, &computed.body, self.ty) {
            self.settle(computed);
            return Err(SimulationError::Refused(rejection));
        }
        self.store(computed, manager)
    }
}

impl From<ValidationError> for SimulationError {
    fn from(fault: ValidationError) -> Self {
        Self::Refused(fault.into())
    }
}

impl Simulation<'_> {
    pub fn patch(
        &mut self,
        computed: &ClientPatch,
        manager: &str,
        validation: Validation,
    ) -> Result<(), SimulationError> {
        let patch = &computed.body;
        let reply = self.ask(&match computed.kind {
            PatchKind::Strategic => Patch::Strategic { patch, manager, validation },
            PatchKind::Merge => Patch::Merge { patch, manager, validation },
        })?;
        let verdict = self.verdict(reply)?;

        // No client sends an empty patch, so what admission would make of it does not count.
        if computed.is_empty() {
            self.state_mut();
            return Ok(());
        }

        match verdict {
            Some(Ok(result)) => self.forecast.result = Some(result),
            Some(Err(rejection)) => {
                if let Ok(body) = computed.apply_to(&self.live.body, self.ty) {
                    self.forecast.result = Some(self.updated(body, manager));
                }
                return Err(SimulationError::Refused(rejection));
            }
            None => {
                self.forecast.result = Some(self.updated(self.patched(computed, validation)?, manager));
                self.foresee_refusal()?;
            }
        }
        Ok(())
    }

    fn patched(&self, computed: &ClientPatch, validation: Validation) -> Result<Value, ValidationError> {
        if validation == Validation::Lenient {
            return computed.apply_to(&self.live.body, self.ty);
        }
        let body = computed.apply_strictly_to(&self.live.body, self.ty)?;
        let unknown_field = |body| validation::in_manifest(body, self.ty).filter(|fault| fault.rule == Rule::NotAField);

        // A field that the server has stored is only newer than our schema.
        match unknown_field(&body).filter(|fault| fault.path.find(&self.live.body).is_none()) {
            Some(fault) => Err(fault),
            None => Ok(body),
        }
    }

    /// Sends the whole object. The server is asked with the patch that has the same effect.
    pub fn replace(&mut self, manifest: &Value, manager: &str) -> Result<(), SimulationError> {
        let mut body = manifest.clone();
        defaults::restore_server_fields(&mut body, self.live, self.ty);
        self.store(self.updated(body, manager), manager)
    }

    /// Deletes the object and creates it again.
    pub fn recreate(&mut self, manifest: &Value, manager: &str) {
        let mut created = self.live.with_state(manifest.clone(), Vec::new());
        let unsettled = created.clone();
        defaults::apply_defaults(&mut created, &unsettled, self.ty);

        let creator = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        created.entries.push(Entry::new(creator, typed::field_set(manifest, self.ty)));

        self.judge = self.judge.and(Err(NoDryRun::OnlyByCreating));
        self.forecast.is_recreated = true;
        self.forecast.result = Some(created);
    }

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

/// What a takeover does with an entry in another API version.
#[derive(Clone, Copy, PartialEq)]
pub enum OtherVersions {
    /// Its fields are left unowned.
    Dropped,
    Merged,
}

impl Simulation<'_> {
    /// Merges entries into `heir`'s Apply entry.
    pub fn take_over(&mut self, heir: &str, other_versions: OtherVersions, is_taken: impl Fn(&Owner) -> bool) {
        if self.state().entries_where(&is_taken).is_empty() {
            return;
        }
        let heir = Owner::new(heir, Operation::Apply, &self.live.id.api_version);
        let chosen = |entry: &Entry| if is_taken(&entry.owner) { entry.fields.clone() } else { FieldSet::default() };

        for (owner, fields) in take(&mut self.state_mut().entries, chosen) {
            if owner.api_version == heir.api_version || other_versions == OtherVersions::Merged {
                give(&mut self.state_mut().entries, Entry::new(heir.clone(), fields));
            }
            self.forecast.taken_over.push(owner);
        }
    }

    /// An apply of one field with its live value, which makes `manager` an owner and changes nothing.
    pub fn share(&mut self, manager: &str, path: &Path) {
        let owner = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        give(&mut self.state_mut().entries, Entry::new(owner, FieldSet::from_paths([path])));
    }

    /// Removes a field that no validation looks at.
    pub fn remove(&mut self, path: &Path) {
        if path.find(&self.state().body).is_some() {
            let state = self.state_mut();
            edit::put(&mut state.body, path, None);
            take(&mut state.entries, |_| FieldSet::from_paths([path]));
        }
    }
}
