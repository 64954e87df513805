//! What a reader must know before trusting an object's table of owners.

use super::note::Note;
use super::ownership::{Node, Ownership};
use super::subject::{Subject, Version};
use crate::apply::stored::string_data;
use crate::model::entry::owners_of;
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Element;

/// The caveats that need only the object's metadata.
pub fn of_object(object: &Object) -> Vec<Note> {
    let mut notes = Vec::new();
    if object.is_untracked() {
        notes.push(if object.origin.is_some() { Note::NoManagedFields } else { Note::Untracked });
    }
    if object.metadata("deletionTimestamp").is_some() {
        notes.push(Note::Deleting);
    }
    notes
}

/// The caveats that also limit a comparison with a baseline.
pub fn of_copy(tree: &Ownership) -> Vec<Note> {
    let mut notes = of_object(tree.object);
    if !tree.object.damage.is_empty() {
        notes.push(Note::DamagedEntry);
    }

    // An applier can own what is not stored. An updater cannot.
    let is_lost = |node: &Node| node.is_absent() && node.owners.iter().any(|&index| !tree.owner(index).applies());
    if tree.object.origin.is_some() && tree.root.any(&is_lost) {
        notes.push(Note::IncompleteCopy);
    }
    notes
}

pub fn of_ownership(subject: &Subject, tree: &Ownership) -> Vec<Note> {
    let object = tree.object;
    let mut notes = of_copy(tree);

    if tree.root.any(&|node| node.duplicated) {
        let mut duplicated = Vec::new();
        tree.fields(|path, node| duplicated.extend(node.duplicated.then(|| path.clone())));
        notes.push(Note::DuplicateKeys(duplicated));
    }
    if tree.wants_schema && tree.root.any(&|node| node.is_field() && node.uncertain && node.value.is_some()) {
        notes.push(Note::NoSchema);
    }
    notes.extend(subject.versions.iter().map(|version| of_version(version, object)));

    let appliers = string_data::appliers(object);
    if !appliers.is_empty() {
        notes.push(Note::StringData(appliers));
    }
    if object.entries.iter().any(|entry| has_unknown_step(&entry.fields)) {
        notes.push(Note::UnknownStep);
    }
    notes
}

fn has_unknown_step(set: &FieldSet) -> bool {
    set.children().iter().any(|(step, below)| matches!(step, Element::Unknown(_)) || has_unknown_step(below))
}

fn of_version(version: &Version, object: &Object) -> Note {
    let api_version = version.api_version.clone();
    let writers = owners_of(object.entries_where(|owner| owner.api_version == api_version));
    match version.object {
        Some(_) => Note::OtherVersion { writers, api_version },
        None => Note::VersionNotRead { writers, api_version },
    }
}
