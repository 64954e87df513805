//! One thing that happened to an object, with every record that tells of it.
//!
//! The fields in which two states of an object differ, as a person would list them.
//!
//! The ways to undo an event.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

use crate::apply::defaults;
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::typed::{self, Delta};
use crate::audit::write::LoggedWrite;
use crate::audit::{Actor, Author, RequestMatch};
use crate::deployers::helm::{ReleaseName, Revision};
use crate::deployers::release::SyncRecord;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::Entry;
use crate::model::object::{Identity, is_declarable};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_collection;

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
    pub revision: &'a Revision,
    /// The revision before it declared the object, and this one does not.
    pub drops_object: bool,
    pub predecessor: Predecessor,
}

#[derive(Clone, Default)]
pub struct Event<'a> {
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
    pub fate: Option<ChangeKind>,
    /// Sorted by path. `None` where no record has them.
    pub changes: Option<Vec<Change>>,
    /// It is listed for a field that it only can have changed.
    pub may_miss_field: bool,
    pub undo: Option<Undo>,
}

impl<'a> Event<'a> {
    pub fn changes(&self) -> &[Change] {
        self.changes.as_deref().unwrap_or_default()
    }

    pub fn author(&self) -> Author<'a> {
        self.author_by(&self.matched)
    }

    /// A sync's requests are its controller's, so the author is whoever started it.
    pub fn author_by(&self, matched: &RequestMatch<'a>) -> Author<'a> {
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
    pub fn absorb_request(&mut self, request: &Event<'a>) {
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
    pub fn add_changes(&mut self, more: &[Change]) {
        let has_template = self.rollout.is_some() && self.changes.is_some();
        let is_settled = |change: &Change| has_template && change.is_in_template();

        let mut all = self.changes().to_vec();
        all.extend(more.iter().filter(|change| !is_settled(change)).cloned());
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all.dedup_by(|a, b| a.path == b.path);
        if !all.is_empty() {
            self.changes = Some(all);
        }
    }
}

pub const TEMPLATE: [&str; 2] = ["spec", "template"];
pub const REVISION: &str = "deployment.kubernetes.io/revision";

impl Change {
    pub fn is_in_template(&self) -> bool {
        is_in_template(&self.path)
    }

    /// Whether `path` is this field, lies in it or holds it.
    pub fn touches(&self, path: &[Element]) -> bool {
        self.path.starts_with(path) || path.starts_with(&self.path)
    }
}

pub fn is_in_template(path: &Path) -> bool {
    path.starts_with(&Path::of(&TEMPLATE))
}

/// A list item that came or went is one change. Defaults, respellings and the server's marks are none.
pub fn between(before: &Value, after: &Value, ty: Type) -> Vec<Change> {
    let mut alterations = Vec::new();
    let mut whole_item: Option<Path> = None;

    for delta in typed::compare(before, after, ty) {
        let is_told = whole_item.as_ref().is_some_and(|item| delta.change.path.starts_with(item));
        if is_told || !is_declarable(&delta.change.path) || delta.change.path.is(&["metadata", "annotations", REVISION])
        {
            continue;
        }

        if delta.is_container {
            if !delta.change.path.last().is_some_and(Element::is_item) {
                continue;
            }
            whole_item = Some(delta.change.path.clone());
        } else if delta.is_leaf() && means_nothing(&delta, before, after, ty) {
            continue;
        }
        alterations.push(delta.change);
    }
    alterations
}

fn means_nothing(delta: &Delta, before: &Value, after: &Value, ty: Type) -> bool {
    match (&delta.change.before, &delta.change.after) {
        (Some(old), Some(new)) => {
            !is_collection(old) && similarity(old, new, ty.at(&delta.change.path)) == Similarity::Same
        }
        (Some(only), None) => is_implied(&delta.change.path, only, before, ty),
        (None, Some(only)) => is_implied(&delta.change.path, only, after, ty),
        (None, None) => true,
    }
}

/// Whether leaving the field out of `root` would come to the same.
fn is_implied(path: &Path, value: &Value, root: &Value, ty: Type) -> bool {
    let Some((Element::Field(name), parent)) = path.split_last() else { return false };
    let siblings = Path(parent.to_vec()).find(root).unwrap_or(&Value::Null);

    let parent = ty.at(parent);
    value.is_null() || defaults::means_unset(parent, name, value) || defaults::is_default(parent, siblings, name, value)
}

#[derive(Clone)]
pub enum Undo {
    Rollout {
        to: u64,
        /// What later rollouts changed.
        also: Vec<Path>,
        is_paused: bool,
        /// The deployer that made the change, and will make it again.
        redeployer: Option<String>,
    },
    Release {
        release: ReleaseName,
        to: u64,
        later_revisions: usize,
        also: Vec<Identity>,
        has_hand_edits: bool,
    },
    /// The words of the GitOps controller's own command.
    Sync {
        command: Vec<String>,
        later_syncs: usize,
    },
    /// The GitOps controller would put the change back.
    AtSource,
    /// So would the controller of this owner.
    AtOwner(String),
}
