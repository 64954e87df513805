//! An edit of managedFields, and what will follow from it.

mod repairer;
mod suggestions;

use std::sync::Arc;

use serde_json::{Value, json};

pub use self::repairer::Repairer;
pub use self::suggestions::{Motive, Suggestion, suggest};
use super::next_step::NextStep;
use crate::apply::entries;
use crate::apply::typed::{self, Level};
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::globs::Globs;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::selector::Selector;
use crate::tools::deployer::Method;

/// Which fields of which entries an action is about.
pub struct Choice {
    pub managers: Globs,
    pub operation: Option<Operation>,
    /// None means all.
    pub fields: Vec<Selector>,
}

pub enum Action {
    Transfer {
        from: Choice,
        to: String,
    },
    /// With `park`, the fields go to an entry of that name, which nobody will apply as.
    Release {
        from: Choice,
        park: Option<String>,
    },
    RewriteVersion {
        old: String,
        new: String,
    },
}

impl Action {
    /// The API version in which the object must also be read, beside those of its entries.
    pub fn needs_version(&self, id: &Identity) -> Option<String> {
        let Self::RewriteVersion { new, .. } = self else { return None };
        Some(full_version(id, new)).filter(|version| *version != id.api_version)
    }
}

/// `v1` is short for that version of the object's own group.
fn full_version(id: &Identity, version: &str) -> String {
    if version.contains('/') || id.group().is_empty() { version.into() } else { format!("{}/{version}", id.group()) }
}

pub struct Move {
    pub from: Arc<Owner>,
    /// `None` for a release.
    pub to: Option<Arc<Owner>>,
    pub paths: Vec<Path>,
}

#[derive(Clone)]
pub enum RepairWarning {
    /// This deployer prunes by its own record of the manifest, whoever owns a field.
    IgnoresOwnership(Arc<Owner>),
    /// No entry shows that a manager of this name applies the object.
    NewApplier(String),
    /// With the step that parks the field, where there is just one.
    Unprotected(Option<NextStep>),
    StopsTracking,
}

pub enum RepairRefusal {
    DamagedEntry,
    NoResourceVersion,
    NeverApplies(String),
    /// The heir deploys this object by a method that prunes by its own record.
    IgnoresOwnership {
        manager: String,
        method: Method,
    },
    VersionNotRead(String),
    PathsNotInVersion {
        api_version: String,
        paths: Vec<Path>,
    },
    /// A dry run changed these too.
    SideEffects(Vec<Path>),
    EntriesNotKept,
    /// The server's words.
    DryRunRefused(String),
}

#[derive(Default)]
pub struct Repair {
    pub entries: Vec<Entry>,
    pub moves: Vec<Move>,
    /// What the new owner's next apply deletes, or resets to a default, unless its manifest has it.
    pub deleted_next: Vec<Path>,
    pub reset_next: Vec<Path>,
    pub knows_manifest: bool,
    /// Fields that nobody will own.
    pub unowned: Vec<Path>,
    pub warnings: Vec<RepairWarning>,
}

impl Repair {
    /// Fails with 409 if the object has changed since it was read.
    pub fn patch(&self, object: &Object) -> Value {
        // An empty list is ignored on custom resources. One empty entry clears them on every kind.
        let entries =
            if self.entries.is_empty() { json!([{}]) } else { self.entries.iter().map(Entry::encode).collect() };
        json!([
            {"op": "replace", "path": "/metadata/managedFields", "value": entries},
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata("resourceVersion")},
        ])
    }

    /// Checks a dry run's result. The server answers 200 even when it has ignored the edit.
    pub fn verify(&self, before: &Object, after: &Object, ty: Type) -> Result<(), RepairRefusal> {
        let deltas = typed::compare(&before.body, &after.body, ty).into_iter();
        let mut changed: Vec<_> =
            deltas.filter(|delta| delta.level != Level::Container).map(|delta| delta.path).collect();
        if before.body["metadata"]["generation"] != after.body["metadata"]["generation"] {
            changed.push(Path::of(&["metadata", "generation"]));
        }
        if !changed.is_empty() {
            return Err(RepairRefusal::SideEffects(changed));
        }

        let is_kept = entries::agree(&self.entries, &after.entries) && after.damage.is_empty();
        if is_kept { Ok(()) } else { Err(RepairRefusal::EntriesNotKept) }
    }
}
