//! Events from the syncs that an Argo CD Application or a Flux resource lists in its status.
//!
//! A sync does not say what it changed. It is joined to the one event of the deployer that happened during it. Any
//! other sync becomes an event of its own, because it may have changed a field of which nothing keeps a record.

use super::{EvidenceReport, Source};
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::records::HistoryRecords;
use crate::deployers::release::SyncRecord;
use crate::model::change::ChangeKind;
use crate::model::path::Path;

pub struct Syncs;

impl Source for Syncs {
    fn explain_events<'a>(&self, events: &mut Vec<Event<'a>>, records: &'a HistoryRecords<'a>) {
        // A HelmRelease's history only repeats that of its Helm release.
        let Some(controller) = records.sync_status.as_ref().filter(|_| records.release.is_none()) else { return };
        let created = records.object.created().map(|time| time.as_second());
        let is_created_by_deployer = is_created_by_deployer(records);

        let is_part_of = |event: &Event, sync: &SyncRecord| {
            let is_creation = is_created_by_deployer && event.object_change == Some(ChangeKind::Created);
            // Anybody can edit an object while a sync waits, so an event's time alone is seldom enough.
            let is_time_enough = sync.is_brief || is_creation;
            event.sync().is_none() && is_during(event, sync) && is_by_deployer(event, records).unwrap_or(is_time_enough)
        };

        for sync in controller.syncs.iter().filter(|sync| Some(sync.finished.as_second() + 1) >= created) {
            let mut parts: Vec<_> = events.iter_mut().filter(|event| is_part_of(event, sync)).collect();
            if parts.iter().any(|event| event.manager.is_some()) {
                parts.retain(|event| event.manager.is_some());
            }

            match &mut parts[..] {
                [only] => only.evidence.push(Evidence::Sync(sync)),
                _ => events.push(Event::new(EventTime::At(sync.finished), Evidence::Sync(sync))),
            }
        }
    }

    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        let sync = event.sync()?;
        let controller = records.sync_status.as_ref()?;

        let title = match &sync.revision {
            Some(revision) => format!("{} sync of {revision}", controller.tool.title),
            None => format!("{} sync", controller.tool.title),
        };
        let json = vec![("kind", controller.tool.name.into()), ("revision", sync.revision.clone().into())];
        Some(EvidenceReport { title: Some(title), group: None, json })
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let Some(sync) = event.sync() else { return Vec::new() };

        let mut caveats = Vec::new();
        if sync.has_failed {
            caveats.push("The sync failed.".into());
        }
        if event.manager.is_none() && event.rollout().is_none() {
            caveats.push("Whether it changed this object is not recorded.".into());
        }
        caveats
    }
}

/// A workload's selector is immutable, so it is still owned by whoever created the workload.
fn is_created_by_deployer(records: &HistoryRecords) -> bool {
    let creators = records.object.owners_of(&Path::of(&["spec", "selector"]));
    !creators.is_empty() && creators.iter().all(|owner| records.is_deployer(&owner.manager))
}

fn is_during(event: &Event, sync: &SyncRecord) -> bool {
    let seconds = sync.started.as_second()..=sync.finished.as_second() + 1;
    event.time.exact().is_some_and(|time| seconds.contains(&time.as_second()))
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
