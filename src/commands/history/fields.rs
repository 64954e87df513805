//! The last change of one field, and who made it. Both `why` and `history --field` ask here.

use std::collections::HashMap;

use serde_json::Value;

use super::event::{Event, is_in_template};
use super::records::Records;
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::audit::write::LoggedWrite;
use crate::audit::{Actor, Author, FieldMatch, FieldRequest, LogShortfall};
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Owner, Owners};
use crate::model::path::Path;

/// An object's history, to be asked about its fields.
pub struct FieldHistory<'h, 'a> {
    records: &'h Records<'a>,
    /// Newest first.
    events: &'h [Event<'a>],
    by_request: HashMap<*const LoggedWrite, &'h Event<'a>>,
}

pub struct LastChange<'h, 'a> {
    pub event: &'h Event<'a>,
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

impl<'h, 'a> FieldHistory<'h, 'a> {
    pub fn new(records: &'h Records<'a>, events: &'h [Event<'a>]) -> Self {
        let with_request = events.iter().filter_map(|event| Some((std::ptr::from_ref(event.request?), event)));
        Self { records, events, by_request: with_request.collect() }
    }

    /// The fields that were removed and have not come back.
    pub fn removed_paths(&self) -> Vec<&'h Path> {
        let changes = self.events.iter().filter(|event| event.is_one_step()).flat_map(Event::changes);
        let removed = changes.filter(|change| change.kind == ChangeKind::Removed).map(|change| &change.path);
        removed.filter(|path| path.find(&self.records.object.body).is_none()).collect()
    }

    /// `None` unless the newest event that touched the field left it as it is now.
    pub fn last_change(&self, path: &Path, owners: &Owners) -> Option<LastChange<'h, 'a>> {
        let (event, change) = self.last_touching(path)?;
        let is_only_declared =
            event.rollout.is_none() && event.release.is_some_and(|mark| !mark.revision.has_succeeded());
        let has_before = change.before.is_some() || change.kind != ChangeKind::Changed;
        if !event.is_one_step() || is_only_declared || !has_before || was_taken_since(event, owners) {
            return None;
        }

        let inside = Path(path[change.path.len()..].to_vec());
        let [previous, left] = [&change.before, &change.after].map(|value| inside.find(value.as_ref()?));
        let still_stands = match (left, path.find(&self.records.object.body)) {
            (Some(left), Some(now)) => similarity(left, now, self.records.ty.at(path)) < Similarity::MoreItems,
            (left, now) => left == now,
        };

        let was_removed = left.is_none() && (previous.is_some() || change.kind == ChangeKind::Removed);
        (still_stands && (was_removed || previous != left)).then_some(LastChange { event, previous, was_removed })
    }

    /// A rollout of several requests gives way to the one whose body shows the change.
    fn last_touching(&self, path: &Path) -> Option<(&'h Event<'a>, &'h Change)> {
        let mut touching = self.events.iter().filter_map(|event| Some((event, change_to(event, path)?)));
        let (newest, change) = touching.next()?;
        if newest.request.is_some() || newest.rollout.is_none() {
            return Some((newest, change));
        }

        let is_its_part = |(event, part): &(&Event, &Change)| {
            let has_before = part.before.is_some() || part.kind != ChangeKind::Changed;
            has_before && event.rollout.is_none() && event.request.is_some_and(|write| newest.matched.contains(write))
        };
        touching.next().filter(is_its_part).or(Some((newest, change)))
    }

    /// The author of the event that made the change, where one is known. Otherwise it is among those who wrote under
    /// the owners' names.
    pub fn author_of(&self, path: &Path, owners: &Owners, value: Option<&Value>) -> FieldAuthor<'a> {
        let log = self.records.log.as_ref();
        let by_owners =
            log.map(|log| log.match_field(path, owners, value, self.records.ty.at(path))).unwrap_or_default();

        match self.last_change(path, owners) {
            Some(past) => self.author_in(past.event, by_owners, owners),
            None => self.author_among(by_owners, path),
        }
    }

    fn author_in(&self, event: &Event<'a>, by_owners: FieldMatch<'a>, owners: &Owners) -> FieldAuthor<'a> {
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

        let actor_of = |request: &FieldRequest<'a>| match event_of(request.write).map(Event::author) {
            Some(Author::Known(actor)) => actor,
            _ => Actor::Requester(request.write),
        };
        let author = Author::of(requests.iter().map(actor_of), shortfall.is_none());
        FieldAuthor { author, requests, shortfall }
    }
}

fn change_to<'e>(event: &'e Event, path: &Path) -> Option<&'e Change> {
    let up_to_path = &event.changes()[..event.changes().partition_point(|change| change.path <= *path)];
    up_to_path.last().filter(|change| change.kind != ChangeKind::Reordered && path.starts_with(&change.path))
}

/// Only rollouts record every change. After any other event, someone else may have changed the value and changed it
/// back, which leaves them its only owner.
fn was_taken_since(event: &Event, owners: &Owners) -> bool {
    let Some(manager) = event.manager.as_ref().filter(|_| event.rollout.is_none()) else { return false };
    let is_later_editor = |owner: &Owner| {
        let is_later =
            owner.time.zip(event.moment.earliest()).is_none_or(|(own, then)| own.as_second() >= then.as_second());
        owner.manager != *manager && !owner.applies() && is_later
    };
    !owners.is_empty() && owners.iter().all(|owner| is_later_editor(owner))
}

/// A rollout lists all that it changed in the pod template.
fn leaves_alone(event: &Event, path: &Path) -> bool {
    let lists_changes = event.rollout.is_some() && event.changes.is_some() && event.is_one_step();
    lists_changes && is_in_template(path) && !event.changes().iter().any(|change| change.touches(path))
}
