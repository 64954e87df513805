//! Finds the notes on how far an object's managedFields can be trusted: they may be missing or damaged, or be in
//! another API version. Also tells the fields that someone set from those that the server sets by itself.

use super::note::Note;
use crate::apply::defaults::string_data;
use crate::apply::server_side::is_writable;
use crate::apply::typed;
use crate::model::entry::owners_of;
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object, is_declarable, may_be_owned_but_absent};
use crate::model::ownership::{Node, ObjectInVersion, Ownership, TypedObject};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_zero;

/// The notes that need only the object's metadata.
pub fn of_object(object: &Object) -> Vec<Note> {
    let mut notes = Vec::new();
    if object.is_untracked() && !is_bare_namespace(object) {
        notes.push(if object.origin.is_some() { Note::NoManagedFields } else { Note::Untracked });
    }
    if object.metadata("deletionTimestamp").is_some() {
        notes.push(Note::Deleting);
    }
    notes
}

/// Whether this is a Namespace on which nobody set a field. It has no managedFields even after a server-side apply.
fn is_bare_namespace(object: &Object) -> bool {
    object.id.is_core("Namespace") && user_set_paths(object, &all_paths(object)).is_empty()
}

pub fn all_paths(object: &Object) -> FieldSet {
    typed::all_paths(&object.body, Type::built_in(&object.id.api_version, &object.id.kind))
}

/// The leaves of `fields` that the server does not set by itself.
pub fn user_set_paths(object: &Object, fields: &FieldSet) -> Vec<Path> {
    let lookup = PathIndex::default();
    let mut paths = fields.leaves();
    paths.retain(|path| is_writable(path) && !is_set_by_server(&object.id, path));
    paths.retain(|path| lookup.find(&object.body, path).is_some_and(|value| !is_zero(value)));
    paths
}

pub fn is_set_by_server(id: &Identity, path: &Path) -> bool {
    let is_namespace_mark = path.is(&["spec", "finalizers"]) || !is_declarable(path);
    // Before 1.24 the server lists a token in every ServiceAccount.
    let is_token = path.name_at(0) == Some("secrets");
    (id.is_core("Namespace") && is_namespace_mark) || (id.is_core("ServiceAccount") && is_token)
}

/// The notes that also limit a comparison with a baseline.
pub fn for_comparison(tree: &Ownership) -> Vec<Note> {
    let mut notes = of_object(tree.object);
    if !tree.object.decode_errors.is_empty() {
        notes.push(Note::DamagedEntry);
    }

    if is_incomplete_copy(tree) {
        notes.push(Note::IncompleteCopy);
    }
    notes
}

pub fn is_incomplete_copy(tree: &Ownership) -> bool {
    tree.object.origin.is_some() && lacks_updated_fields(tree)
}

/// Whether a field of an Update entry is absent. An applier can own a field that is not stored, but an updater cannot.
fn lacks_updated_fields(tree: &Ownership) -> bool {
    let is_lost = |node: &Node| node.is_absent() && node.owners.iter().any(|&index| !tree.owner(index).applies());
    if !tree.root.any(&is_lost) {
        return false;
    }

    let mut lacks_any = false;
    tree.fields(|path, node| lacks_any |= is_lost(node) && !may_be_owned_but_absent(&tree.object.id, path));
    lacks_any
}

/// All the notes, for a table of owners.
pub fn of_ownership(typed_object: &TypedObject, tree: &Ownership) -> Vec<Note> {
    let object = tree.object;
    let mut notes = for_comparison(tree);

    if tree.root.any(&|node| node.duplicated) {
        let mut duplicated = Vec::new();
        tree.fields(|path, node| duplicated.extend(node.duplicated.then(|| path.clone())));
        notes.push(Note::DuplicateKeys(duplicated));
    }
    if tree.wants_schema && tree.root.any(&|node| node.is_field() && node.uncertain && node.value.is_some()) {
        notes.push(Note::NoSchema);
    }
    notes.extend(typed_object.versions.iter().map(|version| of_version(version, object)));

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

fn of_version(version: &ObjectInVersion, object: &Object) -> Note {
    let api_version = version.api_version.clone();
    let writers = owners_of(object.entries_where(|owner| owner.api_version == api_version));
    match version.object {
        Some(_) => Note::OtherVersion { writers, api_version },
        None => Note::VersionNotRead { writers, api_version },
    }
}
