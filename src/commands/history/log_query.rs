//! Reads the audit logs for a history, so that memory follows the answer and not the logs.
//!
//! The writes that pass `--since`, `--until`, `--by` and `--people` are kept. Of the others, `audit` keeps only those
//! next to a kept write, or to an event that the cluster itself remembers.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::analysis;
use super::event::{Event, EventTime, Evidence};
use super::filter::EventFilter;
use super::period::Period;
use super::records::HistoryRecords;
use crate::audit::write::{LoggedObject, LoggedWrite};
use crate::audit::{Bodies, Moment, WriteFilter, WriteQuery};
use crate::model::problem::{abridged, counted};
use crate::output::notice::Notice;
use crate::output::terminal;
use crate::run::Run;
use crate::run::audit_logs::AuditIndex;

/// An event is dated to the second, and the write behind it can lie anywhere in that.
const MARGIN: SignedDuration = SignedDuration::from_secs(1);
const MOST_GAPS: usize = 5;

/// `moments_of` is that of [`WriteQuery`].
pub fn read(
    paths: &[PathBuf],
    run: &Run,
    filter: &EventFilter,
    is_wanted: WriteFilter,
    moments_of: &dyn Fn(&LoggedObject) -> Option<Vec<Moment>>,
) -> AuditIndex {
    // The creation of Helm's record names the author of a revision, who may be the reason to leave it out.
    let is_asked_for =
        |write: &LoggedWrite| filter.keeps_write(write) || (write.is_helm_bookkeeping() && write.creates());
    let query = filter.limits_writes().then_some(WriteQuery { is_asked_for: &is_asked_for, moments_of });
    AuditIndex::read(paths, run, is_wanted, query)
}

/// The moments of an object, from its records without a log.
pub fn moments(records: &HistoryRecords, filter: &EventFilter) -> Vec<Moment> {
    let end_of = |time: Timestamp| time.checked_add(MARGIN).unwrap_or(Timestamp::MAX);

    let mut moments = Vec::new();
    for Event { time, .. } in analysis::events(records) {
        if filter.period.overlaps(time.earliest(), time.latest()) {
            moments.push(Moment { time: time.latest().map_or(Timestamp::MAX, end_of), keeps: Bodies::None });
        }
    }

    // A person's sync is written by a controller.
    for sync in records.sync_status.iter().flat_map(|status| &status.syncs) {
        let is_asked_for = sync.user.is_some()
            && filter.period.overlaps(Some(sync.started), Some(sync.finished))
            && filter.keeps_author(&Event::new(EventTime::At(sync.finished), Evidence::Sync(sync)));
        if is_asked_for {
            moments.push(Moment { time: sync.started, keeps: Bodies::Last });
            moments.push(Moment { time: end_of(sync.finished), keeps: Bodies::All });
        }
    }
    moments
}

/// Says, at the end of the run, which parts of the period the logs do not cover. A log that was filtered can have
/// thousands of gaps, so only a table lists them all.
pub fn warn_about_coverage(run: &Run, period: Period, audit: &AuditIndex, is_table: bool) {
    let warn = |message: String| run.reporter.final_notice(Notice::Warning(message));
    if is_table && audit.damaged_lines > 0 {
        warn(format!("skipped {} of the audit log", counted(audit.damaged_lines, "damaged line")));
    }
    let Some(coverage) = &audit.coverage else {
        if is_table {
            warn("no audit log was read, so most users and many changes are missing".into());
        }
        return;
    };

    let parts = coverage.uncovered(period.since, period.until.unwrap_or_else(terminal::now));
    let parts: Vec<_> = parts.iter().map(|part| format!("{:.0} to {:.0}", part.first, part.last)).collect();
    if is_table {
        parts.iter().for_each(|part| warn(format!("the audit log does not cover {part}")));
    } else if period.is_limited() && !parts.is_empty() {
        warn(format!("the audit log does not cover {}", abridged(&parts, MOST_GAPS)));
    }
}
