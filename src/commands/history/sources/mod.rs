//! The sources of history. Each file turns one kind of record into events, and says how its evidence is printed.
//!
//! To add a source, write a file that implements [`Source`], add it to [`SOURCES`], and give it a variant of
//! `Evidence`. It can make reads of its own through `HistoryRecords::context`.

pub mod audit_log;
pub mod baseline;
pub mod helm;
mod inventory;
pub mod managed_fields;
pub mod rollouts;
pub mod scalings;
pub mod syncs;
mod uninstalls;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::event::{Event, PreviousRevision};
use super::records::HistoryRecords;
use crate::deployers::release::ReleaseId;
use crate::output::note::{NoteCode, NoteReport};
use crate::report::ReportBuilder;

/// Events are built in this order, and evidence, caveats and notes are printed in it.
pub const SOURCES: [&dyn Source; 9] = [
    &rollouts::Rollouts,
    &helm::HelmRevisions,
    &uninstalls::Uninstalls,
    &syncs::Syncs,
    &audit_log::AuditRequests,
    &managed_fields::ManagedFields,
    &scalings::Scalings,
    &baseline::StandingEdits,
    &inventory::Inventory,
];

pub trait Source {
    /// Joins each of its records to an event of an earlier source, or else adds an event for it.
    fn add_events<'a>(&self, _draft: &mut EventsBuilder<'a>, _records: &'a HistoryRecords<'a>) {}

    /// The same, for a source that has to see the events of all the others first.
    fn explain_events<'a>(&self, _events: &mut Vec<Event<'a>>, _records: &'a HistoryRecords<'a>) {}

    /// Its evidence for an event, if it has any.
    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport>;

    /// What its evidence leaves in doubt about an event, as sentences.
    fn caveats(&self, _event: &Event) -> Vec<String> {
        Vec::new()
    }

    /// What its records cannot show of the object's past as a whole.
    fn limits(&self, _records: &HistoryRecords, _builder: &ReportBuilder) -> Vec<NoteReport> {
        Vec::new()
    }
}

/// An object's events while the sources add to them.
pub struct EventsBuilder<'a> {
    pub events: Vec<Event<'a>>,
    /// One for each logged write, oldest first. Sources look here for the requests behind their events. The audit log's
    /// source then moves those that are left to `events`.
    pub requests: Vec<Event<'a>>,
}

/// One piece of evidence, ready to print. In JSON it is an item of an event's `sources`.
#[derive(Clone, Default)]
pub struct EvidenceReport {
    /// Its part of the event's headline, such as `rollout 3`.
    pub title: Option<String>,
    /// Set if the same record is evidence for events of several objects.
    pub group: Option<EventGroup>,
    /// A key whose value is null is left out.
    json: Vec<(&'static str, Value)>,
}

/// The events that a timeline prints under one headline, such as those of one Helm revision.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct EventGroup {
    pub release: ReleaseId,
    pub started: Timestamp,
    /// Such as `revision 7` or `sync of 0123abc`.
    pub title: String,
    /// What made it, such as `helm upgrade`.
    pub command: String,
    pub has_failed: bool,
}

impl EvidenceReport {
    /// Evidence that adds nothing to the headline, and has only a `kind` in JSON.
    fn of_kind(kind: &'static str) -> Self {
        Self { json: vec![("kind", kind.into())], ..Self::default() }
    }
}

impl Serialize for EvidenceReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let present = self.json.iter().filter(|(_, value)| !value.is_null());
        let sorted: BTreeMap<_, _> = present.map(|(key, value)| (key, value)).collect();
        sorted.serialize(serializer)
    }
}

/// The caveat for a numbered revision whose predecessor is gone. `noun` is what such a revision is called.
fn previous_revision_caveat(noun: &str, previous: PreviousRevision) -> Option<String> {
    match previous {
        PreviousRevision::Adjacent => None,
        PreviousRevision::Older(kept) => Some(format!(
            "It is compared with {noun} {kept}. Those in between are gone, and can have made some of these changes."
        )),
        PreviousRevision::Gone => Some(format!("The {noun} before it is gone, so what it changed is not known.")),
    }
}

/// The notes on where numbered revisions begin, and on the gaps among them. `numbers` are in ascending order.
fn kept_revision_notes(noun: &str, numbers: &[u64], first_time: Option<Timestamp>) -> Vec<NoteReport> {
    let Some(&first) = numbers.first() else { return Vec::new() };
    let time = first_time.map(|time| format!(" ({time:.0})")).unwrap_or_default();
    let message = match first {
        ..=1 => format!("The record begins with {noun} {first}{time}."),
        _ => format!("Nothing is kept from before {noun} {first}{time}."),
    };
    let mut notes = vec![NoteReport { code: NoteCode::HistoryBegins, message }];

    let mut gaps = Vec::new();
    for (&before, &after) in numbers.iter().zip(&numbers[1..]) {
        match after.saturating_sub(before) {
            ..=1 => {}
            2 => gaps.push((before + 1).to_string()),
            _ => gaps.push(format!("{} to {}", before + 1, after - 1)),
        }
    }
    if !gaps.is_empty() {
        let message = format!("These {noun}s are gone: {}.", gaps.join(", "));
        notes.push(NoteReport { code: NoteCode::RevisionsGone, message });
    }
    notes
}

#[test]
fn the_notes_name_the_first_revision_and_every_gap() {
    let notes = kept_revision_notes("rollout", &[2, 3, 5, 9], None);
    let messages: Vec<_> = notes.iter().map(|note| note.message.as_str()).collect();
    assert_eq!(messages, ["Nothing is kept from before rollout 2.", "These rollouts are gone: 4, 6 to 8."]);
}
