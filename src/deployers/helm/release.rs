//! A Helm release as a [`Release`], and what its current revisions say about one object.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::TOOL;
use super::metadata::outlives_release;
use super::revision::{CompressedValue, CurrentRevisions, Revision};
use crate::deployers::keeping::SourceFormat;
use crate::deployers::release::{
    Absence, Destination, Dropped, Inventory, KeepReason, Redeploy, Release, ReleaseId, ReleaseName, ReleaseRevision,
    ReleaseState, SyncStatus, TargetCluster,
};
use crate::deployers::release_kind::ReleaseKind;
use crate::deployers::source::{Fetch, OverrideFinder, SourceChain, ValuesSource};
use crate::deployers::stored_manifest::StoredManifests;
use crate::deployers::{Caveat, NoStoredManifest, ReleaseReader, StoredIn, StoredManifest, Tool};
use crate::model::object::{Identity, Object};
use crate::store::{ReadError, ReadResult};

pub static RELEASE_KIND: ReleaseKind = ReleaseKind {
    names: &["helm"],
    kind: "release",
    api_version: None,
    usual_namespace: None,
    source_format: |_| SourceFormat::Templates,
    ignore_syntax: None,
    deletes_objects: |_| true,
    open: |id, reader| {
        let name = ReleaseName { namespace: id.namespace.clone().unwrap_or_default(), name: id.name.clone() };
        Rc::new(StoredRelease::read(name, None, reader))
    },
};

/// A release as Helm itself stores it.
pub struct StoredRelease {
    /// With the namespace that it installs into.
    id: ReleaseId,
    /// With the namespace that has its records.
    name: ReleaseName,
    pub revisions: ReadResult<Arc<CurrentRevisions>>,
}

impl StoredRelease {
    /// Its records are in its own namespace, unless `storage_namespace` names another.
    pub fn read(release: ReleaseName, storage_namespace: Option<&str>, reader: &dyn ReleaseReader) -> Self {
        let namespace = storage_namespace.unwrap_or(&release.namespace).into();
        let name = ReleaseName { namespace, name: release.name.clone() };
        Self { id: ReleaseId::of_helm(release), revisions: reader.helm_revisions(&name), name }
    }

    /// As its objects' annotations name it.
    pub fn marked_name(&self) -> ReleaseName {
        ReleaseName { namespace: self.id.namespace.clone().unwrap_or_default(), name: self.id.name.clone() }
    }

    pub fn manifests_of(&self, id: &Identity) -> StoredManifests {
        let name = &self.name.name;
        let revisions = match &self.revisions {
            Ok(revisions) => revisions,
            Err(error) => {
                let not_read = NoStoredManifest::Release { name: name.clone(), error: error.clone() };
                return StoredManifests { deployed: Err(not_read), attempt: None, failed: Vec::new() };
            }
        };

        let manifest_in = |revision: &Revision<CompressedValue>| revision.manifest_of(id)?.decompress();
        let stored_in = |revision: &Revision<CompressedValue>| {
            let stored_in = StoredIn::Helm { release: name.clone(), revision: revision.number };
            let may_take_live_values = revision.with_live_values.iter().any(|declared| declared.declares(id));
            Some(StoredManifest { stored_in, manifest: manifest_in(revision)?.into(), may_take_live_values })
        };
        let why_missing = || match &revisions.base.manifests.unreadable {
            Some(problem) => NoStoredManifest::Unreadable { name: name.clone(), cause: problem.message.clone() },
            None => NoStoredManifest::NotInRelease { name: name.clone(), revision: revisions.base.number },
        };

        // An object that only a failed upgrade declares was created by that upgrade.
        let deployed = stored_in(&revisions.base).or_else(|| stored_in(revisions.attempt.as_ref()?));
        StoredManifests {
            deployed: deployed.ok_or_else(why_missing),
            attempt: revisions.attempt.as_ref().and_then(manifest_in),
            failed: revisions.failed.iter().filter_map(manifest_in).collect(),
        }
    }

    /// The newest revision decides how the next upgrade is made, whatever entries the object has. That is
    /// `--server-side=auto` in helm/helm v4.2.4, pkg/action/upgrade.go.
    pub fn is_server_side(&self) -> Option<bool> {
        Some(self.revisions.as_ref().ok()?.newest().is_server_side)
    }

    /// Whether Helm 4 made the newest revision.
    pub fn is_of_helm_4(&self) -> bool {
        self.revisions.as_ref().is_ok_and(|revisions| revisions.newest().is_of_helm_4)
    }

    /// Helm merges its own Update entries when it installs, and when the revision that it starts from was client-side.
    /// A server-side attempt that failed since then does not count. See `releasingUpgrade` in the same file.
    pub fn merges_own_entries(&self) -> bool {
        !self.revisions.as_ref().is_ok_and(|revisions| revisions.base.is_server_side)
    }

    /// Whether the revision that an upgrade starts from is known to lack the object.
    pub fn base_lacks(&self, id: &Identity) -> bool {
        let lacks = |base: &Revision<_>| base.is_whole() && base.manifest_of(id).is_none();
        self.revisions.as_ref().is_ok_and(|revisions| lacks(&revisions.base))
    }

    pub fn unfinished(&self) -> Option<Caveat> {
        let newest = self.revisions.as_ref().ok()?.newest();
        let is_unfinished = newest.status != "deployed";
        is_unfinished.then(|| Caveat::Unfinished { revision: newest.number, status: newest.status.clone() })
    }
}

impl Release for StoredRelease {
    fn id(&self) -> &ReleaseId {
        &self.id
    }

    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    /// The revision is the one that an upgrade starts from, and the status is that of the newest.
    fn state(&self) -> ReadResult<ReleaseState> {
        let revisions = self.revisions.clone()?;
        let revision = Some(ReleaseRevision::Number(revisions.base.number));
        Ok(ReleaseState { revision, status: Some(revisions.newest().status.clone()) })
    }

    fn destination(&self) -> Destination {
        let recorded = self.revisions.as_ref().ok().map(|revisions| revisions.base.namespace.clone());
        let namespace = recorded.filter(|name| !name.is_empty()).or(self.id.namespace.clone());
        Destination { cluster: TargetCluster::Own, namespace }
    }

    fn helm_name(&self) -> Option<&ReleaseName> {
        Some(&self.name)
    }

    fn resource(&self) -> Option<&Object> {
        None
    }

    fn inventory(&self) -> ReadResult<Inventory> {
        release_inventory(&*self.revisions.clone()?, &self.destination().namespace.unwrap_or_default())
    }

    fn absence_of(&self, id: &Identity) -> Absence {
        let Ok(revisions) = &self.revisions else { return Absence::Unknown };
        let CurrentRevisions { base, attempt, .. } = &**revisions;
        let Some(manifest) = base.manifest_of(id) else { return Absence::Expected };

        let drops_it = |attempt: &Revision<_>| attempt.writes_from().is_some() && attempt.manifest_of(id).is_none();
        match Absence::after_creation(id, manifest.decompress().as_ref()) {
            Absence::Expected => Absence::Expected,
            _ if base.status == "uninstalling" || base.writes_from().is_none() => Absence::Expected,
            _ if !base.has_succeeded() => Absence::Unknown,
            _ if attempt.as_ref().is_some_and(drops_it) => Absence::DroppedByFailedDeploy,
            absence => absence,
        }
    }

    fn manifest_of(&self, id: &Identity) -> Option<Value> {
        self.revisions.as_ref().ok()?.base.manifest_of(id)?.decompress()
    }

    fn redeploy(&self, _: &Identity) -> Redeploy {
        Redeploy::Rollback(self.name.clone())
    }

    fn sync_status(&self) -> Option<SyncStatus> {
        None
    }

    /// Helm does not record where a chart came from.
    fn sources(&self, _: &Object, _: Option<Fetch>) -> SourceChain {
        SourceChain::default()
    }

    fn values_resource(&self) -> Option<&Object> {
        None
    }

    fn values_sources(&self, _: Fetch) -> Vec<ValuesSource> {
        Vec::new()
    }

    fn overrides(&self, _: &Object) -> Vec<OverrideFinder> {
        Vec::new()
    }
}

/// `namespace` is where the release puts objects that name none.
fn release_inventory(revisions: &CurrentRevisions, namespace: &str) -> ReadResult<Inventory> {
    let manifests = &revisions.base.manifests;
    if let Some(problem) = &manifests.unreadable {
        return Err(ReadError::Failed(problem.clone()));
    }
    let attempted = revisions.attempt.iter().flat_map(|attempt| attempt.manifests.ids.clone()).collect();
    Ok(Inventory {
        ids: manifests.ids.clone(),
        attempted,
        dropped: Dropped::AllUnlisted,
        namespace: Some(namespace.into()),
        keep_reason: Box::new(keep_reason),
    })
}

fn keep_reason(live: &Object) -> Option<KeepReason> {
    outlives_release(&live.body).then_some(KeepReason::OptedOut("helm.sh/resource-policy: keep"))
}
