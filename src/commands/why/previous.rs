//! What `why` takes from an object's history.
//!
//! What `why` says of a field's last change, and of who made it.

use jiff::Timestamp;
use serde_json::Value;

use super::analysis::{FieldAnswer, FieldFact};
use super::report::AnswerReport;
use crate::audit::write::{LogSpan, MutatingWebhook};
use crate::audit::{Author, FieldRequest, LogShortfall, ObjectLog};
use crate::commands::history::{
    self, Archive, AuthorReport, FieldAuthor, FieldHistory, LastChange, LastChangeReport, Records, is_in_template,
};
use crate::model::ownership::Ownership;
use crate::model::path::Path;
use crate::output::report::Report;
use crate::report::ReportBuilder;
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;

/// One object's history, as far as it was worth reading.
pub struct Hindsight<'h, 'a> {
    records: &'h Records<'a>,
    fields: FieldHistory<'h, 'a>,
}

impl Hindsight<'_, '_> {
    /// `asked` are the fields that were found, or `None` if one was not, and so may have been removed.
    pub fn of<T>(
        context: &ObjectContext,
        asked: Option<&[Path]>,
        archive: &Archive,
        audit: &AuditIndex,
        read: impl FnOnce(&Hindsight) -> T,
    ) -> T {
        let with_rollouts = asked.is_none_or(|paths| paths.iter().any(is_in_template));
        let records = Records::of_live(context, archive, audit, with_rollouts);
        let events = history::events(&records);
        read(&Hindsight { records: &records, fields: FieldHistory::new(&records, &events) })
    }

    pub fn removed_paths(&self) -> Vec<&Path> {
        self.fields.removed_paths()
    }

    /// The object's earlier states, whose credentials its present values may repeat.
    pub fn states(&self) -> Vec<&Value> {
        self.records.states().collect()
    }

    pub fn webhooks(&self) -> Vec<MutatingWebhook> {
        self.records.log.as_ref().map(ObjectLog::webhooks).unwrap_or_default()
    }

    /// Corrects the answer where the history knows better, and returns the field's last change and its author.
    pub fn revise(&self, answer: &mut FieldAnswer, tree: &Ownership) -> FieldHistoryReport {
        let (path, owners) = (&answer.path, tree.owners_at(&answer.path));
        let past = self.fields.last_change(path, &owners);
        if past.is_some() || (answer.declared.is_none() && answer.change.is_none()) {
            answer.facts.retain(|fact| !matches!(fact, FieldFact::DeclaredButAbsent));
        }

        let author = self.fields.author_of(path, &owners, tree.value(path));
        self.records.builder().field_history(path, past.as_ref(), &author, self.records)
    }
}

#[derive(Default)]
pub struct FieldHistoryReport {
    pub past: Option<LastChangeReport>,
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

impl ReportBuilder<'_> {
    pub fn field_history(
        &self,
        path: &Path,
        past: Option<&LastChange>,
        found: &FieldAuthor,
        records: &Records,
    ) -> FieldHistoryReport {
        let author = AuthorReport::of(&found.author);
        let log = records.log.as_ref().filter(|_| !past.is_some_and(|past| past.was_removed));

        FieldHistoryReport {
            past: past.map(|past| LastChangeReport::new(path, past, author.clone(), records, self)),
            requests: log.map(|_| found.requests.iter().rev().map(request).collect()),
            doubt: log.and_then(|log| doubt(found, log.coverage.span)),
            author,
        }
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

impl Report<Vec<AnswerReport>> {
    /// `histories` has one item for each answer.
    pub fn with_histories(mut self, histories: Vec<FieldHistoryReport>) -> Self {
        self.body.iter_mut().zip(histories).for_each(|(answer, history)| answer.history = history);
        self
    }
}
