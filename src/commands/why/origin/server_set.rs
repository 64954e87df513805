//! Recognises the values that the API server, its built-in admission plugins and the scheduler put into an object.
//!
//! Follows `Admit` in kubernetes/kubernetes v1.34.3, plugin/pkg/admission: serviceaccount, runtimeclass,
//! defaulttolerationseconds and extendedresourcetoleration.

use serde_json::Value;

use super::reads;
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{self, LiveField};
use crate::audit::write::MutatingWebhook;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::model::workload::CONTAINER_LISTS;
use crate::run::context::ObjectContext;

const LIMIT_RANGER: &str = "kubernetes.io/limit-ranger";
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const STORAGE_FINALIZERS: [&str; 2] = ["kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"];
/// The server gives a Job's Pods these labels, with and without a prefix.
const JOB_LABELS: [&str; 2] = ["controller-uid", "job-name"];
const TOLERATED_BY_DEFAULT: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// How a value got into an object without any client sending it.
#[derive(Clone)]
pub enum ServerCause {
    Default,
    Allocated,
    Scheduled,
    /// Named if exactly one in the namespace has the value.
    LimitRange(Option<Identity>),
    TokenVolume,
    ServiceAccount,
    /// Copied from the Pod's ServiceAccount.
    PullSecrets(AdmissionSource),
    /// Its overhead, node selector or tolerations.
    RuntimeClass(AdmissionSource),
    DefaultTolerations,
    ExtendedResourceTolerations,
    DefaultIngressClass,
    Priority,
    DefaultStorageClass,
    StorageProtection,
    /// This webhook changed the object. No log says which field.
    Webhook(MutatingWebhook),
    UnknownAdmission,
}

/// The object from which an admission plugin copies a value.
#[derive(Clone)]
pub struct AdmissionSource {
    pub id: Identity,
    /// It was read, and has the value.
    is_confirmed: bool,
}

impl ServerCause {
    pub fn is_unconfirmed(&self) -> bool {
        matches!(self, Self::PullSecrets(source) | Self::RuntimeClass(source) if !source.is_confirmed)
    }
}

/// What would have put this value there if no client had sent it.
pub fn cause(field: &LiveField, context: &ObjectContext) -> Option<ServerCause> {
    if is_from_limit_range(field) {
        return Some(ServerCause::LimitRange(find_limit_range(field, context)));
    }
    if defaults::is_allocated(&field.object.id, field.path) || is_ip_family(field) || identifies_job(field) {
        return Some(ServerCause::Allocated);
    }
    admission_plugin(field, context).or_else(|| field.is_default().then_some(ServerCause::Default))
}

fn admission_plugin(field: &LiveField, context: &ObjectContext) -> Option<ServerCause> {
    let LiveField { object, path, value, .. } = *field;
    let id = &object.id;

    if id.is_core("PersistentVolumeClaim") && path.is(&["spec", "storageClassName"]) {
        return Some(ServerCause::DefaultStorageClass);
    }
    if (id.group(), id.kind.as_str()) == ("networking.k8s.io", "Ingress") && path.is(&["spec", "ingressClassName"]) {
        return Some(ServerCause::DefaultIngressClass);
    }
    if value.as_str().is_some_and(|finalizer| STORAGE_FINALIZERS.contains(&finalizer)) {
        return Some(ServerCause::StorageProtection);
    }
    if !id.is_core("Pod") || path.name_at(0) != Some("spec") {
        return None;
    }

    match path.name_at(1)? {
        "nodeName" => Some(ServerCause::Scheduled),
        "priority" | "priorityClassName" | "preemptionPolicy" => Some(ServerCause::Priority),
        "serviceAccount" | "serviceAccountName" if value == "default" => Some(ServerCause::ServiceAccount),
        "imagePullSecrets" => pull_secrets(object, context),
        "overhead" => overhead(object),
        "tolerations" | "nodeSelector" => additions(object, path, None, context)?.pop(),
        "volumes" if is_token_volume(field.ancestor(3)) => Some(ServerCause::TokenVolume),
        _ if path.name_at(3) == Some("volumeMounts") && is_token_volume(field.ancestor(5)) => {
            Some(ServerCause::TokenVolume)
        }
        _ => None,
    }
}

/// `item` is a volume or a volume mount.
fn is_token_volume(item: Option<&Value>) -> bool {
    item.and_then(|item| item["name"].as_str()).is_some_and(|name| name.starts_with(TOKEN_VOLUME_PREFIX))
}

fn is_ip_family(field: &LiveField) -> bool {
    field.object.id.is_core("Service") && matches!(field.path.name_at(1), Some("ipFamilies" | "ipFamilyPolicy"))
}

fn identifies_job(field: &LiveField) -> bool {
    let key = field.path.last().and_then(Element::name).unwrap_or_default();
    let is_label = JOB_LABELS.contains(&key.trim_start_matches("batch.kubernetes.io/"));
    field.object.id.group() == "batch" && (is_label || field.path.is(&["spec", "selector"]))
}

/// Whether the LimitRanger plugin's annotation lists the field. It reads
/// `LimitRanger plugin set: cpu, memory request for container app; cpu limit for ...`.
pub fn is_from_limit_range(field: &LiveField) -> bool {
    let Some(annotation) = field.object.annotation(LIMIT_RANGER) else { return false };
    if field.path.is(&["metadata", "annotations", LIMIT_RANGER]) {
        return true;
    }
    let Some((section, resource)) = field.container_resource() else { return false };

    let noun = if field.path.name_at(1) == Some("initContainers") { "init container" } else { "container" };
    let container = field.ancestor(3).and_then(|container| container["name"].as_str()).unwrap_or_default();
    let suffix = format!(" {} for {noun} {container}", section.trim_end_matches('s'));

    let settings = annotation.split_once(": ").map_or("", |(_, settings)| settings).split("; ");
    let mut resources = settings.filter_map(|setting| setting.strip_suffix(&suffix)).flat_map(|all| all.split(", "));
    resources.any(|named| named == resource)
}

/// The LimitRange that has the field's value as its default, if exactly one in the namespace does.
fn find_limit_range(field: &LiveField, context: &ObjectContext) -> Option<Identity> {
    let (section, resource) = field.container_resource()?;
    let setting = if section == "limits" { "default" } else { "defaultRequest" };
    let has_value = |limit: &Value| {
        limit["type"] == "Container"
            && divergence(&limit[setting][resource], field.value, field.ty.at(field.path)) == Divergence::Same
    };

    let ranges = reads::list(context, "v1", "LimitRange").ok()?;
    let mut matching =
        ranges.iter().filter(|range| range.body["spec"]["limits"].as_array().into_iter().flatten().any(has_value));
    match (matching.next(), matching.next()) {
        (Some(only), None) => Some(only.id.clone()),
        _ => None,
    }
}

/// A Pod with no pull secrets gets all of its account's.
fn pull_secrets(pod: &Object, context: &ObjectContext) -> Option<ServerCause> {
    let (namespace, name) = (pod.id.namespace.clone(), pod.body["spec"]["serviceAccountName"].as_str()?.into());
    let id = Identity { api_version: "v1".into(), kind: "ServiceAccount".into(), namespace, name };

    let is_confirmed = match reads::get(context, &id) {
        Ok(account) if account.body["imagePullSecrets"] == pod.body["spec"]["imagePullSecrets"] => true,
        Ok(account) if account.body.get("imagePullSecrets").is_none() => return None,
        // The account may have changed since, or could not be read.
        _ => false,
    };
    Some(ServerCause::PullSecrets(AdmissionSource { id, is_confirmed }))
}

/// The server refuses a Pod whose overhead is not its RuntimeClass's.
fn overhead(pod: &Object) -> Option<ServerCause> {
    Some(ServerCause::RuntimeClass(AdmissionSource { id: runtime_class(pod)?, is_confirmed: true }))
}

/// The plugins that turn what was `written` into the Pod's tolerations or node selector, each of which is owned as one
/// value. `None` if they do not explain the difference, or there is none.
pub fn additions(
    pod: &Object,
    path: &Path,
    written: Option<&Value>,
    context: &ObjectContext,
) -> Option<Vec<ServerCause>> {
    let mut fields = ["tolerations", "nodeSelector"].into_iter();
    let field = fields.find(|field| pod.id.is_core("Pod") && path.is(&["spec", field]))?;

    let (written, mut added) = (parts(written.unwrap_or(&Value::Null)), parts(&pod.body["spec"][field]));
    if !written.iter().all(|part| added.contains(part)) {
        return None;
    }
    added.retain(|part| !written.contains(part));

    let mut causes = Vec::new();
    if added.extract_if(.., |(_, item)| is_default_toleration(item)).count() > 0 {
        causes.push(ServerCause::DefaultTolerations);
    }
    if added.extract_if(.., |(_, item)| tolerates_requested_resource(item, pod)).count() > 0 {
        causes.push(ServerCause::ExtendedResourceTolerations);
    }
    if !added.is_empty() {
        causes.push(from_runtime_class(pod, field, &added, context)?);
    }
    (!causes.is_empty()).then_some(causes)
}

/// A map's entries, or a list's items with no key.
fn parts(value: &Value) -> Vec<(&str, &Value)> {
    let entries = value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    entries.chain(value.as_array().into_iter().flatten().map(|item| ("", item))).collect()
}

fn from_runtime_class(
    pod: &Object,
    field: &str,
    added: &[(&str, &Value)],
    context: &ObjectContext,
) -> Option<ServerCause> {
    let id = runtime_class(pod)?;
    let class = reads::get(context, &id).ok();

    if let Some(class) = &class {
        let given = parts(&class.body["scheduling"][field]);
        if !added.iter().all(|part| given.contains(part)) {
            return None;
        }
    }
    Some(ServerCause::RuntimeClass(AdmissionSource { id, is_confirmed: class.is_some() }))
}

fn runtime_class(pod: &Object) -> Option<Identity> {
    let name = pod.body["spec"]["runtimeClassName"].as_str()?.into();
    Some(Identity { api_version: "node.k8s.io/v1".into(), kind: "RuntimeClass".into(), namespace: None, name })
}

fn is_default_toleration(toleration: &Value) -> bool {
    TOLERATED_BY_DEFAULT.iter().any(|key| toleration["key"] == *key)
        && toleration["effect"] == "NoExecute"
        && toleration["tolerationSeconds"].is_number()
}

fn tolerates_requested_resource(toleration: &Value, pod: &Object) -> bool {
    let Some(resource) = toleration["key"].as_str().filter(|key| key.contains('/')) else { return false };
    let lists = CONTAINER_LISTS.into_iter().filter_map(|list| pod.body["spec"][list].as_array());
    let is_requested = lists.flatten().any(|container| container["resources"]["requests"].get(resource).is_some());

    is_requested && toleration["operator"] == "Exists" && toleration["effect"] == "NoSchedule"
}

#[test]
fn the_limit_ranger_annotation_names_exactly_the_fields_that_it_set() {
    use crate::model::lookup::PathIndex;
    use crate::model::schema::Type;

    let annotation = "LimitRanger plugin set: cpu, memory request for container app; cpu limit for init container app";
    let pod = serde_json::json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "annotations": {LIMIT_RANGER: annotation}},
        "spec": {"containers": [{"name": "app"}, {"name": "proxy"}], "initContainers": [{"name": "app"}]},
    });
    let pod = Object::new(pod, None).unwrap();

    let is_listed = |list: &str, container: &str, section: &str, resource: &str| {
        let mut path = Path::of(&["spec", list]);
        path.push(Element::key([("name".into(), container.into())]));
        path.extend(["resources", section, resource].map(Element::field));

        let (ty, lookup) = (Type::built_in("v1", "Pod"), PathIndex::default());
        is_from_limit_range(&LiveField { object: &pod, ty, lookup: &lookup, path: &path, value: &Value::Null })
    };
    assert!(is_listed("containers", "app", "requests", "memory"));
    assert!(is_listed("initContainers", "app", "limits", "cpu"));
    assert!(!is_listed("containers", "app", "limits", "cpu"));
    assert!(!is_listed("containers", "proxy", "requests", "cpu"));
}
