//! Builds one object's events from its records. Each source adds its own events, or joins its evidence to those of the
//! sources before it.

use jiff::Timestamp;

use super::event::Event;
use super::records::HistoryRecords;
use super::sources::{EventsBuilder, SOURCES, audit_log, helm};

/// An object's events, newest first.
pub fn events<'a>(records: &'a HistoryRecords<'a>) -> Vec<Event<'a>> {
    let mut draft = EventsBuilder { events: Vec::new(), requests: audit_log::request_events(records) };
    for source in SOURCES {
        source.add_events(&mut draft, records);
    }
    for source in SOURCES {
        source.explain_events(&mut draft.events, records);
    }
    newest_first(draft.events)
}

/// The event of a Helm revision that changed no object.
pub fn events_of_empty_revision<'a>(records: &'a HistoryRecords<'a>, number: u64) -> Vec<Event<'a>> {
    newest_first(Vec::from_iter(helm::empty_revision(records, number)))
}

/// Rollouts come in the order of their numbers, and keep it even if their times are too coarse to show it.
fn newest_first(mut events: Vec<Event>) -> Vec<Event> {
    let mut last_rollout = Timestamp::MIN;
    for event in &mut events {
        event.sort_time = event.time.latest().or(event.time.earliest()).unwrap_or(Timestamp::MIN);
        if event.rollout().is_some() {
            last_rollout = last_rollout.max(event.sort_time);
            event.sort_time = last_rollout;
        }
    }

    // The object is gone now, so a deletion with no time is its last event.
    let newest = events.iter().map(|event| event.sort_time).max().unwrap_or(Timestamp::MIN);
    let is_undated_deletion = |event: &Event| event.is_in_inventory() && event.time.latest().is_none();
    events.iter_mut().filter(|event| is_undated_deletion(event)).for_each(|event| event.sort_time = newest);

    events.sort_by_key(|event| (event.sort_time, is_undated_deletion(event)));
    events.reverse();
    events
}
