//! Helm, and the programs that embed it.

pub mod controller;
mod embedders;
mod records;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use self::controller::HelmController;
use self::embedders::is_embedder;
use self::records::ReleaseRecords;
use super::catalogue::{Catalogued, family};
use super::deployer::{AnyDeployer, Deployer, Method, Record, Tool, Wish};
use super::evidence::{Evidence, latest_deploying};
use super::hook::Hook;
use super::remarks::{Caveat, Idleness, NoRecord};
use super::stamps::{ANNOTATIONS, LABELS, Stamps};
use super::unit::{Inventory, Reprieve, Unit};
use crate::apply::rehearsal::{Halt, OtherVersions, Rehearsal};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::three_way::{ClientPatch, PatchKind};
use crate::apply::typed;
use crate::model::edit;
use crate::model::entry::{Class, Operation, Owner, Owners, fields_of};
use crate::model::object::{Identity, Object};
use crate::model::patch::Validation;
use crate::model::path::Path;
use crate::model::reading::{Miss, Reading};
use crate::model::release::{Release, ReleaseName};
use crate::model::schema::Type;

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

struct Helm {
    manager: String,
    method: Method,
    unit: Option<Unit>,
    /// Where the release puts objects that name no namespace.
    namespace: Option<String>,
    records: Option<ReleaseRecords>,
    stamps: Stamps,
    /// Programs that embed Helm write under their own names.
    embedders: Owners,
    controller: Option<HelmController>,
}

/// Controllers copy Helm's annotations to what they make, as from a Deployment to its ReplicaSets.
fn release_of(object: &Object) -> Option<ReleaseName> {
    let name = object.annotation(RELEASE_NAME)?.into();
    let namespace = object.annotation(RELEASE_NAMESPACE)?.into();

    let is_copy = !object.entries.is_empty() && object.entries.iter().all(|e| e.owner.class() == Class::Controller);
    (!is_copy).then_some(ReleaseName { namespace, name })
}

fn is_helm(owner: &Owner) -> bool {
    family(owner) == Some(TOOL.name)
}

fn latest_writer(object: &Object) -> Option<&Arc<Owner>> {
    latest_deploying(object, is_helm).map(|entry| &entry.owner)
}

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    let release = release_of(evidence.object);
    if release.is_none() && latest_writer(evidence.object).is_none() {
        return None;
    }
    controller::recognise(evidence).or_else(|| Some(Rc::new(Helm::new(&Wish::default(), release, evidence))))
}

fn assume(wish: &Wish, evidence: &Evidence) -> AnyDeployer {
    let manager = wish.manager.clone().or(Some(MANAGER.into()));
    let wish = Wish { manager, method: wish.method.or(Some(Method::ServerSide)) };
    Rc::new(Helm::new(&wish, release_of(evidence.object), evidence))
}

impl Helm {
    /// `stored` is the release's name, with the namespace that has its records.
    fn new(wish: &Wish, stored: Option<ReleaseName>, evidence: &Evidence) -> Self {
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

        let mut stamps = Stamps::default();
        stamps.add(LABELS, "app.kubernetes.io/managed-by", "Helm");
        stamps.copy(ANNOTATIONS, RELEASE_NAME, object);
        stamps.copy(ANNOTATIONS, RELEASE_NAMESPACE, object);

        let release = release_of(object);
        Self {
            manager: wish.manager.as_deref().or(latest.as_ref().map(|one| &*one.manager)).unwrap_or(MANAGER).into(),
            method: wish.method.unwrap_or(last_method),
            namespace: release.as_ref().map(|release| release.namespace.clone()),
            unit: release.map(Unit::of_release),
            records,
            stamps,
            embedders,
            controller: None,
        }
    }

    /// Helm merges its own Update entry only when it leaves client-side apply.
    fn apply(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        if self.records.as_ref().and_then(ReleaseRecords::is_server_side) != Some(true) {
            rehearsal.take_over(&self.manager, OtherVersions::Dropped, |one| one.is(&self.manager, Operation::Update));
        }
        let force = if self.forces() { Force::Always } else { Force::Never };
        rehearsal.apply(ApplyRequest { manifest, manager: &self.manager, force })
    }

    fn patch(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        let (live, ty) = (rehearsal.state(), rehearsal.ty());
        let mut original = self.old_manifest(manifest, live, ty);
        let namespace = manifest["metadata"].get("namespace").cloned();
        edit::put(&mut original, &Path::of(&["metadata", "namespace"]), namespace);

        let patch = if is_compiled_in(&live.id) {
            ClientPatch::three_way(PatchKind::Strategic, &original, manifest, &live.body, ty)?
        } else {
            ClientPatch::two_way_merge(&original, manifest)
        };
        rehearsal.patch(&patch, &self.manager, Validation::Lenient)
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
pub fn release_inventory(release: &Release, namespace: &str) -> Reading<Inventory> {
    match &release.base.unreadable {
        Some(problem) => Err(Miss::Failed(problem.clone())),
        None => {
            Ok(Inventory { ids: release.base.ids.clone(), namespace: Some(namespace.into()), prunes: true, spares })
        }
    }
}

fn spares(live: &Object, _: &Unit) -> Option<Reprieve> {
    let is_kept = live.annotation("helm.sh/resource-policy") == Some("keep");
    is_kept.then_some(Reprieve::Switch("helm.sh/resource-policy: keep"))
}

impl Deployer for Helm {
    fn tool(&self) -> &'static Tool {
        if self.controller.is_some() { &controller::TOOL } else { &TOOL }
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

    fn inventory(&self) -> Option<Reading<Inventory>> {
        let release = self.records.as_ref()?.release.clone();
        Some(release.and_then(|release| release_inventory(&release, self.namespace.as_deref().unwrap_or_default())))
    }

    fn has_let_go(&self) -> bool {
        matches!(
            self.record(),
            None | Some(Err(NoRecord::NotInRelease { .. } | NoRecord::Release { miss: Miss::Absent, .. }))
        )
    }

    fn idleness(&self, _: &Value, live: Option<&Object>) -> Option<Idleness> {
        self.controller.as_ref()?.idleness(live)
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
        if self.hook(&manifest).is_some() { manifest } else { self.stamps.put_on(manifest) }
    }

    fn deploy(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        match self.method {
            Method::ServerSide => self.apply(manifest, rehearsal),
            Method::ClientSide | Method::Replace => self.patch(manifest, rehearsal),
        }
    }

    fn restore(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        match self.controller.as_ref().filter(|controller| controller.corrects_drift(rehearsal.state())) {
            Some(controller) => controller.correct(manifest, rehearsal),
            None => self.deploy(manifest, rehearsal),
        }
    }
}
