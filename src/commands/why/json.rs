//! The `fields` of `why`.
//!
//! The `origin` of a field, and why it ends.

use serde::Serialize;
use serde_json::Value;

use super::origin::report::{OriginReport, StepReport, ValuesKeyReport};
use super::previous::RequestReport;
use super::report::AnswerReport;
use crate::commands::history::{AuthorReport, LastChangeReport};
use crate::commands::show::json::FieldJson;
use crate::output::json::{AcceptanceJson, IdentityJson, OwnerJson, is_false, values};

#[derive(Serialize)]
pub struct WhyKeys<'a> {
    fields: Vec<AnswerJson<'a>>,
}

#[derive(Serialize)]
struct AnswerJson<'a> {
    #[serde(flatten)]
    field: FieldJson<'a>,
    #[serde(flatten)]
    accepted: Option<AcceptanceJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous: Option<&'a LastChangeReport>,
    #[serde(flatten)]
    origin: OriginJson<'a>,
    advice: Vec<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requests: Option<Vec<RequestJson<'a>>>,
    #[serde(flatten)]
    author: &'a AuthorReport,
    #[serde(rename = "authorNote", skip_serializing_if = "Option::is_none")]
    doubt: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RequestJson<'a> {
    user: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    impersonated_user: Option<&'a str>,
    time: String,
    verb: &'a str,
    user_agent: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    manager: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<&'a str>,
    #[serde(skip_serializing_if = "is_false")]
    last_write: bool,
    #[serde(skip_serializing_if = "is_false")]
    sets_value: bool,
}

pub fn keys(answers: &[AnswerReport]) -> WhyKeys<'_> {
    WhyKeys { fields: answers.iter().map(answer).collect() }
}

fn answer(answer: &AnswerReport) -> AnswerJson<'_> {
    let value = values(&[("value", answer.value.as_ref()), ("declared", answer.declared.as_ref())]);

    AnswerJson {
        field: FieldJson::new(&answer.path, OwnerJson::all(&answer.owners), value, &answer.flags),
        accepted: answer.accepted.as_ref().map(AcceptanceJson::of),
        previous: answer.history.past.as_ref(),
        origin: OriginJson::of(&answer.origin),
        advice: answer.advice.iter().chain([&answer.origin.remedy]).collect(),
        author: &answer.history.author,
        doubt: answer.history.doubt.as_deref(),
        requests: answer.history.requests.as_ref().map(|requests| requests.iter().map(request).collect()),
    }
}

fn request(request: &RequestReport) -> RequestJson<'_> {
    RequestJson {
        user: &request.user,
        impersonated_user: request.impersonated.as_deref(),
        time: request.time.to_string(),
        verb: &request.verb,
        user_agent: &request.user_agent,
        manager: request.manager.as_deref(),
        caller: request.caller.as_deref(),
        last_write: request.is_last_write,
        sets_value: request.sets_value,
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OriginJson<'a> {
    origin: Vec<StepJson<'a>>,
    origin_end: TrailEndJson<'a>,
}

#[derive(Serialize)]
struct TrailEndJson<'a> {
    code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StepJson<'a> {
    via: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<IdentityJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owners: Vec<OwnerJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values_keys: Vec<ValuesKeyJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    directory: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook: Option<&'a str>,
    #[serde(skip_serializing_if = "is_false")]
    guess: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ValuesKeyJson<'a> {
    key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    set_by: Option<&'static str>,
}

impl<'a> OriginJson<'a> {
    pub fn of(origin: &'a OriginReport) -> Self {
        let origin_end = TrailEndJson { code: origin.end, message: origin.ending.as_deref() };
        Self { origin: origin.steps.iter().map(step).collect(), origin_end }
    }
}

fn step(step: &StepReport) -> StepJson<'_> {
    StepJson {
        via: step.via,
        object: step.object.as_ref().map(IdentityJson::of),
        path: step.path.as_ref().map(ToString::to_string),
        owners: OwnerJson::all(&step.owners),
        release: step.release.as_deref(),
        chart: step.chart.as_deref(),
        template: step.template.as_deref(),
        values_key: step.values_keys.first().map(|first| first.key.as_str()),
        values_keys: step.values_keys.iter().map(values_key).collect(),
        repository: step.repository.as_deref(),
        directory: step.directory.as_deref(),
        file: step.file.as_deref(),
        revision: step.revision.as_ref(),
        cause: step.cause,
        webhook: step.webhook.as_deref(),
        guess: step.is_guess,
    }
}

fn values_key(key: &ValuesKeyReport) -> ValuesKeyJson<'_> {
    ValuesKeyJson { key: &key.key, set_by: key.set_by }
}
