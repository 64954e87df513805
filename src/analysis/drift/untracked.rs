//! Additions to an object that has no managedFields, which only their values can tell from defaults.

use serde_json::Value;

use super::deviation::{Cause, Deviation};
use crate::analysis::additions::{Additions, Stance};
use crate::analysis::change::Verb;
use crate::analysis::completeness;
use crate::analysis::differences::{Difference, differences};
use crate::analysis::ownership::Ownership;
use crate::model::object::Object;
use crate::model::path::{Element, Path};

/// Kinds to which the server adds nothing but what [`completeness::is_servers_own`] names.
const PLAIN_KINDS: [&str; 3] = ["ConfigMap", "Namespace", "ServiceAccount"];
/// The server gives these labels and list items of its own.
const FILLED_KINDS: [&str; 3] = ["Pod", "Job", "Node"];

/// Which additions can be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Findable {
    All,
    /// List items, labels, annotations and data keys, since no default is one.
    NeverDefaults,
    None,
}

pub fn findable(object: &Object, declared: &Value) -> Findable {
    // An apply that sets nothing leaves no entry, so even a saved copy has none to show.
    let manifest = object.with_state(declared.clone(), Vec::new());
    if completeness::chosen(&manifest, &completeness::all_paths(&manifest)).is_empty() {
        return Findable::All;
    }

    // A saved copy may only have lost its entries, and with them the sign of what controllers added.
    if object.origin.is_some() || FILLED_KINDS.contains(&object.id.kind.as_str()) {
        Findable::None
    } else if PLAIN_KINDS.iter().any(|kind| object.id.is_core(kind)) {
        Findable::All
    } else {
        Findable::NeverDefaults
    }
}

pub fn additions(tree: &Ownership, declared: &Value, findable: Findable) -> Vec<Deviation> {
    let stance = match findable {
        Findable::All => Stance::Adds,
        Findable::NeverDefaults => Stance::Created,
        Findable::None => return Vec::new(),
    };

    let mut found = differences(&Additions::of_unowned(tree, stance), declared);
    found.retain(|one| one.difference == Difference::Undeclared && !is_clusters_own(tree.object, &one.path));

    let added = found.into_iter().map(|one| Deviation {
        live: one.live().cloned(),
        cause: Some(Cause::AuthorNotRecorded),
        ..Deviation::at(one.path, Verb::Added)
    });
    added.collect()
}

/// What the server and Kubernetes' controllers put on an object.
fn is_clusters_own(object: &Object, path: &Path) -> bool {
    const CONTROLLERS_KEYS: [&str; 5] = [
        "deployment.kubernetes.io/",
        "pv.kubernetes.io/",
        "volume.kubernetes.io/",
        "volume.beta.kubernetes.io/",
        "autoscaling.alpha.kubernetes.io/",
    ];
    let key = path.last().and_then(Element::name).unwrap_or_default();

    match (path.name_at(0), path.name_at(1)) {
        (Some("metadata"), Some("labels" | "annotations")) => CONTROLLERS_KEYS.iter().any(|own| key.starts_with(own)),
        (Some("metadata"), _) => true,
        _ => completeness::is_servers_own(&object.id, path),
    }
}
