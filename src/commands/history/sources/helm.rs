//! What each Helm revision did to one object, and the rollout and the request that were part of it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::defaults::{normalise, string_data};
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::commands::history::event::{self, Event, Moment, Predecessor, ReleaseMark};
use crate::deployers::helm::{FirstWrite, ReleaseName, Revision, outlives_release, writes_releases};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::schema::Type;

/// How long a revision's writes can take once they may begin, with any hooks that its record does not date.
const LONGEST_UPGRADE: SignedDuration = SignedDuration::from_mins(15);
/// Once its hooks are done, a revision's rollouts start within this many seconds.
const PROMPT_SECONDS: i64 = 2;

pub struct ReleasePast<'a> {
    pub name: ReleaseName,
    pub manager: String,
    /// Oldest first.
    pub revisions: Arc<Vec<Revision>>,
    /// The logged request that created each revision's record.
    pub creations: Vec<Option<&'a LoggedWrite>>,
}

pub fn is_soon_after(revision: &Revision, time: Timestamp) -> bool {
    let Some(start) = revision.writes_from() else { return false };
    // The end of a hook is known only by the client's clock, so it can be a second off.
    let earliest = (start.as_second() - 1).max(revision.started.as_second());
    time.as_second() >= earliest && time.duration_since(start) <= LONGEST_UPGRADE
}

impl<'a> ReleasePast<'a> {
    /// A revision with no word of its changes.
    pub fn bare_event(&'a self, position: usize) -> Event<'a> {
        let revision = &self.revisions[position];
        let previous = self.revisions[..position].last().map(|previous| previous.number);

        Event {
            moment: Moment::At(revision.started),
            release: Some(ReleaseMark {
                revision,
                predecessor: Predecessor::of(revision.number, previous),
                drops_object: false,
            }),
            manager: Some(self.manager.clone()),
            matched: self.creations[position].map(RequestMatch::certain).unwrap_or_default(),
            ..Event::default()
        }
    }

    /// `None` if the object has no part in the revision.
    fn event(&'a self, position: usize, object: &Object, ty: Type) -> Option<Event<'a>> {
        let (revision, id) = (&self.revisions[position], &object.id);
        let mut event = self.bare_event(position);
        let Some(start) = revision.writes_from() else {
            return revision.manifest_of(id).map(|_| Event { changes: Some(Vec::new()), ..event });
        };
        event.moment = Moment::At(start);

        match (self.declared_before(position, id), declared(revision, id)) {
            (Some(before), Some(after)) => event.changes = Some(event::between(&before, &after, ty)),
            (None, Some(_)) => {
                let is_first =
                    event.is_one_step() && self.revisions[..position].last().is_none_or(|last| last.is_whole());
                let is_adopted = object.created().is_some_and(|time| time.as_second() < revision.started.as_second());
                event.fate = (is_first && !is_adopted).then_some(ChangeKind::Created);
            }
            (Some(before), None) if revision.is_whole() => {
                event.release = event.release.map(|mark| ReleaseMark { drops_object: true, ..mark });
                event.fate = (revision.has_succeeded() && !outlives_release(&before)).then_some(ChangeKind::Deleted);
            }
            (_, None) => return None,
        }
        Some(event)
    }

    /// A revision that failed may not have deleted what it dropped.
    fn declared_before(&self, position: usize, id: &Identity) -> Option<Value> {
        let mut earlier = self.revisions[..position].iter().filter(|revision| revision.writes_from().is_some());
        let last = earlier.rfind(|revision| revision.has_succeeded() || revision.manifest_of(id).is_some())?;
        declared(last, id)
    }

    /// Joins each revision to its rollout, if it made one, and returns the others that did something to the object.
    pub fn join(
        &'a self,
        rollouts: &mut [Event<'a>],
        requests: &[Event<'a>],
        object: &Object,
        ty: Type,
    ) -> Vec<Event<'a>> {
        let mut others = Vec::new();
        for (position, revision) in self.revisions.iter().enumerate() {
            let Some(mut event) = self.event(position, object, ty) else { continue };
            let own_requests: Vec<_> = requests.iter().filter(|request| self.has_sent(position, request)).collect();
            let own_writes: Vec<_> = own_requests.iter().filter_map(|request| request.request).collect();

            if event.matched.requests.is_empty() {
                event.matched = RequestMatch { requests: own_writes.clone(), is_complete: true };
            }
            let upgrade =
                Upgrade { event: &event, revision, state: stored_form(revision, &object.id, ty), own_writes, ty };

            if let Some(found) = self.rollout_of(position, &upgrade, rollouts) {
                let is_contested = upgrade.is_contested(&rollouts[found]);
                merge(&mut rollouts[found], event, own_requests.first().copied(), is_contested);
            } else if event.changes != Some(Vec::new()) || !revision.has_succeeded() || !own_requests.is_empty() {
                own_requests.first().inspect(|request| event.absorb_request(request));
                others.push(event);
            }
        }
        others
    }

    fn is_writer(&self, manager: &str) -> bool {
        manager == self.manager || writes_releases(manager)
    }

    fn start(&self, position: usize) -> Option<Timestamp> {
        let started = self.revisions.get(position)?.started;
        Some(self.creations[position].map_or(started, |creation| creation.received))
    }

    fn has_sent(&self, position: usize, request: &Event) -> bool {
        let Some(write) = request.request.filter(|write| write.subresource.is_none()) else { return false };
        let is_in_turn = self.start(position) <= Some(write.received)
            && self.start(position + 1).is_none_or(|next| write.received < next);

        let is_starter = self.creations[position].is_none_or(|creation| creation.user == write.user);
        is_in_turn
            && is_starter
            && is_soon_after(&self.revisions[position], write.received)
            && self.is_writer(write.writer())
    }

    fn rollout_of(&self, position: usize, upgrade: &Upgrade, rollouts: &[Event]) -> Option<usize> {
        let start = upgrade.revision.writes_from()?;
        let next_start = self.revisions.get(position + 1).map(|next| next.started);

        (0..rollouts.len()).find(|&index| {
            let rollout = &rollouts[index];
            let previous = rollouts[..index].last().and_then(|previous| previous.moment.earliest());
            let earliest = rollout.moment.earliest();

            // Its manager or its request tells a revision's rollout even after somebody else's.
            let is_named = rollout.manager.is_some() || rollout.matched.sole_request().is_some();
            let is_first = previous.is_none_or(|previous| previous.as_second() <= start.as_second());
            let is_after_start = |latest: Timestamp| latest >= start || is_soon_after(upgrade.revision, latest);

            let is_next_rollout = (is_first || is_named)
                && rollout.moment.latest().is_none_or(is_after_start)
                && earliest.is_none_or(|time| time.duration_since(start) <= LONGEST_UPGRADE)
                && earliest.zip(next_start).is_none_or(|(time, next)| time.as_second() <= next.as_second() + 1);
            let can_be_ours =
                rollout.release.is_none() && rollout.manager.as_ref().is_none_or(|name| self.is_writer(name));

            is_next_rollout && can_be_ours && upgrade.has_made(rollout)
        })
    }
}

/// One revision, as it concerns one workload.
struct Upgrade<'u> {
    event: &'u Event<'u>,
    revision: &'u Revision,
    state: Value,
    own_writes: Vec<&'u LoggedWrite>,
    ty: Type<'u>,
}

impl Upgrade<'_> {
    fn is_own(&self, write: &LoggedWrite) -> bool {
        self.own_writes.iter().any(|own| std::ptr::eq(*own, write))
    }

    /// Whether another user's request fits the rollout as well as the revision's own.
    fn is_contested(&self, rollout: &Event) -> bool {
        let is_own_user = |write: &&LoggedWrite| self.own_writes.iter().any(|own| own.user == write.user);
        rollout.manager.is_none() && !rollout.matched.requests.iter().all(is_own_user)
    }

    fn has_made(&self, rollout: &Event) -> bool {
        let requests = &rollout.matched.requests;
        let are_all_own = requests.iter().all(|write| self.is_own(write));
        if !requests.is_empty() && !requests.iter().any(|write| self.is_own(write)) {
            return false;
        }
        if !requests.is_empty() && are_all_own && rollout.matched.is_complete {
            return true;
        }
        if rollout.fate == Some(ChangeKind::Created) {
            return self.event.fate == Some(ChangeKind::Created);
        }

        let is_explained = rollout.is_one_step() && rollout.changes().iter().all(|change| self.declares(change));
        let repeats_a_change = rollout.changes().iter().any(|change| self.event.changes().contains(change));
        // Someone may have made its change by hand, after it failed or while it waited for a hook.
        let is_dated = self.revision.first_write != FirstWrite::AfterUndatedHook;
        let is_evident = (repeats_a_change && self.revision.has_succeeded() && is_dated) || rollout.manager.is_some();
        let is_logged = repeats_a_change && !requests.is_empty();

        is_explained && (is_evident || is_logged || (is_dated && self.is_prompt(rollout) && are_all_own))
    }

    fn is_prompt(&self, rollout: &Event) -> bool {
        let times = rollout.moment.exact().zip(self.revision.writes_from());
        times.is_some_and(|(time, start)| time.as_second() <= start.as_second() + PROMPT_SECONDS)
    }

    fn declares(&self, change: &Change) -> bool {
        match (change.path.find(&self.state), &change.after) {
            (Some(_), _) if change.kind == ChangeKind::Reordered => true,
            (Some(declared), Some(after)) => {
                similarity(declared, after, self.ty.at(&change.path)) < Similarity::MoreItems
            }
            (None, None) => true,
            _ => false,
        }
    }
}

fn merge<'a>(rollout: &mut Event<'a>, revision: Event<'a>, request: Option<&Event<'a>>, is_contested: bool) {
    if revision.is_one_step() {
        rollout.add_changes(revision.changes());
    }
    if rollout.moment.exact().is_none() {
        rollout.moment = revision.moment;
    }

    rollout.release = revision.release;
    if is_contested {
        return;
    }
    rollout.manager = rollout.manager.take().or(revision.manager);
    rollout.matched = revision.matched;
    request.inspect(|request| rollout.absorb_request(request));
}

fn declared(revision: &Revision, id: &Identity) -> Option<Value> {
    Some(string_data::folded(id, revision.manifest_of(id)?).into_owned())
}

fn stored_form(revision: &Revision, id: &Identity, ty: Type) -> Value {
    let mut state = declared(revision, id).unwrap_or(json!({}));
    normalise(&mut state, ty);
    state
}
