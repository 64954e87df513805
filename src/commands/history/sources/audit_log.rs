//! Events from the requests in an audit log. A request that made a rollout or was part of a Helm revision is merged
//! into that event. Every other write is an event of its own.

use std::collections::HashSet;

use super::{EventsBuilder, EvidenceReport, Source};
use crate::audit::RequestMatch;
use crate::audit::write::{LogSpan, LoggedWrite};
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::records::HistoryRecords;
use crate::commands::history::replay::{Replay, object_change};
use crate::output::note::{NoteCode, NoteReport};
use crate::report::ReportBuilder;

pub struct AuditRequests;

impl Source for AuditRequests {
    fn add_events<'a>(&self, draft: &mut EventsBuilder<'a>, _: &'a HistoryRecords<'a>) {
        let EventsBuilder { events, requests } = draft;
        merge_into_rollouts(events, requests);

        let merged: HashSet<_> = events.iter().filter_map(Event::request).map(std::ptr::from_ref).collect();
        let is_merged = |write| merged.contains(&std::ptr::from_ref(write));
        requests.retain(|request| !request.request().is_some_and(is_merged));
        events.extend(std::mem::take(requests));
    }

    /// The log is also evidence for an event with several requests, if it names the author.
    fn evidence(&self, event: &Event, _: &HistoryRecords) -> Option<EvidenceReport> {
        let names_author = event.matched.is_complete && !event.matched.requests.is_empty() && event.author().is_known();
        (event.request().is_some() || names_author).then(|| EvidenceReport::of_kind("audit"))
    }

    fn limits(&self, records: &HistoryRecords, builder: &ReportBuilder) -> Vec<NoteReport> {
        let mut notes = Vec::new();
        if !records.is_live && records.release.is_none() {
            let message = "This object was not found, and is known only from the audit log.".into();
            notes.push(NoteReport { code: NoteCode::Missing, message });
        }

        let has_manifests = records.release.as_ref().is_some_and(|release| !release.revisions.is_empty());
        if !has_manifests && !records.changing_writes().any(LoggedWrite::has_body) {
            notes.push(NoteReport { code: NoteCode::NoValuesKept, message: no_values_message(records, builder) });
        }

        notes.extend(records.log.as_ref().map(|log| span_note(log.coverage.span)));
        notes
    }
}

/// One event for each logged write, oldest first.
pub fn request_events<'a>(records: &HistoryRecords<'a>) -> Vec<Event<'a>> {
    let mut replay = Replay::new(&records.object.id, records.ty);
    let event = |write: &'a LoggedWrite| Event {
        manager: write.manager.clone(),
        matched: RequestMatch::certain(write),
        object_change: object_change(write),
        changes: replay.step(write),
        ..Event::new(EventTime::At(write.received), Evidence::Request(write))
    };
    records.changing_writes().map(event).collect()
}

/// Merges each rollout with the one request that made it. The rollouts of Helm revisions have theirs already.
fn merge_into_rollouts<'a>(events: &mut [Event<'a>], requests: &[Event<'a>]) {
    let mut rollouts: Vec<_> = events.iter_mut().filter(|event| event.rollout().is_some()).collect();

    for rollout in rollouts.iter_mut().filter(|rollout| rollout.helm().is_none()) {
        let Some(sole) = rollout.matched.sole_request() else { continue };
        let is_sole = |write: &LoggedWrite| std::ptr::eq(write, sole);
        if let Some(request) = requests.iter().find(|request| request.request().is_some_and(is_sole)) {
            rollout.merge_request(request);
        }
    }
    // A rollout that now has an exact time bounds its neighbours more closely.
    EventTime::narrow_sequence(rollouts.into_iter().map(|rollout| &mut rollout.time));
}

fn no_values_message(records: &HistoryRecords, builder: &ReportBuilder) -> String {
    if records.revision_kind().is_some() {
        return "Earlier values are kept only for the pod template.".into();
    }
    if !records.is_live {
        return "The audit log has no bodies, so no values are kept.".into();
    }
    let watch = builder.object_command("kubectl owners watch", &[]);
    format!(
        "No earlier values are kept for this object, only the time of each manager's last write. An audit log with \
         bodies has them, and `{watch}` shows changes as they happen."
    )
}

pub fn span_note(LogSpan { first, last }: LogSpan) -> NoteReport {
    let message = if first <= last {
        format!("The audit log was read from {first:.0} to {last:.0}.")
    } else {
        format!("The audit log ends at {last:.0}, before the time asked about.")
    };
    NoteReport { code: NoteCode::LogSpan, message }
}
