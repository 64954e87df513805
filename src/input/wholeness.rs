//! YAML that was cut short or mistyped is often still valid, so this looks for what a whole object would have.

use super::faults::MAYBE_CUT;
use crate::model::entry::Operation;
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, Object, outlives_its_value};
use crate::model::problem::Problem;
use crate::model::{nesting, schema};

pub fn checked(object: Object, ends_mid_line: bool) -> Result<Object, Problem> {
    check_kind(&object.id)?;
    nesting::check_last_applied(&object)?;

    if object.id.name.is_empty() && object.body.get("spec").is_none() {
        return Err(Problem::new("the object has no metadata.name").hint(MAYBE_CUT));
    }
    if ends_mid_line && lacks_updated_fields(&object) {
        return Err(Problem::new("the text ends in mid-line, before fields that managedFields lists").hint(MAYBE_CUT));
    }
    Ok(object)
}

/// A misspelled kind would otherwise pass for a custom one, and lose its schema without a word.
fn check_kind(id: &Identity) -> Result<(), Problem> {
    let hint = match schema::built_in_spelling(&id.api_version, &id.kind) {
        Some(spelling) if spelling != id.kind => format!("write {spelling}"),
        _ if is_spelled_like_a_kind(&id.kind) => return Ok(()),
        _ => "a kind has only ASCII letters, digits and dashes".into(),
    };
    Err(Problem::new(format!("\"{}\" is not a kind", id.kind)).hint(hint))
}

fn is_spelled_like_a_kind(kind: &str) -> bool {
    kind.starts_with(|c: char| c.is_ascii_alphabetic()) && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// An update's entry lists only fields that were stored, unlike an apply's.
fn lacks_updated_fields(object: &Object) -> bool {
    let updates = object.entries.iter().filter(|entry| entry.owner.operation == Operation::Update);
    let in_this_version = updates.filter(|entry| entry.owner.api_version == object.id.api_version);

    let lookup = Lookup::default();
    let mut paths = in_this_version.flat_map(|entry| entry.fields.leaves());
    paths.any(|path| lookup.find(&object.body, &path).is_none() && !outlives_its_value(&object.id, &path))
}
