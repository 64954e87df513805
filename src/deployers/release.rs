//! A release is a group of objects that a tool deploys together: a Helm release, an Argo CD Application, or a Flux
//! Kustomization or HelmRelease. Each tool implements [`Release`] in its own folder.

pub mod next_deploy;

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use self::next_deploy::NextDeploy;
use super::Tool;
use super::source::{Fetch, OverrideFinder, SourceChain, ValuesSource};
use crate::model::object::{Identity, Object};
use crate::model::value::items;
use crate::store::ReadResult;

/// What a tool deploys as a whole. It holds what was read to find the deployer, and only `sources` can read more.
pub trait Release: NextDeploy {
    fn id(&self) -> &ReleaseId;

    fn tool(&self) -> &'static Tool;

    /// An error if the release does not exist, or was not read.
    fn state(&self) -> ReadResult<ReleaseState>;

    fn destination(&self) -> Destination;

    /// The name under which Helm stores its revisions, if Helm does. `helm::Storage` reads them.
    fn helm_name(&self) -> Option<&ReleaseName>;

    /// Its own resource, if it has one and that was read.
    fn resource(&self) -> Option<&Object>;

    fn inventory(&self) -> ReadResult<Inventory>;

    /// What it means if an object of its inventory does not exist.
    fn absence_of(&self, id: &Identity) -> Absence;

    /// What it last declared for an object, if it keeps its manifests.
    fn manifest_of(&self, id: &Identity) -> Option<Value>;

    /// How to make it create one of its objects again.
    fn redeploy(&self, id: &Identity) -> Redeploy;

    /// `None` if no controller deploys it.
    fn sync_status(&self) -> Option<SyncStatus>;

    /// Where the manifest of `deployed` comes from. With `fetch`, the chain goes on through the sources that are
    /// resources of their own.
    fn sources(&self, deployed: &Object, fetch: Option<Fetch>) -> SourceChain;

    /// Its own resource, if that is where the values of a chart are written.
    fn values_resource(&self) -> Option<&Object>;

    /// The places from which it takes a chart's values in the cluster, weakest first.
    fn values_sources(&self, fetch: Fetch) -> Vec<ValuesSource>;

    /// What its own resource sets in the manifest of `declared`, strongest first.
    fn overrides(&self, declared: &Object) -> Vec<OverrideFinder>;
}

/// Names a release. It is shown as `Kustomization shop/web`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ReleaseId {
    pub kind: &'static str,
    /// `None` where the object's labels and annotations do not say.
    pub namespace: Option<String>,
    pub name: String,
    /// The usual API version of its own resource. A plain Helm release has no resource, only records.
    pub(super) api_version: Option<&'static str>,
}

impl ReleaseId {
    pub fn of_helm(name: ReleaseName) -> Self {
        Self { kind: "release", namespace: Some(name.namespace), name: name.name, api_version: None }
    }

    /// Its name in a sentence, as in `Helm release shop/web`.
    pub fn title(&self) -> String {
        if self.has_resource() { self.to_string() } else { format!("Helm {self}") }
    }

    /// Whether both can name one release. An object may name its release without a namespace.
    pub fn may_be(&self, other: &Self) -> bool {
        let namespaces = self.namespace.as_ref().zip(other.namespace.as_ref());
        self.kind == other.kind && self.name == other.name && namespaces.is_none_or(|(own, other)| own == other)
    }

    /// Whether the release is a resource in the cluster, with settings.
    pub fn has_resource(&self) -> bool {
        self.api_version.is_some()
    }

    pub(super) fn resource_id(&self) -> Identity {
        Identity {
            api_version: self.api_version.unwrap_or_default().into(),
            kind: self.kind.into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// The same, with the namespace in which its resource was found.
    pub(super) fn found_at(&self, resource: Option<&Object>) -> Self {
        let found = resource.and_then(|resource| resource.id.namespace.clone());
        Self { namespace: found.or(self.namespace.clone()), ..self.clone() }
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// Names a release as Helm stores it: `namespace` is the one that has its records.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

/// A release whose inventory has an object.
#[derive(Clone, PartialEq)]
pub struct Listing {
    pub release: ReleaseId,
    pub helm_name: Option<ReleaseName>,
}

/// What a release has deployed, and how that went.
#[derive(Clone)]
pub struct ReleaseState {
    pub revision: Option<ReleaseRevision>,
    /// In the tool's own word, such as `deployed`, `OutOfSync` or `HealthCheckFailed`.
    pub status: Option<String>,
}

impl ReleaseState {
    /// The status, unless it is a tool's word for "all went well".
    pub fn unusual_status(&self) -> Option<&str> {
        self.status.as_deref().filter(|status| !["deployed", "Synced", "Ready"].contains(status))
    }
}

#[derive(Clone)]
pub enum ReleaseRevision {
    Number(u64),
    /// A commit, a tag or a chart's version.
    Source(String),
}

/// Where a release puts its objects.
pub struct Destination {
    pub cluster: TargetCluster,
    /// For the objects that name none.
    pub namespace: Option<String>,
}

#[derive(PartialEq)]
pub enum TargetCluster {
    /// The one that keeps the release.
    Own,
    /// The address or the name that the release gives.
    Other(String),
}

/// What it means that an object which a release lists does not exist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absence {
    Deleted,
    /// A later deploy dropped it, and did not finish.
    DroppedByFailedDeploy,
    /// It was never created, or it was to be pruned, or it removes itself.
    Expected,
    /// It is a Job, and we lack the manifest that says whether it removes itself.
    MayHaveFinished,
    /// The release does not show whether it was ever created.
    Unknown,
}

impl Absence {
    /// For an object that the release has created.
    pub fn after_creation(id: &Identity, manifest: Option<&Value>) -> Self {
        match manifest {
            _ if id.group() != "batch" || id.kind != "Job" => Self::Deleted,
            None => Self::MayHaveFinished,
            Some(job) if job["spec"]["ttlSecondsAfterFinished"].is_null() => Self::Deleted,
            Some(_) => Self::Expected,
        }
    }
}

/// How a release is made to deploy what it has deployed before. The commands are quoted.
pub enum Redeploy {
    /// By a Helm rollback to the revision that is deployed.
    Rollback(ReleaseName),
    /// By a command that takes kubectl's connection flags.
    InCluster(String),
    /// By a command that goes through the tool's own server.
    ThroughLogin(String),
    Suspended,
}

/// The objects that a release held when it was last deployed.
pub struct Inventory {
    pub ids: Vec<Identity>,
    /// Those of a later deploy that did not finish. It may have created them.
    pub attempted: Vec<Identity>,
    pub dropped: Dropped,
    /// Where those that name no namespace are, if their kind has namespaces.
    pub namespace: Option<String>,
    pub keep_reason: KeepRule,
}

/// Says why the tool would not delete a live object that has left the release. It gives `None` if it would.
pub type KeepRule = Box<dyn Fn(&Object) -> Option<KeepReason> + Send + Sync>;

/// Which of the objects that a release once deployed have left it.
pub enum Dropped {
    /// Those that the inventory lacks.
    AllUnlisted,
    /// Only these are known to have. They may still be in the inventory, and another may be missing from it.
    Only(Vec<Identity>),
}

/// Why an object that has left its release is not deleted.
#[derive(Clone, Copy, PartialEq)]
pub enum KeepReason {
    /// This label or annotation says so.
    OptedOut(&'static str),
    PruningIsOff,
    /// Whoever starts the next sync decides whether that prunes.
    SyncIsManual,
    /// Its labels or annotations no longer name the release.
    NotTracked,
}

/// When a GitOps controller syncs a release, and the syncs that it remembers.
#[derive(Clone)]
pub struct SyncStatus {
    pub tool: &'static Tool,
    pub release: ReleaseId,
    pub policy: SyncPolicy,
    /// Oldest first.
    pub syncs: Vec<SyncRecord>,
    /// `None` unless the tool records more of the last of `syncs`.
    pub last_sync: Option<LastSync>,
}

/// What the last sync did to each object.
#[derive(Clone)]
pub struct LastSync {
    /// It has not finished, and its record has its start for an end.
    pub(super) is_running: bool,
    /// The release's own resource, which the functions read.
    pub(super) resource: Arc<Object>,
    pub(super) result_of: fn(&Object, &Identity) -> SyncResult,
    pub(super) pruned: fn(&Object) -> Vec<Identity>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SyncResult {
    /// The write can have changed nothing.
    Sent,
    LeftAlone,
    Refused,
    Pruned,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncPolicy {
    /// It puts back whatever differs from its source.
    SelfHeal,
    /// It deploys by itself, but only when its source or its release changes.
    OnChange,
    /// It deploys only when it is told to.
    Manual,
    /// The release's resource could not be read.
    Unknown,
}

/// One item of a resource's `status.history`.
#[derive(Clone)]
pub struct SyncRecord {
    pub revision: Option<String>,
    /// Its writes lie between these two times.
    pub started: Timestamp,
    pub finished: Timestamp,
    /// It waited for no hook, wave or health check, so there was hardly time for anybody else to write.
    pub is_brief: bool,
    pub user: Option<String>,
    /// A hash of the resource's own settings for its source, such as Helm parameters, if the tool records those.
    pub source_settings: Option<u64>,
    pub has_failed: bool,
}

impl SyncStatus {
    /// `None` if the tool has no record of what this sync did to each object.
    pub fn result_of(&self, sync: &SyncRecord, id: &Identity) -> Option<SyncResult> {
        self.details_of(sync).map(|last| (last.result_of)(&last.resource, id))
    }

    pub fn is_running(&self, sync: &SyncRecord) -> bool {
        self.details_of(sync).is_some_and(|last| last.is_running)
    }

    /// The objects that the last sync deleted.
    pub fn pruned(&self) -> Vec<Identity> {
        self.last_sync.as_ref().map(|last| (last.pruned)(&last.resource)).unwrap_or_default()
    }

    fn details_of(&self, sync: &SyncRecord) -> Option<&LastSync> {
        self.last_sync.as_ref().filter(|_| self.syncs.last().is_some_and(|last| std::ptr::eq(last, sync)))
    }

    /// `policy` reads the resource's `spec`, and `sync` reads one item of its `status.history`.
    pub(super) fn read(
        tool: &'static Tool,
        id: &ReleaseId,
        resource: &ReadResult<Arc<Object>>,
        policy: impl Fn(&Value) -> SyncPolicy,
        sync: impl Fn(&Value) -> Option<SyncRecord>,
    ) -> Self {
        let Ok(resource) = resource else {
            return Self { tool, release: id.clone(), policy: SyncPolicy::Unknown, syncs: Vec::new(), last_sync: None };
        };

        let mut syncs: Vec<_> = items(&resource.body["status"]["history"]).filter_map(sync).collect();
        syncs.sort_by_key(|sync| sync.finished);
        Self {
            tool,
            release: id.found_at(Some(resource)),
            policy: policy(&resource.body["spec"]),
            syncs,
            last_sync: None,
        }
    }
}
