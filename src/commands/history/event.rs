//! An [`Event`] is one thing that happened to an object: when, by whom, what changed, and the evidence for that.
//!
//! Several records can describe the same event. A `helm upgrade` leaves a Helm revision, a ReplicaSet, a request in the
//! audit log and a time in `managedFields`. Each is one piece of [`Evidence`], which a file in `sources/` adds.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use crate::audit::write::LoggedWrite;
use crate::audit::{Actor, Author, RequestMatch};
use crate::commands::drift::Cause;
use crate::deployers::helm::Revision;
use crate::deployers::release::SyncRecord;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::Entry;
use crate::model::path::Path;
use crate::model::workload::is_in_template;

/// One thing that happened to an object.
#[derive(Clone, Default)]
pub struct Event<'a> {
    pub time: EventTime,
    /// Its place among other events. If `time` has only bounds, this is a guess within them.
    pub sort_time: Timestamp,

    /// The field manager that it was written under.
    pub manager: Option<String>,
    /// The logged requests that can have made it. Its [`Author`] follows from these.
    pub matched: RequestMatch<'a>,

    /// `Created` or `Deleted`, if it did that to the whole object.
    pub object_change: Option<ChangeKind>,
    /// Sorted by path. `None` if no record has them.
    pub changes: Option<Vec<Change>>,
    /// The changes whose old value is what a manifest declared. An edit that left no record may have come between.
    pub declared_before: Vec<Path>,

    pub evidence: Vec<Evidence<'a>>,
}

/// A record of an event. There is one variant for each file in `sources/`.
#[derive(Clone, Copy)]
pub enum Evidence<'a> {
    Rollout(RolloutEvidence),
    Helm(HelmEvidence<'a>),
    /// The revision that was the newest when its release was uninstalled.
    Uninstall(&'a Revision),
    /// A sync of Argo CD, or a reconciliation of Flux.
    Sync(&'a SyncRecord),
    /// The request in the audit log that made it.
    Request(&'a LoggedWrite),
    /// An entry of `managedFields` whose time is that of the event.
    Entry(&'a Entry),
    Scaling(ScalingEvidence),
    Baseline(BaselineEvidence),
    /// The object is gone, and its release still lists it.
    Inventory,
}

/// A Kubernetes Event that records a scaling.
#[derive(Clone, Copy)]
pub struct ScalingEvidence {
    /// An autoscaler made it.
    pub is_automatic: bool,
}

/// Some of an event's changes were read from the object as it is now.
#[derive(Clone, Copy)]
pub struct BaselineEvidence {
    /// False if `drift` reports none of them, and only their owner shows that they were edited.
    pub is_drift: bool,
    pub cause: Option<Cause>,
    /// The event's time is that of a manager's last write, which need not be the one that made them.
    pub can_be_older: bool,
}

/// A revision of a workload's pod template.
#[derive(Clone, Copy)]
pub struct RolloutEvidence {
    pub number: u64,
    pub previous: PreviousRevision,
    /// The earlier rollout whose template it went back to.
    pub repeats: Option<u64>,
}

/// A revision of the object's Helm release.
#[derive(Clone, Copy)]
pub struct HelmEvidence<'a> {
    pub revision: &'a Revision,
    pub previous: PreviousRevision,
    /// The revision before it declared the object, and this one does not.
    pub drops_object: bool,
    /// Since the revision before it, the log has somebody else's write to the object, and not its body.
    pub follows_unknown_edit: bool,
    /// Whether it wrote the object. `None` if it did not finish, and nothing shows how far it got.
    pub has_written: Option<bool>,
    /// The server refused its write to this object, for conflicts if `has_conflicted`.
    pub was_refused: bool,
    pub has_conflicted: bool,
}

impl<'a> Event<'a> {
    /// An event with one piece of evidence, of which only the time is known so far.
    pub fn new(time: EventTime, evidence: Evidence<'a>) -> Self {
        Self { time, evidence: vec![evidence], ..Self::default() }
    }

    /// Empty if they are not known.
    pub fn changes(&self) -> &[Change] {
        self.changes.as_deref().unwrap_or_default()
    }

    pub fn author(&self) -> Author<'a> {
        self.author_among(&self.matched)
    }

    /// Its author, given that one of these requests made it.
    pub fn author_among(&self, matched: &RequestMatch<'a>) -> Author<'a> {
        // A sync's requests are those of its controller, so the author is whoever started the sync.
        if let Some(starter) = self.sync().and_then(|sync| sync.user.as_deref()) {
            let is_joined_by_time_alone = self.rollout().is_some() && self.manager.is_none() && !matched.is_complete;
            return Author::of([Actor::SyncStarter(starter)].into_iter(), !is_joined_by_time_alone);
        }
        Author::of(matched.requests.iter().copied().map(Actor::Requester), matched.is_complete)
    }

    /// Whether its changes are its own, and do not include those of revisions that are gone.
    pub fn is_one_step(&self) -> bool {
        let previous = self.rollout().map(|rollout| rollout.previous).or(self.helm().map(|helm| helm.previous));
        previous.is_none_or(|previous| previous == PreviousRevision::Adjacent)
    }

    /// Merges in the event of the logged request that made this one.
    pub fn merge_request(&mut self, request: &Event<'a>) {
        let Some(write) = request.request() else { return };
        // An edit to a paused Deployment rolls out later, and the event is then dated by the rollout.
        if self.rollout().is_none() || write.is_during(&self.time.seconds_of_write()) {
            self.time = request.time;
        }

        self.evidence.push(Evidence::Request(write));
        self.matched = RequestMatch::certain(write);
        self.manager = request.manager.clone().or(self.manager.take());
        self.object_change = self.object_change.or(request.object_change);
        if self.object_change.is_none() {
            self.add_changes(request.changes());
        } else if request.object_change.is_some() && request.changes.is_some() {
            // The log has the content that was really created or deleted.
            self.forget_changes();
            self.changes = request.changes.clone();
        }
    }

    /// Adds the changes that it lacks. A rollout already has all those in the pod template.
    pub fn add_changes(&mut self, more: &[Change]) {
        let knows_template = self.rollout().is_some() && self.changes.is_some();
        let is_wanted = |change: &&Change| !(knows_template && is_in_template(&change.path));

        let mut all = self.changes().to_vec();
        all.extend(more.iter().filter(is_wanted).cloned());
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all.dedup_by(|a, b| a.path == b.path);
        if !all.is_empty() {
            self.changes = Some(all);
        }
    }

    /// Adds the changes that it lacks. Those that pass `is_declared` have their old value from a manifest.
    pub fn add_declared_changes(&mut self, more: &[Change], is_declared: impl Fn(&Change) -> bool) {
        let is_new = |change: &&Change| self.changes().binary_search_by(|own| own.path.cmp(&change.path)).is_err();
        let new: Vec<_> = more.iter().filter(is_new).cloned().collect();

        self.declared_before.extend(new.iter().filter(|change| is_declared(change)).map(|change| change.path.clone()));
        let changes = self.changes.get_or_insert_default();
        changes.extend(new);
        changes.sort_by(|a, b| a.path.cmp(&b.path));
    }

    pub fn forget_changes(&mut self) {
        self.changes = None;
        self.declared_before.clear();
    }

    /// Adds a change that was observed, in place of any that it has for that field.
    pub fn set_change(&mut self, change: Change) {
        self.declared_before.retain(|path| *path != change.path);
        let changes = self.changes.get_or_insert_default();
        match changes.binary_search_by(|own| own.path.cmp(&change.path)) {
            Ok(position) => changes[position] = change,
            Err(position) => changes.insert(position, change),
        }
    }

    pub fn remove_change(&mut self, path: &Path) {
        self.declared_before.retain(|own| own != path);
        self.changes.iter_mut().for_each(|changes| changes.retain(|change| change.path != *path));
    }

    pub fn rollout(&self) -> Option<RolloutEvidence> {
        self.find(|evidence| if let Evidence::Rollout(rollout) = evidence { Some(rollout) } else { None })
    }

    pub fn helm(&self) -> Option<HelmEvidence<'a>> {
        self.find(|evidence| if let Evidence::Helm(helm) = evidence { Some(helm) } else { None })
    }

    pub fn uninstall(&self) -> Option<&'a Revision> {
        self.find(|evidence| if let Evidence::Uninstall(revision) = evidence { Some(revision) } else { None })
    }

    pub fn sync(&self) -> Option<&'a SyncRecord> {
        self.find(|evidence| if let Evidence::Sync(sync) = evidence { Some(sync) } else { None })
    }

    pub fn request(&self) -> Option<&'a LoggedWrite> {
        self.find(|evidence| if let Evidence::Request(write) = evidence { Some(write) } else { None })
    }

    pub fn entry(&self) -> Option<&'a Entry> {
        self.find(|evidence| if let Evidence::Entry(entry) = evidence { Some(entry) } else { None })
    }

    pub fn scaling(&self) -> Option<ScalingEvidence> {
        self.find(|evidence| if let Evidence::Scaling(scaling) = evidence { Some(scaling) } else { None })
    }

    pub fn baseline(&self) -> Option<BaselineEvidence> {
        self.find(|evidence| if let Evidence::Baseline(baseline) = evidence { Some(baseline) } else { None })
    }

    pub fn is_in_inventory(&self) -> bool {
        self.evidence.iter().any(|evidence| matches!(evidence, Evidence::Inventory))
    }

    /// Whether its bounds are too wide to give it a place among the events since that time. A rollout has its place
    /// from its number.
    pub fn is_undated(&self, since: Option<Timestamp>) -> bool {
        let is_within = since.is_some() && self.time.earliest() >= since;
        let has_place = self.time.latest().is_some() && (is_within || !self.matched.requests.is_empty());
        self.time.exact().is_none() && self.rollout().is_none() && !has_place
    }

    /// Of several pieces of one kind, the one that was added last.
    fn find<T>(&self, select: impl Fn(Evidence<'a>) -> Option<T>) -> Option<T> {
        self.evidence.iter().rev().copied().find_map(select)
    }
}

/// The revision that a numbered revision is compared with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PreviousRevision {
    /// The one just before it, or none because it is the first.
    Adjacent,
    /// This older one. Those in between are gone, so the changes include theirs.
    Older(u64),
    /// All the earlier ones are gone.
    Gone,
}

impl PreviousRevision {
    pub fn of(number: u64, last_kept: Option<u64>) -> Self {
        match last_kept {
            Some(kept) if number.saturating_sub(kept) <= 1 => Self::Adjacent,
            Some(kept) => Self::Older(kept),
            None if number <= 1 => Self::Adjacent,
            None => Self::Gone,
        }
    }

    pub fn older(self) -> Option<u64> {
        if let Self::Older(number) = self { Some(number) } else { None }
    }
}

/// When an event happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventTime {
    At(Timestamp),
    /// The earliest and the latest that it can have been. Either may be unknown.
    Between(Option<Timestamp>, Option<Timestamp>),
}

impl Default for EventTime {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

impl EventTime {
    pub const UNKNOWN: Self = Self::Between(None, None);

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

    /// The same time, now known to lie between these two as well.
    pub fn within(self, earliest: Option<Timestamp>, latest: Option<Timestamp>) -> Self {
        let Self::Between(own_earliest, own_latest) = self else { return self };
        Self::Between(own_earliest.max(earliest), own_latest.into_iter().chain(latest).min())
    }

    /// For a rollout, the seconds in which the write that caused it was made. The controller can act a second later.
    pub fn seconds_of_write(self) -> RangeInclusive<i64> {
        let first = self.earliest().map_or(i64::MIN, |time| time.as_second() - 1);
        first..=self.latest().map_or(i64::MAX, Timestamp::as_second)
    }

    /// Narrows the bounds of times that are known to be in ascending order: each lies between its neighbours.
    pub fn narrow_sequence<'t>(times: impl Iterator<Item = &'t mut Self>) {
        let mut times: Vec<_> = times.collect();

        let mut earliest = None;
        for time in times.iter_mut() {
            **time = time.within(earliest, None);
            earliest = time.earliest().or(earliest);
        }

        let mut latest = None;
        for time in times.iter_mut().rev() {
            **time = time.within(None, latest);
            latest = time.latest().or(latest);
        }
    }
}

#[test]
fn an_unknown_time_in_a_sequence_lies_between_its_neighbours() {
    let [early, late] = [10, 20].map(|second| Timestamp::from_second(second).unwrap());
    let mut times = [EventTime::At(early), EventTime::UNKNOWN, EventTime::At(late), EventTime::UNKNOWN];
    EventTime::narrow_sequence(times.iter_mut());

    assert_eq!(times[1], EventTime::Between(Some(early), Some(late)));
    assert_eq!(times[3], EventTime::Between(Some(late), None));
}
