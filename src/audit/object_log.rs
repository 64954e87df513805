//! The logged writes to one object, and how far the log can be trusted to have them all.
//!
//! A log can end early, have gaps, or be that of one API server among several. Gaps show in the times of its events.
//! Other missing writes show when `managedFields` records a write that the log lacks.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;

use super::write::{LogSpan, LoggedWrite, MutatingWebhook};
use crate::deployers::managers::runs_unattended;
use crate::deployers::{AgentFit, KnownManager, agent_fit};
use crate::model::entry::{Class, Operation, Owner};
use crate::model::object::Object;

/// The logged writes that can have set the fields of one object.
pub struct ObjectLog<'a> {
    pub(super) object: &'a Object,
    /// Oldest first.
    pub(super) writes: Vec<&'a LoggedWrite>,
    pub coverage: &'a LogCoverage,
    /// An entry records a write, within the log's time, that the log lacks. Others may then be missing too, as when
    /// the log is that of one API server among several.
    pub(super) lacks_writes: bool,
}

impl<'a> ObjectLog<'a> {
    /// `writes` come oldest first. Deletes set no field, so they are left out, as are writes to an earlier object of
    /// the same name.
    pub fn new(object: &'a Object, mut writes: Vec<&'a LoggedWrite>, coverage: &'a LogCoverage) -> Self {
        let created = object.created().map(Timestamp::as_second);
        writes.retain(|write| !write.is_delete() && Some(*write.seconds().end()) >= created);

        let (first, last) = (coverage.span.first.as_second(), coverage.span.last.as_second());
        let is_missing = |owner: &Owner| {
            let Some(time) = owner.time.map(Timestamp::as_second) else { return false };
            let is_its_write = |write: &&LoggedWrite| {
                write.subresource.is_none() && write.seconds().contains(&time) && can_be_under(write, &owner.manager)
            };
            first < time && time < last && Some(time) >= created && !writes.iter().any(is_its_write)
        };
        let lacks_writes =
            object.entries.iter().any(|entry| is_usually_logged(&entry.owner) && is_missing(&entry.owner));

        Self { object, writes, coverage, lacks_writes }
    }

    /// The webhooks that changed any of these writes, each once.
    pub fn webhooks(&self) -> Vec<MutatingWebhook> {
        let mut webhooks = Vec::new();
        for webhook in self.writes.iter().flat_map(|write| &write.mutated_by) {
            if !webhooks.contains(webhook) {
                webhooks.push(webhook.clone());
            }
        }
        webhooks
    }

    /// Whether nothing suggests that a write between the object's creation and this second is missing.
    pub(super) fn is_whole_until(&self, second: i64) -> bool {
        let Some(created) = self.object.created() else { return false };
        self.coverage.covers(&(created.as_second()..=second)) && !self.coverage.is_damaged && !self.lacks_writes
    }
}

/// Audit policies often leave out controllers, and a placeholder's time is no request's.
fn is_usually_logged(owner: &Owner) -> bool {
    owner.subresource.is_none() && owner.class() != Class::Placeholder && !runs_unattended(&owner.manager)
}

/// Whether the server can have recorded a request under this manager's name.
pub fn can_be_under(write: &LoggedWrite, manager: &str) -> bool {
    match &write.manager {
        Some(logged) => logged == manager,
        None => agent_fit(write.program(), &Owner::new(manager, Operation::Update, "")) != AgentFit::Never,
    }
}

/// A cluster's own components are never silent for longer, so a file is missing or the log was filtered.
const LONGEST_SILENCE_MINUTES: i64 = 10;

/// The times for which a log can be expected to hold every write.
pub struct LogCoverage {
    pub span: LogSpan,
    /// The seconds without any event, in order.
    gaps: Vec<Range<i64>>,
    /// A line that could not be read may have been any write.
    pub is_damaged: bool,
}

impl LogCoverage {
    /// `minutes` are those since the epoch in which the log has an event.
    pub fn new(span: LogSpan, minutes: &BTreeSet<i64>, is_damaged: bool) -> Self {
        let neighbours = minutes.iter().zip(minutes.iter().skip(1));
        let gaps = neighbours.filter(|(before, after)| *after - *before > LONGEST_SILENCE_MINUTES);
        Self { span, gaps: gaps.map(|(before, after)| (before + 1) * 60..after * 60).collect(), is_damaged }
    }

    /// Whether the log runs through these seconds without a gap. It may miss the first of them, because a write's
    /// effects can be stamped a second later than the write.
    pub fn covers(&self, seconds: &RangeInclusive<i64>) -> bool {
        let (start, end) = (seconds.start().saturating_add(1), *seconds.end());
        let next_gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= start));

        self.span.first.as_second() <= start && self.reaches(end) && next_gap.is_none_or(|gap| gap.start > end)
    }

    pub fn reaches(&self, second: i64) -> bool {
        self.span.last.as_second() >= second
    }
}

#[test]
fn a_log_covers_neither_its_gaps_nor_the_times_beyond_its_ends() {
    let time = |second| jiff::Timestamp::from_second(second).unwrap();
    let span = LogSpan { first: time(60), last: time(3000) };
    let coverage = LogCoverage::new(span, &BTreeSet::from([1, 5, 45, 50]), false);

    let table = [(60..=359, true), (2700..=3000, true), (0..=100, false), (300..=2800, false), (2800..=3001, false)];
    for (seconds, is_covered) in table {
        assert_eq!(coverage.covers(&seconds), is_covered, "{seconds:?}");
    }
}
