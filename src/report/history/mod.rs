//! An object's events, and what its history cannot tell.

mod limits;
mod missing_field;
mod past;
mod timeline;
mod undo;

use jiff::Timestamp;

pub use self::missing_field::FieldSearch;
pub use self::past::{FieldHistoryReport, PastReport, RequestReport};
pub use self::timeline::{Timeline, TimelineSummary};
pub use self::undo::UndoReport;
use super::note::WordedNote;
use super::{FieldChange, Identity, Report, ReportBody, Verb, Wording};
pub use crate::analysis::history::Moment;
use crate::analysis::history::{Annals, History, HistoryEvent, PodStanding, Predecessor, declared_fields};
use crate::analysis::note::Note;
use crate::audit::{Actor, Author};
use crate::model::path::Path;
use crate::model::release::ReleaseName;
use crate::tools::writers::RELEASE_MANAGER;

pub struct HistoryReport {
    /// Newest first.
    pub events: Vec<EventReport>,
    pub limits: Vec<WordedNote>,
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
    pub fate: Option<Verb>,
    /// `None` where no record has them.
    pub changes: Option<Vec<(Verb, FieldChange)>>,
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
    fn of(author: &Author) -> Self {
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

impl Wording<'_> {
    /// With `pod`, the report is about that Pod, and the history is its workload's.
    pub fn history(
        &self,
        annals: &Annals,
        history: &History,
        pod: Option<(&Identity, PodStanding)>,
        notes: &[Note],
    ) -> Report {
        let body = HistoryReport {
            events: history.events.iter().map(|event| self.event(event, annals)).collect(),
            limits: history.limits.iter().map(|limit| self.limit(limit, annals.is_live)).collect(),
            pod: pod.map(|(_, standing)| self.pod(standing)),
            is_in_timeline: false,
        };
        let report = self.report(notes, ReportBody::History(body));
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

    fn event(&self, event: &HistoryEvent, annals: &Annals) -> EventReport {
        let changes = event.changes.as_ref().map(|changes| {
            let worded =
                changes.iter().map(|one| (one.verb, self.change(&one.path, one.before.as_ref(), one.after.as_ref())));
            worded.collect()
        });
        let unexplained =
            event.entry.filter(|_| event.changes.is_none() && event.rollout.is_none() && event.release.is_none());
        let held = unexplained.map(declared_fields).unwrap_or_default();

        EventReport {
            moment: event.moment,
            rank: event.rank,
            sources: sources(event, annals),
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
            caveats: limits::caveats(event),
            undo: event.undo.as_ref().map(|undo| self.undo(undo, annals.steward)),
        }
    }
}

fn sources(event: &HistoryEvent, annals: &Annals) -> Vec<EventSource> {
    let mut sources = Vec::new();
    if let Some(mark) = event.rollout {
        let compared_with = older(mark.predecessor);
        sources.push(EventSource::Rollout { number: mark.number, repeats: mark.repeats, compared_with });
    }
    if let Some((mark, past)) = event.release.zip(annals.release.as_ref()) {
        let revision = mark.revision;
        sources.push(EventSource::Release(ReleaseSource {
            tool: RELEASE_MANAGER,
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
    if let Some((sync, steward)) = event.sync.zip(annals.steward) {
        sources.push(EventSource::Sync { tool: steward.tool, title: steward.title, revision: sync.revision.clone() });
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
