//! Flux's ignore rules: a Kustomization's `spec.ignore`, and a HelmRelease's `spec.driftDetection.ignore`.
//! Each rule has a target, which selects objects, and JSON pointers to ignore in them.

use serde_json::Value;

use crate::deployers::json::strings;
use crate::deployers::kustomize_edits::is_target;
use crate::model::edit::copy_at_pointer;
use crate::model::object::Object;
use crate::model::value::items;

/// The JSON pointers that `rules` ignore in `live`.
pub fn ignored_pointers<'r>(live: &Object, rules: &'r Value) -> Vec<&'r str> {
    let matching = items(rules).filter(|rule| is_target(&rule["target"], live));
    matching.flat_map(|rule| strings(&rule["paths"])).collect()
}

/// The manifest, with the live value of each field that `rules` ignore.
pub fn with_ignored_values(manifest: &Value, live: &Object, rules: &Value) -> Value {
    let mut manifest = manifest.clone();
    for pointer in ignored_pointers(live, rules) {
        copy_at_pointer(&mut manifest, &live.body, pointer);
    }
    manifest
}

/// The empty pointer stands for the whole object.
pub fn is_ignored_whole(live: &Object, rules: &Value) -> bool {
    ignored_pointers(live, rules).contains(&"")
}
