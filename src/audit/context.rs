//! Keeps, of the writes that were not asked for, the few that explain the answer.
//!
//! Most writes in a log are those of controllers, or lie outside the period. They are not printed, but the one before a
//! person's edit has the old value, and the one at a rollout's time shows that no person made it. So each object has
//! [`Moment`]s that cut its past into stretches, and of each stretch only the first and the last few writes are kept.
//! That works whatever the order of the log. A write records that others were left out before it, so that nothing is
//! concluded from their absence.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::body::LoggedBody;
use super::collector::{RequestIdentity, WriteFilter, WriteKeeper, WriteSet, merge_duplicate};
use super::write::{LogSpan, LoggedObject, LoggedWrite, WHOLE_COLLECTION, WriteOutline};

/// How many writes of a stretch are kept.
const MOST_WRITES: usize = 4;
/// The same for a log with no responses, where the object has to be followed through its patches.
const MOST_REQUESTS: usize = 24;

/// A time at which something happened to an object that may be printed.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: Timestamp,
    pub keeps: Bodies,
}

/// Which values of the writes before a moment are needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    /// Only who made the writes matters.
    None,
    /// Those that show the object as it was then.
    Last,
    /// The writes since the moment before that needs any are printed themselves.
    All,
}

/// Which of the wanted writes make the answer.
#[derive(Clone, Copy)]
pub struct WriteQuery<'a> {
    pub is_asked_for: &'a dyn Fn(&LoggedWrite) -> bool,
    /// The moments that other records know of. `None` for an object with no other records, which must be quick to tell.
    pub moments_of: &'a dyn Fn(&LoggedObject) -> Option<Vec<Moment>>,
}

/// The second pass over the logs, once the writes that were asked for are known.
pub struct ContextKeeper<'a> {
    is_wanted: WriteFilter<'a>,
    query: WriteQuery<'a>,
    /// When the writes that were asked for were made, until their object is in `objects`.
    asked: HashMap<LoggedObject, Vec<Timestamp>>,
    /// By namespace, those of them that can delete objects which they do not name.
    wide_deletions: HashMap<Option<String>, Vec<&'a LoggedWrite>>,
    objects: HashMap<LoggedObject, ObjectStretches>,
    /// Deletions that belong to one that was asked for, or can have come before it.
    deletions: WriteSet,
}

impl<'a> ContextKeeper<'a> {
    pub fn new(asked_for: &'a [LoggedWrite], is_wanted: WriteFilter<'a>, query: WriteQuery<'a>) -> Self {
        let (mut asked, mut wide_deletions) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for write in asked_for {
            asked.entry(write.object.normalised().into_owned()).or_default().push(write.received);
            if write.is_wide_deletion() {
                wide_deletions.entry(write.emptied_namespace().map(String::from)).or_default().push(write);
            }
        }
        Self { is_wanted, query, asked, wide_deletions, objects: HashMap::new(), deletions: WriteSet::default() }
    }

    pub fn into_writes(self) -> Vec<LoggedWrite> {
        let stretches = self.objects.into_values().flat_map(|object| object.stretches.into_values());
        stretches.flat_map(Stretch::into_writes).chain(self.deletions.into_writes()).collect()
    }

    fn wide_deletions_of(&self, object: &LoggedObject) -> impl Iterator<Item = &'a LoggedWrite> {
        let in_namespace = self.wide_deletions.get(&object.namespace).into_iter().flatten();
        in_namespace.copied().filter(move |deletion| deletion.can_delete(object))
    }

    /// `None` if nothing about the object can be printed.
    fn moments_of(&mut self, object: &LoggedObject) -> Option<Vec<Moment>> {
        let own = self.asked.remove(object).unwrap_or_default();
        let times = own.into_iter().chain(self.wide_deletions_of(object).map(|deletion| deletion.received));
        let mut moments: Vec<_> = times.map(|time| Moment { time, keeps: Bodies::Last }).collect();

        match (self.query.moments_of)(object) {
            Some(others) => moments.extend(others),
            None if moments.is_empty() => return None,
            None => {}
        }
        Some(moments)
    }
}

impl WriteKeeper for ContextKeeper<'_> {
    fn wants(&mut self, write: &WriteOutline) -> bool {
        if !(self.is_wanted)(write) {
            return false;
        }
        let object = write.object.normalised();
        if object.name == WHOLE_COLLECTION || object.is_namespace() {
            return true;
        }
        if let Some(known) = self.objects.get(&object) {
            return !known.moments.is_empty();
        }

        let Some(moments) = self.moments_of(&object) else { return false };
        let has_moments = !moments.is_empty();
        self.objects.insert(object.into_owned(), ObjectStretches::new(moments));
        has_moments
    }

    fn keep(&mut self, write: LoggedWrite) {
        if (self.query.is_asked_for)(&write) {
            return;
        }

        let is_related = self.wide_deletions.contains_key(&write.emptied_namespace().map(String::from));
        if is_related && (write.is_wide_deletion() || write.is_by_namespace_controller()) {
            return self.deletions.add(write);
        }

        let object = write.object.normalised().into_owned();
        if !self.objects.contains_key(&object) {
            let Some(moments) = self.moments_of(&object) else { return };
            self.objects.insert(object.clone(), ObjectStretches::new(moments));
        }
        if let Some(stretches) = self.objects.get_mut(&object).filter(|known| !known.moments.is_empty()) {
            stretches.add(write);
        }
    }
}

/// The kept writes to one object.
struct ObjectStretches {
    /// In order.
    moments: Vec<Moment>,
    /// By the position of the moment that ends the stretch, and by whether it is of scalings. Those are kept apart,
    /// or an autoscaler would push out the writes that show the whole object.
    stretches: BTreeMap<(usize, bool), Stretch>,
}

impl ObjectStretches {
    fn new(mut moments: Vec<Moment>) -> Self {
        moments.sort_by_key(|moment| moment.time);

        // A moment that needs no bodies must not drop those that the next one needs.
        let mut next = Bodies::None;
        for moment in moments.iter_mut().rev() {
            if moment.keeps == Bodies::None {
                moment.keeps = next;
            }
            next = moment.keeps;
        }
        Self { moments, stretches: BTreeMap::new() }
    }

    fn add(&mut self, mut write: LoggedWrite) {
        let end = self.moments.partition_point(|moment| moment.time < write.received);
        let keeps = self.moments.get(end).map_or(Bodies::None, |moment| moment.keeps);
        if keeps == Bodies::None {
            write.drop_bodies();
        }
        self.stretches.entry((end, write.is_scaling())).or_default().add(write, keeps);
    }
}

/// The writes between two moments.
#[derive(Default)]
struct Stretch {
    /// Oldest first. The first of all is kept because it shows whether the object outlived a deletion before it.
    writes: Vec<LoggedWrite>,
    /// When those after the first were made that are not kept.
    left_out: Option<LogSpan>,
}

impl Stretch {
    fn add(&mut self, write: LoggedWrite, keeps: Bodies) {
        let is_same =
            |kept: &&mut LoggedWrite| kept.id == write.id && RequestIdentity::of(kept) == RequestIdentity::of(&write);
        if let Some(kept) = self.writes.iter_mut().find(is_same) {
            return merge_duplicate(kept, write);
        }
        self.writes.reserve_exact(1);
        self.writes.insert(self.writes.partition_point(|kept| kept.received <= write.received), write);

        // A response has the whole object, which makes the bodies before it needless.
        let is_whole = |write: &LoggedWrite| write.response.is_logged() && !write.is_scaling();
        if let Some(newest) = self.writes.iter().rposition(is_whole).filter(|_| keeps != Bodies::All) {
            self.writes[..newest].iter_mut().for_each(LoggedWrite::drop_bodies);
            if !self.writes[newest].is_delete() {
                self.writes[newest].request = LoggedBody::default();
            }
        }

        let follows_patches = self.writes.last().is_some_and(|last| last.has_body() && !last.response.is_logged());
        while self.writes.len() > if follows_patches { MOST_REQUESTS } else { MOST_WRITES } {
            let time = self.writes.remove(1).received;
            self.left_out = Some(self.left_out.map_or(LogSpan::at(time), |span| span.including(time)));
        }
    }

    fn into_writes(mut self) -> Vec<LoggedWrite> {
        if let Some(left_out) = self.left_out {
            // In a log that is out of order, a write can arrive after its neighbours were dropped.
            let mut later = self.writes.split_off(1);
            later.retain(|write| write.received >= left_out.last);
            later.iter_mut().take(1).for_each(|next| next.left_out_before = Some(left_out));
            self.writes.extend(later);
        }
        self.writes
    }
}
