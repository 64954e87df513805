//! Helm 3 and 4, and the programs that embed it. This file has how an upgrade writes one object.
//!
//! `storage` finds a release's records, `record` decodes one into a `Revision`, and `release` takes an object's
//! manifest from the current revisions. `upgrade` has what concerns the next deploy as a whole. `chart` finds the values
//! key behind a field.

pub mod chart;
mod failure;
mod metadata;
mod record;
mod release;
mod revision;
mod rollback;
mod storage;
mod upgrade;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

pub(super) use self::metadata::{HOOK, INSTALL_EVENTS, UPGRADE_EVENTS};
use self::metadata::{MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, release_of};
pub use self::metadata::{
    annotated_release, is_hook, is_record_name, is_release_record, outlives_release, release_label, release_named_by,
    stores_release,
};
pub(super) use self::release::StoredRelease;
pub use self::revision::{CurrentRevisions, FirstWrite, HelmAction, Revision};
pub use self::rollback::Rollback;
pub use self::storage::Storage;
pub use self::upgrade::{crd_installer, is_from_crds_folder, is_in_release_manifest};
use super::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS, with_nulls_as_text};
use super::kubectl::is_kubectl;
use super::managers::{KnownManager, family, updater};
use super::release::Release;
pub use super::release::ReleaseName;
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionInput, EmbeddedTool, IdleReason, Method,
    NoStoredManifest, OnRepeat, StoredManifest, TOOLS, Tool, latest_deploying,
};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::apply::typed;
use crate::model::edit;
use crate::model::entry::{Class, Operation, Owner, Owners, fields_of};
use crate::model::object::{Identity, Object};
use crate::model::patch::Validation;
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::store::ReadError;

pub const MANAGER: &str = "helm";

/// The end of a revision may be known only by the client's clock.
const MAX_SKEW_SECONDS: i64 = 1;

pub static TOOL: Tool = Tool {
    name: "helm",
    title: "Helm",
    client: "helm",
    default_manager: MANAGER,
    patch_manager: Some(MANAGER),
    own_names: &[MANAGER],
    has_releases: true,
    release_kinds: &[&release::RELEASE_KIND],
    forces: false,
    force_flag: Some("--force-conflicts"),
    always_applies: true,
    library: None,
    precedence: 1,
    recognise,
    assume,
    has_rendered: metadata::is_rendered,
    hook: metadata::hook,
    write_order: super::write_order::of_helm,
};

pub(super) struct Helm {
    pub info: DeployerInfo,
    pub added_metadata: AddedMetadata,
    /// `None` if the object's annotations name no release.
    pub release: Option<Rc<StoredRelease>>,
    /// Programs that embed Helm write under their own names.
    embedders: Owners,
    /// `Some` for an object from a chart's `crds/` folder, which is no part of the release.
    pub crd_policy: Option<CrdPolicy>,
}

/// What a deploy does with the files of `crds/`. See `installCRDs` in helm/helm v4.2.4, pkg/action/install.go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CrdPolicy {
    /// An upgrade.
    Skip,
    /// A client-side install, which leaves those that exist.
    Create,
    /// A server-side install.
    Apply,
}

impl CrdPolicy {
    fn of_install(method: Method) -> Self {
        if method == Method::ServerSide { Self::Apply } else { Self::Create }
    }
}

fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    if release_name(input).is_none() && latest_writer(input.object).is_none() {
        return None;
    }

    let embedding_tool = TOOLS.iter().find_map(|tool| match tool.library? {
        EmbeddedTool::Helm(recognise) => recognise(input),
        EmbeddedTool::Kubectl => None,
    });
    embedding_tool.or_else(|| Some(Rc::new(Helm::new(&ClientOptions::default(), None, input))))
}

fn assume(options: &ClientOptions, input: &DetectionInput) -> AnyDeployer {
    let manager = options.manager.clone().or(Some(MANAGER.into()));
    let method = options.method.or(Some(Method::ServerSide));
    Rc::new(Helm::new(&ClientOptions { manager, method }, None, input))
}

/// The release that the object's annotations name, unless only other releases are known to list it.
fn release_name(input: &DetectionInput) -> Option<ReleaseName> {
    let listings = input.reader.listings(&input.object.id);
    let mut listing: Vec<_> = listings.into_iter().filter_map(|listing| listing.helm_name).collect();

    let is_listed = |named: &ReleaseName| listing.is_empty() || listing.iter().any(|one| one.name == named.name);
    release_of(input.object).filter(is_listed).or_else(|| listing.pop())
}

impl Helm {
    /// `storage_namespace` is where the release's records are, if not in its own namespace.
    pub fn new(options: &ClientOptions, storage_namespace: Option<&str>, input: &DetectionInput) -> Self {
        let release = release_name(input).map(|name| StoredRelease::read(name, storage_namespace, input.reader));
        Self::of(release.map(Rc::new), options, input)
    }

    /// Helm as it writes the object for `release`, whichever release the object is in now.
    fn of(release: Option<Rc<StoredRelease>>, options: &ClientOptions, input: &DetectionInput) -> Self {
        let object = input.object;
        let revisions = release.as_ref().and_then(|release| release.revisions.as_deref().ok());

        let known_writer = latest_writer(object);
        let mut embedders = object.owners_of(&Path::of(&["metadata", ANNOTATIONS, RELEASE_NAME]));
        embedders.retain(|owner| is_embedder(owner, known_writer.map(Arc::as_ref), revisions));
        let last_writer = known_writer.or(embedders.last());

        let last_manager = last_writer.map_or(MANAGER, |owner| &owner.manager);
        let last_method = match release.as_ref().and_then(|release| release.is_server_side()) {
            Some(true) => Method::ServerSide,
            Some(false) => Method::ClientSide,
            None => last_writer.map_or(Method::ClientSide, |owner| Method::of_entry(owner)),
        };

        let mut added_metadata = AddedMetadata::default();
        added_metadata.add(LABELS, MANAGED_BY, "Helm");
        added_metadata.copy(ANNOTATIONS, RELEASE_NAME, object);
        added_metadata.copy(ANNOTATIONS, RELEASE_NAMESPACE, object);
        if let Some(ReleaseName { namespace, name }) = release.as_ref().map(|release| release.marked_name()) {
            added_metadata.add(ANNOTATIONS, RELEASE_NAME, &name);
            added_metadata.add(ANNOTATIONS, RELEASE_NAMESPACE, &namespace);
        }

        let stored = release.as_ref().map(|release| release.manifests_of(&object.id));
        let no_longer_deploys = stored.as_ref().is_none_or(|stored| is_known_absent(&stored.deployed));
        let info = DeployerInfo {
            tool: &TOOL,
            method: options.method.unwrap_or(last_method),
            manager: options.manager.as_deref().unwrap_or(last_manager).into(),
            stored,
            release: release.clone().map(|release| release as Rc<dyn Release>),
            no_longer_deploys,
        };
        let crd_policy = is_installed_crd(object).then_some(CrdPolicy::Skip);
        Self { info, added_metadata, release, embedders, crd_policy }
    }

    fn apply(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let manager = &self.info.manager;
        if self.crd_policy.is_none() && self.release.as_ref().is_none_or(|release| release.merges_own_entries()) {
            simulation.take_over(manager, OtherVersions::Dropped, |owner| owner.is(manager, Operation::Update));
        }
        let force = if self.info.tool.forces { Force::Always } else { Force::Never };
        simulation.apply(ApplyRequest { manifest, manager, force })
    }

    fn patch(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let original = self.old_manifest(manifest, simulation.state(), simulation.ty());
        patch_between(original, manifest, &self.info.manager, simulation)
    }

    fn old_manifest(&self, manifest: &Value, live: &Object, ty: Type) -> Value {
        if self.info.no_longer_deploys || self.release.as_ref().is_some_and(|release| release.base_lacks(&live.id)) {
            // Helm adopts an object as if the new manifest were the old one, even one that a failed upgrade created.
            manifest.clone()
        } else if let Some(stored) = self.stored_manifest() {
            Value::clone(&stored.manifest)
        } else {
            // The record was not read, so the fields that Helm owns stand in for it.
            typed::extract(&live.body, &fields_of(live.entries_where(|owner| self.wrote(owner))), ty)
        }
    }

    fn stored_manifest(&self) -> Option<&StoredManifest> {
        self.info.stored.as_ref()?.deployed.as_ref().ok()
    }
}

impl Deployer for Helm {
    fn info(&self) -> &DeployerInfo {
        &self.info
    }

    fn wrote(&self, owner: &Owner) -> bool {
        let is_embedder = || self.embedders.iter().any(|embedder| embedder.is_same_tool(owner));
        owner.subresource.is_none() && (is_helm(owner) || is_embedder())
    }

    fn takes_over(&self, _: &Owner) -> bool {
        false
    }

    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn request(&self, manifest: Value) -> Value {
        let is_in_release = self.crd_policy.is_none() && metadata::hook(&manifest).is_none();
        if is_in_release { self.added_metadata.put_on(with_nulls_as_text(manifest)) } else { manifest }
    }

    fn creation(&self, request: Value) -> Value {
        request
    }

    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        match self.info.method {
            Method::ServerSide => self.apply(request, simulation),
            Method::ClientSide | Method::Replace => self.patch(request, simulation),
        }
    }

    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.deploy(request, simulation)
    }

    fn idle_reason(&self, _: &Value, live: Option<&Object>) -> Option<IdleReason> {
        let is_left = match self.crd_policy? {
            CrdPolicy::Skip => true,
            CrdPolicy::Create => live.is_some(),
            CrdPolicy::Apply => false,
        };
        is_left.then_some(IdleReason::InCrdsFolder)
    }

    fn caveats(&self, manifest: &Value, live: Option<&Object>) -> Vec<Caveat> {
        let is_in_release = self.crd_policy.is_none() && metadata::hook(manifest).is_none();
        let Some(live) = live.filter(|_| is_in_release) else { return Vec::new() };
        let Some(release) = &self.release else { return vec![Caveat::HelmAdoption] };

        let mut caveats = Vec::new();
        let is_unread = release.revisions.is_err() && !release.is_new();
        if is_unread && annotated_release(live) != Some(release.marked_name()) {
            caveats.push(Caveat::HelmAdoption);
        }
        let lacks_old_manifest = self.stored_manifest().is_none() && !self.info.no_longer_deploys;
        if self.info.method == Method::ClientSide && lacks_old_manifest {
            caveats.push(Caveat::OldManifestUnknown { decides_all: !is_compiled_in(&live.id) });
        }
        caveats.extend(release.unfinished());
        caveats
    }

    /// A client-side deploy creates the first copy of a new object. Only an upgrade by Helm 4 gets past the second.
    fn on_repeat(&self, live: Option<&Object>) -> OnRepeat {
        let is_created = live.is_none() && self.info.method != Method::ServerSide && self.crd_policy.is_none();
        let is_helm_4_upgrade = self.release.as_ref().is_some_and(|release| release.is_of_helm_4());
        if is_created && !is_helm_4_upgrade { OnRepeat::Fails } else { OnRepeat::SendsEach }
    }
}

/// A kind that Helm was compiled with gets a three-way strategic patch, and any other a two-way merge patch. See
/// helm/helm v3.21.4, pkg/kube/client.go.
fn patch_between(
    mut original: Value,
    manifest: &Value,
    manager: &str,
    simulation: &mut Simulation,
) -> Result<(), SimulationError> {
    let (live, ty) = (simulation.state(), simulation.ty());
    let namespace = manifest["metadata"].get("namespace").cloned();
    edit::put(&mut original, &Path::of(&["metadata", "namespace"]), namespace);

    let patch = if is_compiled_in(&live.id) {
        ClientPatch::three_way(PatchKind::Strategic, &original, manifest, &live.body, ty)?
    } else {
        ClientPatch::two_way_merge(&original, manifest)
    };
    simulation.patch(&patch, manager, Validation::Lenient)
}

pub fn is_tool(tool: &Tool) -> bool {
    std::ptr::eq(tool, &TOOL)
}

/// Whether a manager of this name is Helm, or is known to embed it.
pub fn writes_releases(manager: &str) -> bool {
    is_helm(&updater(manager))
}

/// The latest entry under a name that is known to be Helm's.
pub(super) fn latest_writer(object: &Object) -> Option<&Arc<Owner>> {
    latest_deploying(object, is_helm).map(|entry| &entry.owner)
}

/// Whether Helm created this live object from a chart's `crds/` folder.
fn is_installed_crd(live: &Object) -> bool {
    metadata::is_unmarked_crd(live) && latest_writer(live).is_some()
}

fn is_helm(owner: &Owner) -> bool {
    family(owner) == Some(TOOL.name)
}

/// Tells a program that embeds Helm from one that only copied Helm's annotations, as a backup tool does when it
/// restores. Both own the annotation under a name of their own, but only the first wrote it during a revision.
fn is_embedder(owner: &Owner, known_writer: Option<&Owner>, revisions: Option<&CurrentRevisions>) -> bool {
    if matches!(owner.class(), Class::Manual | Class::Controller) || is_kubectl(owner) {
        return false;
    }
    // An apply that changed nothing has no time.
    let Some(time) = owner.time else { return known_writer.is_none() };
    if known_writer.is_some_and(|known| known.time.is_none_or(|known_time| known_time >= time)) {
        return false;
    }
    let Some(CurrentRevisions { base, attempt, .. }) = revisions else { return true };

    let written = time.as_second();
    let is_before = |end: Option<i64>| end.is_none_or(|end| written <= end.saturating_add(MAX_SKEW_SECONDS));
    let is_during =
        |attempt: &Revision<_>| attempt.record_created <= Some(written) && is_before(attempt.record_updated);
    is_before(base.record_updated) || attempt.as_ref().is_some_and(is_during)
}

/// Whether it is certain that the release does not have the object.
fn is_known_absent(stored: &Result<StoredManifest, NoStoredManifest>) -> bool {
    matches!(
        stored,
        Err(NoStoredManifest::NotInRelease { .. } | NoStoredManifest::Release { error: ReadError::Absent, .. })
    )
}

/// Helm has the Go types of every built-in kind but the aggregator's.
fn is_compiled_in(id: &Identity) -> bool {
    Type::built_in(&id.api_version, &id.kind).is_native() && id.kind != "APIService"
}
