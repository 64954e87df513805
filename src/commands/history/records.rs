//! Reads all that is kept of one object's past: its rollouts, its Helm release, its GitOps controller's syncs, and the
//! logged writes to it. A read that fails is noted on the object's context, and leaves its part empty.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::workload_revisions::{self, Rollout, revision_kind};
use crate::audit::ObjectLog;
use crate::audit::write::LoggedWrite;
use crate::deployers::AnyDeployer;
use crate::deployers::helm::{self, ReleaseName, Revision};
use crate::deployers::release::SyncStatus;
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::model::schema::Type;
use crate::report::ReportBuilder;
use crate::report::unread::SideRead;
use crate::run::Run;
use crate::run::audit_logs::{AuditIndex, changes_object};
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

/// All that is kept of one object's past.
pub struct HistoryRecords<'a> {
    pub context: &'a ObjectContext<'a>,
    pub object: &'a Object,
    /// False if `object` is only a stand-in for one that a release or an audit log names.
    pub is_live: bool,
    pub ty: Type<'static>,
    deployer: Option<&'a AnyDeployer>,

    /// Its ReplicaSets or ControllerRevisions.
    workload_revisions: Vec<Arc<Object>>,
    /// Oldest first.
    pub rollouts: Vec<Rollout>,
    pub release: Option<HelmHistory<'a>>,
    pub sync_status: Option<SyncStatus>,

    /// The logged writes to it and to its subresources, oldest first.
    writes: Vec<&'a LoggedWrite>,
    /// `None` without an audit log.
    pub log: Option<ObjectLog<'a>>,
}

/// The revisions of an object's Helm release.
pub struct HelmHistory<'a> {
    pub name: ReleaseName,
    /// The field manager that its revisions write under.
    pub manager: String,
    /// Oldest first.
    pub revisions: Arc<Vec<Revision>>,
    /// For each revision, the logged request that created its record.
    pub creations: Vec<Option<&'a LoggedWrite>>,
}

impl<'a> HistoryRecords<'a> {
    /// Helm's revisions from well before `since` are not read. Rollouts cost a request, so a caller that asks about no
    /// field of the pod template can go without them.
    pub fn of_live(
        context: &'a ObjectContext<'a>,
        since: Option<Timestamp>,
        audit: &'a AuditIndex,
        with_rollouts: bool,
    ) -> Self {
        let detection = context.detection();
        let deployer = detection.deployer.as_ref();
        // A release that has let go of the object is still part of its past.
        let release_name = deployer.into_iter().chain(&detection.claimants).find_map(|deployer| deployer.helm_name());
        let helm_deployer = deployer.filter(|deployer| deployer.helm_name().is_some());
        let manager = helm_deployer.map_or(helm::MANAGER, |deployer| deployer.manager());
        let release = release_name.and_then(|name| read_release(context, name, manager, since, audit));

        let mut workload_revisions = Vec::new();
        if with_rollouts && let Some(kind) = revision_kind(&context.object.id) {
            let listed = list_workload_revisions(&context.object, kind, context.run);
            workload_revisions = context.track_read(|| SideRead::Rollouts, listed).unwrap_or_default();
        }

        let records = Self {
            is_live: true,
            deployer,
            rollouts: workload_revisions::rollouts(&workload_revisions),
            workload_revisions,
            release,
            sync_status: deployer.and_then(|deployer| deployer.release()?.sync_status()),
            ..Self::of_audit_log(context, audit)
        };
        records.with_schema()
    }

    /// For an object that only a release or an audit log names.
    pub fn of_absent(
        context: &'a ObjectContext<'a>,
        release: Option<&ReleaseName>,
        since: Option<Timestamp>,
        audit: &'a AuditIndex,
    ) -> Self {
        let release = release.and_then(|name| read_release(context, name, helm::MANAGER, since, audit));
        Self { release, ..Self::of_audit_log(context, audit) }.with_schema()
    }

    fn of_audit_log(context: &'a ObjectContext<'a>, audit: &'a AuditIndex) -> Self {
        let object = &*context.object;
        let writes = audit.writes_to(&object.id, context.run);
        Self {
            context,
            object,
            is_live: false,
            ty: Type::built_in(&object.id.api_version, &object.id.kind),
            deployer: None,
            workload_revisions: Vec::new(),
            rollouts: Vec::new(),
            release: None,
            sync_status: None,
            log: audit.coverage.as_ref().map(|coverage| ObjectLog::new(object, writes.clone(), coverage)),
            writes,
        }
    }

    /// The server's schema is read only for a kind that we do not know, and only if there are states to compare.
    fn with_schema(mut self) -> Self {
        let is_needed = !self.ty.is_native() && self.states().next().is_some();
        if is_needed && let Ok(schema) = self.context.schema(&self.object.id.api_version) {
            self.ty = schema;
        }
        self
    }

    /// What any state of the object keeps secret is hidden in all.
    pub fn builder(&self) -> ReportBuilder<'_> {
        self.context.run.builder(self.object, self.states().collect())
    }

    /// Every body that holds an earlier state of the object, or a part of one.
    pub fn states(&self) -> impl Iterator<Item = &Value> {
        let revisions = self.release.iter().flat_map(|release| release.revisions.iter());
        let manifests = revisions.filter_map(|revision| revision.manifest_of(&self.object.id));
        let templates = self.workload_revisions.iter().map(|revision| &revision.body);
        let logged = self.writes.iter().flat_map(|write| write.request.iter().chain(&write.response));
        manifests.chain(templates).chain(logged)
    }

    /// The logged writes that can have changed what someone declares, oldest first.
    pub fn changing_writes(&self) -> impl Iterator<Item = &'a LoggedWrite> {
        self.writes.iter().copied().filter(|write| changes_object(write.subresource.as_deref()))
    }

    /// The kind in which its rollouts are kept. `None` unless it is a live workload.
    pub fn revision_kind(&self) -> Option<&'static str> {
        revision_kind(&self.object.id).filter(|_| self.is_live)
    }

    /// Whether the object's deployer writes under this manager's name.
    pub fn is_deployer(&self, manager: &str) -> bool {
        let owners = [Operation::Update, Operation::Apply].map(|operation| Owner::new(manager, operation, ""));
        self.deployer.is_some_and(|deployer| owners.iter().any(|owner| deployer.wrote(owner)))
    }
}

fn read_release<'a>(
    context: &ObjectContext,
    name: &ReleaseName,
    manager: &str,
    since: Option<Timestamp>,
    audit: &'a AuditIndex,
) -> Option<HelmHistory<'a>> {
    // Detection has asked for the same records, and its failure is noted already.
    if context.has_failed_read(&SideRead::Release(name.clone())) {
        return None;
    }
    let history = context.run.helm_storage().history(name, since);
    let revisions = context.track_read(|| SideRead::Revisions(name.clone()), history).ok()?;

    let creations = revisions.iter().map(|revision| audit.creation_of(revision)).collect();
    Some(HelmHistory { name: name.clone(), manager: manager.into(), revisions, creations })
}

/// By the namespace, the kind and the name of their workload.
type RevisionsByOwner = HashMap<(Option<String>, String, String), Vec<Arc<Object>>>;

/// A workload's ReplicaSets or ControllerRevisions.
fn list_workload_revisions(workload: &Object, kind: &'static str, run: &Run) -> ReadResult<Vec<Arc<Object>>> {
    // For one live workload the server does the selecting. For more, one list serves them all.
    let is_for_one = run.selection.is_one_object() && !run.selection.is_offline();
    let labels = if is_for_one { label_selector(workload) } else { String::new() };

    let list_in = |namespace: Option<String>| {
        let query = Query { namespace: namespace.clone(), labels: labels.clone(), ..Query::default() };
        let list = || run.store.list("apps/v1", kind, &query).map(by_owner).map(Arc::new);
        run.store.cache().get((kind, namespace, labels.clone()), list)
    };

    // A run about all namespaces lists them all at once. If that is forbidden, it lists the workload's own.
    let id = &workload.id;
    let all = match run.selection.all_namespaces.then(|| list_in(None)) {
        None | Some(Err(ReadError::Forbidden(_))) => list_in(id.namespace.clone())?,
        Some(everywhere) => everywhere?,
    };

    let owned_by_name = all.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())).into_iter().flatten();
    Ok(owned_by_name.filter(|revision| workload.controls(revision)).cloned().collect())
}

fn label_selector(workload: &Object) -> String {
    let labels = workload.body["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let terms: Vec<_> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    terms.join(",")
}

fn by_owner(revisions: Vec<Object>) -> RevisionsByOwner {
    let mut by_owner = RevisionsByOwner::new();
    for revision in revisions {
        if let Some(owner) = revision.controller_id() {
            by_owner.entry((owner.namespace, owner.kind, owner.name)).or_default().push(Arc::new(revision));
        }
    }
    by_owner
}
