//! Whether the last-applied annotation still says what its applier wants. Needs only metadata.

use serde_json::Value;

use crate::model::entry::{Entry, Operation, labels};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::manager::{Class, LAST_APPLIED_KEEPER};
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::path::Path;

pub enum Trust<'o> {
    /// With the other appliers that have written some fields since.
    Sound(Vec<&'o Entry>),
    /// Copied here from another object.
    Foreign,
    /// Overwritten by a command that is not an apply.
    Rewritten(Vec<&'o Entry>),
    /// Others have taken the object over, and do not keep the annotation current.
    Stale(Vec<&'o Entry>),
}

impl Trust<'_> {
    /// One sentence on what is wrong, if anything is.
    pub fn complaint(&self) -> Option<String> {
        let names = |entries: &[&Entry]| labels(entries.iter().map(|entry| &entry.owner));
        match self {
            Self::Sound(_) => None,
            Self::Foreign => Some("Last-applied describes another object; it was copied here.".into()),
            Self::Rewritten(by) => Some(format!("Last-applied was rewritten by {}, so it proves nothing.", names(by))),
            Self::Stale(by) => Some(format!("Last-applied is stale: {} has applied since.", names(by))),
        }
    }
}

pub fn writers(object: &Object) -> Vec<&Entry> {
    let annotation = Path::of(&LAST_APPLIED_PATH);
    object.entries.iter().filter(|entry| entry.fields.contains(&annotation)).collect()
}

pub fn trust<'o>(object: &'o Object, declared: &Value) -> Trust<'o> {
    let named = declared["metadata"]["name"].as_str().filter(|name| !name.is_empty());
    if declared["kind"] != object.id.kind.as_str() || named.is_some_and(|name| name != object.id.name) {
        return Trust::Foreign;
    }
    let writers = writers(object);
    // A creator writes the annotation on purpose, when given --save-config.
    let by_hand = |entry: &&Entry| entry.owner.role.class == Class::Manual && !entry.owner.creates();
    if !writers.is_empty() && writers.iter().all(by_hand) {
        return Trust::Rewritten(writers);
    }
    let keeps_it_current = |entry: &Entry| {
        entry.owner.is("kubectl", Operation::Apply)
            || (writers.is_empty() && entry.owner.role.tool == Some("kubectl"))
            || writers.iter().any(|writer| writer.owner.tool() == entry.owner.tool())
    };
    let own =
        || object.entries.iter().filter(|entry| keeps_it_current(entry) && entry.owner.manager != LAST_APPLIED_KEEPER);
    let written = own().filter_map(|entry| entry.owner.time).max();
    // An apply that changed no value has no time, so it cannot be shown to be older.
    let is_newer = |entry: &Entry| entry.owner.time.is_none() || entry.owner.time >= written;
    let since: Vec<_> =
        object.entries.iter().filter(|e| e.owner.deploys() && !keeps_it_current(e) && is_newer(e)).collect();
    if since.is_empty() {
        return Trust::Sound(since);
    }
    let lookup = Lookup::default();
    let declared_in = |set: &FieldSet| {
        set.filter(|path, node| {
            node.children().is_empty() && is_declarable(path) && lookup.find(declared, path).is_some()
        })
    };
    let still_own = FieldSet::union_of(own().map(|entry| &entry.fields));
    let total = declared_in(&FieldSet::union_of(object.entries.iter().map(|entry| &entry.fields))).leaf_count();
    // A second applier that holds a field or two is drift, not a new source of truth.
    let took_over = |entry: &&Entry| {
        let held = declared_in(&entry.fields);
        let took_some = entry.owner.role.class == Class::Deployer && !held.difference(&still_own).is_empty();
        took_some || (!held.is_empty() && held.leaf_count() * 2 >= total)
    };
    match since.iter().copied().filter(took_over).collect::<Vec<_>>() {
        successors if successors.is_empty() => Trust::Sound(since),
        successors => Trust::Stale(successors),
    }
}
