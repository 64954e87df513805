//! Flux's kustomize-controller.

pub mod helm_release;
pub mod ignore;
pub mod sources;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use self::ignore::{listed, sparing_ignored};
use super::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use super::release::{Inventory, KeepReason, Unit};
use super::{AnyDeployer, Caveat, ClientOptions, Deployer, Evidence, IdleReason, Method, Tool, latest_deploying};
use crate::apply::rejection::RejectionCause;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::model::entry::Owner;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::Path;
use crate::model::value::has_contents;
use crate::store::{ReadError, ReadResult};

const MANAGER: &str = "kustomize-controller";
const GROUP: &str = "kustomize.toolkit.fluxcd.io";
const KIND: &str = "Kustomization";

/// The settings by which what is applied differs from what `kustomize build` prints.
const TRANSFORMS: [&str; 6] = ["patches", "images", "postBuild", "components", "namePrefix", "nameSuffix"];

pub static TOOL: Tool =
    Tool { default_manager: MANAGER, own_names: &[MANAGER], recognise, assume, ..helm_release::TOOL };

struct Flux {
    manager: String,
    unit: Option<Unit>,
    kustomization: ReadResult<Arc<Object>>,
    added_metadata: AddedMetadata,
    /// The live object says `ssa: Merge`.
    merges: bool,
}

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    // Operators copy Flux's labels to what they make, so only an entry counts.
    latest_deploying(evidence.object, |owner| owner.is_named(MANAGER))?;
    Some(Rc::new(Flux::new(MANAGER, evidence)))
}

fn assume(client_options: &ClientOptions, evidence: &Evidence) -> AnyDeployer {
    let by_helm_release = helm_release::recognise(evidence).filter(|_| client_options.manager.is_none());
    by_helm_release
        .unwrap_or_else(|| Rc::new(Flux::new(client_options.manager.as_deref().unwrap_or(MANAGER), evidence)))
}

impl Flux {
    fn new(manager: &str, evidence: &Evidence) -> Self {
        let object = evidence.object;
        let unit = Unit::labelled(KIND, GROUP, object);
        let kustomization = evidence.consult(GROUP, unit.as_ref());

        let mut added_metadata = AddedMetadata::default();
        kustomization.iter().for_each(|kustomization| added_metadata.add_common(&kustomization.body["spec"]));
        added_metadata.copy_unit_labels(GROUP, object);

        Self {
            manager: manager.into(),
            unit,
            kustomization,
            added_metadata,
            merges: has_switch(&object.body, "ssa", "Merge"),
        }
    }

    fn spec(&self) -> &Value {
        self.resource().map_or(&Value::Null, |kustomization| &kustomization.body["spec"])
    }
}

/// A switch is a label or an annotation, and its value ignores case.
fn has_switch(body: &Value, key: &str, value: &str) -> bool {
    let key = format!("{GROUP}/{key}");
    let mut found = [LABELS, ANNOTATIONS].into_iter().filter_map(|map| body["metadata"][map][&key].as_str());
    found.any(|found| found.eq_ignore_ascii_case(value))
}

fn exclusion(body: &Value) -> Option<&'static str> {
    if has_switch(body, "reconcile", "disabled") {
        return Some("kustomize.toolkit.fluxcd.io/reconcile: disabled");
    }
    has_switch(body, "ssa", "Ignore").then_some("kustomize.toolkit.fluxcd.io/ssa: Ignore")
}

fn spares(live: &Object, unit: &Unit) -> Option<KeepReason> {
    if Unit::labelled(KIND, GROUP, live).as_ref() != Some(unit) {
        return Some(KeepReason::Disowned);
    }
    let kept = has_switch(&live.body, "prune", "disabled").then_some("kustomize.toolkit.fluxcd.io/prune: disabled");
    kept.or_else(|| exclusion(&live.body)).map(KeepReason::Switch)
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

impl Deployer for Flux {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        Method::ServerSide
    }

    fn manager(&self) -> &str {
        &self.manager
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.is_named(&self.manager)
    }

    fn forces(&self) -> bool {
        true
    }

    fn takes_over(&self, owner: &Owner) -> bool {
        let is_own_past = ["before-first-apply", MANAGER].iter().any(|prefix| owner.manager.starts_with(prefix));
        let is_taken = owner.manager.starts_with("kubectl") || (is_own_past && !owner.applies());
        is_taken && owner.subresource.is_none() && !self.merges
    }

    fn always_applies(&self) -> bool {
        false
    }

    fn unit(&self) -> Option<&Unit> {
        self.unit.as_ref()
    }

    fn resource(&self) -> Option<&Object> {
        self.kustomization.as_deref().ok()
    }

    fn inventory(&self) -> Option<ReadResult<Inventory>> {
        Some(self.kustomization.clone().map(|kustomization| Inventory {
            ids: listed(&kustomization.body["status"]["inventory"]["entries"]).filter_map(inventory_id).collect(),
            namespace: None,
            prunes: self.spec()["prune"] == true,
            spares,
        }))
    }

    fn has_let_go(&self) -> bool {
        matches!(self.kustomization, Err(ReadError::Absent))
    }

    fn idle_reason(&self, manifest: &Value, live: Option<&Object>) -> Option<IdleReason> {
        if let Some(switch) = exclusion(manifest).or_else(|| exclusion(&live?.body)) {
            Some(IdleReason::Excluded(switch))
        } else if live.is_some() && has_switch(manifest, "ssa", "IfNotPresent") {
            Some(IdleReason::Excluded("kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"))
        } else if self.spec()["suspend"] == true {
            Some(IdleReason::Suspended)
        } else {
            self.has_let_go().then_some(IdleReason::UnitAbsent)
        }
    }

    fn caveats(&self, _: &Value, _: Option<&Object>) -> Vec<Caveat> {
        let is_used = |name: &&str| has_contents(&self.spec()[name]) || self.spec()[name].is_string();
        let used: Vec<_> = TRANSFORMS.into_iter().filter(is_used).collect();
        if used.is_empty() { Vec::new() } else { vec![Caveat::Transforms(used)] }
    }

    fn request(&self, manifest: Value) -> Value {
        self.added_metadata.put_on(manifest)
    }

    /// Its first apply is a dry run, before the takeover. So a result that is invalid only until then is refused.
    fn deploy(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let live = simulation.state();
        let is_forced = [manifest, &live.body].iter().any(|body| has_switch(body, "force", "enabled"));
        let may_recreate = is_forced || self.spec()["force"] == true;

        let manifest = &sparing_ignored(manifest, live, &self.spec()["ignore"]);
        let request = ApplyRequest { manifest, manager: &self.manager, force: Force::Always };
        match simulation.apply(request) {
            Err(SimulationError::Refused(rejection))
                if may_recreate && rejection.cause() == RejectionCause::Immutable =>
            {
                simulation.recreate(manifest, &self.manager);
                return Ok(());
            }
            preview => preview?,
        }

        if self.merges || has_switch(manifest, "ssa", "Merge") {
            return Ok(());
        }
        simulation.take_over(&self.manager, OtherVersions::Merged, |owner| self.takes_over(owner));
        simulation.remove(&Path::of(&LAST_APPLIED_PATH));
        simulation.apply(request)
    }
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
