//! The edits that a Kustomization, a HelmRelease or an Application makes with kustomize, over what its source says:
//! which objects a patch targets, and which fields a patch or an image entry sets.

use regex::Regex;
use serde_json::Value;

use super::source::{Override, OverrideFinder};
use crate::model::labels::LabelSelector;
use crate::model::object::{Object, split_api_version};
use crate::model::path::{Element, Path};
use crate::model::value::items;
use crate::store::files::yaml::{self, YamlAnchors};

/// For a list of images in `field`. `names` are what the images are called once it has been applied.
pub fn images(field: String, names: Vec<String>) -> OverrideFinder {
    Box::new(move |path, value| {
        let is_image = path.last().and_then(Element::name) == Some("image");
        let is_listed = value.as_str().is_some_and(|image| names.iter().any(|name| name == name_of_image(image)));
        Vec::from_iter((is_image && is_listed).then(|| Override { field: field.clone(), key: None, is_guess: false }))
    })
}

/// For a list of `{name, newName}` in `field`, as in a kustomization file.
pub fn listed_images(field: String, list: &Value) -> OverrideFinder {
    let names = items(list).filter_map(|image| image["newName"].as_str().or(image["name"].as_str()));
    images(field, names.map(String::from).collect())
}

/// An image without its tag or digest.
pub fn name_of_image(image: &str) -> &str {
    let name = image.split('@').next().unwrap_or_default();
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name)
}

/// For a list of patches in `field`. We do not apply them, so one that has a field's value in its place is a guess.
pub fn patches(field: String, list: &Value, object: &Object) -> OverrideFinder {
    let targeting = items(list).enumerate().filter(|(_, patch)| may_patch(patch, object));
    let parsed: Vec<_> = targeting.filter_map(|(index, patch)| Some((index, content_of(patch)?))).collect();
    let body = object.body.clone();

    Box::new(move |path, value| {
        let last = parsed.iter().rfind(|(_, patch)| match patch {
            Value::Array(operations) => operations.iter().any(|operation| sets(operation, path, &body)),
            partial => path.find(partial) == Some(value) && !names_object(path) && !path.is_key_field(),
        });
        Vec::from_iter(last.map(|(index, _)| Override {
            field: format!("{field}[{index}]"),
            key: None,
            is_guess: true,
        }))
    })
}

fn content_of(patch: &Value) -> Option<Value> {
    yaml::parse(patch["patch"].as_str()?, 1, 0, &mut YamlAnchors::default()).ok()
}

/// A strategic patch has these only to say what it is for.
fn names_object(path: &Path) -> bool {
    path.is(&["metadata", "name"]) || path.is(&["metadata", "namespace"]) || path.len() == 1
}

/// Whether an operation of a JSON patch put the field at `path` of `body` there, alone or inside a larger value.
fn sets(operation: &Value, path: &Path, body: &Value) -> bool {
    let pointer = operation["path"].as_str().unwrap_or_default();
    let written = match pointer.strip_suffix("/-") {
        Some(list) => body.pointer(list).and_then(|list| list.as_array()?.last()),
        None => body.pointer(pointer),
    };
    let Some(written) = written else { return false };

    let is_written =
        |length: &usize| Path(path[..*length].to_vec()).find(body).is_some_and(|at| std::ptr::eq(at, written));
    let Some(length) = (1..=path.len()).find(is_written) else { return false };
    let inside = Path(path[length..].to_vec()).find(&operation["value"]);
    inside.is_some() && inside == path.find(body)
}

/// A patch with no target names its object in its own text.
pub fn may_patch(patch: &Value, object: &Object) -> bool {
    match patch.get("target") {
        // A target is matched before kustomize sets the namespace, and Helm leaves that out of most manifests.
        Some(Value::Object(target)) => {
            let others = target.iter().filter(|(key, _)| *key != "namespace");
            is_target(&others.map(|(key, value)| (key, value.clone())).collect(), object)
        }
        _ => content_of(patch).is_none_or(|partial| {
            let name = partial["metadata"]["name"].as_str().unwrap_or_default();
            partial["kind"] == object.id.kind && object.id.name.contains(name)
        }),
    }
}

/// A key that the target does not have matches every object.
pub fn is_target(target: &Value, object: &Object) -> bool {
    let id = &object.id;
    let (group, version) = split_api_version(&id.api_version);
    let namespace = id.namespace.as_deref().unwrap_or_default();
    let names =
        [("group", group), ("version", version), ("kind", &id.kind), ("name", &id.name), ("namespace", namespace)];
    let selectors = [("labelSelector", "labels"), ("annotationSelector", "annotations")];

    names.iter().all(|(key, name)| matches_whole(&target[key], name))
        && selectors.iter().all(|(key, map)| selects(&target[key], &object.body["metadata"][map]))
}

/// Whether an `image` at any depth passes the test.
pub fn has_image(value: &Value, is_wanted: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::Object(fields) => {
            value["image"].as_str().is_some_and(is_wanted) || fields.values().any(|field| has_image(field, is_wanted))
        }
        Value::Array(list) => list.iter().any(|item| has_image(item, is_wanted)),
        _ => false,
    }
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
