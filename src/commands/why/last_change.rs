//! Reports a field's last change and the user who made it. The facts come from the object's history, as the
//! `history` command reads it.

use jiff::Timestamp;
use serde::Serialize;

use crate::audit::write::LogSpan;
use crate::audit::{Author, FieldRequest, LogShortfall};
use crate::commands::history::{AuthorReport, FieldAuthor, FieldHistory, HistoryRecords, LastChangeReport};
use crate::model::ownership::Ownership;
use crate::model::path::Path;
use crate::output::json::is_false;

/// What the history says about one field.
pub struct HistoryReport {
    /// `None` if no record shows how the field came to be as it is.
    pub last_change: Option<LastChangeReport>,
    pub user: UserReport,
}

/// Who set a field, and the requests in the audit log that show it.
#[derive(Serialize)]
pub struct UserReport {
    /// Newest first. `None` without an audit log, and for a field that was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<Vec<RequestReport>>,
    #[serde(flatten)]
    pub author: AuthorReport,
    /// Why the log names nobody for certain.
    #[serde(rename = "authorNote", skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A request in the audit log that may have set the field.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestReport {
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impersonated_user: Option<String>,
    pub time: Timestamp,
    pub verb: String,
    pub user_agent: String,
    /// `None` if the log does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    #[serde(rename = "lastWrite", skip_serializing_if = "is_false")]
    pub is_last_write: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub sets_value: bool,
}

impl HistoryReport {
    pub fn of(path: &Path, tree: &Ownership, history: &FieldHistory, records: &HistoryRecords) -> Self {
        let owners = tree.owners_at(path);
        let last_change = history.last_change(path, &owners);
        let found = history.author_of(path, &owners, tree.value(path));

        let was_removed = last_change.as_ref().is_some_and(|change| change.was_removed);
        let log = records.log.as_ref().filter(|_| !was_removed);
        let user = UserReport {
            requests: log.map(|_| found.requests.iter().rev().map(RequestReport::of).collect()),
            author: AuthorReport::of(&found.author),
            note: log.and_then(|log| author_note(&found, log.coverage.span)),
        };

        let builder = records.builder();
        let last_change =
            last_change.map(|change| LastChangeReport::new(path, &change, user.author.clone(), records, &builder));
        Self { last_change, user }
    }
}

impl RequestReport {
    fn of(request: &FieldRequest) -> Self {
        let write = request.write;
        Self {
            user: write.user.clone(),
            impersonated_user: write.impersonated.clone(),
            time: write.received,
            verb: write.verb.clone(),
            user_agent: write.user_agent.clone(),
            manager: write.manager.clone(),
            caller: write.caller.clone(),
            is_last_write: request.is_last_write,
            sets_value: request.sets_value,
        }
    }
}

fn author_note(found: &FieldAuthor, LogSpan { first, last }: LogSpan) -> Option<String> {
    let span = format!("{first:.0} to {last:.0}");
    Some(match (&found.author, found.shortfall) {
        (Author::Known(_), _) => return None,
        (_, Some(LogShortfall::EndsTooEarly)) => {
            format!("The audit log does not cover the write: it ends at {last:.0}.")
        }
        (_, Some(LogShortfall::LacksLastWrite)) => {
            format!("The audit log, from {span}, lacks this manager's last write.")
        }
        (_, Some(LogShortfall::Partial)) => format!("The audit log, from {span}, may lack the request that set it."),
        (Author::Unknown, None) => format!("No request in the audit log, from {span}, fits."),
        (Author::Candidates(_), None) => "The audit log does not settle which request set it.".into(),
    })
}
