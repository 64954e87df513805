//! The validation rules that compare an object before and after an update. A table lists the immutable fields. Other
//! fields may change only in certain ways, as a claim may grow but not shrink, and each of those rules is a function.
//!
//! The functions mirror kubernetes/kubernetes v1.34, and each names its counterpart there.

use serde_json::Value;

use super::{ForbiddenDirection, Rule, ValidationError};
use crate::apply::{defaults, typed};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::quantity::Quantity;
use crate::model::schema::Type;
use crate::model::value::{is_zero, items, same};

/// Fields of one kind that cannot change, including everything below them.
struct ImmutableFields {
    group: &'static str,
    kind: &'static str,
    /// Field names with dots between them.
    fields: &'static [&'static str],
    when: ImmutableWhen,
}

/// When a field is immutable. The condition is tested on the object before the write.
enum ImmutableWhen {
    Always,
    /// The field may be set once.
    Set,
    /// The object says `immutable: true`.
    MarkedImmutable,
    /// Parts of a Job's template may change while it is suspended. Each release allows more.
    Running,
    /// An indexed Job may be resized.
    NotIndexed,
    /// All but the few fields that a Pod lets change.
    FixedInPod,
    /// Only a claim that is bound can be resized.
    Unbound,
    /// A CustomResourceDefinition whose kind is being served.
    Established,
}

const fn immutable(
    group: &'static str,
    kind: &'static str,
    when: ImmutableWhen,
    fields: &'static [&'static str],
) -> ImmutableFields {
    ImmutableFields { group, kind, fields, when }
}

const EXTENSIONS: &str = "apiextensions.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";

const IMMUTABLE_FIELDS: &[ImmutableFields] = {
    use ImmutableWhen::{Always, Established, FixedInPod, MarkedImmutable, NotIndexed, Running, Set, Unbound};
    &[
        immutable("", "ConfigMap", MarkedImmutable, &["binaryData", "data", "immutable"]),
        immutable("", "Node", Set, &["spec.podCIDR", "spec.providerID"]),
        immutable("", "PersistentVolume", Always, &["spec.hostPath", "spec.local", "spec.nfs", "spec.volumeMode"]),
        immutable("", "PersistentVolume", Always, &["spec.csi.driver", "spec.csi.fsType", "spec.csi.readOnly"]),
        immutable("", "PersistentVolume", Always, &["spec.csi.volumeAttributes", "spec.csi.volumeHandle"]),
        immutable("", "PersistentVolume", Always, &["spec.awsElasticBlockStore", "spec.azureDisk", "spec.azureFile"]),
        immutable("", "PersistentVolume", Always, &["spec.fc", "spec.gcePersistentDisk", "spec.iscsi"]),
        immutable("", "PersistentVolume", Set, &["spec.nodeAffinity"]),
        immutable("", "PersistentVolumeClaim", Always, &["spec.dataSource", "spec.resources.limits"]),
        immutable("", "PersistentVolumeClaim", Unbound, &["spec.resources.requests"]),
        immutable("", "PersistentVolumeClaim", Always, &["spec.accessModes", "spec.selector", "spec.volumeMode"]),
        immutable("", "PersistentVolumeClaim", Set, &["spec.storageClassName", "spec.volumeName"]),
        immutable("", "Pod", FixedInPod, &["spec"]),
        immutable("", "ResourceQuota", Always, &["spec.scopes"]),
        immutable("", "Secret", Always, &["type"]),
        immutable("", "Secret", MarkedImmutable, &["data", "immutable", "stringData"]),
        immutable("", "Service", Set, &["spec.clusterIP"]),
        immutable(EXTENSIONS, "CustomResourceDefinition", Established, &["spec.names.kind", "spec.scope"]),
        immutable("apps", "DaemonSet", Always, &["spec.selector"]),
        immutable("apps", "Deployment", Always, &["spec.selector"]),
        immutable("apps", "ReplicaSet", Always, &["spec.selector"]),
        immutable("apps", "StatefulSet", Always, &["spec.podManagementPolicy", "spec.selector"]),
        immutable("apps", "StatefulSet", Always, &["spec.serviceName", "spec.volumeClaimTemplates"]),
        immutable("batch", "Job", Always, &["spec.completionMode", "spec.selector"]),
        immutable("batch", "Job", Always, &["spec.backoffLimitPerIndex", "spec.managedBy"]),
        immutable("batch", "Job", Always, &["spec.podFailurePolicy", "spec.successPolicy"]),
        immutable("batch", "Job", NotIndexed, &["spec.completions"]),
        immutable("batch", "Job", Running, &["spec.template"]),
        immutable("discovery.k8s.io", "EndpointSlice", Always, &["addressType"]),
        immutable("networking.k8s.io", "IngressClass", Always, &["spec.controller"]),
        immutable("node.k8s.io", "RuntimeClass", Always, &["handler"]),
        immutable(RBAC, "ClusterRoleBinding", Always, &["roleRef"]),
        immutable(RBAC, "RoleBinding", Always, &["roleRef"]),
        immutable("scheduling.k8s.io", "PriorityClass", Always, &["preemptionPolicy", "value"]),
        immutable("storage.k8s.io", "CSIDriver", Always, &["spec.attachRequired", "spec.volumeLifecycleModes"]),
        immutable("storage.k8s.io", "StorageClass", Always, &["parameters", "provisioner"]),
        immutable("storage.k8s.io", "StorageClass", Always, &["reclaimPolicy", "volumeBindingMode"]),
        immutable("storage.k8s.io", "VolumeAttributesClass", Always, &["driverName", "parameters"]),
    ]
};

/// Whether the server refuses every change of the value at `path`.
pub fn is_immutable(object: &Object, path: &Path) -> bool {
    rules_for(object).any(|rule| rule.applies_to(object, path))
}

/// The immutable fields in which `after` differs from `before`. An added or removed part counts once.
pub fn immutable_changes(before: &Object, after: &Object, ty: Type) -> Vec<ValidationError> {
    let mut fields = rules_for(before).flat_map(|rule| rule.fields);
    let is_untouched = fields.all(|field| same(value_at(&before.body, field), value_at(&after.body, field)));
    let gives_up_address = after.id.is_core("Service") && after.body["spec"]["type"] == "ExternalName";
    if is_untouched || gives_up_address {
        return Vec::new();
    }

    let mut errors: Vec<ValidationError> = Vec::new();
    for delta in typed::compare(&comparable(before, ty), &comparable(after, ty), ty) {
        let is_covered = errors.last().is_some_and(|error| delta.change.path.starts_with(&error.path));
        if !is_covered && is_immutable(before, &delta.change.path) {
            errors.push(ValidationError { path: delta.change.path, rule: Rule::Immutable });
        }
    }

    errors
}

fn rules_for(object: &Object) -> impl Iterator<Item = &'static ImmutableFields> {
    IMMUTABLE_FIELDS.iter().filter(|rule| rule.kind == object.id.kind && rule.group == object.id.group())
}

impl ImmutableFields {
    fn applies_to(&self, object: &Object, path: &Path) -> bool {
        let Some(field) = self.fields.iter().find(|field| is_at_or_below(path, field)) else { return false };
        let spec = &object.body["spec"];

        match self.when {
            ImmutableWhen::Always => true,
            ImmutableWhen::Set => !is_zero(value_at(&object.body, field)),
            ImmutableWhen::MarkedImmutable => object.body["immutable"] == true,
            ImmutableWhen::Running => spec["suspend"] != true || is_fixed_while_suspended(path),
            ImmutableWhen::NotIndexed => spec["completionMode"] != "Indexed",
            ImmutableWhen::FixedInPod => !may_change_in_pod(spec, path),
            ImmutableWhen::Unbound => matches!(object.body["status"]["phase"].as_str(), Some("Pending" | "Lost")),
            ImmutableWhen::Established => {
                let mut conditions = object.body["status"]["conditions"].as_array().into_iter().flatten();
                conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
            }
        }
    }
}

/// A suspended Job may change where its Pods run and with what resources, but never what they run.
fn is_fixed_while_suspended(path: &Path) -> bool {
    match path.name_at(3) {
        Some("containers" | "initContainers") => path.name_at(5) != Some("resources"),
        Some("restartPolicy" | "securityContext" | "serviceAccountName" | "volumes") => true,
        _ => false,
    }
}

fn may_change_in_pod(spec: &Value, path: &Path) -> bool {
    match path.name_at(1) {
        None | Some("activeDeadlineSeconds" | "schedulingGates" | "tolerations") => true,
        Some("containers" | "initContainers") => path.name_at(3) == Some("image"),
        Some("affinity" | "nodeSelector") => spec["schedulingGates"].is_array(),
        Some("terminationGracePeriodSeconds") => spec["terminationGracePeriodSeconds"].as_i64() < Some(0),
        Some(_) => false,
    }
}

fn is_at_or_below(path: &[Element], field: &str) -> bool {
    let mut steps = path.iter();
    field.split('.').all(|name| steps.next().and_then(Element::name) == Some(name))
}

fn value_at<'v>(object: &'v Value, field: &str) -> &'v Value {
    field.split('.').fold(object, |value, name| &value[name])
}

/// The body in canonical form. Fields that are newer than our tables are left out,
/// since they may have defaults that we do not know.
fn comparable(object: &Object, ty: Type) -> Value {
    let mut body = object.body.clone();
    drop_unknown_fields(&mut body, Type::built_in(&object.id.api_version, &object.id.kind));
    defaults::normalise(&mut body, ty);
    body
}

fn drop_unknown_fields(value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !ty.rejects_field(name));
            fields.iter_mut().for_each(|(name, field)| drop_unknown_fields(field, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_unknown_fields(item, ty.item())),
        _ => {}
    }
}

/// The changes that are refused although the field is not immutable.
pub fn forbidden_transitions(before: &Object, after: &Object) -> Vec<ValidationError> {
    let update = Update { before: &before.body, after: &after.body };

    let mut errors = match (before.id.group(), before.id.kind.as_str()) {
        ("", "PersistentVolumeClaim") => Vec::from_iter(update.shrunk_claim()),
        ("", "Pod") => update.pod(),
        ("", "Service") => update.service(),
        ("batch", "Job") => Vec::from_iter(update.resized_indexed_job()),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => Vec::from_iter(update.dropped_stored_version()),
        _ => Vec::new(),
    };
    errors.extend(update.late_finalizer());
    errors
}

/// An object's body before and after a write.
struct Update<'a> {
    before: &'a Value,
    after: &'a Value,
}

impl Update<'_> {
    /// The field before and after. An absent one is null.
    fn values(&self, field: &[&str]) -> [&Value; 2] {
        [self.before, self.after].map(|object| field.iter().fold(object, |value, name| &value[name]))
    }

    /// `ValidatePersistentVolumeClaimUpdate`. An expansion that has not happened yet may be taken back in part.
    fn shrunk_claim(&self) -> Option<ValidationError> {
        let field = ["spec", "resources", "requests", "storage"];
        let [old, new] = self.values(&field).map(Quantity::of);
        let capacity = Quantity::of(&self.before["status"]["capacity"]["storage"])?;

        let shrinks = old?.exceeds(new?) && !new?.exceeds(capacity);
        shrinks.then(|| error(&field, Rule::OneWay(ForbiddenDirection::Decrease)))
    }

    /// `ValidatePodUpdate`.
    fn pod(&self) -> Vec<ValidationError> {
        let mut errors = Vec::new();

        let deadline = ["spec", "activeDeadlineSeconds"];
        match self.values(&deadline).map(Value::as_i64) {
            [Some(_), None] => errors.push(error(&deadline, Rule::OneWay(ForbiddenDirection::Removal))),
            [Some(old), Some(new)] if new > old => {
                errors.push(error(&deadline, Rule::OneWay(ForbiddenDirection::Increase)))
            }
            _ => {}
        }

        let tolerations = ["spec", "tolerations"];
        let [old, new] = self.values(&tolerations);
        let is_kept = |old: &Value| is_default_toleration(old) || items(new).any(|new| is_same_toleration(old, new));
        if !items(old).all(is_kept) {
            errors.push(error(&tolerations, Rule::OneWay(ForbiddenDirection::Removal)));
        }

        errors.extend(self.addition_to(&["spec", "schedulingGates"]));
        errors
    }

    /// `validateLoadBalancerClassField`, `validateUpgradeDowngradeIPFamilies` and the registry's
    /// `txnUpdateNodePorts`. A Service that changes its type gives these fields up.
    fn service(&self) -> Vec<ValidationError> {
        let stays = |field: &str, value: &str| self.values(&["spec", field]).iter().all(|side| **side == value);
        let mut fixed = Vec::new();

        if stays("type", "LoadBalancer") {
            let [old, new] = self.values(&["spec", "loadBalancerClass"]);
            fixed.extend((old != new).then_some("loadBalancerClass"));

            let [old, new] = self.values(&["spec", "healthCheckNodePort"]);
            let is_moved = stays("externalTrafficPolicy", "Local") && old.is_number() && old != new;
            fixed.extend(is_moved.then_some("healthCheckNodePort"));
        }

        let [old, new] = self.values(&["spec", "ipFamilies"]).map(|families| families[0].as_str());
        let has_address = self.before["spec"]["clusterIP"].as_str().is_some_and(|address| address != "None");
        fixed.extend((has_address && old.is_some() && new.is_some() && old != new).then_some("ipFamilies"));

        fixed.into_iter().map(|field| error(&["spec", field], Rule::Immutable)).collect()
    }

    /// `validateCompletions`: an indexed Job is resized only together with its parallelism.
    fn resized_indexed_job(&self) -> Option<ValidationError> {
        let (completions, parallelism) = (["spec", "completions"], ["spec", "parallelism"]);
        let ([old, new], [_, workers]) = (self.values(&completions), self.values(&parallelism));

        let is_refused = self.before["spec"]["completionMode"] == "Indexed" && old != new && new != workers;
        is_refused
            .then(|| error(&["spec"], Rule::RuledOut { field: Path::of(&completions), by: Path::of(&parallelism) }))
    }

    /// `ValidateCustomResourceDefinitionStoredVersions`.
    fn dropped_stored_version(&self) -> Option<ValidationError> {
        let is_defined =
            |stored: &Value| items(&self.after["spec"]["versions"]).any(|version| version["name"] == *stored);
        let drops_one = !items(&self.before["status"]["storedVersions"]).all(is_defined);
        drops_one.then(|| error(&["spec", "versions"], Rule::OneWay(ForbiddenDirection::Removal)))
    }

    /// `ValidateNoNewFinalizers`, for an object that is being deleted.
    fn late_finalizer(&self) -> Option<ValidationError> {
        self.before["metadata"]["deletionTimestamp"].as_str()?;
        self.addition_to(&["metadata", "finalizers"])
    }

    fn addition_to(&self, list: &[&str]) -> Option<ValidationError> {
        let [old, new] = self.values(list);
        let has_new_item = items(new).any(|item| !items(old).any(|known| known == item));
        has_new_item.then(|| error(list, Rule::OneWay(ForbiddenDirection::Addition)))
    }
}

fn error(field: &[&str], rule: Rule) -> ValidationError {
    ValidationError { path: Path::of(field), rule }
}

/// Only `tolerationSeconds` may differ.
fn is_same_toleration(old: &Value, new: &Value) -> bool {
    ["key", "operator", "value", "effect"].iter().all(|field| old[field] == new[field])
}

/// The DefaultTolerationSeconds admission plugin adds these to every write that lacks them.
fn is_default_toleration(toleration: &Value) -> bool {
    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].iter().any(|key| toleration["key"] == *key)
}
