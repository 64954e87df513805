//! With no manifest, tells the applier whose fields are the baseline from a second one that has written over it.

use jiff::Timestamp;

use crate::model::entry::{Class, Entry, Owner};
use crate::model::object::Object;
use crate::tools::{Catalogued, Resolution};

/// The entries of the object's applier and of those that deployed it before. Any other applier's fields are edits.
pub fn declaring<'o>(object: &'o Object, resolution: &Resolution) -> Vec<&'o Entry> {
    let mut entries = object.entries_where(|owner| owner.deploys() && !resolution.is_hand_apply(owner, object));
    let Some(main) = main_applier(&entries, resolution) else { return entries };

    let is_main = |owner: &Owner| {
        owner.is_same_tool(&main.owner)
            || resolution.deployer.iter().any(|one| one.wrote(owner) && one.wrote(&main.owner))
    };
    entries.retain(|entry| is_main(&entry.owner) || has_left(&entry.owner, resolution) || preceded(entry, main));
    entries
}

/// An apply of a whole manifest under another name looks the same whether it is a hotfix or a new pipeline. Unless a
/// deployment tool claims the object, the first applier counts until its fields are handed over.
fn main_applier<'o>(entries: &[&'o Entry], resolution: &Resolution) -> Option<&'o Entry> {
    let deployer = resolution.deployer.as_ref()?;
    let own = entries.iter().copied().filter(|entry| deployer.wrote(&entry.owner));
    let latest = own.max_by_key(|entry| written(entry))?;
    if deployer.tool().has_units || !latest.owner.applies() {
        return Some(latest);
    }

    let is_candidate = |entry: &&Entry| entry.owner.applies() && !has_left(&entry.owner, resolution);
    let candidates = entries.iter().copied().filter(is_candidate).filter(|entry| holds_much(entry, latest));

    // Within one second, the one that has lost a field came first.
    candidates.min_by_key(|entry| (written(entry), entry.fields.leaf_count())).or(Some(latest))
}

fn has_left(owner: &Owner, resolution: &Resolution) -> bool {
    resolution.claimants.iter().any(|claimant| claimant.has_let_go() && claimant.wrote(owner))
}

/// Whether `entry` is what an earlier deployer left. One that holds only a field or two has made a fix.
fn preceded(entry: &Entry, main: &Entry) -> bool {
    let is_whole_manifest = holds_much(entry, main);
    if written(entry) == written(main) {
        let has_overwritten = entry.owner.applies() && !main.fields.is_empty() && covers(entry, main);
        return is_whole_manifest && !has_overwritten;
    }
    written(entry) < written(main) && (is_whole_manifest || entry.owner.class() == Class::Deployer)
}

fn covers(entry: &Entry, other: &Entry) -> bool {
    other.fields.difference(&entry.fields).is_empty()
}

fn holds_much(entry: &Entry, other: &Entry) -> bool {
    entry.fields.leaf_count() * 2 >= other.fields.leaf_count()
}

/// An apply that changed no value has no time. It can only have come after whoever set those values.
fn written(entry: &Entry) -> Timestamp {
    entry.owner.time.unwrap_or(Timestamp::MAX)
}
