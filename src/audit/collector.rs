//! Collects what the readers find: the wanted writes, and the time that the log covers. One request can appear several
//! times, in several stages or in overlapping exports, and is merged into one write.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::write::{LogSpan, LoggedObject, LoggedWrite, WriteOutline};
use crate::model::problem::Problem;

/// Decides whether a write is wanted. It is called before any body is parsed, and may be called twice for one write.
pub type WriteFilter<'a> = &'a dyn Fn(&WriteOutline) -> bool;

/// What was read from all the given logs.
#[derive(Default)]
pub struct AuditLog {
    /// Oldest first, and each request once.
    pub writes: Vec<LoggedWrite>,
    /// The time that the logs cover, counting unwanted events too. `None` if there were no events.
    pub span: Option<LogSpan>,
    /// The minutes since the epoch in which there was an event.
    pub minutes: BTreeSet<i64>,
    pub damaged_lines: usize,
    /// The files that could not be read to the end. The writes before each failure are kept.
    pub failures: Vec<Problem>,
    /// Files in a folder that hold no event.
    pub other_files: Vec<String>,
}

/// Builds an [`AuditLog`].
pub struct WriteCollector<'a> {
    pub log: AuditLog,
    pub events: usize,
    is_wanted: WriteFilter<'a>,
    /// Where each request is in `log.writes`.
    positions: HashMap<RequestIdentity, usize>,
}

/// What identifies a request. The audit ID is not enough, because a client can choose it.
#[derive(PartialEq, Eq, Hash)]
struct RequestIdentity {
    id: String,
    /// Some stores keep times only to the millisecond.
    millisecond: i64,
    user: String,
    verb: String,
    object: LoggedObject,
    subresource: Option<String>,
}

impl<'a> WriteCollector<'a> {
    pub fn new(is_wanted: WriteFilter<'a>) -> Self {
        Self { log: AuditLog::default(), events: 0, is_wanted, positions: HashMap::new() }
    }

    pub fn wants(&self, object: &LoggedObject, subresource: Option<&str>, received: Timestamp) -> bool {
        (self.is_wanted)(&WriteOutline { object, subresource, received })
    }

    pub fn count_event(&mut self, received: Timestamp) {
        self.events += 1;
        self.log.minutes.insert(received.as_second().div_euclid(60));
        self.log.span = Some(self.log.span.map_or(LogSpan::at(received), |span| span.including(received)));
    }

    pub fn count_damage(&mut self) {
        self.log.damaged_lines += 1;
    }

    pub fn keep(&mut self, id: &str, write: LoggedWrite) {
        match self.positions.entry(RequestIdentity::of(id, &write)) {
            Entry::Occupied(position) => merge_duplicate(&mut self.log.writes[*position.get()], write),
            Entry::Vacant(position) => {
                position.insert(self.log.writes.len());
                self.log.writes.push(write);
            }
        }
    }

    pub fn finish(mut self) -> AuditLog {
        self.log.writes.sort_by_key(|write| write.received);
        self.log
    }
}

impl RequestIdentity {
    fn of(id: &str, write: &LoggedWrite) -> Self {
        Self {
            id: id.into(),
            millisecond: write.received.as_millisecond(),
            user: write.user.clone(),
            verb: write.verb.clone(),
            object: write.object.clone(),
            subresource: write.subresource.clone(),
        }
    }
}

/// Fills the gaps in a write from another copy of it. A later stage or another export can have more detail.
fn merge_duplicate(kept: &mut LoggedWrite, copy: LoggedWrite) {
    kept.finished = kept.finished.max(copy.finished);
    kept.impersonated = kept.impersonated.take().or(copy.impersonated);
    kept.request = kept.request.take().or(copy.request);
    kept.response = kept.response.take().or(copy.response);
    if kept.mutated_by.is_empty() {
        kept.mutated_by = copy.mutated_by;
    }
}
