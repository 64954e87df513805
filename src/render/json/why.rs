//! The `fields` of `why`.

use serde::Serialize;

use super::show::Field;
use super::{Values, is_false, object, values};
use crate::analysis::ownership::Ownership;
use crate::analysis::why::Answer;
use crate::model::problem::Note;
use crate::render::Privacy;

#[derive(Serialize)]
struct Body<'a> {
    fields: Vec<AnswerJson<'a>>,
}

#[derive(Serialize)]
struct AnswerJson<'a> {
    #[serde(flatten)]
    field: Field<'a>,
    #[serde(flatten)]
    declared: Values<'a>,
    advice: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    requests: Option<Vec<Request<'a>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    user: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    impersonated_user: Option<&'a str>,
    time: String,
    verb: &'a str,
    user_agent: &'a str,
    manager: &'a str,
    #[serde(skip_serializing_if = "is_false")]
    last_write: bool,
    #[serde(skip_serializing_if = "is_false")]
    sets_value: bool,
}

pub fn write(tree: &Ownership, notes: &[Note], answers: &[Answer], privacy: &Privacy) -> String {
    let fields = answers.iter().map(|answer| {
        let requests = answer.requests.as_ref().map(|requests| {
            let requests = requests.iter().map(|request| Request {
                user: &request.write.user,
                impersonated_user: request.write.impersonated.as_deref(),
                time: request.write.received.to_string(),
                verb: &request.write.verb,
                user_agent: &request.write.user_agent,
                manager: &request.write.manager,
                last_write: request.is_last_write,
                sets_value: request.sets_value,
            });
            requests.collect()
        });
        let field = answer
            .node
            .map_or_else(|| Field::absent(&answer.path), |node| Field::new(tree, &answer.path, node, privacy));
        let declared =
            values(privacy, &answer.path, [("declared", answer.declared.as_ref().filter(|_| !field.is_redacted()))]);
        AnswerJson { field, declared, advice: &answer.advice, requests }
    });
    object(&tree.object.id, notes, Body { fields: fields.collect() })
}
