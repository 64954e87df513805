//! Decides whether a Kustomization or a HelmRelease changes a manifest before it applies it. We do not run kustomize, so
//! nothing can be predicted from a file that has yet to go through those changes.

use serde_json::Value;

use crate::deployers::kustomize_edits::{has_image, may_patch};
use crate::model::object::Object;
use crate::model::value::{has_contents, items};

/// The settings of a Kustomization by which any manifest may differ from what `kustomize build` prints.
const OF_ANY_MANIFEST: [&str; 6] = ["patches", "images", "postBuild", "components", "namePrefix", "nameSuffix"];

/// The kinds in which kustomize's `namespace` changes more than `metadata.namespace`.
const NAMES_NAMESPACES: [&str; 7] = [
    "Namespace",
    "RoleBinding",
    "ClusterRoleBinding",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "CustomResourceDefinition",
    "APIService",
];

/// The settings in a Kustomization's `spec` that may change `manifest`.
pub fn of_kustomization(spec: &Value, manifest: &Value) -> Vec<&'static str> {
    let is_used = |name: &&str| has_contents(&spec[name]) || spec[name].is_string();
    let mut settings: Vec<_> = OF_ANY_MANIFEST.into_iter().filter(is_used).collect();

    if let Some(target) = spec["targetNamespace"].as_str() {
        let is_moved = manifest["metadata"]["namespace"].as_str().is_some_and(|namespace| namespace != target);
        if is_moved || NAMES_NAMESPACES.iter().any(|kind| manifest["kind"] == *kind) {
            settings.push("targetNamespace");
        }
    }
    settings
}

/// Whether one of the `postRenderers` in a HelmRelease's `spec` may change `manifest`.
pub fn is_post_rendered(spec: &Value, manifest: &Value) -> bool {
    let targets_it = |patch| Object::new(manifest.clone(), None).map_or(true, |object| may_patch(patch, &object));
    let mut renderers = items(&spec["postRenderers"]).map(|renderer| &renderer["kustomize"]);
    renderers.any(|kustomize| {
        items(&kustomize["patches"]).any(targets_it)
            || items(&kustomize["images"]).any(|image| has_image_named(manifest, &image["name"]))
    })
}

fn has_image_named(value: &Value, name: &Value) -> bool {
    name.as_str().is_some_and(|name| has_image(value, &|image| image.starts_with(name)))
}
