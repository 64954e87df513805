//! Which Application an object says that it belongs to: by an annotation, or in older installations by a label.
//! Follows util/argo/resource_tracking.go.

use serde_json::Value;

use super::{is_argo, is_definition};
use crate::deployers::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use crate::deployers::release::ReleaseId;
use crate::model::object::Object;
use crate::model::path::Path;

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
pub const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

pub const USUAL_NAMESPACE: &str = "argocd";

/// Where the Argo CD that syncs an Application is installed. An older one does not say, and is taken to be beside it.
pub fn controller_namespace(application: &Value) -> &str {
    let reported = application["status"]["controllerNamespace"].as_str();
    let is_reconciled = application["status"].is_object();
    reported.or(application["metadata"]["namespace"].as_str().filter(|_| is_reconciled)).unwrap_or(USUAL_NAMESPACE)
}

pub fn application_of(object: &Object) -> Option<ReleaseId> {
    named_by_annotation(object).or_else(|| named_by_label(object))
}

/// The label or the annotations by which Argo CD tracks this object, and which it adds to every manifest of it.
pub fn tracking_metadata(object: &Object) -> AddedMetadata {
    let mut added = AddedMetadata::default();
    if named_by_annotation(object).is_some() {
        added.copy(ANNOTATIONS, TRACKING_ID, object);
        added.copy(ANNOTATIONS, INSTALLATION_ID, object);
    } else if named_by_label(object).is_some() {
        added.copy(LABELS, TRACKING_LABEL, object);
    }
    added
}

/// What a sync gives an object that does not name its Application yet, or any more. A CRD gets nothing. `body` is that
/// of the Application, or null.
pub fn new_tracking_metadata(object: &Object, application: &ReleaseId, body: &Value) -> AddedMetadata {
    let mut added = AddedMetadata::default();
    if is_definition(&object.id) {
        return added;
    }

    let name = &application.name;
    let home = application.namespace.as_deref().filter(|home| *home != controller_namespace(body));
    let owner = home.map_or(name.clone(), |home| format!("{home}_{name}"));
    let (id, destination) = (&object.id, body["spec"]["destination"]["namespace"].as_str());
    let namespace = id.namespace.as_deref().or(destination).unwrap_or_default();

    added.add(ANNOTATIONS, TRACKING_ID, &format!("{owner}:{}/{}:{namespace}/{}", id.group(), id.kind, id.name));
    added
}

/// The id is `APP:GROUP/KIND:NAMESPACE/NAME`. One that describes another object is a copy, which Argo CD disregards.
pub fn named_by_annotation(object: &Object) -> Option<ReleaseId> {
    let (application, rest) = object.annotation(TRACKING_ID)?.split_once(':')?;
    let (group_and_kind, namespace_and_name) = rest.split_once(':')?;
    let (namespace, name) = namespace_and_name.split_once('/')?;

    let id = &object.id;
    let is_same_kind = group_and_kind.split_once('/') == Some((id.group(), &id.kind));
    let is_same_name = name == id.name && id.namespace.as_ref().is_none_or(|own| own == namespace);
    (is_same_kind && is_same_name).then(|| application_id(application))
}

/// Charts set the same label, so it counts only if Argo CD owns it.
fn named_by_label(object: &Object) -> Option<ReleaseId> {
    let application = object.label(TRACKING_LABEL)?;
    let owners = object.owners_of(&Path::of(&["metadata", LABELS, TRACKING_LABEL]));
    owners.iter().any(|owner| is_argo(owner)).then(|| application_id(application))
}

/// An Application outside Argo CD's own namespace goes by `NAMESPACE_NAME`.
fn application_id(application: &str) -> ReleaseId {
    let (namespace, name) = match application.split_once('_') {
        Some((namespace, name)) => (Some(namespace.into()), name),
        None => (None, application),
    };
    ReleaseId { kind: "Application", namespace, name: name.into(), api_version: Some("argoproj.io/v1alpha1") }
}

#[test]
fn a_tracking_id_counts_only_on_the_object_that_it_describes() {
    let table = [
        ("shop:apps/Deployment:prod/web", Some("Application shop")),
        ("team_shop:apps/Deployment:prod/web", Some("Application team/shop")),
        ("shop:apps/Deployment:test/web", None),
        ("shop:apps/StatefulSet:prod/web", None),
        ("shop", None),
    ];
    for (tracking_id, expected) in table {
        let metadata =
            serde_json::json!({"name": "web", "namespace": "prod", "annotations": {TRACKING_ID: tracking_id}});
        let body = serde_json::json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata});
        let found = application_of(&Object::new(body, None).unwrap());
        assert_eq!(found.map(|id| id.to_string()).as_deref(), expected, "{tracking_id}");
    }
}
