//! Flux's kustomize-controller, and the Kustomization that it deploys.
//!
//! The rules follow fluxcd/kustomize-controller v1.9.4, internal/controller/kustomization_controller.go, and `ApplyAll`
//! in fluxcd/pkg e2cfd1a2, ssa/manager_apply.go.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::ignore::{ignored_pointers, with_ignored_values};
use super::pointer::path_at;
use super::status::{applied_revision, sync_record};
use super::{ResourceKind, TOOL, USUAL_NAMESPACE, normalise, readiness, sops, sources, target_cluster, transforms};
use crate::apply::rejection::Rejection;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::apply::validation::{Rule, validate_manifest};
use crate::deployers::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use crate::deployers::json::{body_of, text};
use crate::deployers::keeping::SourceFormat;
use crate::deployers::kustomize_edits;
use crate::deployers::release::next_deploy::{DeployInput, InputObject, NextDeploy, Refusal, with_detection_input};
use crate::deployers::release::{
    Absence, Destination, Dropped, Inventory, KeepReason, Redeploy, Release, ReleaseId, ReleaseName, ReleaseRevision,
    ReleaseState, SyncPolicy, SyncStatus,
};
use crate::deployers::release_kind::ReleaseKind;
use crate::deployers::source::{Fetch, Override, OverrideFinder, SourceChain, SourceStep, ValuesSource};
use crate::deployers::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionDepth, DetectionInput, IdleReason, Method,
    OnRepeat, ReleaseReader, Tool, latest_deploying,
};
use crate::model::edit::copy_at_pointer;
use crate::model::entry::Owner;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::{has_contents, items};
use crate::store::{ReadError, ReadResult};

pub const MANAGER: &str = "kustomize-controller";
/// Shorter values, such as `true` or `prod`, stand in manifests by chance.
const MIN_SUBSTITUTED_LENGTH: usize = 6;
const BUILD_COMMAND: &str = "flux build kustomization";
const KIND: ResourceKind = ResourceKind { kind: "Kustomization", api_version: "kustomize.toolkit.fluxcd.io/v1" };

pub struct KustomizeController {
    info: DeployerInfo,
    kustomization: ReadResult<Arc<Object>>,
    added_metadata: AddedMetadata,
    /// The live object says `ssa: Merge`, so other managers' entries are left alone.
    merges: bool,
    /// The live object, if the Kustomization decrypts or we cannot tell. Its values stand in for encrypted ones.
    last_decrypted: Option<Object>,
}

pub fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    // Operators copy Flux's labels to what they make, so only an entry counts.
    let has_written = latest_deploying(input.object, |owner| owner.is_named(MANAGER)).is_some();
    (has_written || listed_by(input).is_some())
        .then(|| Rc::new(KustomizeController::new(MANAGER, input)) as AnyDeployer)
}

/// A Kustomization takes back an object of its inventory that was replaced by hand.
fn listed_by(input: &DetectionInput) -> Option<ReleaseId> {
    let mut releases = input.reader.listings(&input.object.id).into_iter().map(|listing| listing.release);
    releases.find(|release| release.kind == KIND.kind)
}

impl KustomizeController {
    pub fn new(manager: &str, input: &DetectionInput) -> Self {
        let object = input.object;
        let id = KIND.named_by(object).or_else(|| listed_by(input));
        let kustomization = input.read_settings(id.as_ref(), |id| input.reader.resource(id));

        let mut added_metadata = AddedMetadata::default();
        KIND.add_metadata(&mut added_metadata, &body_of(&kustomization)["spec"], object);

        let info = DeployerInfo {
            tool: &TOOL,
            method: Method::ServerSide,
            manager: manager.into(),
            stored: None,
            release: id.map(|id| Rc::new(Kustomization { id, resource: kustomization.clone() }) as Rc<dyn Release>),
            no_longer_deploys: matches!(kustomization, Err(ReadError::Absent)),
        };
        let may_decrypt = match &kustomization {
            Ok(kustomization) => has_contents(&kustomization.body["spec"]["decryption"]),
            Err(_) => input.depth == DetectionDepth::Settings,
        };
        let merges = has_setting(&object.body, "ssa", "Merge");
        Self { info, kustomization, added_metadata, merges, last_decrypted: may_decrypt.then(|| object.clone()) }
    }

    fn spec(&self) -> &Value {
        &body_of(&self.kustomization)["spec"]
    }

    fn forced<'m>(&'m self, manifest: &'m Value) -> ApplyRequest<'m> {
        ApplyRequest { manifest, manager: &self.info.manager, force: Force::Always }
    }

    /// The manifest after its way through a Go type.
    fn normalised(&self, request: &Value, simulation: &Simulation) -> Result<Value, SimulationError> {
        // If the live object has a field that our schema lacks, the schema is out of date.
        let (live, ty) = (simulation.state(), simulation.ty());
        let knows_every_field = validate_manifest(&live.body, ty).is_none_or(|error| error.rule != Rule::NotAField);
        let known = if knows_every_field { with_known_fields(request, ty) } else { request.clone() };

        // `value: 0` where text is due does not fit the Go type, so it is sent as it is. Only a server knows the types.
        let fits_go_type = !has_zero(&known)
            || !matches!(simulation.preview(self.forced(&known))?, Err(Rejection::Server(refusal)) if refusal.code == 500);
        Ok(if fits_go_type { normalise::as_go_writes_it(&known, ty) } else { request.clone() })
    }

    /// Follows `computeDriftedPaths`. An ignored field is spared only if the dry run would change it, and that precedes
    /// the takeover. So what kubectl added is not spared.
    fn sparing_ignored_fields(&self, manifest: &Value, simulation: &Simulation) -> Result<Value, SimulationError> {
        let (live, rules) = (simulation.state(), &self.spec()["ignore"]);
        let pointers = ignored_pointers(live, rules);
        if pointers.is_empty() || !simulation.has_whole_manifest() {
            // The part of a manifest that we lack may declare any of them.
            return Ok(with_ignored_values(manifest, live, rules));
        }

        let mut spared = manifest.clone();
        let Ok(preview) = simulation.preview(self.forced(manifest))? else { return Ok(spared) };
        for pointer in
            pointers.into_iter().filter(|pointer| live.body.pointer(pointer) != preview.body.pointer(pointer))
        {
            let is_left_out = self.has_other_applier(live, pointer, simulation.ty());
            copy_at_pointer(&mut spared, if is_left_out { &Value::Null } else { &live.body }, pointer);
        }
        Ok(spared)
    }

    fn has_other_applier(&self, live: &Object, pointer: &str, ty: Type) -> bool {
        let is_other = |owner: &Owner| !self.wrote(owner) && !self.takes_over(owner);
        let appliers = live.entries_where(|owner| owner.applies() && owner.subresource.is_none() && is_other(owner));
        let path = path_at(pointer, &live.body, ty);
        path.is_some_and(|path| appliers.iter().any(|entry| !entry.fields.at(&path).is_empty()))
    }
}

impl Deployer for KustomizeController {
    fn info(&self) -> &DeployerInfo {
        &self.info
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.is_named(&self.info.manager)
    }

    fn takes_over(&self, owner: &Owner) -> bool {
        let has_prefix = |prefix: &str| owner.manager.starts_with(prefix);
        let is_own_update = !owner.applies() && (has_prefix("before-first-apply") || has_prefix(MANAGER));
        (has_prefix("kubectl") || is_own_update) && owner.subresource.is_none() && !self.merges
    }

    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn request(&self, mut manifest: Value) -> Value {
        if KIND.has_built(&manifest) {
            normalise::quote_string_data(&mut manifest);
        }
        let request = self.added_metadata.put_on(manifest);
        let Some(object) = self.last_decrypted.as_ref().filter(|_| !sops::opts_out(&request)) else { return request };

        // A new object is planned with the deployer of another.
        let is_same = request["kind"] == object.id.kind && request["metadata"]["name"] == object.id.name;
        let is_live = is_same && object.metadata("uid").is_some();
        sops::with_stand_ins(request, is_live.then_some(object), &self.info.manager)
    }

    fn creation(&self, request: Value) -> Value {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| request[key].as_str().unwrap_or_default());
        with_known_fields(&request, Type::built_in(api_version, kind))
    }

    /// Flux makes a dry run before it takes entries over, so it refuses what only the takeover would make valid.
    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let manager = &self.info.manager;
        let is_forced = [request, &simulation.state().body].iter().any(|body| has_setting(body, "force", "enabled"));
        let may_recreate = is_forced || self.spec()["force"] == true;

        let manifest = &self.normalised(request, simulation)?;
        let spared = &self.sparing_ignored_fields(manifest, simulation)?;
        match simulation.apply(self.forced(spared)) {
            Err(SimulationError::Refused(rejection)) if may_recreate && is_taken_for_immutable(&rejection) => {
                return simulation.delete_and_apply(manifest, manager);
            }
            dry_run => dry_run?,
        }

        if self.merges || has_setting(manifest, "ssa", "Merge") {
            return Ok(());
        }
        simulation.take_over(manager, OtherVersions::Merged, |owner| self.takes_over(owner));
        simulation.take_over_shadowed(manager, |owner| self.takes_over(owner));
        simulation.remove(&Path::of(&LAST_APPLIED_PATH));
        simulation.apply(self.forced(spared))
    }

    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.deploy(request, simulation)
    }

    fn idle_reason(&self, manifest: &Value, live: Option<&Object>) -> Option<IdleReason> {
        if let Some(setting) = exclusion(manifest).or_else(|| exclusion(&live?.body)) {
            Some(IdleReason::Excluded(setting))
        } else if live.is_some() && has_setting(manifest, "ssa", "IfNotPresent") {
            Some(IdleReason::Excluded("kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"))
        } else if self.spec()["suspend"] == true {
            Some(IdleReason::Suspended)
        } else {
            self.info.no_longer_deploys.then_some(IdleReason::ResourceAbsent)
        }
    }

    fn caveats(&self, manifest: &Value, _: Option<&Object>) -> Vec<Caveat> {
        let mut caveats = Vec::from_iter(KIND.other_cluster(self.spec()));

        let settings = transforms::of_kustomization(self.spec(), manifest);
        if !settings.is_empty() && !KIND.has_built(manifest) {
            caveats.push(Caveat::Transforms { kind: KIND.kind, settings, build_command: Some(BUILD_COMMAND) });
        }
        if self.last_decrypted.is_some() && !sops::opts_out(manifest) && sops::is_encrypted(manifest) {
            caveats.push(Caveat::Encrypted);
        } else if sops::is_refused_undecrypted(manifest) {
            caveats.push(Caveat::NotDecrypted);
        }
        caveats
    }

    /// kustomize refuses to build it.
    fn on_repeat(&self, _: Option<&Object>) -> OnRepeat {
        OnRepeat::Fails
    }
}

/// Flux refuses a Secret that is still encrypted. Its `sops` key stays, so that the apply is refused here too.
fn with_known_fields(manifest: &Value, ty: Type) -> Value {
    if sops::is_refused_undecrypted(manifest) {
        manifest.clone()
    } else {
        normalise::without_unknown_fields(manifest, ty)
    }
}

fn has_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_zero),
        Value::Array(list) => list.iter().any(has_zero),
        scalar => *scalar == 0 || *scalar == false || *scalar == "",
    }
}

/// Follows `IsImmutableError` in ssa/errors, which takes any 409 or 422 for a change to an immutable field.
fn is_taken_for_immutable(rejection: &Rejection) -> bool {
    match rejection {
        Rejection::Server(refusal) => {
            let has_words = ["is immutable", "immutable field"].iter().any(|words| refusal.message.contains(words));
            matches!(refusal.code, 409 | 422) || has_words
        }
        // A manifest that does not fit the schema is answered with 500.
        Rejection::Predicted(errors) => {
            !matches!(errors[..], [ref one] if matches!(one.rule, Rule::NotAField | Rule::DuplicateKey))
        }
        Rejection::LeftNull(_) => true,
        Rejection::HasManagedFields
        | Rejection::AlreadyExists
        | Rejection::WrittenLater(_)
        | Rejection::NodePortTaken { .. }
        | Rejection::ForcedServerSide => false,
    }
}

/// An object's own setting is a label or an annotation, and its value ignores case.
fn has_setting(body: &Value, name: &str, value: &str) -> bool {
    let key = KIND.key(name);
    let mut found = [LABELS, ANNOTATIONS].into_iter().filter_map(|map| body["metadata"][map][&key].as_str());
    found.any(|found| found.eq_ignore_ascii_case(value))
}

/// The setting because of which Flux neither applies nor prunes the object.
fn exclusion(body: &Value) -> Option<&'static str> {
    if has_setting(body, "reconcile", "disabled") {
        return Some("kustomize.toolkit.fluxcd.io/reconcile: disabled");
    }
    has_setting(body, "ssa", "Ignore").then_some("kustomize.toolkit.fluxcd.io/ssa: Ignore")
}

pub static RELEASE_KIND: ReleaseKind = ReleaseKind {
    names: &["kustomization", "kustomizations", "ks"],
    kind: KIND.kind,
    api_version: Some(KIND.api_version),
    usual_namespace: Some(USUAL_NAMESPACE),
    source_format: |resource| SourceFormat::Kustomize(resource["spec"].clone()),
    deletes_objects: |body| match body["spec"]["deletionPolicy"].as_str() {
        _ if body["spec"]["suspend"] == true => false,
        None | Some("MirrorPrune") => body["spec"]["prune"] == true,
        Some(policy) => policy != "Orphan",
    },
    ignore_syntax: Some(&super::keeping::KUSTOMIZATION_SYNTAX),
    open: |id, reader| Rc::new(Kustomization { id: id.clone(), resource: reader.resource(id) }),
};

struct Kustomization {
    id: ReleaseId,
    resource: ReadResult<Arc<Object>>,
}

impl NextDeploy for Kustomization {
    fn deployer(&self, object: InputObject, options: &ClientOptions, reader: &dyn ReleaseReader) -> AnyDeployer {
        let (labelled, manager) = (KIND.labelled(object.current(), &self.id), options.manager.as_deref());
        with_detection_input(&labelled, reader, |input| {
            Rc::new(KustomizeController::new(manager.unwrap_or(MANAGER), input))
        })
    }

    fn next_revision(&self) -> Option<u64> {
        None
    }

    fn creates_namespace(&self) -> bool {
        false
    }

    /// CRDs and Namespaces are a stage of their own, which is written before the others are tried.
    fn dry_runs_first(&self) -> bool {
        true
    }

    fn refusals(&self, input: &DeployInput) -> Vec<Refusal> {
        let applied = input.objects.iter().filter(|object| exclusion(&object.manifest.body).is_none());
        [input.repeats(), input.unknown_kinds(applied, |_| true)].concat()
    }
}

impl Release for Kustomization {
    fn id(&self) -> &ReleaseId {
        &self.id
    }

    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn state(&self) -> ReadResult<ReleaseState> {
        let body = &self.resource.clone()?.body;
        let revision = applied_revision(&body["status"]).map(ReleaseRevision::Source);
        Ok(ReleaseState { revision, status: readiness(body) })
    }

    fn destination(&self) -> Destination {
        let spec = &body_of(&self.resource)["spec"];
        Destination { cluster: target_cluster(spec), namespace: text(&spec["targetNamespace"]) }
    }

    fn helm_name(&self) -> Option<&ReleaseName> {
        None
    }

    fn resource(&self) -> Option<&Object> {
        self.resource.as_deref().ok()
    }

    fn inventory(&self) -> ReadResult<Inventory> {
        let body = &self.resource.clone()?.body;
        let ids = items(&body["status"]["inventory"]["entries"]).filter_map(inventory_id).collect();
        let not_pruned = (body["spec"]["prune"] != true).then_some(KeepReason::PruningIsOff);
        let release = self.id().clone();

        Ok(Inventory {
            ids,
            attempted: Vec::new(),
            dropped: if has_whole_inventory(&body["status"]) {
                Dropped::AllUnlisted
            } else {
                Dropped::Only(Vec::new())
            },
            namespace: None,
            keep_reason: Box::new(move |live| keep_reason(live, &release).or(not_pruned)),
        })
    }

    /// The inventory is written only after the whole apply has succeeded.
    fn absence_of(&self, id: &Identity) -> Absence {
        Absence::after_creation(id, None)
    }

    fn manifest_of(&self, _: &Identity) -> Option<Value> {
        None
    }

    fn redeploy(&self, _: &Identity) -> Redeploy {
        super::reconcile(self, "")
    }

    fn sync_status(&self) -> Option<SyncStatus> {
        let policy = |spec: &Value| if spec["suspend"] == true { SyncPolicy::Manual } else { SyncPolicy::SelfHeal };
        Some(SyncStatus::read(&TOOL, &self.id, &self.resource, policy, sync_record))
    }

    fn sources(&self, deployed: &Object, fetch: Option<Fetch>) -> SourceChain {
        let resource = match &self.resource {
            Ok(resource) => resource,
            Err(error) => return SourceChain::unread(&TOOL, &self.id.resource_id(), error),
        };

        let (spec, status) = (&resource.body["spec"], &resource.body["status"]);
        let step = SourceStep {
            directory: text(&spec["path"]),
            revision: applied_revision(status).filter(|_| exclusion(&deployed.body).is_none()),
            ..SourceStep::named(&TOOL, &resource.id)
        };
        let chain = SourceChain::new(vec![step], deployed);
        sources::follow(chain, resource, &spec["sourceRef"], fetch)
    }

    fn values_resource(&self) -> Option<&Object> {
        None
    }

    fn values_sources(&self, _: Fetch) -> Vec<ValuesSource> {
        Vec::new()
    }

    fn overrides(&self, declared: &Object) -> Vec<OverrideFinder> {
        let spec = &body_of(&self.resource)["spec"];
        vec![
            kustomize_edits::listed_images("spec.images".into(), &spec["images"]),
            substitutions(&spec["postBuild"]["substitute"]),
            kustomize_edits::patches("spec.patches".into(), &spec["patches"], declared),
        ]
    }
}

/// The built manifest does not show where a variable stood. So its value has to be a field's whole value or an image's
/// tag, and no mere number.
fn substitutions(variables: &Value) -> OverrideFinder {
    let variables = variables.as_object().cloned().unwrap_or_default();
    Box::new(move |_, value| {
        let shown = value.as_str().unwrap_or_default();
        let is_shown = |text: &str| {
            let is_telling = text.len() >= MIN_SUBSTITUTED_LENGTH && text.parse::<u64>().is_err();
            is_telling && (shown == text || shown.ends_with(&format!(":{text}")))
        };
        let names = variables.iter().filter(|(_, text)| text.as_str().is_some_and(is_shown)).map(|(name, _)| name);
        let field = "spec.postBuild.substitute";
        names.map(|name| Override { field: field.into(), key: Some(name.clone()), is_guess: true }).collect()
    })
}

/// An apply that fails halfway has created objects, and has not added them to the inventory.
fn has_whole_inventory(status: &Value) -> bool {
    let has_attempted = status["lastAttemptedRevision"].is_string();
    let is_failing = items(&status["conditions"]).any(|condition| condition["reason"] == "ReconciliationFailed");
    let has_applied = !has_attempted || applied_revision(status) == text(&status["lastAttemptedRevision"]);
    status["inventory"].is_object() && has_applied && !is_failing
}

/// An id is `NAMESPACE_NAME_GROUP_KIND`, with `__` for each colon in the name.
fn inventory_id(entry: &Value) -> Option<Identity> {
    let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let version = entry["v"].as_str()?;

    Some(Identity {
        api_version: if group.is_empty() { version.into() } else { format!("{group}/{version}") },
        kind: kind.into(),
        namespace: (!namespace.is_empty()).then(|| namespace.into()),
        name: name.replace("__", ":"),
    })
}

fn keep_reason(live: &Object, release: &ReleaseId) -> Option<KeepReason> {
    if KIND.named_by(live).as_ref() != Some(release) {
        return Some(KeepReason::NotTracked);
    }
    if has_setting(&live.body, "prune", "disabled") {
        return Some(KeepReason::OptedOut("kustomize.toolkit.fluxcd.io/prune: disabled"));
    }
    exclusion(&live.body).map(KeepReason::OptedOut)
}

#[test]
fn an_inventory_id_may_lack_a_namespace_or_a_group_and_may_have_colons() {
    let table = [
        ("shop_web_apps_Deployment", "deployment.apps/web in shop"),
        ("_shop__Namespace", "namespace/shop"),
        (
            "_system__reader_rbac.authorization.k8s.io_ClusterRole",
            "clusterrole.rbac.authorization.k8s.io/system:reader",
        ),
    ];
    for (id, expected) in table {
        assert_eq!(inventory_id(&serde_json::json!({"id": id, "v": "v1"})).unwrap().to_string(), expected);
    }
}
