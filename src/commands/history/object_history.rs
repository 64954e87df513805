//! Takes one object from its records to its report, together with the objects that configure it.

use std::sync::Mutex;

use jiff::Timestamp;

use super::event::Event;
use super::field_flag::{SelectedFields, UnmatchedFields};
use super::filter::EventFilter;
use super::objects::{FoundIn, HistoryObject};
use super::pods::{self, PodScope};
use super::records::{HistoryRecords, label_selector};
use super::report::{HistoryReport, RelatedReport};
use super::{analysis, overview, sources};
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Report;
use crate::report::note::Note;
use crate::report::unread::FailedRead;
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;
use crate::store::cache::lock;

/// What a run asks of each of its objects.
pub struct HistoryQuery<'q, 'f> {
    pub filter: &'q EventFilter,
    /// Helm's revisions from well before this time are not read.
    pub read_since: Option<Timestamp>,
    pub audit: &'q AuditIndex,
    pub unmatched: &'q Mutex<UnmatchedFields<'f>>,
}

/// Why an object is looked at.
#[derive(Clone, Copy)]
enum Role<'r> {
    Selected,
    /// It configures these Pods.
    Related(&'r PodScope),
}

impl HistoryQuery<'_, '_> {
    pub fn report_on(&self, found: &HistoryObject, context: &ObjectContext) -> Report<HistoryReport> {
        for FailedRead { read, error } in found.failed_reads.iter().cloned() {
            _ = context.track_read::<()>(|| read, Err(error));
        }
        let mut report = self.own_report(found, context, Role::Selected);

        let name = found.pod.as_ref().or(Some(&found.object).filter(|object| object.id.is_core("Pod")));
        let pods = PodScope { labels: label_selector(&found.object), name: name.map(|pod| pod.id.name.clone()) };
        for (relation, related) in &found.related {
            let own_context = ObjectContext::new(context.run, related.object.clone(), None);
            let Report { id, notes, body, .. } = self.own_report(related, &own_context, Role::Related(&pods));
            context.adopt_failed_reads(&own_context);

            let new_notes: Vec<_> = notes.into_iter().filter(|note| !report.notes.contains(note)).collect();
            report.notes.extend(new_notes);
            report.body.related.push(RelatedReport { id, relation: *relation, events: body.events });
        }

        let lacks = found.lacks.iter().map(|id| format!("It reads {}, which does not exist.", id.reference()));
        report.notes.extend(lacks.map(|message| NoteReport::new(NoteCode::Missing, message)));
        if let Some(pod) = &found.pod {
            report.id = pod.id.clone();
        }
        report
    }

    fn own_report(&self, found: &HistoryObject, context: &ObjectContext, role: Role) -> Report<HistoryReport> {
        let records = found.read_records(context, self.read_since, self.audit);
        let events = events_of(found, &records, role);
        let builder = records.builder();

        let fields = SelectedFields::new(&self.filter.fields, &records, &events);
        lock(self.unmatched).add_object(&fields, &builder);
        let selected = self.filter.select(&events, &records, &fields);

        let mut history = HistoryReport::new(&selected, &records, found.pod.as_ref(), &builder);
        // The record of an empty revision stands only for that revision, and has no past of its own.
        if matches!(found.source, FoundIn::EmptyRevision(..)) {
            history.limits.clear();
        }

        let scope = if let Role::Related(pods) = role { pods.clone() } else { PodScope::default() };
        let printed: Vec<_> = selected.iter().map(|selected| selected.whole).collect();
        let pods = pods::of_events(context, &events, &printed, &scope);
        for ((report, selected), pods) in history.events.iter_mut().zip(&selected).zip(pods) {
            report.is_undated = selected.whole.is_undated(self.filter.period.since);
            report.pods = pods;
        }

        let damaged_lines = self.audit.damaged_lines;
        let notes = Vec::from_iter((damaged_lines > 0).then_some(Note::DamagedAuditLines(damaged_lines)));
        let mut report = builder.report(&context.with_read_notes(notes), history);
        report.notes.extend(sources::helm::damage_notes(&records));
        report
    }
}

/// Unless the object was asked for by its name or its type, its controllers' routine writes are left out.
fn events_of<'a>(found: &HistoryObject, records: &'a HistoryRecords<'a>, role: Role) -> Vec<Event<'a>> {
    let mut events = match found.source {
        FoundIn::EmptyRevision(_, number) => analysis::events_of_empty_revision(records, number),
        _ => analysis::events(records),
    };
    if records.context.run.selection.targets.is_empty() || matches!(role, Role::Related(_)) {
        events.retain(|event| !overview::is_routine(event, records.object));
    }
    events
}
