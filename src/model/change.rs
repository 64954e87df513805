//! A change of one field: its path, the kind of change, and the value before and after.
//!
//! A type that has more to say about a change, such as who made it, holds a [`Change`] and adds its own fields.

use serde::Serialize;
use serde_json::Value;
use strum::IntoStaticStr;

use crate::model::path::Path;

/// What happened to one field between two states of an object. The empty path stands for the whole object.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: Path,
    pub kind: ChangeKind,
    /// `None` if the field was absent, or if its earlier value is not known.
    pub before: Option<Value>,
    /// `None` if the field is absent afterwards.
    pub after: Option<Value>,
}

impl Change {
    /// A change that carries no values.
    pub fn new(path: Path, kind: ChangeKind) -> Self {
        Self { path, kind, before: None, after: None }
    }

    /// An addition, a removal or a new value, depending on which side is absent.
    pub fn between(path: Path, before: Option<Value>, after: Option<Value>) -> Self {
        let kind = match (&before, &after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        Self { path, kind, before, after }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Changed,
    Added,
    Removed,
    /// Written by hand. With no manifest to compare with, it may be a change or an addition.
    Edited,
    /// The items of a list changed places.
    Reordered,
    /// The value is the same, and its owners differ.
    Ownership,
    /// The whole object was created.
    Created,
    /// The whole object was deleted.
    Deleted,
    /// The whole object's deletion was asked for, and waits for a finalizer or a grace period.
    MarkedForDeletion,
}
