//! Matches rollouts to the logged requests that made them.
//!
//! Each rollout needs a write of its own, after that of the rollout before it and just before its own time. A write is
//! ruled out only if no such pairing can use it, so several requests in one second still find their rollouts.

use std::ops::{Range, RangeInclusive};

use super::alterations::TEMPLATE;
use super::event::{HistoryEvent, is_during, writer_of};
use crate::model::audit::{LogSpan, LoggedWrite};
use crate::model::entry::{Operation, Owner};
use crate::model::path::Path;
use crate::tools::writers::{RESTARTED_AT, WriterReach, reach_of};
use crate::tools::{AgentFit, agent_fit};

/// How many seconds a busy controller may take to act on a write.
const LONGEST_LAG: i64 = 30;

/// A logged write to the workload that can have to do with a rollout.
struct WorkloadWrite<'a> {
    write: &'a LoggedWrite,
    reach: WriterReach,
    can_edit: bool,
    /// Or resume.
    can_pause: bool,
}

impl<'a> WorkloadWrite<'a> {
    fn of(request: &HistoryEvent<'a>, is_pausable: bool) -> Option<Self> {
        let write = request.request.filter(|write| write.subresource.is_none() && !write.is_delete())?;
        let reach = reach_of(writer_of(write));
        let can_change = |names: &[&str]| {
            let path = Path::of(names);
            request.changes.as_ref().is_none_or(|changes| changes.iter().any(|change| change.touches(&path)))
        };

        let can_edit = reach != WriterReach::Metadata && can_change(&TEMPLATE);
        let reaches_pause = matches!(reach, WriterReach::Rollouts | WriterReach::Anything);
        let can_pause = is_pausable && reaches_pause && can_change(&["spec", "paused"]);
        (can_edit || can_pause).then_some(Self { write, reach, can_edit, can_pause })
    }

    /// `kubectl rollout` refuses to touch the template of a paused Deployment.
    fn can_edit_while_paused(&self) -> bool {
        self.can_edit && self.reach != WriterReach::Rollouts
    }
}

pub struct Matching<'a> {
    writes: Vec<WorkloadWrite<'a>>,
    span: LogSpan,
}

impl<'a> Matching<'a> {
    pub fn new<'e>(requests: impl Iterator<Item = &'e HistoryEvent<'a>>, span: LogSpan, is_pausable: bool) -> Self
    where
        'a: 'e,
    {
        Self { writes: requests.filter_map(|request| WorkloadWrite::of(request, is_pausable)).collect(), span }
    }

    /// Gives each rollout its suspects, and its author if the log must hold the true request and they are one user's.
    pub fn credit(&self, rollouts: &mut [HistoryEvent<'a>]) {
        let windows: Vec<_> = rollouts.iter().map(|rollout| rollout.moment.seconds_of_cause()).collect();
        let mut since = i64::MIN;

        for ((rollout, window), room) in rollouts.iter_mut().zip(&windows).zip(self.rooms(&windows)) {
            let (suspects, is_complete) = self.suspects(rollout, window, room, since);
            rollout.author = sole_user(&suspects).filter(|_| is_complete);
            rollout.suspects = suspects;
            since = *window.start();
        }
    }

    /// For each rollout, the writes that the rollouts before and after it can spare.
    fn rooms(&self, windows: &[RangeInclusive<i64>]) -> Vec<Range<usize>> {
        let mut rooms = vec![0..self.writes.len(); windows.len()];

        let mut floor = 0;
        for (room, window) in rooms.iter_mut().zip(windows) {
            room.start = floor;
            let first = self.during(window, floor..self.writes.len()).next().filter(|_| self.covers(window));
            floor = first.map_or(floor, |position| position + 1);
        }

        let mut ceiling = self.writes.len();
        for (room, window) in rooms.iter_mut().zip(windows).rev() {
            room.end = ceiling;
            ceiling = self.during(window, 0..ceiling).next_back().filter(|_| self.covers(window)).unwrap_or(ceiling);
        }
        rooms
    }

    fn during(&self, window: &RangeInclusive<i64>, room: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        room.filter(move |position| is_during(self.writes[*position].write, window))
    }

    fn covers(&self, window: &RangeInclusive<i64>) -> bool {
        self.span.first.as_second() <= window.start().saturating_add(1)
            && self.span.last.as_second() >= window.end().saturating_sub(1)
    }

    /// `since` is the first second in which the rollout before it can have been caused.
    fn suspects(
        &self,
        rollout: &HistoryEvent,
        window: &RangeInclusive<i64>,
        room: Range<usize>,
        since: i64,
    ) -> (Vec<&'a LoggedWrite>, bool) {
        let triggers = self.with_concurrent(self.during(window, room.clone()).collect());
        let Some(&first_trigger) = triggers.first() else {
            let lately = window.start().saturating_sub(LONGEST_LAG)..=*window.end();
            return (self.fitting(self.during(&lately, room), rollout), false);
        };

        let earlier: Vec<_> = self.during(&(since..=*window.end()), room.start..first_trigger).collect();
        let mut positions = self.held_back(&earlier, &triggers, rollout);
        let needs_earlier = !positions.is_empty();

        positions.extend(self.overdue(&earlier, window).filter(|_| rollout.is_one_step()));
        positions.extend(triggers.iter().filter(|position| self.can_have_made(&self.writes[**position], rollout)));
        positions.sort_unstable();
        positions.dedup();

        let suspects = self.fitting(positions.into_iter(), rollout);
        if suspects.is_empty() {
            return (self.fitting(earlier.into_iter(), rollout), false);
        }
        (suspects, self.covers(window) && (!needs_earlier || self.covers(&(since..=since))))
    }

    /// The server can store two requests that it handles at once in either order.
    fn with_concurrent(&self, mut positions: Vec<usize>) -> Vec<usize> {
        let (Some(&first), Some(&last)) = (positions.first(), positions.last()) else { return positions };
        let overlaps_next = |position: usize| match &self.writes[position..] {
            [one, next, ..] => one.write.finished.is_some_and(|finished| next.write.received < finished),
            _ => false,
        };

        if first > 0 && overlaps_next(first - 1) {
            positions.insert(0, first - 1);
        }
        if overlaps_next(last) {
            positions.push(last + 1);
        }
        positions
    }

    /// The edits that can have waited in a paused Deployment, if one of `triggers` resumed it.
    fn held_back(&self, earlier: &[usize], triggers: &[usize], rollout: &HistoryEvent) -> Vec<usize> {
        let mut resumers =
            triggers.iter().map(|position| &self.writes[*position]).filter(|one| one.can_pause).peekable();
        if resumers.peek().is_none() {
            return Vec::new();
        }

        // A write that pauses is taken to do nothing else, unless the trigger shows that there was a pause.
        let shows_pause = resumers.any(|resumer| !self.can_have_made(resumer, rollout));
        let pause = earlier.iter().position(|position| self.writes[*position].can_pause);
        let first_edit = if shows_pause { 0 } else { pause.map_or(earlier.len(), |pause| pause + 1) };

        earlier[first_edit..]
            .iter()
            .copied()
            .filter(|position| self.writes[*position].can_edit_while_paused())
            .collect()
    }

    /// Writes that can only have changed the template, and that no earlier rollout accounts for.
    fn overdue(&self, earlier: &[usize], window: &RangeInclusive<i64>) -> impl Iterator<Item = usize> {
        let lately = window.start().saturating_sub(LONGEST_LAG)..=*window.end();
        earlier.iter().copied().filter(move |position| {
            let WorkloadWrite { write, reach, .. } = &self.writes[*position];
            *reach == WriterReach::Template && is_during(write, &lately)
        })
    }

    /// `kubectl rollout` brings no new template but by a restart, so otherwise it has only resumed.
    fn can_have_made(&self, one: &WorkloadWrite, rollout: &HistoryEvent) -> bool {
        let restart = Path::of(&["spec", "template", "metadata", "annotations", RESTARTED_AT]);
        let is_restart = rollout.changes().iter().any(|change| change.path == restart);
        let is_return = rollout.rollout.is_some_and(|mark| mark.repeats.is_some()) || rollout.moment.exact().is_none();

        one.can_edit && (one.reach != WriterReach::Rollouts || !one.can_pause || is_restart || is_return)
    }

    /// Those that can have been made under the manager which the entries name.
    fn fitting(&self, positions: impl Iterator<Item = usize>, rollout: &HistoryEvent) -> Vec<&'a LoggedWrite> {
        let writes = positions.map(|position| &self.writes[position]).filter(|one| one.can_edit).map(|one| one.write);
        writes.filter(|write| rollout.manager.as_ref().is_none_or(|manager| can_be_under(write, manager))).collect()
    }
}

pub fn can_be_under(write: &LoggedWrite, manager: &str) -> bool {
    match &write.manager {
        Some(logged) => logged == manager,
        None => agent_fit(write.program(), &Owner::new(manager, Operation::Update, "")) != AgentFit::Never,
    }
}

/// The last of `writes`, if one person made them all.
pub fn sole_user<'a>(writes: &[&'a LoggedWrite]) -> Option<&'a LoggedWrite> {
    let last = *writes.last()?;
    writes.iter().all(|write| is_same_user(write, last)).then_some(last)
}

pub fn is_same_user(one: &LoggedWrite, other: &LoggedWrite) -> bool {
    (&one.user, &one.impersonated, &one.caller) == (&other.user, &other.impersonated, &other.caller)
}
