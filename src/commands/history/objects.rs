//! Finds the objects that a history is about.
//!
//! They are the selected objects, with each Pod replaced by its workload, and those that only a Helm release or the
//! audit log names. The latter may have been deleted, and are not looked for in the cluster.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::records::HistoryRecords;
use super::workload_revisions::revision_kind;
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

/// These are written all the time, and no write to them is anybody's change.
const NOISY_RESOURCES: [&str; 2] = ["events", "leases"];

/// How far before `--since` the audit log is kept. A rollout is matched to requests from before it, and a request's
/// body is compared with an earlier one.
const LOG_MARGIN: SignedDuration = SignedDuration::from_hours(1);

/// An object whose history is printed.
pub struct HistoryObject {
    /// Only a stand-in with a name, unless it was found live.
    pub object: Object,
    pub source: FoundIn,
    /// The Pod that was asked about, if `object` is its workload.
    pub pod: Option<Object>,
    pub notes: Vec<Note>,
}

impl HistoryObject {
    pub fn read_records<'a>(
        &self,
        context: &'a ObjectContext<'a>,
        since: Option<Timestamp>,
        audit: &'a AuditIndex,
    ) -> HistoryRecords<'a> {
        match &self.source {
            FoundIn::Store => HistoryRecords::of_live(context, since, audit, true),
            FoundIn::AuditLog => HistoryRecords::of_absent(context, None, since, audit),
            FoundIn::Release(release) | FoundIn::EmptyRevision(release, _) => {
                HistoryRecords::of_absent(context, Some(release), since, audit)
            }
        }
    }
}

/// Where an object was found.
pub enum FoundIn {
    /// The cluster, or the files that stand for it.
    Store,
    /// The manifest of this Helm release.
    Release(ReleaseName),
    AuditLog,
    /// It is Helm's record of this revision, and stands for it because the revision changed no object.
    EmptyRevision(ReleaseName, u64),
}

/// The objects found so far. Each is listed once, as it was first found.
pub struct ObjectList<'r> {
    run: &'r Run,
    /// No target was given, so the workloads are joined by Helm's releases and by all that the audit log names.
    is_overview: bool,
    objects: Vec<HistoryObject>,
    /// Group, kind, namespace and name.
    seen: BTreeSet<(String, String, Option<String>, String)>,
    /// They are held back, because the audit log may know an object that was not found.
    problems: Vec<Problem>,
}

impl<'r> ObjectList<'r> {
    /// Starts with the objects that the command line selects.
    pub fn read_selected(run: &'r Run, is_overview: bool) -> Result<Self, Problem> {
        let mut list = Self { run, is_overview, objects: Vec::new(), seen: BTreeSet::new(), problems: Vec::new() };

        let load = |pending: PendingObjects| -> Vec<_> {
            pending().into_iter().map(|object| object.map(|object| selected_object(run, object))).collect()
        };
        let collect = |loaded: Vec<_>| {
            for object in loaded {
                match object {
                    Ok(object) => list.add(object),
                    Err(problem) => list.problems.push(problem),
                }
            }
            ControlFlow::Continue(())
        };
        pipeline::run(run.store.concurrency(), |emit| run.store.select(emit), load, collect)?;

        list.problems.extend(run.store.missing_targets());
        Ok(list)
    }

    /// Reads the writes to the selected objects, to any others that can be meant, and to Helm's records.
    pub fn read_audit_logs(&self, paths: &[PathBuf], since: Option<Timestamp>) -> AuditIndex {
        let found_names = self.objects.iter().map(|found| found.object.id.name.as_str());
        let target_names = self.run.selection.targets.iter().filter_map(|target| target.name.as_deref());
        let names: HashSet<_> = found_names.chain(target_names).collect();
        let scope = namespace_scope(self.run);
        let is_open_ended = is_open_ended(self.run);

        let is_wanted = |write: &WriteOutline| {
            let LoggedObject { name, namespace, resource, .. } = write.object;
            let is_elsewhere = scope.is_some() && namespace.is_some() && *namespace != scope;
            let is_named = names.contains(name.as_str()) && (!is_elsewhere || resource == "namespaces");

            let is_noise = self.is_overview && NOISY_RESOURCES.contains(&resource.as_str());
            let can_be_meant = is_open_ended && !is_noise && (scope.is_none() || *namespace == scope);

            changes_object(write.subresource) && (is_named || can_be_meant || is_record_name(name))
        };
        AuditIndex::read(paths, self.run, since.and_then(|since| since.checked_sub(LOG_MARGIN).ok()), &is_wanted)
    }

    /// Adds the objects that only a release or the log names, and reports the targets that were found nowhere.
    pub fn finish(mut self, since: Option<Timestamp>, audit: &AuditIndex) -> Vec<HistoryObject> {
        let run = self.run;
        if self.is_overview && is_open_ended(run) {
            self.add_releases(since);
        }
        for id in audit.objects(run) {
            if self.is_asked_about(&id, audit) {
                self.forget_not_found(&id);
                self.add_absent(&id, FoundIn::AuditLog);
            }
        }

        self.problems.into_iter().for_each(|problem| run.problem(problem));
        self.objects
    }

    fn add_releases(&mut self, since: Option<Timestamp>) {
        let run = self.run;
        let names = match run.helm_storage().releases_since(namespace_scope(run), since) {
            Ok(names) => names,
            Err(error) => return report_unread_releases(error, run),
        };

        for name in names {
            match run.helm_storage().history(&name, since) {
                Ok(revisions) => self.add_release(&name, &revisions),
                Err(error) => report_unread_releases(error, run),
            }
        }
    }

    /// Adds the objects that any of these revisions changed.
    fn add_release(&mut self, name: &ReleaseName, revisions: &[Revision]) {
        for (position, revision) in revisions.iter().enumerate() {
            let changed = match revisions[..position].last() {
                Some(previous) => revision.differences_from(previous),
                None => revision.manifests().map(|(id, _)| id).collect(),
            };

            if changed.is_empty() {
                self.add_absent(&revision.record, FoundIn::EmptyRevision(name.clone(), revision.number));
            }
            for id in changed {
                self.add_absent(&with_namespace(id, &revision.namespace, self.run), FoundIn::Release(name.clone()));
            }
        }
    }

    /// Whether the command line means an object that the audit log names.
    fn is_asked_about(&self, id: &Identity, audit: &AuditIndex) -> bool {
        let run = self.run;
        let is_in_scope =
            namespace_scope(run).is_none_or(|scope| id.namespace.as_ref().is_none_or(|own| *own == scope));
        if !is_in_scope || !(is_open_ended(run) || run.selection.names_objects()) {
            return false;
        }
        if !self.is_overview {
            return run.selection.targets.iter().any(|target| target.matches(id));
        }

        // Helm's own writes to its records are already listed, as revisions.
        let is_by_helm = |write: &&LoggedWrite| writes_releases(write.program());
        !is_record_name(&id.name) || !audit.writes_to(id, run).iter().all(is_by_helm)
    }

    /// It is no error that an object or its namespace is gone, if the audit log knows the object.
    fn forget_not_found(&mut self, id: &Identity) {
        for target in self.run.selection.targets.iter().filter(|target| target.matches(id)) {
            self.problems.retain(|problem| !says_not_found(problem, target));
        }
        if let Some(namespace) = &id.namespace {
            self.problems.retain(|problem| *problem != namespaces::not_found(namespace));
        }
    }

    fn add_absent(&mut self, id: &Identity, source: FoundIn) {
        self.add(HistoryObject { object: Object::stand_in(id), source, pod: None, notes: Vec::new() });
    }

    /// A workload is listed again for each of its Pods that was named.
    fn add(&mut self, found: HistoryObject) {
        let is_new_pod = found.pod.as_ref().is_some_and(|pod| self.mark_seen(&pod.id));
        if self.mark_seen(&found.object.id) || is_new_pod {
            self.objects.push(found);
        }
    }

    /// Returns whether it is new.
    fn mark_seen(&mut self, id: &Identity) -> bool {
        self.seen.insert((id.group().into(), id.kind.clone(), id.namespace.clone(), id.name.clone()))
    }
}

/// A Pod shares the history of its workload.
fn selected_object(run: &Run, object: Object) -> HistoryObject {
    if !object.id.is_core("Pod") {
        return HistoryObject { object, source: FoundIn::Store, pod: None, notes: Vec::new() };
    }

    let context = ObjectContext::new(run, object.clone(), None);
    let (object, pod) = match workload_of_pod(&context) {
        // A timeline lists the workload once for all its Pods.
        Some(workload) => (workload, run.selection.names_objects().then_some(object)),
        None => (object, None),
    };
    HistoryObject { object, source: FoundIn::Store, pod, notes: context.with_read_notes(Vec::new()) }
}

fn workload_of_pod(context: &ObjectContext) -> Option<Object> {
    let owner = controller_of(&context.object, context)?;
    let workload = if owner.id.kind == "ReplicaSet" { controller_of(&owner, context)? } else { owner };
    revision_kind(&workload.id).is_some().then_some(workload)
}

fn controller_of(object: &Object, context: &ObjectContext) -> Option<Object> {
    let id = object.controller_id().filter(|id| id.group() == "apps")?;
    let owner = context.track_read(|| SideRead::Workload, context.run.store.get_batched(&id)).ok()?;
    owner.controls(object).then_some(owner)
}

/// The namespace that the run is about. `None` stands for all.
fn namespace_scope(run: &Run) -> Option<String> {
    match run.store.live() {
        Some(live) => live.query.namespace.clone(),
        None => run.selection.namespace.clone().filter(|_| !run.selection.all_namespaces),
    }
}

/// Whether the selection can mean objects that were not read. A selector can only be tested on those that were.
fn is_open_ended(run: &Run) -> bool {
    !run.selection.names_objects() && run.selection.labels.is_none() && run.selection.fields.is_none()
}

fn says_not_found(problem: &Problem, target: &Target) -> bool {
    let Some(name) = &target.name else { return false };
    *problem == target.not_in_input() || problem.message.contains(&format!("\"{name}\" not found"))
}

/// Helm puts an object that names no namespace into the release's, unless its kind is cluster-scoped.
fn with_namespace(id: &Identity, release_namespace: &str, run: &Run) -> Identity {
    let resource = run.store.live().and_then(|live| live.resource(&id.api_version, &id.kind).ok());
    let namespace = id.namespace.clone().unwrap_or_else(|| release_namespace.into());
    Identity { namespace: resource.is_none_or(|resource| resource.namespaced).then_some(namespace), ..id.clone() }
}

fn report_unread_releases(error: ReadError, run: &Run) {
    match error {
        ReadError::Forbidden(cause) => run.reporter.notice(Notice::ReleasesNotRead { cause }),
        ReadError::Failed(problem) => run.problem(problem),
        ReadError::Absent | ReadError::Unavailable => {}
    }
}
