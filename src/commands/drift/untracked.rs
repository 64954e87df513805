//! Finds additions to an object that has no managedFields.
//!
//! With no owners to go by, only a field's path and value can tell an addition from a default.

use serde_json::Value;

use super::additions::{AdditionFinder, OwnerRole};
use super::changes::DriftChange;
use super::differences::{DifferenceKind, differences};
use crate::model::change::Change;
use crate::model::object::Object;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::report::ownership_notes;

/// The server adds nothing to these but what [`ownership_notes::is_set_by_server`] names.
const KINDS_WITHOUT_DEFAULTS: [&str; 3] = ["ConfigMap", "Namespace", "ServiceAccount"];
/// The server adds labels and list items of its own to these.
const KINDS_FILLED_BY_SERVER: [&str; 3] = ["Pod", "Job", "Node"];
/// Kubernetes' controllers write the labels and annotations that start with these.
const CONTROLLER_KEY_PREFIXES: [&str; 5] = [
    "deployment.kubernetes.io/",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/",
    "autoscaling.alpha.kubernetes.io/",
];

/// Which additions can be detected without managedFields.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DetectableAdditions {
    All,
    /// List items, labels, annotations and data keys, which are never defaults.
    ItemsAndKeys,
    None,
}

pub(super) fn detectable(object: &Object, declared: &Value) -> DetectableAdditions {
    // An apply that sets nothing leaves no entry, so none is missing, even from a saved copy.
    let manifest = object.with_state(declared.clone(), Vec::new());
    if ownership_notes::user_set_paths(&manifest, &ownership_notes::all_paths(&manifest)).is_empty() {
        return DetectableAdditions::All;
    }

    // A saved copy may have been stripped of the entries that show what controllers added.
    let is_saved_copy = object.origin.is_some();
    if is_saved_copy || KINDS_FILLED_BY_SERVER.contains(&object.id.kind.as_str()) {
        DetectableAdditions::None
    } else if KINDS_WITHOUT_DEFAULTS.iter().any(|kind| object.id.is_core(kind)) {
        DetectableAdditions::All
    } else {
        DetectableAdditions::ItemsAndKeys
    }
}

pub(super) fn additions(tree: &Ownership, declared: &Value, detectable: DetectableAdditions) -> Vec<DriftChange> {
    let role = match detectable {
        DetectableAdditions::All => OwnerRole::Editor,
        DetectableAdditions::ItemsAndKeys => OwnerRole::Creator,
        DetectableAdditions::None => return Vec::new(),
    };

    let mut changes = Vec::new();
    for difference in differences(&AdditionFinder::for_untracked(tree, role), declared) {
        if difference.kind == DifferenceKind::Undeclared && !is_set_by_cluster(tree.object, &difference.path) {
            let live = difference.live().cloned();
            changes.push(DriftChange::with_unknown_author(Change::between(difference.path, None, live)));
        }
    }
    changes
}

/// Whether the server or one of Kubernetes' controllers writes this field.
fn is_set_by_cluster(object: &Object, path: &Path) -> bool {
    match (path.name_at(0), path.name_at(1)) {
        (Some("metadata"), Some("labels" | "annotations")) => {
            let key = path.last().and_then(Element::name).unwrap_or_default();
            CONTROLLER_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        }
        (Some("metadata"), _) => true,
        _ => ownership_notes::is_set_by_server(&object.id, path),
    }
}
