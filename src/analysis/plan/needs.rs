//! What a plan that finds nothing wrong would have had to read to be sure of that.

use super::{Outcome, Plan};
use crate::analysis::completeness;
use crate::model::config::Need;
use crate::model::object::Object;
use crate::tools::deployer::{Deployer, Method};
use crate::tools::remarks::{Caveat, Idleness};

impl Plan {
    /// What was not read, and could turn this plan of an update into a finding.
    pub fn lacking(&self, live: &Object, deployer: &dyn Deployer) -> Vec<Need> {
        let is_excluded = self.outcome == Outcome::Skips && !self.is_suspended;
        if self.has_trouble() || is_excluded {
            return Vec::new();
        }

        let candidates = [
            (Need::HelmRelease, self.depends_on_old_manifest(deployer)),
            (Need::DeployerSettings, lacks_settings(live, deployer)),
            (Need::ManagedFields, deployer.method() == Method::ServerSide && lacks_owners(live)),
        ];
        candidates.into_iter().filter_map(|(need, is_lacking)| is_lacking.then_some(need)).collect()
    }

    /// What Helm owns stands in for a record that was not read. That misses the fields that others have taken since,
    /// which the upgrade deletes if the old manifest has them.
    fn depends_on_old_manifest(&self, deployer: &dyn Deployer) -> bool {
        let has_others_fields = self.stays.iter().flat_map(|stay| &stay.owners).any(|owner| !deployer.wrote(owner));
        self.caveats().any(|caveat| match caveat {
            Caveat::OldManifestUnknown { decides_all } => *decides_all || has_others_fields,
            _ => false,
        })
    }
}

/// Whether the object names a Kustomization, HelmRelease or Application that was not read.
pub fn lacks_settings(live: &Object, deployer: &dyn Deployer) -> bool {
    let is_gone = deployer.idleness(&live.body, Some(live)) == Some(Idleness::UnitAbsent);
    deployer.unit().is_some_and(|unit| !unit.is_release()) && deployer.resource().is_none() && !is_gone
}

/// A saved copy without managedFields does not show what an apply would remove.
fn lacks_owners(live: &Object) -> bool {
    let has_fields = || !completeness::chosen(live, &completeness::all_paths(live)).is_empty();
    live.origin.is_some() && live.is_untracked() && has_fields()
}
