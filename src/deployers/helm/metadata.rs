//! What the names, labels and annotations of an object say about Helm. Nothing here reads a record.

use serde_json::Value;

use crate::deployers::hook::{Hook, annotation_items, has_any};
use crate::deployers::managers::KnownManager;
use crate::deployers::release::ReleaseName;
use crate::model::entry::Class;
use crate::model::object::{Identity, Object};

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(super) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub const HOOK: &str = "helm.sh/hook";
const HOOK_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
pub const INSTALL_EVENTS: [&str; 2] = ["pre-install", "post-install"];
pub const UPGRADE_EVENTS: [&str; 2] = ["pre-upgrade", "post-upgrade"];

const RECORD_PREFIX: &str = "sh.helm.release.";

/// The release that a live object's annotations name.
pub(super) fn release_of(object: &Object) -> Option<ReleaseName> {
    let release = annotated_release(object)?;

    // Controllers copy the annotations to what they make, as from a Deployment to its ReplicaSets.
    let only_controllers_wrote = object.entries.iter().all(|entry| entry.owner.class() == Class::Controller);
    let is_copy = !object.entries.is_empty() && only_controllers_wrote;
    (!is_copy).then_some(release)
}

pub fn annotated_release(object: &Object) -> Option<ReleaseName> {
    let [namespace, name] = [RELEASE_NAMESPACE, RELEASE_NAME].map(|key| object.annotation(key));
    Some(ReleaseName { namespace: namespace?.into(), name: name?.into() })
}

/// Whether an object has the three marks by which Helm takes it into this release. See `checkOwnership` in helm/helm
/// v4.2.4, pkg/action/validate.go.
pub(super) fn has_marks_of(object: &Object, release: &ReleaseName) -> bool {
    object.label(MANAGED_BY) == Some("Helm") && annotated_release(object).as_ref() == Some(release)
}

/// Whether a live object is a CRD with no sign of a release. If Helm wrote that, it came from a chart's `crds/` folder.
pub(super) fn is_unmarked_crd(object: &Object) -> bool {
    let has_marks = [RELEASE_NAME, RELEASE_NAMESPACE].iter().any(|key| object.annotation(key).is_some());
    object.id.kind == "CustomResourceDefinition" && !has_marks
}

/// The release that a chart's usual labels name.
pub fn release_named_by(manifest: &Object) -> Option<ReleaseName> {
    Some(ReleaseName { namespace: manifest.id.namespace.clone()?, name: release_label(&manifest.body)?.into() })
}

pub fn release_label(body: &Value) -> Option<&str> {
    let labels = &body["metadata"]["labels"];
    labels["app.kubernetes.io/instance"].as_str().or(labels["release"].as_str())
}

/// Whether a manifest has the comment, the labels or the annotations that charts give what they render.
pub(super) fn is_rendered(manifest: &Object) -> bool {
    let names_helm = [MANAGED_BY, "heritage"].iter().any(|key| manifest.label(key) == Some("Helm"));
    let names_chart = manifest.chart_file.is_some() || manifest.label("helm.sh/chart").is_some();
    names_helm || names_chart || hook(&manifest.body).is_some()
}

pub fn is_hook(body: &Value) -> bool {
    body["metadata"]["annotations"][HOOK].is_string()
}

/// Follows `manifestFile.sort` and `execHook` in helm/helm v3.21.
pub(super) fn hook(manifest: &Value) -> Option<Hook> {
    let events: Vec<_> = annotation_items(manifest, HOOK)?.iter().map(|event| event.to_lowercase()).collect();
    let policies = annotation_items(manifest, HOOK_DELETE_POLICY);
    let runs = |names: [&str; 2]| names.iter().filter(|name| has_any(&events, &[name])).count();

    Some(Hook {
        runs_on_install: runs(INSTALL_EVENTS),
        runs_on_upgrade: runs(UPGRADE_EVENTS),
        cleans_up: policies.as_ref().is_some_and(|policies| has_any(policies, &["hook-succeeded"])),
        replaces: policies.is_none_or(|policies| has_any(&policies, &["before-hook-creation"])),
        is_applied: false,
        events,
    })
}

/// Whether Helm leaves the object in place when its release drops it.
pub fn outlives_release(body: &Value) -> bool {
    body["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

/// Whether Helm wrote this object as its own record of a release, and not from a manifest.
pub fn is_release_record(object: &Object) -> bool {
    let is_record_kind = object.id.is_core("Secret") || object.id.is_core("ConfigMap");
    is_record_kind && object.id.name.starts_with(RECORD_PREFIX)
}

/// The same where only a name is known, as in an audit log.
pub fn is_record_name(name: &str) -> bool {
    name.strip_prefix(RECORD_PREFIX).is_some_and(|rest| rest.starts_with("v1."))
}

/// Whether Helm keeps a release in this ConfigMap. It then holds the Secrets of the release's manifest.
pub fn stores_release(id: &Identity, body: &Value) -> bool {
    id.is_core("ConfigMap") && (body["metadata"]["labels"]["owner"] == "helm" || id.name.starts_with(RECORD_PREFIX))
}
