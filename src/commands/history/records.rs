//! Gathers the records of an object's past: its rollouts, its release, its syncs and the logged writes to it.
//!
//! The revisions that a cluster keeps, each read once for all the objects that share them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::analysis::Annals;
use super::sources::helm::ReleasePast;
use super::sources::rollouts::keeper_kind;
use crate::audit::ObjectLog;
use crate::audit::write::LoggedWrite;
use crate::deployers::AnyDeployer;
use crate::deployers::helm::record;
use crate::deployers::helm::release::{ReleaseName, ReleaseRevision};
use crate::deployers::managers::RELEASE_MANAGER;
use crate::deployers::syncs::Steward;
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::schema::Type;
use crate::report::ReportBuilder;
use crate::report::unread::SideRead;
use crate::run::Run;
use crate::run::audit_logs::{AuditIndex, changes_object};
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::cache::Memo;
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

pub struct Dossier<'d> {
    context: &'d ObjectContext<'d>,
    ledger: &'d AuditIndex,
    is_live: bool,
    deployer: Option<AnyDeployer>,
    keepers: Vec<Object>,
    release: Option<(ReleaseName, Arc<Vec<ReleaseRevision>>)>,
    steward: Option<Steward>,
    writes: Vec<&'d LoggedWrite>,
}

impl<'d> Dossier<'d> {
    pub fn of_live(context: &'d ObjectContext<'d>, archive: &Archive, ledger: &'d AuditIndex) -> Self {
        let deployer = context.detection().deployer.clone();
        let claimants = &context.detection().claimants;
        // A release that has let go of the object still tells of its past.
        let release = deployer.iter().chain(claimants).find_map(|deployer| deployer.release());

        let steward = deployer.as_ref().and_then(|deployer| Steward::of(deployer.unit()?, deployer.resource()));
        let dossier = Self::of_absent(context, release, archive, ledger);
        Self { is_live: true, deployer, steward, ..dossier }
    }

    pub fn with_rollouts(self, archive: &Archive) -> Self {
        let context = self.context;
        let Some(kind) = keeper_kind(&context.object.id) else { return self };
        let keepers = context.track_read(|| SideRead::Rollouts, archive.keepers(&context.object, kind, context.run));
        Self { keepers: keepers.unwrap_or_default(), ..self }
    }

    /// For an object that only a release or a log names. It is not looked for.
    pub fn of_absent(
        context: &'d ObjectContext<'d>,
        release: Option<&ReleaseName>,
        archive: &Archive,
        ledger: &'d AuditIndex,
    ) -> Self {
        let release =
            release.filter(|name| !context.has_failed_read(&SideRead::Release((*name).clone()))).and_then(|name| {
                let revisions =
                    context.track_read(|| SideRead::Revisions(name.clone()), archive.revisions(name, context.run));
                Some((name.clone(), revisions.ok()?))
            });
        let writes = ledger.writes_to(&context.object.id, context.run);
        Self { context, ledger, is_live: false, deployer: None, keepers: Vec::new(), release, steward: None, writes }
    }

    pub fn study<T>(&self, read: impl FnOnce(&Annals) -> T) -> T {
        let object = &*self.context.object;
        let mut changing = self.writes.clone();
        changing.retain(|write| changes_object(write.subresource.as_deref()));

        read(&Annals {
            object,
            is_live: self.is_live,
            ty: self.schema(),
            keepers: &self.keepers,
            release: self.release_past(),
            steward: self.steward.as_ref(),
            is_deployer: &|manager| self.is_deployer(manager),
            writes: &changing,
            log: self.ledger.coverage.as_ref().map(|coverage| ObjectLog::new(object, self.writes.clone(), coverage)),
        })
    }

    /// What any state of the object keeps secret is hidden in all.
    pub fn builder(&self) -> ReportBuilder<'_> {
        let ObjectContext { object, run, .. } = self.context;
        run.builder(object, self.states().collect())
    }

    pub fn states(&self) -> impl Iterator<Item = &Value> {
        let revisions = self.release.iter().flat_map(|(_, revisions)| revisions.iter());
        let manifests = revisions.filter_map(|revision| Some(&revision.manifest_of(&self.context.object.id)?.body));
        let rollouts = self.keepers.iter().map(|keeper| &keeper.body);
        manifests
            .chain(rollouts)
            .chain(self.writes.iter().flat_map(|write| write.request.iter().chain(&write.response)))
    }

    /// The server's is read only for a kind that we do not know, and only if there are states to compare.
    fn schema(&self) -> Type<'static> {
        let id = &self.context.object.id;
        let built_in = Type::built_in(&id.api_version, &id.kind);
        let is_needed = !built_in.is_native() && self.states().next().is_some();
        is_needed.then(|| self.context.schema(&id.api_version).ok()).flatten().unwrap_or(built_in)
    }

    fn release_past(&self) -> Option<ReleasePast<'_>> {
        let (name, revisions) = self.release.as_ref()?;
        let deployer = self.deployer.as_ref().filter(|deployer| deployer.release().is_some());
        let manager = deployer.map_or(RELEASE_MANAGER, |deployer| deployer.manager());

        let creations = revisions.iter().map(|revision| self.ledger.creation_of(revision)).collect();
        Some(ReleasePast { name, manager, revisions, creations })
    }

    fn is_deployer(&self, manager: &str) -> bool {
        let owners = [Operation::Update, Operation::Apply].map(|operation| Owner::new(manager, operation, ""));
        self.deployer.as_ref().is_some_and(|deployer| owners.iter().any(|owner| deployer.wrote(owner)))
    }
}

/// Helm's two storage drivers, the usual one first.
const RECORD_KINDS: [&str; 2] = ["Secret", "ConfigMap"];
const RECORD_LABEL: &str = "owner=helm";
/// A record can weigh a megabyte.
const RECORDS_PER_PAGE: u32 = 100;
/// Before the time asked about: the revision that the first is compared with, and one more in case that failed.
const EARLIER_REVISIONS: usize = 2;

/// A kind, a namespace or `None` for all, and a label selector.
type ArchiveList = (&'static str, Option<String>, String);
/// By the namespace, the kind and the name of their workload.
type KeepersByOwner = HashMap<(Option<String>, String, String), Vec<Object>>;
/// By namespace and name, then by revision.
type RecordsByRelease = BTreeMap<(String, String), BTreeMap<u64, Object>>;

#[derive(Default)]
pub struct Archive {
    /// Helm's revisions from before this are not kept.
    since: Option<Timestamp>,
    keepers: Memo<ArchiveList, ReadResult<Arc<KeepersByOwner>>>,
    records: Memo<ArchiveList, ReadResult<Arc<RecordsByRelease>>>,
    releases: Memo<ReleaseName, ReadResult<Arc<Vec<ReleaseRevision>>>>,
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

    /// Oldest first.
    pub fn revisions(&self, name: &ReleaseName, run: &Run) -> ReadResult<Arc<Vec<ReleaseRevision>>> {
        self.releases.get(name.clone(), || self.open(name, run).map(Arc::new))
    }

    fn open(&self, name: &ReleaseName, run: &Run) -> ReadResult<Vec<ReleaseRevision>> {
        // The name comes from an annotation, and goes into a selector.
        let is_plain = name.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let narrowing = if is_for_one(run) && is_plain { format!(",name={}", name.name) } else { String::new() };
        let labels = format!("{RECORD_LABEL}{narrowing}");

        for kind in RECORD_KINDS {
            let all =
                in_widest_scope(Some(name.namespace.clone()), run, |scope| self.records(kind, scope, &labels, run))?;
            if let Some(records) = all.get(&(name.namespace.clone(), name.name.clone())) {
                let revisions: Result<_, Problem> = records.values().map(record::revision).collect();
                return revisions.map_err(ReadError::Failed);
            }
        }
        Err(if run.selection.is_offline() { ReadError::Unavailable } else { ReadError::Absent })
    }

    /// The releases that have a revision in the time asked about. `None` stands for every namespace.
    pub fn recent_releases(&self, namespace: Option<String>, run: &Run) -> ReadResult<Vec<ReleaseName>> {
        let mut names = Vec::new();
        for kind in RECORD_KINDS {
            let all = self.records(kind, namespace.clone(), RECORD_LABEL, run)?;
            let recent = all.iter().filter(|(_, records)| records.values().any(|record| self.is_recent(record)));
            names.extend(
                recent.map(|((namespace, name), _)| ReleaseName { namespace: namespace.clone(), name: name.clone() }),
            );
        }
        Ok(names)
    }

    fn records(
        &self,
        kind: &'static str,
        namespace: Option<String>,
        labels: &str,
        run: &Run,
    ) -> ReadResult<Arc<RecordsByRelease>> {
        self.records.get((kind, namespace.clone(), labels.into()), || {
            let query =
                Query { namespace, labels: labels.into(), page_size: Some(RECORDS_PER_PAGE), ..Query::default() };
            let mut all = RecordsByRelease::new();

            match run.store.walk("v1", kind, &query, &mut |record| _ = self.file(record, &mut all)) {
                Ok(()) | Err(ReadError::Unavailable) => Ok(Arc::new(all)),
                Err(miss) => Err(miss),
            }
        })
    }

    fn file(&self, record: Object, all: &mut RecordsByRelease) -> Option<()> {
        let records = all.entry((record.id.namespace.clone()?, record.label("name")?.into())).or_default();
        records.insert(record.label("version")?.parse().ok()?, record);

        if records.values().take_while(|record| !self.is_recent(record)).nth(EARLIER_REVISIONS).is_some() {
            records.pop_first();
        }
        Some(())
    }

    fn is_recent(&self, record: &Object) -> bool {
        record.created().is_none_or(|created| Some(created.as_second()) >= self.since.map(Timestamp::as_second))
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
