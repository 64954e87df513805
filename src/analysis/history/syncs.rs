//! Joins the syncs of Argo CD and Flux to what they did.

use super::event::{HistoryEvent, Moment, writer_of};
use crate::model::object::Object;
use crate::tools::syncs::SyncRecord;

/// A sync that no event shows is listed all the same, as it may have changed what nothing keeps.
pub fn join<'a>(
    events: &mut Vec<HistoryEvent<'a>>,
    syncs: &'a [SyncRecord],
    object: &Object,
    is_deployer: &dyn Fn(&str) -> bool,
) {
    let created = object.created().map(|time| time.as_second());

    for sync in syncs.iter().filter(|sync| Some(sync.finished.as_second() + 1) >= created) {
        let mut during: Vec<_> = events.iter_mut().filter(|event| can_be_part(event, sync, is_deployer)).collect();
        if during.iter().any(|event| event.manager.is_some()) {
            during.retain(|event| event.manager.is_some());
        }

        match &mut during[..] {
            [only] => only.sync = Some(sync),
            _ => events.push(HistoryEvent {
                moment: Moment::At(sync.finished),
                sync: Some(sync),
                ..HistoryEvent::default()
            }),
        }
    }
}

fn can_be_part(event: &HistoryEvent, sync: &SyncRecord, is_deployer: &dyn Fn(&str) -> bool) -> bool {
    let seconds = sync.started.as_second()..=sync.finished.as_second() + 1;
    let is_during = event.moment.exact().is_some_and(|time| seconds.contains(&time.as_second()));

    let is_deployers = match &event.manager {
        Some(manager) => is_deployer(manager),
        None => event.suspects.iter().all(|write| is_deployer(writer_of(write))),
    };
    is_during && is_deployers && event.sync.is_none()
}
