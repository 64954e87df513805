//! `kubectl apply`, client-side and server-side. Argo CD applies with the same code.

pub mod generated;
pub mod kustomize;
pub mod last_applied;
pub mod overlay;
mod subcommands;

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::Value;

use self::last_applied::LastApplied;
pub(super) use self::subcommands::is_subcommand_of;
pub use self::subcommands::{
    PATCH_MANAGER, RESTARTED_AT, REVERT_MANAGER, UNDO_MANAGER, WriteScope, command_of, write_scope,
};
use super::managers::{KnownManager, family, keeps_annotation};
use super::stored_manifest::StoredManifests;
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionInput, IdleReason, Method, OnRepeat, Tool,
    latest_deploying,
};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::model::entry::{Class, Operation, Owner, Owners};
use crate::model::object::{LAST_APPLIED, LAST_APPLIED_PATH, Object, map_at, set_metadata};
use crate::model::patch::Validation;
use crate::model::path::Path;
use crate::model::shell::quote;

pub const PROGRAM: &str = "kubectl";
/// Its command that builds a kustomization.
pub const KUSTOMIZE: &str = "kustomize";

pub const SERVER_SIDE_MANAGER: &str = "kubectl";
pub(super) const CLIENT_SIDE_MANAGER: &str = "kubectl-client-side-apply";
/// It keeps the last-applied annotation alive after a move to server-side apply.
const LAST_APPLIED_MANAGER: &str = "kubectl-last-applied";

pub static TOOL: Tool = Tool {
    name: "kubectl",
    title: "kubectl",
    client: "kubectl",
    default_manager: SERVER_SIDE_MANAGER,
    patch_manager: Some(CLIENT_SIDE_MANAGER),
    own_names: &[SERVER_SIDE_MANAGER, CLIENT_SIDE_MANAGER],
    has_releases: false,
    release_kinds: &[],
    forces: false,
    force_flag: Some("--force-conflicts"),
    always_applies: true,
    library: None,
    precedence: 0,
    recognise,
    assume: |options, _| with_options(options),
    has_rendered: |_| false,
    hook: |_| None,
    write_order: super::write_order::as_given,
};

struct Kubectl {
    info: DeployerInfo,
    /// The owners of the last-applied annotation, whatever they are called.
    annotation_writers: Owners,
}

fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    let last_applied = input.last_applied.filter(|last_applied| last_applied.is_current())?;
    Some(of_annotation(last_applied, input.object))
}

/// kubectl as it applied this annotation.
pub(super) fn of_annotation(last_applied: &LastApplied, object: &Object) -> AnyDeployer {
    let mut kubectl = Kubectl::new(CLIENT_SIDE_MANAGER, Method::ClientSide);
    kubectl.info.stored = Some(StoredManifests::of_last_applied(&last_applied.manifest));
    kubectl.annotation_writers = last_applied.writers.clone();

    let latest = latest_deploying(object, |owner| kubectl.wrote(owner)).map(|entry| &entry.owner);
    let with_custom_name = || last_applied.writers.iter().find(|writer| writer.class() == Class::Unknown);
    if let Some(owner) = latest.or_else(with_custom_name) {
        kubectl.info.manager = owner.manager.clone();
        kubectl.info.method = Method::of_entry(owner);
    }
    Rc::new(kubectl)
}

/// kubectl as it left this entry. `None` if the entry is not from `kubectl apply`.
pub(super) fn of_entry(owner: &Owner) -> Option<AnyDeployer> {
    is_kubectl(owner).then(|| Rc::new(Kubectl::new(&owner.manager, Method::of_entry(owner))) as AnyDeployer)
}

pub(super) fn with_options(options: &ClientOptions) -> AnyDeployer {
    Rc::new(Kubectl::new(TOOL.manager_for(options), options.method.unwrap_or(Method::ServerSide)))
}

impl Kubectl {
    fn new(manager: &str, method: Method) -> Self {
        let manager = manager.into();
        let info = DeployerInfo { tool: &TOOL, method, manager, stored: None, release: None, no_longer_deploys: false };
        Self { info, annotation_writers: Vec::new() }
    }
}

impl Deployer for Kubectl {
    fn info(&self) -> &DeployerInfo {
        &self.info
    }

    fn wrote(&self, owner: &Owner) -> bool {
        let wrote_annotation = self.annotation_writers.iter().any(|writer| writer.is_same_tool(owner));
        keeps_annotation(owner) || (owner.subresource.is_none() && (wrote_annotation || is_kubectl(owner)))
    }

    fn takes_over(&self, _: &Owner) -> bool {
        false
    }

    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn request(&self, manifest: Value) -> Value {
        manifest
    }

    fn shared_request(&self, manifest: &Rc<Value>) -> Rc<Value> {
        manifest.clone()
    }

    fn creation(&self, request: Value) -> Value {
        creation(request, self.info.method)
    }

    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let manager = &self.info.manager;
        match self.info.method {
            Method::ServerSide => apply_server_side(unforced(request, manager), simulation),
            Method::ClientSide | Method::Replace => apply_client_side(request, manager, Validation::Strict, simulation),
        }
    }

    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.deploy(request, simulation)
    }

    fn idle_reason(&self, _: &Value, _: Option<&Object>) -> Option<IdleReason> {
        None
    }

    fn caveats(&self, _: &Value, _: Option<&Object>) -> Vec<Caveat> {
        Vec::new()
    }

    fn on_repeat(&self, _: Option<&Object>) -> OnRepeat {
        OnRepeat::SendsEach
    }
}

/// Whether an entry has one of the names that `kubectl apply` uses by itself.
pub(super) fn is_kubectl(owner: &Owner) -> bool {
    family(owner) == Some(TOOL.name)
}

/// Whether an entry is from `kubectl apply`, by either method.
pub fn is_apply(owner: &Owner) -> bool {
    is_kubectl(owner) && owner.deploys()
}

/// The command with which `deployer` applies, up to its files. `None` if it is not kubectl.
pub fn apply_command(deployer: &dyn Deployer) -> Option<String> {
    let options = ClientOptions { manager: None, method: Some(deployer.method()) };
    let mut command = String::from("kubectl apply");
    if deployer.method() == Method::ServerSide {
        command += " --server-side";
    }
    if deployer.manager() != TOOL.manager_for(&options) {
        command += &format!(" {}", quote(&format!("--field-manager={}", deployer.manager())));
    }
    (deployer.tool().name == TOOL.name).then_some(command)
}

pub fn applies_client_side(owner: &Owner) -> bool {
    owner.is_named(CLIENT_SIDE_MANAGER)
}

/// Whether a manager of this name is known never to apply server-side.
pub fn never_applies(manager: &str) -> bool {
    manager == CLIENT_SIDE_MANAGER || Owner::new(manager, Operation::Apply, "").class() == Class::Manual
}

/// An apply without `force`. The server excuses some conflicts for kubectl's name, whichever program uses it.
pub(super) fn unforced<'a>(manifest: &'a Value, manager: &'a str) -> ApplyRequest<'a> {
    let force = if manager == SERVER_SIDE_MANAGER { Force::LastApplied } else { Force::Never };
    ApplyRequest { manifest, manager, force }
}

/// After its apply, kubectl takes over the entries of client-side appliers, and applies again. If that second step
/// fails, it only warns.
pub(super) fn apply_server_side(request: ApplyRequest, simulation: &mut Simulation) -> Result<(), SimulationError> {
    simulation.apply(request)?;

    // To kubectl, whoever updated the annotation is a client-side applier.
    let annotation = Path::of(&LAST_APPLIED_PATH);
    let mut client_side = simulation.state().owners_of(&annotation);
    client_side.retain(|owner| !owner.applies());
    if client_side.is_empty() {
        return Ok(());
    }

    simulation.follow_up(|simulation| {
        if request.manager == SERVER_SIDE_MANAGER {
            simulation.share(LAST_APPLIED_MANAGER, &annotation);
        }
        let is_client_side = |owner: &Owner| client_side.iter().any(|one| owner.is(&one.manager, Operation::Update));
        simulation.take_over(request.manager, OtherVersions::Dropped, is_client_side);
        simulation.apply(request)
    })
}

pub(super) fn apply_client_side(
    manifest: &Value,
    manager: &str,
    validation: Validation,
    simulation: &mut Simulation,
) -> Result<(), SimulationError> {
    let (live, ty) = (simulation.state(), simulation.ty());
    let original = live.last_applied().unwrap_or_default();
    let modified = if is_recorded_as(manifest, &original) {
        Cow::Borrowed(manifest)
    } else {
        Cow::Owned(with_last_applied(manifest, &original, live.annotation(LAST_APPLIED)))
    };

    let patch = ClientPatch::three_way(PatchKind::for_type(ty), &original, &modified, &live.body, ty)?;
    simulation.patch(&patch, manager, validation)
}

/// Whether `manifest` is the very value that was read from the annotation, as it is for `drift`. The annotation would
/// keep its text, so the patch is the same without the copy that [`with_last_applied`] makes.
fn is_recorded_as(manifest: &Value, original: &Value) -> bool {
    let annotations = manifest["metadata"]["annotations"].as_object();
    std::ptr::eq(manifest, original) && annotations.is_some_and(|annotations| !annotations.contains_key(LAST_APPLIED))
}

/// A client-side apply creates the object with the last-applied annotation, which can be too large for the server.
pub(super) fn creation(manifest: Value, method: Method) -> Value {
    if method == Method::ClientSide { with_last_applied(&manifest, &Value::Null, None) } else { manifest }
}

/// The server allows 256 KiB for all of an object's annotations.
pub fn exceeds_annotation(manifest: &Value) -> bool {
    manifest.to_string().len() > 256 << 10
}

/// The manifest with a copy of itself in its annotation. If it has not changed, the annotation keeps its old text, so
/// that no patch is needed.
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
