//! An object's events, and what its history cannot tell.
//!
//! What a history, or one of its events, cannot tell.
//!
//! The events of many objects, told as one.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use jiff::Timestamp;

use serde_json::Value;

use super::analysis::{History, HistoryLimit, PodStanding};
use super::event::{Event, Moment, Predecessor};
use super::fields::LastChange;
use super::records::Records;
use super::sources::managed_fields::declared_fields;
use super::sources::rollouts::keeper_kind;
use super::undo::UndoReport;
use crate::audit::write::LogSpan;
use crate::audit::{Actor, Author};
use crate::deployers::helm::{self, ReleaseName};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::counted;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Report;
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::report::note::Note;

pub struct HistoryReport {
    /// Newest first.
    pub events: Vec<EventReport>,
    pub limits: Vec<NoteReport>,
    pub pod: Option<PodReport>,
    /// Its events are printed among those of other objects.
    pub is_in_timeline: bool,
}

pub struct PodReport {
    pub workload: Identity,
    pub runs: Option<u64>,
    pub words: String,
}

#[derive(Clone)]
pub struct EventReport {
    pub moment: Moment,
    pub rank: Timestamp,
    pub sources: Vec<EventSource>,
    pub manager: Option<String>,
    /// The program, where the log names no manager.
    pub program: Option<String>,
    pub author: AuthorReport,
    pub verb: Option<String>,
    pub subresource: Option<String>,
    pub fate: Option<ChangeKind>,
    /// `None` where no record has them.
    pub changes: Option<Vec<(ChangeKind, Redacted<Change>)>>,
    /// Where the changes are not known, the fields that the writer has held since.
    pub holds: Vec<Path>,
    /// The same for people.
    pub held_fields: Vec<String>,
    pub webhooks: Vec<String>,
    pub caveats: Vec<String>,
    pub undo: Option<UndoReport>,
}

#[derive(Clone, PartialEq)]
pub enum EventSource {
    Rollout { number: u64, repeats: Option<u64>, compared_with: Option<u64> },
    Release(ReleaseSource),
    Sync { tool: &'static str, title: &'static str, revision: Option<String> },
    Audit,
    Entry,
}

#[derive(Clone, PartialEq)]
pub struct ReleaseSource {
    pub tool: &'static str,
    pub release: ReleaseName,
    pub number: u64,
    pub started: Timestamp,
    pub status: String,
    pub has_succeeded: bool,
    pub chart: Option<String>,
    pub rolls_back_to: Option<u64>,
    pub compared_with: Option<u64>,
}

/// At most one of the two is set.
#[derive(Clone, Default)]
pub struct AuthorReport {
    pub user: Option<Requester>,
    /// Newest first.
    pub candidates: Vec<Requester>,
}

#[derive(Clone, PartialEq)]
pub struct Requester {
    pub user: String,
    pub impersonated: Option<String>,
    pub caller: Option<String>,
    pub manager: Option<String>,
}

impl EventReport {
    pub fn release(&self) -> Option<&ReleaseSource> {
        self.sources
            .iter()
            .find_map(|source| if let EventSource::Release(release) = source { Some(release) } else { None })
    }
}

impl AuthorReport {
    pub fn of(author: &Author) -> Self {
        let mut actors: Vec<_> = author.actors().iter().copied().map(Requester::of).collect();
        Self { user: actors.pop_if(|_| author.is_known()), candidates: actors }
    }
}

impl Requester {
    fn of(actor: Actor) -> Self {
        let (user, impersonated, caller) = actor.person();
        Self {
            user: user.into(),
            impersonated: impersonated.map(String::from),
            caller: caller.map(String::from),
            manager: actor.manager().map(String::from),
        }
    }
}

impl ReportBuilder<'_> {
    /// With `pod`, the report is about that Pod, and the history is its workload's.
    pub fn history(
        &self,
        records: &Records,
        history: &History,
        pod: Option<(&Identity, PodStanding)>,
        notes: &[Note],
    ) -> Report<HistoryReport> {
        let body = HistoryReport {
            events: history.events.iter().map(|event| self.event(event, records)).collect(),
            limits: history.limits.iter().map(|limit| self.limit(limit, records.is_live)).collect(),
            pod: pod.map(|(_, standing)| self.pod(standing)),
            is_in_timeline: false,
        };
        let report = self.report(notes, body);
        Report { id: pod.map_or(self.id, |(id, _)| id).clone(), ..report }
    }

    fn pod(&self, PodStanding { runs, newest }: PodStanding) -> PodReport {
        let workload = self.id.reference();
        let words = match runs.zip(newest) {
            Some((runs, newest)) if runs == newest => format!("It runs rollout {runs} of {workload}, the newest."),
            Some((runs, newest)) => format!("It runs rollout {runs} of {workload}. The newest is {newest}."),
            None => format!("It belongs to {workload}. The rollout that it runs is not known."),
        };
        PodReport { workload: self.id.clone(), runs, words }
    }

    pub fn event(&self, event: &Event, records: &Records) -> EventReport {
        let changes = event.changes.as_ref().map(|changes| {
            let worded = changes.iter().map(|one| (one.kind, self.change(one)));
            worded.collect()
        });
        let unexplained =
            event.entry.filter(|_| event.changes.is_none() && event.rollout.is_none() && event.release.is_none());
        let held = unexplained.map(declared_fields).unwrap_or_default();

        EventReport {
            moment: event.moment,
            rank: event.rank,
            sources: sources(event, records),
            manager: event.manager.clone(),
            program: event.request.filter(|_| event.manager.is_none()).map(|write| write.program().into()),
            author: AuthorReport::of(&event.author()),
            verb: event.request.map(|write| write.verb.clone()),
            subresource: event
                .request
                .map_or_else(|| event.entry?.owner.subresource.clone(), |write| write.subresource.clone()),
            fate: event.fate,
            changes,
            holds: self.paths(&held),
            held_fields: self.field_names(&held),
            webhooks: event
                .request
                .iter()
                .flat_map(|write| &write.mutated_by)
                .map(|webhook| webhook.name.clone())
                .collect(),
            caveats: caveats(event),
            undo: event.undo.as_ref().map(|undo| self.undo(undo, records.sync_status.as_ref())),
        }
    }
}

fn sources(event: &Event, records: &Records) -> Vec<EventSource> {
    let mut sources = Vec::new();
    if let Some(mark) = event.rollout {
        let compared_with = older(mark.predecessor);
        sources.push(EventSource::Rollout { number: mark.number, repeats: mark.repeats, compared_with });
    }
    if let Some((mark, past)) = event.release.zip(records.release.as_ref()) {
        let revision = mark.revision;
        sources.push(EventSource::Release(ReleaseSource {
            tool: helm::MANAGER,
            release: past.name.clone(),
            number: revision.number,
            started: revision.started,
            status: revision.status.clone(),
            has_succeeded: revision.has_succeeded(),
            chart: revision.chart.clone(),
            rolls_back_to: revision.rolls_back_to,
            compared_with: older(mark.predecessor),
        }));
    }
    if let Some((sync, sync_status)) = event.sync.zip(records.sync_status.as_ref()) {
        sources.push(EventSource::Sync {
            tool: sync_status.tool.name,
            title: sync_status.tool.title,
            revision: sync.revision.clone(),
        });
    }

    let names_a_requester =
        event.matched.is_complete && !event.matched.requests.is_empty() && event.author().is_known();
    sources.extend((event.request.is_some() || names_a_requester).then_some(EventSource::Audit));
    sources.extend(event.entry.map(|_| EventSource::Entry));
    sources
}

fn older(predecessor: Predecessor) -> Option<u64> {
    if let Predecessor::Older(number) = predecessor { Some(number) } else { None }
}

impl ReportBuilder<'_> {
    pub fn limit(&self, limit: &HistoryLimit, is_live: bool) -> NoteReport {
        let (code, message) = match limit {
            HistoryLimit::RolloutsBegin(number, moment) => {
                (NoteCode::HistoryBegins, beginning("rollout", *number, moment.exact()))
            }
            HistoryLimit::ReleaseBegins(number, time) => {
                (NoteCode::HistoryBegins, beginning("Helm revision", *number, Some(*time)))
            }
            HistoryLimit::RolloutsGone(holes) => (NoteCode::RevisionsGone, gone("rollouts", holes)),
            HistoryLimit::RevisionsGone(holes) => (NoteCode::RevisionsGone, gone("Helm revisions", holes)),
            HistoryLimit::NoRollouts => (
                NoteCode::RevisionsGone,
                format!("No {} of it was found, so its rollouts are not known.", self.keeper_kind()),
            ),
            HistoryLimit::OnlyTemplates => {
                (NoteCode::NoValuesKept, "Earlier values are kept only for the pod template.".into())
            }
            HistoryLimit::NoValues if is_live => {
                let watch = self.about("kubectl owners watch", &[]);
                let message = format!(
                    "No earlier values are kept for this object, only the time of each manager's last write. An audit \
                     log with bodies has them, and `{watch}` shows changes as they happen."
                );
                (NoteCode::NoValuesKept, message)
            }
            HistoryLimit::NoValues => {
                (NoteCode::NoValuesKept, "The audit log has no bodies, so no values are kept.".into())
            }
            HistoryLimit::NotFound => {
                (NoteCode::Missing, "This object was not found, and is known only from the audit log.".into())
            }
            HistoryLimit::LogCovers(span) => return log_covers(*span),
        };
        NoteReport { code, message }
    }

    fn keeper_kind(&self) -> &'static str {
        keeper_kind(self.id).unwrap_or_default()
    }
}

pub fn log_covers(LogSpan { first, last }: LogSpan) -> NoteReport {
    let message = if first <= last {
        format!("The audit log was read from {first:.0} to {last:.0}.")
    } else {
        format!("The audit log ends at {last:.0}, before the time asked about.")
    };
    NoteReport { code: NoteCode::LogSpan, message }
}

fn beginning(noun: &str, number: u64, time: Option<Timestamp>) -> String {
    let time = time.map(|time| format!(" ({time:.0})")).unwrap_or_default();
    match number {
        ..=1 => format!("The record begins with {noun} {number}{time}."),
        _ => format!("Nothing is kept from before {noun} {number}{time}."),
    }
}

fn gone(plural: &str, holes: &[RangeInclusive<u64>]) -> String {
    let spelled: Vec<_> = holes.iter().map(numbers).collect();
    format!("These {plural} are gone: {}.", spelled.join(", "))
}

fn numbers(hole: &RangeInclusive<u64>) -> String {
    if hole.start() == hole.end() { hole.start().to_string() } else { format!("{} to {}", hole.start(), hole.end()) }
}

fn caveats(event: &Event) -> Vec<String> {
    let mut caveats = Vec::new();
    if event.moment.exact().is_none() && event.rollout.is_some_and(|mark| mark.repeats.is_some()) {
        caveats.push("Its ReplicaSet was reused, so its time is not recorded.".into());
    }

    let numbered = event.rollout.map(|mark| ("rollout", mark.predecessor));
    match numbered.or(event.release.map(|mark| ("revision", mark.predecessor))) {
        Some((noun, Predecessor::Older(kept))) => caveats.push(format!(
            "It is compared with {noun} {kept}. Those in between are gone, and can have made some of these changes."
        )),
        Some((noun, Predecessor::Gone)) => {
            caveats.push(format!("The {noun} before it is gone, so what it changed is not known."))
        }
        Some((_, Predecessor::Known)) | None => {}
    }

    if event.release.is_some_and(|mark| mark.drops_object) && event.fate.is_none() {
        caveats.push("The revision does not declare this object.".into());
    }
    if event.release.is_some_and(|mark| mark.revision.writes_from().is_none()) {
        caveats.push("A hook stopped the revision before it wrote anything.".into());
    } else if event.release.is_some_and(|mark| !mark.revision.has_succeeded()) && event.request.is_none() {
        caveats.push("The revision did not finish, so what it declares may not all have been written.".into());
    }
    if event.sync.is_some_and(|sync| sync.has_failed) {
        caveats.push("The sync failed.".into());
    }
    if event.sync.is_some() && event.manager.is_none() && event.rollout.is_none() {
        caveats.push("Whether it changed this object is not recorded.".into());
    }
    if event.may_miss_field {
        caveats.push("Whether it changed the field that you asked about is not recorded.".into());
    }
    caveats
}

#[derive(Default)]
pub struct Timeline {
    since: Option<Timestamp>,
    log: Option<LogSpan>,
    events: Vec<(Identity, EventReport)>,
    objects: usize,
    warnings: Vec<String>,
}

pub struct TimelineSummary {
    /// Newest first. Those of one Helm revision stand together.
    pub events: Vec<(Identity, EventReport)>,
    pub warnings: Vec<String>,
    pub closing: Vec<String>,
}

impl Timeline {
    pub fn new(since: Option<Timestamp>, log: Option<LogSpan>) -> Self {
        Self { since, log, ..Self::default() }
    }

    /// Returns the report as formats that are data print it, unless it has nothing to say.
    pub fn add(&mut self, mut report: Report<HistoryReport>) -> Option<Report<HistoryReport>> {
        let history = &mut report.body;
        report.notes.retain(|note| note.code != NoteCode::DamagedAuditLines);
        for note in &report.notes {
            if !self.warnings.contains(&note.message) {
                self.warnings.push(note.message.clone());
            }
        }

        // Older revisions were not read, and an object that a log names was not looked for.
        history.limits.retain(|limit| !matches!(limit.code, NoteCode::HistoryBegins | NoteCode::Missing));
        history.is_in_timeline = true;

        self.events.extend(history.events.iter().map(|event| (report.id.clone(), event.clone())));
        self.objects += usize::from(!history.events.is_empty());
        (!history.events.is_empty() || !report.notes.is_empty()).then_some(report)
    }

    pub fn finish(mut self, damaged_lines: usize, has_failed: bool) -> TimelineSummary {
        self.events.sort_by_key(|(_, event)| Reverse(event.release().map_or(event.rank, |release| release.started)));

        let since = self.since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
        let scope = if has_failed { " in what could be read" } else { "" };
        let mut closing = vec![match self.events.len() {
            0 => format!("No event was found{since}{scope}."),
            count => format!("{} of {}{since}{scope}.", counted(count, "event"), counted(self.objects, "object")),
        }];
        closing.extend(self.since.map(|_| "--since looks further back.".into()));
        closing.push(match self.log {
            Some(span) => log_covers(span).message,
            None => "Users, deleted objects and most edits outside pod templates and releases need --audit-log.".into(),
        });

        self.warnings.extend(damage_warning(damaged_lines));
        TimelineSummary { events: self.events, warnings: self.warnings, closing }
    }
}

fn damage_warning(lines: usize) -> Option<String> {
    (lines > 0).then(|| format!("Skipped {} of the audit log.", counted(lines, "damaged line")))
}

/// A field's last change, as `why` prints it.
pub struct LastChangeReport {
    /// `None` if the field was absent, or if it was removed and its value is not known.
    pub previous: Option<Redacted<Value>>,
    pub was_removed: bool,
    /// The field before and after the event, if the event changed it as a whole.
    pub change: Option<Redacted<Change>>,
    pub event: EventReport,
}

impl LastChangeReport {
    /// `author` is the field's own, which can be narrower than that of the whole event.
    pub fn new(
        path: &Path,
        last: &LastChange,
        author: AuthorReport,
        records: &Records,
        builder: &ReportBuilder,
    ) -> Self {
        let event = EventReport { changes: None, undo: None, author, ..builder.event(last.event, records) };
        let change = last.event.changes().iter().find(|change| change.path == *path);
        let change =
            change.map(|change| builder.change_at(path, change.kind, change.before.as_ref(), change.after.as_ref()));
        Self { previous: builder.value(path, last.previous), was_removed: last.was_removed, change, event }
    }
}
