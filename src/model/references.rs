//! The objects that a pod spec refers to, and how its containers read its ConfigMaps and Secrets.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use strum::IntoStaticStr;

use super::object::{Identity, Object};
use crate::model::value::items;

/// One use of a ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub kind: &'static str,
    pub name: String,
    /// `None` for every key.
    pub key: Option<String>,
    pub read_by: ReadBy,
    /// The Pod starts without it.
    pub is_optional: bool,
}

impl Reference {
    pub fn identity(&self, workload: &Identity) -> Identity {
        beside(workload, self.kind, &self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, Serialize)]
#[strum(serialize_all = "camelCase")]
#[serde(rename_all = "camelCase")]
pub enum ReadBy {
    Env,
    EnvFrom,
    SubPath,
    Volume,
}

pub fn is_configuration(id: &Identity) -> bool {
    id.is_core("ConfigMap") || id.is_core("Secret")
}

/// The Pod itself, or the template from which the object makes Pods.
pub fn pod_template(object: &Object) -> Option<&Value> {
    let spec = &object.body["spec"];
    let places = [&object.body, &spec["template"], &spec["jobTemplate"]["spec"]["template"]];
    places.into_iter().find(|template| template["spec"]["containers"].is_array())
}

pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    items(&spec["initContainers"]).chain(items(&spec["containers"]))
}

/// All that a pod spec refers to, with repeats.
pub fn all(spec: &Value) -> Vec<Reference> {
    let by_containers = containers(spec).flat_map(|container| read_at_start(container, spec));
    let sources = items(&spec["volumes"]).flat_map(volume_sources);
    by_containers.chain(sources.filter_map(|(kind, source)| reference(kind, source, ReadBy::Volume))).collect()
}

/// The ConfigMaps and Secrets that the Pods of a workload read.
pub fn configuration_of(workload: &Object) -> BTreeSet<Identity> {
    let references = pod_template(workload).into_iter().flat_map(|template| all(&template["spec"]));
    references.map(|one| one.identity(&workload.id)).collect()
}

/// The objects in its namespace without which the Pods of a workload cannot start.
pub fn prerequisites(workload: &Object) -> BTreeSet<Identity> {
    let Some(spec) = pod_template(workload).map(|template| &template["spec"]) else { return BTreeSet::new() };
    let id = |kind: &str, name: &str| beside(&workload.id, kind, name);

    let configuration = all(spec).into_iter().filter(|one| !one.is_optional).map(|one| id(one.kind, &one.name));
    let account = spec["serviceAccountName"].as_str().map(|name| id("ServiceAccount", name));
    let claims = items(&spec["volumes"]).filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
    configuration.chain(account).chain(claims.map(|name| id("PersistentVolumeClaim", name))).collect()
}

fn beside(workload: &Identity, kind: &str, name: &str) -> Identity {
    Identity { api_version: "v1".into(), kind: kind.into(), namespace: workload.namespace.clone(), name: name.into() }
}

/// What a container reads once, when it starts.
pub fn read_at_start(container: &Value, spec: &Value) -> Vec<Reference> {
    let mut references = Vec::new();
    for from in items(&container["env"]).map(|variable| &variable["valueFrom"]) {
        references.extend(reference("ConfigMap", &from["configMapKeyRef"], ReadBy::Env));
        references.extend(reference("Secret", &from["secretKeyRef"], ReadBy::Env));
    }
    for from in items(&container["envFrom"]) {
        references.extend(reference("ConfigMap", &from["configMapRef"], ReadBy::EnvFrom));
        references.extend(reference("Secret", &from["secretRef"], ReadBy::EnvFrom));
    }

    for mount in items(&container["volumeMounts"]) {
        let sub_path = mount["subPath"].as_str().filter(|path| !path.is_empty());
        if sub_path.is_some() || mount["subPathExpr"].is_string() {
            let volumes = items(&spec["volumes"]).filter(|volume| volume["name"] == mount["name"]);
            references.extend(volumes.flat_map(volume_sources).flat_map(|source| mounted_keys(source, sub_path)));
        }
    }
    references
}

/// The keys under a `subPath`. With `None` the path is only known to the kubelet, and so can be any.
fn mounted_keys((kind, source): (&'static str, &Value), sub_path: Option<&str>) -> Vec<Reference> {
    let Some(whole) = reference(kind, source, ReadBy::SubPath) else { return Vec::new() };
    let with_key = |key: Option<&str>| Reference { key: key.map(String::from), ..whole.clone() };
    if !source["items"].is_array() {
        return vec![with_key(sub_path)];
    }

    let is_mounted = |path: &str| sub_path.is_none_or(|sub_path| std::path::Path::new(path).starts_with(sub_path));
    let mounted = items(&source["items"]).filter(|item| item["path"].as_str().is_some_and(is_mounted));
    mounted.map(|item| with_key(item["key"].as_str())).collect()
}

fn volume_sources(volume: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let holders = [volume].into_iter().chain(items(&volume["projected"]["sources"]));
    holders.flat_map(|holder| [("ConfigMap", &holder["configMap"]), ("Secret", &holder["secret"])])
}

fn reference(kind: &'static str, source: &Value, read_by: ReadBy) -> Option<Reference> {
    let name = source["name"].as_str().or(source["secretName"].as_str()).filter(|name| !name.is_empty())?;
    let key = source["key"].as_str().map(String::from);
    Some(Reference { kind, name: name.into(), key, read_by, is_optional: source["optional"] == true })
}

#[test]
fn only_variables_and_sub_paths_are_read_at_start() {
    let spec = serde_json::json!({
        "volumes": [
            {"name": "whole", "configMap": {"name": "whole"}},
            {"name": "file", "secret": {"secretName": "file"}},
            {"name": "some", "projected": {"sources": [{"configMap": {"name": "some", "items": [
                {"key": "in", "path": "conf/a"}, {"key": "out", "path": "config"},
            ]}}]}},
        ],
        "containers": [{
            "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "a"}}}, {"name": "B"}],
            "envFrom": [{"configMapRef": {"name": "all"}}],
            "volumeMounts": [{"name": "whole"}, {"name": "file", "subPath": "tls.key"}, {"name": "some", "subPath": "conf"}],
        }],
    });

    let describe = |one: &Reference| format!("{:?} {} {}", one.read_by, one.name, one.key.as_deref().unwrap_or("*"));
    let at_start: Vec<_> = read_at_start(&spec["containers"][0], &spec).iter().map(describe).collect();
    assert_eq!(at_start, ["Env login a", "EnvFrom all *", "SubPath file tls.key", "SubPath some in"]);
    assert!(all(&spec).iter().any(|one| describe(one) == "Volume whole *"));
}
