//! How `helm rollback` writes one object, and the command that runs it. Follows `performRollback` in helm/helm v3.21.4
//! and v4.2.4, pkg/action/rollback.go.

use serde_json::Value;

use super::metadata::{MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE};
use super::revision::Revision;
use super::{MANAGER, patch_between};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::deployers::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS, with_nulls_as_text};
use crate::deployers::release::ReleaseName;
use crate::model::entry::Operation;
use crate::model::object::Identity;
use crate::model::shell::quote;

/// kubectl's connection flags, and Helm's names for them.
const FLAGS: [(&str, &str); 8] = [
    ("context", "kube-context"),
    ("server", "kube-apiserver"),
    ("tls-server-name", "kube-tls-server-name"),
    ("certificate-authority", "kube-ca-file"),
    ("insecure-skip-tls-verify", "kube-insecure-skip-tls-verify"),
    ("as", "kube-as-user"),
    ("as-group", "kube-as-group"),
    ("token", "kube-token"),
];

/// A rollback of a release to `target`. Helm patches from the `newest` revision, even if that has failed.
pub struct Rollback<'a> {
    pub release: &'a ReleaseName,
    pub newest: &'a Revision,
    pub target: &'a Revision,
}

impl Rollback<'_> {
    /// Plays the write to an object that exists and that the target declares as `manifest`.
    pub fn write(&self, id: &Identity, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let mut marks = AddedMetadata::default();
        marks.add(LABELS, MANAGED_BY, "Helm");
        marks.add(ANNOTATIONS, RELEASE_NAME, &self.release.name);
        marks.add(ANNOTATIONS, RELEASE_NAMESPACE, &self.target.namespace);
        let request = &marks.put_on(with_nulls_as_text(manifest.clone()));

        // The method is that of the revision that it goes back to.
        if self.target.is_server_side {
            simulation.take_over(MANAGER, OtherVersions::Dropped, |owner| owner.is(MANAGER, Operation::Update));
            return simulation.apply(ApplyRequest { manifest: request, manager: MANAGER, force: Force::Never });
        }
        patch_between(self.newest.manifest_of(id).unwrap_or(manifest).clone(), request, MANAGER, simulation)
    }

    /// Without connection flags. Helm looks for records in Secrets unless it is told otherwise.
    pub fn command(&self) -> String {
        let (name, namespace) = (quote(&self.release.name), quote(&self.release.namespace));
        format!("helm rollback {name} {} -n {namespace}", self.target.number)
    }

    /// What goes before the command.
    pub fn environment(&self) -> &'static str {
        if self.newest.record.is_core("ConfigMap") { "HELM_DRIVER=configmap " } else { "" }
    }

    /// Helm's name for one of kubectl's connection flags, if it has one.
    pub fn flag_for(name: &str) -> Option<&'static str> {
        FLAGS.iter().find(|(kubectl_name, _)| *kubectl_name == name).map(|(_, own)| *own)
    }
}
