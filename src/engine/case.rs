//! One object, and the side reads that explain it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::run::Run;
use crate::analysis::acceptance::Acceptance;
use crate::analysis::autoscaler;
use crate::analysis::note::Note;
use crate::analysis::subject::{Subject, Version};
use crate::analysis::surroundings::{Gap, Sought, Surroundings};
use crate::cluster::Query;
use crate::model::config::Need;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::model::release::{Release, ReleaseName};
use crate::model::schema::Type;
use crate::report::Wording;
use crate::tools::unit::Unit;
use crate::tools::{Depth, Records, Resolution};

pub struct Case<'r> {
    pub run: &'r Run,
    pub object: Rc<Object>,
    /// The object's manifest, where the user gave one.
    pub file: Option<&'r Object>,
    first_look: OnceCell<Resolution>,
    closer_look: OnceCell<Resolution>,
    /// The server's schema for the object, if anything has asked for it.
    own_schema: OnceCell<Type<'static>>,
    gaps: RefCell<Vec<Gap>>,
    /// What the verdict needs. The run reports a forbidden read of these at its end, and not as a warning.
    claimed: RefCell<Vec<Need>>,
    /// Notes on what was not seen, where the team accepts that.
    accepted: RefCell<Vec<Note>>,
}

impl<'r> Case<'r> {
    pub fn new(run: &'r Run, object: Object, file: Option<&'r Object>) -> Self {
        Self {
            run,
            object: run.classified(object).into(),
            file,
            first_look: OnceCell::new(),
            closer_look: OnceCell::new(),
            own_schema: OnceCell::new(),
            gaps: RefCell::default(),
            claimed: RefCell::default(),
            accepted: RefCell::default(),
        }
    }

    /// The same case, with the object as it is now.
    pub fn reopened(&self) -> Result<Self, Problem> {
        let id = &self.object.id;
        match self.run.source.get(id) {
            Ok(current) => Ok(Self::new(self.run, current, self.file)),
            Err(Miss::Forbidden(problem) | Miss::Failed(problem)) => Err(problem.about(id)),
            Err(Miss::Absent | Miss::OutOfReach) => Err(Problem::new(format!("{id} was deleted meanwhile"))),
        }
    }

    /// It knows every state of the object that has been read so far.
    pub fn wording(&self) -> Wording<'_> {
        self.wording_with(Vec::new())
    }

    /// The same, where `earlier` states were read too.
    pub fn wording_with<'w>(&'w self, earlier: Vec<&'w serde_json::Value>) -> Wording<'w> {
        let resolution = self.closer_look.get().or(self.first_look.get());
        let claimants = resolution.into_iter().flat_map(|resolution| &resolution.claimants);

        let records = claimants.clone().filter_map(|claimant| Some(&*claimant.record()?.ok()?.manifest));
        let attempts = claimants.filter_map(|claimant| claimant.attempt());
        let others = records.chain(attempts).chain(self.file.map(|file| &file.body)).chain(earlier).collect();

        let deployer = resolution.and_then(|resolution| resolution.deployer.as_deref());
        self.run.wording(&self.object, others).with_schema(self.own_schema.get().copied()).deployed_by(deployer)
    }

    /// Who deploys the object, as far as a baseline needs to know.
    pub fn first_look(&self) -> &Resolution {
        self.first_look.get_or_init(|| Resolution::of(&self.object, self.file, self, Depth::Baseline))
    }

    /// Every side read passes through here, so that none that was forbidden or failed goes unsaid.
    pub fn noting<T>(&self, sought: impl FnOnce() -> Sought, reading: Reading<T>) -> Reading<T> {
        if let Err(miss @ (Miss::Forbidden(_) | Miss::Failed(_))) = &reading {
            let gap = Gap { sought: sought(), miss: miss.clone() };
            let mut gaps = self.gaps.borrow_mut();
            if !gaps.contains(&gap) {
                gaps.push(gap);
            }
        }
        reading
    }

    /// Takes on those of another object that was read to explain this one.
    pub fn adopt_gaps(&self, other: &Case) {
        for Gap { sought, miss } in other.gaps.take() {
            _ = self.noting::<()>(|| sought, Err(miss));
        }
    }

    /// `notes`, and one for each gap so far.
    pub fn with_gaps(&self, mut notes: Vec<Note>) -> Vec<Note> {
        // A plan and a repair say in their own words that there was no dry run.
        let gaps = self.gaps.borrow();
        notes.extend(gaps.iter().filter(|gap| gap.sought != Sought::DryRun).cloned().map(Note::NotRead));
        notes.extend(self.accepted.borrow().iter().cloned());
        notes
    }

    /// Whether that read was forbidden or failed, and so is in the notes already.
    pub fn has_missed(&self, sought: &Sought) -> bool {
        self.gaps.borrow().iter().any(|gap| gap.sought == *sought)
    }

    /// Whether a read for it was forbidden or failed.
    pub fn has_gap_in(&self, need: Need) -> bool {
        self.gaps.borrow().iter().any(|gap| gap.sought.need() == Some(need))
    }

    /// The worst of the reads for `need`: one that failed, or else one that was forbidden.
    pub(super) fn claim_gaps(&self, need: Need) -> Option<(Sought, Miss)> {
        self.claimed.borrow_mut().push(need);

        let gaps = self.gaps.borrow();
        let own = gaps.iter().filter(|gap| gap.sought.need() == Some(need));
        own.min_by_key(|gap| matches!(gap.miss, Miss::Forbidden(_))).map(|gap| (gap.sought.clone(), gap.miss.clone()))
    }

    pub(super) fn note_acceptance(&self, need: Need, acceptance: Acceptance) {
        self.accepted.borrow_mut().push(Note::UnseenAccepted { need, acceptance });
    }

    /// Nothing is said of the object, so it does not matter what could not be read to explain it.
    pub fn forget_refusals(&self) {
        self.gaps.borrow_mut().retain(|gap| !matches!(gap.miss, Miss::Forbidden(_)));
    }

    /// Those that the run has yet to tell of.
    pub(super) fn take_gaps(&self) -> Vec<Gap> {
        let is_claimed = |gap: &Gap| gap.sought.need().is_some_and(|need| self.claimed.borrow().contains(&need));
        let mut gaps = self.gaps.take();
        gaps.retain(|gap| !(matches!(gap.miss, Miss::Forbidden(_)) && is_claimed(gap)));
        gaps
    }

    /// The object in another API version, unless that cannot be read or is a new object of the same name.
    pub fn in_version(&self, api_version: &str) -> Option<Rc<Object>> {
        let id = Identity { api_version: api_version.into(), ..self.object.id.clone() };
        let other = self.noting(|| Sought::Version(api_version.into()), self.run.source.look_up(&id)).ok()?;

        // Two saved copies can be days apart.
        let proof = if self.run.selection.is_offline() { "resourceVersion" } else { "uid" };
        (other.metadata(proof) == self.object.metadata(proof)).then(|| self.run.classified(other).into())
    }

    /// A version of the object, also read in each other one that its entries name. Those in `known` are not read again.
    pub fn subject(&self, object: &Rc<Object>, known: &[&Rc<Object>]) -> Subject {
        let mut subject = Subject::new(object.clone());
        for Version { api_version, object, .. } in &mut subject.versions {
            let known = known.iter().find(|copy| copy.id.api_version == *api_version);
            *object = known.map(|copy| Rc::clone(copy)).or_else(|| self.in_version(api_version));
        }
        subject
    }

    /// The subject with a schema for every field that it or its manifest has, if the server has one.
    pub fn typed_subject(&self) -> Subject {
        let mut subject = self.subject(&self.object, &[]);
        if !self.file.into_iter().chain([&*self.object]).all(|object| subject.ty.covers(&object.body)) {
            self.load_schemas(&mut subject);
        }
        subject
    }

    /// Replaces the built-in schemas with the server's, where it has them.
    pub fn load_schemas(&self, subject: &mut Subject) {
        subject.ty = self.schema(&subject.object.id.api_version).unwrap_or(subject.ty);
        for version in &mut subject.versions {
            version.ty = self.schema(&version.api_version).unwrap_or(version.ty);
        }
    }

    pub fn horizontal_autoscaler(&self) -> Option<Object> {
        self.find_autoscaler().ok()
    }

    /// [`Miss::Absent`] only if it is certain that none targets the object.
    pub fn find_autoscaler(&self) -> Reading<Object> {
        let namespace = self.object.id.namespace.clone().ok_or(Miss::OutOfReach)?;
        let query = Query { namespace: Some(namespace.clone()), ..Query::default() };
        let list = || self.run.source.list("autoscaling/v1", "HorizontalPodAutoscaler", &query).map(Arc::new);

        let autoscalers = self.noting(|| Sought::Autoscalers, self.run.autoscalers.get(namespace, list))?;
        autoscalers.iter().find(|one| autoscaler::targets(one, &self.object.id)).cloned().ok_or(Miss::Absent)
    }

    pub fn events(&self) -> Reading<Vec<Object>> {
        let uid = self.object.metadata("uid").ok_or(Miss::OutOfReach)?;
        let fields = format!("involvedObject.uid={uid}");
        let query = Query { namespace: self.object.id.namespace.clone(), fields, ..Query::default() };
        self.noting(|| Sought::Events, self.run.source.list("v1", "Event", &query))
    }

    pub fn schema(&self, api_version: &str) -> Reading<Type<'static>> {
        let schema = self.noting(|| Sought::Schema, self.run.source.schema(api_version, &self.object.id.kind))?;
        if api_version == self.object.id.api_version {
            self.own_schema.get_or_init(|| schema);
        }
        Ok(schema)
    }
}

impl Surroundings for Case<'_> {
    fn resolution(&self) -> &Resolution {
        if !self.first_look().may_deepen() {
            return self.first_look();
        }
        self.closer_look.get_or_init(|| Resolution::of(&self.object, self.file, self, Depth::Switches))
    }

    fn autoscaler(&self) -> Option<String> {
        self.horizontal_autoscaler().map(|autoscaler| autoscaler.id.name)
    }

    fn served_versions(&self) -> Option<Vec<String>> {
        self.noting(|| Sought::ServedVersions, self.run.source.served_versions(&self.object.id)).ok()
    }
}

impl Records for Case<'_> {
    fn release(&self, name: &ReleaseName) -> Reading<Arc<Release>> {
        self.noting(
            || Sought::Release(name.clone()),
            self.run.releases.get(name, &*self.run.source, &self.run.selection),
        )
    }

    fn resource(&self, group: &str, unit: &Unit) -> Reading<Arc<Object>> {
        self.noting(|| Sought::Unit(unit.clone()), self.run.units.get(group, unit, &*self.run.source))
    }
}
