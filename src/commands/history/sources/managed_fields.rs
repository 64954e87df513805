//! What today's entries say about the past: who set the values that still stand, and when each manager last wrote.

use jiff::Timestamp;

use super::helm::is_soon_after;
use crate::audit::can_be_under;
use crate::audit::write::LoggedWrite;
use crate::commands::history::event::{Event, Moment};
use crate::deployers::KnownManager;
use crate::model::change::ChangeKind;
use crate::model::entry::{Class, Entry};
use crate::model::object::{Object, is_declarable};
use crate::model::path::Path;
use crate::model::value::same;

/// Names the manager of each rollout whose changes still stand and are all one entry's.
pub fn credit_managers(rollouts: &mut [Event], object: &Object) {
    let mut overwritten: Vec<Path> = Vec::new();

    for rollout in rollouts.iter_mut().rev().take_while(|rollout| rollout.is_one_step()) {
        let standing = standing_paths(rollout, object, &overwritten);
        let is_all_standing = standing.len() >= rollout.changes().len();

        if let Some(entry) = setter(&standing, is_all_standing, rollout.moment, object) {
            rollout.manager = Some(entry.owner.manager.clone());
            rollout.moment = rollout.moment.within(None, entry.owner.time);
        }
        overwritten.extend(rollout.changes().iter().map(|change| change.path.clone()));
    }
}

fn standing_paths(rollout: &Event, object: &Object, overwritten: &[Path]) -> Vec<Path> {
    if rollout.fate == Some(ChangeKind::Created) {
        // It cannot be changed, so it stays with whoever created the workload.
        return vec![Path::of(&["spec", "selector"])];
    }

    let standing = rollout.changes().iter().filter(|change| {
        let has_value = change.after.as_ref().zip(change.path.find(&object.body)).is_some_and(|(a, b)| same(a, b));
        has_value && !overwritten.iter().any(|path| change.touches(path))
    });
    standing.map(|change| change.path.clone()).collect()
}

/// An update gains a field only by changing it. An apply also gains it by repeating its value, so it counts only if it
/// was the one write of that moment. The same holds where some of the changes have left no owner.
fn setter<'o>(paths: &[Path], is_every_change: bool, moment: Moment, object: &'o Object) -> Option<&'o Entry> {
    let holds_all = |entry: &&Entry| !paths.is_empty() && paths.iter().all(|path| entry.fields.contains(path));
    let holders: Vec<_> = writers(object).filter(holds_all).collect();

    let updaters: Vec<_> = holders.iter().filter(|entry| !entry.owner.applies()).collect();
    if let ([only], true) = (&updaters[..], is_every_change) {
        return Some(only);
    }

    // The lower bound of a bounded moment is the time of the rollout before it.
    let is_exact = moment.exact().is_some();
    let is_then = |entry: &&Entry| wrote_at(entry, moment) && (is_exact || entry.owner.time > moment.earliest());
    let then: Vec<_> = writers(object).filter(is_then).collect();

    let [only] = then[..] else { return None };
    (holders.contains(&only) && (is_exact || !only.owner.applies())).then_some(only)
}

fn writers(object: &Object) -> impl Iterator<Item = &Entry> {
    let entries = object.entries.iter();
    entries.filter(|entry| !entry.owner.writes("status") && entry.owner.class() != Class::Placeholder)
}

/// When a manager last changed a value, in any of its entries.
pub fn last_write_of(manager: &str, object: &Object) -> Option<Timestamp> {
    writers(object).filter(|entry| entry.owner.manager == manager).filter_map(|entry| entry.owner.time).max()
}

fn wrote_at(entry: &Entry, moment: Moment) -> bool {
    entry.owner.time.is_some_and(|time| moment.seconds_of_cause().contains(&time.as_second()))
}

/// Marks the event that each entry's time records, or adds one for it.
pub fn add_last_writes<'a>(events: &mut Vec<Event<'a>>, object: &'a Object) {
    for entry in writers(object).filter(|entry| !declared_fields(entry).is_empty()) {
        let Some(time) = entry.owner.time else {
            events.extend(undated_write(entry, events));
            continue;
        };
        let mut recorded: Vec<_> = events.iter_mut().filter(|event| is_recorded_by(event, entry, time)).collect();

        match &mut recorded[..] {
            [] => events.push(Event { moment: Moment::At(time), ..last_write(entry) }),
            [only] => only.entry = Some(entry),
            _ => {}
        }
    }
}

fn last_write(entry: &Entry) -> Event<'_> {
    Event { entry: Some(entry), manager: Some(entry.owner.manager.clone()), ..Event::default() }
}

/// Scaling by hand leaves no time. An apply with none has changed nothing.
fn undated_write<'a>(entry: &'a Entry, events: &[Event]) -> Option<Event<'a>> {
    let is_logged = events.iter().filter_map(|event| event.request).any(|write| is_under_name(write, entry));
    let is_edit = !entry.owner.applies() && entry.owner.class() != Class::Controller;
    (is_edit && !is_logged).then(|| last_write(entry))
}

fn is_under_name(write: &LoggedWrite, entry: &Entry) -> bool {
    write.subresource == entry.owner.subresource && can_be_under(write, &entry.owner.manager)
}

fn is_recorded_by(event: &Event, entry: &Entry, time: Timestamp) -> bool {
    let owner = &entry.owner;
    if let Some(write) = event.request {
        return is_under_name(write, entry) && write.seconds().contains(&time.as_second());
    }

    // A release's writes follow its start by as long as its hooks take.
    let follows_release = event.release.is_some_and(|mark| is_soon_after(mark.revision, time));
    event.manager.as_ref() == Some(&owner.manager) && (wrote_at(entry, event.moment) || follows_release)
}

/// The fields of which an entry's last write changed at least one, unless it has lost that one since.
pub fn declared_fields(entry: &Entry) -> Vec<Path> {
    let mut fields = entry.fields.leaves();
    fields.retain(|path| is_declarable(path) && !path.is_key_field());
    fields
}
