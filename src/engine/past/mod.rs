//! Gathers the records of an object's past: its rollouts, its release, its syncs and the logged writes to it.

mod archive;
mod fields;
mod ledger;
mod workloads;

use std::sync::Arc;

use serde_json::Value;

pub use self::archive::Archive;
pub use self::fields::Hindsight;
pub use self::ledger::{Ledger, changes_object};
pub use self::workloads::workload_of;
use super::case::Case;
use crate::analysis::history::{Annals, ReleasePast, keeper_kind};
use crate::analysis::surroundings::{Sought, Surroundings};
use crate::audit::ObjectLog;
use crate::model::audit::LoggedWrite;
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::model::release::ReleaseName;
use crate::model::revision::ReleaseRevision;
use crate::model::schema::Type;
use crate::report::Wording;
use crate::tools::deployer::AnyDeployer;
use crate::tools::syncs::Steward;
use crate::tools::writers::RELEASE_MANAGER;

pub struct Dossier<'d> {
    case: &'d Case<'d>,
    ledger: &'d Ledger,
    is_live: bool,
    deployer: Option<AnyDeployer>,
    keepers: Vec<Object>,
    release: Option<(ReleaseName, Arc<Vec<ReleaseRevision>>)>,
    steward: Option<Steward>,
    writes: Vec<&'d LoggedWrite>,
}

impl<'d> Dossier<'d> {
    pub fn of_live(case: &'d Case<'d>, archive: &Archive, ledger: &'d Ledger) -> Self {
        let deployer = case.resolution().deployer.clone();
        let claimants = &case.resolution().claimants;
        // A release that has let go of the object still tells of its past.
        let release = deployer.iter().chain(claimants).find_map(|deployer| deployer.release());

        let steward = deployer.as_ref().and_then(|deployer| Steward::of(deployer.unit()?, deployer.resource()));
        let dossier = Self::of_absent(case, release, archive, ledger);
        Self { is_live: true, deployer, steward, ..dossier }
    }

    pub fn with_rollouts(self, archive: &Archive) -> Self {
        let case = self.case;
        let Some(kind) = keeper_kind(&case.object.id) else { return self };
        let keepers = case.noting(|| Sought::Rollouts, archive.keepers(&case.object, kind, case.run));
        Self { keepers: keepers.unwrap_or_default(), ..self }
    }

    /// For an object that only a release or a log names. It is not looked for.
    pub fn of_absent(case: &'d Case<'d>, release: Option<&ReleaseName>, archive: &Archive, ledger: &'d Ledger) -> Self {
        let release = release.filter(|name| !case.has_missed(&Sought::Release((*name).clone()))).and_then(|name| {
            let revisions = case.noting(|| Sought::Revisions(name.clone()), archive.revisions(name, case.run));
            Some((name.clone(), revisions.ok()?))
        });
        let writes = ledger.writes_to(&case.object.id, case.run);
        Self { case, ledger, is_live: false, deployer: None, keepers: Vec::new(), release, steward: None, writes }
    }

    pub fn study<T>(&self, read: impl FnOnce(&Annals) -> T) -> T {
        let object = &*self.case.object;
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
    pub fn wording(&self) -> Wording<'_> {
        let Case { object, run, .. } = self.case;
        run.wording(object, self.states().collect())
    }

    fn states(&self) -> impl Iterator<Item = &Value> {
        let revisions = self.release.iter().flat_map(|(_, revisions)| revisions.iter());
        let manifests = revisions.filter_map(|revision| Some(&revision.manifest_of(&self.case.object.id)?.body));
        let rollouts = self.keepers.iter().map(|keeper| &keeper.body);
        manifests
            .chain(rollouts)
            .chain(self.writes.iter().flat_map(|write| write.request.iter().chain(&write.response)))
    }

    /// The server's is read only for a kind that we do not know, and only if there are states to compare.
    fn schema(&self) -> Type<'static> {
        let id = &self.case.object.id;
        let built_in = Type::built_in(&id.api_version, &id.kind);
        let is_needed = !built_in.is_native() && self.states().next().is_some();
        is_needed.then(|| self.case.schema(&id.api_version).ok()).flatten().unwrap_or(built_in)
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
