//! Finds a change of `.spec.replicas` that left no owner.
//!
//! The scale subresource records no owner when it scales to 0, or when nobody owned the replicas before.

use jiff::Timestamp;
use serde_json::Value;

use super::baseline::Baseline;
use super::changes::DriftChange;
use crate::apply::defaults;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::Entry;
use crate::model::object::Object;
use crate::model::ownership::Ownership;
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::workload::REPLICAS;
use crate::run::context::ObjectContext;
use crate::store::ReadError;

/// The reason of the Events in which the Deployment controller records that it resized a ReplicaSet.
pub const SCALING_EVENT_REASON: &str = "ScalingReplicaSet";

/// Undeclared replicas that nobody owns and that are not the default. An autoscaler may still explain them.
pub(super) fn unowned_replicas(tree: &Ownership, baseline: &Baseline) -> Option<DriftChange> {
    let path = Path::of(&REPLICAS);
    let node = tree.node(&path).filter(|node| node.owners.is_empty() && !node.uncertain)?;
    let live = node.value.as_deref()?;

    let manifest = baseline.declared.as_deref();
    if manifest.and_then(|manifest| path.find(manifest)).is_some_and(|replicas| !replicas.is_null()) {
        return None;
    }

    if may_be_default(tree.object, tree.ty, live) {
        return None;
    }

    let kind = if manifest.is_some() { ChangeKind::Added } else { ChangeKind::Edited };
    Some(DriftChange::with_unknown_author(Change { path, kind, before: None, after: Some(live.clone()) }))
}

/// A webhook may give a custom resource a default that we cannot know, but that is hardly ever 0.
pub fn may_be_default(object: &Object, ty: Type, replicas: &Value) -> bool {
    defaults::is_default(ty.field("spec"), &object.body["spec"], "replicas", replicas)
        || (!ty.is_native() && replicas != 0)
}

/// Whether the change is to replicas that nobody owns.
pub(super) fn is_unowned(change: &DriftChange) -> bool {
    change.path().is(&REPLICAS) && change.owners.is_empty() && change.live().is_some()
}

/// Whether the change is to running replicas whose appliers hold nothing else, as after `fix --release --park`.
pub(super) fn is_parked(change: &DriftChange, object: &Object) -> bool {
    let holders = object.entries_where(|owner| change.owners.iter().any(|holder| holder.is_same_entry(owner)));
    let holds_only_it = |entry: &&Entry| entry.owner.applies() && entry.fields.leaf_count() == 1;

    let is_running = change.path().is(&REPLICAS) && change.live().is_some_and(|replicas| replicas != 0);
    is_running && !holders.is_empty() && holders.iter().all(holds_only_it)
}

/// Whether the change is to replicas that nobody owns, and they are 0.
pub(super) fn is_to_zero(change: &DriftChange) -> bool {
    is_unowned(change) && change.live().is_some_and(|replicas| replicas == 0)
}

/// Who set a count of replicas that has no author.
#[derive(Clone, Copy, PartialEq)]
pub enum Scaler {
    Person,
    Autoscaler,
    /// The autoscalers could not be read.
    Unknown,
}

impl Scaler {
    pub fn of(context: &ObjectContext, is_zero: bool) -> Self {
        match context.find_autoscaler() {
            Ok(autoscaler) if !is_zero || can_scale_to_zero(&autoscaler) => Self::Autoscaler,
            Ok(_) | Err(ReadError::Absent) => Self::Person,
            Err(_) if is_zero => Self::Person,
            Err(_) => Self::Unknown,
        }
    }
}

/// An HPA scales to 0 only with `minReplicas: 0`. Where a ScaledObject controls the HPA, KEDA scales to 0 itself.
fn can_scale_to_zero(autoscaler: &Object) -> bool {
    autoscaler.body["spec"]["minReplicas"] == 0
        || autoscaler.controller_id().is_some_and(|id| id.kind == "ScaledObject")
}

/// When the Deployment controller took the current ReplicaSet to 0, if that is the last scaling that it recorded.
/// Older ReplicaSets do not count, because every rollout takes those to 0.
pub(super) fn time_of_scaling_to_zero(deployment: &Object, events: &[Object]) -> Option<Timestamp> {
    let replica_set = current_replica_set(deployment)?;
    let scalings: Vec<_> = events.iter().filter_map(scaling_event).collect();
    let latest = scalings.iter().map(|(time, _)| *time).max()?;

    let ends_at_zero = scalings.iter().any(|(time, message)| *time == latest && says_zero(message, replica_set));
    ends_at_zero.then_some(latest)
}

/// The `Progressing` condition names it in quotes.
fn current_replica_set(deployment: &Object) -> Option<&str> {
    let conditions = deployment.body["status"]["conditions"].as_array()?;
    let progressing = conditions.iter().find(|condition| condition["type"] == "Progressing")?;
    progressing["message"].as_str()?.split('"').nth(1)
}

/// The time and message of an event.
fn scaling_event(event: &Object) -> Option<(Timestamp, &str)> {
    Some((event.body["lastTimestamp"].as_str()?.parse().ok()?, event.body["message"].as_str()?))
}

/// The message ends in "NAME to 0", "NAME to 0 from 3" or "NAME from 3 to 0", depending on the controller's version
/// (kubernetes/kubernetes, pkg/controller/deployment/sync.go, `scaleReplicaSet`; the first form is that of 737067c1).
fn says_zero(message: &str, replica_set: &str) -> bool {
    let Some((_, rest)) = message.split_once("Scaled down replica set ") else { return false };
    let words: Vec<_> = rest.split(' ').collect();
    words.first() == Some(&replica_set) && words.windows(2).any(|pair| pair == ["to", "0"])
}

#[test]
fn only_the_current_replica_set_going_to_zero_counts() {
    for ending in ["web-1 to 0", "web-1 to 0 from 3", "web-1 from 3 to 0"] {
        assert!(says_zero(&format!("Scaled down replica set {ending}"), "web-1"));
        assert!(!says_zero(&format!("Scaled down replica set {ending}"), "web-2"));
    }
    assert!(!says_zero("Scaled down replica set web-1 from 3 to 1", "web-1"));
    assert!(!says_zero("Scaled up replica set web-1 from 0 to 3", "web-1"));
}
