//! Events from the syncs that an Argo CD Application or a Flux resource lists in its status.
//!
//! A sync does not say what it changed. It is joined to the one event of the deployer that happened during it. Any
//! other sync that can have written the object becomes an event of its own, because it may have changed a field of
//! which nothing keeps a record.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::{EventGroup, EvidenceReport, Source};
use crate::audit::write::LoggedWrite;
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::records::HistoryRecords;
use crate::deployers::release::{SyncRecord, SyncResult, SyncStatus};
use crate::model::change::ChangeKind;
use crate::model::entry::{Entry, Owner};
use crate::model::path::Path;
use crate::report::release::short_revision;

pub const MAY_FOLLOW_SYNC: &str = "Only its time ties this rollout to the sync. It may be somebody's edit just after.";

pub struct Syncs;

impl Source for Syncs {
    fn explain_events<'a>(&self, events: &mut Vec<Event<'a>>, records: &'a HistoryRecords<'a>) {
        // A HelmRelease's history only repeats that of its Helm release.
        let Some(status) = records.sync_status.as_ref().filter(|_| !records.deploys_through_helm()) else { return };

        for record in &status.syncs {
            let sync = ObjectSync { record, status, records };
            if sync.join_requests(events) {
                continue;
            }
            match status.result_of(record, &records.object.id) {
                Some(SyncResult::LeftAlone) => {}
                Some(SyncResult::Refused) => events.push(Event { changes: Some(Vec::new()), ..sync.own_event() }),
                Some(SyncResult::Pruned) => sync.add_deletion(events),
                Some(SyncResult::Sent) | None if records.is_live => sync.add_write(events),
                Some(SyncResult::Sent) | None => {}
            }
        }
    }

    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        let (sync, status) = (event.sync()?, records.sync_status.as_ref()?);
        let state = match (sync.has_failed, status.is_running(sync)) {
            (true, _) => Some("failed"),
            (false, true) => Some("running"),
            (false, false) => None,
        };

        let what = |revision: Option<String>| {
            let of = revision.map(|revision| format!(" of {revision}")).unwrap_or_default();
            format!("sync{of}{}", state.map(|state| format!(" ({state})")).unwrap_or_default())
        };
        let group = EventGroup {
            release: status.release.clone(),
            started: sync.started,
            title: what(sync.revision.as_deref().map(short_revision)),
            command: status.tool.name.into(),
            has_failed: sync.has_failed,
        };

        let json = vec![
            ("kind", status.tool.name.into()),
            ("release", status.release.name.clone().into()),
            ("revision", sync.revision.clone().into()),
            ("status", state.into()),
        ];
        let title = format!("{} {}", status.tool.title, what(sync.revision.clone()));
        Some(EvidenceReport { title: Some(title), group: Some(group), json })
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let Some(sync) = event.sync() else { return Vec::new() };

        let mut caveats = Vec::new();
        if sync.has_failed {
            caveats.push("The sync failed.".into());
        }
        if may_follow_sync(event) {
            caveats.push(MAY_FOLLOW_SYNC.into());
        }
        if is_refusal(event) {
            caveats.push("The server refused its write to this object.".into());
        } else if event.manager.is_none() && event.rollout().is_none() && event.object_change.is_none() {
            caveats.push("Whether it changed this object is not recorded.".into());
        }
        caveats
    }
}

/// Whether it is a sync that could not write the object.
pub fn is_refusal(event: &Event) -> bool {
    matches!(event.evidence[..], [Evidence::Sync(_)]) && event.changes.is_some() && event.object_change.is_none()
}

/// Whether it is a rollout from the second after the sync, and neither a manager nor a request shows whose.
fn may_follow_sync(event: &Event) -> bool {
    let is_anonymous = event.manager.is_none() && event.matched.requests.is_empty() && event.object_change.is_none();
    let times = event.time.exact().zip(event.sync().map(|sync| sync.finished));
    is_anonymous && event.rollout().is_some() && times.is_some_and(|(time, end)| time.as_second() > end.as_second())
}

/// One sync, as it concerns one object.
struct ObjectSync<'a> {
    record: &'a SyncRecord,
    status: &'a SyncStatus,
    records: &'a HistoryRecords<'a>,
}

impl<'a> ObjectSync<'a> {
    fn own_event(&self) -> Event<'a> {
        Event::new(EventTime::At(self.record.finished), Evidence::Sync(self.record))
    }

    fn seconds(&self) -> RangeInclusive<i64> {
        let end = if self.status.is_running(self.record) { i64::MAX } else { self.record.finished.as_second() + 1 };
        self.record.started.as_second()..=end
    }

    fn has_time(&self, time: Option<Timestamp>) -> bool {
        time.is_some_and(|time| self.seconds().contains(&time.as_second()))
    }

    /// Joins it to every event whose logged requests its controller sent during it, and returns whether there is one.
    /// Argo CD writes a Role twice.
    fn join_requests(&self, events: &mut [Event<'a>]) -> bool {
        let is_own = |write: &&LoggedWrite| {
            let is_controllers = self.status.tool.own_names.contains(&write.writer());
            (is_controllers || self.records.is_deployer(write.writer())) && self.has_time(Some(write.received))
        };

        let mut has_joined = false;
        for event in events.iter_mut().filter(|event| event.sync().is_none() && !self.may_be_other_syncs(event)) {
            let requests = &event.matched.requests;
            if event.matched.is_complete && !requests.is_empty() && requests.iter().all(is_own) {
                event.evidence.push(Evidence::Sync(self.record));
                has_joined = true;
            }
        }
        has_joined
    }

    fn add_deletion(&self, events: &mut Vec<Event<'a>>) {
        let is_logged = |event: &&mut Event| {
            event.request().is_some_and(|write| write.is_delete()) && self.has_time(event.time.exact())
        };
        match events.iter_mut().find(is_logged) {
            Some(logged) => logged.evidence.push(Evidence::Sync(self.record)),
            None if self.records.is_live => {}
            None => events.push(Event { object_change: Some(ChangeKind::Deleted), ..self.own_event() }),
        }
    }

    fn add_write(&self, events: &mut Vec<Event<'a>>) {
        let records = self.records;
        if Some(*self.seconds().end()) < records.object.created().map(Timestamp::as_second) {
            return;
        }
        self.date_reused_replica_set(events);

        let is_part = |event: &Event| {
            let is_creation = event.object_change == Some(ChangeKind::Created) && is_created_by_deployer(records);
            // Anybody can edit an object while a sync waits, so an event's time alone is seldom enough.
            let is_time_enough = self.record.is_brief || is_creation;
            event.sync().is_none()
                && self.has_time(event.time.exact())
                && !self.may_be_other_syncs(event)
                && is_by_deployer(event, records).unwrap_or(is_time_enough)
        };
        let mut parts: Vec<_> = events.iter_mut().filter(|event| is_part(event)).collect();
        if parts.iter().any(|event| event.manager.is_some()) {
            parts.retain(|event| event.manager.is_some());
        }

        let has_written_nothing_since = deployers_last_entry(records)
            .and_then(|entry| entry.owner.time)
            .is_some_and(|last_write| last_write.as_second() < *self.seconds().start());
        match &mut parts[..] {
            [only] => only.evidence.push(Evidence::Sync(self.record)),
            [] if has_written_nothing_since => {}
            _ => events.push(self.own_event()),
        }
    }

    /// A sync's last second is only a margin. What happened in it belongs to the next sync, if that had begun. A second
    /// in which the syncs of two users both ran is neither's.
    fn may_be_other_syncs(&self, event: &Event) -> bool {
        let Some(time) = event.time.exact().map(Timestamp::as_second) else { return false };
        let has_begun = |other: &SyncRecord| other.started > self.record.started && other.started.as_second() <= time;
        let is_rival = |other: &SyncRecord| {
            other.user != self.record.user && (other.started.as_second()..=other.finished.as_second()).contains(&time)
        };

        let syncs = &self.status.syncs;
        let is_in_margin = time > self.record.finished.as_second();
        let is_in_next_sync = is_in_margin && syncs.iter().any(has_begun);
        is_in_next_sync || syncs.iter().any(is_rival) || self.may_be_forgotten_syncs(time_of_write(event))
    }

    /// A failed or selective sync is forgotten when the next begins. So only the newest sync is known to have had
    /// no other in its margin.
    fn may_be_forgotten_syncs(&self, written: Option<Timestamp>) -> bool {
        let is_after_end = written.is_some_and(|time| time.as_second() > self.record.finished.as_second());
        is_after_end && self.status.syncs.iter().any(|other| other.started > self.record.started)
    }

    /// A rollout that went back to an earlier template has only bounds. It was made by the deployer's last write if
    /// that lies in this sync, the deployer alone holds what changed, and no other known sync can have made it.
    fn date_reused_replica_set(&self, events: &mut Vec<Event<'a>>) {
        let records = self.records;
        let Some(entry) = deployers_last_entry(records).filter(|entry| self.has_time(entry.owner.time)) else { return };
        if self.may_be_forgotten_syncs(entry.owner.time) {
            return;
        }
        let Some(position) = events.iter().rposition(|event| event.rollout().is_some()) else { return };
        let (rollout, Some(time)) = (&events[position], entry.owner.time) else { return };

        let is_undated = rollout.time.exact().is_none() && rollout.time.seconds_of_write().contains(&time.as_second());
        let has_other_sync = events.iter().any(|other| {
            let is_in_bounds = other.sync().is_some_and(|sync| Some(sync.started) > rollout.time.earliest());
            is_in_bounds && other.rollout().is_none()
        });
        if !is_undated || has_other_sync || !is_held_by_deployer_alone(rollout, records) {
            return;
        }

        let rollout = &mut events[position];
        rollout.time = EventTime::At(time);
        rollout.manager = Some(entry.owner.manager.clone());
        if rollout.entry().is_none() {
            rollout.evidence.push(Evidence::Entry(entry));
        }
        events.retain(|event| !matches!(event.evidence[..], [Evidence::Entry(own)] if std::ptr::eq(own, entry)));
    }
}

/// A rollout can be dated later than the write that caused it. `None` if nothing ties the event to a writer.
fn time_of_write(event: &Event) -> Option<Timestamp> {
    let last_request = event.matched.requests.iter().map(|write| write.received).max();
    let entry_time = event.entry().and_then(|entry| entry.owner.time);
    let own_time = event.time.exact().filter(|_| event.manager.is_some());
    last_request.or(entry_time).or(own_time)
}

fn deployers_last_entry<'a>(records: &HistoryRecords<'a>) -> Option<&'a Entry> {
    let is_deployers = |owner: &Owner| owner.subresource.is_none() && records.is_deployer(&owner.manager);
    records.object.entries_where(is_deployers).into_iter().max_by_key(|entry| entry.owner.time)
}

/// Whoever had rolled back by hand would hold the fields too, even after the deployer applied the same values.
fn is_held_by_deployer_alone(rollout: &Event, records: &HistoryRecords) -> bool {
    let set_paths = rollout.changes().iter().filter(|change| change.after.is_some()).map(|change| &change.path);
    let owners: Vec<_> = set_paths.flat_map(|path| records.object.owners_of(path)).collect();
    !owners.is_empty() && owners.iter().all(|owner| records.is_deployer(&owner.manager))
}

/// A workload's selector is immutable, so it is still owned by whoever created the workload.
fn is_created_by_deployer(records: &HistoryRecords) -> bool {
    let creators = records.object.owners_of(&Path::of(&["spec", "selector"]));
    !creators.is_empty() && creators.iter().all(|owner| records.is_deployer(&owner.manager))
}

/// `None` if the event has neither a manager nor a request.
fn is_by_deployer(event: &Event, records: &HistoryRecords) -> Option<bool> {
    let requests = &event.matched.requests;
    match &event.manager {
        Some(manager) => Some(records.is_deployer(manager)),
        None if requests.is_empty() => None,
        None => Some(requests.iter().all(|write| records.is_deployer(write.writer()))),
    }
}
