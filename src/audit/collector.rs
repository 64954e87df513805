//! Collects what the readers find: the times of all events, and the writes, which it offers to a [`WriteKeeper`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use jiff::Timestamp;

use super::body::LoggedBody;
use super::coverage::EventTimes;
use super::write::{LoggedObject, LoggedWrite, WHOLE_COLLECTION, WriteOutline};
use crate::deployers::managers::is_machine;

/// Decides whether a write is wanted. It is called before any body is parsed, and may be called twice for one write.
pub type WriteFilter<'a> = &'a dyn Fn(&WriteOutline) -> bool;

/// Decides what stays in memory of one pass over the logs.
pub trait WriteKeeper {
    /// As [`WriteFilter`].
    fn wants(&mut self, write: &WriteOutline) -> bool;

    fn keep(&mut self, write: LoggedWrite);
}

/// What the readers report to, during one pass over the logs.
pub struct WriteCollector<'a> {
    pub times: EventTimes,
    pub events: usize,
    pub damaged_lines: usize,
    keeper: &'a mut dyn WriteKeeper,
}

impl<'a> WriteCollector<'a> {
    pub fn new(keeper: &'a mut dyn WriteKeeper) -> Self {
        Self { times: EventTimes::default(), events: 0, damaged_lines: 0, keeper }
    }

    /// A write with no name is always worth a look, since its response can name objects.
    pub fn wants(&mut self, object: &LoggedObject, subresource: Option<&str>) -> bool {
        object.name.is_empty() || self.keeper.wants(&WriteOutline { object, subresource })
    }

    pub fn count_event(&mut self, time: Timestamp) {
        self.events += 1;
        self.times.add(time);
    }

    pub fn count_damage(&mut self) {
        self.damaged_lines += 1;
    }

    pub fn keep(&mut self, write: LoggedWrite) {
        if is_dry_deletion(&write) {
            return;
        }
        if !write.object.name.is_empty() {
            return self.keeper.keep(write);
        }

        let named = if write.deletes_collection() { deleted_items(write) } else { Vec::from_iter(generated(write)) };
        for write in named {
            if self.wants(&write.object, write.subresource.as_deref()) {
                self.keeper.keep(write);
            }
        }
    }
}

/// A deletion carries `dryRun` in its body, not in its URI.
fn is_dry_deletion(write: &LoggedWrite) -> bool {
    let Some(body) = write.is_delete().then(|| write.request.parse()).flatten() else { return false };
    [&body, &body["deleteOptions"]].iter().any(|options| options["dryRun"].get(0).is_some())
}

/// With `generateName`, only the response has the name.
fn generated(mut write: LoggedWrite) -> Option<LoggedWrite> {
    write.object.name = write.response.parse()?["metadata"]["name"].as_str().filter(|name| !name.is_empty())?.into();
    Some(write)
}

/// One write for each object that the response to a `deletecollection` lists, or else one for the whole collection.
fn deleted_items(mut write: LoggedWrite) -> Vec<LoggedWrite> {
    let list = std::mem::take(&mut write.response).parse().unwrap_or_default();
    let Some(kind) = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")) else {
        write.object.name = WHOLE_COLLECTION.into();
        // That controller tries every kind, and the deletion of the namespace says as much.
        return if write.is_by_namespace_controller() && is_machine(&write.user) { Vec::new() } else { vec![write] };
    };

    let mut writes = Vec::new();
    for item in list["items"].as_array().into_iter().flatten() {
        let Some(name) = item["metadata"]["name"].as_str().filter(|name| !name.is_empty()) else { continue };
        let mut object = item.clone();
        (object["apiVersion"], object["kind"]) = (list["apiVersion"].clone(), kind.into());

        let logged = LoggedObject { name: name.into(), ..write.object.clone() };
        writes.push(LoggedWrite { object: logged, response: LoggedBody::of_value(&object), ..write.clone() });
    }
    writes
}

/// Writes, each once. One request can appear several times, in several stages or in overlapping exports.
#[derive(Default)]
pub struct WriteSet {
    writes: Vec<LoggedWrite>,
    /// Where each request is in `writes`.
    positions: HashMap<RequestIdentity, usize>,
}

/// What identifies a request. The audit ID is not enough, because a client can choose it.
#[derive(PartialEq, Eq, Hash)]
pub struct RequestIdentity {
    id: String,
    /// Some stores keep times only to the millisecond.
    millisecond: i64,
    user: String,
    verb: String,
    object: LoggedObject,
    subresource: Option<String>,
}

impl WriteSet {
    pub fn add(&mut self, write: LoggedWrite) {
        match self.positions.entry(RequestIdentity::of(&write)) {
            Entry::Occupied(position) => merge_duplicate(&mut self.writes[*position.get()], write),
            Entry::Vacant(position) => {
                position.insert(self.writes.len());
                self.writes.push(write);
            }
        }
    }

    pub fn into_writes(self) -> Vec<LoggedWrite> {
        self.writes
    }
}

impl RequestIdentity {
    pub fn of(write: &LoggedWrite) -> Self {
        Self {
            id: write.id.clone(),
            millisecond: write.received.as_millisecond(),
            user: write.user.clone(),
            verb: write.verb.clone(),
            object: write.object.clone(),
            subresource: write.subresource.clone(),
        }
    }
}

/// Fills the gaps in a write from another copy of it. A later stage or another export can have more detail.
pub fn merge_duplicate(kept: &mut LoggedWrite, copy: LoggedWrite) {
    kept.finished = kept.finished.max(copy.finished);
    kept.impersonated = kept.impersonated.take().or(copy.impersonated);
    if !kept.request.is_logged() {
        kept.request = copy.request;
    }
    if !kept.response.is_logged() {
        kept.response = copy.response;
    }
    if kept.mutated_by.is_empty() {
        kept.mutated_by = copy.mutated_by;
    }
}
