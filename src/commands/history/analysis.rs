//! One timeline for an object, joined from every record of its past.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::event::{Event, Moment};
use super::records::Records;
use super::sources::managed_fields::{self};
use super::sources::rollouts::{self, Rollout, keeper_kind};
use super::sources::{audit_log, syncs};
use super::undo;
use crate::audit::write::{LogSpan, LoggedWrite};
use crate::audit::{RolloutQuery, WorkloadWrite, match_rollouts};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::run::audit_logs::changes_object;

pub struct History<'a> {
    /// Newest first.
    pub events: Vec<Event<'a>>,
    pub limits: Vec<HistoryLimit>,
}

/// What a history cannot tell.
pub enum HistoryLimit {
    /// The oldest rollout that is kept.
    RolloutsBegin(u64, Moment),
    RolloutsGone(Vec<RangeInclusive<u64>>),
    ReleaseBegins(u64, Timestamp),
    RevisionsGone(Vec<RangeInclusive<u64>>),
    /// A workload's record holds nothing but its pod template.
    OnlyTemplates,
    NoValues,
    NoRollouts,
    NotFound,
    LogCovers(LogSpan),
}

/// Which of its workload's rollouts a Pod runs.
#[derive(Clone, Copy)]
pub struct PodStanding {
    pub runs: Option<u64>,
    pub newest: Option<u64>,
}

impl<'a> Records<'a> {
    pub fn history(&'a self) -> History<'a> {
        let kept = rollouts::in_order(&self.keepers);
        let mut writes = self.writes.clone();
        writes.retain(|write| changes_object(write.subresource.as_deref()));
        let mut requests = audit_log::events(&writes, &self.object.id, self.ty);

        let mut events = self.rollout_events(&kept, &requests);
        let revisions = self.release.as_ref().map(|past| past.join(&mut events, &requests, self.object, self.ty));
        finish_rollouts(&mut events, &requests);
        events.extend(revisions.into_iter().flatten());

        let absorbed: HashSet<_> = events.iter().filter_map(|event| event.request.map(std::ptr::from_ref)).collect();
        requests.retain(|request| request.request.is_none_or(|write| !absorbed.contains(&std::ptr::from_ref(write))));
        events.extend(requests);

        managed_fields::add_last_writes(&mut events, self.object);
        // A HelmRelease's own history only repeats its release's.
        if let Some(sync_status) = self.sync_status.as_ref().filter(|_| self.release.is_none()) {
            syncs::join(&mut events, &sync_status.syncs, self.object, &|manager| self.is_deployer(manager));
        }
        for event in &mut events {
            event.undo = undo::of(event, self, &kept);
        }

        sort_newest_first(&mut events);
        History { limits: self.limits(&kept, &events), events }
    }

    /// One revision of the release, which changed no object.
    pub fn bare_revision(&'a self, number: u64) -> History<'a> {
        let event = self.release.as_ref().and_then(|past| {
            let position = past.revisions.iter().position(|revision| revision.number == number)?;
            Some(Event { changes: Some(Vec::new()), ..past.bare_event(position) })
        });

        let mut events = Vec::from_iter(event);
        sort_newest_first(&mut events);
        History { events, limits: Vec::new() }
    }

    pub fn standing_of(&self, pod: &Object) -> PodStanding {
        let kept = rollouts::in_order(&self.keepers);
        let runs = kept.iter().rfind(|rollout| rollout.is_run_by(pod));
        PodStanding { runs: runs.map(|rollout| rollout.number), newest: kept.last().map(|rollout| rollout.number) }
    }

    fn rollout_events(&self, kept: &[Rollout], requests: &[Event<'a>]) -> Vec<Event<'a>> {
        let mut events = rollouts::events(kept, self.ty);
        managed_fields::credit_managers(&mut events, self.object);

        if let Some(log) = &self.log {
            let writes = requests.iter().filter_map(|request| self.workload_write(request)).collect();
            let queries: Vec<_> = events.iter().map(|rollout| self.rollout_query(rollout)).collect();
            let matches = match_rollouts(log, writes, &queries);
            events.iter_mut().zip(matches).for_each(|(rollout, matched)| rollout.matched = matched);
        }
        events
    }

    fn workload_write(&self, request: &Event<'a>) -> Option<WorkloadWrite<'a>> {
        let can_change =
            |path: &Path| request.changes.as_ref().is_none_or(|changes| changes.iter().any(|one| one.touches(path)));
        WorkloadWrite::of(request.request?, can_change, self.object.id.kind == "Deployment")
    }

    fn rollout_query<'e>(&self, rollout: &'e Event) -> RolloutQuery<'e> {
        let last_write =
            rollout.manager.as_ref().and_then(|manager| managed_fields::last_write_of(manager, self.object));
        RolloutQuery {
            seconds: rollout.moment.seconds_of_cause(),
            is_dated: rollout.moment.exact().is_some(),
            manager: rollout.manager.as_deref(),
            last_write: last_write.map(Timestamp::as_second),
            changed: rollout.changes().iter().map(|change| &change.path).collect(),
            is_return: rollout.rollout.is_some_and(|mark| mark.repeats.is_some()),
            is_one_step: rollout.is_one_step(),
        }
    }

    fn limits(&self, kept: &[Rollout], events: &[Event]) -> Vec<HistoryLimit> {
        let revisions = self.release.as_ref().map_or(&[][..], |past| &past.revisions[..]);
        let mut limits = Vec::new();

        let is_workload = self.is_live && keeper_kind(&self.object.id).is_some();
        limits.extend((is_workload && kept.is_empty()).then_some(HistoryLimit::NoRollouts));
        limits.extend((!self.is_live && self.release.is_none()).then_some(HistoryLimit::NotFound));

        limits.extend(kept.first().map(|first| HistoryLimit::RolloutsBegin(first.number, first.moment)));
        limits.extend(missing(kept.iter().map(|rollout| rollout.number)).map(HistoryLimit::RolloutsGone));
        limits.extend(revisions.first().map(|first| HistoryLimit::ReleaseBegins(first.number, first.started)));
        limits.extend(missing(revisions.iter().map(|revision| revision.number)).map(HistoryLimit::RevisionsGone));

        let has_bodies = events.iter().filter_map(|event| event.request).any(LoggedWrite::has_body);
        if revisions.is_empty() && !has_bodies {
            limits.push(if is_workload { HistoryLimit::OnlyTemplates } else { HistoryLimit::NoValues });
        }
        limits.extend(self.log.as_ref().map(|log| HistoryLimit::LogCovers(log.coverage.span)));
        limits
    }
}

/// A rollout that one request made becomes one event with it, which can also bound its neighbours more closely.
fn finish_rollouts<'a>(rollouts: &mut [Event<'a>], requests: &[Event<'a>]) {
    for rollout in rollouts.iter_mut().filter(|rollout| rollout.release.is_none()) {
        let Some(sole) = rollout.matched.sole_request() else { continue };
        let own = requests.iter().find(|request| request.request.is_some_and(|write| std::ptr::eq(write, sole)));
        own.inspect(|request| rollout.absorb_request(request));
    }
    rollouts::tighten(&mut rollouts.iter_mut().map(|rollout| &mut rollout.moment).collect::<Vec<_>>());
}

/// Rollouts come in their order, and keep it even where their times are too coarse to show it.
fn sort_newest_first(events: &mut [Event]) {
    let mut last_rollout = Timestamp::MIN;
    for event in events.iter_mut() {
        event.rank = event.moment.latest().or(event.moment.earliest()).unwrap_or(Timestamp::MIN);
        if event.rollout.is_some() {
            last_rollout = last_rollout.max(event.rank);
            event.rank = last_rollout;
        }
    }

    events.sort_by_key(|event| event.rank);
    events.reverse();
}

/// The holes in ascending numbers, if there are any.
fn missing(numbers: impl Iterator<Item = u64>) -> Option<Vec<RangeInclusive<u64>>> {
    let numbers: Vec<_> = numbers.collect();
    let pairs = numbers.windows(2).filter(|pair| pair[1].saturating_sub(pair[0]) > 1);
    let holes: Vec<_> = pairs.map(|pair| pair[0] + 1..=pair[1] - 1).collect();
    (!holes.is_empty()).then_some(holes)
}
