//! A Helm release as a [`Release`], and what its current revisions say about one object.

use std::sync::Arc;

use super::metadata::outlives_release;
use super::revision::{CompressedValue, CurrentRevisions, Revision};
use crate::deployers::release::{Inventory, KeepReason, Release, ReleaseId, ReleaseName, SyncStatus};
use crate::deployers::source::{Fetch, SourceChain};
use crate::deployers::stored_manifest::StoredManifests;
use crate::deployers::{Caveat, NoStoredManifest, ReleaseReader, StoredIn, StoredManifest};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::store::{ReadError, ReadResult};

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
            Some(StoredManifest { stored_in, manifest: manifest_in(revision)?.into() })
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

    fn helm_name(&self) -> Option<&ReleaseName> {
        Some(&self.name)
    }

    fn resource(&self) -> Option<&Object> {
        None
    }

    fn inventory(&self) -> ReadResult<Inventory> {
        release_inventory(&*self.revisions.clone()?, self.id.namespace.as_deref().unwrap_or_default())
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

    fn values_from(&self, _: &Path) -> Vec<Identity> {
        Vec::new()
    }
}

/// `namespace` is where the release puts objects that name none.
pub fn release_inventory(revisions: &CurrentRevisions, namespace: &str) -> ReadResult<Inventory> {
    let manifests = &revisions.base.manifests;
    if let Some(problem) = &manifests.unreadable {
        return Err(ReadError::Failed(problem.clone()));
    }
    Ok(Inventory { ids: manifests.ids.clone(), namespace: Some(namespace.into()), prunes: true, keep_reason })
}

fn keep_reason(live: &Object, _: &ReleaseId) -> Option<KeepReason> {
    outlives_release(&live.body).then_some(KeepReason::OptedOut("helm.sh/resource-policy: keep"))
}
