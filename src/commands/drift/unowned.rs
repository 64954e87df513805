//! Scaling that leaves no owner. The scale subresource records none for 0, nor for replicas that nobody owned.
//!
//! Additions to an object that has no managedFields, which only their values can tell from defaults.

use jiff::Timestamp;
use serde_json::Value;

use super::baseline::Baseline;
use super::changes::{Cause, DriftChange};
use super::differences::{AdditionFinder, DifferenceKind, OwnerRole, differences};
use crate::apply::defaults;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Object;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::report::ownership_notes;
use crate::run::autoscaler::REPLICAS;

/// Undeclared replicas that nobody owns and that are not the default. An autoscaler may still explain them.
pub fn unowned_replicas(tree: &Ownership, baseline: &Baseline) -> Option<DriftChange> {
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

    let verb = if declared.is_some() { ChangeKind::Added } else { ChangeKind::Edited };
    Some(DriftChange {
        cause: Some(Cause::AuthorNotRecorded),
        ..DriftChange::new(Change { after: Some(live.clone()), ..Change::new(path, verb) })
    })
}

impl DriftChange {
    pub fn is_unowned_scaling(&self) -> bool {
        self.path().is(&REPLICAS) && self.owners.is_empty() && self.live().is_some()
    }

    pub fn is_scaling_to_zero(&self) -> bool {
        self.is_unowned_scaling() && self.live().is_some_and(|replicas| replicas == 0)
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

/// Kinds to which the server adds nothing but what [`completeness::is_servers_own`] names.
const PLAIN_KINDS: [&str; 3] = ["ConfigMap", "Namespace", "ServiceAccount"];
/// The server gives these labels and list items of its own.
const FILLED_KINDS: [&str; 3] = ["Pod", "Job", "Node"];

/// Which additions can be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Findable {
    All,
    /// List items, labels, annotations and data keys, since no default is one.
    NeverDefaults,
    None,
}

pub fn findable(object: &Object, declared: &Value) -> Findable {
    // An apply that sets nothing leaves no entry, so even a saved copy has none to show.
    let manifest = object.with_state(declared.clone(), Vec::new());
    if ownership_notes::chosen(&manifest, &ownership_notes::all_paths(&manifest)).is_empty() {
        return Findable::All;
    }

    // A saved copy may only have lost its entries, and with them the sign of what controllers added.
    if object.origin.is_some() || FILLED_KINDS.contains(&object.id.kind.as_str()) {
        Findable::None
    } else if PLAIN_KINDS.iter().any(|kind| object.id.is_core(kind)) {
        Findable::All
    } else {
        Findable::NeverDefaults
    }
}

pub fn additions(tree: &Ownership, declared: &Value, findable: Findable) -> Vec<DriftChange> {
    let stance = match findable {
        Findable::All => OwnerRole::Editor,
        Findable::NeverDefaults => OwnerRole::Creator,
        Findable::None => return Vec::new(),
    };

    let mut found = differences(&AdditionFinder::of_unowned(tree, stance), declared);
    found.retain(|one| one.difference == DifferenceKind::Undeclared && !is_clusters_own(tree.object, &one.path));

    let added = found.into_iter().map(|one| DriftChange {
        cause: Some(Cause::AuthorNotRecorded),
        ..DriftChange::new(Change::between(one.path.clone(), None, one.live().cloned()))
    });
    added.collect()
}

/// What the server and Kubernetes' controllers put on an object.
fn is_clusters_own(object: &Object, path: &Path) -> bool {
    const CONTROLLERS_KEYS: [&str; 5] = [
        "deployment.kubernetes.io/",
        "pv.kubernetes.io/",
        "volume.kubernetes.io/",
        "volume.beta.kubernetes.io/",
        "autoscaling.alpha.kubernetes.io/",
    ];
    let key = path.last().and_then(Element::name).unwrap_or_default();

    match (path.name_at(0), path.name_at(1)) {
        (Some("metadata"), Some("labels" | "annotations")) => CONTROLLERS_KEYS.iter().any(|own| key.starts_with(own)),
        (Some("metadata"), _) => true,
        _ => ownership_notes::is_servers_own(&object.id, path),
    }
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
