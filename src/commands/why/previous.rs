//! What `why` takes from an object's history.
//!
//! The last thing that happened to one field, and who did it. Both `why` and `history --field` ask here.
//!
//! What `why` says of a field's last change, and of who made it.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::analysis::{FieldAnswer, FieldFact};
use super::report::AnswerReport;
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::audit::write::{LogSpan, LoggedWrite, MutatingWebhook};
use crate::audit::{Actor, Author, FieldMatch, FieldRequest, LogShortfall, ObjectLog};
use crate::commands::history::analysis::{Annals, History};
use crate::commands::history::event::{HistoryEvent, is_in_template};
use crate::commands::history::records::{Archive, Dossier};
use crate::commands::history::report::{AuthorReport, EventReport};
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Owner, Owners};
use crate::model::ownership::Ownership;
use crate::model::path::Path;
use crate::output::report::Report;
use crate::redact::{FieldChange, Shown};
use crate::report::ReportBuilder;
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;

/// One object's history, as far as it was worth reading.
pub struct Hindsight<'h, 'a> {
    dossier: &'h Dossier<'h>,
    annals: &'h Annals<'a>,
    fields: FieldTimeline<'h, 'a>,
}

impl Hindsight<'_, '_> {
    /// `asked` are the fields that were found, or `None` if one was not, and so may have been removed.
    pub fn of<T>(
        context: &ObjectContext,
        asked: Option<&[Path]>,
        archive: &Archive,
        ledger: &AuditIndex,
        read: impl FnOnce(&Hindsight) -> T,
    ) -> T {
        let mut dossier = Dossier::of_live(context, archive, ledger);
        if asked.is_none_or(|paths| paths.iter().any(is_in_template)) {
            dossier = dossier.with_rollouts(archive);
        }
        dossier.study(|annals| {
            let history = annals.history();
            read(&Hindsight { dossier: &dossier, annals, fields: FieldTimeline::new(annals, &history) })
        })
    }

    pub fn removed_paths(&self) -> Vec<&Path> {
        self.fields.removed_paths()
    }

    /// The object's earlier states, whose credentials its present values may repeat.
    pub fn states(&self) -> Vec<&Value> {
        self.dossier.states().collect()
    }

    pub fn webhooks(&self) -> Vec<MutatingWebhook> {
        self.annals.log.as_ref().map(ObjectLog::webhooks).unwrap_or_default()
    }

    /// Corrects the answer where the history knows better, and returns the field's last change and its author.
    pub fn revise(&self, answer: &mut FieldAnswer, tree: &Ownership) -> FieldHistoryReport {
        let (path, owners) = (&answer.path, tree.owners_at(&answer.path));
        let past = self.fields.past_of(path, &owners);
        if past.is_some() || (answer.declared.is_none() && answer.change.is_none()) {
            answer.facts.retain(|fact| !matches!(fact, FieldFact::DeclaredButAbsent));
        }

        let author = self.fields.author_of(path, &owners, tree.value(path));
        self.dossier.builder().field_history(path, past.as_ref(), &author, self.annals)
    }
}

/// An object's history, to be asked about its fields.
pub struct FieldTimeline<'h, 'a> {
    annals: &'h Annals<'a>,
    /// Newest first.
    events: &'h [HistoryEvent<'a>],
    by_request: HashMap<*const LoggedWrite, &'h HistoryEvent<'a>>,
}

pub struct FieldPast<'h, 'a> {
    pub event: &'h HistoryEvent<'a>,
    /// `None` if the field was absent.
    pub previous: Option<&'h Value>,
    pub was_removed: bool,
}

/// Who gave a field its value or removed it, with the evidence.
#[derive(Default)]
pub struct FieldAuthor<'a> {
    pub author: Author<'a>,
    /// The requests that can have done it, oldest first.
    pub requests: Vec<FieldRequest<'a>>,
    pub shortfall: Option<LogShortfall>,
}

impl<'h, 'a> FieldTimeline<'h, 'a> {
    pub fn new(annals: &'h Annals<'a>, history: &'h History<'a>) -> Self {
        let with_request = history.events.iter().filter_map(|event| Some((std::ptr::from_ref(event.request?), event)));
        Self { annals, events: &history.events, by_request: with_request.collect() }
    }

    /// The fields that were removed and have not come back.
    pub fn removed_paths(&self) -> Vec<&'h Path> {
        let changes = self.events.iter().filter(|event| event.is_one_step()).flat_map(HistoryEvent::changes);
        let removed = changes.filter(|change| change.kind == ChangeKind::Removed).map(|change| &change.path);
        removed.filter(|path| path.find(&self.annals.object.body).is_none()).collect()
    }

    /// `None` unless the newest event that touched the field left it as it is now.
    pub fn past_of(&self, path: &Path, owners: &Owners) -> Option<FieldPast<'h, 'a>> {
        let (event, change) = self.last_change(path)?;
        let is_only_declared =
            event.rollout.is_none() && event.release.is_some_and(|mark| !mark.revision.has_succeeded());
        let has_before = change.before.is_some() || change.kind != ChangeKind::Changed;
        if !event.is_one_step() || is_only_declared || !has_before || was_taken_since(event, owners) {
            return None;
        }

        let inside = Path(path[change.path.len()..].to_vec());
        let [previous, left] = [&change.before, &change.after].map(|value| inside.find(value.as_ref()?));
        let still_stands = match (left, path.find(&self.annals.object.body)) {
            (Some(left), Some(now)) => similarity(left, now, self.annals.ty.at(path)) < Similarity::MoreItems,
            (left, now) => left == now,
        };

        let was_removed = left.is_none() && (previous.is_some() || change.kind == ChangeKind::Removed);
        (still_stands && (was_removed || previous != left)).then_some(FieldPast { event, previous, was_removed })
    }

    /// A rollout of several requests gives way to the one whose body shows the change.
    fn last_change(&self, path: &Path) -> Option<(&'h HistoryEvent<'a>, &'h Change)> {
        let mut touching = self.events.iter().filter_map(|event| Some((event, change_to(event, path)?)));
        let (newest, change) = touching.next()?;
        if newest.request.is_some() || newest.rollout.is_none() {
            return Some((newest, change));
        }

        let is_its_part = |(event, part): &(&HistoryEvent, &Change)| {
            let has_before = part.before.is_some() || part.kind != ChangeKind::Changed;
            has_before && event.rollout.is_none() && event.request.is_some_and(|write| newest.matched.contains(write))
        };
        touching.next().filter(is_its_part).or(Some((newest, change)))
    }

    /// The author of the event that made the change, where one is known. Otherwise it is among those who wrote under
    /// the owners' names.
    pub fn author_of(&self, path: &Path, owners: &Owners, value: Option<&Value>) -> FieldAuthor<'a> {
        let log = self.annals.log.as_ref();
        let by_owners =
            log.map(|log| log.match_field(path, owners, value, self.annals.ty.at(path))).unwrap_or_default();

        match self.past_of(path, owners) {
            Some(past) => self.author_in(past.event, by_owners, owners),
            None => self.author_among(by_owners, path),
        }
    }

    fn author_in(&self, event: &HistoryEvent<'a>, by_owners: FieldMatch<'a>, owners: &Owners) -> FieldAuthor<'a> {
        let fit_of = |write| by_owners.requests.iter().find(|request| std::ptr::eq(request.write, write)).copied();

        // An update gains a field only by changing it, so the owner tells apart the requests of one rollout.
        let mut matched = event.matched.clone();
        let tells_apart = owners.iter().all(|owner| !owner.applies());
        if tells_apart && matched.requests.iter().any(|write| fit_of(*write).is_some()) {
            matched.requests.retain(|write| fit_of(*write).is_some());
        }
        let author = event.author_by(&matched);

        // The request that created a Helm revision's record is no write to this object.
        let own =
            matched.requests.into_iter().filter(|write| self.by_request.contains_key(&std::ptr::from_ref(*write)));
        let unexamined = |write| FieldRequest { write, is_last_write: false, sets_value: false };
        let requests = own.map(|write| fit_of(write).unwrap_or_else(|| unexamined(write))).collect();

        FieldAuthor { shortfall: by_owners.shortfall.filter(|_| !author.is_known()), author, requests }
    }

    fn author_among(&self, FieldMatch { mut requests, shortfall }: FieldMatch<'a>, path: &Path) -> FieldAuthor<'a> {
        let event_of = |write: &LoggedWrite| self.by_request.get(&std::ptr::from_ref(write)).copied();
        requests.retain(|request| !event_of(request.write).is_some_and(|event| leaves_alone(event, path)));

        let actor_of = |request: &FieldRequest<'a>| match event_of(request.write).map(HistoryEvent::author) {
            Some(Author::Known(actor)) => actor,
            _ => Actor::Requester(request.write),
        };
        let author = Author::of(requests.iter().map(actor_of), shortfall.is_none());
        FieldAuthor { author, requests, shortfall }
    }
}

fn change_to<'e>(event: &'e HistoryEvent, path: &Path) -> Option<&'e Change> {
    let up_to_path = &event.changes()[..event.changes().partition_point(|change| change.path <= *path)];
    up_to_path.last().filter(|change| change.kind != ChangeKind::Reordered && path.starts_with(&change.path))
}

/// Only rollouts record every change. After any other event, someone else may have changed the value and changed it
/// back, which leaves them its only owner.
fn was_taken_since(event: &HistoryEvent, owners: &Owners) -> bool {
    let Some(manager) = event.manager.as_ref().filter(|_| event.rollout.is_none()) else { return false };
    let is_later_editor = |owner: &Owner| {
        let is_later =
            owner.time.zip(event.moment.earliest()).is_none_or(|(own, then)| own.as_second() >= then.as_second());
        owner.manager != *manager && !owner.applies() && is_later
    };
    !owners.is_empty() && owners.iter().all(|owner| is_later_editor(owner))
}

/// A rollout lists all that it changed in the pod template.
fn leaves_alone(event: &HistoryEvent, path: &Path) -> bool {
    let lists_changes = event.rollout.is_some() && event.changes.is_some() && event.is_one_step();
    lists_changes && is_in_template(path) && !event.changes().iter().any(|change| change.touches(path))
}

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

impl ReportBuilder<'_> {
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

impl Report<Vec<AnswerReport>> {
    /// `histories` has one item for each answer.
    pub fn with_histories(mut self, histories: Vec<FieldHistoryReport>) -> Self {
        self.body.iter_mut().zip(histories).for_each(|(answer, history)| answer.history = history);
        self
    }
}
