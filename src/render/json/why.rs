//! The `fields` of `why`.

use serde::Serialize;

use super::history::{AuthorJson, PreviousJson, author, previous};
use super::origin::OriginJson;
use super::parts::{AcceptanceJson, OwnerJson, is_false, values};
use super::show::FieldJson;
use crate::report::history::RequestReport;
use crate::report::why::AnswerReport;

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
    previous: Option<PreviousJson<'a>>,
    #[serde(flatten)]
    origin: OriginJson<'a>,
    advice: Vec<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requests: Option<Vec<RequestJson<'a>>>,
    #[serde(flatten)]
    author: AuthorJson<'a>,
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
        field: FieldJson::new(&answer.path, OwnerJson::all(&answer.owners), value, &answer.marks),
        accepted: answer.accepted.as_ref().map(AcceptanceJson::of),
        previous: answer.history.past.as_ref().map(previous),
        origin: OriginJson::of(&answer.origin),
        advice: answer.advice.iter().chain([&answer.origin.remedy]).collect(),
        author: author(&answer.history.author),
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
