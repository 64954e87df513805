//! The HPA and the KEDA ScaledObject behind a count of replicas.

use serde_json::Value;

use super::neighbours::Neighbours;
use crate::analysis::autoscaler::is_switched_off;
use crate::model::entry::{Class, Owners};
use crate::model::object::{Identity, Object};
use crate::tools::Catalogued;

const SCALED_OBJECT: &str = "ScaledObject";
const KEDA_VERSION: &str = "keda.sh/v1alpha1";

/// From the scaled object outwards. A ScaledObject works through an HPA of its own, except while it is paused.
pub fn behind(scaled: &Identity, owners: &Owners, count: Option<&Value>, neighbours: &dyn Neighbours) -> Vec<Identity> {
    if let Some(autoscaler) = neighbours.horizontal_autoscaler() {
        let scaled_object = autoscaler.controller_id().filter(|owner| owner.kind == SCALED_OBJECT);
        // KEDA itself scales to 0 and back.
        let active = (!is_switched_off(&autoscaler, count)).then_some(autoscaler.id);
        return active.into_iter().chain(scaled_object).collect();
    }

    // Scaling can leave no owner, and so can the default.
    let is_by_program = owners.iter().all(|owner| owner.writes("scale") && owner.class() != Class::Manual);
    let may_be_default = owners.is_empty() && count.is_none_or(|count| count == 1);
    if !is_by_program || may_be_default {
        return Vec::new();
    }
    let scaled_objects = neighbours.list(KEDA_VERSION, SCALED_OBJECT).unwrap_or_default();
    scaled_objects.iter().find(|one| scales(one, scaled)).map(|one| one.id.clone()).into_iter().collect()
}

fn scales(scaled_object: &Object, id: &Identity) -> bool {
    let target = &scaled_object.body["spec"]["scaleTargetRef"];
    target["name"] == *id.name && target["kind"].as_str().unwrap_or("Deployment") == id.kind
}
