//! The deletion of an object that its release still lists. Only an audit log has its time and its user, and the release
//! has a time before it and, if it is Helm's, the object's last manifest.

use jiff::Timestamp;

use super::{EvidenceReport, Source};
use crate::commands::drift::BaselineKind;
use crate::commands::history::diff::removal_of;
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::records::HistoryRecords;
use crate::model::Named;
use crate::model::change::ChangeKind;

pub struct Inventory;

/// When an event shows that the object was there. Only an object that exists can conflict.
fn time_of_existence(event: &Event) -> Option<Timestamp> {
    let by_helm =
        event.helm().filter(|helm| helm.has_conflicted || (helm.has_written == Some(true) && !helm.drops_object));
    event.request().map(|write| write.received).or(by_helm.and(event.time.earliest()))
}

impl Source for Inventory {
    fn explain_events<'a>(&self, events: &mut Vec<Event<'a>>, records: &'a HistoryRecords<'a>) {
        let Some(missing) = &records.missing else { return };

        let is_last_deletion = |event: &Event| {
            let is_deletion = matches!(event.object_change, Some(ChangeKind::Deleted | ChangeKind::MarkedForDeletion));
            is_deletion && event.time.latest() >= missing.last_deployed
        };
        let deletions = events.iter().enumerate().filter(|(_, event)| is_last_deletion(event));
        let known = deletions.max_by_key(|(_, event)| event.time.latest()).map(|(position, _)| position);

        let position = known.unwrap_or_else(|| {
            let last_seen = events.iter().filter_map(time_of_existence).max();
            let time = EventTime::Between(missing.last_deployed.max(last_seen), None);
            events.push(Event { time, object_change: Some(ChangeKind::Deleted), ..Event::default() });
            events.len() - 1
        });

        let deletion = &mut events[position];
        deletion.evidence.push(Evidence::Inventory);
        if let Some(manifest) = missing.manifest.as_ref().filter(|_| deletion.changes().is_empty()) {
            deletion.add_declared_changes(&removal_of(manifest, records.ty), |_| true);
        }
    }

    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        let missing = records.missing.as_ref().filter(|_| event.is_in_inventory())?;

        let mut report = EvidenceReport::of_kind("baseline");
        let kind = if missing.manifest.is_some() { BaselineKind::Helm } else { BaselineKind::Inventory };
        report.json.push(("baseline", kind.name().into()));
        report.json.push(("release", missing.release.name.clone().into()));
        Some(report)
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        Vec::from_iter(event.is_in_inventory().then(|| "Its release still lists it.".into()))
    }
}
