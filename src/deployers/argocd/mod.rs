//! Argo CD. It applies with kubectl's code, under its own name.

pub mod application;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

pub(super) use self::application::read_application;
use self::application::{Application, TRACKING_ID, object_has, tracker};
use super::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use super::hook::Hook;
use super::managers::family;
use super::release::{Inventory, KeepReason, Unit};
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, Depth, Evidence, IdleReason, Keeper, Method, NoRecord, Record, Tool,
    kubectl, latest_deploying,
};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::model::entry::{Operation, Owner};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::store::{ReadError, ReadResult};

const APPLIER: &str = "argocd-controller";
/// Its creations and replacements name no manager, so they go by its user agent.
const AGENT: &str = "argocd-application-controller";
const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

pub static TOOL: Tool = Tool {
    name: "argocd",
    title: "Argo CD",
    client: "argocd",
    default_manager: APPLIER,
    patch_manager: Some(APPLIER),
    own_names: &[APPLIER, AGENT],
    has_units: true,
    force_flag: None,
    recognise,
    assume: |client_options, evidence| Rc::new(ArgoCd::new(client_options, evidence)),
};

struct ArgoCd {
    client_options: ClientOptions,
    /// The method of its last write, which stands in for an Application that was not read.
    last_method: Method,
    /// The method for the live object, as far as a manifest does not decide it.
    method: Method,
    unit: Option<Unit>,
    application: ReadResult<Arc<Object>>,
    record: Option<Record>,
    added_metadata: AddedMetadata,
}

pub(super) fn is_argo(owner: &Owner) -> bool {
    owner.subresource.is_none() && family(owner) == Some(TOOL.name)
}

/// A server-side `kubectl apply` takes Argo CD's entry over. The tracking id then counts, if its Application is here.
fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    if latest_deploying(evidence.object, is_argo).is_some() {
        return Some(Rc::new(ArgoCd::new(&ClientOptions::default(), evidence)));
    }
    tracker(evidence.object)?;

    let argo = ArgoCd::new(&ClientOptions::default(), &Evidence { depth: Depth::Switches, ..*evidence });
    argo.application.is_ok().then(|| Rc::new(argo) as AnyDeployer)
}

impl ArgoCd {
    fn new(client_options: &ClientOptions, evidence: &Evidence) -> Self {
        let object = evidence.object;
        let mut added_metadata = AddedMetadata::default();
        let unit = tracking(object, &mut added_metadata);

        let application = match unit.as_ref().filter(|_| evidence.depth == Depth::Switches) {
            Some(unit) => read_application(unit, evidence.records),
            None => Err(ReadError::Unavailable),
        };
        // Charts set the tracking label too, so it may name no Application at all.
        let is_guess = tracker(object).is_none() && matches!(application, Err(ReadError::Absent));
        let (unit, application) = if is_guess { (None, Err(ReadError::Unavailable)) } else { (unit, application) };

        let own = evidence.last_applied.filter(|last| last.is_sound() && last.writers.iter().any(|one| is_argo(one)));
        let record = own.map(|last| Record { keeper: Keeper::LastApplied, manifest: last.manifest.clone() });

        let last_method = last_method(object);
        let mut argo = Self {
            client_options: client_options.clone(),
            last_method,
            method: last_method,
            unit,
            application,
            record,
            added_metadata,
        };
        argo.method = argo.method_for(&object.body, object);
        argo
    }

    fn application(&self) -> Application<'_> {
        Application(self.resource().map_or(&Value::Null, |application| &application.body))
    }

    fn method_for(&self, manifest: &Value, live: &Object) -> Method {
        let application = self.application();
        let wants = |option| application.has(option) || object_has(manifest, option);

        if let Some(method) = self.client_options.method {
            method
        } else if wants("Replace=true") || object_has(&live.body, "Replace=true") {
            Method::Replace
        } else if object_has(manifest, "ServerSideApply=false") {
            Method::ClientSide
        } else if wants("ServerSideApply=true") {
            Method::ServerSide
        } else if self.application.is_ok() {
            Method::ClientSide
        } else {
            self.last_method
        }
    }

    fn manager_for(&self, method: Method) -> &str {
        self.client_options.manager.as_deref().unwrap_or(if method == Method::Replace { AGENT } else { APPLIER })
    }

    fn is_migrated(&self, owner: &Owner) -> bool {
        self.application().migrated_manager().is_some_and(|manager| owner.is(manager, Operation::Update))
    }
}

/// The Application that the object's marks name. Those marks are added to `added_metadata`.
fn tracking(object: &Object, added_metadata: &mut AddedMetadata) -> Option<Unit> {
    if let Some(unit) = tracker(object) {
        added_metadata.copy(ANNOTATIONS, TRACKING_ID, object);
        added_metadata.copy(ANNOTATIONS, "argocd.argoproj.io/installation-id", object);
        return Some(unit);
    }

    let owners = object.owners_of(&Path::of(&["metadata", LABELS, TRACKING_LABEL]));
    let application = object.label(TRACKING_LABEL).filter(|_| owners.iter().any(|owner| is_argo(owner)))?;
    added_metadata.copy(LABELS, TRACKING_LABEL, object);
    Some(application::named(application))
}

/// The agent also creates RBAC objects just before they are applied, so of two writes in one second the apply counts.
fn last_method(object: &Object) -> Method {
    let own = object.entries.iter().map(|entry| &entry.owner).filter(|owner| is_argo(owner));
    match own.max_by_key(|owner| (owner.applies(), owner.time, owner.manager != AGENT)) {
        Some(owner) if owner.manager == AGENT && !object.has_last_applied() => Method::Replace,
        Some(owner) => Method::shown_by(owner),
        None => Method::ClientSide,
    }
}

fn spares(live: &Object, unit: &Unit) -> Option<KeepReason> {
    if tracking(live, &mut AddedMetadata::default()).as_ref() != Some(unit) {
        return Some(KeepReason::Disowned);
    }
    object_has(&live.body, "Prune=false").then_some(KeepReason::Switch("argocd.argoproj.io/sync-options: Prune=false"))
}

impl Deployer for ArgoCd {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        self.method
    }

    fn manager(&self) -> &str {
        self.manager_for(self.method)
    }

    fn wrote(&self, owner: &Owner) -> bool {
        is_argo(owner)
    }

    fn forces(&self) -> bool {
        true
    }

    fn takes_over(&self, owner: &Owner) -> bool {
        self.method == Method::ServerSide && self.is_migrated(owner)
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        self.record.as_ref().map(Ok)
    }

    fn unit(&self) -> Option<&Unit> {
        self.unit.as_ref()
    }

    fn resource(&self) -> Option<&Object> {
        self.application.as_deref().ok()
    }

    /// A sync by hand prunes only if the person asks for it.
    fn inventory(&self) -> Option<ReadResult<Inventory>> {
        let application = self.application();
        let prunes = application.automates("prune") && !application.has("Prune=false");
        let inventory = Inventory { ids: application.resources(), namespace: None, prunes, spares };
        Some(self.application.clone().map(|_| inventory))
    }

    fn has_let_go(&self) -> bool {
        matches!(self.application, Err(ReadError::Absent))
    }

    fn idle_reason(&self, _: &Value, _: Option<&Object>) -> Option<IdleReason> {
        match self.application {
            Ok(_) if !self.application().automates("selfHeal") => Some(IdleReason::NoSelfHeal),
            Err(ReadError::Absent) => Some(IdleReason::UnitAbsent),
            _ => None,
        }
    }

    fn caveats(&self, _: &Value, live: Option<&Object>) -> Vec<Caveat> {
        let has_jq_rules = live.is_some_and(|live| self.application().has_jq_rules(&live.id));
        has_jq_rules.then_some(Caveat::JqRules).into_iter().collect()
    }

    fn request(&self, manifest: Value) -> Value {
        self.added_metadata.put_on(manifest)
    }

    fn creation(&self, request: Value) -> Value {
        let has_own_method = ["ServerSideApply=true", "Replace=true"].iter().any(|option| object_has(&request, option));
        if has_own_method { request } else { kubectl::creation(request, self.method) }
    }

    fn hook(&self, manifest: &Value) -> Option<Hook> {
        Hook::of_argo(manifest)
    }

    fn deploy(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let live = simulation.state();
        let method = self.method_for(manifest, live);
        let manager = self.manager_for(method);
        let is_forced = [manifest, &live.body].iter().any(|body| object_has(body, "Force=true"));
        let manifest = &self.application().sparing_ignored(manifest, live);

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
}
