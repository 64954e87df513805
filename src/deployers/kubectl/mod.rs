//! `kubectl apply`.

pub mod kustomize;
pub mod last_applied;

use std::rc::Rc;

use serde_json::Value;

use self::last_applied::{KUBECTL, LastApplied};
use super::managers::{CLIENT_SIDE, KnownManager, family, keeps_annotation};
use super::{AnyDeployer, ClientOptions, Deployer, Evidence, Keeper, Method, NoRecord, Record, Tool, latest_deploying};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::model::entry::{Class, Operation, Owner, Owners};
use crate::model::object::{LAST_APPLIED, LAST_APPLIED_PATH, Object, map_at, set_metadata};
use crate::model::patch::Validation;
use crate::model::path::Path;

/// The name under which `kubectl patch` writes.
pub const PATCHER: &str = "kubectl-patch";
pub const SERVER_SIDE: &str = "kubectl";
const ANNOTATION_KEEPER: &str = "kubectl-last-applied";

pub const PROGRAM: &str = "kubectl";
/// Its command that builds a kustomization.
pub const KUSTOMIZE: &str = "kustomize";

pub static TOOL: Tool = Tool {
    name: "kubectl",
    title: "kubectl",
    client: "kubectl",
    default_manager: SERVER_SIDE,
    patch_manager: Some(CLIENT_SIDE),
    own_names: &[SERVER_SIDE, CLIENT_SIDE],
    has_units: false,
    force_flag: Some("--force-conflicts"),
    recognise,
    assume: |client_options, _| Rc::new(Kubectl::wished(client_options)),
};

/// Whether a manager of this name is known never to apply server-side.
pub fn never_applies(manager: &str) -> bool {
    manager == CLIENT_SIDE || Owner::new(manager, Operation::Apply, "").class() == Class::Manual
}

/// The server excuses some conflicts for kubectl's name, whichever program uses it.
pub fn unforced<'a>(manifest: &'a Value, manager: &'a str) -> ApplyRequest<'a> {
    let force = if manager == SERVER_SIDE { Force::LastApplied } else { Force::Never };
    ApplyRequest { manifest, manager, force }
}

pub struct Kubectl {
    manager: String,
    method: Method,
    record: Option<Record>,
    /// Those who wrote the annotation, whatever they are called.
    writers: Owners,
}

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    let last_applied = evidence.last_applied.filter(|last_applied| last_applied.is_sound())?;
    Some(Rc::new(Kubectl::behind(last_applied, evidence.object)))
}

impl Kubectl {
    fn new(manager: &str, method: Method) -> Self {
        Self { manager: manager.into(), method, record: None, writers: Vec::new() }
    }

    pub fn wished(client_options: &ClientOptions) -> Self {
        Self::new(TOOL.manager_for(client_options), client_options.method.unwrap_or(Method::ServerSide))
    }

    /// kubectl as one of its entries shows it, if that is one.
    pub fn shown_by(owner: &Owner) -> Option<Self> {
        (family(owner) == Some(KUBECTL)).then(|| Self::new(&owner.manager, Method::shown_by(owner)))
    }

    /// Whoever applied this annotation.
    pub fn behind(last_applied: &LastApplied, object: &Object) -> Self {
        let record = Record { keeper: Keeper::LastApplied, manifest: last_applied.manifest.clone() };
        let writers = last_applied.writers.clone();
        let mut kubectl = Self { record: Some(record), writers, ..Self::new(CLIENT_SIDE, Method::ClientSide) };

        let latest = latest_deploying(object, |owner| kubectl.wrote(owner)).map(|entry| &entry.owner);
        let renamed = || last_applied.writers.iter().find(|writer| writer.class() == Class::Unknown);
        if let Some(owner) = latest.or_else(renamed) {
            kubectl.manager = owner.manager.clone();
            kubectl.method = Method::shown_by(owner);
        }
        kubectl
    }
}

impl Deployer for Kubectl {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        self.method
    }

    fn manager(&self) -> &str {
        &self.manager
    }

    fn wrote(&self, owner: &Owner) -> bool {
        let is_writer = self.writers.iter().any(|writer| writer.is_same_tool(owner));
        keeps_annotation(owner) || (owner.subresource.is_none() && (is_writer || family(owner) == Some(KUBECTL)))
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        self.record.as_ref().map(Ok)
    }

    fn creation(&self, request: Value) -> Value {
        creation(request, self.method)
    }

    fn deploy(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        match self.method {
            Method::ServerSide => apply_server_side(unforced(manifest, &self.manager), simulation),
            Method::ClientSide | Method::Replace => apply_client_side(manifest, &self.manager, simulation),
        }
    }
}

/// After its apply, kubectl takes over whatever was client-side applied and applies again. It only warns if that fails.
pub fn apply_server_side(request: ApplyRequest, simulation: &mut Simulation) -> Result<(), SimulationError> {
    simulation.apply(request)?;

    // To kubectl, whoever updated the annotation is a client-side applier.
    let annotation = Path::of(&LAST_APPLIED_PATH);
    let mut client_side = simulation.state().owners_of(&annotation);
    client_side.retain(|owner| !owner.applies());
    if client_side.is_empty() {
        return Ok(());
    }

    simulation.follow_up(|simulation| {
        if request.manager == SERVER_SIDE {
            simulation.share(ANNOTATION_KEEPER, &annotation);
        }
        let is_client_side = |owner: &Owner| client_side.iter().any(|one| owner.is(&one.manager, Operation::Update));
        simulation.take_over(request.manager, OtherVersions::Dropped, is_client_side);
        simulation.apply(request)
    })
}

pub fn apply_client_side(manifest: &Value, manager: &str, simulation: &mut Simulation) -> Result<(), SimulationError> {
    let (live, ty) = (simulation.state(), simulation.ty());
    let original = live.last_applied().unwrap_or_default();
    let modified = with_last_applied(manifest, &original, live.annotation(LAST_APPLIED));

    let patch = ClientPatch::three_way(PatchKind::for_type(ty), &original, &modified, &live.body, ty)?;
    simulation.patch(&patch, manager, Validation::Strict)
}

/// A client-side apply creates the object with its annotation, which a large manifest does not fit into.
pub fn creation(manifest: Value, method: Method) -> Value {
    if method == Method::ClientSide { with_last_applied(&manifest, &Value::Null, None) } else { manifest }
}

/// The manifest with a copy of itself in its annotation. An unchanged copy keeps its spelling, and so needs no patch.
fn with_last_applied(manifest: &Value, original: &Value, annotation: Option<&str>) -> Value {
    let mut modified = manifest.clone();
    if let Some(metadata) = modified.get_mut("metadata").and_then(Value::as_object_mut) {
        map_at(metadata, "annotations", |annotations| _ = annotations.remove(LAST_APPLIED));
    }

    let unchanged = annotation.filter(|_| modified == *original);
    let copy = unchanged.map_or_else(|| format!("{modified}\n"), String::from);
    set_metadata(&mut modified, "annotations", LAST_APPLIED, &copy);
    modified
}
