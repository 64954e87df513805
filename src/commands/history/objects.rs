//! The objects that a history is about: the selected ones, and those that only a release or a log names.
//!
//! From a Pod to the workload whose history it shares.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use jiff::Timestamp;

use super::records::Archive;
use super::sources::rollouts::keeper_kind;
use super::{HistoryQuestion, log_horizon};
use crate::audit::write::{LoggedObject, LoggedWrite, WriteOutline};
use crate::deployers::helm::{ReleaseName, Revision, is_record_name, writes_releases};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::report::note::Note;
use crate::report::unread::SideRead;
use crate::run::Run;
use crate::run::audit_logs::{AuditIndex, changes_object};
use crate::run::context::ObjectContext;
use crate::store::selection::Target;
use crate::store::{PendingObjects, ReadError, namespaces, pipeline};

/// They are written all the time, and no write to them is anybody's change.
const CHATTER: [&str; 2] = ["events", "leases"];

pub struct HistorySubject {
    pub object: Object,
    pub presence: Presence,
    /// The Pod that was asked about, where `object` is its workload.
    pub pod: Option<Object>,
    pub notes: Vec<Note>,
}

pub enum Presence {
    Live,
    Declared(ReleaseName),
    Logged,
    /// The record of a revision that changed no object.
    Record(ReleaseName, u64),
}

pub struct Selected {
    subjects: Vec<HistorySubject>,
    /// They wait for the log, which may know an object that is gone.
    problems: Vec<Problem>,
}

impl Selected {
    pub fn read(run: &Run) -> Result<Self, Problem> {
        let mut selected = Self { subjects: Vec::new(), problems: Vec::new() };
        let load = |pending: PendingObjects| -> Vec<_> {
            pending().into_iter().map(|object| object.map(|object| live_subject(run, object))).collect()
        };

        pipeline::run(
            run.store.concurrency(),
            |emit| run.store.select(emit),
            load,
            |subjects| {
                for subject in subjects {
                    match subject {
                        Ok(subject) => selected.subjects.push(subject),
                        Err(problem) => selected.problems.push(problem),
                    }
                }
                ControlFlow::Continue(())
            },
        )?;

        selected.problems.extend(run.store.not_selected());
        Ok(selected)
    }

    pub fn read_logs(&self, run: &Run, question: &HistoryQuestion, since: Option<Timestamp>) -> AuditIndex {
        let own_names = self.subjects.iter().map(|subject| subject.object.id.name.as_str());
        let names: HashSet<_> =
            own_names.chain(run.selection.targets.iter().filter_map(|target| target.name.as_deref())).collect();
        let (scope, is_open) = (scope_of(run), is_open_ended(run));

        let is_wanted = |write: &WriteOutline| {
            let LoggedObject { name, namespace, resource, .. } = write.object;
            let is_elsewhere = scope.is_some() && namespace.is_some() && *namespace != scope;
            let is_chatter = question.is_overview && CHATTER.contains(&resource.as_str());
            let is_found = is_open && !is_chatter && (scope.is_none() || *namespace == scope);

            let is_named = names.contains(name.as_str()) && (!is_elsewhere || resource == "namespaces");
            changes_object(write.subresource) && (is_named || is_found || is_record_name(name))
        };
        AuditIndex::read(&question.audit_logs, run, since.and_then(log_horizon), &is_wanted)
    }

    pub fn into_subjects(
        mut self,
        run: &Run,
        question: &HistoryQuestion,
        archive: &Archive,
        audit: &AuditIndex,
    ) -> Vec<HistorySubject> {
        let mut roll = SubjectRoll::default();
        for mut subject in self.subjects {
            // Many Pods share one history.
            if !run.selection.names_objects() {
                subject.pod = None;
            }
            roll.add(subject);
        }

        if question.is_overview && is_open_ended(run) {
            add_releases(&mut roll, run, archive);
        }
        for id in audit.objects(run).into_iter().filter(|id| is_asked_about(id, run, question, audit)) {
            let targets = run.selection.targets.iter().filter(|target| target.means(&id));
            targets.for_each(|target| self.problems.retain(|problem| !says_absent(problem, target)));
            self.problems
                .retain(|problem| id.namespace.as_deref().map(namespaces::not_found).as_ref() != Some(problem));
            roll.add_absent(&id, Presence::Logged);
        }

        self.problems.into_iter().for_each(|problem| run.problem(problem));
        roll.subjects
    }
}

fn live_subject(run: &Run, object: Object) -> HistorySubject {
    if !object.id.is_core("Pod") {
        return HistorySubject { object, presence: Presence::Live, pod: None, notes: Vec::new() };
    }

    let context = ObjectContext::new(run, object.clone(), None);
    let (object, pod) = match workload_of(&context) {
        Some(workload) => (workload, Some(object)),
        None => (object, None),
    };
    HistorySubject { object, presence: Presence::Live, pod, notes: context.with_read_notes(Vec::new()) }
}

/// `None` for every namespace.
fn scope_of(run: &Run) -> Option<String> {
    match run.store.live() {
        Some(live) => live.query.namespace.clone(),
        None => run.selection.namespace.clone().filter(|_| !run.selection.all_namespaces),
    }
}

/// Whether objects that were not read can be meant. A selector can only be tried on those that were.
fn is_open_ended(run: &Run) -> bool {
    !run.selection.names_objects() && run.selection.labels.is_none() && run.selection.fields.is_none()
}

fn is_asked_about(id: &Identity, run: &Run, question: &HistoryQuestion, audit: &AuditIndex) -> bool {
    let is_in_scope = scope_of(run).is_none_or(|scope| id.namespace.as_ref().is_none_or(|own| *own == scope));
    if !is_in_scope || !(is_open_ended(run) || run.selection.names_objects()) {
        return false;
    }
    if !question.is_overview {
        return run.selection.targets.iter().any(|target| target.means(id));
    }

    // What Helm does to its own records is told as its revisions.
    let is_helms = |write: &&LoggedWrite| writes_releases(write.program());
    !is_record_name(&id.name) || !audit.writes_to(id, run).iter().all(is_helms)
}

fn says_absent(problem: &Problem, target: &Target) -> bool {
    let Some(name) = &target.name else { return false };
    *problem == target.not_in_input() || problem.message.contains(&format!("\"{name}\" not found"))
}

/// Each object once, as whatever it was first added as.
#[derive(Default)]
struct SubjectRoll {
    subjects: Vec<HistorySubject>,
    /// Group, kind, namespace and name.
    seen: BTreeSet<(String, String, Option<String>, String)>,
}

impl SubjectRoll {
    fn add(&mut self, subject: HistorySubject) {
        let is_new_pod = subject.pod.as_ref().is_some_and(|pod| self.is_new(&pod.id));
        if self.is_new(&subject.object.id) || is_new_pod {
            self.subjects.push(subject);
        }
    }

    fn add_absent(&mut self, id: &Identity, presence: Presence) {
        self.add(HistorySubject { object: Object::stand_in(id), presence, pod: None, notes: Vec::new() });
    }

    fn is_new(&mut self, id: &Identity) -> bool {
        self.seen.insert((id.group().into(), id.kind.clone(), id.namespace.clone(), id.name.clone()))
    }
}

fn add_releases(roll: &mut SubjectRoll, run: &Run, archive: &Archive) {
    let names = run.helm_storage().releases_since(scope_of(run), archive.since).unwrap_or_else(|miss| {
        report_unread(miss, run);
        Vec::new()
    });

    for name in names {
        match run.helm_storage().history(&name, archive.since) {
            Ok(revisions) => add_release(roll, &name, &revisions, run),
            Err(miss) => report_unread(miss, run),
        }
    }
}

fn add_release(roll: &mut SubjectRoll, name: &ReleaseName, revisions: &[Revision], run: &Run) {
    for (position, revision) in revisions.iter().enumerate() {
        let changed = match revisions[..position].last() {
            Some(previous) => revision.differences_from(previous),
            None => revision.manifests().map(|(id, _)| id).collect(),
        };

        if changed.is_empty() {
            roll.add_absent(&revision.record, Presence::Record(name.clone(), revision.number));
        }
        for id in changed {
            roll.add_absent(&placed(id, &revision.namespace, run), Presence::Declared(name.clone()));
        }
    }
}

/// Helm puts what names no namespace into the release's, unless its kind has none.
fn placed(id: &Identity, release_namespace: &str, run: &Run) -> Identity {
    let resource = run.store.live().and_then(|live| live.resource(&id.api_version, &id.kind).ok());
    let namespace = id.namespace.clone().unwrap_or_else(|| release_namespace.into());
    Identity { namespace: resource.is_none_or(|resource| resource.namespaced).then_some(namespace), ..id.clone() }
}

fn report_unread(miss: ReadError, run: &Run) {
    match miss {
        ReadError::Forbidden(cause) => run.reporter.notice(Notice::ReleasesNotRead { cause }),
        ReadError::Failed(problem) => run.problem(problem),
        ReadError::Absent | ReadError::Unavailable => {}
    }
}

pub fn workload_of(context: &ObjectContext) -> Option<Object> {
    let pod = Some(&*context.object).filter(|object| object.id.is_core("Pod"))?;
    let owner = controller_of(pod, context)?;

    let workload = if owner.id.kind == "ReplicaSet" { controller_of(&owner, context)? } else { owner };
    keeper_kind(&workload.id).is_some().then_some(workload)
}

fn controller_of(object: &Object, context: &ObjectContext) -> Option<Object> {
    let id = object.controller_id().filter(|id| id.group() == "apps")?;
    let owner = context.track_read(|| SideRead::Workload, context.run.store.look_up(&id)).ok()?;
    owner.controls(object).then_some(owner)
}
