//! What each Helm revision did to one object, and the rollout and the request that were part of it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::alterations::{self, Alteration};
use super::authors::sole_user;
use super::event::{HistoryEvent, Moment, Predecessor, ReleaseMark, writer_of};
use crate::analysis::change::Verb;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::{normalise, string_data};
use crate::model::audit::LoggedWrite;
use crate::model::object::{Identity, Object};
use crate::model::release::ReleaseName;
use crate::model::revision::ReleaseRevision;
use crate::model::schema::Type;
use crate::tools::writers::{outlives_release, writes_releases};

/// Hooks run between a revision's start and its writes. Helm gives each five minutes.
const LONGEST_UPGRADE: SignedDuration = SignedDuration::from_mins(15);
/// Without hooks, a revision's rollouts start within this many seconds.
const PROMPT_SECONDS: i64 = 2;

pub struct ReleasePast<'a> {
    pub name: &'a ReleaseName,
    pub manager: &'a str,
    /// Oldest first.
    pub revisions: &'a [ReleaseRevision],
    /// The logged request that created each revision's record.
    pub creations: Vec<Option<&'a LoggedWrite>>,
}

pub fn is_soon_after(revision: &ReleaseRevision, time: Timestamp) -> bool {
    time.as_second() >= revision.started.as_second() && time.duration_since(revision.started) <= LONGEST_UPGRADE
}

impl<'a> ReleasePast<'a> {
    /// A revision with no word of its changes.
    pub fn bare_event(&self, position: usize) -> HistoryEvent<'a> {
        let revision = &self.revisions[position];
        let previous = self.revisions[..position].last().map(|previous| previous.number);

        HistoryEvent {
            moment: Moment::At(revision.started),
            release: Some(ReleaseMark {
                revision,
                predecessor: Predecessor::of(revision.number, previous),
                drops_object: false,
            }),
            manager: Some(self.manager.into()),
            author: self.creations[position],
            suspects: self.creations[position].into_iter().collect(),
            ..HistoryEvent::default()
        }
    }

    /// `None` if the object has no part in the revision.
    fn event(&self, position: usize, object: &Object, ty: Type) -> Option<HistoryEvent<'a>> {
        let (revision, id) = (&self.revisions[position], &object.id);
        let mut event = self.bare_event(position);

        match (self.declared_before(position, id), declared(revision, id)) {
            (Some(before), Some(after)) => event.changes = Some(alterations::between(&before, &after, ty)),
            (None, Some(_)) => {
                let is_first =
                    event.is_one_step() && self.revisions[..position].last().is_none_or(|last| last.is_whole);
                let is_adopted = object.created().is_some_and(|time| time.as_second() < revision.started.as_second());
                event.fate = (is_first && !is_adopted).then_some(Verb::Created);
            }
            (Some(before), None) if revision.is_whole => {
                event.release = event.release.map(|mark| ReleaseMark { drops_object: true, ..mark });
                event.fate = (revision.has_succeeded() && !outlives_release(&before)).then_some(Verb::Deleted);
            }
            (_, None) => return None,
        }
        Some(event)
    }

    /// A revision that failed may not have deleted what it dropped.
    fn declared_before(&self, position: usize, id: &Identity) -> Option<Value> {
        let earlier = &self.revisions[..position];
        let last = earlier.iter().rfind(|revision| revision.has_succeeded() || revision.manifest_of(id).is_some())?;
        declared(last, id)
    }

    /// Joins each revision to its rollout, if it made one, and returns the others that did something to the object.
    pub fn join(
        &self,
        rollouts: &mut [HistoryEvent<'a>],
        requests: &[HistoryEvent<'a>],
        object: &Object,
        ty: Type,
    ) -> Vec<HistoryEvent<'a>> {
        let mut others = Vec::new();
        for (position, revision) in self.revisions.iter().enumerate() {
            let Some(mut event) = self.event(position, object, ty) else { continue };
            let own_requests: Vec<_> = requests.iter().filter(|request| self.has_sent(position, request)).collect();
            let own_writes: Vec<_> = own_requests.iter().filter_map(|request| request.request).collect();

            event.author = event.author.or(sole_user(&own_writes));
            let upgrade =
                Upgrade { event: &event, revision, state: stored_form(revision, &object.id, ty), own_writes, ty };

            if let Some(found) = self.rollout_of(position, &upgrade, rollouts) {
                merge(&mut rollouts[found], event, own_requests.first().copied());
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

    fn has_sent(&self, position: usize, request: &HistoryEvent) -> bool {
        let Some(write) = request.request.filter(|write| write.subresource.is_none()) else { return false };
        let is_in_turn = self.start(position) <= Some(write.received)
            && self.start(position + 1).is_none_or(|next| write.received < next);

        let is_starter = self.creations[position].is_none_or(|creation| creation.user == write.user);
        is_in_turn
            && is_starter
            && is_soon_after(&self.revisions[position], write.received)
            && self.is_writer(writer_of(write))
    }

    fn rollout_of(&self, position: usize, upgrade: &Upgrade, rollouts: &[HistoryEvent]) -> Option<usize> {
        let start = upgrade.revision.started;
        let next_start = self.revisions.get(position + 1).map(|next| next.started);

        (0..rollouts.len()).find(|&index| {
            let rollout = &rollouts[index];
            let previous = rollouts[..index].last().and_then(|previous| previous.moment.earliest());
            let earliest = rollout.moment.earliest();

            let is_next_rollout = previous.is_none_or(|previous| previous.as_second() <= start.as_second())
                && rollout.moment.latest().is_none_or(|latest| latest.as_second() >= start.as_second())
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
    event: &'u HistoryEvent<'u>,
    revision: &'u ReleaseRevision,
    state: Value,
    own_writes: Vec<&'u LoggedWrite>,
    ty: Type<'u>,
}

impl Upgrade<'_> {
    fn has_made(&self, rollout: &HistoryEvent) -> bool {
        let is_own = |write: &&LoggedWrite| self.own_writes.iter().any(|own| std::ptr::eq(*own, *write));
        if !rollout.suspects.is_empty() && !rollout.suspects.iter().any(is_own) {
            return false;
        }
        if rollout.author.is_some() && rollout.suspects.iter().all(is_own) {
            return true;
        }
        if rollout.fate == Some(Verb::Created) {
            return self.event.fate == Some(Verb::Created);
        }

        let is_explained = rollout.is_one_step() && rollout.changes().iter().all(|change| self.declares(change));
        let repeats_a_change = rollout.changes().iter().any(|change| self.event.changes().contains(change));
        // A failed revision may have written nothing, and someone may then have made its change by hand.
        let is_evident = (repeats_a_change && self.revision.has_succeeded()) || rollout.manager.is_some();
        is_explained && (is_evident || (self.is_prompt(rollout) && rollout.suspects.iter().all(is_own)))
    }

    fn is_prompt(&self, rollout: &HistoryEvent) -> bool {
        rollout
            .moment
            .exact()
            .is_some_and(|time| time.as_second() <= self.revision.started.as_second() + PROMPT_SECONDS)
    }

    fn declares(&self, change: &Alteration) -> bool {
        match (change.path.find(&self.state), &change.after) {
            (Some(_), _) if change.verb == Verb::Reordered => true,
            (Some(declared), Some(after)) => likeness(declared, after, self.ty.at(&change.path)) < Likeness::MoreItems,
            (None, None) => true,
            _ => false,
        }
    }
}

fn merge<'a>(rollout: &mut HistoryEvent<'a>, revision: HistoryEvent<'a>, request: Option<&HistoryEvent<'a>>) {
    if revision.is_one_step() {
        rollout.add_changes(revision.changes());
    }
    if rollout.moment.exact().is_none() {
        rollout.moment = revision.moment;
    }

    rollout.release = revision.release;
    rollout.manager = rollout.manager.take().or(revision.manager);
    rollout.author = revision.author;
    rollout.suspects = revision.suspects;
    request.inspect(|request| rollout.absorb_request(request));
}

fn declared(revision: &ReleaseRevision, id: &Identity) -> Option<Value> {
    Some(string_data::folded(id, &revision.manifest_of(id)?.body).into_owned())
}

fn stored_form(revision: &ReleaseRevision, id: &Identity, ty: Type) -> Value {
    let mut state = declared(revision, id).unwrap_or(json!({}));
    normalise(&mut state, ty);
    state
}
