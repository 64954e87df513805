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

fn newest_first(mut events: Vec<Event>) -> Vec<Event> {
    for event in &mut events {
        event.sort_time = event.time.latest().or(event.time.earliest()).unwrap_or(Timestamp::MIN);
    }
    keep_creations_first(&mut events);
    keep_order_of_revisions(&mut events);
    keep_order_of_rollouts(&mut events);

    // The object is gone now, so a deletion with no time is its last event.
    let newest = events.iter().map(|event| event.sort_time).max().unwrap_or(Timestamp::MIN);
    let is_undated_deletion = |event: &Event| event.is_in_inventory() && event.time.latest().is_none();
    events.iter_mut().filter(|event| is_undated_deletion(event)).for_each(|event| event.sort_time = newest);

    events.sort_by_key(|event| (event.sort_time, is_undated_deletion(event)));
    events.reverse();
    events
}

/// An edit that is dated in whole seconds would seem to precede a finely dated creation in its second.
fn keep_creations_first(events: &mut [Event]) {
    let creations = events.iter().filter(|event| event.object_change == Some(ChangeKind::Created));
    let by_second: HashMap<_, _> = creations.map(|event| (event.sort_time.as_second(), event.sort_time)).collect();

    for edit in events.iter_mut().filter(|event| event.object_change.is_none() && event.request().is_none()) {
        if let Some(&created) = by_second.get(&edit.sort_time.as_second())
            && edit.sort_time.subsec_nanosecond() == 0
            && edit.sort_time < created
        {
            edit.sort_time = just_after(created);
        }
    }
}

/// Some of Helm's times are in whole seconds. Within a second, its revisions go by number, each before its uninstall.
fn keep_order_of_revisions(events: &mut [Event]) {
    let position = |event: &Event| {
        let deploy = event.helm().map(|helm| (helm.revision.number, false));
        deploy.or(event.uninstall().map(|revision| (revision.number, true)))
    };
    let mut of_helm: Vec<_> = events.iter_mut().filter(|event| position(event).is_some()).collect();
    of_helm.sort_by_key(|event| (position(event), event.sort_time));

    let mut previous = Timestamp::MIN;
    for event in of_helm {
        if event.sort_time.as_second() == previous.as_second() {
            event.sort_time = event.sort_time.max(just_after(previous));
        }
        previous = event.sort_time;
    }
}

/// Rollouts come in the order of their numbers, and keep it even if their times are too coarse to show it.
fn keep_order_of_rollouts(events: &mut [Event]) {
    let mut previous = Timestamp::MIN;
    for event in events.iter_mut().filter(|event| event.rollout().is_some()) {
        event.sort_time = event.sort_time.max(previous);
        previous = event.sort_time;
    }
}

fn just_after(time: Timestamp) -> Timestamp {
    time.checked_add(SignedDuration::from_nanos(1)).unwrap_or(time)
}

#[cfg(test)]
fn event_at(time: &str, object_change: Option<ChangeKind>) -> Event<'static> {
    let time = super::event::EventTime::At(time.parse().unwrap());
    Event { time, object_change, ..Event::default() }
}

#[test]
fn an_edit_in_the_second_of_the_creation_follows_it() {
    let edit = event_at("2026-01-01T10:00:00Z", None);
    let creation = event_at("2026-01-01T10:00:00.2Z", Some(ChangeKind::Created));

    let order: Vec<_> = newest_first(vec![edit, creation]).iter().map(|event| event.object_change).collect();
    assert!(order == [None, Some(ChangeKind::Created)]);
}

#[test]
fn a_finely_dated_edit_stays_before_a_deletion_and_a_creation_in_its_second() {
    let kinds = [Some(ChangeKind::Created), Some(ChangeKind::Deleted), None];
    let times = ["2026-01-01T10:00:00.7Z", "2026-01-01T10:00:00.2Z", "2026-01-01T10:00:00.1Z"];
    let events = times.into_iter().zip(kinds).map(|(time, object_change)| event_at(time, object_change));

    let order: Vec<_> = newest_first(events.collect()).iter().map(|event| event.object_change).collect();
    assert!(order == kinds);
}
