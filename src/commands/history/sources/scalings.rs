//! Scalings, from the Kubernetes Events of a Deployment and of an autoscaler. A cluster keeps Events for about an hour.
//!
//! The Deployment controller records each resizing of a ReplicaSet, and a rollout makes many of those. A resizing is a
//! change of the Deployment's own replicas only if that ReplicaSet had all the Pods.

use jiff::Timestamp;

use super::helm::is_time_of;
use super::{EvidenceReport, Source};
use crate::commands::history::event::{Event, EventTime, Evidence, ScalingEvidence};
use crate::commands::history::records::HistoryRecords;
use crate::commands::history::scaling_events::{Resizing, Scaling, ScalingRecords};
use crate::commands::history::workload_revisions::last_write;
use crate::deployers::managers::is_controller_manager;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::workload::REPLICAS;

/// A controller acts within this many seconds of a write.
const REACTION_SECONDS: i64 = 1;

pub struct Scalings;

impl Source for Scalings {
    fn explain_events<'a>(&self, events: &mut Vec<Event<'a>>, records: &'a HistoryRecords<'a>) {
        let scalings = scalings(records);
        for (position, scaling) in scalings.iter().enumerate() {
            let still_stands = position + 1 == scalings.len() && records.object.body["spec"]["replicas"] == scaling.to;
            add_scaling(events, scaling, still_stands, records);
        }
        correct_revisions(events, records);
    }

    fn evidence(&self, event: &Event, _: &HistoryRecords) -> Option<EvidenceReport> {
        let is_automatic = event.scaling()?.is_automatic;
        let title = match (is_automatic, event.rollout().is_some() || event.helm().is_some()) {
            (true, _) => Some("scaled by its autoscaler".into()),
            (false, false) => Some("scaled".into()),
            (false, true) => None,
        };
        Some(EvidenceReport { title, ..EvidenceReport::of_kind("event") })
    }
}

/// Oldest first. An autoscaler's Event and the Deployment's are one scaling.
fn scalings(records: &HistoryRecords) -> Vec<Scaling> {
    let ScalingRecords { resizings, by_autoscaler } = &records.scalings;
    let of_whole = (0..resizings.len()).filter(|position| scales_whole_workload(*position, records));
    let mut scalings: Vec<_> = of_whole.map(|position| resizings[position].scaling).collect();

    for automatic in by_autoscaler {
        match scalings.iter_mut().find(|own| own.to == automatic.to && are_close(own.time, automatic.time)) {
            Some(own) => own.is_automatic = true,
            None => scalings.push(*automatic),
        }
    }
    scalings.sort_by_key(|scaling| scaling.time);
    scalings
}

fn scales_whole_workload(position: usize, records: &HistoryRecords) -> bool {
    let resizings = &records.scalings.resizings;
    let Resizing { replica_set, scaling } = &resizings[position];
    let is_own = |other: &Resizing| other.replica_set == *replica_set;
    let (previous, next) = (resizings[..position].last(), resizings.get(position + 1));

    if starts_after_deletion(position, records) || has_deleted_neighbour(position, records) {
        return false;
    }

    // A rollout starts its ReplicaSet from 0. So does a scaling, after one to 0.
    let can_be_from_zero = scaling.from.is_none_or(|from| from == 0);
    let is_during = |time: EventTime| match time {
        EventTime::At(time) => are_close(time, scaling.time),
        bounds => can_be_from_zero && bounds.latest().is_none_or(|latest| latest >= scaling.time),
    };
    let continues_own = previous.is_some_and(is_own);
    if !continues_own && records.rollouts.iter().any(|rollout| is_during(rollout.time)) {
        return false;
    }

    // The Recreate strategy empties the old ReplicaSet long before it starts the new one.
    let recreates = records.object.body["spec"]["strategy"]["type"] == "Recreate";
    let stays_empty = next.map_or(records.object.body["spec"]["replicas"] == 0, is_own);
    if recreates && scaling.to == 0 && !stays_empty {
        return false;
    }

    let mut others = records.workload_revisions.iter().filter(|other| other.id.name != *replica_set);
    let is_alone = !resizings.iter().any(|other| !is_own(other) && are_close(other.scaling.time, scaling.time));
    !records.rollouts.is_empty() && is_alone && others.all(|other| was_empty_at(other, scaling.time, resizings))
}

/// When the ReplicaSet of this name was created. `None` if the one that it had at `time` has been deleted.
fn creation_of(name: &str, time: Timestamp, records: &HistoryRecords) -> Option<Timestamp> {
    let kept = records.workload_revisions.iter().find(|revision| revision.id.name == name)?;
    kept.created().filter(|created| *created <= time)
}

/// A ReplicaSet starts from 0 in its rollout, whose record is deleted with it. So does one that takes its place.
fn starts_after_deletion(position: usize, records: &HistoryRecords) -> bool {
    let resizings = &records.scalings.resizings;
    let Resizing { replica_set, scaling } = &resizings[position];
    let mut earlier = resizings[..position].iter().filter(|other| other.replica_set == *replica_set);

    match creation_of(replica_set, scaling.time, records) {
        Some(created) => are_close(created, scaling.time) && earlier.any(|other| other.scaling.time < created),
        None => scaling.from.is_none_or(|from| from == 0) && earlier.next().is_none(),
    }
}

/// Whether another ReplicaSet, which has been deleted since, still had Pods.
fn has_deleted_neighbour(position: usize, records: &HistoryRecords) -> bool {
    let resizings = &records.scalings.resizings;
    let (own, (earlier, later)) = (&resizings[position], resizings.split_at(position));
    let is_deleted = |one: &Resizing| creation_of(&one.replica_set, own.scaling.time, records).is_none();

    let had_pods = |other: &Resizing| match earlier.iter().rfind(|last| last.replica_set == other.replica_set) {
        Some(last) => last.scaling.to > 0,
        None => other.scaling.from != Some(0),
    };
    // One with no later Event may have been deleted by then. That is assumed only beside a ReplicaSet that outlived it.
    let others = if is_deleted(own) { &resizings[..] } else { later };
    others.iter().any(|other| other.replica_set != own.replica_set && is_deleted(other) && had_pods(other))
}

/// Events can be dropped or expire, so a ReplicaSet counts as empty only where its own times agree.
fn was_empty_at(replica_set: &Object, time: Timestamp, resizings: &[Resizing]) -> bool {
    let mut own = resizings.iter().filter(|resizing| resizing.replica_set == replica_set.id.name);
    match own.find(|resizing| resizing.scaling.time >= time) {
        _ if replica_set.created() > Some(time) => true,
        Some(next) => next.scaling.from == Some(0),
        None => replica_set.body["spec"]["replicas"] == 0 && last_write(replica_set).is_some_and(|last| last < time),
    }
}

fn add_scaling<'a>(events: &mut Vec<Event<'a>>, scaling: &Scaling, still_stands: bool, records: &'a HistoryRecords) {
    let position = position_of_cause(events, scaling, still_stands, records).unwrap_or_else(|| {
        events.push(Event::default());
        events.len() - 1
    });
    let event = &mut events[position];

    if event.time.exact().is_none() {
        event.time = EventTime::At(scaling.time);
    }
    event.evidence.push(Evidence::Scaling(ScalingEvidence { is_automatic: scaling.is_automatic }));

    let path = Path::of(&REPLICAS);
    let is_known = event.changes().iter().any(|change| change.path == path && change.before.is_some());
    if !is_known || (scaling.from.is_some() && event.declared_before.contains(&path)) {
        let (before, after) = (scaling.from.map(Into::into), Some(scaling.to.into()));
        event.set_change(Change { path, kind: ChangeKind::Changed, before, after });
    }
}

/// A Helm revision's changes come from its manifest and the one before. After a scaling they mislead: the revision
/// resets a count that its manifest leaves alone, and changes none that the scaling has set already.
fn correct_revisions(events: &mut [Event], records: &HistoryRecords) {
    let path = Path::of(&REPLICAS);
    let count_after = |event: &Event| event.changes().iter().find(|change| change.path == path)?.after.clone();

    let mut dated: Vec<_> = events.iter_mut().filter(|event| event.time.exact().is_some()).collect();
    dated.sort_by_key(|event| event.time.exact());

    let mut scaled_to = None;
    for event in dated {
        if event.scaling().is_some() {
            scaled_to = count_after(event);
            continue;
        }
        let Some(helm) = event.helm().filter(|helm| helm.has_written != Some(false)) else { continue };
        let Some(scaled) = scaled_to.take().filter(|_| helm.has_written.is_some()) else { continue };

        let manifest = helm.revision.manifest_of(&records.object.id);
        let declared = manifest.and_then(|manifest| path.find(manifest)).filter(|count| count.is_number());
        let is_logged_in_full = event.request().is_some_and(|write| write.has_body());
        match declared {
            _ if is_logged_in_full || event.changes.is_none() || event.object_change.is_some() => {}
            Some(count) if *count == scaled => event.remove_change(&path),
            // A scaling during a rollout leaves no Event of its own, so the count before is not certain.
            Some(count) if count_after(event).is_none() => event
                .set_change(Change { after: Some(count.clone()), ..Change::new(path.clone(), ChangeKind::Changed) }),
            Some(_) | None => {}
        }
    }
}

/// The event that made the write, if exactly one can have.
fn position_of_cause(
    events: &[Event],
    scaling: &Scaling,
    still_stands: bool,
    records: &HistoryRecords,
) -> Option<usize> {
    let path = Path::of(&REPLICAS);
    let only = |fits: &dyn Fn(&Event) -> bool| {
        let mut fitting = events.iter().enumerate().filter(|(_, event)| event.scaling().is_none() && fits(event));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(position, _)| position)
    };
    let is_just_before = |event: &Event| {
        let delay = event.time.exact().map(|time| scaling.time.as_second() - time.as_second());
        delay.is_some_and(|delay| (-i64::from(scaling.is_automatic)..=REACTION_SECONDS).contains(&delay))
    };

    let sets_count = |event: &Event| {
        let has_count = |change: &Change| change.path == path && change.after == Some(scaling.to.into());
        let is_part_of_revision = event.helm().is_some_and(|helm| is_time_of(helm.revision, scaling.time, records));
        event.changes().iter().any(has_count) && (is_just_before(event) || is_part_of_revision)
    };
    // Audit policies often leave out controllers, so a person's request is not taken for an autoscaler's.
    let is_unexplained_request = |event: &Event| {
        let fits_cause = event
            .request()
            .is_some_and(|write| !write.has_body() && (!scaling.is_automatic || is_controller_manager(write.writer())));
        fits_cause && event.object_change.is_none() && is_just_before(event)
    };
    let is_owner = |event: &Event| {
        let owner = event.entry().filter(|entry| still_stands && entry.fields.contains(&path));
        owner.is_some_and(|entry| is_just_before(event) || (entry.owner.time.is_none() && !entry.owner.applies()))
    };
    only(&sets_count).or_else(|| only(&is_unexplained_request)).or_else(|| only(&is_owner))
}

fn are_close(one: Timestamp, other: Timestamp) -> bool {
    (one.as_second() - other.as_second()).abs() <= REACTION_SECONDS
}
