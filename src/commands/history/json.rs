//! The `history` of an object, and a field's `previous` in `why`.

use serde::Serialize;
use serde_json::{Value, json};

use super::event::Moment;
use super::report::LastChangeReport;
use super::report::{AuthorReport, EventReport, EventSource, HistoryReport, Requester};
use crate::model::Named;
use crate::model::change::ChangeKind;
use crate::output::json::{IdentityJson, ValuesJson, both_values, is_false, texts, values};

#[derive(Serialize)]
pub struct HistoryKeys<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<IdentityJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u64>,
    history: Vec<EventJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(flatten)]
    cause: EventCauseJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verb: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<&'a str>,
    #[serde(skip_serializing_if = "is_false")]
    created: bool,
    #[serde(skip_serializing_if = "is_false")]
    deleted: bool,
    changes: Vec<AlterationJson<'a>>,
    #[serde(skip_serializing_if = "is_false")]
    changes_unknown: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    webhooks: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    caveats: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    undo_notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventCauseJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    earliest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest: Option<String>,
    sources: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    manager: Option<&'a str>,
    #[serde(flatten)]
    author: AuthorJson<'a>,
}

#[derive(Serialize)]
pub struct AuthorJson<'a> {
    #[serde(flatten)]
    user: Option<RequesterJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<RequesterJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RequesterJson<'a> {
    user: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    impersonated_user: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    manager: Option<&'a str>,
}

#[derive(Serialize)]
struct AlterationJson<'a> {
    path: String,
    change: &'static str,
    #[serde(flatten)]
    values: ValuesJson<'a>,
}

#[derive(Serialize)]
pub struct PreviousJson<'a> {
    #[serde(flatten)]
    value: ValuesJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    removed: bool,
    #[serde(flatten)]
    cause: EventCauseJson<'a>,
}

pub fn keys(history: &HistoryReport) -> HistoryKeys<'_> {
    HistoryKeys {
        workload: history.pod.as_ref().map(|pod| IdentityJson::of(&pod.workload)),
        revision: history.pod.as_ref().and_then(|pod| pod.runs),
        history: history.events.iter().map(event).collect(),
    }
}

pub fn previous(past: &LastChangeReport) -> PreviousJson<'_> {
    PreviousJson {
        value: values(&[("value", past.previous.as_ref())]),
        until: past.event.moment.exact().map(|time| time.to_string()),
        removed: past.was_removed,
        cause: cause(&past.event),
    }
}

fn event(event: &EventReport) -> EventJson<'_> {
    let changes = event.changes.iter().flatten().map(|(verb, field)| AlterationJson {
        path: field.path.to_string(),
        change: verb.name(),
        values: both_values(field, ["before", "after"]),
    });

    EventJson {
        time: event.moment.exact().map(|time| time.to_string()),
        cause: cause(event),
        verb: event.verb.as_deref(),
        subresource: event.subresource.as_deref(),
        created: event.fate == Some(ChangeKind::Created),
        deleted: event.fate == Some(ChangeKind::Deleted),
        changes: changes.collect(),
        changes_unknown: event.changes.is_none() && event.fate.is_none(),
        holds: (!event.holds.is_empty()).then(|| texts(&event.holds)),
        webhooks: &event.webhooks,
        caveats: &event.caveats,
        undo: event.undo.as_ref().and_then(|undo| undo.command.as_deref()),
        undo_notes: event.undo.as_ref().map_or(&[], |undo| &undo.remarks),
    }
}

fn cause(event: &EventReport) -> EventCauseJson<'_> {
    let (earliest, latest) = match event.moment {
        Moment::At(_) => (None, None),
        Moment::Between(earliest, latest) => (earliest, latest),
    };

    EventCauseJson {
        earliest: earliest.map(|time| time.to_string()),
        latest: latest.map(|time| time.to_string()),
        sources: event.sources.iter().map(source).collect(),
        manager: event.manager.as_deref(),
        author: author(&event.author),
    }
}

pub fn author(author: &AuthorReport) -> AuthorJson<'_> {
    AuthorJson {
        user: author.user.as_ref().map(|user| RequesterJson { manager: None, ..requester(user) }),
        candidates: author.candidates.iter().map(requester).collect(),
    }
}

fn requester(requester: &Requester) -> RequesterJson<'_> {
    RequesterJson {
        user: &requester.user,
        impersonated_user: requester.impersonated.as_deref(),
        caller: requester.caller.as_deref(),
        manager: requester.manager.as_deref(),
    }
}

fn source(source: &EventSource) -> Value {
    let mut record = match source {
        EventSource::Rollout { number, repeats, compared_with } => {
            json!({"kind": "rollout", "revision": number, "repeats": repeats, "comparedWith": compared_with})
        }
        EventSource::Release(one) => json!({
            "kind": one.tool, "revision": one.number, "release": one.release.name, "status": one.status,
            "chart": one.chart, "repeats": one.rolls_back_to, "comparedWith": one.compared_with,
        }),
        EventSource::Sync { tool, revision, .. } => json!({"kind": tool, "revision": revision}),
        EventSource::Audit => json!({"kind": "audit"}),
        EventSource::Entry => json!({"kind": "entry"}),
    };
    record.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    record
}

impl Serialize for LastChangeReport {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        previous(self).serialize(serializer)
    }
}

impl Serialize for AuthorReport {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        author(self).serialize(serializer)
    }
}
