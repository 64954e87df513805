//! Walks the spec of a built-in object, and checks each Go struct against the rules for its type. The rules that fit a
//! table are here: mutually exclusive fields, required fields and unique list items. The others are in `relations`.
//!
//! The tables leave out a field that current servers drop while its feature gate is off, such as an `image` volume.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Cursor, Rule, ValidationError, below, relations};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::{is_collection, items};
use crate::model::workload::CONTAINER_LISTS;

/// Only the spec is checked, because status is not written with the object.
pub fn validate(object: &Value, ty: Type) -> Vec<ValidationError> {
    validate_changed(&Value::Null, object, ty)
}

/// Skips the parts that are unchanged since `before`. A rule looks only inside its struct, so they have no new error.
pub fn validate_changed(before: &Value, object: &Value, ty: Type) -> Vec<ValidationError> {
    let root = Cursor { value: object, ty, path: Path::default() };
    let mut errors = Vec::new();

    visit(&root.field("spec"), &before["spec"], &mut errors);
    errors
}

fn visit(cursor: &Cursor, before: &Value, errors: &mut Vec<ValidationError>) {
    if !cursor.ty.is_native() {
        return;
    }

    let Value::Object(fields) = cursor.value else {
        // An item is compared with the old one only if it has the same key and the same position.
        for (position, item) in cursor.items().iter().enumerate() {
            let is_same_item = item.path.last() == Some(&cursor.ty.element_of(&before[position], position));
            visit(item, if is_same_item { &before[position] } else { &Value::Null }, errors);
        }
        return;
    };

    if let Some(go_type) = cursor.ty.name() {
        check_choices(cursor, go_type, errors);
        check_type(cursor, go_type, errors);
        for rule in UNIQUE_ITEMS.iter().filter(|rule| rule.go_type == go_type) {
            check_unique(cursor, rule, errors);
        }
        errors.extend(relations::validate(cursor, go_type));
    }

    // We have no rule for the schemas in a CustomResourceDefinition, and they nest without limit.
    for (name, value) in fields.iter().filter(|(name, value)| is_collection(value) && *name != "openAPIV3Schema") {
        if *value != before[name] {
            visit(&cursor.field(name), &before[name], errors);
        }
    }
}

fn check_choices(cursor: &Cursor, go_type: &str, errors: &mut Vec<ValidationError>) {
    for (_, choices) in AT_MOST_ONE.iter().filter(|(name, _)| *name == go_type) {
        let fields: Vec<_> = choices.iter().copied().filter(|name| cursor.has(name)).collect();
        if fields.len() > 1 {
            errors.push(cursor.error(Rule::OneOf { fields }));
        }
    }

    for (_, choices) in AT_LEAST_ONE.iter().filter(|(name, _)| *name == go_type) {
        if !choices.iter().any(|name| cursor.has(name)) && !has_unknown_field(cursor) {
            errors.push(cursor.error(Rule::Required { fields: choices.to_vec() }));
        }
    }
}

/// A newer server may accept a field that we do not know as one of the required choices.
fn has_unknown_field(cursor: &Cursor) -> bool {
    cursor.value.as_object().into_iter().flatten().any(|(name, _)| cursor.ty.rejects_field(name))
}

fn check_type(cursor: &Cursor, go_type: &str, errors: &mut Vec<ValidationError>) {
    for rule in FORBIDDEN_FOR_TYPE.iter().filter(|rule| rule.go_type == go_type) {
        if cursor.has(rule.field) && rule.types.iter().any(|name| cursor.value["type"] == *name) {
            let (field, by) = (below(&cursor.path, &[rule.field]), below(&cursor.path, &["type"]));
            errors.push(cursor.error(Rule::RuledOut { field, by }));
        }
    }
}

fn check_unique(cursor: &Cursor, rule: &UniqueItems, errors: &mut Vec<ValidationError>) {
    let values = rule.lists.iter().flat_map(|list| items(&cursor.value[list])).map(|item| &item[rule.field]);
    if values.filter(|value| !value.is_null()).count() < 2 {
        return;
    }

    let mut by_identity = BTreeMap::<Vec<String>, Vec<Cursor>>::new();
    for item in rule.lists.iter().flat_map(|list| cursor.field(list).items()).filter(|item| item.has(rule.field)) {
        let identity = [rule.field].iter().chain(rule.within).map(|name| item.value[name].to_string()).collect();
        by_identity.entry(identity).or_default().push(item.field(rule.field));
    }

    for repeated in by_identity.into_values().filter(|fields| fields.len() > 1) {
        let name = repeated[0].value.as_str().filter(|_| rule.field == "name");
        let mut fields: Vec<_> = repeated.into_iter().map(|field| field.path).collect();
        fields.dedup();

        let rule_broken = match name {
            Some(name) => Rule::DuplicateName { name: name.into(), fields },
            None => Rule::DuplicateValue { fields },
        };
        errors.push(match rule.lists {
            [list] => cursor.field(list).error(rule_broken),
            _ => cursor.error(rule_broken),
        });
    }
}

/// The struct may have at most one of these fields.
const AT_MOST_ONE: &[(&str, &[&str])] = &[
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
const AT_LEAST_ONE: &[(&str, &[&str])] = &[
    ("Container", &["image"]),
    ("EnvVarSource", &["configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef"]),
    ("LifecycleHandler", &["exec", "httpGet", "sleep", "tcpSocket"]),
    ("PodSpec", &["containers"]),
    ("Probe", &["exec", "grpc", "httpGet", "tcpSocket"]),
];

/// A field that the struct may not have while its `type` is one of some values.
struct ForbiddenForType {
    go_type: &'static str,
    field: &'static str,
    types: &'static [&'static str],
}

const NO_LOAD_BALANCER: &[&str] = &["ClusterIP", "ExternalName", "NodePort"];
const NO_LOCAL_PROFILE: &[&str] = &["RuntimeDefault", "Unconfined"];

const FORBIDDEN_FOR_TYPE: &[ForbiddenForType] = &[
    ForbiddenForType { go_type: "DeploymentStrategy", field: "rollingUpdate", types: &["Recreate"] },
    ForbiddenForType { go_type: "SeccompProfile", field: "localhostProfile", types: NO_LOCAL_PROFILE },
    ForbiddenForType { go_type: "ServiceSpec", field: "allocateLoadBalancerNodePorts", types: NO_LOAD_BALANCER },
    ForbiddenForType { go_type: "ServiceSpec", field: "clusterIP", types: &["ExternalName"] },
    ForbiddenForType { go_type: "ServiceSpec", field: "loadBalancerClass", types: NO_LOAD_BALANCER },
    ForbiddenForType { go_type: "ServiceSpec", field: "loadBalancerSourceRanges", types: NO_LOAD_BALANCER },
    ForbiddenForType { go_type: "StatefulSetUpdateStrategy", field: "rollingUpdate", types: &["OnDelete"] },
];

/// The items of some lists of a struct, which must differ in `field` or in one of `within`.
struct UniqueItems {
    go_type: &'static str,
    lists: &'static [&'static str],
    field: &'static str,
    within: &'static [&'static str],
}

const UNIQUE_ITEMS: &[UniqueItems] = &[
    UniqueItems { go_type: "Container", lists: &["ports"], field: "name", within: &[] },
    UniqueItems { go_type: "Container", lists: &["ports"], field: "hostPort", within: &["hostIP", "protocol"] },
    UniqueItems { go_type: "Container", lists: &["volumeMounts"], field: "mountPath", within: &[] },
    UniqueItems { go_type: "PodSpec", lists: &CONTAINER_LISTS, field: "name", within: &[] },
    UniqueItems {
        go_type: "PodSpec",
        lists: &["topologySpreadConstraints"],
        field: "topologyKey",
        within: &["whenUnsatisfiable"],
    },
    UniqueItems { go_type: "PodSpec", lists: &["volumes"], field: "name", within: &[] },
    UniqueItems { go_type: "ServiceSpec", lists: &["ports"], field: "name", within: &[] },
    UniqueItems { go_type: "ServiceSpec", lists: &["ports"], field: "nodePort", within: &["protocol"] },
    UniqueItems { go_type: "ServiceSpec", lists: &["ports"], field: "port", within: &["protocol"] },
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

/// Whether this live value may be invalid together with one that the manifest has and the object has lost. A probe's
/// `exec` may have replaced its `httpGet`, and a port may be the old one under a new number.
pub fn may_exclude_declared_value(root: Type, path: &Path, value: &Value) -> bool {
    match &path[..] {
        [parent @ .., Element::Field(name)] => {
            let go_type = root.at(parent).name();
            AT_MOST_ONE
                .iter()
                .any(|(struct_name, choices)| Some(*struct_name) == go_type && choices.contains(&name.as_str()))
        }
        // We do not know the rules of a custom resource.
        [.., Element::Key(_)] if !root.is_native() => path.name_at(0) != Some("metadata"),
        [parent @ .., Element::Field(list), Element::Key(key)] => {
            let go_type = root.at(parent).name();
            let mut rules =
                UNIQUE_ITEMS.iter().filter(|rule| Some(rule.go_type) == go_type && rule.lists.contains(&list.as_str()));
            rules.any(|rule| value.get(rule.field).is_some() && key.iter().all(|(name, _)| name != rule.field))
        }
        _ => false,
    }
}
