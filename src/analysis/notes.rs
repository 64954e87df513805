//! What a reader must know before trusting an object's table of owners.

use super::ownership::Ownership;
use super::subject::Subject;
use crate::model::entry::{Operation, labels};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::problem::{Note, abridged};

/// Why an object has no entries, if it has none.
pub fn untracked(object: &Object) -> Option<Note> {
    if !object.entries.is_empty() || !object.damage.is_empty() {
        return None;
    }
    Some(match object.origin {
        Some(_) => Note::new(
            "no-managed-fields",
            "This copy has no managedFields, so no owner is known. kubectl leaves them out unless it is given \
             --show-managed-fields.",
        ),
        None => Note::new(
            "untracked",
            "This object is not tracked: it has no managedFields, and the server records no writer until its \
             first server-side apply.",
        ),
    })
}

pub fn deleting(object: &Object) -> Option<Note> {
    let message = "This object is being deleted. It goes as soon as its last finalizer is removed, by an apply too.";
    object.metadata("deletionTimestamp").map(|_| Note::new("deleting", message))
}

/// The caveats that also limit a comparison with a baseline.
pub fn on_completeness(tree: &Ownership) -> Vec<Note> {
    let object = tree.object;
    let mut notes: Vec<Note> = untracked(object).into_iter().collect();
    notes.extend(deleting(object));
    if !object.damage.is_empty() {
        notes.push(Note::new("damaged-entry", "An entry is damaged, so fields may have owners that are not shown."));
    }
    let is_update = |&index: &u32| tree.owner(index).operation == Operation::Update;
    if object.origin.is_some() && tree.root.any(&|node| node.is_absent() && node.owners.iter().any(is_update)) {
        let message = "This copy lacks fields that its managedFields list. It may have been cut short or edited.";
        notes.push(Note::new("incomplete-copy", message));
    }
    notes
}

pub fn on_ownership(subject: &Subject, tree: &Ownership) -> Vec<Note> {
    let mut notes = on_completeness(tree);
    let mut duplicated = Vec::new();
    let mut lacks_schema = false;
    if tree.root.any(&|node| node.duplicated || node.uncertain) {
        tree.fields(|path, node| {
            duplicated.extend(node.duplicated.then(|| path.clone()));
            lacks_schema |= node.uncertain && node.value.is_some() && tree.wants_schema;
        });
    }
    if !duplicated.is_empty() {
        let message = format!("Items that share a key are owned together: {}.", abridged(&duplicated, 3));
        notes.push(Note::new("duplicate-keys", message));
    }
    if lacks_schema {
        let message = "No schema at hand says whether some maps and lists are owned whole or only as empty \
                       containers, so they are marked uncertain.";
        notes.push(Note::new("no-schema", message));
    }
    notes.extend(on_versions(subject, tree));
    let appliers = tree.node(&Path::of(&["stringData"])).filter(|_| tree.object.id.is_core("Secret"));
    if let Some(node) = appliers {
        let message = format!(
            "{} applied stringData, which is stored as data: stringData.KEY stands for data.KEY, and the next \
             apply overwrites that key with no conflict.",
            labels(&tree.owners(&node.owners_within()))
        );
        notes.push(Note::new("string-data", message));
    }
    if tree.object.entries.iter().any(|entry| has_unknown_step(&entry.fields)) {
        notes.push(Note::new("unknown-step", "An entry has steps of an unknown kind. Like the server, we skip them."));
    }
    notes
}

fn has_unknown_step(set: &crate::model::field_set::FieldSet) -> bool {
    set.children().iter().any(|(step, below)| matches!(step, Element::Unknown(_)) || has_unknown_step(below))
}

fn on_versions<'a>(subject: &'a Subject, tree: &'a Ownership) -> impl Iterator<Item = Note> + 'a {
    subject.versions.iter().map(|version| {
        let entries = tree.object.entries.iter().filter(|entry| entry.owner.api_version == version.api_version);
        let (writers, theirs) = (labels(entries.map(|entry| &entry.owner)), &version.api_version);
        let ours = &tree.object.id.api_version;
        match version.object {
            Some(_) => Note::new(
                "other-version",
                format!("{writers} wrote as {theirs}, not {ours}. Its paths were looked up in that version."),
            ),
            None => Note::new(
                "version-not-read",
                format!(
                    "{writers} wrote as {theirs}, and the object could only be read as {ours}. Fields that the \
                     two may name differently are marked uncertain."
                ),
            ),
        }
    })
}
