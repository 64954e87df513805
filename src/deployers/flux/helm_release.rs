//! Flux's helm-controller, and the HelmRelease that it deploys. It is Helm that always forces, and that may correct
//! drift between upgrades. The rules follow fluxcd/helm-controller v1.6.3.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::ignore::{is_ignored_whole, with_ignored_values};
use super::{ResourceKind, SHORT_RECONCILIATION, sources};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::deployers::helm::{self, Helm};
use crate::deployers::json::{body_of, items, text, time};
use crate::deployers::release::{Inventory, Release, ReleaseId, ReleaseName, SyncPolicy, SyncRecord, SyncStatus};
use crate::deployers::source::{Fetch, SourceChain, SourceStep};
use crate::deployers::{AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionInput, IdleReason, Tool};
use crate::model::entry::Owner;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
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
    let (spec, status) = (&body_of(&helm_release)["spec"], &body_of(&helm_release)["status"]);

    let configured_namespace = status["storageNamespace"].as_str().or(spec["storageNamespace"].as_str());
    let storage_namespace = configured_namespace.or_else(|| id.as_ref()?.namespace.as_deref());

    let mut helm = Helm::new(&ClientOptions::default(), storage_namespace, input);
    helm.info.tool = &TOOL;
    KIND.add_metadata(&mut helm.added_metadata, spec, object);
    if let Some(id) = id {
        let stored = helm.info.release.take();
        helm.info.release = Some(Rc::new(HelmRelease { id, resource: helm_release.clone(), stored }));
    }
    Some(Rc::new(HelmController { helm, helm_release }))
}

impl HelmController {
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
        self.helm.deploy(request, simulation)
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

    fn idle_reason(&self, _: &Value, live: Option<&Object>) -> Option<IdleReason> {
        match self.helm_release {
            Ok(_) if self.spec()["suspend"] == true => Some(IdleReason::Suspended),
            Ok(_) if !self.corrects_drift(live?) => Some(IdleReason::NoDriftCorrection),
            Err(ReadError::Absent) => Some(IdleReason::ResourceAbsent),
            _ => None,
        }
    }

    fn caveats(&self, manifest: &Value, live: Option<&Object>) -> Vec<Caveat> {
        self.helm.caveats(manifest, live)
    }
}

struct HelmRelease {
    id: ReleaseId,
    resource: ReadResult<Arc<Object>>,
    /// The Helm release that it installs. `None` if the object's annotations name none.
    stored: Option<Rc<dyn Release>>,
}

impl Release for HelmRelease {
    fn id(&self) -> &ReleaseId {
        &self.id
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

    fn values_from(&self, key: &Path) -> Vec<Identity> {
        self.resource().map(|resource| values_from(resource, key)).unwrap_or_default()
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
        has_failed: item["status"] == "failed",
        rollback_command: None,
    })
}

/// The ConfigMaps and Secrets of `spec.valuesFrom`, unless `spec.values` sets `key` and so overrides them.
fn values_from(helm_release: &Object, key: &Path) -> Vec<Identity> {
    let spec = &helm_release.body["spec"];
    if key.find(&spec["values"]).is_some() {
        return Vec::new();
    }

    let identity = |reference: &Value| {
        let (kind, name) = (text(&reference["kind"])?, text(&reference["name"])?);
        Some(Identity { api_version: "v1".into(), kind, namespace: helm_release.id.namespace.clone(), name })
    };
    items(&spec["valuesFrom"]).filter_map(identity).collect()
}

#[test]
fn a_key_that_a_helm_release_lacks_is_in_what_it_takes_values_from() {
    let spec = serde_json::json!({"values": {"own": 1}, "valuesFrom": [{"kind": "Secret", "name": "more"}]});
    let metadata = serde_json::json!({"namespace": "shop"});
    let body = serde_json::json!({"apiVersion": "a/v2", "kind": "HelmRelease", "metadata": metadata, "spec": spec});
    let release = Object::new(body, None).unwrap();
    let holders = |key| values_from(&release, &Path::of(&[key])).iter().map(Identity::to_string).collect::<Vec<_>>();

    assert!(holders("own").is_empty());
    assert_eq!(holders("other"), ["secret/more in shop"]);
}
