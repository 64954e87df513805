//! Gathers the records of an object's past: its rollouts, its release, its syncs and the logged writes to it.
//!
//! The revisions that a cluster keeps, each read once for all the objects that share them.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::sources::helm::ReleasePast;
use super::sources::rollouts::keeper_kind;
use crate::audit::ObjectLog;
use crate::audit::write::LoggedWrite;
use crate::deployers::AnyDeployer;
use crate::deployers::helm::{self, ReleaseName};
use crate::deployers::release::SyncStatus;
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::model::schema::Type;
use crate::report::ReportBuilder;
use crate::report::unread::SideRead;
use crate::run::Run;
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::cache::Memo;
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

/// All that is kept of one object's past.
pub struct Records<'a> {
    pub context: &'a ObjectContext<'a>,
    pub object: &'a Object,
    /// False if `object` is only a stand-in for one that a release or an audit log names.
    pub is_live: bool,
    pub ty: Type<'static>,
    deployer: Option<AnyDeployer>,
    /// Its ReplicaSets or ControllerRevisions.
    pub keepers: Vec<Object>,
    pub release: Option<ReleasePast<'a>>,
    pub sync_status: Option<SyncStatus>,
    /// The logged writes to it and to its subresources, oldest first.
    pub writes: Vec<&'a LoggedWrite>,
    /// `None` without an audit log.
    pub log: Option<ObjectLog<'a>>,
}

impl<'a> Records<'a> {
    /// A workload's rollouts cost a request, so a caller that asks about no field of the pod template can skip them.
    pub fn of_live(
        context: &'a ObjectContext<'a>,
        archive: &Archive,
        audit: &'a AuditIndex,
        with_rollouts: bool,
    ) -> Self {
        let deployer = context.detection().deployer.clone();
        let claimants = &context.detection().claimants;
        // A release that has let go of the object is still part of its past.
        let name = deployer.iter().chain(claimants).find_map(|deployer| deployer.helm_name());

        let mut records = Self::read(context, name, archive, audit);
        records.is_live = true;
        records.sync_status = deployer.as_ref().and_then(|deployer| deployer.deployed_release()?.sync_status());
        if let Some(release) = &mut records.release
            && let Some(deployer) = deployer.as_ref().filter(|deployer| deployer.helm_name().is_some())
        {
            release.manager = deployer.manager().into();
        }
        records.deployer = deployer;

        if let Some(kind) = keeper_kind(&context.object.id).filter(|_| with_rollouts) {
            let keepers = archive.keepers(&context.object, kind, context.run);
            records.keepers = context.track_read(|| SideRead::Rollouts, keepers).unwrap_or_default();
        }
        records.with_schema()
    }

    /// For an object that only a release or an audit log names. It is not looked for in the cluster.
    pub fn of_absent(
        context: &'a ObjectContext<'a>,
        release: Option<&ReleaseName>,
        archive: &Archive,
        audit: &'a AuditIndex,
    ) -> Self {
        Self::read(context, release, archive, audit).with_schema()
    }

    fn read(
        context: &'a ObjectContext<'a>,
        release: Option<&ReleaseName>,
        archive: &Archive,
        audit: &'a AuditIndex,
    ) -> Self {
        let object = &*context.object;
        let release = release.and_then(|name| read_release(context, name, archive, audit));
        let writes = audit.writes_to(&object.id, context.run);
        Self {
            context,
            object,
            is_live: false,
            ty: Type::built_in(&object.id.api_version, &object.id.kind),
            deployer: None,
            keepers: Vec::new(),
            release,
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

    /// The object's earlier states, and parts of them.
    pub fn states(&self) -> impl Iterator<Item = &Value> {
        let revisions = self.release.iter().flat_map(|release| release.revisions.iter());
        let manifests = revisions.filter_map(|revision| revision.manifest_of(&self.object.id));
        let templates = self.keepers.iter().map(|keeper| &keeper.body);
        let logged = self.writes.iter().flat_map(|write| write.request.iter().chain(&write.response));
        manifests.chain(templates).chain(logged)
    }

    /// Whether the object's deployer writes under this manager's name.
    pub fn is_deployer(&self, manager: &str) -> bool {
        let owners = [Operation::Update, Operation::Apply].map(|operation| Owner::new(manager, operation, ""));
        self.deployer.as_ref().is_some_and(|deployer| owners.iter().any(|owner| deployer.wrote(owner)))
    }
}

fn read_release<'a>(
    context: &ObjectContext,
    name: &ReleaseName,
    archive: &Archive,
    audit: &'a AuditIndex,
) -> Option<ReleasePast<'a>> {
    if context.has_failed_read(&SideRead::Release(name.clone())) {
        return None;
    }
    let revisions = context
        .track_read(|| SideRead::Revisions(name.clone()), context.run.helm_storage().history(name, archive.since))
        .ok()?;
    let creations = revisions.iter().map(|revision| audit.creation_of(revision)).collect();
    Some(ReleasePast { name: name.clone(), manager: helm::MANAGER.into(), revisions, creations })
}

/// A kind, a namespace or `None` for all, and a label selector.
type ArchiveList = (&'static str, Option<String>, String);
/// By the namespace, the kind and the name of their workload.
type KeepersByOwner = HashMap<(Option<String>, String, String), Vec<Object>>;

#[derive(Default)]
pub struct Archive {
    /// Helm's revisions from before this are not kept.
    pub since: Option<Timestamp>,
    keepers: Memo<ArchiveList, ReadResult<Arc<KeepersByOwner>>>,
}

impl Archive {
    pub fn since(since: Option<Timestamp>) -> Self {
        Self { since, ..Self::default() }
    }

    /// A workload's ReplicaSets or ControllerRevisions.
    pub fn keepers(&self, workload: &Object, kind: &'static str, run: &Run) -> ReadResult<Vec<Object>> {
        let id = &workload.id;
        let labels = if is_for_one(run) { selector_of(workload) } else { String::new() };
        let all = in_widest_scope(id.namespace.clone(), run, |namespace| {
            let query = Query { namespace: namespace.clone(), labels: labels.clone(), ..Query::default() };
            let list = || run.store.list("apps/v1", kind, &query).map(by_owner).map(Arc::new);
            self.keepers.get((kind, namespace, labels.clone()), list)
        })?;

        let namesakes = all.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())).into_iter().flatten();
        Ok(namesakes.filter(|keeper| workload.controls(keeper)).cloned().collect())
    }
}

/// For one live object the server selects. For more, one list serves them all.
fn is_for_one(run: &Run) -> bool {
    run.selection.is_one_object() && !run.selection.is_offline()
}

/// A run about every namespace lists every namespace at once, where that is allowed.
fn in_widest_scope<T>(own: Option<String>, run: &Run, read: impl Fn(Option<String>) -> ReadResult<T>) -> ReadResult<T> {
    match run.selection.all_namespaces.then(|| read(None)) {
        None | Some(Err(ReadError::Forbidden(_))) => read(own),
        Some(everywhere) => everywhere,
    }
}

fn selector_of(workload: &Object) -> String {
    let labels = workload.body["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect::<Vec<_>>().join(",")
}

fn by_owner(keepers: Vec<Object>) -> KeepersByOwner {
    let mut by_owner = KeepersByOwner::new();
    for keeper in keepers {
        if let Some(owner) = keeper.controller_id() {
            by_owner.entry((owner.namespace, owner.kind, owner.name)).or_default().push(keeper);
        }
    }
    by_owner
}
