//! Flux's kustomize-controller, and the Kustomization that it deploys.
//!
//! The rules follow fluxcd/kustomize-controller v1.9.4, internal/controller/kustomization_controller.go, and `ApplyAll`
//! in fluxcd/pkg e2cfd1a2, ssa/manager_apply.go.

use std::rc::Rc;
use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::ignore::with_ignored_values;
use super::{ResourceKind, SHORT_RECONCILIATION, TOOL, sources};
use crate::apply::rejection::RejectionCause;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::deployers::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use crate::deployers::json::{body_of, items, text, time};
use crate::deployers::release::{
    Inventory, KeepReason, Release, ReleaseId, ReleaseName, SyncPolicy, SyncRecord, SyncStatus,
};
use crate::deployers::source::{Fetch, SourceChain, SourceStep};
use crate::deployers::{
    AnyDeployer, Caveat, Deployer, DeployerInfo, DetectionInput, IdleReason, Method, latest_deploying,
};
use crate::model::duration;
use crate::model::entry::Owner;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::Path;
use crate::model::value::has_contents;
use crate::store::{ReadError, ReadResult};

pub const MANAGER: &str = "kustomize-controller";
const KIND: ResourceKind = ResourceKind { kind: "Kustomization", api_version: "kustomize.toolkit.fluxcd.io/v1" };

/// The settings by which what is applied differs from what `kustomize build` prints.
const TRANSFORMS: [&str; 6] = ["patches", "images", "postBuild", "components", "namePrefix", "nameSuffix"];

pub struct KustomizeController {
    info: DeployerInfo,
    kustomization: ReadResult<Arc<Object>>,
    added_metadata: AddedMetadata,
    /// The live object says `ssa: Merge`, so other managers' entries are left alone.
    merges: bool,
}

pub fn recognise(input: &DetectionInput) -> Option<AnyDeployer> {
    // Operators copy Flux's labels to what they make, so only an entry counts.
    latest_deploying(input.object, |owner| owner.is_named(MANAGER))?;
    Some(Rc::new(KustomizeController::new(MANAGER, input)))
}

impl KustomizeController {
    pub fn new(manager: &str, input: &DetectionInput) -> Self {
        let object = input.object;
        let id = KIND.named_by(object);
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
        Self { info, kustomization, added_metadata, merges: has_setting(&object.body, "ssa", "Merge") }
    }

    fn spec(&self) -> &Value {
        &body_of(&self.kustomization)["spec"]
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

    fn request(&self, manifest: Value) -> Value {
        self.added_metadata.put_on(manifest)
    }

    fn creation(&self, request: Value) -> Value {
        request
    }

    /// Flux makes a dry run before it takes entries over, so it refuses what only the takeover would make valid.
    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let (live, manager) = (simulation.state(), &self.info.manager);
        let is_forced = [request, &live.body].iter().any(|body| has_setting(body, "force", "enabled"));
        let may_recreate = is_forced || self.spec()["force"] == true;

        let manifest = &with_ignored_values(request, live, &self.spec()["ignore"]);
        let apply = ApplyRequest { manifest, manager, force: Force::Always };
        match simulation.apply(apply) {
            Err(SimulationError::Refused(rejection))
                if may_recreate && rejection.cause() == RejectionCause::Immutable =>
            {
                simulation.recreate(manifest, manager);
                return Ok(());
            }
            dry_run => dry_run?,
        }

        if self.merges || has_setting(manifest, "ssa", "Merge") {
            return Ok(());
        }
        simulation.take_over(manager, OtherVersions::Merged, |owner| self.takes_over(owner));
        simulation.remove(&Path::of(&LAST_APPLIED_PATH));
        simulation.apply(apply)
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

    fn caveats(&self, _: &Value, _: Option<&Object>) -> Vec<Caveat> {
        let is_used = |name: &&str| has_contents(&self.spec()[name]) || self.spec()[name].is_string();
        let settings: Vec<_> = TRANSFORMS.into_iter().filter(is_used).collect();
        if settings.is_empty() {
            return Vec::new();
        }

        vec![Caveat::Transforms { kind: "Kustomization", settings, build_command: "flux build kustomization" }]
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

struct Kustomization {
    id: ReleaseId,
    resource: ReadResult<Arc<Object>>,
}

impl Release for Kustomization {
    fn id(&self) -> &ReleaseId {
        &self.id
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
        Ok(Inventory { ids, namespace: None, prunes: body["spec"]["prune"] == true, keep_reason })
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
            revision: text(&status["lastAppliedRevision"]),
            ..SourceStep::named(&TOOL, &resource.id)
        };
        let chain = SourceChain::new(vec![step], deployed);
        sources::follow(chain, resource, &spec["sourceRef"], fetch)
    }

    fn values_resource(&self) -> Option<&Object> {
        None
    }

    fn values_from(&self, _: &Path) -> Vec<Identity> {
        Vec::new()
    }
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

fn sync_record(item: &Value) -> Option<SyncRecord> {
    let finished = time(&item["firstReconciled"])?;
    // The duration is that of the last reconciliation, so it says nothing of the first unless there was only one.
    let recorded = text(&item["lastReconciledDuration"]).filter(|_| item["totalReconciliations"] == 1);
    let length = recorded.and_then(|text| SignedDuration::try_from(duration::parse(&text).ok()?).ok());

    Some(SyncRecord {
        revision: text(&item["metadata"]["revision"]),
        started: finished.checked_sub(length.unwrap_or(SHORT_RECONCILIATION)).ok()?,
        finished,
        is_brief: length.is_none_or(|length| length <= SHORT_RECONCILIATION),
        user: None,
        has_failed: text(&item["lastReconciledStatus"]).is_some_and(|status| status.ends_with("Failed")),
        rollback_command: None,
    })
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
