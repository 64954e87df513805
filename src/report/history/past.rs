//! What `why` says of a field's last change, and of who made it.

use jiff::Timestamp;

use super::{AuthorReport, EventReport};
use crate::analysis::history::{Annals, FieldAuthor, FieldPast};
use crate::audit::{Author, FieldRequest, LogShortfall};
use crate::model::audit::LogSpan;
use crate::model::path::Path;
use crate::report::{FieldChange, Report, ReportBody, Shown, Wording};

#[derive(Default)]
pub struct FieldHistoryReport {
    pub past: Option<PastReport>,
    pub author: AuthorReport,
    /// Newest first. `None` without an audit log, and for a field that was removed.
    pub requests: Option<Vec<RequestReport>>,
    /// Why the log names nobody for certain.
    pub doubt: Option<String>,
}

pub struct RequestReport {
    pub user: String,
    pub impersonated: Option<String>,
    pub time: Timestamp,
    pub verb: String,
    pub user_agent: String,
    /// `None` if the log does not say.
    pub manager: Option<String>,
    pub caller: Option<String>,
    pub is_last_write: bool,
    pub sets_value: bool,
}

pub struct PastReport {
    /// `None` if the field was absent, or if it was removed and its value is not known.
    pub previous: Option<Shown>,
    pub was_removed: bool,
    /// The field before and after the event, if the event changed it as a whole.
    pub change: Option<FieldChange>,
    pub event: EventReport,
}

impl Wording<'_> {
    pub fn field_history(
        &self,
        path: &Path,
        past: Option<&FieldPast>,
        found: &FieldAuthor,
        annals: &Annals,
    ) -> FieldHistoryReport {
        let author = AuthorReport::of(&found.author);
        let log = annals.log.as_ref().filter(|_| !past.is_some_and(|past| past.was_removed));

        FieldHistoryReport {
            past: past.map(|past| self.past(path, past, author.clone(), annals)),
            requests: log.map(|_| found.requests.iter().rev().map(request).collect()),
            doubt: log.and_then(|log| doubt(found, log.coverage.span)),
            author,
        }
    }

    fn past(&self, path: &Path, past: &FieldPast, author: AuthorReport, annals: &Annals) -> PastReport {
        let event = EventReport { changes: None, undo: None, author, ..self.event(past.event, annals) };
        let change = past.event.changes().iter().find(|change| change.path == *path);
        let change = change.map(|change| self.change(path, change.before.as_ref(), change.after.as_ref()));
        PastReport { previous: self.value(path, past.previous), was_removed: past.was_removed, change, event }
    }
}

fn doubt(found: &FieldAuthor, LogSpan { first, last }: LogSpan) -> Option<String> {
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

fn request(request: &FieldRequest) -> RequestReport {
    let write = request.write;
    RequestReport {
        user: write.user.clone(),
        impersonated: write.impersonated.clone(),
        time: write.received,
        verb: write.verb.clone(),
        user_agent: write.user_agent.clone(),
        manager: write.manager.clone(),
        caller: write.caller.clone(),
        is_last_write: request.is_last_write,
        sets_value: request.sets_value,
    }
}

impl Report {
    /// `histories` has one item for each answer.
    pub fn with_histories(mut self, histories: Vec<FieldHistoryReport>) -> Self {
        if let ReportBody::Why(answers) = &mut self.body {
            answers.iter_mut().zip(histories).for_each(|(answer, history)| answer.history = history);
        }
        self
    }
}
