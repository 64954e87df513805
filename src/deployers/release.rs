//! A release is a group of objects that a tool deploys together: a Helm release, an Argo CD Application, or a Flux
//! Kustomization or HelmRelease. Each tool implements [`Release`] in its own folder.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::Tool;
use super::json::items;
use super::source::{Fetch, SourceChain};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::store::ReadResult;

/// What a tool deploys as a whole. It holds what was read to find the deployer, and only `sources` can read more.
pub trait Release {
    fn id(&self) -> &ReleaseId;

    /// The name under which Helm stores its revisions, if Helm does. `helm::Storage` reads them.
    fn helm_name(&self) -> Option<&ReleaseName>;

    /// Its own resource, if it has one and that was read.
    fn resource(&self) -> Option<&Object>;

    fn inventory(&self) -> ReadResult<Inventory>;

    /// `None` if no controller deploys it.
    fn sync_status(&self) -> Option<SyncStatus>;

    /// Where the manifest of `deployed` comes from. With `fetch`, the chain goes on through the sources that are
    /// resources of their own.
    fn sources(&self, deployed: &Object, fetch: Option<Fetch>) -> SourceChain;

    /// Its own resource, if that is where the values of a chart are written.
    fn values_resource(&self) -> Option<&Object>;

    /// The ConfigMaps and Secrets from which it takes the values key `key`.
    fn values_from(&self, key: &Path) -> Vec<Identity>;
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

/// The objects that a release held when it was last deployed.
pub struct Inventory {
    pub ids: Vec<Identity>,
    /// Where those that name no namespace are, if their kind has namespaces.
    pub namespace: Option<String>,
    /// Whether the tool deletes an object that leaves the release.
    pub prunes: bool,
    /// Why it would not delete this live object, even if it prunes.
    pub keep_reason: fn(&Object, &ReleaseId) -> Option<KeepReason>,
}

/// Why an object that has left its release is not deleted.
#[derive(Clone, Copy)]
pub enum KeepReason {
    /// This label or annotation says so.
    OptedOut(&'static str),
    PruningIsOff,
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
    pub has_failed: bool,
    /// The words of the command that goes back to it, where the tool has one and would not refuse it.
    pub rollback_command: Option<Vec<String>>,
}

impl SyncStatus {
    /// `policy` reads the resource's `spec`, and `sync` reads one item of its `status.history`.
    pub(super) fn read(
        tool: &'static Tool,
        id: &ReleaseId,
        resource: &ReadResult<Arc<Object>>,
        policy: impl Fn(&Value) -> SyncPolicy,
        sync: impl Fn(&Value) -> Option<SyncRecord>,
    ) -> Self {
        let Ok(resource) = resource else {
            return Self { tool, release: id.clone(), policy: SyncPolicy::Unknown, syncs: Vec::new() };
        };

        let mut syncs: Vec<_> = items(&resource.body["status"]["history"]).filter_map(sync).collect();
        syncs.sort_by_key(|sync| sync.finished);
        Self { tool, release: id.found_at(Some(resource)), policy: policy(&resource.body["spec"]), syncs }
    }
}
