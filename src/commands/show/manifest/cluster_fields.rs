//! Finds the fields of a live object that nobody wrote in a manifest and that are no defaults: status, what
//! controllers and deployment tools added, and what the server allocated or admitted for this one object.
//!
//! Follows kubernetes/kubernetes v1.34.3: `generateSelector` in pkg/registry/batch/job, and the admission plugins
//! serviceaccount, limitranger, priority and defaulttolerationseconds.

use serde_json::{Value, json};

use crate::apply::{defaults, typed};
use crate::deployers::{Detection, KnownManager};
use crate::model::entry::{Class, Owner};
use crate::model::field_set::FieldSet;
use crate::model::object::{Object, is_declarable};
use crate::model::ownership::{Node, Ownership, select};
use crate::model::path::{Element, Path};

/// What Kubernetes' controllers and admission plugins note on an object. An object with no managedFields, or one that
/// a controller made, does not show that they wrote these.
const CONTROLLER_ANNOTATIONS: [&str; 10] = [
    "deployment.kubernetes.io/",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "batch.kubernetes.io/job-tracking",
    "kubernetes.io/limit-ranger",
    "kubernetes.io/service-account.uid",
];
const JOB_LABELS: [&str; 2] = ["controller-uid", "job-name"];
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const TOLERATED_BY_DEFAULT: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// Tells which fields of one object came from the cluster.
pub(super) struct ClusterFields<'t, 'a> {
    tree: &'t Ownership<'a>,
    written: &'t FieldSet,
    tracking: FieldSet,
    /// A person or a deployer made the object, so a controller's fields are additions and not its substance.
    has_author: bool,
}

impl<'t, 'a> ClusterFields<'t, 'a> {
    pub fn new(tree: &'t Ownership<'a>, detection: &Detection, written: &'t FieldSet) -> Self {
        let object = tree.object;
        let authors = object.entries_where(|owner| owner.deploys() || owner.creates());
        let tracking = tracking_fields(detection, tree);
        Self { tree, written, tracking, has_author: !authors.is_empty() && object.controller_reference().is_none() }
    }

    pub fn contains(&self, path: &Path, node: &Node) -> bool {
        if is_never_written(path, node, self.tree) || self.is_allocated(path, node) || self.is_aggregated(path) {
            return true;
        }
        if !self.written.at(path).is_empty() {
            return false;
        }

        self.is_from_controller(path, node)
            || self.tracking.contains(path)
            || is_set_for_kind(self.tree.object, path, node)
    }

    /// The server allocates after it has recorded the owners, so an address that someone chose has an owner. It keeps
    /// an allocation that an apply leaves out.
    fn is_allocated(&self, path: &Path, node: &Node) -> bool {
        let object = self.tree.object;
        let is_headless = path.is(&["spec", "clusterIP"]) && object.body["spec"]["clusterIP"] == "None";
        let is_chosen = if object.entries.is_empty() { self.written.contains(path) } else { !node.owners.is_empty() };

        defaults::is_assigned_by_cluster(&object.id, path) && !is_headless && !is_chosen
    }

    /// A controller overwrites these rules, even where a manifest has `rules: []`.
    fn is_aggregated(&self, path: &Path) -> bool {
        let object = self.tree.object;
        object.id.kind == "ClusterRole"
            && object.body["aggregationRule"].is_object()
            && path.name_at(0) == Some("rules")
    }

    fn is_from_controller(&self, path: &Path, node: &Node) -> bool {
        let mut owners = node.owners.iter().map(|&index| self.tree.owner(index));
        // An autoscaler's replicas stay, or the copy would start with one.
        let is_controller = |owner: &Owner| owner.class() == Class::Controller && !owner.writes("scale");

        match (path.name_at(0), path.name_at(1), path.name_at(2)) {
            // In a copy, the garbage collector would find no such owner, and delete it.
            (Some("metadata"), Some("ownerReferences"), _) => true,
            (Some("metadata"), Some("finalizers"), _) => !owners.any(is_author),
            (Some("metadata"), Some("annotations"), Some(key)) if is_controller_annotation(key) => true,
            _ => self.has_author && !node.owners.is_empty() && owners.all(is_controller),
        }
    }
}

/// The labels and annotations that deployment tools add to every manifest, to know their objects by.
pub(super) fn tracking_fields(detection: &Detection, tree: &Ownership) -> FieldSet {
    let added = detection.claimants.iter().fold(json!({"metadata": {}}), |manifest, tool| tool.request(manifest));
    typed::field_set(&added, tree.ty)
}

/// Whether the field belongs in no manifest, whoever owns it. Only a custom resource with no status subresource can
/// have a status that its author wrote.
pub(super) fn is_never_written(path: &Path, node: &Node, tree: &Ownership) -> bool {
    if path.is_status() {
        return tree.ty.is_native() || !node.owners.iter().any(|&index| is_author(tree.owner(index)));
    }
    let is_deletion = matches!(path.name_at(1), Some("deletionTimestamp" | "deletionGracePeriodSeconds"));
    !is_declarable(path) || (path.name_at(0) == Some("metadata") && is_deletion)
}

fn is_author(owner: &Owner) -> bool {
    matches!(owner.class(), Class::Deployer | Class::Manual) && owner.subresource.is_none()
}

fn is_controller_annotation(key: &str) -> bool {
    CONTROLLER_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix))
}

fn is_set_for_kind(object: &Object, path: &Path, node: &Node) -> bool {
    match (object.id.group(), object.id.kind.as_str()) {
        ("batch", "Job") => is_generated_for_job(object, path),
        ("", "Pod") => node.owners.is_empty() && is_admitted_to_pod(object, path, node),
        ("", "PersistentVolumeClaim") => path.is(&["spec", "volumeName"]) && is_bound_by_controller(object),
        ("", "PersistentVolume") => path.name_at(1) == Some("claimRef") && is_bound_by_controller(object),
        // Before 1.24 a controller lists a token in every ServiceAccount.
        ("", "ServiceAccount") => item_name(path.get(1)).is_some_and(|name| is_token_of(object, name)),
        _ => false,
    }
}

fn is_bound_by_controller(object: &Object) -> bool {
    object.annotation("pv.kubernetes.io/bound-by-controller").is_some()
}

fn is_token_of(account: &Object, secret: &str) -> bool {
    secret.strip_prefix(&account.id.name).is_some_and(|rest| rest.starts_with("-token-"))
}

/// A Job's selector and labels hold its uid, and the server refuses them in another Job. A Job with no labels of its
/// own gets those of its template.
fn is_generated_for_job(job: &Object, path: &Path) -> bool {
    let spec = &job.body["spec"];
    let is_generated_key = |key: &str| JOB_LABELS.contains(&key.trim_start_matches("batch.kubernetes.io/"));
    let is_generated_label = match &path[..] {
        [.., map, key] => map.name() == Some("labels") && key.name().is_some_and(is_generated_key),
        _ => false,
    };
    let is_generated = spec["manualSelector"] != true && (is_generated_label || path.name_at(1) == Some("selector"));

    let is_own_label = path.starts_with(&Path::of(&["metadata", "labels"]));
    is_generated || (is_own_label && job.body["metadata"]["labels"] == spec["template"]["metadata"]["labels"])
}

/// For a field that nobody owns.
fn is_admitted_to_pod(pod: &Object, path: &Path, node: &Node) -> bool {
    let spec = &pod.body["spec"];
    let is_token = |name: Option<&str>| name.is_some_and(|name| name.starts_with(TOKEN_VOLUME_PREFIX));

    match path.name_at(1).filter(|_| path.name_at(0) == Some("spec")) {
        Some("nodeName" | "priority" | "preemptionPolicy" | "overhead" | "ephemeralContainers") => true,
        Some("serviceAccount" | "serviceAccountName") => spec["serviceAccountName"] == "default",
        Some("imagePullSecrets") => !pod.entries.is_empty(),
        Some(_) if path.name_at(3) == Some("resources") => !pod.entries.is_empty(),
        Some("tolerations") => {
            let mut tolerations = node.value.as_deref().and_then(Value::as_array).into_iter().flatten();
            tolerations.all(|toleration| TOLERATED_BY_DEFAULT.iter().any(|key| toleration["key"] == *key))
        }
        Some("volumes") => is_token(item_name(path.get(2))),
        Some(_) if path.name_at(3) == Some("volumeMounts") && path.len() > 4 => {
            is_token(Path(path[..5].to_vec()).find(&pod.body).and_then(|mount| mount["name"].as_str()))
        }
        _ => false,
    }
}

fn item_name(element: Option<&Element>) -> Option<&str> {
    element.and_then(select::item_name)
}
