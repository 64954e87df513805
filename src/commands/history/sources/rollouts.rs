//! Events from a workload's rollouts. Each one changed the pod template from that of the rollout before it.
//!
//! A ReplicaSet or ControllerRevision does not say who caused it. The manager comes from `managedFields`, and the user
//! from the logged requests of that time.

use jiff::Timestamp;

use super::{EventsBuilder, EvidenceReport, Source, kept_revision_notes, managed_fields, previous_revision_caveat};
use crate::audit::{RolloutQuery, WorkloadWrite, match_rollouts};
use crate::commands::history::diff::{changes_between, touches};
use crate::commands::history::event::{Event, Evidence, PreviousRevision, RolloutEvidence};
use crate::commands::history::records::HistoryRecords;
use crate::commands::history::workload_revisions::Rollout;
use crate::model::change::ChangeKind;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::output::note::{NoteCode, NoteReport};
use crate::report::ReportBuilder;

pub struct Rollouts;

impl Source for Rollouts {
    fn add_events<'a>(&self, draft: &mut EventsBuilder<'a>, records: &'a HistoryRecords<'a>) {
        let HistoryRecords { object, rollouts, ty, .. } = records;
        let states: Vec<_> = rollouts.iter().map(Rollout::state).collect();

        let mut events = Vec::new();
        for (position, rollout) in rollouts.iter().enumerate() {
            let previous_state = states[..position].last();
            let changes = previous_state.map(|previous| changes_between(previous, &states[position], *ty));
            events.push(Event { changes, ..event_of(rollout, &rollouts[..position]) });
        }
        managed_fields::find_rollout_managers(&mut events, &states, object);

        if let Some(log) = &records.log {
            let writes = draft.requests.iter().filter_map(|request| workload_write(request, object)).collect();
            let queries: Vec<_> = events.iter().map(|event| rollout_query(event, object)).collect();
            let matches = match_rollouts(log, writes, &queries);
            events.iter_mut().zip(matches).for_each(|(event, matched)| event.matched = matched);
        }
        draft.events.extend(events);
    }

    fn evidence(&self, event: &Event, _: &HistoryRecords) -> Option<EvidenceReport> {
        let RolloutEvidence { number, previous, repeats } = event.rollout()?;
        let title = match repeats {
            Some(earlier) => format!("rollout {number} (back to {earlier})"),
            None => format!("rollout {number}"),
        };
        let json = vec![
            ("kind", "rollout".into()),
            ("revision", number.into()),
            ("repeats", repeats.into()),
            ("comparedWith", previous.older().into()),
        ];
        Some(EvidenceReport { title: Some(title), group: None, json })
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let Some(rollout) = event.rollout() else { return Vec::new() };

        let mut caveats = Vec::new();
        if rollout.repeats.is_some() && event.time.exact().is_none() {
            caveats.push("Its ReplicaSet was reused, so its time is not recorded.".into());
        }
        caveats.extend(previous_revision_caveat("rollout", rollout.previous));
        caveats
    }

    fn limits(&self, records: &HistoryRecords, _: &ReportBuilder) -> Vec<NoteReport> {
        let Some(kind) = records.revision_kind() else { return Vec::new() };
        let Some(first) = records.rollouts.first() else {
            let message = format!("No {kind} of it was found, so its rollouts are not known.");
            return vec![NoteReport { code: NoteCode::RevisionsGone, message }];
        };

        let numbers: Vec<_> = records.rollouts.iter().map(|rollout| rollout.number).collect();
        kept_revision_notes("rollout", &numbers, first.time.exact())
    }
}

/// The event without its changes.
fn event_of<'a>(rollout: &Rollout, earlier: &[Rollout]) -> Event<'a> {
    let previous = earlier.last();
    let with_same_template = earlier.iter().rfind(|other| other.current_number == rollout.current_number);
    let evidence = RolloutEvidence {
        number: rollout.number,
        previous: PreviousRevision::of(rollout.number, previous.map(|previous| previous.number)),
        repeats: with_same_template.map(|other| other.number),
    };

    Event {
        object_change: (rollout.number == 1).then_some(ChangeKind::Created),
        ..Event::new(rollout.time, Evidence::Rollout(evidence))
    }
}

fn workload_write<'a>(request: &Event<'a>, workload: &Object) -> Option<WorkloadWrite<'a>> {
    let can_change =
        |path: &Path| request.changes.is_none() || request.changes().iter().any(|change| touches(change, path));
    WorkloadWrite::of(request.request()?, can_change, workload.id.kind == "Deployment")
}

fn rollout_query<'e>(event: &'e Event, workload: &Object) -> RolloutQuery<'e> {
    let manager = event.manager.as_deref();
    let last_write = manager.and_then(|manager| managed_fields::last_write_of(manager, workload));
    RolloutQuery {
        seconds: event.time.seconds_of_write(),
        is_dated: event.time.exact().is_some(),
        manager,
        last_write: last_write.map(Timestamp::as_second),
        changed: event.changes().iter().map(|change| &change.path).collect(),
        is_rollback: event.rollout().is_some_and(|rollout| rollout.repeats.is_some()),
        is_one_step: event.is_one_step(),
    }
}
