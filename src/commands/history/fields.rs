//! Finds the last change of one field among an object's events, and who made it. `why` and `history --field` both ask
//! here, so they cannot disagree.

use std::collections::HashMap;

use serde_json::Value;

use super::diff::touches;
use super::event::Event;
use super::records::HistoryRecords;
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::audit::write::LoggedWrite;
use crate::audit::{Actor, Author, FieldMatch, FieldRequest, LogShortfall, can_be_under};
use crate::deployers::managers::is_controller_manager;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Owner, Owners};
use crate::model::path::Path;
use crate::model::workload::is_in_template;

/// An object's events, to be asked about single fields.
pub struct FieldHistory<'a> {
    records: &'a HistoryRecords<'a>,
    /// Newest first.
    events: &'a [Event<'a>],
    by_request: HashMap<*const LoggedWrite, &'a Event<'a>>,
}

/// The event that gave a field its present value, or removed it.
pub struct LastChange<'a> {
    pub event: &'a Event<'a>,
    /// `None` if the field was absent.
    pub previous: Option<&'a Value>,
    /// `previous` is what a manifest declared, and an edit may lie between.
    pub is_declared: bool,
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

impl<'a> FieldHistory<'a> {
    pub fn new(records: &'a HistoryRecords<'a>, events: &'a [Event<'a>]) -> Self {
        let with_request = events.iter().filter_map(|event| Some((std::ptr::from_ref(event.request()?), event)));
        Self { records, events, by_request: with_request.collect() }
    }

    /// The fields that were removed and have not come back.
    pub fn removed_paths(&self) -> Vec<&'a Path> {
        let changes = self.events.iter().filter(|event| event.is_one_step()).flat_map(Event::changes);
        let removed = changes.filter(|change| change.kind == ChangeKind::Removed).map(|change| &change.path);
        removed.filter(|path| path.find(&self.records.object.body).is_none()).collect()
    }

    /// `None` unless the newest event that changed the field left it as it is now.
    pub fn last_change(&self, path: &Path, owners: &Owners) -> Option<LastChange<'a>> {
        let (event, change) = self.newest_event_changing(path)?;
        let is_only_declared =
            event.rollout().is_none() && event.helm().is_some_and(|helm| helm.has_written != Some(true));
        if !event.is_one_step() || is_only_declared || !has_old_value(change) || was_taken_since(event, owners) {
            return None;
        }
        if self.may_have_been_set_again(event, path, owners) {
            return None;
        }

        // The change can be that of a whole list item, with the field inside it.
        let inside = Path(path[change.path.len()..].to_vec());
        let [previous, after] = [&change.before, &change.after].map(|value| inside.find(value.as_ref()?));
        let still_stands = match (after, path.find(&self.records.object.body)) {
            (Some(after), Some(now)) => divergence(after, now, self.records.ty.at(path)) < Divergence::MoreItems,
            (after, now) => after == now,
        };

        let is_declared = event.declared_before.contains(&change.path);
        let was_removed = after.is_none() && (previous.is_some() || change.kind == ChangeKind::Removed);
        (still_stands && (was_removed || previous != after)).then_some(LastChange {
            event,
            previous,
            is_declared,
            was_removed,
        })
    }

    /// Whether the log has a later edit without its body, and after that a write by the field's owner, which can have
    /// put the value back. Only rollouts record every change.
    fn may_have_been_set_again(&self, event: &Event, path: &Path, owners: &Owners) -> bool {
        if event.rollout().is_some() && is_in_template(path) {
            return false;
        }
        let is_by_owner = |write: &LoggedWrite| owners.iter().any(|owner| can_be_under(write, &owner.manager));
        let is_unknown_edit =
            |write: &LoggedWrite| !write.has_body() && !is_by_owner(write) && !is_controller_manager(write.writer());

        let later = self.events.iter().take_while(|later| !std::ptr::eq(*later, event)).filter_map(Event::request);
        later.skip_while(|write| !is_by_owner(write)).any(is_unknown_edit)
    }

    /// If several requests made one rollout, the request whose body shows the change is preferred to the rollout.
    fn newest_event_changing(&self, path: &Path) -> Option<(&'a Event<'a>, &'a Change)> {
        let mut changing = self.events.iter().filter_map(|event| Some((event, change_to(event, path)?)));
        let (newest, change) = changing.next()?;
        if newest.request().is_some() || newest.rollout().is_none() {
            return Some((newest, change));
        }

        let is_its_request = |(event, change): &(&Event, &Change)| {
            let is_matched = event.request().is_some_and(|write| newest.matched.contains(write));
            is_matched && event.rollout().is_none() && has_old_value(change)
        };
        changing.next().filter(is_its_request).or(Some((newest, change)))
    }

    /// The author of the field's last change. If that event is not known, the author is among those who wrote under the
    /// owners' names.
    pub fn author_of(&self, path: &Path, owners: &Owners, value: Option<&Value>) -> FieldAuthor<'a> {
        let by_owners = match &self.records.log {
            Some(log) => log.match_field(path, owners, value, self.records.ty.at(path)),
            None => FieldMatch::default(),
        };

        match self.last_change(path, owners) {
            Some(last) => self.author_of_event(last.event, by_owners, owners),
            None => self.author_among_requests(by_owners, path),
        }
    }

    fn author_of_event(&self, event: &Event<'a>, by_owners: FieldMatch<'a>, owners: &Owners) -> FieldAuthor<'a> {
        let owners_request =
            |write: &LoggedWrite| by_owners.requests.iter().find(|request| std::ptr::eq(request.write, write)).copied();

        // An update gains a field only by changing it, so the owner singles out its own among a rollout's requests.
        let mut matched = event.matched.clone();
        let are_all_updaters = owners.iter().all(|owner| !owner.applies());
        if are_all_updaters && matched.requests.iter().any(|write| owners_request(write).is_some()) {
            matched.requests.retain(|write| owners_request(write).is_some());
        }
        let author = event.author_among(&matched);

        // The request that created a Helm revision's record is no write to this object.
        let to_object = matched.requests.into_iter().filter(|write| self.event_of(write).is_some());
        let requests = to_object.map(|write| owners_request(write).unwrap_or(FieldRequest::new(write))).collect();

        FieldAuthor { shortfall: by_owners.shortfall.filter(|_| !author.is_known()), author, requests }
    }

    fn author_among_requests(&self, by_owners: FieldMatch<'a>, path: &Path) -> FieldAuthor<'a> {
        let FieldMatch { mut requests, shortfall } = by_owners;
        requests.retain(|request| !self.event_of(request.write).is_some_and(|event| leaves_alone(event, path)));

        let actor_of = |request: &FieldRequest<'a>| match self.event_of(request.write).map(Event::author) {
            Some(Author::Known(actor)) => actor,
            _ => Actor::Requester(request.write),
        };
        let author = Author::of(requests.iter().map(actor_of), shortfall.is_none());
        FieldAuthor { author, requests, shortfall }
    }

    fn event_of(&self, write: &LoggedWrite) -> Option<&'a Event<'a>> {
        self.by_request.get(&std::ptr::from_ref(write)).copied()
    }
}

/// The event's change to this field, or to one that holds it.
fn change_to<'e>(event: &'e Event, path: &Path) -> Option<&'e Change> {
    let changes = event.changes();
    let up_to_path = &changes[..changes.partition_point(|change| change.path <= *path)];
    up_to_path.last().filter(|change| change.kind != ChangeKind::Reordered && path.starts_with(&change.path))
}

/// A logged patch can show a new value without the old one.
fn has_old_value(change: &Change) -> bool {
    change.before.is_some() || change.kind != ChangeKind::Changed
}

/// Only rollouts record every change. After any other event, someone else may have changed the value and changed it
/// back, which leaves them its only owner.
fn was_taken_since(event: &Event, owners: &Owners) -> bool {
    let Some(manager) = event.manager.as_ref().filter(|_| event.rollout().is_none()) else { return false };
    let is_later_editor = |owner: &Owner| {
        let times = owner.time.zip(event.time.earliest());
        let is_later = times.is_none_or(|(own, then)| own.as_second() >= then.as_second());
        owner.manager != *manager && !owner.applies() && is_later
    };
    !owners.is_empty() && owners.iter().all(|owner| is_later_editor(owner))
}

/// Whether the event is known not to have changed a field. Only a rollout lists all its changes, for the pod template.
fn leaves_alone(event: &Event, path: &Path) -> bool {
    let lists_changes = event.rollout().is_some() && event.changes.is_some() && event.is_one_step();
    lists_changes
        && event.object_change.is_none()
        && is_in_template(path)
        && !event.changes().iter().any(|change| touches(change, path))
}
