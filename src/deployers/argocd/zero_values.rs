//! Argo CD writes an Application back without the zero values that mean nothing to it, such as `prune: false` or
//! `syncPolicy: {}`. It does that by itself, so their absence is no drift and nobody's edit.

use serde_json::{Map, Value};

use super::is_application;
use crate::model::object::Identity;
use crate::model::path::{Element, Path};
use crate::model::value::{is_zero, same};

/// Maps whose contents are the user's, and are kept as they are.
const FREE_FORM: [&str; 7] =
    ["annotations", "commonAnnotations", "commonLabels", "labels", "map", "options", "valuesObject"];
/// Scalars that mean one thing when they are zero, and another when they are absent.
const OPTIONAL_SCALARS: [&str; 5] = ["count", "enabled", "factor", "revisionHistoryLimit", "string"];
/// The structs that switch nothing on when they are empty, each after its parent. Others do, such as `automated: {}`.
const INERT_STRUCTS: [[&str; 2]; 5] = [
    ["spec", "syncPolicy"],
    ["source", "directory"],
    ["source", "helm"],
    ["source", "kustomize"],
    ["directory", "jsonnet"],
];

/// Whether this is a field of an Application, and its two values differ only in what Argo CD drops. `None` is absent.
pub fn differ_only_in_dropped_zeros(id: &Identity, path: &Path, values: [Option<&Value>; 2]) -> bool {
    if !is_application(id) {
        return false;
    }
    let names: Vec<_> = path.iter().filter_map(Element::name).collect();
    let [.., parent, name] = names[..] else { return false };
    if names[0] != "spec" || names[..names.len() - 1].iter().any(|name| FREE_FORM.contains(name)) {
        return false;
    }

    match values.map(|value| as_written_back(parent, name, value?)) {
        [Some(one), Some(other)] => same(&one, &other),
        [one, other] => one.is_none() && other.is_none(),
    }
}

/// `None` if the field is dropped.
fn as_written_back(parent: &str, name: &str, value: &Value) -> Option<Value> {
    let is_free_form = FREE_FORM.contains(&name);
    let kept = if is_free_form { value.clone() } else { without_zeros(name, value) };

    let may_be_dropped = match kept {
        Value::Object(_) => is_free_form || INERT_STRUCTS.contains(&[parent, name]),
        Value::Null => true,
        _ => !OPTIONAL_SCALARS.contains(&name),
    };
    (!may_be_dropped || !is_zero(&kept)).then_some(kept)
}

fn without_zeros(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let written = |(key, field): (&String, _)| Some((key.clone(), as_written_back(name, key, field)?));
            fields.iter().filter_map(written).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.iter().map(|item| without_zeros(name, item)).collect(),
        scalar => scalar.clone(),
    }
}

#[test]
fn a_zero_that_means_something_is_kept() {
    use serde_json::json;

    let meaningful = [
        json!({"syncPolicy": {"automated": {}}}),
        json!({"syncPolicy": {"automated": {"enabled": false}}}),
        json!({"revisionHistoryLimit": 0}),
        json!({"source": {"plugin": {}}}),
        json!({"source": {"helm": {"valuesObject": {"ingress": {"create": false}}}}}),
        json!({"sources": [{"directory": {}}]}),
    ];
    for spec in meaningful {
        assert_eq!(without_zeros("spec", &spec), spec);
    }
}
