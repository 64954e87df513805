//! What happened to one field between two states of an object.
use crate::model::path::Path;
use serde_json::Value;
use strum::IntoStaticStr;

/// What became of a field, or at the empty path of the object.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeKind {
    Changed,
    Added,
    Removed,
    /// Written by hand, where the declared value is unknown.
    Edited,
    Reordered,
    /// Only its owners differ.
    Ownership,
    Created,
    Deleted,
}

impl ChangeKind {
    pub fn between(before: Option<&Value>, after: Option<&Value>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }
}

/// One field's value before and after. `None` stands for absent.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: Path,
    pub verb: ChangeKind,
    /// Also `None` for a changed or removed field whose earlier value is not known.
    pub before: Option<Value>,
    pub after: Option<Value>,
}
