//! Joins the syncs of Argo CD and Flux to what they did.

use crate::commands::history::event::{Event, Moment};
use crate::deployers::release::SyncRecord;
use crate::model::change::ChangeKind;
use crate::model::object::Object;
use crate::model::path::Path;

/// A sync that no event shows is listed all the same, as it may have changed what nothing keeps.
pub fn join<'a>(
    events: &mut Vec<Event<'a>>,
    syncs: &'a [SyncRecord],
    object: &Object,
    is_deployer: &dyn Fn(&str) -> bool,
) {
    let created = object.created().map(|time| time.as_second());
    // A workload's selector cannot be changed, so it stays with whoever created it.
    let creators = object.owners_of(&Path::of(&["spec", "selector"]));
    let is_created_by_deployer = !creators.is_empty() && creators.iter().all(|owner| is_deployer(&owner.manager));
    let is_part = |event: &Event, sync: &SyncRecord| {
        let is_creation = is_created_by_deployer && event.fate == Some(ChangeKind::Created);
        event.sync.is_none() && is_during(event, sync) && is_deployers(event, sync.is_brief || is_creation, is_deployer)
    };

    for sync in syncs.iter().filter(|sync| Some(sync.finished.as_second() + 1) >= created) {
        let mut during: Vec<_> = events.iter_mut().filter(|event| is_part(event, sync)).collect();
        if during.iter().any(|event| event.manager.is_some()) {
            during.retain(|event| event.manager.is_some());
        }

        match &mut during[..] {
            [only] => only.sync = Some(sync),
            _ => events.push(Event { moment: Moment::At(sync.finished), sync: Some(sync), ..Event::default() }),
        }
    }
}

fn is_during(event: &Event, sync: &SyncRecord) -> bool {
    let seconds = sync.started.as_second()..=sync.finished.as_second() + 1;
    event.moment.exact().is_some_and(|time| seconds.contains(&time.as_second()))
}

/// Anybody can edit an object while a sync waits, so an event's time alone is seldom enough.
fn is_deployers(event: &Event, is_time_enough: bool, is_deployer: &dyn Fn(&str) -> bool) -> bool {
    let requests = &event.matched.requests;
    match &event.manager {
        Some(manager) => is_deployer(manager),
        None if requests.is_empty() => is_time_enough,
        None => requests.iter().all(|write| is_deployer(write.writer())),
    }
}
