//! Finds out whether a HorizontalPodAutoscaler sets a field, and how the field can be dropped from the manifest without
//! resetting the number of replicas.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::apply::entries;
use crate::deployers::Deployer;
use crate::deployers::predict::{DropOutcome, Predictor};
use crate::model::edit;
use crate::model::entry::{Entry, Operation, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::{Identity, LAST_APPLIED, Object, set_metadata, split_api_version};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::workload::REPLICAS;
use crate::report::ReportBuilder;
use crate::report::next_step::{NextStep, PARKING};

/// Whether an autoscaler could be setting this field. A custom resource may keep its replicas anywhere.
pub fn is_scale_field(path: &Path, owners: &Owners) -> bool {
    path.is(&REPLICAS) || owners.iter().any(|owner| owner.writes("scale"))
}

/// Whether an autoscaler in the object's namespace scales it.
pub fn targets(autoscaler: &Object, id: &Identity) -> bool {
    let target = &autoscaler.body["spec"]["scaleTargetRef"];
    let group = target["apiVersion"].as_str().map(|api_version| split_api_version(api_version).0);

    target["kind"] == *id.kind && target["name"] == *id.name && group.is_none_or(|group| group == id.group())
}

/// An HPA leaves a count of 0 alone, and never sets one, unless its minimum is 0. Follows `reconcileAutoscaler` in
/// kubernetes/kubernetes v1.34.3, pkg/controller/podautoscaler/horizontal.go.
pub fn is_switched_off(autoscaler: &Object, count: Option<&Value>) -> bool {
    count.is_some_and(|count| count == 0) && autoscaler.body["spec"]["minReplicas"] != 0
}

/// What it takes to drop a scaled field from the manifest and keep its value.
pub enum ReplicaHandover {
    /// The value stays.
    Safe,
    /// The value stays only if another manager first takes the field from `holder`.
    ParkFirst {
        holder: Arc<Owner>,
        step: NextStep,
    },
    /// The value stays only if the field is first removed from the last-applied annotation.
    EditLastAppliedFirst,
    Resets,
}

impl ReplicaHandover {
    /// Simulates each way on a copy of the object. `None` if the outcome is not known, or the deploy would be refused.
    pub fn of(live: &Object, ty: Type, path: &Path, request: &Value, deployer: &dyn Deployer) -> Option<Self> {
        let live = with_non_default_value(live, path);
        let dropping = |object: &Object| Predictor::new(object, ty).without_field(path, request, deployer);
        match dropping(&live)? {
            DropOutcome::Stays => return Some(Self::Safe),
            DropOutcome::Refused => return None,
            DropOutcome::Removed | DropOutcome::Reset => {}
        }

        if dropping(&removed_from_last_applied(&live, path)) == Some(DropOutcome::Stays) {
            return Some(Self::EditLastAppliedFirst);
        }
        let holder = live.owners_of(path).into_iter().next();
        let holder =
            holder.filter(|holder| dropping(&with_parked_field(&live, path, holder)) == Some(DropOutcome::Stays));

        Some(holder.map_or(Self::Resets, |holder| {
            let step = NextStep::Park { manager: holder.manager.clone(), path: path.clone() };
            Self::ParkFirst { holder, step }
        }))
    }
}

/// One replica is the default, so a reset would look like no change.
fn with_non_default_value(live: &Object, path: &Path) -> Object {
    let mut live = live.clone();
    if path.find(&live.body).is_some_and(|replicas| replicas == 1) {
        edit::put(&mut live.body, path, Some(2.into()));
    }
    live
}

fn removed_from_last_applied(live: &Object, path: &Path) -> Object {
    let mut live = live.clone();
    if let Some(mut last_applied) = live.last_applied().map(Rc::unwrap_or_clone) {
        edit::put(&mut last_applied, path, None);
        set_metadata(&mut live.body, "annotations", LAST_APPLIED, &last_applied.to_string());
    }
    live
}

fn with_parked_field(live: &Object, path: &Path, holder: &Owner) -> Object {
    let (mut live, field) = (live.clone(), FieldSet::from_paths([path]));
    let held = |entry: &Entry| if entry.owner.is_same_entry(holder) { field.clone() } else { FieldSet::default() };

    entries::take(&mut live.entries, held);
    entries::give(&mut live.entries, Entry::new(Owner::new(PARKING, Operation::Apply, &holder.api_version), field));
    live
}

impl ReportBuilder<'_> {
    /// Says that an autoscaler sets this field, and how to drop it from the manifest safely.
    pub fn autoscaler_advice(
        &self,
        autoscaler: Option<&str>,
        path: &Path,
        handover: Option<&ReplicaHandover>,
    ) -> String {
        let scaler = autoscaler.map_or("An autoscaler".into(), |name| format!("HPA {name}"));
        let opening = format!("{scaler} sets {}, so the manifest should omit it", self.path_text(path));
        let reset = "omitting it resets it to its default (1 for built-in kinds)";

        match handover {
            None => format!("{opening}. That may reset it once, so plan it first."),
            Some(ReplicaHandover::Safe) => format!("{opening}. Once it does, deploys leave the value alone."),
            Some(ReplicaHandover::ParkFirst { holder, step }) => format!(
                "{opening}, but that is not safe yet: while {} is its only owner, {reset}. Park it first: `{}`",
                holder.label(),
                self.command(step)
            ),
            Some(ReplicaHandover::EditLastAppliedFirst) => format!(
                "{opening}, but that is not safe yet: while last-applied has it, {reset}. Remove it from there first: `{}`",
                self.command(&NextStep::EditLastApplied)
            ),
            Some(ReplicaHandover::Resets) => {
                format!("{opening}, but with this deployer {reset}, and no command prevents that. Pick a quiet time.")
            }
        }
    }
}
