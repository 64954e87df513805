//! Works out the writes that put an object's hand edits back, and plays them and the deployer's next run.
//!
//! `values` computes the object's new body, and `owners` its new managedFields. `fix --revert` prints the writes as a
//! script. Other commands play them without a server, to know whether to suggest that.

mod owners;
mod report;
mod values;

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Value, json};

use self::owners::{DeployerEntry, append_operation, release_revert, replacements};
pub use self::values::{reorder, restored};
use super::analysis::{Drift, DriftOptions};
use super::baseline::{Baseline, BaselineKind};
use super::changes::DriftChange;
use super::hand_edits::{HandEdits, LeftAlone, is_person};
use crate::apply::defaults::{is_allocated, string_data};
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError};
use crate::apply::json_patch::{self, PatchOperation};
use crate::apply::rejection::{Rejection, RejectionCause};
use crate::apply::simulation::{Simulation, SimulationResult};
use crate::apply::{entries, typed};
use crate::deployers::kubectl::REVERT_MANAGER;
use crate::deployers::predict::Predictor;
use crate::deployers::{Deployer, KnownManager, Method, possible_deployers};
use crate::model::change::{Change, ChangeKind};
use crate::model::edit;
use crate::model::entry::{Class, Entry, Owner};
use crate::model::field_set::FieldSet;
use crate::model::object::{LAST_APPLIED, LAST_APPLIED_PATH, Object, is_declarable, set_metadata};
use crate::model::ownership::{Ownership, TypedObject};
use crate::model::patch::Patch;
use crate::model::path::Path;
use crate::model::schema::{InferredSchema, Type};
use crate::model::selector::{Candidate, any_selects};

/// How many times undoing an edit may expose a further one, such as a default that only the edited value had.
const MAX_ROUNDS: usize = 4;

/// The writes that put one object back, and what they lead to.
pub struct Revert {
    /// From the live value to the declared one.
    pub changes: Vec<Change>,
    /// Fields that keep their value, and that an editor gives up.
    pub reclaimed: Vec<Path>,
    /// The edits that the server would not let go of.
    pub kept_by_server: Vec<Path>,
    pub operations: Vec<PatchOperation>,
    /// The entries that the first patch appends, and those that the second does.
    pub entries: [Vec<Entry>; 2],
    /// The object after both patches.
    pub result: Object,
    /// `None` if nothing deploys the object.
    pub next_run: Option<NextRun>,
    pub no_dry_run: Option<NoDryRun>,
}

/// What the deployer's next run does to the reverted object. All is empty if it succeeds and changes nothing.
pub struct NextRun {
    pub conflicts: Vec<Path>,
    pub rejection: Option<Rejection>,
    pub changes: Vec<Path>,
}

/// Why an object cannot be put back.
pub enum NoRevert {
    /// No manifest is known, so an edited field may be a change or an addition.
    NoManifest,
    /// The object could not be read in the API version of its manifest.
    OtherVersion(String),
    DamagedEntry,
    NoResourceVersion,
    Rejected(Rejection),
    /// In a dry run, the server did not store the entries that the second patch sends.
    EntriesNotKept,
    Error(ObjectError),
}

impl Revert {
    /// `None` if there is nothing to put back.
    pub fn play(edits: &HandEdits, server: Result<&dyn DryRunner, NoDryRun>) -> Result<Option<Self>, NoRevert> {
        let (live, typed) = (&*edits.context.object, edits.comparison.typed);
        let baseline = edits.comparison.baseline.ok_or(NoRevert::NoManifest)?;
        let request = baseline.declared.as_deref().ok_or(NoRevert::NoManifest)?;
        if let Some(version) = baseline.api_version().filter(|version| *version != live.id.api_version) {
            return Err(NoRevert::OtherVersion(version.into()));
        }

        let inferred = InferredSchema::from(&live.entries);
        let ty = inferred.as_fallback_for(typed.ty);
        let declared = string_data::folded(&live.id, request);
        let deployer = baseline.deployer.as_deref();
        let deployer_entry = deployer.map(|deployer| DeployerEntry::new(deployer, request, live, ty));
        Player { edits, live, ty, baseline, request, declared, deployer, deployer_entry, server }.play()
    }

    /// Sets the values. The server refuses it with 409 if the object has changed since it was read.
    pub fn first_patch(&self, live: &Object) -> Value {
        first_patch(&self.operations, &self.entries[0], live)
    }

    /// Hands the fields that the first patch wrote to the deployer. `None` if there are none.
    pub fn second_patch(&self, live: &Object) -> Option<Value> {
        (!self.entries[1].is_empty()).then(|| second_patch(&self.entries[1], live).into())
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.reclaimed.is_empty()
    }

    /// The reasons that only the dry run has shown, beside those that were known.
    pub fn left_alone<'a>(&self, edits: &HandEdits<'a>) -> Vec<(&'a DriftChange, LeftAlone)> {
        let kept = edits.edits.iter().filter(|edit| self.kept_by_server.contains(edit.path()));
        edits.left_alone.iter().cloned().chain(kept.map(|edit| (*edit, LeftAlone::Admission))).collect()
    }
}

fn first_patch(operations: &[PatchOperation], entries: &[Entry], live: &Object) -> Value {
    let guard =
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live.metadata("resourceVersion")});
    let values = operations.iter().map(|operation| operation.json.clone());
    [guard].into_iter().chain(values).chain(entries.iter().map(append_operation)).collect()
}

/// Controllers react to the first patch, so the resourceVersion cannot be known. The uid is.
fn second_patch(entries: &[Entry], live: &Object) -> Vec<Value> {
    let guard = live.metadata("uid").map(|uid| json!({"op": "test", "path": "/metadata/uid", "value": uid}));
    guard.into_iter().chain(entries.iter().map(append_operation)).collect()
}

/// One object while its revert is worked out.
struct Player<'a> {
    edits: &'a HandEdits<'a>,
    live: &'a Object,
    ty: Type<'a>,
    baseline: &'a Baseline,
    /// The manifest as its deployer sends it.
    request: &'a Value,
    /// The same as the server stores it, with a Secret's `stringData` in `data`.
    declared: Cow<'a, Value>,
    deployer: Option<&'a dyn Deployer>,
    deployer_entry: Option<DeployerEntry>,
    server: Result<&'a dyn DryRunner, NoDryRun>,
}

impl Player<'_> {
    fn play(mut self) -> Result<Option<Revert>, NoRevert> {
        let mut undone: Vec<_> = self.edits.edits.iter().map(|edit| reversed(&edit.change)).collect();
        let Some(mut revert) = self.revert_of(undone.clone())? else { return Ok(None) };

        // Admission can change a value again, or strip a field that then looks removed by hand.
        let remaining = self.drift_of(revert.result.clone());
        let remaining = FieldSet::from_paths(remaining.iter().map(DriftChange::path));
        let kept: Vec<_> = undone.extract_if(.., |change| remaining.contains(&change.path)).collect();
        if !kept.is_empty() {
            revert = self.revert_of(undone)?.unwrap_or_else(|| self.no_writes());
            revert.kept_by_server = kept.into_iter().map(|change| change.path).collect();
        }

        revert.next_run = self.next_run(&revert.result)?;
        revert.no_dry_run = self.server.err();
        Ok(Some(revert))
    }

    fn no_writes(&self) -> Revert {
        Revert {
            changes: Vec::new(),
            reclaimed: Vec::new(),
            kept_by_server: Vec::new(),
            operations: Vec::new(),
            entries: Default::default(),
            result: self.live.clone(),
            next_run: None,
            no_dry_run: None,
        }
    }

    fn revert_of(&mut self, mut changes: Vec<Change>) -> Result<Option<Revert>, NoRevert> {
        let mut body = self.restored_body(&mut changes);
        let (mut entries, mut reclaimed) = self.without_editors(&changes);
        if changes.is_empty() && reclaimed.is_empty() {
            return Ok(None);
        }
        if !self.live.decode_errors.is_empty() {
            return Err(NoRevert::DamagedEntry);
        }
        if self.live.metadata("resourceVersion").is_none_or(str::is_empty) {
            return Err(NoRevert::NoResourceVersion);
        }

        reclaimed.extend(self.release_remaining_conflicts(&mut entries));
        let handed_over = self.live.with_state(self.live.body.clone(), entries);
        if self.edits.fields.is_empty() {
            self.restore_last_applied(&mut body);
        }
        self.restore_order(&mut body, &handed_over, &mut changes);

        let operations = json_patch::field_by_field(&self.live.body, &body, self.ty);
        let first_entries = replacements(&self.live.entries, &handed_over.entries);
        let written = self.write_values(&first_patch(&operations, &first_entries, self.live), &handed_over, &body)?;
        let (result, second_entries) = self.hand_over(written)?;

        // The server keeps an address or a node port that a write leaves out.
        let stays = |change: &mut Change| {
            is_allocated(&self.live.id, &change.path) && change.path.find(&result.body) == change.before.as_ref()
        };
        reclaimed.extend(changes.extract_if(.., stays).map(|change| change.path));

        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Some(Revert {
            changes,
            reclaimed,
            operations,
            entries: [first_entries, second_entries],
            result,
            ..self.no_writes()
        }))
    }

    /// The live body with `changes` made. An edit can bring defaults with it, such as `rollingUpdate` with its strategy.
    /// Those become drift once the edit is undone, and are added to `changes`.
    fn restored_body(&self, changes: &mut Vec<Change>) -> Value {
        if changes.is_empty() {
            return self.live.body.clone();
        }
        let known = FieldSet::from_paths(self.all_drift().map(DriftChange::path));
        let mut body = self.body_with(changes);

        for _ in 0..MAX_ROUNDS {
            let mut entries = self.live.entries.clone();
            entries::remove_changed_fields(&mut entries, &typed::compare(&self.live.body, &body, self.ty));

            let mut exposed = self.drift_of(self.live.with_state(body.clone(), entries));
            exposed.retain(|change| change.declared().is_none() && !overlaps(&known, change.path()));
            exposed.retain(|change| !change.owners.is_empty() && change.owners.iter().all(|one| self.is_editor(one)));
            if exposed.is_empty() {
                break;
            }
            changes.extend(exposed.iter().map(|change| reversed(&change.change)));
            body = self.body_with(changes);
        }
        body
    }

    fn body_with(&self, changes: &[Change]) -> Value {
        let (orders, fields): (Vec<_>, Vec<_>) = changes.iter().partition(|one| one.kind == ChangeKind::Reordered);
        let paths: Vec<_> = fields.iter().map(|change| change.path.clone()).collect();

        let mut body = values::restored(&self.live.body, &self.declared, &paths, self.ty);
        orders.iter().for_each(|change| values::reorder(&mut body, &self.declared, &change.path, self.ty));
        body
    }

    /// With the changes that `drift` was told to ignore.
    fn all_drift(&self) -> impl Iterator<Item = &DriftChange> {
        let drift = &self.edits.comparison.drift;
        drift.changes.iter().chain(&drift.ignored)
    }

    fn drift_of(&self, state: Object) -> Vec<DriftChange> {
        let typed = TypedObject { ty: self.edits.comparison.typed.ty, ..TypedObject::new(Rc::new(state)) };
        Drift::of(&Ownership::of(&typed), self.baseline, &DriftOptions::default()).changes
    }

    /// Whoever created the object holds its defaults, and has edited nothing.
    fn is_editor(&self, owner: &Owner) -> bool {
        is_person(owner) && !owner.creates() && !owner.writes("status") && !self.baseline.is_applier(owner)
    }

    /// The entries once the editors hold only the drift that stays. Also the unchanged fields that the deployer gets
    /// back: an edit that was undone by hand leaves its editor as their owner.
    fn without_editors(&self, changes: &[Change]) -> (Vec<Entry>, Vec<Path>) {
        let mut entries = self.live.entries.clone();
        let Some(deployer_entry) = &self.deployer_entry else { return (entries, Vec::new()) };

        let not_reordered = |change: &&Change| change.kind != ChangeKind::Reordered;
        let undone = FieldSet::from_paths(changes.iter().filter(not_reordered).map(|change| &change.path));
        let drifted = self.all_drift().map(|one| &one.change).filter(not_reordered);
        let staying = FieldSet::from_paths(drifted.map(|change| &change.path)).difference(&undone);

        // An edit that only the file has kept so far is still its editor's. No deploy has written it.
        let deployed = self.deployed_manifest();
        let awaits_deploy = |path: &Path| {
            let differs = |deployed: &Value| path.find(deployed) != path.find(&self.declared);
            deployed.as_ref().is_some_and(differs) && !overlaps(&undone, path)
        };

        let is_released = |path: &Path| {
            let candidate = Candidate { path, atomic: None, root: &self.live.body };
            let fields = self.edits.fields;
            let is_selected = fields.is_empty() || overlaps(&undone, path) || any_selects(fields, candidate);
            is_selected && !overlaps(&staying, path) && !awaits_deploy(path)
        };
        let taken = entries::take(&mut entries, |entry| {
            let is_editor = self.is_editor(&entry.owner) && entry.owner.api_version == self.live.id.api_version;
            if is_editor { entry.fields.filter(|path, _| is_released(path)) } else { FieldSet::default() }
        });
        let taken = FieldSet::union_of(taken.iter().map(|(_, fields)| fields));
        deployer_entry.receive(&mut entries, &taken);

        // Only a server-side apply takes notice of owners.
        let is_server_side = self.deployer.is_some_and(|deployer| deployer.method() == Method::ServerSide);
        let mut reclaimed = taken.intersection(&deployer_entry.declared).leaves();
        reclaimed.retain(|path| is_server_side && is_declarable(path) && !overlaps(&undone, path));
        (entries, reclaimed)
    }

    /// What the deployer last sent, where the baseline is a file that may be newer.
    fn deployed_manifest(&self) -> Option<Value> {
        let deployer = self.deployer.filter(|_| self.baseline.kind() == BaselineKind::File)?;
        let stored = deployer.stored_manifest()?.ok()?;
        Some(deployer.request(string_data::folded(&self.live.id, &stored.manifest).into_owned()))
    }

    /// Whoever made the object again holds its atomic lists with their defaults, such as a StatefulSet's claim
    /// templates. That is no drift, but a server-side apply conflicts on it. Returns the fields that they give up.
    fn release_remaining_conflicts(&self, entries: &mut Vec<Entry>) -> Vec<Path> {
        let is_manual = |owner: &Owner| owner.class() == Class::Manual;
        if !self.edits.fields.is_empty() || !entries.iter().any(|entry| is_manual(&entry.owner)) {
            return Vec::new();
        }

        let state = self.live.with_state(self.live.body.clone(), entries.clone());
        let (predictor, mut paths) = (Predictor::new(&state, self.ty), Vec::new());
        for deployer in possible_deployers(self.baseline.deployer.as_ref()) {
            let conflicts = predictor.play(|simulation| deployer.deploy(self.request, simulation)).conflicts;
            paths.extend(conflicts.into_iter().filter(|one| is_manual(&one.owner)).map(|one| one.path));
        }
        let drifted = FieldSet::from_paths(self.all_drift().map(DriftChange::path));
        paths.retain(|path| !overlaps(&drifted, path));

        let released = FieldSet::from_paths(&paths);
        entries::take(entries, |entry| if is_manual(&entry.owner) { released.clone() } else { FieldSet::default() });
        released.members()
    }

    /// `kubectl apply` and `kubectl replace` by hand overwrite the annotation, from which a client-side deployer prunes.
    fn restore_last_applied(&self, body: &mut Value) {
        let Some(deployer) = self.deployer else { return };
        let path = Path::of(&LAST_APPLIED_PATH);

        let owners = self.live.owners_of(&path);
        let is_overwritten = !owners.is_empty() && owners.iter().all(|owner| self.is_editor(owner));
        if !is_overwritten && self.live.has_last_applied() {
            return;
        }
        match path.find(&deployer.creation(self.request.clone())).and_then(Value::as_str) {
            Some(text) => set_metadata(body, "annotations", LAST_APPLIED, text),
            None => edit::put(body, &path, None),
        }
    }

    /// Drift ignores most changes of order, but the next deploy would undo them, and restart the Pods a second time.
    fn restore_order(&self, body: &mut Value, handed_over: &Object, changes: &mut Vec<Change>) {
        let Some(written) = self.estimate(handed_over, body).result else { return };
        let Some(deployed) = self.deploy_on(&written).and_then(|simulated| simulated.result) else { return };

        let undone = FieldSet::from_paths(changes.iter().map(|change| &change.path));
        for delta in typed::compare(&written.body, &deployed.body, self.ty) {
            let path = &delta.change.path;
            if delta.is_reordering() && (self.edits.fields.is_empty() || overlaps(&undone, path)) {
                values::reorder(body, &deployed.body, path, self.ty);
                changes.extend((!undone.contains(path)).then_some(delta.change));
            }
        }
    }

    fn estimate(&self, handed_over: &Object, body: &Value) -> SimulationResult {
        let write = |simulation: &mut Simulation| simulation.replace(body, REVERT_MANAGER);
        let mut simulated = Simulation::play(handed_over, self.ty, Err(NoDryRun::Offline), write).unwrap_or_default();

        // The server does not start to track an object on an update.
        if let Some(result) = simulated.result.as_mut().filter(|_| self.live.is_untracked()) {
            result.entries.clear();
        }
        simulated
    }

    fn deploy_on(&self, state: &Object) -> Option<SimulationResult> {
        let deployer = self.deployer?;
        Some(Predictor::new(state, self.ty).play(|simulation| deployer.deploy(self.request, simulation)))
    }

    /// The object after the first patch.
    fn write_values(&mut self, patch: &Value, handed_over: &Object, body: &Value) -> Result<Object, NoRevert> {
        if let Some(written) = self.dry_run(patch, REVERT_MANAGER)? {
            return Ok(written);
        }
        let SimulationResult { result, rejection, .. } = self.estimate(handed_over, body);
        rejection.map_or(Ok(result.unwrap_or_else(|| handed_over.clone())), |why| Err(NoRevert::Rejected(why)))
    }

    /// The object after the second patch, and the entries which that appends.
    fn hand_over(&mut self, written: Object) -> Result<(Object, Vec<Entry>), NoRevert> {
        let entries = match &self.deployer_entry {
            Some(deployer_entry) => deployer_entry.take_over_revert(&written),
            None => release_revert(&written),
        };
        let appended = replacements(&written.entries, &entries);

        if !appended.is_empty() {
            // A dry run does not see the first patch, so it is given that patch's entries first.
            let given = json!({"op": "add", "path": "/metadata/managedFields", "value": encoded(&written.entries)});
            let patch = [given].into_iter().chain(second_patch(&appended, self.live)).collect();
            let stored = self.dry_run(&patch, REVERT_MANAGER)?;
            if stored.is_some_and(|stored| !entries::agree(&entries, &stored.entries)) {
                return Err(NoRevert::EntriesNotKept);
            }
        }
        Ok((Object { entries, ..written }, appended))
    }

    /// A run that changes nothing ends in the state that the first patch's dry run has checked. Any other end is sent as
    /// a dry run of its own.
    fn next_run(&mut self, reverted: &Object) -> Result<Option<NextRun>, NoRevert> {
        let Some((deployer, simulated)) = self.deployer.zip(self.deploy_on(reverted)) else { return Ok(None) };
        let conflicts = simulated.conflicts.into_iter().map(|conflict| conflict.path).collect();
        let mut next_run = NextRun { conflicts, rejection: simulated.rejection, changes: Vec::new() };
        let Some(mut deployed) = simulated.result.filter(|_| next_run.rejection.is_none()) else {
            return Ok(Some(next_run));
        };

        if !self.changed_paths(reverted, &deployed).is_empty() {
            match self.dry_run(&json_patch::between(&self.live.body, &deployed.body), deployer.manager()) {
                Ok(stored) => deployed = stored.unwrap_or(deployed),
                Err(NoRevert::Rejected(rejection)) => next_run.rejection = Some(rejection),
                Err(other) => return Err(other),
            }
        }
        next_run.changes = self.changed_paths(reverted, &deployed);
        Ok(Some(next_run))
    }

    fn changed_paths(&self, before: &Object, after: &Object) -> Vec<Path> {
        let deltas = typed::compare(&before.body, &after.body, self.ty).into_iter();
        deltas.filter(|delta| !delta.is_container).map(|delta| delta.change.path).filter(is_declarable).collect()
    }

    /// `None` if no dry run is possible.
    fn dry_run(&mut self, operations: &Value, manager: &str) -> Result<Option<Object>, NoRevert> {
        let Ok(server) = self.server else { return Ok(None) };
        let reply = server.dry_run(&Patch::Json { operations, manager });

        match reply.map_err(|problem| NoRevert::Error(problem.into()))? {
            DryRunReply::Accepted(after)
                if after.metadata("resourceVersion") == self.live.metadata("resourceVersion") =>
            {
                Ok(Some(*after))
            }
            DryRunReply::NoDryRun(reason) => {
                self.server = Err(reason);
                Ok(None)
            }
            DryRunReply::Invalid(rejection) if rejection.cause() != RejectionCause::ServerFields => {
                Err(NoRevert::Rejected(Rejection::Server(rejection)))
            }
            DryRunReply::Accepted(_)
            | DryRunReply::Invalid(_)
            | DryRunReply::Conflicts(_)
            | DryRunReply::NoNamespace(_) => Err(NoRevert::Error(ObjectError::Outdated)),
        }
    }
}

fn reversed(change: &Change) -> Change {
    let undone = Change::between(change.path.clone(), change.after.clone(), change.before.clone());
    if change.kind == ChangeKind::Reordered { Change { kind: change.kind, ..undone } } else { undone }
}

/// Whether `path` is one of `paths`, is inside one, or has one inside it.
fn overlaps(paths: &FieldSet, path: &Path) -> bool {
    !paths.at(path).is_empty() || (0..path.len()).any(|length| paths.contains(&path[..length]))
}

fn encoded(entries: &[Entry]) -> Value {
    entries.iter().map(Entry::encode).collect()
}
