//! Matches rollouts to the logged requests that made them.
//!
//! Each rollout needs a write of its own, after that of the rollout before it and just before its own time. A write is
//! ruled out only if no such pairing can use it, so several requests in one second still find their rollouts.

use std::ops::{Range, RangeInclusive};

use super::author::RequestMatch;
use super::object_log::{ObjectLog, can_be_under};
use super::write::LoggedWrite;
use crate::deployers::kubectl::{RESTARTED_AT, WriteScope, write_scope};
use crate::model::path::Path;
use crate::model::workload::TEMPLATE;

/// How many seconds a busy controller may take to act on a write.
const LONGEST_LAG: i64 = 30;

/// What is known of a rollout without a log.
pub struct RolloutQuery<'q> {
    /// The seconds in which the write that set it off was made.
    pub seconds: RangeInclusive<i64>,
    /// If false, the rollout's time is not known, and `seconds` are only wide bounds.
    pub is_dated: bool,
    /// The manager that the entries name.
    pub manager: Option<&'q str>,
    /// The second in which that manager last changed a value.
    pub last_write: Option<i64>,
    /// The fields in which its template differs from the one before.
    pub changed: Vec<&'q Path>,
    /// It went back to an earlier template.
    pub is_rollback: bool,
    /// The rollout before it is kept.
    pub is_one_step: bool,
}

/// A logged write to the workload that can have caused a rollout, or held one back.
pub struct WorkloadWrite<'a> {
    write: &'a LoggedWrite,
    scope: WriteScope,
    /// It can have changed the pod template.
    can_edit: bool,
    /// It can have paused or resumed the Deployment.
    can_pause: bool,
}

impl<'a> WorkloadWrite<'a> {
    /// `can_change` says whether the request's bodies allow that it changed something at or below a path.
    pub fn of(write: &'a LoggedWrite, can_change: impl Fn(&Path) -> bool, is_pausable: bool) -> Option<Self> {
        if write.subresource.is_some() || write.is_delete() {
            return None;
        }
        let scope = write_scope(write.writer());

        let can_edit = scope != WriteScope::Metadata && can_change(&Path::of(&TEMPLATE));
        let reaches_pause = matches!(scope, WriteScope::Rollouts | WriteScope::Anything);
        let can_pause = is_pausable && reaches_pause && can_change(&Path::of(&["spec", "paused"]));
        (can_edit || can_pause).then_some(Self { write, scope, can_edit, can_pause })
    }

    /// `kubectl rollout` refuses to touch the template of a paused Deployment.
    fn can_edit_while_paused(&self) -> bool {
        self.can_edit && self.scope != WriteScope::Rollouts
    }
}

/// The requests that can have made each rollout. Both lists come oldest first.
pub fn match_rollouts<'a>(
    log: &ObjectLog,
    mut writes: Vec<WorkloadWrite<'a>>,
    rollouts: &[RolloutQuery],
) -> Vec<RequestMatch<'a>> {
    // Earlier requests were made to another object of the same name.
    let mut since = log.object.created().map_or(i64::MIN, |time| time.as_second());
    writes.retain(|one| *one.write.seconds().end() >= since);

    let matcher = RolloutMatcher { writes, log };
    let windows: Vec<_> = rollouts.iter().map(|rollout| rollout.seconds.clone()).collect();

    let mut matches = Vec::new();
    for (rollout, available) in rollouts.iter().zip(matcher.available_writes(&windows)) {
        matches.push(matcher.requests(rollout, available, since));
        since = *rollout.seconds.start();
    }
    matches
}

/// A workload's writes, oldest first. The methods refer to them by position.
struct RolloutMatcher<'a, 'l> {
    writes: Vec<WorkloadWrite<'a>>,
    log: &'l ObjectLog<'l>,
}

impl<'a> RolloutMatcher<'a, '_> {
    /// For each rollout, the writes that are left once every rollout before and after it has one of its own.
    fn available_writes(&self, windows: &[RangeInclusive<i64>]) -> Vec<Range<usize>> {
        let mut available_writes = vec![0..self.writes.len(); windows.len()];

        let mut first_free = 0;
        for (available, window) in available_writes.iter_mut().zip(windows) {
            available.start = first_free;
            let first = self.during(window, first_free..self.writes.len()).next().filter(|_| self.covers(window));
            first_free = first.map_or(first_free, |position| position + 1);
        }

        let mut end = self.writes.len();
        for (available, window) in available_writes.iter_mut().zip(windows).rev() {
            available.end = end;
            end = self.during(window, 0..end).next_back().filter(|_| self.covers(window)).unwrap_or(end);
        }
        available_writes
    }

    fn during(&self, window: &RangeInclusive<i64>, available: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        available.filter(move |position| self.writes[*position].write.is_during(window))
    }

    fn covers(&self, window: &RangeInclusive<i64>) -> bool {
        self.log.covers(window)
    }

    /// `since` is the first second in which the write behind the previous rollout can have been made.
    fn requests(&self, rollout: &RolloutQuery, available: Range<usize>, since: i64) -> RequestMatch<'a> {
        let window = &rollout.seconds;
        // If the log ends before the rollout, anybody can have written after its end.
        if *window.end() != i64::MAX && !self.log.coverage.reaches(*window.end()) {
            return RequestMatch::default();
        }

        // The triggers are the writes at the rollout's own time.
        let triggers = self.with_concurrent(self.during(window, available.clone()).collect());
        let Some(&first_trigger) = triggers.first() else {
            let recent = window.start().saturating_sub(LONGEST_LAG)..=*window.end();
            return self.earlier_candidates(self.by_manager(self.during(&recent, available), rollout));
        };

        // Besides the triggers, it can include earlier edits that a pause or a slow controller held back.
        let earlier: Vec<_> = self.during(&(since..=*window.end()), available.start..first_trigger).collect();
        let mut positions = self.edits_while_paused(&earlier, &triggers, rollout);
        let needs_earlier = !positions.is_empty() || self.can_have_only_resumed(&triggers, rollout);

        positions.extend(self.unaccounted_edits(&earlier, window).filter(|_| rollout.is_one_step));
        positions.extend(triggers.iter().filter(|position| self.can_have_made(&self.writes[**position], rollout)));
        positions.sort_unstable();
        positions.dedup();

        let requests = self.by_manager(positions.into_iter(), rollout);
        if requests.is_empty() {
            return self.earlier_candidates(self.by_manager(earlier.into_iter(), rollout));
        }

        // A log that lacks other writes is trusted to have this one only if both its time and its manager fit.
        let is_confirmed = rollout.is_dated && rollout.manager.is_some() && !needs_earlier;
        let seconds = if needs_earlier { since..=*window.end() } else { window.clone() };
        RequestMatch { requests, is_complete: self.covers(&seconds) && (is_confirmed || !self.log.lacks_writes) }
    }

    /// For a rollout whose time no request fits. Either the controller was slow and an earlier request caused it, or
    /// the log lacks the request. So the earlier ones are offered only if the log seems whole.
    fn earlier_candidates(&self, earlier: Vec<&'a LoggedWrite>) -> RequestMatch<'a> {
        RequestMatch { requests: if self.log.lacks_writes { Vec::new() } else { earlier }, is_complete: false }
    }

    /// Whether a trigger may only have resumed the Deployment. A resume just removes a field, and so does not move its
    /// manager's time. A create resumes nothing.
    fn can_have_only_resumed(&self, triggers: &[usize], rollout: &RolloutQuery) -> bool {
        let mut triggers = triggers.iter().map(|position| &self.writes[*position]);
        let is_prompt = rollout.last_write.is_some_and(|second| rollout.seconds.contains(&second));
        let has_changed_a_value =
            |one: &WorkloadWrite| is_prompt && rollout.manager.is_none_or(|manager| can_be_under(one.write, manager));
        triggers.any(|one| one.can_pause && !one.write.creates() && !has_changed_a_value(one))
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
    fn edits_while_paused(&self, earlier: &[usize], triggers: &[usize], rollout: &RolloutQuery) -> Vec<usize> {
        let mut resumers =
            triggers.iter().map(|position| &self.writes[*position]).filter(|one| one.can_pause).peekable();
        if resumers.peek().is_none() {
            return Vec::new();
        }

        // The write that pauses can edit too. A trigger that can only have resumed shows that there was a pause.
        let shows_pause = resumers.any(|resumer| !self.can_have_made(resumer, rollout));
        let pause = earlier.iter().position(|position| self.writes[*position].can_pause);
        let first_edit = if shows_pause { 0 } else { pause.unwrap_or(earlier.len()) };

        earlier[first_edit..]
            .iter()
            .copied()
            .filter(|position| self.writes[*position].can_edit_while_paused())
            .collect()
    }

    /// Writes that can only have changed the template, and that no earlier rollout accounts for.
    fn unaccounted_edits(&self, earlier: &[usize], window: &RangeInclusive<i64>) -> impl Iterator<Item = usize> {
        let recent = window.start().saturating_sub(LONGEST_LAG)..=*window.end();
        earlier.iter().copied().filter(move |position| {
            let WorkloadWrite { write, scope, .. } = &self.writes[*position];
            *scope == WriteScope::Template && write.is_during(&recent)
        })
    }

    /// Whether a write can have made the rollout's template. `kubectl rollout` changes it only to restart or to go
    /// back, so before any other rollout it has only resumed.
    fn can_have_made(&self, one: &WorkloadWrite, rollout: &RolloutQuery) -> bool {
        let restart = Path::of(&["spec", "template", "metadata", "annotations", RESTARTED_AT]);
        let is_restart = rollout.changed.contains(&&restart);
        let is_rollback = rollout.is_rollback || !rollout.is_dated;

        one.can_edit && (one.scope != WriteScope::Rollouts || !one.can_pause || is_restart || is_rollback)
    }

    /// The edits that can have been made under the rollout's manager, and no later than that manager's last write.
    fn by_manager(&self, positions: impl Iterator<Item = usize>, rollout: &RolloutQuery) -> Vec<&'a LoggedWrite> {
        let writes = positions.map(|position| &self.writes[position]).filter(|one| one.can_edit).map(|one| one.write);
        let writes = writes.filter(|write| rollout.last_write.is_none_or(|last| *write.seconds().start() <= last));
        writes.filter(|write| rollout.manager.is_none_or(|manager| can_be_under(write, manager))).collect()
    }
}
