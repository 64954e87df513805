//! Scaling that leaves no owner. The scale subresource records none for 0, nor for replicas that nobody owned.

use jiff::Timestamp;

use super::baseline::Baseline;
use super::deviation::{Cause, Deviation};
use crate::analysis::autoscaler::REPLICAS;
use crate::analysis::change::Verb;
use crate::analysis::ownership::Ownership;
use crate::apply::stored::defaults;
use crate::model::object::Object;
use crate::model::path::Path;

/// Undeclared replicas that nobody owns and that are not the default. An autoscaler may still explain them.
pub fn unowned_replicas(tree: &Ownership, baseline: &Baseline) -> Option<Deviation> {
    let path = Path::of(&REPLICAS);
    let node = tree.node(&path).filter(|node| node.owners.is_empty() && !node.uncertain)?;
    let live = node.value.as_deref()?;

    let declared = baseline.declared.as_deref();
    if declared.and_then(|manifest| path.find(manifest)).is_some_and(|replicas| !replicas.is_null()) {
        return None;
    }

    // In a custom resource a webhook may supply the default, and we cannot know it. That is hardly ever 0.
    let is_default = defaults::is_default(tree.ty.field("spec"), &tree.object.body["spec"], "replicas", live);
    if is_default || (!tree.ty.is_native() && live != 0) {
        return None;
    }

    let verb = if declared.is_some() { Verb::Added } else { Verb::Edited };
    Some(Deviation { live: Some(live.clone()), cause: Some(Cause::AuthorNotRecorded), ..Deviation::at(path, verb) })
}

impl Deviation {
    pub fn is_unowned_scaling(&self) -> bool {
        self.path.is(&REPLICAS) && self.owners.is_empty() && self.live.is_some()
    }

    pub fn is_scaling_to_zero(&self) -> bool {
        self.is_unowned_scaling() && self.live.as_ref().is_some_and(|replicas| replicas == 0)
    }
}

/// An HPA goes to 0 only with `minReplicas: 0`. KEDA does it itself, for the HPA that its ScaledObject controls.
pub fn scales_to_zero(autoscaler: &Object) -> bool {
    autoscaler.body["spec"]["minReplicas"] == 0
        || autoscaler.controller_id().is_some_and(|id| id.kind == "ScaledObject")
}

/// When the Deployment controller took the current ReplicaSet to 0, if that is the last scaling that it recorded.
/// A rollout takes only older ReplicaSets to 0.
pub fn time_of_scaling_to_zero(deployment: &Object, events: &[Object]) -> Option<Timestamp> {
    let conditions = deployment.body["status"]["conditions"].as_array()?;
    let progress = conditions.iter().find(|condition| condition["type"] == "Progressing")?;
    let current = progress["message"].as_str()?.split('"').nth(1)?;

    let scalings: Vec<(Timestamp, &str)> = events.iter().filter_map(scaling_in).collect();
    let latest = scalings.iter().map(|(time, _)| *time).max()?;
    scalings.iter().any(|(time, message)| *time == latest && says_zero(message, current)).then_some(latest)
}

fn scaling_in(event: &Object) -> Option<(Timestamp, &str)> {
    let event = Some(&event.body).filter(|event| event["reason"] == "ScalingReplicaSet")?;
    Some((event["lastTimestamp"].as_str()?.parse().ok()?, event["message"].as_str()?))
}

/// The message ends in "NAME to 0", "NAME to 0 from 3" or "NAME from 3 to 0", by the controller's version.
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
