//! One object while a command works on it. The context makes the side reads that explain the object, such as its
//! schema, its autoscaler and its deployer's records. It remembers each read that was forbidden or failed, so that the
//! report and the exit code can reflect it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::related_objects::RelatedObjects;
use super::{Run, autoscaler};
use crate::config::RequiredData;
use crate::config::accept::Acceptance;
use crate::deployers::helm::{CurrentRevisions, ReleaseName};
use crate::deployers::release::{Listing, ReleaseId};
use crate::deployers::release_kind::ReleaseKind;
use crate::deployers::undeployed::may_have_lost_release;
use crate::deployers::{Caveat, Detection, DetectionDepth, ReleaseReader, resources};
use crate::model::object::{Identity, Object};
use crate::model::ownership::{ObjectInVersion, TypedObject};
use crate::model::problem::Problem;
use crate::model::schema::Type;
use crate::report::ReportBuilder;
use crate::report::note::Note;
use crate::report::unread::{FailedRead, SideRead};
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

/// The cache's key for the HorizontalPodAutoscalers of a namespace.
#[derive(PartialEq, Eq, Hash)]
struct AutoscalersKey(String);

/// The cache's key for the Events of one reason, in a namespace or in all.
#[derive(PartialEq, Eq, Hash)]
struct EventsKey {
    namespace: Option<String>,
    reason: &'static str,
}

/// An object, its manifest, and what has been read about it so far.
pub struct ObjectContext<'r> {
    pub run: &'r Run,
    pub object: Rc<Object>,
    /// The object's manifest, where the user gave one.
    pub manifest: Option<&'r Object>,
    /// Stands in for the resource of its release.
    assumed_resource: Option<Arc<Object>>,
    initial_detection: OnceCell<Detection>,
    full_detection: OnceCell<Detection>,
    /// The server's schema for the object, if anything has asked for it.
    own_schema: OnceCell<Type<'static>>,
    failed_reads: RefCell<Vec<FailedRead>>,
    /// What the verdict depends on. A forbidden read of these is reported as an error at the end of the run, not as a
    /// warning.
    required_needs: RefCell<Vec<RequiredData>>,
    /// A note for each thing that was not seen and that the team's file accepts.
    acceptance_notes: RefCell<Vec<Note>>,
}

impl<'r> ObjectContext<'r> {
    pub fn new(run: &'r Run, object: Object, manifest: Option<&'r Object>) -> Self {
        Self {
            run,
            object: run.classified(object).into(),
            manifest,
            assumed_resource: None,
            initial_detection: OnceCell::new(),
            full_detection: OnceCell::new(),
            own_schema: OnceCell::new(),
            failed_reads: RefCell::default(),
            required_needs: RefCell::default(),
            acceptance_notes: RefCell::default(),
        }
    }

    /// The context as if an Application, Kustomization or HelmRelease had been changed to `resource`.
    pub fn assuming(self, resource: Object) -> Self {
        Self { assumed_resource: Some(resource.into()), ..self }
    }

    /// A new context, with the object as it is now.
    pub(super) fn refetch(&self) -> Result<Self, Problem> {
        let id = &self.object.id;
        match self.run.store.get(id) {
            Ok(current) => Ok(Self::new(self.run, current, self.manifest)),
            Err(ReadError::Forbidden(problem) | ReadError::Failed(problem)) => Err(problem.about(id)),
            Err(ReadError::Absent | ReadError::Unavailable) => Err(Problem::new(format!("{id} was deleted meanwhile"))),
        }
    }

    /// A builder for the report. It knows every state of the object that was read so far, to hide their secrets too.
    pub fn builder(&self) -> ReportBuilder<'_> {
        self.builder_with(Vec::new())
    }

    /// Like [`Self::builder`], if `earlier` states of the object were read too.
    pub fn builder_with<'w>(&'w self, earlier: Vec<&'w serde_json::Value>) -> ReportBuilder<'w> {
        let detection = self.full_detection.get().or(self.initial_detection.get());
        let claimants = detection.into_iter().flat_map(|detection| &detection.claimants);

        let records = claimants.clone().filter_map(|claimant| Some(&*claimant.stored_manifest()?.ok()?.manifest));
        let releases = claimants.clone().filter_map(|claimant| claimant.helm_name());
        let attempts = claimants.filter_map(|claimant| claimant.attempt());
        let others =
            records.chain(attempts).chain(self.manifest.map(|manifest| &manifest.body)).chain(earlier).collect();

        let deployer = detection.and_then(|detection| detection.deployer.as_deref());
        let shared = releases.map(|name| self.run.credentials_of_release(name));
        self.run
            .builder(&self.object, others)
            .with_shared(shared)
            .with_schema(self.own_schema.get().copied())
            .with_deployer(deployer)
    }

    /// Who deploys the object, with only the reads that finding a baseline takes.
    pub fn initial_detection(&self) -> &Detection {
        self.initial_detection.get_or_init(|| {
            let detect = || Detection::of(&self.object, self.manifest, self, DetectionDepth::Baseline);
            let by_own_marks = detect();

            let is_in_doubt =
                self.run.listings.is_read_on_demand() && may_have_lost_release(&self.object, &by_own_marks);
            if is_in_doubt && self.run.find_listing(&self.object.id) { detect() } else { by_own_marks }
        })
    }

    /// The full detection if that has been made, and else the initial one.
    pub fn detection_so_far(&self) -> &Detection {
        self.full_detection.get().unwrap_or_else(|| self.initial_detection())
    }

    /// Whether its release's source no longer has the object, so that it waits to be pruned.
    pub fn has_left_source(&self) -> bool {
        let caveats = self.deployer().map(|deployer| deployer.caveats(&self.object.body, Some(&self.object)));
        caveats.is_some_and(|caveats| caveats.contains(&Caveat::NoLongerDeclared))
    }

    /// Records the read if it was forbidden or failed. Every side read must pass through here.
    pub fn track_read<T>(&self, read: impl FnOnce() -> SideRead, result: ReadResult<T>) -> ReadResult<T> {
        if let Err(error @ (ReadError::Forbidden(_) | ReadError::Failed(_))) = &result {
            let failed = FailedRead { read: read(), error: error.clone() };
            let mut failed_reads = self.failed_reads.borrow_mut();
            if !failed_reads.contains(&failed) {
                failed_reads.push(failed);
            }
        }
        result
    }

    /// Takes over the failed reads of another object that was read to explain this one.
    pub fn adopt_failed_reads(&self, other: &ObjectContext) {
        for FailedRead { read, error } in other.failed_reads.take() {
            _ = self.track_read::<()>(|| read, Err(error));
        }
    }

    /// Adds a note for each failed read, and for each thing that the team accepts as unseen.
    pub fn with_read_notes(&self, mut notes: Vec<Note>) -> Vec<Note> {
        // `plan` and `fix` have their own note for a dry run that could not be made.
        let failed_reads = self.failed_reads.borrow();
        notes.extend(failed_reads.iter().filter(|failed| failed.read != SideRead::DryRun).cloned().map(Note::NotRead));
        notes.extend(self.acceptance_notes.borrow().iter().cloned());
        notes
    }

    /// Whether that read was forbidden or failed, and so is in the notes already.
    pub fn has_failed_read(&self, read: &SideRead) -> bool {
        self.failed_reads.borrow().iter().any(|failed| failed.read == *read)
    }

    /// For a command that can do without that read, and says so in a note of its own.
    pub fn forget_failed_read(&self, read: &SideRead) {
        self.failed_reads.borrow_mut().retain(|failed| failed.read != *read);
    }

    /// Whether any read for `need` was forbidden or failed.
    pub fn has_failed_read_of(&self, need: RequiredData) -> bool {
        self.failed_reads.borrow().iter().any(|failed| failed.read.need() == Some(need))
    }

    /// Records that the verdict depends on `need`. Returns a read for it that failed, or else one that was forbidden.
    pub(super) fn mark_required(&self, need: RequiredData) -> Option<(SideRead, ReadError)> {
        self.required_needs.borrow_mut().push(need);

        let failed_reads = self.failed_reads.borrow();
        let of_need = failed_reads.iter().filter(|failed| failed.read.need() == Some(need));
        of_need
            .min_by_key(|failed| matches!(failed.error, ReadError::Forbidden(_)))
            .map(|failed| (failed.read.clone(), failed.error.clone()))
    }

    pub(super) fn note_acceptance(&self, need: RequiredData, acceptance: Acceptance) {
        self.acceptance_notes.borrow_mut().push(Note::UnseenAccepted { need, acceptance });
    }

    /// For an object that gets no report: what could not be read to explain it does not matter.
    pub fn ignore_forbidden_reads(&self) {
        self.failed_reads.borrow_mut().retain(|failed| !matches!(failed.error, ReadError::Forbidden(_)));
    }

    /// For reads that were made only in case they matter.
    pub fn ignore_forbidden_reads_of(&self, need: RequiredData) {
        let is_forbidden = |failed: &FailedRead| matches!(failed.error, ReadError::Forbidden(_));
        self.failed_reads.borrow_mut().retain(|failed| !is_forbidden(failed) || failed.read.need() != Some(need));
    }

    /// The failed reads to report now. Forbidden ones that the verdict depends on are reported at the end of the run.
    pub fn take_failed_reads(&self) -> Vec<FailedRead> {
        let is_required =
            |failed: &FailedRead| failed.read.need().is_some_and(|need| self.required_needs.borrow().contains(&need));
        let mut failed_reads = self.failed_reads.take();
        failed_reads.retain(|failed| !(matches!(failed.error, ReadError::Forbidden(_)) && is_required(failed)));
        failed_reads
    }

    /// The object in another API version, unless that cannot be read or is a new object of the same name.
    pub fn in_version(&self, api_version: &str) -> Option<Rc<Object>> {
        let id = Identity { api_version: api_version.into(), ..self.object.id.clone() };
        let other = self.track_read(|| SideRead::Version(api_version.into()), self.run.store.get_batched(&id)).ok()?;

        // Two saved copies can be days apart, so they must have the same resourceVersion.
        let identity_field = if self.run.selection.is_offline() { "resourceVersion" } else { "uid" };
        (other.metadata(identity_field) == self.object.metadata(identity_field))
            .then(|| self.run.classified(other).into())
    }

    /// A state of the object, with a copy in each other API version that its entries name. Copies in `known` are not
    /// read again.
    pub fn with_versions(&self, object: &Rc<Object>, known: &[&Rc<Object>]) -> TypedObject {
        let mut typed = TypedObject::new(object.clone());
        for ObjectInVersion { api_version, object, .. } in &mut typed.versions {
            let known = known.iter().find(|copy| copy.id.api_version == *api_version);
            *object = known.map(|copy| Rc::clone(copy)).or_else(|| self.in_version(api_version));
        }
        typed
    }

    /// The object with its schemas. The server's are fetched only if the built-in ones lack a field of it or its
    /// manifest.
    pub fn typed_object(&self) -> TypedObject {
        let mut typed = self.with_versions(&self.object, &[]);
        if !self.manifest.into_iter().chain([&*self.object]).all(|object| typed.ty.covers(&object.body)) {
            self.load_schemas(&mut typed);
        }
        typed
    }

    /// Replaces the built-in schemas with the server's, where it has them.
    pub fn load_schemas(&self, typed: &mut TypedObject) {
        typed.ty = self.schema(&typed.object.id.api_version).unwrap_or(typed.ty);
        for version in &mut typed.versions {
            version.ty = self.schema(&version.api_version).unwrap_or(version.ty);
        }
    }

    pub fn horizontal_autoscaler(&self) -> Option<Object> {
        self.find_autoscaler().ok()
    }

    /// [`ReadError::Absent`] only if it is certain that none targets the object.
    pub fn find_autoscaler(&self) -> ReadResult<Object> {
        let namespace = self.object.id.namespace.clone().ok_or(ReadError::Unavailable)?;
        let query = Query { namespace: Some(namespace.clone()), ..Query::default() };
        let list = || self.run.store.list("autoscaling/v1", "HorizontalPodAutoscaler", &query).map(Arc::new);

        let autoscalers =
            self.track_read(|| SideRead::Autoscalers, self.run.store.cache().get(AutoscalersKey(namespace), list))?;
        autoscalers.iter().find(|one| autoscaler::targets(one, &self.object.id)).cloned().ok_or(ReadError::Absent)
    }

    /// The Events with this reason about an object of this namespace. One list serves all the objects of a run.
    pub fn events_about(&self, subject: &Object, reason: &'static str) -> ReadResult<Vec<Object>> {
        let uid = subject.metadata("uid").ok_or(ReadError::Unavailable)?;
        let list_in = |namespace: Option<String>| {
            let query = Query { namespace: namespace.clone(), fields: format!("reason={reason}"), ..Query::default() };
            let list = || self.run.store.list("v1", "Event", &query).map(by_subject).map(Arc::new);
            self.run.store.cache().get(EventsKey { namespace, reason }, list)
        };

        let events = self.track_read(|| SideRead::Events, self.list_in_widest_scope(list_in))?;
        Ok(events.get(uid).cloned().unwrap_or_default())
    }

    /// A run about all namespaces lists them all at once. If that is forbidden, it lists the object's own.
    pub fn list_in_widest_scope<T>(&self, list_in: impl Fn(Option<String>) -> ReadResult<T>) -> ReadResult<T> {
        match self.run.selection.all_namespaces.then(|| list_in(None)) {
            None | Some(Err(ReadError::Forbidden(_))) => list_in(self.object.id.namespace.clone()),
            Some(everywhere) => everywhere,
        }
    }

    pub fn schema(&self, api_version: &str) -> ReadResult<Type<'static>> {
        let schema = self.track_read(|| SideRead::Schema, self.run.store.schema(api_version, &self.object.id.kind))?;
        if api_version == self.object.id.api_version {
            self.own_schema.get_or_init(|| schema);
        }
        Ok(schema)
    }
}

/// Events by the UID of the object that they are about.
fn by_subject(events: Vec<Object>) -> HashMap<String, Vec<Object>> {
    let mut by_subject = HashMap::<_, Vec<_>>::new();
    for event in events {
        if let Some(uid) = event.body["involvedObject"]["uid"].as_str() {
            by_subject.entry(uid.to_string()).or_default().push(event);
        }
    }
    by_subject
}

impl RelatedObjects for ObjectContext<'_> {
    fn detection(&self) -> &Detection {
        if !self.initial_detection().has_unread_settings(&self.object, self) {
            return self.initial_detection();
        }
        self.full_detection.get_or_init(|| Detection::of(&self.object, self.manifest, self, DetectionDepth::Settings))
    }

    fn autoscaler(&self) -> Option<String> {
        self.horizontal_autoscaler().map(|autoscaler| autoscaler.id.name)
    }

    fn served_versions(&self) -> Option<Vec<String>> {
        self.track_read(|| SideRead::ServedVersions, self.run.store.served_versions(&self.object.id)).ok()
    }
}

impl ReleaseReader for ObjectContext<'_> {
    fn listings(&self, id: &Identity) -> Vec<Listing> {
        self.run.listings.of(id)
    }

    fn helm_revisions(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        self.track_read(|| SideRead::Release(name.clone()), self.run.helm_storage().current_revisions(name))
    }

    fn resource(&self, id: &ReleaseId) -> ReadResult<Arc<Object>> {
        let read = self.track_read(|| SideRead::ReleaseResource(id.clone()), resources::read(id, &*self.run.store))?;
        Ok(self.assumed_resource.clone().filter(|assumed| assumed.id == read.id).unwrap_or(read))
    }

    fn settings(&self, id: &Identity) -> ReadResult<Arc<Object>> {
        self.track_read(|| SideRead::DeployerSettings(id.clone()), resources::read_settings(id, &*self.run.store))
    }

    /// Most users may not list the releases, and that matters only to an object which the tool has written.
    fn release_that_lists(&self, kind: &'static ReleaseKind, object: &Object) -> ReadResult<ReleaseId> {
        // A search of saved objects reads them all again, and would hold up every object of a pipe until its end.
        if self.run.is_offline() && !kind.has_written(object) && self.listings(&object.id).is_empty() {
            return Err(ReadError::Unavailable);
        }
        match self.run.release_that_lists(kind, &object.id) {
            Err(ReadError::Forbidden(_)) if !kind.has_written(object) => Err(ReadError::Unavailable),
            found => self.track_read(|| SideRead::Inventories(kind.title()), found),
        }
    }
}
