//! Finds the objects that a history is about.
//!
//! They are the selected objects, with each Pod replaced by its workload, and those that only a release or the audit log
//! names. What only an earlier Helm revision or the log names may have been deleted, and is not looked for.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::PathBuf;

use jiff::Timestamp;

use super::configuration::{self, Related, Relation};
use super::filter::EventFilter;
use super::records::HistoryRecords;
use super::releases::{self, Listed};
use super::workload_revisions::revision_kind;
use super::{log_query, overview};
use crate::audit::write::{LoggedObject, LoggedWrite, WHOLE_COLLECTION, WriteOutline};
use crate::deployers::helm::{ReleaseName, is_record_name, writes_releases};
use crate::deployers::release::{Release, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::report::unread::{FailedRead, SideRead};
use crate::run::Run;
use crate::run::audit_logs::{AuditIndex, ObjectIndex, changes_object};
use crate::run::context::ObjectContext;
use crate::run::listings::{ObjectKey, key_of, possible_keys};
use crate::run::related_objects::RelatedObjects;
use crate::run::releases::NamedRelease;
use crate::store::selection::Selection;
use crate::store::{PendingObjects, ReadError, namespaces, pipeline};

/// These are written all the time, and no write to them is anybody's change.
const NOISY_RESOURCES: [&str; 2] = ["events", "leases"];

/// An object whose history is printed.
pub struct HistoryObject {
    /// Only a stand-in with a name, unless it was found live.
    pub object: Object,
    pub source: FoundIn,
    /// The Pod that was asked about, if `object` is its workload.
    pub pod: Option<Object>,
    /// The reads for its workload and its configuration that were forbidden or failed.
    pub failed_reads: Vec<FailedRead>,
    /// The objects that configure it, if it is a workload that was named.
    pub related: Vec<(Relation, HistoryObject)>,
    /// The ConfigMaps and Secrets that its Pods need in order to start, and that do not exist.
    pub lacks: Vec<Identity>,
}

impl HistoryObject {
    fn new(object: Object, source: FoundIn) -> Self {
        Self { object, source, pod: None, failed_reads: Vec::new(), related: Vec::new(), lacks: Vec::new() }
    }

    fn live(object: Object) -> Self {
        Self::new(object, FoundIn::Store)
    }

    fn listed(listed: Listed) -> Self {
        match listed {
            Listed::Live(object) => Self::live(object),
            Listed::Deleted(id, release) => Self::new(Object::stand_in(&id), FoundIn::Inventory(release)),
            Listed::Pruned(id, release) => Self::new(Object::stand_in(&id), FoundIn::LastSync(release)),
        }
    }

    fn with_configuration(mut self, run: &Run) -> Self {
        let context = ObjectContext::new(run, self.object.clone(), None);
        for related in configuration::find(&context, self.pod.as_ref()) {
            self.related.push(match related {
                Related::Found(relation, object) => (relation, Self::live(object)),
                Related::Missing(relation, id) => (relation, Self::absent_beside(&context, id)),
                Related::Absent { id, is_optional } => {
                    self.lacks.extend((!is_optional).then(|| id.clone()));
                    (Relation::Configuration, Self::absent_beside(&context, id))
                }
            });
        }
        self.failed_reads.extend(context.take_failed_reads());
        self
    }

    /// An object that does not exist, and that the workload's release may list.
    fn absent_beside(workload: &ObjectContext, id: Identity) -> Self {
        let release = workload.deployer().and_then(|deployer| deployer.release());
        let lists_it = |ids: Vec<Identity>| ids.iter().any(|listed| listed.declares(&id));
        let release = release.filter(|release| workload.run.objects_of(&***release).is_ok_and(lists_it));

        let listed = release.and_then(|release| Listed::of(id.clone(), Err(ReadError::Absent), &**release));
        listed.map_or_else(|| Self::new(Object::stand_in(&id), FoundIn::AuditLog), Self::listed)
    }

    pub fn read_records<'a>(
        &self,
        context: &'a ObjectContext<'a>,
        since: Option<Timestamp>,
        audit: &'a AuditIndex,
    ) -> HistoryRecords<'a> {
        match &self.source {
            FoundIn::Store => HistoryRecords::of_live(context, since, audit, true).with_standing_edits(),
            FoundIn::AuditLog => HistoryRecords::of_absent(context, None, since, audit),
            FoundIn::Inventory(release) => {
                HistoryRecords::of_missing(context, &*context.run.release(release), since, audit)
            }
            FoundIn::LastSync(release) => HistoryRecords::of_pruned(context, &*context.run.release(release), audit),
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
    /// The objects that this release lists. It is known to be gone.
    Inventory(ReleaseId),
    /// The objects that this release's last sync deleted.
    LastSync(ReleaseId),
    AuditLog,
    /// It is Helm's record of this revision, and stands for it because the revision changed no object.
    EmptyRevision(ReleaseName, u64),
}

/// The objects found so far. Each is listed once, as it was first found.
pub struct ObjectList<'r> {
    run: &'r Run,
    /// No target was given, so the objects of every kind are joined by Helm's releases and by all that the audit log names.
    is_overview: bool,
    objects: Vec<HistoryObject>,
    seen: BTreeSet<ObjectKey>,
    /// They are held back, because the audit log may know an object that was not found.
    problems: Vec<Problem>,
}

impl<'r> ObjectList<'r> {
    /// Starts with the objects that the command line selects.
    pub fn read_selected(run: &'r Run, since: Option<Timestamp>) -> Result<Self, Problem> {
        let is_overview = run.selection.all_kinds;
        let mut list = Self { run, is_overview, objects: Vec::new(), seen: BTreeSet::new(), problems: Vec::new() };
        match run.look_up_named_release()? {
            Some(NamedRelease::Found(id)) => list.add_named_release(&*run.release(&id), since)?,
            Some(NamedRelease::Absent(id, problem)) => {
                list.add_uninstalled_release(&*run.release(&id), since).ok_or(problem)?
            }
            None => list.add_selected()?,
        }

        if is_overview && is_open_ended(run) {
            let others = releases::other_objects_in_scope(run, |id| list.has_seen(id))?;
            others.into_iter().for_each(|listed| list.add(HistoryObject::listed(listed)));
            list.add_helm_releases(since);
        }
        if run.selection.names_objects() {
            list.objects = list.objects.into_iter().map(|found| found.with_configuration(run)).collect();
        }
        Ok(list)
    }

    fn add_named_release(&mut self, release: &dyn Release, since: Option<Timestamp>) -> Result<(), Problem> {
        let run = self.run;
        releases::objects_of_named(run, release)?
            .into_iter()
            .for_each(|listed| self.add(HistoryObject::listed(listed)));

        if let Some(name) = release.helm_name().filter(|_| is_whole_release(run)) {
            self.add_helm_release(name, since);
        }
        Ok(())
    }

    /// `None` unless Helm has kept the release's records, and the whole of it is asked about.
    fn add_uninstalled_release(&mut self, release: &dyn Release, since: Option<Timestamp>) -> Option<()> {
        let name = release.helm_name().filter(|_| is_whole_release(self.run))?;
        self.run.helm_storage().history(name, since).ok()?;

        self.add_helm_release(name, since);
        Some(())
    }

    fn add_selected(&mut self) -> Result<(), Problem> {
        let (run, is_overview) = (self.run, self.is_overview);

        if let Some(live) = run.store.live().filter(|_| is_overview) {
            for object in overview::list_every_kind(run, live, &mut self.problems)? {
                self.add(HistoryObject::live(object));
            }
            return Ok(());
        }

        let select = |object: Result<Object, Problem>| match object {
            Ok(object) if is_overview => {
                overview::is_of_interest(&object, run).then(|| Ok(HistoryObject::live(object)))
            }
            object => Some(object.map(|object| selected_object(run, object))),
        };
        let load = |pending: PendingObjects| -> Vec<_> { pending().into_iter().filter_map(select).collect() };
        let collect = |loaded: Vec<_>| {
            for object in loaded {
                match object {
                    Ok(object) => self.add(object),
                    Err(problem) => self.problems.push(problem),
                }
            }
            ControlFlow::Continue(())
        };
        pipeline::run(run.store.concurrency(), |emit| run.store.select(emit), load, collect)?;

        self.problems.extend(run.store.missing_targets());
        Ok(())
    }

    /// Reads the writes to the selected objects, to any others that can be meant, and to Helm's records.
    pub fn read_audit_logs(&self, paths: &[PathBuf], filter: &EventFilter, since: Option<Timestamp>) -> AuditIndex {
        if paths.is_empty() {
            return AuditIndex::default();
        }
        let with_related =
            self.objects.iter().flat_map(|found| found.related.iter().map(|(_, one)| one).chain([found]));
        let all: Vec<_> = with_related.collect();
        let found_names = all.iter().map(|found| found.object.id.name.as_str());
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

            let is_own_namespace = write.object.is_namespace() && scope.as_ref().is_none_or(|scope| scope == name);
            let can_delete_others = is_own_namespace || (name == WHOLE_COLLECTION && !is_elsewhere && !is_noise);

            changes_object(write.subresource) && (is_named || can_be_meant || can_delete_others || is_record_name(name))
        };

        let index = ObjectIndex::new(all.iter().map(|found| &found.object), self.run);
        let moments_of = |logged: &LoggedObject| {
            let found = all[index.position(logged)?];
            let (context, no_log) = (ObjectContext::new(self.run, found.object.clone(), None), AuditIndex::default());
            let records = found.read_records(&context, since, &no_log);
            Some(log_query::moments(&records, filter))
        };
        log_query::read(paths, self.run, filter, &is_wanted, &moments_of)
    }

    /// Adds the objects that only the log names, and reports the targets that were found nowhere.
    pub fn finish(mut self, audit: &AuditIndex) -> Vec<HistoryObject> {
        let run = self.run;
        for id in audit.objects(run) {
            if self.is_asked_about(&id, audit) {
                self.forget_not_found(&id);
                self.add_absent(&id, FoundIn::AuditLog);
            }
        }

        self.problems.into_iter().for_each(|problem| run.problem(run.with_deletion(problem)));
        self.objects
    }

    fn add_helm_releases(&mut self, since: Option<Timestamp>) {
        let run = self.run;
        let names = match run.helm_storage().releases_since(namespace_scope(run), since) {
            Ok(names) => names,
            Err(error) => return report_unread_releases(error, run),
        };

        names.iter().for_each(|name| self.add_helm_release(name, since));
    }

    /// Adds the objects that any of its revisions changed.
    fn add_helm_release(&mut self, name: &ReleaseName, since: Option<Timestamp>) {
        let revisions = match self.run.helm_storage().history(name, since) {
            Ok(revisions) => revisions,
            Err(error) => return report_unread_releases(error, self.run),
        };

        for (position, revision) in revisions.iter().enumerate() {
            let changed = match revisions[..position].last() {
                Some(previous) => revision.differences_from(previous),
                None => revision.manifests().map(|(id, _)| id).collect(),
            };

            if changed.is_empty() {
                self.add_absent(&revision.record, FoundIn::EmptyRevision(name.clone(), revision.number));
            }
            let uninstalled = revision.manifests().map(|(id, _)| id).filter(|_| revision.uninstalled.is_some());
            for id in changed.into_iter().chain(uninstalled) {
                self.add_absent(&with_namespace(id, &revision.namespace, self.run), FoundIn::Release(name.clone()));
            }
        }
    }

    /// Whether the command line means an object that the audit log names.
    fn is_asked_about(&self, id: &Identity, audit: &AuditIndex) -> bool {
        let run = self.run;
        let is_in_scope =
            namespace_scope(run).is_none_or(|scope| id.namespace.as_ref().is_none_or(|own| *own == scope));
        if !is_in_scope || run.selection.release.is_some() || !(is_open_ended(run) || run.selection.names_objects()) {
            return false;
        }
        if !self.is_overview {
            return run.selection.targets.iter().any(|target| target.matches(id));
        }

        // A Namespace is created outside any namespace.
        if id.is_core("Namespace") && namespace_scope(run).is_some() {
            return !audit.writes_to(id, run).iter().all(|write| write.creates());
        }

        // Helm's own writes to its records are already listed, as revisions.
        let is_by_helm = |write: &&LoggedWrite| writes_releases(write.program());
        !is_record_name(&id.name) || !audit.writes_to(id, run).iter().all(is_by_helm)
    }

    /// It is no error that an object or its namespace is gone, if the audit log knows the object.
    fn forget_not_found(&mut self, id: &Identity) {
        for target in self.run.selection.targets.iter().filter(|target| target.matches(id)) {
            self.problems.retain(|problem| !target.is_not_found_by(problem));
        }
        if let Some(namespace) = &id.namespace {
            self.problems.retain(|problem| *problem != namespaces::not_found(namespace));
        }
    }

    fn add_absent(&mut self, id: &Identity, source: FoundIn) {
        self.add(HistoryObject::new(Object::stand_in(id), source));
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
        self.seen.insert(key_of(id))
    }

    fn has_seen(&self, listed: &Identity) -> bool {
        possible_keys(listed).iter().any(|key| self.seen.contains(key))
    }
}

/// A Pod shares the history of its workload.
fn selected_object(run: &Run, object: Object) -> HistoryObject {
    if !object.id.is_core("Pod") {
        return HistoryObject::live(object);
    }

    let context = ObjectContext::new(run, object.clone(), None);
    let (object, pod) = match workload_of_pod(&context) {
        // A timeline lists the workload once for all its Pods.
        Some(workload) => (workload, run.selection.names_objects().then_some(object)),
        None => (object, None),
    };
    HistoryObject { pod, failed_reads: context.take_failed_reads(), ..HistoryObject::live(object) }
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

/// The namespace that the run is about. `None` stands for all, since a release can have objects in any.
pub fn namespace_scope(run: &Run) -> Option<String> {
    run.namespace_in_scope().filter(|_| run.selection.release.is_none()).map(String::from)
}

fn is_whole_release(run: &Run) -> bool {
    run.selection.targets.is_empty() && run.selection.labels.is_none()
}

/// Whether the selection can mean objects that were not read. A selector can only be tested on those that were.
fn is_open_ended(run: &Run) -> bool {
    let Selection { labels, fields, release, .. } = &run.selection;
    !run.selection.names_objects() && labels.is_none() && fields.is_none() && release.is_none()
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
