//! The next `helm upgrade --install` of a whole release. The rules follow helm/helm v4.2.4, pkg/action/upgrade.go and
//! install.go, and Helm 3 has the same.

use std::rc::Rc;

use super::metadata::{self, annotated_release, has_marks_of};
use super::release::StoredRelease;
use super::revision::CurrentRevisions;
use super::{CrdPolicy, Helm, is_installed_crd, is_tool};
use crate::deployers::release::next_deploy::{DeployInput, InputObject, NextDeploy, Refusal, with_detection_input};
use crate::deployers::release::{Release, ReleaseId};
use crate::deployers::{AnyDeployer, ClientOptions, Deployer, Method, ReleaseReader};
use crate::model::object::Identity;
use crate::store::ReadError;

const MAX_NAME_LENGTH: usize = 53;

impl NextDeploy for StoredRelease {
    fn deployer(&self, object: InputObject, options: &ClientOptions, reader: &dyn ReleaseReader) -> AnyDeployer {
        let mut helm = self.helm(object, options, reader);
        if helm.crd_policy.is_some() && self.is_new() {
            helm.crd_policy = Some(CrdPolicy::of_install(helm.info.method));
        }
        Rc::new(helm)
    }

    fn next_revision(&self) -> Option<u64> {
        self.revisions.as_ref().ok()?.newest().number.checked_add(1)
    }

    fn creates_namespace(&self) -> bool {
        false
    }

    fn dry_runs_first(&self) -> bool {
        false
    }

    fn refusals(&self, input: &DeployInput) -> Vec<Refusal> {
        let by_state = match &self.revisions {
            Ok(revisions) => unfinished(revisions),
            Err(_) => (self.is_new() && !is_valid_name(&self.id().name)).then_some(Refusal::InvalidName),
        };
        by_state.into_iter().chain(self.refusals_of_manifests(input, self.is_new())).collect()
    }
}

impl StoredRelease {
    /// Whether it is known to have no revision, so that its next deploy is an install.
    pub fn is_new(&self) -> bool {
        matches!(self.revisions, Err(ReadError::Absent))
    }

    /// Helm as it writes `object` for this release. An install is server-side, as Helm 4 makes it.
    pub(in crate::deployers) fn helm(
        &self,
        object: InputObject,
        options: &ClientOptions,
        reader: &dyn ReleaseReader,
    ) -> Helm {
        let method = options.method.or(self.is_new().then_some(Method::ServerSide));
        let options = ClientOptions { method, ..options.clone() };
        // The reader notes a read that fails against this object.
        let storage_namespace = self.helm_name().map(|name| name.namespace.as_str());
        let release = Some(Rc::new(Self::read(self.marked_name(), storage_namespace, reader)));

        let mut helm = with_detection_input(object.current(), reader, |input| Helm::of(release, &options, input));
        helm.crd_policy = is_from_crds_folder(&object).then_some(CrdPolicy::Skip);
        helm
    }

    /// The checks that the manifests decide. `sends_crds` is whether this deploy sends the files of `crds/`.
    pub(in crate::deployers) fn refusals_of_manifests(&self, input: &DeployInput, sends_crds: bool) -> Vec<Refusal> {
        let templates = || input.objects.iter().filter(|object| is_in_release_manifest(object));

        // Without its comment, a CRD may be from either folder.
        let is_sent_first =
            |crd: &InputObject| sends_crds && crd.manifest.chart_file.as_ref().is_none_or(|file| file.is_in_crds);
        let mut refusals = input.unknown_kinds(templates(), is_sent_first);

        if let Ok(revisions) = &self.revisions {
            let removed = revisions.base.manifests.ids.iter().filter(|id| !(input.is_served)(id));
            refusals.extend(removed.map(|id| Refusal::RemovedKind { id: id.clone(), revision: revisions.base.number }));
        }
        if !input.takes_ownership {
            refusals.extend(templates().filter_map(|object| self.not_owned(object)));
        }
        refusals
    }

    /// Follows `existingResourceConflict` in pkg/action/validate.go.
    fn not_owned(&self, object: &InputObject) -> Option<Refusal> {
        let (id, live, marked_name) = (&object.manifest.id, object.live?, self.marked_name());
        if !self.is_new_object(id) || has_marks_of(live, &marked_name) {
            return None;
        }
        let owner = annotated_release(live).filter(|owner| *owner != marked_name);
        Some(Refusal::NotOwned { id: id.clone(), owner: owner.map(ReleaseId::of_helm) })
    }

    /// False if that is not known. To `objectKey`, an object in another API version is a new one.
    fn is_new_object(&self, id: &Identity) -> bool {
        let Ok(revisions) = &self.revisions else { return self.is_new() };
        let (base, marked_name) = (&revisions.base, self.marked_name());

        let is_same = |old: &Identity| {
            let namespace = old.namespace.as_ref().unwrap_or(&marked_name.namespace);
            old.api_version == id.api_version && id.namespace.as_ref().is_none_or(|own| own == namespace)
        };
        base.is_whole() && !base.ids_declaring(id).any(is_same)
    }
}

/// Helm as it installs a file of `crds/`, which needs no release. `None` for any other manifest, or if `usual`, the
/// object's deployer otherwise, is not Helm.
pub fn crd_installer(
    usual: &dyn Deployer,
    object: InputObject,
    options: &ClientOptions,
    reader: &dyn ReleaseReader,
) -> Option<AnyDeployer> {
    if !is_tool(usual.tool()) || !is_from_crds_folder(&object) {
        return None;
    }
    let options = ClientOptions { method: options.method.or(Some(Method::ServerSide)), ..options.clone() };

    let mut helm = with_detection_input(object.current(), reader, |input| Helm::of(None, &options, input));
    helm.crd_policy = Some(CrdPolicy::of_install(helm.info.method));
    Some(Rc::new(helm))
}

/// Whether Helm counts the object as part of its release. Hooks and the files of `crds/` are not.
pub fn is_in_release_manifest(object: &InputObject) -> bool {
    !is_from_crds_folder(object) && metadata::hook(&object.manifest.body).is_none()
}

/// Where the manifest has lost its comment, the live object tells.
pub fn is_from_crds_folder(object: &InputObject) -> bool {
    match &object.manifest.chart_file {
        Some(file) => file.is_in_crds,
        None => object.live.is_some_and(is_installed_crd),
    }
}

/// Follows `prepareUpgrade`. With no deployed revision, an upgrade can start only from one that failed.
fn unfinished(revisions: &CurrentRevisions) -> Option<Refusal> {
    let newest = revisions.newest();
    let can_start = matches!(revisions.base.status.as_str(), "deployed" | "failed");
    let is_refused = newest.status.starts_with("pending") || !can_start;
    is_refused.then(|| Refusal::Unfinished { revision: newest.number, status: newest.status.clone() })
}

/// Follows `ValidateReleaseName` in pkg/chart/v2/util/validate_name.go.
fn is_valid_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let has_valid_characters = label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        has_valid_characters && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= MAX_NAME_LENGTH && name.split('.').all(is_label)
}
