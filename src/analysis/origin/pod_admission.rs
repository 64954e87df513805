//! What built-in admission plugins copy into a Pod from its ServiceAccount and its RuntimeClass, or add to its
//! tolerations.
//!
//! Follows `Admit` in kubernetes/kubernetes v1.34.3, plugin/pkg/admission: serviceaccount, runtimeclass,
//! defaulttolerationseconds and extendedresourcetoleration.

use serde_json::Value;

use super::facts::{AdmissionSource, Unwritten};
use super::neighbours::Neighbours;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;

const TOLERATED_BY_DEFAULT: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// A Pod with no pull secrets gets all of its account's.
pub fn pull_secrets(pod: &Object, neighbours: &dyn Neighbours) -> Option<Unwritten> {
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
pub fn overhead(pod: &Object) -> Option<Unwritten> {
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
