//! Argo CD. It applies with kubectl's code, under its own name. This file has how a sync writes one object.
//!
//! The rules in this folder follow argoproj/argo-cd v3.5.1: controller/sync.go, and
//! gitops-engine/pkg/sync/sync_context.go.

mod application;
mod sync_options;
mod tracking;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use self::application::{Application, read_application};
use self::sync_options::{SyncOptions, object_has_option};
use self::tracking::{named_by_annotation, tracking_metadata};
use super::added_metadata::AddedMetadata;
use super::hook::{Hook, annotation_items, has_any};
use super::json::body_of;
use super::managers::family;
use super::release::Release;
use super::stored_manifest::StoredManifests;
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionDepth, DetectionInput, EmbeddedTool,
    IdleReason, Method, Tool, helm, kubectl, latest_deploying,
};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::store::{ReadError, ReadResult};

const MANAGER: &str = "argocd-controller";
/// Its creations and replacements name no manager, so the server names them after its user agent.
const USER_AGENT: &str = "argocd-application-controller";

const HOOK: &str = "argocd.argoproj.io/hook";
const SYNC_PHASES: [&str; 3] = ["PreSync", "Sync", "PostSync"];

pub static TOOL: Tool = Tool {
    name: "argocd",
    title: "Argo CD",
    client: "argocd",
    default_manager: MANAGER,
    patch_manager: Some(MANAGER),
    own_names: &[MANAGER, USER_AGENT],
    has_releases: true,
    forces: true,
    force_flag: None,
    always_applies: true,
    library: Some(EmbeddedTool::Kubectl),
    precedence: 2,
    recognise,
    assume: |options, input| Rc::new(ArgoCd::new(options, input)),
    has_rendered: |_| false,
    hook,
};

struct ArgoCd {
    /// Its method is the one for the live object. A manifest's own sync options can ask for another.
    info: DeployerInfo,
    client_options: ClientOptions,
    /// The method of its last write, which stands in for an Application that was not read.
    last_method: Method,
    application: ReadResult<Arc<Object>>,
    added_metadata: AddedMetadata,
}

fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    if latest_deploying(input.object, is_argo).is_some() {
        return Some(Rc::new(ArgoCd::new(&ClientOptions::default(), input)));
    }

    // A server-side `kubectl apply` takes Argo CD's entry over. The tracking id then counts, if its Application exists.
    named_by_annotation(input.object)?;
    let argo = ArgoCd::new(&ClientOptions::default(), &DetectionInput { depth: DetectionDepth::Settings, ..*input });
    argo.application.is_ok().then(|| Rc::new(argo) as AnyDeployer)
}

impl ArgoCd {
    fn new(options: &ClientOptions, input: &DetectionInput) -> Self {
        let object = input.object;
        let mut id = tracking::application_of(object);
        let mut application = input.read_settings(id.as_ref(), |id| read_application(id, input.reader));

        // Charts set the tracking label too, so it may name no Application at all.
        if named_by_annotation(object).is_none() && matches!(application, Err(ReadError::Absent)) {
            (id, application) = (None, Err(ReadError::Unavailable));
        }

        let last_applied = input.last_applied.filter(|last_applied| last_applied.is_current());
        let own_annotation = last_applied.filter(|last_applied| last_applied.writers.iter().any(|one| is_argo(one)));

        let last_method = last_method(object);
        let method = options.method.unwrap_or_else(|| sync_method(&application, &object.body, object, last_method));
        let info = DeployerInfo {
            tool: &TOOL,
            method,
            manager: manager_for(options, method).into(),
            stored: own_annotation.map(|last_applied| StoredManifests::of_last_applied(&last_applied.manifest)),
            release: id.map(|id| Rc::new(Application { id, resource: application.clone() }) as Rc<dyn Release>),
            no_longer_deploys: matches!(application, Err(ReadError::Absent)),
        };
        let added_metadata = tracking_metadata(object);
        Self { info, client_options: options.clone(), last_method, application, added_metadata }
    }

    fn sync_options(&self) -> SyncOptions<'_> {
        SyncOptions(body_of(&self.application))
    }

    fn is_migrated(&self, owner: &Owner) -> bool {
        self.sync_options().migrated_manager().is_some_and(|manager| owner.is(manager, Operation::Update))
    }
}

impl Deployer for ArgoCd {
    fn info(&self) -> &DeployerInfo {
        &self.info
    }

    fn wrote(&self, owner: &Owner) -> bool {
        is_argo(owner)
    }

    fn takes_over(&self, owner: &Owner) -> bool {
        self.info.method == Method::ServerSide && self.is_migrated(owner)
    }

    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn request(&self, manifest: Value) -> Value {
        self.added_metadata.put_on(manifest)
    }

    fn creation(&self, request: Value) -> Value {
        let method_options = ["ServerSideApply=true", "Replace=true"];
        let has_own_method = method_options.iter().any(|option| object_has_option(&request, option));
        if has_own_method { request } else { kubectl::creation(request, self.info.method) }
    }

    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let live = simulation.state();
        let by_sync_options = || sync_method(&self.application, request, live, self.last_method);
        let method = self.client_options.method.unwrap_or_else(by_sync_options);
        let manager = manager_for(&self.client_options, method);
        let is_forced = [request, &live.body].iter().any(|body| object_has_option(body, "Force=true"));
        let manifest = &self.sync_options().with_ignored_values(request, live);

        match method {
            Method::ClientSide => kubectl::apply_client_side(manifest, manager, simulation),
            Method::Replace if is_forced => {
                simulation.recreate(manifest, manager);
                Ok(())
            }
            Method::Replace => simulation.replace(manifest, manager),
            Method::ServerSide => {
                simulation.take_over(manager, OtherVersions::Dropped, |owner| self.is_migrated(owner));
                kubectl::apply_server_side(ApplyRequest { manifest, manager, force: Force::Always }, simulation)
            }
        }
    }

    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.deploy(request, simulation)
    }

    fn idle_reason(&self, _: &Value, _: Option<&Object>) -> Option<IdleReason> {
        match self.application {
            Ok(_) if !self.sync_options().automates("selfHeal") => Some(IdleReason::NoSelfHeal),
            Err(ReadError::Absent) => Some(IdleReason::ResourceAbsent),
            _ => None,
        }
    }

    fn caveats(&self, _: &Value, live: Option<&Object>) -> Vec<Caveat> {
        let has_jq_rules = live.is_some_and(|live| self.sync_options().has_jq_rules(&live.id));
        if has_jq_rules { vec![Caveat::JqRules] } else { Vec::new() }
    }
}

fn is_argo(owner: &Owner) -> bool {
    owner.subresource.is_none() && family(owner) == Some(TOOL.name)
}

fn sync_method(application: &ReadResult<Arc<Object>>, manifest: &Value, live: &Object, last_method: Method) -> Method {
    let is_set = |option| SyncOptions(body_of(application)).has(option) || object_has_option(manifest, option);

    if is_set("Replace=true") || object_has_option(&live.body, "Replace=true") {
        Method::Replace
    } else if object_has_option(manifest, "ServerSideApply=false") {
        Method::ClientSide
    } else if is_set("ServerSideApply=true") {
        Method::ServerSide
    } else if application.is_ok() {
        Method::ClientSide
    } else {
        last_method
    }
}

fn manager_for(options: &ClientOptions, method: Method) -> &str {
    options.manager.as_deref().unwrap_or(if method == Method::Replace { USER_AGENT } else { MANAGER })
}

/// Argo CD also creates an RBAC object just before it applies it, so of two writes in one second the apply counts.
fn last_method(object: &Object) -> Method {
    let own = object.entries.iter().map(|entry| &entry.owner).filter(|owner| is_argo(owner));
    match own.max_by_key(|owner| (owner.applies(), owner.time, owner.manager != USER_AGENT)) {
        Some(owner) if owner.manager == USER_AGENT && !object.has_last_applied() => Method::Replace,
        Some(owner) => Method::of_entry(owner),
        None => Method::ClientSide,
    }
}

/// Argo CD runs Helm's hooks too, unless the object has a hook of its own. It does not tell an install from an upgrade.
/// Follows `hook.IsHook` and `hook.Types` in gitops-engine.
fn hook(manifest: &Value) -> Option<Hook> {
    let helm_events = || annotation_items(manifest, helm::HOOK).filter(|events| *events != ["crd-install"]);
    let events = annotation_items(manifest, HOOK).or_else(helm_events)?;

    let sync_events = [&SYNC_PHASES[..], &helm::INSTALL_EVENTS, &helm::UPGRADE_EVENTS];
    let runs = sync_events.iter().any(|names| has_any(&events, names));
    Some(Hook { events, runs_on_install: runs, runs_on_upgrade: runs, replaces: true })
}

#[test]
fn a_sync_runs_its_own_hooks_and_those_of_a_helm_install_or_upgrade() {
    use serde_json::json;

    let table = [
        (json!({}), None),
        (json!({"helm.sh/hook": "crd-install"}), None),
        (json!({"argocd.argoproj.io/hook": "PreSync"}), Some(true)),
        (json!({"argocd.argoproj.io/hook": "SyncFail"}), Some(false)),
        (json!({"argocd.argoproj.io/hook": "Skip", "helm.sh/hook": "pre-install"}), Some(false)),
        (json!({"helm.sh/hook": "pre-install"}), Some(true)),
        (json!({"helm.sh/hook": "test"}), Some(false)),
    ];
    for (annotations, runs) in table {
        let found = hook(&json!({"metadata": {"annotations": annotations}}));
        assert_eq!(found.map(|hook| hook.runs_on_upgrade), runs, "{annotations}");
    }
}
