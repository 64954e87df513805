//! Puts a workload's pod templates in the order in which they rolled out.
//!
//! A Deployment keeps each template in a ReplicaSet, and a StatefulSet or DaemonSet in a ControllerRevision. Going back
//! to an earlier template reuses its object under a new number, so one object can stand for several rollouts, and its
//! creation dates only the first of them.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::diff::REVISION_ANNOTATION;
use super::event::EventTime;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;

const REVISION_HISTORY_ANNOTATION: &str = "deployment.kubernetes.io/revision-history";
/// Near this length the controller drops the oldest numbers from that annotation. Its limit is 2000
/// (kubernetes/kubernetes, `maxRevHistoryLengthInChars`, which `SetNewReplicaSetAnnotations` is given).
const FULL_REVISION_HISTORY: usize = 1990;
const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";
const REVISION_HASH_LABEL: &str = "controller-revision-hash";

/// The kind in which a workload's revisions are kept. `None` for any other object.
pub fn revision_kind(workload: &Identity) -> Option<&'static str> {
    match (workload.group(), workload.kind.as_str()) {
        ("apps", "Deployment") => Some("ReplicaSet"),
        ("apps", "StatefulSet" | "DaemonSet") => Some("ControllerRevision"),
        _ => None,
    }
}

/// One numbered revision of a workload.
#[derive(Clone)]
pub struct Rollout {
    pub number: u64,
    pub time: EventTime,
    /// The ReplicaSet or ControllerRevision that has its template.
    object: Arc<Object>,
    /// The number that this object has now, by which `kubectl rollout undo` finds it.
    pub current_number: u64,
}

/// The rollouts that a workload's ReplicaSets or ControllerRevisions record, oldest first.
pub fn rollouts(revisions: &[Arc<Object>], workload_created: Option<Timestamp>) -> Vec<Rollout> {
    let mut rollouts: Vec<_> = revisions.iter().flat_map(of_replica_set).collect();
    if rollouts.is_empty() {
        rollouts = of_controller_revisions(revisions, workload_created);
    }
    rollouts.sort_by_key(|rollout| rollout.number);
    rollouts.dedup_by_key(|rollout| rollout.number);

    EventTime::narrow_sequence(rollouts.iter_mut().map(|rollout| &mut rollout.time));
    rollouts
}

impl Rollout {
    /// A workload with nothing but this template.
    pub fn state(&self) -> Value {
        let body = &self.object.body;
        let mut template = body.get("data").unwrap_or(body)["spec"]["template"].clone();

        if let Some(fields) = template.as_object_mut() {
            fields.remove("$patch");
        }
        if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.remove(TEMPLATE_HASH_LABEL);
        }
        json!({"spec": {"template": template}})
    }

    pub fn is_run_by(&self, pod: &Object) -> bool {
        let revision = &self.object;
        // The label of a StatefulSet's Pod is its revision's name, and that of a DaemonSet's Pod only the hash.
        let is_own_hash = |hash: &str| hash == revision.id.name || revision.label(REVISION_HASH_LABEL) == Some(hash);
        revision.controls(pod) || pod.label(REVISION_HASH_LABEL).is_some_and(is_own_hash)
    }
}

/// A ReplicaSet lists its earlier numbers in an annotation.
fn of_replica_set(replica_set: &Arc<Object>) -> Vec<Rollout> {
    let annotation = replica_set.annotation(REVISION_ANNOTATION).filter(|_| replica_set.id.kind == "ReplicaSet");
    let Some(current_number) = annotation.and_then(|number| number.parse().ok()) else { return Vec::new() };

    let history = replica_set.annotation(REVISION_HISTORY_ANNOTATION).unwrap_or_default();
    let mut numbers: Vec<u64> = history.split(',').filter_map(|number| number.parse().ok()).collect();
    numbers.push(current_number);
    let first_number = numbers.iter().min().copied().filter(|_| history.len() < FULL_REVISION_HISTORY);

    let rollout = |number| {
        let time = match replica_set.created() {
            Some(created) if Some(number) == first_number => EventTime::At(created),
            created => EventTime::Between(created, last_write(replica_set)),
        };
        Rollout { number, time, object: replica_set.clone(), current_number }
    };
    numbers.into_iter().map(rollout).collect()
}

/// When anything but its status was last written.
pub fn last_write(object: &Object) -> Option<Timestamp> {
    object.entries_where(|owner| owner.subresource.is_none()).iter().filter_map(|entry| entry.owner.time).max()
}

/// A ControllerRevision does not list its earlier numbers. Only `managedFields` shows when it got its present one.
fn of_controller_revisions(revisions: &[Arc<Object>], workload_created: Option<Timestamp>) -> Vec<Rollout> {
    let mut numbered: Vec<_> =
        revisions.iter().filter_map(|object| Some((object.body["revision"].as_u64()?, object))).collect();
    numbered.sort_by_key(|(number, _)| *number);

    let mut rollouts = Vec::new();
    for ((number, object), position) in numbered.into_iter().zip(1..) {
        // Renumbering leaves a gap below. Without one, the object still has the number that it was created with.
        let numbered_at = if number == position { object.created() } else { numbering_time(object) };
        // A workload that is created again adopts the old revisions, and that write hides when they were numbered.
        let is_adopted = object.created() < workload_created && numbered_at >= workload_created;
        let time = match numbered_at {
            Some(time) if !is_adopted => EventTime::At(time),
            latest => EventTime::Between(object.created(), latest),
        };
        rollouts.push(Rollout { number, time, object: object.clone(), current_number: number });
    }

    let earlier = rollouts_before_renumbering(&rollouts);
    rollouts.extend(earlier);
    rollouts
}

fn numbering_time(revision: &Object) -> Option<Timestamp> {
    revision.owners_of(&Path::of(&["revision"])).iter().filter_map(|owner| owner.time).max()
}

/// A renumbered revision first rolled out when it was created. If such creations exactly fill a gap in the numbers,
/// those were their numbers.
fn rollouts_before_renumbering(kept: &[Rollout]) -> Vec<Rollout> {
    let renumbered = kept.iter().filter_map(|rollout| {
        let created = rollout.object.created()?;
        (created < rollout.time.exact()?).then_some((created, rollout))
    });
    let mut renumbered: Vec<_> = renumbered.collect();
    renumbered.sort_by_key(|(created, _)| *created);

    let gaps = NumberGap::all(kept);
    let fits_one_gap = |created: Timestamp| gaps.iter().filter(|gap| gap.spans(created)).count() == 1;

    let mut earlier = Vec::new();
    for gap in &gaps {
        let inside: Vec<_> = renumbered.iter().filter(|(created, _)| gap.spans(*created)).collect();
        let fit_nowhere_else = inside.iter().all(|(created, _)| fits_one_gap(*created));
        let have_distinct_times = inside.windows(2).all(|pair| pair[0].0 < pair[1].0);

        if inside.len() as u64 == gap.size && fit_nowhere_else && have_distinct_times {
            for (&(created, rollout), number) in inside.into_iter().zip(gap.first..) {
                earlier.push(Rollout { number, time: EventTime::At(created), ..rollout.clone() });
            }
        }
    }
    earlier
}

/// A run of numbers that no revision has now, and the times of the rollouts around it.
struct NumberGap {
    first: u64,
    size: u64,
    after: Option<Timestamp>,
    before: Option<Timestamp>,
}

impl NumberGap {
    fn all(kept: &[Rollout]) -> Vec<Self> {
        let mut gaps = Vec::new();
        let mut first = 1;
        let mut after = None;

        for rollout in kept {
            if rollout.number > first {
                gaps.push(Self { first, size: rollout.number - first, after, before: rollout.time.latest() });
            }
            first = rollout.number.saturating_add(1);
            after = rollout.time.earliest();
        }
        gaps
    }

    fn spans(&self, time: Timestamp) -> bool {
        self.after <= Some(time) && self.before.is_none_or(|before| time <= before)
    }
}

#[test]
fn a_reused_replica_set_is_two_rollouts_and_dates_only_the_first() {
    let replica_set = |name: &str, created: &str, annotations: Value| {
        let metadata = json!({"name": name, "creationTimestamp": created, "annotations": annotations});
        let body = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata});
        Arc::new(Object::new(body, None).unwrap())
    };
    let (first, second) = ("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z");
    let reused = replica_set("a", first, json!({REVISION_ANNOTATION: "3", REVISION_HISTORY_ANNOTATION: "1"}));
    let other = replica_set("b", second, json!({REVISION_ANNOTATION: "2"}));

    let found: Vec<_> =
        rollouts(&[reused, other], None).iter().map(|one| (one.number, one.current_number, one.time)).collect();
    let [first, second] = [first, second].map(|time| time.parse().unwrap());
    let after_second = EventTime::Between(Some(second), None);
    assert_eq!(found, [(1, 3, EventTime::At(first)), (2, 2, EventTime::At(second)), (3, 3, after_second)]);
}
