//! One thing that happened to an object, with every record that tells of it.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::alterations::Alteration;
use super::way_back::Undo;
use crate::analysis::change::Verb;
use crate::audit::{Actor, Author, RequestMatch};
use crate::model::audit::LoggedWrite;
use crate::model::entry::Entry;
use crate::model::revision::ReleaseRevision;
use crate::tools::syncs::SyncRecord;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    At(Timestamp),
    Between(Option<Timestamp>, Option<Timestamp>),
}

impl Default for Moment {
    fn default() -> Self {
        Self::Between(None, None)
    }
}

impl Moment {
    pub fn exact(self) -> Option<Timestamp> {
        if let Self::At(time) = self { Some(time) } else { None }
    }

    pub fn earliest(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::Between(earliest, _) => earliest,
        }
    }

    pub fn latest(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::Between(_, latest) => latest,
        }
    }

    /// The same moment, now known to lie between these two as well.
    pub fn within(self, earliest: Option<Timestamp>, latest: Option<Timestamp>) -> Self {
        let Self::Between(own_earliest, own_latest) = self else { return self };
        Self::Between(own_earliest.max(earliest), own_latest.into_iter().chain(latest).min())
    }

    /// The seconds in which the write behind a rollout of this moment was made. Its controller acts just after.
    pub fn seconds_of_cause(self) -> RangeInclusive<i64> {
        let first = self.earliest().map_or(i64::MIN, |time| time.as_second() - 1);
        first..=self.latest().map_or(i64::MAX, Timestamp::as_second)
    }
}

/// What a numbered revision's changes are measured from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predecessor {
    /// It is the first, or the one before it is kept.
    Known,
    /// Those after this one are gone, so the changes include theirs.
    Older(u64),
    Gone,
}

impl Predecessor {
    pub fn of(number: u64, last_kept: Option<u64>) -> Self {
        match last_kept {
            Some(kept) if number.saturating_sub(kept) <= 1 => Self::Known,
            Some(kept) => Self::Older(kept),
            None if number <= 1 => Self::Known,
            None => Self::Gone,
        }
    }
}

#[derive(Clone, Copy)]
pub struct RolloutMark {
    pub number: u64,
    pub predecessor: Predecessor,
    /// The earlier rollout whose template it went back to.
    pub repeats: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct ReleaseMark<'a> {
    pub revision: &'a ReleaseRevision,
    /// The revision before it declared the object, and this one does not.
    pub drops_object: bool,
    pub predecessor: Predecessor,
}

#[derive(Clone, Default)]
pub struct HistoryEvent<'a> {
    pub moment: Moment,
    /// Where it stands in the timeline, which for a bounded moment is only a choice.
    pub rank: Timestamp,

    pub rollout: Option<RolloutMark>,
    pub release: Option<ReleaseMark<'a>>,
    pub sync: Option<&'a SyncRecord>,
    pub request: Option<&'a LoggedWrite>,
    /// An entry whose time records it.
    pub entry: Option<&'a Entry>,

    pub manager: Option<String>,
    /// The requests that can have done it.
    pub matched: RequestMatch<'a>,

    /// Whether it created or deleted the object.
    pub fate: Option<Verb>,
    /// Sorted by path. `None` where no record has them.
    pub changes: Option<Vec<Alteration>>,
    /// It is listed for a field that it only can have changed.
    pub may_miss_field: bool,
    pub undo: Option<Undo>,
}

impl<'a> HistoryEvent<'a> {
    pub fn changes(&self) -> &[Alteration] {
        self.changes.as_deref().unwrap_or_default()
    }

    pub fn author(&self) -> Author<'a> {
        self.author_by(&self.matched)
    }

    /// A sync's requests are its controller's, so the author is whoever started it.
    pub(super) fn author_by(&self, matched: &RequestMatch<'a>) -> Author<'a> {
        let Some(starter) = self.sync.and_then(|sync| sync.user.as_deref()) else {
            return Author::of(matched.requests.iter().copied().map(Actor::Requester), matched.is_complete);
        };
        let is_joined_by_time_alone = self.rollout.is_some() && self.manager.is_none() && !matched.is_complete;
        Author::of([Actor::SyncStarter(starter)].into_iter(), !is_joined_by_time_alone)
    }

    /// Whether its changes are its own, and not also those of revisions that are gone.
    pub fn is_one_step(&self) -> bool {
        let predecessor = self.rollout.map(|mark| mark.predecessor).or(self.release.map(|mark| mark.predecessor));
        predecessor.is_none_or(|predecessor| predecessor == Predecessor::Known)
    }

    /// Takes in the event of the request that made this one.
    pub fn absorb_request(&mut self, request: &HistoryEvent<'a>) {
        let Some(write) = request.request else { return };
        // An edit to a paused Deployment rolls out later.
        if self.rollout.is_none() || write.is_during(&self.moment.seconds_of_cause()) {
            self.moment = request.moment;
        }

        self.request = Some(write);
        self.matched = RequestMatch::certain(write);
        self.manager = request.manager.clone().or(self.manager.take());
        self.fate = self.fate.or(request.fate);
        if self.fate.is_none() {
            self.add_changes(request.changes());
        }
    }

    /// Adds those that it lacks. A rollout has the last word on the template.
    pub fn add_changes(&mut self, more: &[Alteration]) {
        let has_template = self.rollout.is_some() && self.changes.is_some();
        let is_settled = |change: &Alteration| has_template && change.is_in_template();

        let mut all = self.changes().to_vec();
        all.extend(more.iter().filter(|change| !is_settled(change)).cloned());
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all.dedup_by(|a, b| a.path == b.path);
        if !all.is_empty() {
            self.changes = Some(all);
        }
    }
}
