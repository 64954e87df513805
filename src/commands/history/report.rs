//! Turns an object's events into a report, with their values redacted. The report types serialise as the JSON output.
//!
//! Each source words its own evidence, caveats and limits, and this file only collects them.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::event::{Event, EventTime};
use super::fields::LastChange;
use super::filter::SelectedEvent;
use super::records::HistoryRecords;
use super::sources::managed_fields::declared_fields;
use super::sources::{EventGroup, EvidenceReport, SOURCES};
use super::undo::Undo;
use crate::audit::{Actor, Author};
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::output::json::{self, is_false};
use crate::output::note::NoteReport;
use crate::redact::Redacted;
use crate::report::ReportBuilder;

/// The history of one object.
#[derive(Serialize)]
pub struct HistoryReport {
    /// Set if a Pod was asked about. The events are then those of its workload.
    #[serde(flatten)]
    pub pod: Option<PodReport>,
    /// Newest first.
    #[serde(rename = "history")]
    pub events: Vec<EventReport>,
    /// What the records cannot show. JSON has these among the object's notes.
    #[serde(skip)]
    pub limits: Vec<NoteReport>,
    /// The text of its events is printed in the timeline, among those of other objects.
    #[serde(skip)]
    pub is_in_timeline: bool,
}

impl HistoryReport {
    pub fn new(
        events: &[SelectedEvent],
        records: &HistoryRecords,
        pod: Option<&Object>,
        builder: &ReportBuilder,
    ) -> Self {
        Self {
            pod: pod.map(|pod| PodReport::new(pod, records)),
            events: events.iter().map(|event| EventReport::new(event, records, builder)).collect(),
            limits: SOURCES.iter().flat_map(|source| source.limits(records, builder)).collect(),
            is_in_timeline: false,
        }
    }
}

/// Which rollout of its workload a Pod runs.
#[derive(Serialize)]
pub struct PodReport {
    workload: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u64>,
    #[serde(skip)]
    pub sentence: String,
}

impl PodReport {
    fn new(pod: &Object, records: &HistoryRecords) -> Self {
        let revision = records.rollouts.iter().rfind(|rollout| rollout.is_run_by(pod)).map(|rollout| rollout.number);
        let newest = records.rollouts.last().map(|rollout| rollout.number);

        let workload = records.object.id.reference();
        let sentence = match revision.zip(newest) {
            Some((runs, newest)) if runs == newest => format!("It runs rollout {runs} of {workload}, the newest."),
            Some((runs, newest)) => format!("It runs rollout {runs} of {workload}. The newest is {newest}."),
            None => format!("It belongs to {workload}. The rollout that it runs is not known."),
        };
        Self { workload: records.object.id.clone(), revision, sentence }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventReport {
    #[serde(rename = "time", skip_serializing_if = "Option::is_none")]
    exact_time: Option<Timestamp>,
    #[serde(skip)]
    pub sort_time: Timestamp,
    #[serde(flatten)]
    pub headline: Headline,

    #[serde(skip_serializing_if = "Option::is_none")]
    verb: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub created: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub deleted: bool,

    pub changes: Vec<Redacted<Change>>,
    #[serde(skip_serializing_if = "is_false")]
    pub changes_unknown: bool,
    /// If the changes are not known, the fields that the manager holds now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Path>,
    /// The same fields, as the text names them.
    #[serde(skip)]
    pub held_names: Vec<String>,

    /// The admission webhooks that changed the request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    #[serde(flatten)]
    pub undo: Option<Undo>,
}

impl EventReport {
    fn new(selected: &SelectedEvent, records: &HistoryRecords, builder: &ReportBuilder) -> Self {
        let event = &*selected.narrowed;
        let request = event.request();

        let is_unexplained = event.changes.is_none() && event.rollout().is_none() && event.helm().is_none();
        let held = event.entry().filter(|_| is_unexplained).map(declared_fields).unwrap_or_default();

        let mut caveats: Vec<_> = SOURCES.iter().flat_map(|source| source.caveats(event)).collect();
        if selected.may_miss_field {
            caveats.push("Whether it changed the field that you asked about is not recorded.".into());
        }

        Self {
            exact_time: event.time.exact(),
            sort_time: event.sort_time,
            headline: Headline::new(event, AuthorReport::of(&event.author()), records),
            verb: request.map(|write| write.verb.clone()),
            subresource: subresource(event).map(String::from),
            created: event.object_change == Some(ChangeKind::Created),
            deleted: event.object_change == Some(ChangeKind::Deleted),
            changes: event.changes().iter().map(|change| builder.change(change)).collect(),
            changes_unknown: event.changes.is_none() && event.object_change.is_none(),
            holds: builder.paths(&held),
            held_names: builder.field_names(&held),
            webhooks: request.iter().flat_map(|write| &write.mutated_by).map(|webhook| webhook.name.clone()).collect(),
            caveats,
            undo: Undo::of(selected.whole, records, builder),
        }
    }

    pub fn group(&self) -> Option<&EventGroup> {
        self.headline.sources.iter().find_map(|source| source.group.as_ref())
    }
}

fn subresource<'e>(event: &Event<'e>) -> Option<&'e str> {
    match event.request() {
        Some(write) => write.subresource.as_deref(),
        None => event.entry()?.owner.subresource.as_deref(),
    }
}

/// When an event happened, what it was, and who did it.
#[derive(Clone, Serialize)]
pub struct Headline {
    /// Only bounds are serialised here. An exact time has a key that depends on the report.
    #[serde(flatten, serialize_with = "bounds")]
    pub time: EventTime,
    /// Such as `created, rollout 1`, or `patch of scale`.
    #[serde(skip)]
    pub title: String,
    pub sources: Vec<EvidenceReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// The program in the user agent, if the log names no manager.
    #[serde(skip)]
    pub program: Option<String>,
    #[serde(flatten)]
    pub author: AuthorReport,
}

impl Headline {
    fn new(event: &Event, author: AuthorReport, records: &HistoryRecords) -> Self {
        let sources: Vec<_> = SOURCES.iter().filter_map(|source| source.evidence(event, records)).collect();
        Self {
            time: event.time,
            title: title(event, &sources),
            sources,
            manager: event.manager.clone(),
            program: event.request().filter(|_| event.manager.is_none()).map(|write| write.program().into()),
            author,
        }
    }
}

fn title(event: &Event, sources: &[EvidenceReport]) -> String {
    let mut parts = Vec::from_iter(event.object_change.map(|kind| kind.name()));
    parts.extend(sources.iter().filter_map(|source| source.title.as_deref()));
    if !parts.is_empty() {
        return parts.join(", ");
    }

    let action = event.request().map_or("last write", |write| &write.verb);
    match subresource(event) {
        Some(subresource) => format!("{action} of {subresource}"),
        None => action.into(),
    }
}

/// An [`Author`], ready to print. At most one of the two fields is set.
#[derive(Clone, Default, Serialize)]
pub struct AuthorReport {
    #[serde(flatten)]
    pub user: Option<UserReport>,
    /// Newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<UserReport>,
}

#[derive(Clone, Serialize)]
pub struct UserReport {
    pub user: String,
    #[serde(rename = "impersonatedUser", skip_serializing_if = "Option::is_none")]
    pub impersonated: Option<String>,
    /// The cloud's identity behind `user`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// Only for a candidate. A known author's manager is the event's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

impl AuthorReport {
    pub fn of(author: &Author) -> Self {
        match author {
            Author::Known(actor) => {
                Self { user: Some(UserReport { manager: None, ..UserReport::of(actor) }), candidates: Vec::new() }
            }
            Author::Candidates(actors) => Self { user: None, candidates: actors.iter().map(UserReport::of).collect() },
            Author::Unknown => Self::default(),
        }
    }
}

impl UserReport {
    fn of(actor: &Actor) -> Self {
        let (user, impersonated, caller) = actor.person();
        Self {
            user: user.into(),
            impersonated: impersonated.map(String::from),
            caller: caller.map(String::from),
            manager: actor.manager().map(String::from),
        }
    }
}

/// A field's last change, as `why` prints it.
#[derive(Serialize)]
pub struct LastChangeReport {
    /// `None` if the field was absent, or if it was removed and its value is not known.
    #[serde(flatten, serialize_with = "json::value")]
    pub previous: Option<Redacted<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
    #[serde(rename = "removed", skip_serializing_if = "is_false")]
    pub was_removed: bool,
    /// The field before and after the event, if the event changed it as a whole.
    #[serde(skip)]
    pub change: Option<Redacted<Change>>,
    #[serde(flatten)]
    pub headline: Headline,
}

impl LastChangeReport {
    /// `author` is the field's own, which can be narrower than that of the whole event.
    pub fn new(
        path: &Path,
        last: &LastChange,
        author: AuthorReport,
        records: &HistoryRecords,
        builder: &ReportBuilder,
    ) -> Self {
        let change = last.event.changes().iter().find(|change| change.path == *path);
        Self {
            previous: builder.value(path, last.previous),
            until: last.event.time.exact(),
            was_removed: last.was_removed,
            change: change.map(|change| builder.change(change)),
            headline: Headline::new(last.event, author, records),
        }
    }
}

fn bounds<S: Serializer>(time: &EventTime, serializer: S) -> Result<S::Ok, S::Error> {
    let bounds = match *time {
        EventTime::At(_) => [None, None],
        EventTime::Between(earliest, latest) => [earliest, latest],
    };
    let named = ["earliest", "latest"].into_iter().zip(bounds);
    serializer.collect_map(named.filter_map(|(key, time)| Some((key, time?))))
}
