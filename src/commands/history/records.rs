//! Reads all that is kept of one object's past: its rollouts, its Helm release, its GitOps controller's syncs, and the
//! logged writes to it. A read that fails is noted on the object's context, and leaves its part empty.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::scaling_events::ScalingRecords;
use super::workload_revisions::{self, Rollout, revision_kind};
use crate::apply::defaults::string_data;
use crate::audit::ObjectLog;
use crate::audit::write::LoggedWrite;
use crate::commands::drift::{self, Drift, DriftOptions};
use crate::deployers::AnyDeployer;
use crate::deployers::helm::{self, ReleaseName, Revision};
use crate::deployers::release::{Release, ReleaseId, SyncRecord, SyncResult, SyncStatus};
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::schema::Type;
use crate::model::workload::REPLICAS;
use crate::redact::SharedCredentials;
use crate::report::ReportBuilder;
use crate::report::unread::SideRead;
use crate::run::audit_logs::{AuditIndex, changes_object};
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::ReadResult;
use crate::store::cluster::Query;

/// All that is kept of one object's past.
pub struct HistoryRecords<'a> {
    pub context: &'a ObjectContext<'a>,
    pub object: &'a Object,
    /// False if `object` is only a stand-in for one that a release or an audit log names.
    pub is_live: bool,
    pub ty: Type<'static>,
    deployer: Option<&'a AnyDeployer>,

    /// Its ReplicaSets or ControllerRevisions.
    pub workload_revisions: Vec<Arc<Object>>,
    /// Oldest first.
    pub rollouts: Vec<Rollout>,
    pub release: Option<HelmHistory<'a>>,
    pub sync_status: Option<SyncStatus>,
    /// `None` unless [`Self::with_standing_edits`] was called.
    pub baseline: Option<BaselineRecords>,
    pub scalings: ScalingRecords,
    /// Set if it is gone, and its release still lists it.
    pub missing: Option<MissingRecords>,

    /// The logged writes to it and to its subresources, oldest first.
    writes: Vec<&'a LoggedWrite>,
    /// `None` without an audit log.
    pub log: Option<ObjectLog<'a>>,
    pub audit: &'a AuditIndex,
}

/// How an object differs from its baseline.
pub struct BaselineRecords {
    pub drift: Drift,
    /// The baseline's manifest, if it has one.
    pub declared: Option<Rc<Value>>,
}

/// What a release knows of an object that it lists, and that was deleted.
pub struct MissingRecords {
    pub release: ReleaseId,
    /// `None` unless the release keeps its manifests.
    pub manifest: Option<Value>,
    /// The start of the last deploy that would have created it again.
    pub last_deployed: Option<Timestamp>,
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
    /// Why each record that could not be decoded is not among the revisions.
    pub damaged: Vec<Problem>,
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
            let listed = list_workload_revisions(context, kind);
            workload_revisions = context.track_read(|| SideRead::Rollouts, listed).unwrap_or_default();
        }

        let records = Self {
            is_live: true,
            deployer,
            rollouts: workload_revisions::rollouts(&workload_revisions, context.object.created()),
            workload_revisions,
            release,
            sync_status: deployer.and_then(|deployer| deployer.release()?.sync_status()),
            ..Self::of_audit_log(context, audit)
        };
        records.with_schema()
    }

    /// Adds what the live object and its Events show of edits. `why` has made that comparison already.
    pub fn with_standing_edits(self) -> Self {
        let context = self.context;
        let baseline = drift::compare(context, &DriftOptions::default(), |comparison| BaselineRecords {
            declared: comparison.baseline.and_then(|baseline| baseline.declared.clone()),
            drift: comparison.drift,
        });

        // A damaged record has a note of its own, and leaves the others readable.
        if let Some(release) = self.release.as_ref().filter(|release| !release.damaged.is_empty()) {
            context.forget_failed_read(&SideRead::Release(release.name.clone()));
        }
        Self { baseline: Some(baseline), scalings: ScalingRecords::read(context), ..self }.with_schema()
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

    /// For an object that a release still lists, and that is gone.
    pub fn of_missing(
        context: &'a ObjectContext<'a>,
        release: &dyn Release,
        since: Option<Timestamp>,
        audit: &'a AuditIndex,
    ) -> Self {
        let id = &context.object.id;
        let records = Self::of_absent(context, release.helm_name(), since, audit);

        let last_deployed = match &records.release {
            Some(helm) => helm.revisions.iter().rfind(|one| one.has_succeeded()).and_then(Revision::writes_from),
            None => release.sync_status().and_then(|status| {
                let has_sent_it =
                    |sync: &&SyncRecord| status.result_of(sync, id).is_none_or(|one| one == SyncResult::Sent);
                status.syncs.iter().filter(has_sent_it).rfind(|sync| !sync.has_failed).map(|sync| sync.started)
            }),
        };
        let manifest = release.manifest_of(id).map(|manifest| string_data::folded(id, &manifest).into_owned());
        Self { missing: Some(MissingRecords { release: release.id().clone(), manifest, last_deployed }), ..records }
    }

    /// For an object that the last sync of a release deleted.
    pub fn of_pruned(context: &'a ObjectContext<'a>, release: &dyn Release, audit: &'a AuditIndex) -> Self {
        Self { sync_status: release.sync_status(), ..Self::of_absent(context, None, None, audit) }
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
            baseline: None,
            missing: None,
            scalings: ScalingRecords::default(),
            log: audit.coverage.as_ref().map(|coverage| ObjectLog::new(object, writes.clone(), coverage)),
            writes,
            audit,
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

    /// Whether each deploy is a revision of `release`. That may also be a release from before another tool took over.
    pub fn deploys_through_helm(&self) -> bool {
        self.release.is_some() && self.deployer.is_some_and(|deployer| deployer.helm_name().is_some())
    }

    /// What any state of the object keeps secret is hidden in all.
    pub fn builder(&self) -> ReportBuilder<'_> {
        self.context.run.builder(self.object, self.states().collect()).with_shared(self.shared_credentials())
    }

    /// Those of the Secrets in any revision of its Helm release.
    pub fn shared_credentials(&self) -> Option<Arc<SharedCredentials>> {
        self.release.as_ref().map(|release| self.context.run.credentials_of_history(&release.name, &release.revisions))
    }

    /// Every body that holds an earlier state of the object, or a part of one.
    pub fn states(&self) -> impl Iterator<Item = &Value> {
        let revisions = self.release.iter().flat_map(|release| release.revisions.iter());
        let manifests = revisions.filter_map(|revision| revision.manifest_of(&self.object.id));
        let templates = self.workload_revisions.iter().map(|revision| &revision.body);
        let logged =
            self.writes.iter().flat_map(|write| write.request.value().into_iter().chain(write.response.value()));
        let declared = self.baseline.iter().filter_map(|baseline| baseline.declared.as_deref());
        let missing = self.missing.iter().filter_map(|missing| missing.manifest.as_ref());
        manifests.chain(templates).chain(logged).chain(declared).chain(missing)
    }

    /// A time by which the object's controller had seen this field as it is now, which bounds its last change.
    pub fn last_seen_by_controller(&self, path: &Path) -> Option<Timestamp> {
        let (body, observed) = (&self.object.body, Path::of(&["status", "observedGeneration"]));
        if path.name_at(0) != Some("spec") || observed.find(body) != Some(&body["metadata"]["generation"]) {
            return None;
        }
        let by_status = self.object.owners_of(&observed).iter().filter_map(|owner| owner.time).max();

        // A status moves with every Pod, but a ReplicaSet is written only when it is resized or rolled out.
        let is_in_replica_sets = path.is(&REPLICAS) && self.revision_kind() == Some("ReplicaSet");
        let replica_sets = self.workload_revisions.iter().filter(|_| is_in_replica_sets);
        let by_replica_sets = replica_sets.filter_map(|one| workload_revisions::last_write(one)).max();
        by_status.into_iter().chain(by_replica_sets).min()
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
    let storage = context.run.helm_storage();
    let revisions = match storage.history(name, since) {
        // Detection has asked for the same records, and its failure is noted already.
        Err(_) if context.has_failed_read(&SideRead::Release(name.clone())) => return None,
        history => context.track_read(|| SideRead::Revisions(name.clone()), history).ok()?,
    };
    let damaged = storage.damaged_records(name, since);

    let creations = revisions.iter().map(|revision| audit.creation_of(revision)).collect();
    Some(HelmHistory { name: name.clone(), manager: manager.into(), revisions, creations, damaged })
}

/// By the namespace, the kind and the name of their workload.
type RevisionsByOwner = HashMap<(Option<String>, String, String), Vec<Arc<Object>>>;

/// A workload's ReplicaSets or ControllerRevisions.
fn list_workload_revisions(context: &ObjectContext, kind: &'static str) -> ReadResult<Vec<Arc<Object>>> {
    let (workload, run) = (&*context.object, context.run);

    // For one live workload the server does the selecting. For more, one list serves them all.
    let is_for_one = run.selection.is_one_object() && !run.selection.is_offline();
    let labels = if is_for_one { label_selector(workload) } else { String::new() };

    let list_in = |namespace: Option<String>| {
        let query = Query { namespace: namespace.clone(), labels: labels.clone(), ..Query::default() };
        let list = || run.store.list("apps/v1", kind, &query).map(by_owner).map(Arc::new);
        run.store.cache().get((kind, namespace, labels.clone()), list)
    };

    let (id, all) = (&workload.id, context.list_in_widest_scope(list_in)?);
    let owned_by_name = all.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())).into_iter().flatten();
    Ok(owned_by_name.filter(|revision| workload.controls(revision)).cloned().collect())
}

/// The labels that a workload's selector asks for. It may have expressions too.
pub fn label_selector(workload: &Object) -> String {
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
