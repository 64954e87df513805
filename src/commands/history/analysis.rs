//! Builds one object's events from its records. Each source adds its own events, or joins its evidence to those of the
//! sources before it.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::event::Event;
use super::records::HistoryRecords;
use super::sources::{EventsBuilder, SOURCES, audit_log, helm};
use crate::model::change::ChangeKind;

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

    keep_creations_first(&mut events);

    // The object is gone now, so a deletion with no time is its last event.
    let newest = events.iter().map(|event| event.sort_time).max().unwrap_or(Timestamp::MIN);
    let is_undated_deletion = |event: &Event| event.is_in_inventory() && event.time.latest().is_none();
    events.iter_mut().filter(|event| is_undated_deletion(event)).for_each(|event| event.sort_time = newest);

    events.sort_by_key(|event| (event.sort_time, is_undated_deletion(event)));
    events.reverse();
    events
}

/// Only a log has times finer than a second. So an edit in the second of a logged creation would seem to precede it.
fn keep_creations_first(events: &mut [Event]) {
    let creations = events.iter().filter(|event| event.object_change == Some(ChangeKind::Created));
    let by_second: HashMap<_, _> = creations.map(|event| (event.sort_time.as_second(), event.sort_time)).collect();

    for edit in events.iter_mut().filter(|event| event.object_change.is_none() && event.request().is_none()) {
        if let Some(&created) = by_second.get(&edit.sort_time.as_second())
            && edit.sort_time < created
        {
            edit.sort_time = created.checked_add(SignedDuration::from_nanos(1)).unwrap_or(created);
        }
    }
}

#[test]
fn an_edit_in_the_second_of_the_creation_follows_it() {
    let at = |time: &str, object_change| {
        let time = super::event::EventTime::At(time.parse().unwrap());
        Event { time, object_change, ..Event::default() }
    };
    let (edit, creation) = (at("2026-01-01T10:00:00Z", None), at("2026-01-01T10:00:00.2Z", Some(ChangeKind::Created)));

    let order: Vec<_> = newest_first(vec![edit, creation]).iter().map(|event| event.object_change).collect();
    assert!(order == [None, Some(ChangeKind::Created)]);
}
