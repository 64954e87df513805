//! Flux's helm-controller, and the HelmRelease that it deploys. It is Helm that always forces, and that may correct
//! drift between upgrades. The rules follow fluxcd/helm-controller v1.6.3.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::ignore::{is_ignored_whole, with_ignored_values};
use super::{
    ResourceKind, SHORT_RECONCILIATION, USUAL_NAMESPACE, readiness, sources, target_cluster, transforms, values,
};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::deployers::helm::{self, CrdPolicy, Helm, StoredRelease};
use crate::deployers::json::{body_of, text, time};
use crate::deployers::keeping::SourceFormat;
use crate::deployers::kustomize_edits;
use crate::deployers::release::next_deploy::{DeployInput, InputObject, NextDeploy, Refusal};
use crate::deployers::release::{
    Absence, Destination, Inventory, Redeploy, Release, ReleaseId, ReleaseName, ReleaseState, SyncPolicy, SyncRecord,
    SyncStatus,
};
use crate::deployers::release_kind::{AnyRelease, ReleaseKind};
use crate::deployers::source::{Fetch, OverrideFinder, SourceChain, SourceStep, ValuesSource};
use crate::deployers::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionInput, IdleReason, Method, OnRepeat,
    ReleaseReader, Tool,
};
use crate::model::entry::Owner;
use crate::model::object::{Identity, Object};
use crate::model::value::items;
use crate::store::{ReadError, ReadResult};

const MANAGER: &str = "helm-controller";
const KIND: ResourceKind = ResourceKind { kind: "HelmRelease", api_version: "helm.toolkit.fluxcd.io/v2" };

static TOOL: Tool = Tool {
    default_manager: MANAGER,
    own_names: &[MANAGER],
    always_applies: true,
    recognise,
    assume: helm::TOOL.assume,
    hook: helm::TOOL.hook,
    write_order: helm::TOOL.write_order,
    ..super::TOOL
};

struct HelmController {
    helm: Helm,
    helm_release: ReadResult<Arc<Object>>,
}

pub fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    let object = input.object;
    helm::latest_writer(object).filter(|owner| owner.manager == MANAGER)?;

    // The HelmRelease is read even for a baseline, since only it knows where the release is stored.
    let id = KIND.named_by(object);
    let helm_release = id.as_ref().map_or(Err(ReadError::Unavailable), |id| input.reader.resource(id));
    let spec = &body_of(&helm_release)["spec"];
    let storage_namespace = id.as_ref().and_then(|id| storage_namespace(id, body_of(&helm_release)));

    let options = ClientOptions { manager: None, method: upgrade_method(spec) };
    let helm = Helm::new(&options, storage_namespace, input);
    Some(Rc::new(HelmController::new(helm, id, helm_release, object)))
}

/// `action` is the HelmRelease's `spec.install` or `spec.upgrade`. See internal/action/crds.go.
fn crd_policy(action: &Value, by_default: CrdPolicy) -> CrdPolicy {
    match action["crds"].as_str() {
        Some("Skip") => CrdPolicy::Skip,
        Some("Create") => CrdPolicy::Create,
        Some("CreateReplace") => CrdPolicy::Apply,
        _ => by_default,
    }
}

/// `None` for `auto`, which keeps the method of the newest revision. See internal/action/upgrade.go.
fn upgrade_method(spec: &Value) -> Option<Method> {
    match spec["upgrade"]["serverSideApply"].as_str()? {
        "enabled" => Some(Method::ServerSide),
        "disabled" => Some(Method::ClientSide),
        _ => None,
    }
}

impl HelmController {
    /// `object` has the labels that name the HelmRelease.
    fn new(mut helm: Helm, id: Option<ReleaseId>, helm_release: ReadResult<Arc<Object>>, object: &Object) -> Self {
        let spec = &body_of(&helm_release)["spec"];
        helm.info.tool = &TOOL;
        if spec["upgrade"]["force"] == true && helm.info.method == Method::ClientSide {
            helm.info.method = Method::Replace;
        }
        helm.crd_policy = helm.crd_policy.map(|_| crd_policy(&spec["upgrade"], CrdPolicy::Skip));
        KIND.add_metadata(&mut helm.added_metadata, spec, object);

        if let Some(id) = id {
            let stored = helm.release.clone();
            helm.info.release = Some(Rc::new(HelmRelease { id, resource: helm_release.clone(), stored }));
        }
        Self { helm, helm_release }
    }

    fn spec(&self) -> &Value {
        &body_of(&self.helm_release)["spec"]
    }

    fn corrects_drift(&self, live: &Object) -> bool {
        let (detection, key) = (&self.spec()["driftDetection"], KIND.key("driftDetection"));
        let opts_out = [live.label(&key), live.annotation(&key)].contains(&Some("disabled"));
        detection["mode"] == "enabled" && !opts_out && !is_ignored_whole(live, &detection["ignore"])
    }
}

impl Deployer for HelmController {
    fn info(&self) -> &DeployerInfo {
        &self.helm.info
    }

    fn wrote(&self, owner: &Owner) -> bool {
        self.helm.wrote(owner)
    }

    fn takes_over(&self, owner: &Owner) -> bool {
        self.helm.takes_over(owner)
    }

    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn request(&self, manifest: Value) -> Value {
        self.helm.request(manifest)
    }

    fn creation(&self, request: Value) -> Value {
        self.helm.creation(request)
    }

    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        match self.helm.info.method {
            Method::Replace => simulation.replace(request, MANAGER),
            Method::ClientSide | Method::ServerSide => self.helm.deploy(request, simulation),
        }
    }

    /// A drift correction gives what a forced server-side apply would, whatever the release's method. See
    /// internal/action/diff.go.
    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        if !self.corrects_drift(simulation.state()) {
            return self.deploy(request, simulation);
        }
        let manifest = &with_ignored_values(request, simulation.state(), &self.spec()["driftDetection"]["ignore"]);
        simulation.apply(ApplyRequest { manifest, manager: MANAGER, force: Force::Always })
    }

    fn idle_reason(&self, manifest: &Value, live: Option<&Object>) -> Option<IdleReason> {
        if let Some(reason) = self.helm.idle_reason(manifest, live) {
            return Some(reason);
        }
        match self.helm_release {
            Ok(_) if self.spec()["suspend"] == true => Some(IdleReason::Suspended),
            Ok(_) if !self.corrects_drift(live?) => Some(IdleReason::NoDriftCorrection),
            Err(ReadError::Absent) => Some(IdleReason::ResourceAbsent),
            _ => None,
        }
    }

    fn caveats(&self, manifest: &Value, live: Option<&Object>) -> Vec<Caveat> {
        let mut caveats = self.helm.caveats(manifest, live);
        caveats.extend(KIND.other_cluster(self.spec()));
        if !KIND.has_built(manifest) && transforms::is_post_rendered(self.spec(), manifest) {
            caveats.push(Caveat::Transforms { kind: KIND.kind, settings: vec!["postRenderers"], build_command: None });
        }
        caveats
    }

    /// The controller adds its labels with kustomize, which refuses to build it.
    fn on_repeat(&self, _: Option<&Object>) -> OnRepeat {
        OnRepeat::Fails
    }
}

pub static RELEASE_KIND: ReleaseKind = ReleaseKind {
    names: &["helmrelease", "helmreleases", "hr"],
    kind: KIND.kind,
    api_version: Some(KIND.api_version),
    usual_namespace: Some(USUAL_NAMESPACE),
    source_format: |_| SourceFormat::Templates,
    deletes_objects: |body| body["spec"]["suspend"] != true,
    ignore_syntax: Some(&super::keeping::HELM_RELEASE_SYNTAX),
    open,
};

fn open(id: &ReleaseId, reader: &dyn ReleaseReader) -> AnyRelease {
    let resource = reader.resource(id);
    let stored = resource.as_ref().ok().map(|resource| {
        let storage_namespace = storage_namespace(id, &resource.body);
        Rc::new(StoredRelease::read(installed_name(resource), storage_namespace, reader))
    });
    Rc::new(HelmRelease { id: id.clone(), resource, stored })
}

fn storage_namespace<'a>(id: &'a ReleaseId, body: &'a Value) -> Option<&'a str> {
    let configured = body["status"]["storageNamespace"].as_str().or(body["spec"]["storageNamespace"].as_str());
    configured.or(id.namespace.as_deref())
}

/// The history comes first, since it has the name as helm-controller shortened it. Without one, this follows
/// `GetReleaseName` in api/v2/helmrelease_types.go.
fn installed_name(helm_release: &Object) -> ReleaseName {
    let (id, spec, newest) = (&helm_release.id, &helm_release.body["spec"], &helm_release.body["status"]["history"][0]);
    let target = text(&spec["targetNamespace"]);
    let default_name = target.as_ref().map_or(id.name.clone(), |target| format!("{target}-{}", id.name));

    ReleaseName {
        namespace: text(&newest["namespace"]).or(target).or(id.namespace.clone()).unwrap_or_default(),
        name: text(&newest["name"]).or(text(&spec["releaseName"])).unwrap_or(default_name),
    }
}

struct HelmRelease {
    id: ReleaseId,
    resource: ReadResult<Arc<Object>>,
    /// The Helm release that it installs. `None` if the object's annotations name none.
    stored: Option<Rc<StoredRelease>>,
}

impl HelmRelease {
    fn is_new(&self) -> bool {
        self.stored.as_ref().is_none_or(|stored| stored.is_new())
    }

    /// The settings of its next deploy: `spec.install` or `spec.upgrade`.
    fn action(&self) -> &Value {
        &body_of(&self.resource)["spec"][if self.is_new() { "install" } else { "upgrade" }]
    }

    fn crd_policy(&self) -> CrdPolicy {
        crd_policy(self.action(), if self.is_new() { CrdPolicy::Create } else { CrdPolicy::Skip })
    }
}

impl NextDeploy for HelmRelease {
    fn deployer(&self, object: InputObject, options: &ClientOptions, reader: &dyn ReleaseReader) -> AnyDeployer {
        let stored = self.stored.clone().unwrap_or_else(|| {
            let name =
                ReleaseName { namespace: self.id.namespace.clone().unwrap_or_default(), name: self.id.name.clone() };
            Rc::new(StoredRelease::read(name, None, reader))
        });
        let configured = match self.is_new() {
            true => (self.action()["serverSideApply"] == false).then_some(Method::ClientSide),
            false => upgrade_method(&body_of(&self.resource)["spec"]),
        };
        let manager = options.manager.clone().or(Some(MANAGER.into()));
        let helm = stored.helm(object, &ClientOptions { manager, method: options.method.or(configured) }, reader);

        let labelled = KIND.labelled(object.current(), &self.id);
        let mut controller = HelmController::new(helm, Some(self.id.clone()), self.resource.clone(), &labelled);
        controller.helm.crd_policy = controller.helm.crd_policy.map(|_| self.crd_policy());
        Rc::new(controller)
    }

    fn next_revision(&self) -> Option<u64> {
        self.stored.as_ref()?.next_revision()
    }

    fn creates_namespace(&self) -> bool {
        self.is_new() && self.action()["createNamespace"] == true
    }

    fn dry_runs_first(&self) -> bool {
        false
    }

    /// The controller adopts objects unless it is told not to, and it unlocks a release that was left pending.
    fn refusals(&self, input: &DeployInput) -> Vec<Refusal> {
        let takes_ownership = self.action()["disableTakeOwnership"] != true;
        let input = DeployInput { objects: input.objects.clone(), takes_ownership, ..*input };
        let by_helm = match &self.stored {
            Some(stored) => stored.refusals_of_manifests(&input, self.crd_policy() != CrdPolicy::Skip),
            None => input.unknown_kinds(input.objects.iter(), |_| true),
        };
        [input.repeats(), by_helm].concat()
    }
}

impl Release for HelmRelease {
    fn id(&self) -> &ReleaseId {
        &self.id
    }

    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn state(&self) -> ReadResult<ReleaseState> {
        let status = readiness(&self.resource.clone()?.body);
        let revision = self.stored.as_ref().and_then(|stored| stored.state().ok()?.revision);
        Ok(ReleaseState { revision, status })
    }

    fn destination(&self) -> Destination {
        let namespace = self.stored.as_ref().and_then(|stored| stored.destination().namespace);
        Destination { cluster: target_cluster(&body_of(&self.resource)["spec"]), namespace }
    }

    fn helm_name(&self) -> Option<&ReleaseName> {
        self.stored.as_ref()?.helm_name()
    }

    fn resource(&self) -> Option<&Object> {
        self.resource.as_deref().ok()
    }

    fn inventory(&self) -> ReadResult<Inventory> {
        self.stored.as_ref().ok_or(ReadError::Unavailable)?.inventory()
    }

    fn absence_of(&self, id: &Identity) -> Absence {
        self.stored.as_ref().map_or(Absence::Unknown, |stored| stored.absence_of(id))
    }

    fn manifest_of(&self, id: &Identity) -> Option<Value> {
        self.stored.as_ref()?.manifest_of(id)
    }

    /// Without `--force`, a release that is up to date is not upgraded.
    fn redeploy(&self, _: &Identity) -> Redeploy {
        super::reconcile(self, " --force")
    }

    fn sync_status(&self) -> Option<SyncStatus> {
        Some(SyncStatus::read(&TOOL, &self.id, &self.resource, sync_policy, sync_record))
    }

    fn sources(&self, deployed: &Object, fetch: Option<Fetch>) -> SourceChain {
        let resource = match &self.resource {
            Ok(resource) => resource,
            Err(error) => return SourceChain::unread(&TOOL, &self.id.resource_id(), error),
        };

        let spec = &resource.body["spec"];
        let chart = &spec["chart"]["spec"];
        let step = SourceStep { chart: text(&chart["chart"]), ..SourceStep::named(&TOOL, &resource.id) };
        let reference = spec.get("chartRef").unwrap_or(&chart["sourceRef"]);
        sources::follow(SourceChain::new(vec![step], deployed), resource, reference, fetch)
    }

    fn values_resource(&self) -> Option<&Object> {
        self.resource()
    }

    fn values_sources(&self, fetch: Fetch) -> Vec<ValuesSource> {
        self.resource().map(|resource| values::sources(resource, fetch)).unwrap_or_default()
    }

    fn overrides(&self, declared: &Object) -> Vec<OverrideFinder> {
        let renderers: Vec<_> = items(&body_of(&self.resource)["spec"]["postRenderers"]).enumerate().collect();
        let of_renderer = |(index, renderer): (usize, &Value)| {
            let (field, kustomize) = (format!("spec.postRenderers[{index}].kustomize"), &renderer["kustomize"]);
            [
                kustomize_edits::listed_images(format!("{field}.images"), &kustomize["images"]),
                kustomize_edits::patches(format!("{field}.patches"), &kustomize["patches"], declared),
            ]
        };
        renderers.into_iter().rev().flat_map(of_renderer).collect()
    }
}

fn sync_policy(spec: &Value) -> SyncPolicy {
    if spec["suspend"] == true {
        SyncPolicy::Manual
    } else if spec["driftDetection"]["mode"] == "enabled" {
        SyncPolicy::SelfHeal
    } else {
        SyncPolicy::OnChange
    }
}

fn sync_record(item: &Value) -> Option<SyncRecord> {
    let started = time(&item["lastDeployed"])?;
    Some(SyncRecord {
        revision: text(&item["chartVersion"]),
        started,
        finished: started.checked_add(SHORT_RECONCILIATION).ok()?,
        is_brief: true,
        user: None,
        source_settings: None,
        has_failed: item["status"] == "failed",
    })
}
