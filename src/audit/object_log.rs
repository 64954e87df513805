//! The logged writes to one object, and how far the log can be trusted to have them all.
//!
//! A log can end early, have gaps, or be that of one API server among several. Gaps show in the times of its events.
//! Other missing writes show when `managedFields` records a write that the log lacks.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::coverage::LogCoverage;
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
    /// When the log has writes that were not asked for, and were not kept.
    left_out: Vec<LogSpan>,
}

impl<'a> ObjectLog<'a> {
    /// `writes` come oldest first. Deletes set no field, so they are left out, as are writes to an earlier object of
    /// the same name.
    pub fn new(object: &'a Object, mut writes: Vec<&'a LoggedWrite>, coverage: &'a LogCoverage) -> Self {
        let left_out: Vec<_> = writes.iter().filter_map(|write| write.left_out_before).collect();
        let created = object.created().map(Timestamp::as_second);
        writes.retain(|write| !write.is_delete() && Some(*write.seconds().end()) >= created);

        let (first, last) = (coverage.span.first.as_second(), coverage.span.last.as_second());
        let is_missing = |owner: &Owner| {
            let Some(time) = owner.time.map(Timestamp::as_second) else { return false };
            let is_its_write = |write: &&LoggedWrite| {
                write.subresource.is_none() && write.seconds().contains(&time) && can_be_under(write, &owner.manager)
            };
            let was_read =
                first < time && time < last && !left_out.iter().any(|span| span.overlaps(&(time - 1..=time)));
            was_read && Some(time) >= created && !writes.iter().any(is_its_write)
        };
        let lacks_writes =
            object.entries.iter().any(|entry| is_usually_logged(&entry.owner) && is_missing(&entry.owner));

        Self { object, writes, coverage, lacks_writes, left_out }
    }

    /// Whether every write that was made in these seconds can be expected among the kept ones.
    pub fn covers(&self, seconds: &RangeInclusive<i64>) -> bool {
        self.coverage.covers(seconds) && !self.left_out.iter().any(|span| span.overlaps(seconds))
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
        self.covers(&(created.as_second()..=second)) && !self.coverage.is_damaged && !self.lacks_writes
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
