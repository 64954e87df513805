//! Flux's helm-controller: Helm that always forces, and may correct drift between upgrades.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::ignore::{is_ignored_whole, sparing_ignored};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::deployers::helm::{self, Helm, latest_writer, release_of};
use crate::deployers::release::Unit;
use crate::deployers::{AnyDeployer, ClientOptions, Evidence, IdleReason, Tool};
use crate::model::object::Object;
use crate::store::{ReadError, ReadResult};

const MANAGER: &str = "helm-controller";
const GROUP: &str = "helm.toolkit.fluxcd.io";

pub static TOOL: Tool = Tool {
    name: "flux",
    title: "Flux",
    client: "flux",
    default_manager: MANAGER,
    patch_manager: None,
    own_names: &[MANAGER],
    has_units: true,
    force_flag: None,
    recognise,
    assume: helm::assume,
};

pub struct HelmController {
    pub helm_release: ReadResult<Arc<Object>>,
}

/// The HelmRelease is read even for a baseline, since only it knows where the release is stored.
pub fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    let object = evidence.object;
    latest_writer(object).filter(|owner| owner.manager == MANAGER)?;

    let unit = Unit::labelled("HelmRelease", GROUP, object);
    let helm_release = unit.as_ref().map_or(Err(ReadError::Unavailable), |unit| evidence.records.resource(GROUP, unit));
    let controller = HelmController { helm_release };

    let mut stored = release_of(object);
    if let Some((stored, unit)) = stored.as_mut().zip(unit.as_ref()) {
        stored.namespace = controller.storage_namespace().or(unit.namespace.as_deref()).unwrap_or_default().into();
    }

    let mut helm = Helm::new(&ClientOptions::default(), stored, evidence);
    helm.added_metadata.add_common(controller.spec());
    helm.added_metadata.copy_unit_labels(GROUP, object);
    Some(Rc::new(Helm { unit: unit.or(helm.unit), controller: Some(controller), ..helm }))
}

impl HelmController {
    fn body(&self) -> &Value {
        self.helm_release.as_ref().map_or(&Value::Null, |helm_release| &helm_release.body)
    }

    fn spec(&self) -> &Value {
        &self.body()["spec"]
    }

    fn storage_namespace(&self) -> Option<&str> {
        self.body()["status"]["storageNamespace"].as_str().or(self.spec()["storageNamespace"].as_str())
    }

    pub fn corrects_drift(&self, live: &Object) -> bool {
        let (detection, key) = (&self.spec()["driftDetection"], format!("{GROUP}/driftDetection"));
        let opts_out = [live.label(&key), live.annotation(&key)].contains(&Some("disabled"));
        detection["mode"] == "enabled" && !opts_out && !is_ignored_whole(live, &detection["ignore"])
    }

    /// A correction is a patch to what a forced server-side apply would give, whatever the release's method.
    pub fn correct(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let manifest = &sparing_ignored(manifest, simulation.state(), &self.spec()["driftDetection"]["ignore"]);
        simulation.apply(ApplyRequest { manifest, manager: MANAGER, force: Force::Always })
    }

    pub fn is_suspended(&self) -> bool {
        self.spec()["suspend"] == true
    }

    pub fn idle_reason(&self, live: Option<&Object>) -> Option<IdleReason> {
        match self.helm_release {
            Ok(_) if self.is_suspended() => Some(IdleReason::Suspended),
            Ok(_) if !self.corrects_drift(live?) => Some(IdleReason::NoDriftCorrection),
            Err(ReadError::Absent) => Some(IdleReason::UnitAbsent),
            _ => None,
        }
    }
}
