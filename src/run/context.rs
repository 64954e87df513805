//! One object, and the side reads that explain it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::related_objects::RelatedObjects;
use super::{Run, autoscaler};
use crate::config::Need;
use crate::config::accept::Acceptance;
use crate::deployers::helm::{CurrentRevisions, ReleaseName};
use crate::deployers::release::Unit;
use crate::deployers::{Depth, Detection, Records};
use crate::model::object::{Identity, Object};
use crate::model::ownership::{TypedObject, Version};
use crate::model::problem::Problem;
use crate::model::schema::Type;
use crate::report::ReportBuilder;
use crate::report::note::Note;
use crate::report::unread::{FailedRead, SideRead};
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

/// The cache's key for the HorizontalPodAutoscalers of a namespace.
#[derive(PartialEq, Eq, Hash)]
struct Autoscalers(String);

pub struct ObjectContext<'r> {
    pub run: &'r Run,
    pub object: Rc<Object>,
    /// The object's manifest, where the user gave one.
    pub manifest: Option<&'r Object>,
    initial_detection: OnceCell<Detection>,
    full_detection: OnceCell<Detection>,
    /// The server's schema for the object, if anything has asked for it.
    own_schema: OnceCell<Type<'static>>,
    gaps: RefCell<Vec<FailedRead>>,
    /// What the verdict needs. The run reports a forbidden read of these at its end, and not as a warning.
    claimed: RefCell<Vec<Need>>,
    /// Notes on what was not seen, where the team accepts that.
    accepted: RefCell<Vec<Note>>,
}

impl<'r> ObjectContext<'r> {
    pub fn new(run: &'r Run, object: Object, manifest: Option<&'r Object>) -> Self {
        Self {
            run,
            object: run.classified(object).into(),
            manifest,
            initial_detection: OnceCell::new(),
            full_detection: OnceCell::new(),
            own_schema: OnceCell::new(),
            gaps: RefCell::default(),
            claimed: RefCell::default(),
            accepted: RefCell::default(),
        }
    }

    /// The same case, with the object as it is now.
    pub fn reopened(&self) -> Result<Self, Problem> {
        let id = &self.object.id;
        match self.run.store.get(id) {
            Ok(current) => Ok(Self::new(self.run, current, self.manifest)),
            Err(ReadError::Forbidden(problem) | ReadError::Failed(problem)) => Err(problem.about(id)),
            Err(ReadError::Absent | ReadError::Unavailable) => Err(Problem::new(format!("{id} was deleted meanwhile"))),
        }
    }

    /// It knows every state of the object that has been read so far.
    pub fn builder(&self) -> ReportBuilder<'_> {
        self.builder_with(Vec::new())
    }

    /// The same, where `earlier` states were read too.
    pub fn builder_with<'w>(&'w self, earlier: Vec<&'w serde_json::Value>) -> ReportBuilder<'w> {
        let detection = self.full_detection.get().or(self.initial_detection.get());
        let claimants = detection.into_iter().flat_map(|detection| &detection.claimants);

        let records = claimants.clone().filter_map(|claimant| Some(&*claimant.record()?.ok()?.manifest));
        let attempts = claimants.filter_map(|claimant| claimant.attempt());
        let others =
            records.chain(attempts).chain(self.manifest.map(|manifest| &manifest.body)).chain(earlier).collect();

        let deployer = detection.and_then(|detection| detection.deployer.as_deref());
        self.run.builder(&self.object, others).with_schema(self.own_schema.get().copied()).deployed_by(deployer)
    }

    /// Who deploys the object, as far as a baseline needs to know.
    pub fn initial_detection(&self) -> &Detection {
        self.initial_detection.get_or_init(|| Detection::of(&self.object, self.manifest, self, Depth::Baseline))
    }

    /// Every side read passes through here, so that none that was forbidden or failed goes unsaid.
    pub fn track_read<T>(&self, sought: impl FnOnce() -> SideRead, reading: ReadResult<T>) -> ReadResult<T> {
        if let Err(miss @ (ReadError::Forbidden(_) | ReadError::Failed(_))) = &reading {
            let gap = FailedRead { sought: sought(), miss: miss.clone() };
            let mut gaps = self.gaps.borrow_mut();
            if !gaps.contains(&gap) {
                gaps.push(gap);
            }
        }
        reading
    }

    /// Takes on those of another object that was read to explain this one.
    pub fn adopt_failed_reads(&self, other: &ObjectContext) {
        for FailedRead { sought, miss } in other.gaps.take() {
            _ = self.track_read::<()>(|| sought, Err(miss));
        }
    }

    /// `notes`, and one for each gap so far.
    pub fn with_read_notes(&self, mut notes: Vec<Note>) -> Vec<Note> {
        // A plan and a repair say in their own words that there was no dry run.
        let gaps = self.gaps.borrow();
        notes.extend(gaps.iter().filter(|gap| gap.sought != SideRead::DryRun).cloned().map(Note::NotRead));
        notes.extend(self.accepted.borrow().iter().cloned());
        notes
    }

    /// Whether that read was forbidden or failed, and so is in the notes already.
    pub fn has_failed_read(&self, sought: &SideRead) -> bool {
        self.gaps.borrow().iter().any(|gap| gap.sought == *sought)
    }

    /// Whether a read for it was forbidden or failed.
    pub fn has_failed_read_of(&self, need: Need) -> bool {
        self.gaps.borrow().iter().any(|gap| gap.sought.need() == Some(need))
    }

    /// The worst of the reads for `need`: one that failed, or else one that was forbidden.
    pub fn claim_gaps(&self, need: Need) -> Option<(SideRead, ReadError)> {
        self.claimed.borrow_mut().push(need);

        let gaps = self.gaps.borrow();
        let own = gaps.iter().filter(|gap| gap.sought.need() == Some(need));
        own.min_by_key(|gap| matches!(gap.miss, ReadError::Forbidden(_)))
            .map(|gap| (gap.sought.clone(), gap.miss.clone()))
    }

    pub fn note_acceptance(&self, need: Need, acceptance: Acceptance) {
        self.accepted.borrow_mut().push(Note::UnseenAccepted { need, acceptance });
    }

    /// Nothing is said of the object, so it does not matter what could not be read to explain it.
    pub fn ignore_forbidden_reads(&self) {
        self.gaps.borrow_mut().retain(|gap| !matches!(gap.miss, ReadError::Forbidden(_)));
    }

    /// Those that the run has yet to tell of.
    pub fn take_failed_reads(&self) -> Vec<FailedRead> {
        let is_claimed = |gap: &FailedRead| gap.sought.need().is_some_and(|need| self.claimed.borrow().contains(&need));
        let mut gaps = self.gaps.take();
        gaps.retain(|gap| !(matches!(gap.miss, ReadError::Forbidden(_)) && is_claimed(gap)));
        gaps
    }

    /// The object in another API version, unless that cannot be read or is a new object of the same name.
    pub fn in_version(&self, api_version: &str) -> Option<Rc<Object>> {
        let id = Identity { api_version: api_version.into(), ..self.object.id.clone() };
        let other = self.track_read(|| SideRead::Version(api_version.into()), self.run.store.look_up(&id)).ok()?;

        // Two saved copies can be days apart.
        let proof = if self.run.selection.is_offline() { "resourceVersion" } else { "uid" };
        (other.metadata(proof) == self.object.metadata(proof)).then(|| self.run.classified(other).into())
    }

    /// A version of the object, also read in each other one that its entries name. Those in `known` are not read again.
    pub fn with_versions(&self, object: &Rc<Object>, known: &[&Rc<Object>]) -> TypedObject {
        let mut subject = TypedObject::new(object.clone());
        for Version { api_version, object, .. } in &mut subject.versions {
            let known = known.iter().find(|copy| copy.id.api_version == *api_version);
            *object = known.map(|copy| Rc::clone(copy)).or_else(|| self.in_version(api_version));
        }
        subject
    }

    /// The subject with a schema for every field that it or its manifest has, if the server has one.
    pub fn typed_object(&self) -> TypedObject {
        let mut subject = self.with_versions(&self.object, &[]);
        if !self.manifest.into_iter().chain([&*self.object]).all(|object| subject.ty.covers(&object.body)) {
            self.load_schemas(&mut subject);
        }
        subject
    }

    /// Replaces the built-in schemas with the server's, where it has them.
    pub fn load_schemas(&self, subject: &mut TypedObject) {
        subject.ty = self.schema(&subject.object.id.api_version).unwrap_or(subject.ty);
        for version in &mut subject.versions {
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
            self.track_read(|| SideRead::Autoscalers, self.run.store.cache().get(Autoscalers(namespace), list))?;
        autoscalers.iter().find(|one| autoscaler::targets(one, &self.object.id)).cloned().ok_or(ReadError::Absent)
    }

    pub fn events(&self) -> ReadResult<Vec<Object>> {
        let uid = self.object.metadata("uid").ok_or(ReadError::Unavailable)?;
        let fields = format!("involvedObject.uid={uid}");
        let query = Query { namespace: self.object.id.namespace.clone(), fields, ..Query::default() };
        self.track_read(|| SideRead::Events, self.run.store.list("v1", "Event", &query))
    }

    pub fn schema(&self, api_version: &str) -> ReadResult<Type<'static>> {
        let schema = self.track_read(|| SideRead::Schema, self.run.store.schema(api_version, &self.object.id.kind))?;
        if api_version == self.object.id.api_version {
            self.own_schema.get_or_init(|| schema);
        }
        Ok(schema)
    }
}

impl RelatedObjects for ObjectContext<'_> {
    fn detection(&self) -> &Detection {
        if !self.initial_detection().may_deepen() {
            return self.initial_detection();
        }
        self.full_detection.get_or_init(|| Detection::of(&self.object, self.manifest, self, Depth::Switches))
    }

    fn autoscaler(&self) -> Option<String> {
        self.horizontal_autoscaler().map(|autoscaler| autoscaler.id.name)
    }

    fn served_versions(&self) -> Option<Vec<String>> {
        self.track_read(|| SideRead::ServedVersions, self.run.store.served_versions(&self.object.id)).ok()
    }
}

impl Records for ObjectContext<'_> {
    fn release(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        self.track_read(|| SideRead::Release(name.clone()), self.run.helm_storage().current_revisions(name))
    }

    fn resource(&self, group: &str, unit: &Unit) -> ReadResult<Arc<Object>> {
        self.track_read(|| SideRead::Unit(unit.clone()), crate::deployers::units::read(group, unit, &*self.run.store))
    }
}
