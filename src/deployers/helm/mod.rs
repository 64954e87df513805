//! Helm, and the programs that embed it.
//!
//! What a release's records say about one object.

pub mod chart;
mod embedders;
mod record;
mod revision;
mod storage;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use self::embedders::is_embedder;
pub use self::record::read_chart;
use self::revision::CompressedValue;
pub use self::revision::{CurrentRevisions, FirstWrite, Revision};
pub use self::storage::Storage;
use super::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use super::flux::helm_release::{self, HelmController};
use super::hook::Hook;
use super::managers::{KnownManager, family};
pub use super::release::ReleaseName;
use super::release::{Inventory, KeepReason, Unit};
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, Evidence, IdleReason, Keeper, Method, NoRecord, Record, Tool,
    latest_deploying,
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
use crate::store::{ReadError, ReadResult};

const MANAGER: &str = "helm";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub static TOOL: Tool = Tool {
    name: "helm",
    title: "Helm",
    client: "helm",
    default_manager: MANAGER,
    patch_manager: Some(MANAGER),
    own_names: &[MANAGER],
    has_units: true,
    force_flag: Some("--force-conflicts"),
    recognise,
    assume,
};

/// Whether Helm keeps a release in this ConfigMap, with the Secrets of its manifest.
pub fn stores_release(id: &Identity, body: &Value) -> bool {
    id.is_core("ConfigMap")
        && (body["metadata"]["labels"]["owner"] == "helm" || id.name.starts_with("sh.helm.release."))
}

/// Whether Helm wrote this object as its own record of a release, and not from a manifest.
pub fn is_release_record(object: &Object) -> bool {
    let is_store = object.id.is_core("Secret") || object.id.is_core("ConfigMap");
    is_store && object.id.name.starts_with("sh.helm.release.")
}

/// Whether a manifest has the marks that charts give what they render.
pub fn is_rendered(manifest: &Object) -> bool {
    let has_label = ["app.kubernetes.io/managed-by", "heritage"].iter().any(|key| manifest.label(key) == Some("Helm"));
    has_label || manifest.label("helm.sh/chart").is_some() || Hook::of_helm(&manifest.body).is_some()
}

/// The release that a chart's usual labels name.
pub fn release_named_by(manifest: &Object) -> Option<ReleaseName> {
    let name = manifest.label("app.kubernetes.io/instance").or(manifest.label("release"))?;
    Some(ReleaseName { namespace: manifest.id.namespace.clone()?, name: name.into() })
}

pub struct Helm {
    pub manager: String,
    pub method: Method,
    pub unit: Option<Unit>,
    /// Where the release puts objects that name no namespace.
    pub namespace: Option<String>,
    pub records: Option<ReleaseRecords>,
    pub added_metadata: AddedMetadata,
    /// Programs that embed Helm write under their own names.
    pub embedders: Owners,
    pub controller: Option<HelmController>,
}

/// Controllers copy Helm's annotations to what they make, as from a Deployment to its ReplicaSets.
pub fn release_of(object: &Object) -> Option<ReleaseName> {
    let name = object.annotation(RELEASE_NAME)?.into();
    let namespace = object.annotation(RELEASE_NAMESPACE)?.into();

    let is_copy = !object.entries.is_empty() && object.entries.iter().all(|e| e.owner.class() == Class::Controller);
    (!is_copy).then_some(ReleaseName { namespace, name })
}

fn is_helm(owner: &Owner) -> bool {
    family(owner) == Some(TOOL.name)
}

pub fn latest_writer(object: &Object) -> Option<&Arc<Owner>> {
    latest_deploying(object, is_helm).map(|entry| &entry.owner)
}

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    let release = release_of(evidence.object);
    if release.is_none() && latest_writer(evidence.object).is_none() {
        return None;
    }
    helm_release::recognise(evidence).or_else(|| Some(Rc::new(Helm::new(&ClientOptions::default(), release, evidence))))
}

pub fn assume(client_options: &ClientOptions, evidence: &Evidence) -> AnyDeployer {
    let manager = client_options.manager.clone().or(Some(MANAGER.into()));
    let client_options = ClientOptions { manager, method: client_options.method.or(Some(Method::ServerSide)) };
    Rc::new(Helm::new(&client_options, release_of(evidence.object), evidence))
}

impl Helm {
    /// `stored` is the release's name, with the namespace that has its records.
    pub fn new(client_options: &ClientOptions, stored: Option<ReleaseName>, evidence: &Evidence) -> Self {
        let object = evidence.object;
        let records = stored.map(|name| ReleaseRecords::read(name, evidence));
        let (known, read) = (latest_writer(object), records.as_ref().and_then(|one| one.release.as_deref().ok()));

        let mut embedders = object.owners_of(&Path::of(&["metadata", ANNOTATIONS, RELEASE_NAME]));
        embedders.retain(|owner| is_embedder(owner, known.map(Arc::as_ref), read));
        let latest = known.or(embedders.last()).cloned();

        let last_method = match records.as_ref().and_then(ReleaseRecords::is_server_side) {
            Some(true) => Method::ServerSide,
            Some(false) => Method::ClientSide,
            None => latest.as_deref().map_or(Method::ClientSide, Method::shown_by),
        };

        let mut added_metadata = AddedMetadata::default();
        added_metadata.add(LABELS, "app.kubernetes.io/managed-by", "Helm");
        added_metadata.copy(ANNOTATIONS, RELEASE_NAME, object);
        added_metadata.copy(ANNOTATIONS, RELEASE_NAMESPACE, object);

        let release = release_of(object);
        Self {
            manager: client_options
                .manager
                .as_deref()
                .or(latest.as_ref().map(|one| &*one.manager))
                .unwrap_or(MANAGER)
                .into(),
            method: client_options.method.unwrap_or(last_method),
            namespace: release.as_ref().map(|release| release.namespace.clone()),
            unit: release.map(Unit::of_release),
            records,
            added_metadata,
            embedders,
            controller: None,
        }
    }

    /// Helm merges its own Update entry only when it leaves client-side apply.
    fn apply(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        if self.records.as_ref().and_then(ReleaseRecords::is_server_side) != Some(true) {
            simulation.take_over(&self.manager, OtherVersions::Dropped, |one| one.is(&self.manager, Operation::Update));
        }
        let force = if self.forces() { Force::Always } else { Force::Never };
        simulation.apply(ApplyRequest { manifest, manager: &self.manager, force })
    }

    fn patch(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let (live, ty) = (simulation.state(), simulation.ty());
        let mut original = self.old_manifest(manifest, live, ty);
        let namespace = manifest["metadata"].get("namespace").cloned();
        edit::put(&mut original, &Path::of(&["metadata", "namespace"]), namespace);

        let patch = if is_compiled_in(&live.id) {
            ClientPatch::three_way(PatchKind::Strategic, &original, manifest, &live.body, ty)?
        } else {
            ClientPatch::two_way_merge(&original, manifest)
        };
        simulation.patch(&patch, &self.manager, Validation::Lenient)
    }

    /// Helm adopts an object as if the new manifest were the old one. For a record that was not read, what Helm
    /// owns stands in.
    fn old_manifest(&self, manifest: &Value, live: &Object, ty: Type) -> Value {
        match self.record() {
            Some(Ok(record)) => Value::clone(&record.manifest),
            _ if self.has_let_go() => manifest.clone(),
            _ => typed::extract(&live.body, &fields_of(live.entries_where(|owner| self.wrote(owner))), ty),
        }
    }
}

/// Helm has the Go types of every built-in kind but the aggregator's.
fn is_compiled_in(id: &Identity) -> bool {
    Type::built_in(&id.api_version, &id.kind).is_native() && id.kind != "APIService"
}

/// `namespace` is where the release puts objects that name none.
pub fn release_inventory(release: &CurrentRevisions, namespace: &str) -> ReadResult<Inventory> {
    match &release.base.manifests.unreadable {
        Some(problem) => Err(ReadError::Failed(problem.clone())),
        None => Ok(Inventory {
            ids: release.base.manifests.ids.clone(),
            namespace: Some(namespace.into()),
            prunes: true,
            spares,
        }),
    }
}

fn spares(live: &Object, _: &Unit) -> Option<KeepReason> {
    let is_kept = live.annotation("helm.sh/resource-policy") == Some("keep");
    is_kept.then_some(KeepReason::Switch("helm.sh/resource-policy: keep"))
}

impl Deployer for Helm {
    fn tool(&self) -> &'static Tool {
        if self.controller.is_some() { &helm_release::TOOL } else { &TOOL }
    }

    fn method(&self) -> Method {
        self.method
    }

    fn manager(&self) -> &str {
        &self.manager
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.subresource.is_none() && (is_helm(owner) || self.embedders.iter().any(|one| one.is_same_tool(owner)))
    }

    fn forces(&self) -> bool {
        self.controller.is_some()
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        Some(self.records.as_ref()?.record.as_ref())
    }

    fn attempt(&self) -> Option<&Value> {
        self.records.as_ref()?.attempt.as_ref()
    }

    fn failed_manifests(&self) -> &[Value] {
        self.records.as_ref().map_or(&[], |records| &records.failed)
    }

    fn unit(&self) -> Option<&Unit> {
        self.unit.as_ref()
    }

    fn resource(&self) -> Option<&Object> {
        self.controller.as_ref()?.helm_release.as_deref().ok()
    }

    fn release(&self) -> Option<&ReleaseName> {
        Some(&self.records.as_ref()?.name)
    }

    fn inventory(&self) -> Option<ReadResult<Inventory>> {
        let release = self.records.as_ref()?.release.clone();
        Some(release.and_then(|release| release_inventory(&release, self.namespace.as_deref().unwrap_or_default())))
    }

    fn has_let_go(&self) -> bool {
        matches!(
            self.record(),
            None | Some(Err(NoRecord::NotInRelease { .. } | NoRecord::Release { miss: ReadError::Absent, .. }))
        )
    }

    fn idle_reason(&self, _: &Value, live: Option<&Object>) -> Option<IdleReason> {
        self.controller.as_ref()?.idle_reason(live)
    }

    fn hook(&self, manifest: &Value) -> Option<Hook> {
        Hook::of_helm(manifest)
    }

    fn caveats(&self, manifest: &Value, live: Option<&Object>) -> Vec<Caveat> {
        let Some(live) = live.filter(|_| self.hook(manifest).is_none()) else { return Vec::new() };
        let Some(records) = &self.records else { return vec![Caveat::HelmAdoption] };

        let is_guessing = self.method == Method::ClientSide && records.record.is_err() && !self.has_let_go();
        let guess = is_guessing.then(|| Caveat::OldManifestUnknown { decides_all: !is_compiled_in(&live.id) });
        guess.into_iter().chain(records.unfinished()).collect()
    }

    fn request(&self, manifest: Value) -> Value {
        if self.hook(&manifest).is_some() { manifest } else { self.added_metadata.put_on(manifest) }
    }

    fn deploy(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        match self.method {
            Method::ServerSide => self.apply(manifest, simulation),
            Method::ClientSide | Method::Replace => self.patch(manifest, simulation),
        }
    }

    fn restore(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        match self.controller.as_ref().filter(|controller| controller.corrects_drift(simulation.state())) {
            Some(controller) => controller.correct(manifest, simulation),
            None => self.deploy(manifest, simulation),
        }
    }
}

pub struct ReleaseRecords {
    /// With the namespace that has the records.
    pub name: ReleaseName,
    pub release: ReadResult<Arc<CurrentRevisions>>,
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
        let failed = release
            .iter()
            .flat_map(|release| &release.failed)
            .filter_map(|one| one.manifest_of(id)?.decompress())
            .collect();
        Self {
            attempt: attempted.and_then(|revision| revision.manifest_of(id)?.decompress()),
            failed,
            name,
            release,
            record,
        }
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

fn record_in(revision: &Revision<CompressedValue>, name: &ReleaseName, id: &Identity) -> Option<Record> {
    let keeper = Keeper::Helm { release: name.name.clone(), revision: revision.number };
    Some(Record { keeper, manifest: revision.manifest_of(id)?.decompress()?.into() })
}

fn missing_from(revision: &Revision<CompressedValue>, name: &ReleaseName) -> NoRecord {
    let name = name.name.clone();
    match &revision.manifests.unreadable {
        Some(problem) => NoRecord::Unreadable { name, cause: problem.message.clone() },
        None => NoRecord::NotInRelease { name, revision: revision.number },
    }
}
