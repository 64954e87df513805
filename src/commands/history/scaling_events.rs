//! Reads the Kubernetes Events in which the Deployment controller and an autoscaler record that they changed a size.

use jiff::Timestamp;

use crate::commands::drift::SCALING_EVENT_REASON;
use crate::model::object::Object;
use crate::run::context::ObjectContext;

const AUTOSCALER_REASON: &str = "SuccessfulRescale";

/// What a workload's Events say about its size. Both lists are oldest first.
#[derive(Default)]
pub struct ScalingRecords {
    pub resizings: Vec<Resizing>,
    pub by_autoscaler: Vec<Scaling>,
}

/// A change of a workload's replicas.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub time: Timestamp,
    /// Older controllers and autoscalers do not say.
    pub from: Option<u64>,
    pub to: u64,
    pub is_automatic: bool,
}

/// A change of the replicas of one ReplicaSet.
pub struct Resizing {
    pub replica_set: String,
    pub scaling: Scaling,
}

impl ScalingRecords {
    pub fn read(context: &ObjectContext) -> Self {
        let workload = &*context.object;
        let mut records = Self::default();
        if workload.id.group() != "apps" || !matches!(workload.id.kind.as_str(), "Deployment" | "StatefulSet") {
            return records;
        }

        if workload.id.kind == "Deployment" {
            let events = context.events_about(workload, SCALING_EVENT_REASON).unwrap_or_default();
            records.resizings = occurrences(&events).filter_map(|(time, message)| resizing(time, message)).collect();
        }
        if let Some(autoscaler) = context.horizontal_autoscaler() {
            let events = context.events_about(&autoscaler, AUTOSCALER_REASON).unwrap_or_default();
            records.by_autoscaler = occurrences(&events).filter_map(|(time, message)| rescale(time, message)).collect();
        }
        records
    }
}

/// The time and message of each occurrence, oldest first. An Event that was repeated dates its first and its last.
fn occurrences(events: &[Object]) -> impl Iterator<Item = (Timestamp, &str)> {
    let mut all = Vec::new();
    for event in events {
        let Some(message) = event.body["message"].as_str() else { continue };
        let time = |key: &str| event.body[key].as_str()?.parse::<Timestamp>().ok();
        let (first, last) = (time("firstTimestamp"), time("lastTimestamp"));

        // Similar Events are combined into one, which has the message of the last.
        let first = first.filter(|_| first != last && !message.starts_with("(combined from similar events)"));
        all.extend(first.into_iter().chain(last).map(|time| (time, &event.id.name, message)));
    }
    // A name ends in the time of its creation, in nanoseconds.
    all.sort();
    all.into_iter().map(|(time, _, message)| (time, message))
}

/// `Scaled up replica set NAME from 1 to 3`. Older controllers have `to 3 from 1`, or only `to 3`. See `scaleReplicaSet`
/// in kubernetes/kubernetes v1.34.3, pkg/controller/deployment/sync.go.
fn resizing(time: Timestamp, message: &str) -> Option<Resizing> {
    let (_, rest) = message.split_once(" replica set ")?;
    let words: Vec<_> = rest.split(' ').collect();
    let count_after = |word| words[1..].windows(2).find(|pair| pair[0] == word)?[1].parse().ok();

    let scaling = Scaling { time, from: count_after("from"), to: count_after("to")?, is_automatic: false };
    Some(Resizing { replica_set: words[0].into(), scaling })
}

/// `New size: 3; reason: ...`. See `reconcileAutoscaler` in kubernetes/kubernetes v1.34.3,
/// pkg/controller/podautoscaler/horizontal.go.
fn rescale(time: Timestamp, message: &str) -> Option<Scaling> {
    let (_, rest) = message.split_once("New size: ")?;
    Some(Scaling { time, from: None, to: rest.split(';').next()?.parse().ok()?, is_automatic: true })
}

#[test]
fn every_form_of_the_controllers_message_is_read() {
    let counts = |ending: &str| {
        let Resizing { replica_set, scaling } = resizing(Timestamp::MIN, &format!("Scaled up replica set {ending}"))?;
        Some((replica_set, scaling.from, scaling.to))
    };
    assert_eq!(counts("web-1 from 1 to 3"), Some(("web-1".into(), Some(1), 3)));
    assert_eq!(counts("web-1 to 3 from 1"), Some(("web-1".into(), Some(1), 3)));
    assert_eq!(counts("web-1 to 3"), Some(("web-1".into(), None, 3)));
    assert_eq!(counts("web-1"), None);
}
