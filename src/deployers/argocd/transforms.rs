//! Decides whether an Application's own kustomize settings have yet to change a manifest. We do not run them, so nothing
//! can be predicted from such a file.

use serde_json::Value;

use crate::deployers::json::strings;
use crate::deployers::kustomize_edits::{has_image, may_patch, name_of_image};
use crate::model::object::Object;
use crate::model::value::{has_contents, items};

pub const BUILD_COMMAND: &str = "argocd app manifests";

/// kustomize gives these no prefix or suffix.
const KEEP_THEIR_NAMES: [&str; 3] = ["Namespace", "CustomResourceDefinition", "APIService"];

/// The settings in `kustomize`, a part of a source, that would change `manifest`. Patches and components may.
pub fn pending(kustomize: &Value, manifest: &Object) -> Vec<&'static str> {
    let (id, body) = (&manifest.id, &manifest.body);
    let text = |key: &str| kustomize[key].as_str().unwrap_or_default();
    let is_renamed = !KEEP_THEIR_NAMES.contains(&id.kind.as_str());

    let lacks = |setting: &str, map: &str| {
        let mut keys = kustomize[setting].as_object().into_iter().flat_map(|entries| entries.keys());
        keys.any(|key| body["metadata"][map].get(key).is_none())
    };
    let is_moved = !text("namespace").is_empty() && id.namespace.as_ref().is_some_and(|own| own != text("namespace"));

    let settings = [
        ("namePrefix", is_renamed && !id.name.starts_with(text("namePrefix"))),
        ("nameSuffix", is_renamed && !id.name.contains(text("nameSuffix"))),
        ("namespace", is_moved),
        ("images", strings(&kustomize["images"]).any(|entry| has_image_to_replace(body, entry))),
        ("replicas", items(&kustomize["replicas"]).any(|entry| has_other_count(manifest, entry))),
        ("commonLabels", lacks("commonLabels", "labels")),
        ("commonAnnotations", lacks("commonAnnotations", "annotations")),
        ("patches", items(&kustomize["patches"]).any(|patch| may_patch(patch, manifest))),
        ("components", has_contents(&kustomize["components"])),
    ];
    settings.into_iter().filter_map(|(name, is_pending)| is_pending.then_some(name)).collect()
}

/// An entry is `NAME:TAG` or `OLD=NEW:TAG`.
fn has_image_to_replace(value: &Value, entry: &str) -> bool {
    let (old, new) = entry.split_once('=').unwrap_or((entry, entry));
    let is_replaced = |image: &str| name_of_image(image) == name_of_image(old) && image != new;
    has_image(value, &is_replaced)
}

/// A count is a number or a text.
fn has_other_count(manifest: &Object, entry: &Value) -> bool {
    let count = entry["count"].as_i64().or_else(|| entry["count"].as_str()?.parse().ok());
    let is_scalable = matches!(manifest.id.kind.as_str(), "Deployment" | "StatefulSet" | "ReplicaSet");
    is_scalable && entry["name"] == *manifest.id.name && manifest.body["spec"]["replicas"].as_i64() != count
}
