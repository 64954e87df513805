//! Events from the requests in an audit log. A request that made a rollout or was part of a Helm revision is merged
//! into that event. Every other write is an event of its own.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{EventsBuilder, EvidenceReport, Source};
use crate::audit::write::{LogSpan, LoggedWrite, WHOLE_COLLECTION};
use crate::audit::{RequestMatch, may_repeat_values};
use crate::commands::history::deletions::{Deletion, DeletionOutcome, is_deletion_by_hand, selects};
use crate::commands::history::diff::{is_before_known, removal_of};
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::helm_states::declared;
use crate::commands::history::records::HistoryRecords;
use crate::commands::history::replay::Replay;
use crate::model::change::ChangeKind;
use crate::model::object::{Identity, Object};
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

    /// Where the log has no content for a deletion, the Helm revision of that time has what was declared.
    fn explain_events<'a>(&self, events: &mut Vec<Event<'a>>, records: &'a HistoryRecords<'a>) {
        let Some(release) = &records.release else { return };

        for event in events.iter_mut().filter(|event| event.object_change == Some(ChangeKind::Deleted)) {
            let Some(write) = event.request().filter(|_| event.changes.is_none()) else { continue };
            let deployed = release.revisions.iter().rfind(|one| one.has_succeeded() && one.started < write.received);
            if let Some(manifest) = deployed.and_then(|revision| declared(revision, &records.object.id)) {
                event.add_declared_changes(&removal_of(&manifest, records.ty), |_| true);
            }
        }
    }

    /// The log is also evidence for an event with several requests, if it names the author.
    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        let names_author = event.matched.is_complete && !event.matched.requests.is_empty() && event.author().is_known();
        let Some(write) = event.request() else { return names_author.then(|| EvidenceReport::of_kind("audit")) };

        let (along_with, title) = if write.object.is_namespace() && !is_direct(write, records) {
            (Some("namespace"), Some("with its namespace".into()))
        } else if write.deletes_collection() {
            (Some("collection"), Some(collection_title(write, records)))
        } else {
            (None, None)
        };
        let id = Some(write.id.clone()).filter(|id| !id.is_empty());
        let json = vec![("kind", "audit".into()), ("auditID", id.into()), ("deletedWith", along_with.into())];
        Some(EvidenceReport { title, json, ..EvidenceReport::default() })
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let Some(write) = event.request() else { return Vec::new() };

        let mut caveats = Vec::new();
        if write.is_delete() && event.object_change.is_none() {
            caveats.push(
                "A later request found the object. So this was a dry run or only marked it, or a controller that the log \
                 leaves out created it again."
                    .into(),
            );
        }
        if write.follows_gap && event.rollout().is_none() && event.changes().iter().any(|one| one.before.is_some()) {
            caveats.push("The old values are from before a gap in the log, and may have changed during it.".into());
        }

        let lacks_old_value = event.changes().iter().any(|change| !is_before_known(change));
        if lacks_old_value && (write.is_scaling() || may_repeat_values(write)) {
            caveats.push("Where the old value is unknown, the request may only have repeated it.".into());
        }
        caveats
    }

    fn limits(&self, records: &HistoryRecords, builder: &ReportBuilder) -> Vec<NoteReport> {
        let mut notes = Vec::new();
        if !records.is_live && records.release.is_none() && records.missing.is_none() && records.sync_status.is_none() {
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
    let writes: Vec<_> = records.changing_writes().collect();
    let direct: Vec<_> = writes.iter().copied().filter(|write| is_direct(write, records)).collect();
    let looked_up = look_up_survivor(records, &writes);

    let mut builder = RequestEvents {
        records,
        present: if records.is_live { Some(records.object) } else { looked_up.as_ref() },
        replay: Replay::new(records.object, records.ty),
        exists: None,
        is_namespace_deleted: false,
        possible_deletions: Vec::new(),
        events: Vec::new(),
    };
    let mut later = &direct[..];
    for write in writes {
        later = &later[usize::from(is_direct(write, records))..];
        if write.is_delete() { builder.add_deletion(write, later) } else { builder.add_write(write) }
    }
    builder.events
}

/// The events of an object's logged writes so far, and what they show of it.
struct RequestEvents<'a, 'r> {
    records: &'r HistoryRecords<'a>,
    /// The object of that name in the cluster, or in the files.
    present: Option<&'r Object>,
    replay: Replay<'a>,
    /// `None` until a write shows it.
    exists: Option<bool>,
    is_namespace_deleted: bool,
    /// Deletions of its namespace that were repeated, and so can have been dry runs.
    possible_deletions: Vec<&'a LoggedWrite>,
    events: Vec<Event<'a>>,
}

impl<'a> RequestEvents<'a, '_> {
    fn add_write(&mut self, write: &'a LoggedWrite) {
        let is_creation = write.creates() || (self.exists != Some(true) && answers_with_new_object(write));
        self.exists = Some(true);
        self.is_namespace_deleted &= !is_creation;
        self.possible_deletions.clear();

        let changes = self.replay.step(write, is_creation);
        let object_change = is_creation.then_some(ChangeKind::Created);
        self.events.push(Event { object_change, changes, ..request_event(write) });
    }

    /// `later` are the later writes that name the object.
    fn add_deletion(&mut self, write: &'a LoggedWrite, later: &[&LoggedWrite]) {
        let is_direct = is_direct(write, self.records);
        // The deletion of the namespace stands for its controller's.
        if write.is_by_namespace_controller() && self.is_namespace_deleted {
            return;
        }
        if !is_direct && write.object.is_namespace() {
            match namespace_outcome(write, self.records) {
                DeletionOutcome::DryRun => return,
                DeletionOutcome::MarkedOrDryRun => return self.possible_deletions.push(write),
                DeletionOutcome::Marked | DeletionOutcome::Deleted => self.is_namespace_deleted = true,
            }
        }
        if self.records.object.id.name == WHOLE_COLLECTION {
            let event = Event { object_change: Some(ChangeKind::Deleted), ..request_event(write) };
            return self.events.extend(is_direct.then_some(event));
        }
        if !is_direct && !self.is_reached_by(write, later) {
            return;
        }

        let is_sweep = |next: &&LoggedWrite| !is_direct && next.is_by_namespace_controller();
        let sweeps = later.iter().take_while(|next| is_sweep(next)).count();
        let present = self.present.filter(|present| self.was_read_after(present, write));
        let creation = self.events.iter().rev().filter_map(Event::request).find(|earlier| earlier.creates());
        let deletion = Deletion { write, is_direct, creation, later: &later[sweeps..], present };
        let outcome = deletion.outcome();

        if write.left_out_before.is_some() {
            self.replay.forget();
        }
        self.replay.observe(later[..sweeps].first().unwrap_or(&write));
        let (object_change, changes) = match outcome {
            DeletionOutcome::DryRun => return,
            DeletionOutcome::MarkedOrDryRun => (None, None),
            DeletionOutcome::Marked if deletion.survivor().is_some() => (Some(ChangeKind::MarkedForDeletion), None),
            DeletionOutcome::Marked => (Some(ChangeKind::MarkedForDeletion), self.replay.removals()),
            DeletionOutcome::Deleted => (Some(ChangeKind::Deleted), self.replay.removals()),
        };
        let mut event = Event { object_change, changes, ..request_event(write) };
        if write.object.is_namespace() {
            event.matched.requests.splice(..0, self.possible_deletions.drain(..));
        }
        self.events.push(event);

        // An object that is only marked is gone at a time that the log may not show.
        self.exists = Some(outcome == DeletionOutcome::MarkedOrDryRun);
        if outcome == DeletionOutcome::Deleted {
            self.replay.forget();
        }
    }

    /// Whether a deletion that does not name the object is known to have included it.
    fn is_reached_by(&self, write: &LoggedWrite, later: &[&LoggedWrite]) -> bool {
        let name = &self.records.object.id.name;
        let is_swept = later.first().is_some_and(|next| next.is_by_namespace_controller());
        let is_older = self.present.and_then(Object::created).is_some_and(|created| created <= write.received);

        let exists = self.exists.unwrap_or(is_swept || is_older);
        exists && selects(write, name, self.replay.whole_state())
    }

    /// A file can have been saved before the request, unless the object has a later time in it.
    fn was_read_after(&self, present: &Object, write: &LoggedWrite) -> bool {
        let is_later = |time: Option<Timestamp>| time > Some(write.received);
        !self.records.context.run.is_offline()
            || present.metadata("deletionTimestamp").is_some()
            || present.entries.iter().any(|entry| is_later(entry.owner.time))
    }
}

fn request_event(write: &LoggedWrite) -> Event<'_> {
    Event {
        manager: write.manager.clone(),
        matched: RequestMatch::certain(write),
        ..Event::new(EventTime::At(write.received), Evidence::Request(write))
    }
}

/// Whether the request names this object, and not its namespace or its collection.
fn is_direct(write: &LoggedWrite, records: &HistoryRecords) -> bool {
    let id = &records.object.id;
    write.object.name == id.name && write.object.is_namespace() == id.is_core("Namespace")
}

/// For a log with no HTTP status, which would tell an apply that creates.
fn answers_with_new_object(write: &LoggedWrite) -> bool {
    let created = || write.response.value()?["metadata"]["creationTimestamp"].as_str()?.parse::<Timestamp>().ok();
    write.http.is_none() && created().is_some_and(|time| write.seconds().contains(&time.as_second()))
}

/// An object that only the log names may still be there, if its deletion was a dry run or waits. A read that fails
/// leaves the log's word standing.
fn look_up_survivor(records: &HistoryRecords, writes: &[&LoggedWrite]) -> Option<Object> {
    let id = &records.object.id;
    let is_in_doubt = |write: &&LoggedWrite| is_deletion_by_hand(write) && !write.response.is_logged();
    let is_needed = !records.is_live && id.name != WHOLE_COLLECTION && writes.iter().any(is_in_doubt);
    is_needed.then(|| records.context.run.store.get_batched(id).ok())?
}

/// What a deletion did to the namespace itself. Only one with no body can have been a dry run.
fn namespace_outcome(write: &LoggedWrite, records: &HistoryRecords) -> DeletionOutcome {
    if write.request.is_logged() {
        return DeletionOutcome::Deleted;
    }
    let (run, name) = (records.context.run, &write.object.name);
    let id = Identity { api_version: "v1".into(), kind: "Namespace".into(), namespace: None, name: name.clone() };

    let mut later = records.audit.writes_to(&id, run);
    let creation = later.iter().copied().rfind(|other| other.creates() && other.received <= write.received);
    later.retain(|other| other.received > write.received);
    let look_up = || run.store.cache().get(id.clone(), || run.store.get_batched(&id).map(Arc::new));
    let present = if run.is_offline() { None } else { look_up().ok() };
    Deletion { write, is_direct: true, creation, later: &later, present: present.as_deref() }.outcome()
}

fn collection_title(write: &LoggedWrite, records: &HistoryRecords) -> String {
    let selectors: Vec<_> =
        ["labelSelector", "fieldSelector"].iter().filter_map(|name| write.parameter(name)).collect();
    match &selectors[..] {
        [] if write.http.is_none() => "by deletecollection".into(),
        [] => "with all of its kind".into(),
        _ => records.context.run.secrets.hide_credentials(&format!("with all that match {}", selectors.join(","))),
    }
}

/// Merges each rollout with the one request that made it. The rollouts of Helm revisions have theirs already.
fn merge_into_rollouts<'a>(events: &mut [Event<'a>], requests: &[Event<'a>]) {
    let mut rollouts: Vec<_> = events.iter_mut().filter(|event| event.rollout().is_some()).collect();

    for rollout in rollouts.iter_mut().filter(|rollout| rollout.helm().is_none()) {
        let Some(sole) = rollout.matched.sole_request() else {
            rollout.time = time_of_requests(rollout).unwrap_or(rollout.time);
            continue;
        };
        let is_sole = |write: &LoggedWrite| std::ptr::eq(write, sole);
        if let Some(request) = requests.iter().find(|request| request.request().is_some_and(is_sole)) {
            rollout.merge_request(request);
        }
    }
    // A rollout that now has an exact time bounds its neighbours more closely.
    EventTime::narrow_sequence(rollouts.into_iter().map(|rollout| &mut rollout.time));
}

/// A rollout that has only bounds was set off by one of its requests, even if the log does not show by which.
fn time_of_requests(rollout: &Event) -> Option<EventTime> {
    let RequestMatch { requests, is_complete } = &rollout.matched;
    let are_within_bounds = requests.iter().all(|write| write.is_during(&rollout.time.seconds_of_write()));
    if rollout.time.exact().is_some() || !is_complete || !are_within_bounds {
        return None;
    }

    let (first, last) = (requests.first()?.received, requests.last()?.received);
    if first.as_second() == last.as_second() {
        Some(EventTime::At(first))
    } else {
        Some(EventTime::Between(Some(first), Some(last)))
    }
}

fn no_values_message(records: &HistoryRecords, builder: &ReportBuilder) -> String {
    if records.revision_kind().is_some() {
        return "Earlier values are kept only for the pod template.".into();
    }
    if !records.is_live {
        let cause = if records.log.is_some() { "The audit log has no bodies" } else { "Its release has no manifests" };
        return format!("{cause}, so no values are kept.");
    }
    if records.baseline.as_ref().is_some_and(|one| one.declared.is_some() && !one.drift.changes.is_empty()) {
        return "Of its earlier values, only those that were last declared are kept.".into();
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
