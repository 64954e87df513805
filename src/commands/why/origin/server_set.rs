//! Recognises the values that the API server and its built-in admission plugins put in.
//!
//! What built-in admission plugins copy into a Pod from its ServiceAccount and its RuntimeClass, or add to its
//! tolerations.
//!
//! Follows `Admit` in kubernetes/kubernetes v1.34.3, plugin/pkg/admission: serviceaccount, runtimeclass,
//! defaulttolerationseconds and extendedresourcetoleration.

use serde_json::Value;

use super::neighbours::Neighbours;
use super::{AdmissionSource, Unwritten};
use crate::apply::defaults;
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value;

const LIMIT_RANGER: &str = "kubernetes.io/limit-ranger";
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const STORAGE_FINALIZERS: [&str; 2] = ["kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"];
/// The server gives a Job's Pods these labels, with and without a prefix.
const JOB_LABELS: [&str; 2] = ["controller-uid", "job-name"];

/// One field of a live object.
pub struct LiveField<'a, 'l> {
    pub object: &'a Object,
    pub ty: Type<'a>,
    pub lookup: &'l Lookup<'a>,
    pub path: &'l Path,
    pub value: &'l Value,
}

impl LiveField<'_, '_> {
    /// What would have put this value there, had nobody written it.
    pub fn cause(&self, neighbours: &dyn Neighbours) -> Option<Unwritten> {
        if self.is_limited() {
            return Some(Unwritten::LimitRange(self.limit_range(neighbours)));
        }
        if defaults::is_allocated(&self.object.id, self.path) || self.is_address_family() || self.identifies_job() {
            return Some(Unwritten::Allocated);
        }
        self.by_admission(neighbours).or_else(|| self.is_default().then_some(Unwritten::Default))
    }

    fn by_admission(&self, neighbours: &dyn Neighbours) -> Option<Unwritten> {
        let id = &self.object.id;
        if id.is_core("PersistentVolumeClaim") && self.path.is(&["spec", "storageClassName"]) {
            return Some(Unwritten::DefaultStorageClass);
        }
        if (id.group(), id.kind.as_str()) == ("networking.k8s.io", "Ingress")
            && self.path.is(&["spec", "ingressClassName"])
        {
            return Some(Unwritten::DefaultIngressClass);
        }
        if self.value.as_str().is_some_and(|finalizer| STORAGE_FINALIZERS.contains(&finalizer)) {
            return Some(Unwritten::StorageProtection);
        }
        if !id.is_core("Pod") || self.path.name_at(0) != Some("spec") {
            return None;
        }

        match self.path.name_at(1)? {
            "nodeName" => Some(Unwritten::Scheduled),
            "priority" | "priorityClassName" | "preemptionPolicy" => Some(Unwritten::Priority),
            "serviceAccount" | "serviceAccountName" if self.value == "default" => Some(Unwritten::ServiceAccount),
            "imagePullSecrets" => pull_secrets(self.object, neighbours),
            "overhead" => overhead(self.object),
            "tolerations" | "nodeSelector" => additions(self.object, self.path, None, neighbours)?.pop(),
            "volumes" if self.is_in_token_item(3) => Some(Unwritten::TokenVolume),
            _ if self.path.name_at(3) == Some("volumeMounts") && self.is_in_token_item(5) => {
                Some(Unwritten::TokenVolume)
            }
            _ => None,
        }
    }

    fn above(&self, length: usize) -> Option<&Value> {
        self.lookup.find(&self.object.body, self.path.get(..length)?)
    }

    fn is_in_token_item(&self, length: usize) -> bool {
        self.above(length).and_then(|item| item["name"].as_str()).is_some_and(|it| it.starts_with(TOKEN_VOLUME_PREFIX))
    }

    fn is_address_family(&self) -> bool {
        self.object.id.is_core("Service") && matches!(self.path.name_at(1), Some("ipFamilies" | "ipFamilyPolicy"))
    }

    fn identifies_job(&self) -> bool {
        let key = self.path.last().and_then(Element::name).unwrap_or_default();
        let is_label = JOB_LABELS.contains(&key.trim_start_matches("batch.kubernetes.io/"));
        self.object.id.group() == "batch" && (is_label || self.path.is(&["spec", "selector"]))
    }

    /// The annotation reads `LimitRanger plugin set: cpu, memory request for container app; cpu limit for ...`.
    pub fn is_limited(&self) -> bool {
        let Some(record) = self.object.annotation(LIMIT_RANGER) else { return false };
        if self.path.is(&["metadata", "annotations", LIMIT_RANGER]) {
            return true;
        }
        let Some((bound, resource)) = self.container_resource() else { return false };

        let sort = if self.path.name_at(1) == Some("initContainers") { "init container" } else { "container" };
        let container = self.above(3).and_then(|container| container["name"].as_str()).unwrap_or_default();
        let ending = format!(" {} for {sort} {container}", bound.trim_end_matches('s'));

        let settings = record.split_once(": ").map_or("", |(_, settings)| settings).split("; ");
        let mut resources =
            settings.filter_map(|setting| setting.strip_suffix(&ending)).flat_map(|all| all.split(", "));
        resources.any(|named| named == resource)
    }

    /// `requests` or `limits`, and the resource, of a Pod's container.
    fn container_resource(&self) -> Option<(&str, &str)> {
        let is_in_resources = self.object.id.is_core("Pod") && self.path.name_at(3) == Some("resources");
        self.path.name_at(4).zip(self.path.name_at(5)).filter(|_| is_in_resources)
    }

    fn limit_range(&self, neighbours: &dyn Neighbours) -> Option<Identity> {
        let (bound, resource) = self.container_resource()?;
        let setting = if bound == "limits" { "default" } else { "defaultRequest" };
        let has_value = |limit: &Value| {
            limit["type"] == "Container"
                && similarity(&limit[setting][resource], self.value, self.ty.at(self.path)) == Similarity::Same
        };

        let ranges = neighbours.list("v1", "LimitRange").ok()?;
        let mut fitting =
            ranges.iter().filter(|range| range.body["spec"]["limits"].as_array().into_iter().flatten().any(has_value));
        fitting.next().filter(|_| fitting.next().is_none()).map(|range| range.id.clone())
    }

    pub fn is_default(&self) -> bool {
        let is_blank = self.ty.is_native() && self.is_blank();
        is_blank || self.is_inside_default() || self.is_request_from_limit() || self.is_default_of_kind()
    }

    /// Go writes an empty struct, and a null time, where nothing was set. It writes no `false` or `0`.
    fn is_blank(&self) -> bool {
        self.value.is_null() || (self.value.is_object() && value::is_zero(self.value))
    }

    fn is_inside_default(&self) -> bool {
        let is_default_at = |length: usize| {
            let (parent, name) = (self.above(length - 1)?, self.path.name_at(length - 1)?);
            Some(defaults::is_default(self.ty.at(&self.path[..length - 1]), parent, name, parent.get(name)?))
        };
        (1..=self.path.len()).rev().any(|length| is_default_at(length) == Some(true))
    }

    fn is_request_from_limit(&self) -> bool {
        let Some(("requests", resource)) = self.container_resource() else { return false };
        self.above(4).is_some_and(|resources| resources["limits"][resource] == *self.value)
    }

    /// A kind's own defaults all stand directly in its spec, which has few fields.
    fn is_default_of_kind(&self) -> bool {
        let (Some("spec"), Some(name), 2) = (self.path.name_at(0), self.path.name_at(1), self.path.len()) else {
            return false;
        };
        if !self.ty.is_native() {
            return false;
        }

        let mut without = self.object.clone();
        if let Some(spec) = without.body["spec"].as_object_mut() {
            spec.remove(name);
            // A Job's completions are defaulted only together with its parallelism.
            spec.retain(|field, value| field != "parallelism" || *value != 1);
        }
        let mut settled = without.clone();
        defaults::settle(&mut settled, &without, self.ty);
        settled.body["spec"].get(name) == Some(self.value)
    }
}

const TOLERATED_BY_DEFAULT: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// A Pod with no pull secrets gets all of its account's.
fn pull_secrets(pod: &Object, neighbours: &dyn Neighbours) -> Option<Unwritten> {
    let (namespace, name) = (pod.id.namespace.clone(), pod.body["spec"]["serviceAccountName"].as_str()?.into());
    let id = Identity { api_version: "v1".into(), kind: "ServiceAccount".into(), namespace, name };

    let is_confirmed = match neighbours.get(&id) {
        Ok(account) if account.body["imagePullSecrets"] == pod.body["spec"]["imagePullSecrets"] => true,
        Ok(account) if account.body.get("imagePullSecrets").is_none() => return None,
        // The account may have changed since, or could not be read.
        _ => false,
    };
    Some(Unwritten::PullSecrets(AdmissionSource { id, is_confirmed }))
}

/// The server refuses a Pod whose overhead is not its RuntimeClass's.
fn overhead(pod: &Object) -> Option<Unwritten> {
    Some(Unwritten::RuntimeClass(AdmissionSource { id: runtime_class(pod)?, is_confirmed: true }))
}

/// The plugins that turn what was `written` into the Pod's tolerations or node selector, each of which is owned as one
/// value. `None` if they do not explain the difference, or there is none.
pub fn additions(
    pod: &Object,
    path: &Path,
    written: Option<&Value>,
    neighbours: &dyn Neighbours,
) -> Option<Vec<Unwritten>> {
    let mut fields = ["tolerations", "nodeSelector"].into_iter();
    let field = fields.find(|field| pod.id.is_core("Pod") && path.is(&["spec", field]))?;

    let (written, mut added) = (parts(written.unwrap_or(&Value::Null)), parts(&pod.body["spec"][field]));
    if !written.iter().all(|part| added.contains(part)) {
        return None;
    }
    added.retain(|part| !written.contains(part));

    let mut causes = Vec::new();
    if added.extract_if(.., |(_, item)| is_default_toleration(item)).count() > 0 {
        causes.push(Unwritten::DefaultTolerations);
    }
    if added.extract_if(.., |(_, item)| tolerates_requested_resource(item, pod)).count() > 0 {
        causes.push(Unwritten::ExtendedResourceTolerations);
    }
    if !added.is_empty() {
        causes.push(from_runtime_class(pod, field, &added, neighbours)?);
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
    neighbours: &dyn Neighbours,
) -> Option<Unwritten> {
    let id = runtime_class(pod)?;
    let class = neighbours.get(&id).ok();

    if let Some(class) = &class {
        let given = parts(&class.body["scheduling"][field]);
        if !added.iter().all(|part| given.contains(part)) {
            return None;
        }
    }
    Some(Unwritten::RuntimeClass(AdmissionSource { id, is_confirmed: class.is_some() }))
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
    let lists = ["containers", "initContainers"].into_iter().filter_map(|list| pod.body["spec"][list].as_array());
    let is_requested = lists.flatten().any(|container| container["resources"]["requests"].get(resource).is_some());

    is_requested && toleration["operator"] == "Exists" && toleration["effect"] == "NoSchedule"
}
