//! Finds the HPA and the KEDA ScaledObject that set a count of replicas.

use serde_json::Value;

use super::tracer::{TracedField, Tracer};
use super::{OriginEnd, Step, reads};
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner};
use crate::model::object::{Identity, Object};
use crate::run::autoscaler::{is_scale_field, is_switched_off};

const SCALED_OBJECT: &str = "ScaledObject";
const KEDA_VERSION: &str = "keda.sh/v1alpha1";

/// Ends the trail at the autoscalers, unless the owners show that somebody else wrote the count.
pub(super) fn explain(tracer: &Tracer, field: &mut TracedField) -> Option<OriginEnd> {
    // Scaling a count that nobody owns leaves no owner, whoever does it.
    let is_guess = field.owners.is_empty();
    if !is_guess && !field.owners.iter().any(|owner| is_scaling_program(owner)) {
        return None;
    }

    let autoscalers = of(tracer, field);
    let outermost = autoscalers.last()?.clone();
    if is_guess && tracer.context.horizontal_autoscaler().is_some_and(|hpa| !may_have_set(&hpa, field.value)) {
        return None;
    }

    field.steps.extend(autoscalers.into_iter().map(|id| Step::Autoscaler { id, is_guess }));
    Some(OriginEnd::Autoscaled(outermost))
}

/// An HPA records each scaling in its status. KEDA also scales past its HPA, to 0 and back.
fn may_have_set(hpa: &Object, count: Option<&Value>) -> bool {
    let status = &hpa.body["status"];
    let has_scaled = status["lastScaleTime"].is_string();
    let wants_count = status["desiredReplicas"].as_i64().unwrap_or(0) == count.and_then(Value::as_i64).unwrap_or(0);

    (has_scaled && wants_count) || scaled_object_of(hpa).is_some()
}

fn scaled_object_of(hpa: &Object) -> Option<Identity> {
    hpa.controller_id().filter(|owner| owner.kind == SCALED_OBJECT)
}

fn is_scaling_program(owner: &Owner) -> bool {
    owner.writes("scale") && owner.class() != Class::Manual
}

/// The autoscalers of the field, from the scaled object outwards. Empty if it is no count of replicas.
pub(super) fn of(tracer: &Tracer, field: &TracedField) -> Vec<Identity> {
    let object = tracer.object;
    let is_made_by_deployment = object.id.kind == "ReplicaSet" && object.controller_id().is_some();
    if !is_scale_field(&field.path, &field.owners) || is_made_by_deployment {
        return Vec::new();
    }

    let Some(hpa) = tracer.context.horizontal_autoscaler() else {
        return scaled_object_without_hpa(tracer, field).into_iter().collect();
    };
    let scaled_object = scaled_object_of(&hpa);
    // An HPA is off at 0 replicas. KEDA itself scales to 0 and back.
    let active_hpa = (!is_switched_off(&hpa, field.value)).then_some(hpa.id);
    active_hpa.into_iter().chain(scaled_object).collect()
}

/// A ScaledObject works through an HPA of its own, except while it is paused.
fn scaled_object_without_hpa(tracer: &Tracer, field: &TracedField) -> Option<Identity> {
    // Scaling can leave no owner, and so can the default.
    let is_by_program = field.owners.iter().all(|owner| is_scaling_program(owner));
    let may_be_default = field.owners.is_empty() && field.value.is_none_or(|count| count == 1);
    if !is_by_program || may_be_default {
        return None;
    }

    let scaled_objects = reads::list(tracer.context, KEDA_VERSION, SCALED_OBJECT).ok()?;
    scaled_objects.iter().find(|one| targets(one, &tracer.object.id)).map(|one| one.id.clone())
}

fn targets(scaled_object: &Object, id: &Identity) -> bool {
    let target = &scaled_object.body["spec"]["scaleTargetRef"];
    target["name"] == *id.name && target["kind"].as_str().unwrap_or("Deployment") == id.kind
}
