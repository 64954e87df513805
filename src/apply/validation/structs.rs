//! Checks every Go struct in an object against the rules for its type.
//!
//! The rules that concern the fields of one Go struct.
//! A choice that current servers drop while its feature gate is off, such as an `image` volume, clashes with nothing.
//!
//! Whether a value could clash with one that a manifest has and the object no longer does.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Located, Rule, ValidationError, below, relations};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_collection;

/// Every rule is about a spec. Status is not written with the object.
pub fn faults(object: &Value, ty: Type) -> Vec<ValidationError> {
    faults_since(&Value::Null, object, ty)
}

/// A rule looks only downwards, so a part that is as it was `before` has no new fault, and is passed over.
pub fn faults_since(before: &Value, object: &Value, ty: Type) -> Vec<ValidationError> {
    let root = Located { value: object, ty, path: Path::default() };
    let mut faults = Vec::new();

    visit(&root.field("spec"), &before["spec"], &mut faults);
    faults
}

fn visit(here: &Located, before: &Value, faults: &mut Vec<ValidationError>) {
    if !here.ty.is_native() {
        return;
    }

    let Value::Object(fields) = here.value else {
        // What moved is in another item now, so only the same item at the same position is the same part.
        for (position, item) in here.items().iter().enumerate() {
            let is_same_item = item.path.last() == Some(&here.ty.element_of(&before[position], position));
            visit(item, if is_same_item { &before[position] } else { &Value::Null }, faults);
        }
        return;
    };

    if let Some(go_type) = here.ty.name() {
        check_choices(here, go_type, faults);
        check_type(here, go_type, faults);
        for rule in UNIQUE.iter().filter(|rule| rule.go_type == go_type) {
            check_unique(here, rule, faults);
        }
        faults.extend(relations::faults(here, go_type));
    }

    // A definition's schemas break no rule of ours, and nest without limit.
    for (name, value) in fields.iter().filter(|(name, value)| is_collection(value) && *name != "openAPIV3Schema") {
        if *value != before[name] {
            visit(&here.field(name), &before[name], faults);
        }
    }
}

fn check_choices(here: &Located, go_type: &str, faults: &mut Vec<ValidationError>) {
    for (_, choices) in AT_MOST_ONE.iter().filter(|(name, _)| *name == go_type) {
        let fields: Vec<_> = choices.iter().copied().filter(|name| here.has(name)).collect();
        if fields.len() > 1 {
            faults.push(here.fault(Rule::OneOf { fields }));
        }
    }

    for (_, choices) in AT_LEAST_ONE.iter().filter(|(name, _)| *name == go_type) {
        if !choices.iter().any(|name| here.has(name)) && !has_unknown_field(here) {
            faults.push(here.fault(Rule::Required { fields: choices.to_vec() }));
        }
    }
}

/// On a newer server, it may be one more choice.
fn has_unknown_field(here: &Located) -> bool {
    here.value.as_object().into_iter().flatten().any(|(name, _)| here.ty.rejects_field(name))
}

fn check_type(here: &Located, go_type: &str, faults: &mut Vec<ValidationError>) {
    for rule in TYPE_EXCLUDES.iter().filter(|rule| rule.go_type == go_type) {
        if here.has(rule.field) && rule.types.iter().any(|name| here.value["type"] == *name) {
            let (field, by) = (below(&here.path, &[rule.field]), below(&here.path, &["type"]));
            faults.push(here.fault(Rule::RuledOut { field, by }));
        }
    }
}

fn check_unique(here: &Located, rule: &Unique, faults: &mut Vec<ValidationError>) {
    let mut alike = BTreeMap::<Vec<String>, Vec<Located>>::new();

    for item in rule.lists.iter().flat_map(|list| here.field(list).items()).filter(|item| item.has(rule.field)) {
        let identity = [rule.field].iter().chain(rule.within).map(|name| item.value[name].to_string()).collect();
        alike.entry(identity).or_default().push(item.field(rule.field));
    }

    for repeated in alike.into_values().filter(|fields| fields.len() > 1) {
        let name = repeated[0].value.as_str().filter(|_| rule.field == "name");
        let mut fields: Vec<_> = repeated.into_iter().map(|field| field.path).collect();
        fields.dedup();

        let broken = match name {
            Some(name) => Rule::DuplicateName { name: name.into(), fields },
            None => Rule::DuplicateValue { fields },
        };
        faults.push(match rule.lists {
            [list] => here.field(list).fault(broken),
            _ => here.fault(broken),
        });
    }
}

/// The struct may have at most one of these fields.
pub const AT_MOST_ONE: &[(&str, &[&str])] = &[
    ("DownwardAPIVolumeFile", &["fieldRef", "resourceFieldRef"]),
    ("EnvFromSource", &["configMapRef", "secretRef"]),
    ("EnvVar", &["value", "valueFrom"]),
    ("EnvVarSource", &["configMapKeyRef", "fieldRef", "resourceFieldRef", "secretKeyRef"]),
    ("IngressBackend", &["resource", "service"]),
    ("LifecycleHandler", &["exec", "httpGet", "sleep", "tcpSocket"]),
    ("PodDisruptionBudgetSpec", &["maxUnavailable", "minAvailable"]),
    ("Probe", &["exec", "grpc", "httpGet", "tcpSocket"]),
    ("ServiceBackendPort", &["name", "number"]),
    ("Volume", VOLUME_SOURCES),
    ("VolumeMount", &["subPath", "subPathExpr"]),
    ("VolumeProjection", &["configMap", "downwardAPI", "secret", "serviceAccountToken"]),
];

/// The struct must have at least one of these fields.
pub const AT_LEAST_ONE: &[(&str, &[&str])] = &[
    ("Container", &["image"]),
    ("EnvVarSource", &["configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef"]),
    ("LifecycleHandler", &["exec", "httpGet", "sleep", "tcpSocket"]),
    ("PodSpec", &["containers"]),
    ("Probe", &["exec", "grpc", "httpGet", "tcpSocket"]),
];

/// A field that the struct may not have while its `type` is one of some values.
pub struct TypeExcludes {
    pub go_type: &'static str,
    pub field: &'static str,
    pub types: &'static [&'static str],
}

const NO_LOAD_BALANCER: &[&str] = &["ClusterIP", "ExternalName", "NodePort"];
const NO_LOCAL_PROFILE: &[&str] = &["RuntimeDefault", "Unconfined"];

pub const TYPE_EXCLUDES: &[TypeExcludes] = &[
    TypeExcludes { go_type: "DeploymentStrategy", field: "rollingUpdate", types: &["Recreate"] },
    TypeExcludes { go_type: "SeccompProfile", field: "localhostProfile", types: NO_LOCAL_PROFILE },
    TypeExcludes { go_type: "ServiceSpec", field: "allocateLoadBalancerNodePorts", types: NO_LOAD_BALANCER },
    TypeExcludes { go_type: "ServiceSpec", field: "clusterIP", types: &["ExternalName"] },
    TypeExcludes { go_type: "ServiceSpec", field: "loadBalancerClass", types: NO_LOAD_BALANCER },
    TypeExcludes { go_type: "ServiceSpec", field: "loadBalancerSourceRanges", types: NO_LOAD_BALANCER },
    TypeExcludes { go_type: "StatefulSetUpdateStrategy", field: "rollingUpdate", types: &["OnDelete"] },
];

/// The items of some lists of a struct, which must differ in `field` or in one of `within`.
pub struct Unique {
    pub go_type: &'static str,
    pub lists: &'static [&'static str],
    pub field: &'static str,
    pub within: &'static [&'static str],
}

pub const UNIQUE: &[Unique] = &[
    Unique { go_type: "Container", lists: &["ports"], field: "name", within: &[] },
    Unique { go_type: "Container", lists: &["ports"], field: "hostPort", within: &["hostIP", "protocol"] },
    Unique { go_type: "Container", lists: &["volumeMounts"], field: "mountPath", within: &[] },
    Unique { go_type: "PodSpec", lists: &["containers", "initContainers"], field: "name", within: &[] },
    Unique {
        go_type: "PodSpec",
        lists: &["topologySpreadConstraints"],
        field: "topologyKey",
        within: &["whenUnsatisfiable"],
    },
    Unique { go_type: "PodSpec", lists: &["volumes"], field: "name", within: &[] },
    Unique { go_type: "ServiceSpec", lists: &["ports"], field: "name", within: &[] },
    Unique { go_type: "ServiceSpec", lists: &["ports"], field: "nodePort", within: &["protocol"] },
    Unique { go_type: "ServiceSpec", lists: &["ports"], field: "port", within: &["protocol"] },
];

const VOLUME_SOURCES: &[&str] = &[
    "awsElasticBlockStore",
    "azureDisk",
    "azureFile",
    "cephfs",
    "cinder",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "fc",
    "flexVolume",
    "flocker",
    "gcePersistentDisk",
    "gitRepo",
    "glusterfs",
    "hostPath",
    "iscsi",
    "nfs",
    "persistentVolumeClaim",
    "photonPersistentDisk",
    "portworxVolume",
    "projected",
    "quobyte",
    "rbd",
    "scaleIO",
    "secret",
    "storageos",
    "vsphereVolume",
];

/// A probe's `exec` may have taken the place of its `httpGet`, and a port may be the old one under a new number.
pub fn may_exclude_declared_value(root: Type, path: &Path, value: &Value) -> bool {
    match &path[..] {
        [parent @ .., Element::Field(name)] => {
            let go_type = root.at(parent).name();
            AT_MOST_ONE.iter().any(|(holder, choices)| Some(*holder) == go_type && choices.contains(&name.as_str()))
        }
        // We do not know the rules of a custom resource.
        [.., Element::Key(_)] if !root.is_native() => path.name_at(0) != Some("metadata"),
        [parent @ .., Element::Field(list), Element::Key(key)] => {
            let go_type = root.at(parent).name();
            let mut rules =
                UNIQUE.iter().filter(|rule| Some(rule.go_type) == go_type && rule.lists.contains(&list.as_str()));
            rules.any(|rule| value.get(rule.field).is_some() && key.iter().all(|(name, _)| name != rule.field))
        }
        _ => false,
    }
}
