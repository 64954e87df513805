//! Argo CD. It applies with kubectl's code, under its own name. This file finds an object's Application and method.
//!
//! The rules in this folder follow argoproj/argo-cd v3.4.3, the version that the tests run.

mod application;
mod conditions;
mod hook;
mod ignore;
mod jq;
mod keeping;
mod next_sync;
mod operation;
mod overrides;
mod rbac;
mod sync;
mod sync_options;
mod tracking;
mod transforms;
mod zero_values;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use self::application::{Application, RELEASE_KIND, read_application, read_settings};
use self::ignore::IgnoreRules;
use self::sync::Sync;
use self::sync_options::{SyncOptions, object_has_option};
use self::tracking::{named_by_annotation, new_tracking_metadata, tracking_metadata};
pub use self::zero_values::differ_only_in_dropped_zeros;
use super::added_metadata::AddedMetadata;
use super::json::body_of;
use super::managers::family;
use super::release::{Release, ReleaseId};
use super::stored_manifest::StoredManifests;
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionDepth, DetectionInput, EmbeddedTool,
    IdleReason, Method, OnRepeat, ReleaseReader, TOOLS, Tool, kubectl, latest_deploying,
};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::deployers::hook::ReleaseAction;
use crate::model::entry::Owner;
use crate::model::object::{Identity, Object};
use crate::store::{ReadError, ReadResult};

const MANAGER: &str = "argocd-controller";
/// Its creations and replacements name no manager, so the server names them after its user agent.
const USER_AGENT: &str = "argocd-application-controller";

pub static TOOL: Tool = Tool {
    name: "argocd",
    title: "Argo CD",
    client: "argocd",
    default_manager: MANAGER,
    patch_manager: Some(MANAGER),
    own_names: &[MANAGER, USER_AGENT],
    has_releases: true,
    release_kinds: &[&RELEASE_KIND],
    forces: true,
    force_flag: None,
    always_applies: true,
    library: Some(EmbeddedTool::Kubectl),
    precedence: 2,
    recognise,
    assume: |options, input| Rc::new(ArgoCd::new(options, input)),
    has_rendered: |_| false,
    hook: hook::hook,
    write_order: super::write_order::of_argocd,
};

struct ArgoCd {
    /// Its method is the one for the live object. A manifest's own sync options can ask for another.
    info: DeployerInfo,
    client_options: ClientOptions,
    /// The method of its last write, which stands in for an Application that was not read.
    last_method: Method,
    application: ReadResult<Arc<Object>>,
    /// `argocd-cm`. It is read only if its ignore rules can change a sync.
    settings: Option<ReadResult<Arc<Object>>>,
    added_metadata: AddedMetadata,
}

fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    if latest_deploying(input.object, is_argo).is_some() {
        return Some(Rc::new(ArgoCd::new(&ClientOptions::default(), input)));
    }

    // A write by hand can take Argo CD's entry away. An Application that the tracking id names then counts, and with no
    // tracking id one that lists the object.
    let is_listed = || input.depth == DetectionDepth::Settings && listed_by(input.object, input.reader).is_ok();
    if named_by_annotation(input.object).is_none() && !is_listed() {
        return None;
    }
    let argo = ArgoCd::new(&ClientOptions::default(), &DetectionInput { depth: DetectionDepth::Settings, ..*input });
    argo.application.is_ok().then(|| Rc::new(argo) as AnyDeployer)
}

/// The Application that has deployed an object which does not name it. What another tool or a controller has made is
/// not looked for.
pub(super) fn listed_by(object: &Object, reader: &dyn ReleaseReader) -> ReadResult<ReleaseId> {
    let is_other_tool = |owner: &Owner| {
        TOOLS.iter().any(|tool| tool.has_releases && tool.name != TOOL.name && family(owner) == Some(tool.name))
    };
    let is_made_by_other = object.controller_id().is_some() || !object.entries_where(is_other_tool).is_empty();
    if is_made_by_other || object.metadata("uid").is_none() {
        return Err(ReadError::Unavailable);
    }
    reader.release_that_lists(&RELEASE_KIND, object)
}

/// The object's Application, and what was read of it.
fn find_application(input: &DetectionInput) -> (Option<ReleaseId>, ReadResult<Arc<Object>>) {
    let named = tracking::application_of(input.object);
    let application = input.read_settings(named.as_ref(), |id| read_application(id, input.reader));

    // Charts set the tracking label too, so it may name no Application at all.
    let is_false_label = named_by_annotation(input.object).is_none() && matches!(application, Err(ReadError::Absent));
    if (named.is_some() && !is_false_label) || input.depth == DetectionDepth::Baseline {
        return (named, application);
    }

    match listed_by(input.object, input.reader) {
        Ok(id) => {
            let application = read_application(&id, input.reader);
            (Some(id), application)
        }
        Err(ReadError::Absent) if has_hand_apply(input.object) => (None, Err(ReadError::Absent)),
        Err(_) => (None, Err(ReadError::Unavailable)),
    }
}

/// With no Application left to take the object back, that apply was a migration.
fn has_hand_apply(object: &Object) -> bool {
    latest_deploying(object, kubectl::is_kubectl).is_some()
}

impl ArgoCd {
    fn new(options: &ClientOptions, input: &DetectionInput) -> Self {
        let (id, application) = find_application(input);
        Self::of_application(id, application, options, input)
    }

    fn of_application(
        id: Option<ReleaseId>,
        application: ReadResult<Arc<Object>>,
        options: &ClientOptions,
        input: &DetectionInput,
    ) -> Self {
        let object = input.object;
        let is_tracked_by = |id: &ReleaseId| tracking::application_of(object).is_some_and(|named| named.may_be(id));
        let added_metadata = match &id {
            Some(id) if !is_tracked_by(id) => new_tracking_metadata(object, id, body_of(&application)),
            _ => tracking_metadata(object),
        };

        let needs_settings = |application: &&Arc<Object>| SyncOptions(&application.body).depends_on_ignore_rules();
        let settings = application.iter().find(needs_settings).map(|found| read_settings(found, input.reader));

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
        Self { info, client_options: options.clone(), last_method, application, settings, added_metadata }
    }

    /// Whether the manifest comes from Argo CD itself, which adds its tracking mark to all that it renders.
    fn has_rendered(&self, manifest: &Value) -> bool {
        self.added_metadata.put_on(manifest.clone()) == *manifest
    }

    /// Nothing says which of several sources a manifest is from, so the settings of each may apply.
    fn pending_transforms(&self, manifest: &Value) -> Option<Caveat> {
        let sources = overrides::sources_of(body_of(&self.application));
        let all_settings: Vec<_> = sources.iter().filter_map(|(_, source)| source.get("kustomize")).collect();
        if all_settings.is_empty() || self.has_rendered(manifest) {
            return None;
        }

        let manifest = Object::new(manifest.clone(), None).ok()?;
        let pending = all_settings.into_iter().map(|kustomize| transforms::pending(kustomize, &manifest));
        let settings = pending.max_by_key(Vec::len)?;
        let build_command = Some(transforms::BUILD_COMMAND);
        (!settings.is_empty()).then_some(Caveat::Transforms { kind: RELEASE_KIND.kind, settings, build_command })
    }

    fn sync_options(&self) -> SyncOptions<'_> {
        SyncOptions(body_of(&self.application))
    }

    fn sync<'a>(&'a self, request: &'a Value, live: &Object) -> Sync<'a> {
        let by_sync_options = || sync_method(&self.application, request, live, self.last_method);
        let method = self.client_options.method.unwrap_or_else(by_sync_options);
        let settings = self.settings.as_ref().map_or(&Value::Null, body_of);
        Sync {
            request,
            method,
            manager: manager_for(&self.client_options, method),
            options: self.sync_options(),
            rules: IgnoreRules::about(&live.id, body_of(&self.application), settings),
        }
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
        self.info.method == Method::ServerSide && self.sync_options().migrates(owner)
    }

    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn request(&self, manifest: Value) -> Value {
        self.added_metadata.put_on(hook::without_finalizer(manifest))
    }

    fn creation(&self, request: Value) -> Value {
        let method_options = ["ServerSideApply=true", "Replace=true"];
        let has_own_method = method_options.iter().any(|option| object_has_option(&request, option));
        if has_own_method { request } else { kubectl::creation(request, self.info.method) }
    }

    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.sync(request, simulation.state()).play(simulation)
    }

    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        if hook::hook(request).is_some_and(|hook| hook.runs_on(ReleaseAction::Either) && hook.replaces) {
            simulation.recreate(&self.creation(request.clone()), &self.info.manager);
            return Ok(());
        }
        self.deploy(request, simulation)
    }

    fn idle_reason(&self, manifest: &Value, live: Option<&Object>) -> Option<IdleReason> {
        let is_hidden = |live| self.sync(manifest, live).is_hidden_by_rules(live);
        match self.application {
            Ok(_) if application::syncs_at_next_drift(body_of(&self.application)) => {
                Some(IdleReason::RevisionNotSynced)
            }
            Ok(_) if !self.sync_options().automates("selfHeal") => Some(IdleReason::NoSelfHeal),
            Ok(_) if live.is_some_and(is_hidden) => Some(IdleReason::DifferencesIgnored),
            Err(ReadError::Absent) => Some(IdleReason::ResourceAbsent),
            _ => None,
        }
    }

    fn caveats(&self, manifest: &Value, live: Option<&Object>) -> Vec<Caveat> {
        let mut caveats = Vec::from_iter(self.pending_transforms(manifest));
        let Some(live) = live else { return caveats };
        let sync = self.sync(manifest, live);

        caveats.extend(sync.version_caveat(live));
        if application::has_dropped(body_of(&self.application), &live.id) && self.has_rendered(manifest) {
            caveats.push(Caveat::NoLongerDeclared);
        }
        if sync.options.respects_ignore_rules() && !sync.rules.is_empty() {
            caveats.push(Caveat::RespectsIgnoreRules);
        }
        if self.info.stored.is_some() && application::may_hide_edits(body_of(&self.application), live) {
            caveats.push(Caveat::LastAppliedHasLiveValues);
        }
        caveats.extend(conditions::blocking(body_of(&self.application)).map(Caveat::SyncBlocked));
        if sync.options.depends_on_ignore_rules() && sync.rules.has_unknown_expression {
            caveats.push(Caveat::JqRules);
        }
        if matches!(&self.settings, Some(Err(error)) if *error != ReadError::Absent) {
            caveats.push(Caveat::IgnoreRulesUnread);
        }
        caveats
    }

    fn on_repeat(&self, _: Option<&Object>) -> OnRepeat {
        OnRepeat::SendsLast
    }
}

/// An Application has no status subresource, so Argo CD's writes of its status look like edits.
pub fn is_status_write(id: &Identity, manager: &str) -> bool {
    manager == USER_AGENT && is_application(id)
}

fn is_application(id: &Identity) -> bool {
    id.kind == RELEASE_KIND.kind && id.group() == "argoproj.io"
}

fn is_definition(id: &Identity) -> bool {
    id.group() == "apiextensions.k8s.io" && id.kind == "CustomResourceDefinition"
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
