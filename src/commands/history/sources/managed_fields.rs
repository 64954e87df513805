//! Events from `managedFields`, where each entry has the time of its manager's last write.
//!
//! The entries also show who set the values that still stand, and so name the manager behind a rollout.

use jiff::Timestamp;
use serde_json::Value;

use super::helm::is_time_of;
use super::{EventsBuilder, EvidenceReport, Source};
use crate::audit::can_be_under;
use crate::audit::write::LoggedWrite;
use crate::commands::history::diff::touches;
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::records::HistoryRecords;
use crate::deployers::KnownManager;
use crate::deployers::undeployed::cannot_create;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Entry, Owner};
use crate::model::object::{Object, is_declarable};
use crate::model::path::Path;
use crate::model::value::same;

pub struct ManagedFields;

impl Source for ManagedFields {
    fn add_events<'a>(&self, draft: &mut EventsBuilder<'a>, records: &'a HistoryRecords<'a>) {
        let events = &mut draft.events;

        for entry in real_writers(records.object).filter(|entry| entry.fields.leaves().iter().any(is_declarable)) {
            let Some(time) = entry.owner.time else {
                if is_undated_edit(entry, events) {
                    let latest = declared_fields(entry).iter().map(|path| records.last_seen_by_controller(path)).min();
                    events.push(last_write(entry, EventTime::Between(records.object.created(), latest.flatten())));
                }
                continue;
            };

            let is_this_creation = |event: &Event| {
                // A person may have deleted what a deploy created, and made it again.
                let is_other_creator = entry.owner.class() == Class::Manual && event.helm().is_some();
                let is_of_earlier_object = is_other_creator || is_adopted_rollout(event, records.object);
                event.object_change == Some(ChangeKind::Created) && !is_of_earlier_object
            };
            let is_first = is_creation(entry, records.object) && !events.iter().any(is_this_creation);
            let object_change = is_first.then_some(ChangeKind::Created);

            let mut recorded: Vec<_> =
                events.iter_mut().filter(|event| is_recorded_by(event, entry, time, records)).collect();
            match &mut recorded[..] {
                [] => events.push(Event { object_change, ..last_write(entry, EventTime::At(time)) }),
                [only] => only.evidence.push(Evidence::Entry(entry)),
                _ => {}
            }
        }
    }

    fn evidence(&self, event: &Event, _: &HistoryRecords) -> Option<EvidenceReport> {
        event.entry().map(|_| EvidenceReport::of_kind("entry"))
    }
}

/// The fields that an entry holds. Its last write changed at least one of them, unless it has lost that one since.
pub fn declared_fields(entry: &Entry) -> Vec<Path> {
    let mut fields = entry.fields.leaves();
    fields.retain(|path| is_declarable(path) && !path.is_key_field());
    fields
}

/// The entries that stand for a write to anything but the status.
fn real_writers(object: &Object) -> impl Iterator<Item = &Entry> {
    let entries = object.entries.iter();
    entries.filter(|entry| !entry.owner.writes("status") && entry.owner.class() != Class::Placeholder)
}

/// Whether the entry's last write created the object. Others can have written in the same second.
pub fn is_creation(entry: &Entry, object: &Object) -> bool {
    let Some((time, created)) = entry.owner.time.zip(object.created()) else { return false };
    // The server stamps the entry first, so the object can be a second younger.
    let is_at_creation = (0..=1).contains(&(created.as_second() - time.as_second()));

    let is_only_deployer = entry.owner.deploys() && object.entries_where(Owner::deploys).len() == 1;
    let follows_creator = object.entries.iter().any(|other| other.owner.creates());
    let is_first = can_be_sole_creator(entry, object) || (is_only_deployer && !follows_creator);
    entry.owner.creates() || (is_at_creation && is_first)
}

/// Whether it is the only writer, and can have created the object. An edit can take the creator's last field.
pub fn can_be_sole_creator(entry: &Entry, object: &Object) -> bool {
    let mut writers = object.entries.iter().filter(|other| !other.owner.writes("status"));
    writers.all(|other| std::ptr::eq(other, entry)) && !cannot_create(&entry.owner)
}

fn last_write(entry: &Entry, time: EventTime) -> Event<'_> {
    Event { manager: Some(entry.owner.manager.clone()), ..Event::new(time, Evidence::Entry(entry)) }
}

/// Scaling by hand leaves an entry with no time. So does an apply that changed nothing, which is no event.
fn is_undated_edit(entry: &Entry, events: &[Event]) -> bool {
    let is_logged = events.iter().filter_map(Event::request).any(|write| is_under_name(write, entry));
    !is_logged && !entry.owner.applies() && entry.owner.class() != Class::Controller
}

fn is_under_name(write: &LoggedWrite, entry: &Entry) -> bool {
    write.subresource == entry.owner.subresource && can_be_under(write, &entry.owner.manager)
}

fn is_recorded_by(event: &Event, entry: &Entry, time: Timestamp, records: &HistoryRecords) -> bool {
    if let Some(write) = event.request() {
        return is_under_name(write, entry) && write.seconds().contains(&time.as_second());
    }

    if event.helm().is_some_and(|helm| helm.has_written == Some(false)) {
        return false;
    }

    // A Helm revision writes later than it starts, by as long as its hooks take.
    let is_part_of_revision = event.helm().is_some_and(|helm| is_time_of(helm.revision, time, records));
    event.manager.as_ref() == Some(&entry.owner.manager) && (wrote_at(entry, event.time) || is_part_of_revision)
}

fn wrote_at(entry: &Entry, time: EventTime) -> bool {
    entry.owner.time.is_some_and(|own| time.seconds_of_write().contains(&own.as_second()))
}

/// When a manager last changed a value, in any of its entries.
pub fn last_write_of(manager: &str, object: &Object) -> Option<Timestamp> {
    real_writers(object).filter(|entry| entry.owner.manager == manager).filter_map(|entry| entry.owner.time).max()
}

/// Sets the manager of each rollout whose values still stand and all belong to one entry. `rollouts` are oldest first,
/// and `states` has the template of each.
pub fn find_rollout_managers(rollouts: &mut [Event], states: &[Value], object: &Object) {
    let mut overwritten: Vec<Path> = Vec::new();

    for position in (0..rollouts.len()).rev() {
        let previous_time = position.checked_sub(1).map_or(EventTime::UNKNOWN, |previous| rollouts[previous].time);
        let next_time = rollouts.get(position + 1).map(|next| next.time);
        let rollout = &mut rollouts[position];
        if !rollout.is_one_step() || is_adopted_rollout(rollout, object) {
            break;
        }

        let standing = standing_paths(rollout, object, &overwritten);
        let is_in_doubt = |entry: &Entry| {
            may_be_revert(rollout, &states[..position], entry) && !is_only_write_of(entry, rollout.time, next_time)
        };
        let entry = entry_that_set(&standing, rollout, previous_time, object).filter(|entry| !is_in_doubt(entry));
        if let Some(entry) = entry {
            rollout.manager = Some(entry.owner.manager.clone());
            let latest = entry.owner.time.and(entry.owner.time.max(rollout.time.earliest()));
            rollout.time = rollout.time.within(None, latest);
        }
        overwritten.extend(rollout.changes().iter().map(|change| change.path.clone()));
    }
}

/// `fix --revert` puts earlier values back, and hands their fields to the deployer's entry. So that entry's holding
/// such values does not prove that the deployer wrote them.
fn may_be_revert(rollout: &Event, earlier_states: &[Value], holder: &Entry) -> bool {
    let had_value =
        |change: &Change| earlier_states.iter().any(|state| change.path.find(state) == change.after.as_ref());
    holder.owner.deploys() && !rollout.changes().is_empty() && rollout.changes().iter().all(had_value)
}

/// Whether the entry's last write fits the time of this rollout, and not that of the next.
fn is_only_write_of(entry: &Entry, time: EventTime, next_time: Option<EventTime>) -> bool {
    wrote_at(entry, time) && !next_time.is_some_and(|next_time| wrote_at(entry, next_time))
}

/// Whether it may be a rollout of an earlier workload of this name, which was deleted with `--cascade=orphan`.
fn is_adopted_rollout(event: &Event, object: &Object) -> bool {
    let times = event.time.earliest().zip(object.created()).filter(|_| event.rollout().is_some());
    times.is_some_and(|(earliest, created)| earliest.as_second() < created.as_second())
}

/// The fields that have had the rollout's value ever since.
fn standing_paths(rollout: &Event, object: &Object, overwritten: &[Path]) -> Vec<Path> {
    if rollout.object_change == Some(ChangeKind::Created) {
        // The selector is immutable, so it is still owned by whoever created the workload.
        return vec![Path::of(&["spec", "selector"])];
    }

    let standing = rollout.changes().iter().filter(|change| {
        let has_value = change.after.as_ref().zip(change.path.find(&object.body)).is_some_and(|(a, b)| same(a, b));
        has_value && !overwritten.iter().any(|path| touches(change, path))
    });
    standing.map(|change| change.path.clone()).collect()
}

fn entry_that_set<'o>(
    standing: &[Path],
    rollout: &Event,
    previous_time: EventTime,
    object: &'o Object,
) -> Option<&'o Entry> {
    let holds_all = |entry: &&Entry| !standing.is_empty() && standing.iter().all(|path| entry.fields.contains(path));
    // A transfer of ownership, as after `fix --revert`, gives fields to an entry and leaves it its old time.
    // An edit to a paused Deployment precedes its own rollout too, but not the one before.
    let is_too_old = |entry: &Entry| {
        entry.owner.time.is_some_and(|time| time.as_second() < *previous_time.seconds_of_write().start())
    };
    let holders: Vec<_> = real_writers(object).filter(holds_all).filter(|entry| !is_too_old(entry)).collect();

    // An update gains a field only by changing it, so holding all the changes is proof.
    let updaters: Vec<_> = holders.iter().filter(|entry| !entry.owner.applies()).collect();
    if let [only] = updaters[..]
        && standing.len() >= rollout.changes().len()
    {
        return Some(only);
    }

    // An apply also gains a field by repeating its value, and a change that no longer stands has no owner. In those
    // cases the entry must be the only one that wrote at the rollout's time. A lower bound on that time is the time of
    // the rollout before, so a write in that very second does not count.
    let time = rollout.time;
    let is_exact = time.exact().is_some();
    let wrote_then = |entry: &&Entry| wrote_at(entry, time) && (is_exact || entry.owner.time > time.earliest());
    let writers_then: Vec<_> = real_writers(object).filter(wrote_then).collect();

    let [only] = writers_then[..] else { return None };
    (holders.contains(&only) && (is_exact || !only.owner.applies())).then_some(only)
}
