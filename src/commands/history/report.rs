//! Turns an object's events into a report, with their values redacted. The report types serialise as the JSON output.
//!
//! Each source words its own evidence, caveats and limits, and this file only collects them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::configuration::Relation;
use super::event::{Event, EventTime};
use super::fields::LastChange;
use super::filter::SelectedEvent;
use super::pods::PodsReport;
use super::records::HistoryRecords;
use super::sources::managed_fields::declared_fields;
use super::sources::rollouts::Rollouts;
use super::sources::{EventGroup, EvidenceReport, SOURCES, Source, syncs};
use super::undo::Undo;
use crate::audit::{Actor, Author};
use crate::deployers::kubectl::RESTARTED_AT;
use crate::deployers::tool_of;
use crate::deployers::undeployed::hand_made_by;
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::model::problem::abridged;
use crate::output::json::{self, is_false};
use crate::output::note::NoteReport;
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::run::related_objects::RelatedObjects;

pub const MOST_CANDIDATES: usize = 5;

/// The history of one object.
#[derive(Serialize)]
pub struct HistoryReport {
    /// Set if a Pod was asked about. The events are then those of its workload.
    #[serde(flatten)]
    pub pod: Option<PodReport>,
    /// Newest first.
    #[serde(rename = "history")]
    pub events: Vec<EventReport>,
    /// The histories of the objects that configure it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<RelatedReport>,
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
            related: Vec::new(),
            is_in_timeline: false,
        }
    }
}

/// The history of an object that configures a workload.
#[derive(Serialize)]
pub struct RelatedReport {
    #[serde(flatten)]
    pub id: Identity,
    pub relation: Relation,
    /// Newest first.
    #[serde(rename = "history")]
    pub events: Vec<EventReport>,
}

/// Which rollout of its workload a Pod runs.
#[derive(Serialize)]
pub struct PodReport {
    pub workload: Identity,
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
    /// Its bounds are too wide to give it a place among the others.
    #[serde(rename = "undated", skip_serializing_if = "is_false")]
    pub is_undated: bool,
    #[serde(flatten)]
    pub headline: Headline,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub verb: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub created: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub deleted: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub marked_for_deletion: bool,
    /// It is the creation, by a person, of an object that nothing deploys.
    #[serde(rename = "handMade", skip_serializing_if = "is_false")]
    pub is_hand_made: bool,
    #[serde(skip)]
    pub object_change: Option<ChangeKind>,

    pub changes: Vec<Redacted<Change>>,
    /// The changes whose old value is a manifest's, and was not observed.
    #[serde(rename = "beforeIsDeclared", skip_serializing_if = "BTreeSet::is_empty")]
    pub declared_before: BTreeSet<Path>,
    #[serde(skip_serializing_if = "is_false")]
    pub changes_unknown: bool,
    /// If the changes are not known, the fields that the manager holds now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Path>,
    /// The same fields, as the text names them.
    #[serde(skip)]
    pub held_names: Vec<String>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodsReport>,
    #[serde(skip)]
    pub summary: EventSummary,

    /// The admission webhooks that changed the request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    #[serde(flatten)]
    pub undo: Option<Undo>,
}

/// What a log needs to know in order to group an event and put it in few words.
#[derive(Clone)]
pub struct EventSummary {
    pub is_by_deployer: bool,
    pub is_by_autoscaler: bool,
    pub is_dated_by_last_write: bool,
    /// It is a deploy of which it is not known whether it wrote this object.
    pub may_not_have_written: bool,
    /// It is a deploy that no longer declares this object, and is not known to have deleted it.
    pub only_drops_object: bool,
    /// Why a deploy could not write this object.
    pub refusal: Option<&'static str>,
    /// Such as `rollout 3`.
    pub rollout_title: Option<String>,
    /// The earlier rollout that it went back to.
    pub back_to_rollout: Option<u64>,
}

impl EventSummary {
    fn of(event: &Event, records: &HistoryRecords) -> Self {
        let helm = event.helm();
        let refusal = if helm.is_some_and(|helm| helm.has_conflicted) {
            Some("a conflict")
        } else {
            (helm.is_some_and(|helm| helm.was_refused) || syncs::is_refusal(event)).then_some("refused")
        };

        Self {
            is_by_deployer: event.manager.as_deref().is_some_and(|manager| records.is_deployer(manager)),
            is_by_autoscaler: event.scaling().is_some_and(|scaling| scaling.is_automatic),
            is_dated_by_last_write: event.baseline().is_some_and(|baseline| baseline.can_be_older),
            may_not_have_written: event.manager.is_none() || helm.is_some_and(|helm| helm.has_written.is_none()),
            only_drops_object: only_drops_object(event) && event.object_change.is_none(),
            refusal,
            back_to_rollout: event.rollout().and_then(|rollout| rollout.repeats),
            rollout_title: Rollouts.evidence(event, records).and_then(|evidence| evidence.title),
        }
    }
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
            is_undated: false,
            pods: None,
            summary: EventSummary::of(event, records),
            headline: Headline::new(event, AuthorReport::of(&event.author()), records),
            verb: request.map(|write| write.verb.clone()),
            subresource: subresource(event).map(String::from),
            created: event.object_change == Some(ChangeKind::Created),
            deleted: event.object_change == Some(ChangeKind::Deleted),
            marked_for_deletion: event.object_change == Some(ChangeKind::MarkedForDeletion),
            is_hand_made: event.object_change == Some(ChangeKind::Created) && is_hand_made(event, records),
            object_change: event.object_change,
            changes: event.changes().iter().map(|change| builder.change(change)).collect(),
            declared_before: builder.paths(&event.declared_before).into_iter().collect(),
            changes_unknown: event.changes.is_none() && event.object_change.is_none() && !only_drops_object(event),
            holds: builder.paths(&held),
            held_names: builder.field_names(&held),
            webhooks: request.iter().flat_map(|write| &write.mutated_by).map(|webhook| webhook.name.clone()).collect(),
            caveats,
            undo: Undo::of(selected.whole, records, builder),
        }
    }

    /// `delete` or `scale`, which are the writes that name no command in their manager.
    pub fn action(&self) -> Option<&str> {
        self.verb
            .as_deref()
            .filter(|verb| *verb == "delete")
            .or(self.subresource.as_deref().filter(|one| *one == "scale"))
    }

    pub fn is_restart(&self) -> bool {
        matches!(&self.changes[..], [only] if only.path.last().and_then(Element::name) == Some(RESTARTED_AT))
    }

    pub fn webhook_sentence(&self) -> String {
        format!("Changed on the way by webhook {}.", self.webhooks.join(", "))
    }

    pub fn group(&self) -> Option<&EventGroup> {
        self.headline.sources.iter().find_map(|source| source.group.as_ref())
    }
}

/// A revision that no longer declares an object changes none of its fields.
fn only_drops_object(event: &Event) -> bool {
    event.helm().is_some_and(|helm| helm.drops_object) && event.request().is_none()
}

/// An earlier object of the same name can have been made in another way.
fn is_hand_made(creation: &Event, records: &HistoryRecords) -> bool {
    let (object, context) = (records.object, records.context);
    let is_present_object = creation
        .time
        .latest()
        .zip(object.created())
        .is_some_and(|(time, created)| creation.rollout().is_some() || time.as_second() + 1 >= created.as_second());
    is_present_object
        && hand_made_by(object, || context.detection()).is_some()
        && context.run.listings.of(&object.id).is_empty()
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
            program: event.request().filter(|_| event.manager.is_none()).map(|write| tool_of(write.program()).into()),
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

    let without_request = if event.baseline().is_some() { "edit" } else { "last write" };
    let action = event.request().map_or(without_request, |write| &write.verb);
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
    /// The author or the candidates, for `why`. `None` if nobody is known.
    pub fn describe(&self) -> Option<String> {
        let mut candidates: Vec<_> = self.candidates.iter().map(UserReport::describe).collect();
        candidates.dedup();
        match &candidates[..] {
            [] => self.user.as_ref().map(UserReport::describe),
            [only] => Some(format!("perhaps {only}")),
            several => Some(format!("one of: {}", abridged(several, MOST_CANDIDATES))),
        }
    }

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
    pub fn describe(&self) -> String {
        let caller = self.caller.as_ref().map(|caller| format!(" ({caller})")).unwrap_or_default();
        let acting = self.impersonated.as_ref().map(|other| format!(" impersonating {other}")).unwrap_or_default();
        format!("{}{caller}{acting}", self.user)
    }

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
    #[serde(rename = "declared", skip_serializing_if = "is_false")]
    pub is_declared: bool,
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
            is_declared: last.is_declared,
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
