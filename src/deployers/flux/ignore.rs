//! Flux's ignore rules: a Kustomization's `spec.ignore`, and a HelmRelease's `spec.driftDetection.ignore`.
//! Each rule has a target, which selects objects, and JSON pointers to ignore in them.

use regex::Regex;
use serde_json::Value;

use crate::deployers::json::{items, strings};
use crate::model::edit::copy_at_pointer;
use crate::model::labels::LabelSelector;
use crate::model::object::{Object, split_api_version};

/// The manifest, with the live value of each field that `rules` ignore.
pub fn with_ignored_values(manifest: &Value, live: &Object, rules: &Value) -> Value {
    let mut manifest = manifest.clone();
    for rule in items(rules).filter(|rule| is_target(&rule["target"], live)) {
        strings(&rule["paths"]).for_each(|pointer| copy_at_pointer(&mut manifest, &live.body, pointer));
    }
    manifest
}

/// The empty pointer stands for the whole object.
pub fn is_ignored_whole(live: &Object, rules: &Value) -> bool {
    items(rules).any(|rule| is_target(&rule["target"], live) && strings(&rule["paths"]).any(str::is_empty))
}

/// A key that the target does not have matches every object.
fn is_target(target: &Value, object: &Object) -> bool {
    let id = &object.id;
    let (group, version) = split_api_version(&id.api_version);
    let namespace = id.namespace.as_deref().unwrap_or_default();
    let names =
        [("group", group), ("version", version), ("kind", &id.kind), ("name", &id.name), ("namespace", namespace)];
    let selectors = [("labelSelector", "labels"), ("annotationSelector", "annotations")];

    names.iter().all(|(key, name)| matches_whole(&target[key], name))
        && selectors.iter().all(|(key, map)| selects(&target[key], &object.body["metadata"][map]))
}

fn matches_whole(pattern: &Value, name: &str) -> bool {
    let Some(pattern) = pattern.as_str().filter(|pattern| !pattern.is_empty()) else { return true };
    Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(name))
}

fn selects(selector: &Value, map: &Value) -> bool {
    LabelSelector::parse(selector.as_str().unwrap_or_default()).is_ok_and(|selector| selector.matches(map))
}

#[test]
fn a_target_matches_by_whole_patterns_and_by_selectors() {
    use serde_json::json;

    let metadata = json!({"name": "web", "namespace": "shop", "labels": {"tier": "front"}});
    let object =
        Object::new(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}), None).unwrap();

    for target in [json!(null), json!({"kind": "(Deployment|Job)", "name": "w.*"}), json!({"labelSelector": "tier"})] {
        assert!(is_target(&target, &object), "{target}");
    }
    for target in [json!({"kind": "Deploy"}), json!({"group": "batch"}), json!({"annotationSelector": "tier"})] {
        assert!(!is_target(&target, &object), "{target}");
    }
}
