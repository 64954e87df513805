//! What a release's records say about one object.

use std::sync::Arc;

use serde_json::Value;

use crate::model::object::Identity;
use crate::model::reading::Reading;
use crate::model::release::{Release, ReleaseName, Revision};
use crate::tools::deployer::{Keeper, Record};
use crate::tools::evidence::Evidence;
use crate::tools::remarks::{Caveat, NoRecord};

pub struct ReleaseRecords {
    /// With the namespace that has the records.
    pub name: ReleaseName,
    pub release: Reading<Arc<Release>>,
    pub record: Result<Record, NoRecord>,
    /// The object's manifest in a later revision that did not finish.
    pub attempt: Option<Value>,
    /// Its manifests in the other revisions that did not finish.
    pub failed: Vec<Value>,
}

impl ReleaseRecords {
    pub fn read(name: ReleaseName, evidence: &Evidence) -> Self {
        let id = &evidence.object.id;
        let release = evidence.records.release(&name);
        let attempted = release.as_ref().ok().and_then(|release| release.attempt.as_ref());

        let record = match &release {
            Err(miss) => Err(NoRecord::Release { name: name.name.clone(), miss: miss.clone() }),
            Ok(release) => record_in(&release.base, &name, id)
                .or_else(|| record_in(attempted?, &name, id))
                .ok_or_else(|| missing_from(&release.base, &name)),
        };
        let failed = release.iter().flat_map(|release| &release.failed).filter_map(|one| one.manifest_of(id)).collect();
        Self { attempt: attempted.and_then(|revision| revision.manifest_of(id)), failed, name, release, record }
    }

    /// The newest revision decides how the next upgrade is made, whatever entries the object has.
    pub fn is_server_side(&self) -> Option<bool> {
        Some(self.release.as_ref().ok()?.newest().is_server_side)
    }

    pub fn unfinished(&self) -> Option<Caveat> {
        let newest = Some(self.release.as_ref().ok()?.newest()).filter(|newest| newest.status != "deployed")?;
        Some(Caveat::Unfinished { revision: newest.number, status: newest.status.clone() })
    }
}

fn record_in(revision: &Revision, name: &ReleaseName, id: &Identity) -> Option<Record> {
    let keeper = Keeper::Helm { release: name.name.clone(), revision: revision.number };
    Some(Record { keeper, manifest: revision.manifest_of(id)?.into() })
}

fn missing_from(revision: &Revision, name: &ReleaseName) -> NoRecord {
    let name = name.name.clone();
    match &revision.unreadable {
        Some(problem) => NoRecord::Unreadable { name, cause: problem.message.clone() },
        None => NoRecord::NotInRelease { name, revision: revision.number },
    }
}
