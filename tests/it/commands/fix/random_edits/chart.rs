//! A chart for some manifests, written as people write one: the usual fields come from values, and the rest is fixed.

use serde_json::{Map, Value, json};

use crate::support::lab::Lab;
use crate::support::text;

const SCALARS: [&str; 7] = ["image", "replicas", "size", "schedule", "backoffLimit", "type", "serviceAccountName"];
const COLLECTIONS: [&str; 18] = [
    "labels",
    "selector",
    "strategy",
    "ports",
    "volumes",
    "volumeMounts",
    "env",
    "args",
    "resources",
    "readinessProbe",
    "tolerations",
    "data",
    "stringData",
    "rules",
    "ingress",
    "tags",
    "atomicMap",
    "granularMap",
];

/// Returns the chart's folder.
pub fn write_chart(lab: &Lab, name: &str, manifests: &[Value]) -> String {
    let folder = format!("./charts/{name}");
    let mut values = Map::new();
    for manifest in manifests {
        let file = format!("{folder}/templates/{}.yaml", text(&manifest["kind"]).to_lowercase());
        lab.write(&file, template(manifest, 0, &mut values));
    }
    lab.write(&format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write(&format!("{folder}/values.yaml"), serde_saphyr::to_string(&values).unwrap());
    folder
}

/// Block YAML for a map, which adds to `values` what it takes from them.
fn template(map: &Value, indent: usize, values: &mut Map<String, Value>) -> String {
    let mut lines = String::new();
    for (name, value) in map.as_object().unwrap() {
        let key = format!("{name}{}", values.len());
        let is_collection = value.is_object() || value.is_array();
        let is_from_values = if is_collection { &COLLECTIONS[..] } else { &SCALARS }.contains(&name.as_str());
        if is_from_values {
            values.insert(key.clone(), value.clone());
        }

        let inner = indent + 2;
        let rest = match value {
            Value::String(_) if is_from_values => format!(" {{{{ .Values.{key} | quote }}}}\n"),
            Value::Number(_) if is_from_values => format!(" {{{{ .Values.{key} }}}}\n"),
            _ if is_from_values => format!("\n{:inner$}{{{{- toYaml .Values.{key} | nindent {inner} }}}}\n", ""),
            Value::Object(_) => format!("\n{}", template(value, inner, values)),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                let item = |item| format!("{:indent$}- {}", "", template(item, inner, values).trim_start());
                format!("\n{}", items.iter().map(item).collect::<String>())
            }
            _ => format!(" {value}\n"),
        };
        lines += &format!("{:indent$}{name}:{rest}", "");
    }

    for (name, empty) in optional_fields(map).into_iter().filter(|(name, _)| map.get(name).is_none()) {
        let (key, inner) = (format!("{name}{}", values.len()), indent + 2);
        let value = if empty.is_string() {
            " {{ . | quote }}".into()
        } else {
            format!("\n{{{{- toYaml . | nindent {inner} }}}}")
        };
        lines += &format!("{{{{- with .Values.{key} }}}}\n{:indent$}{name}:{value}\n{{{{- end }}}}\n", "");
        values.insert(key, empty);
    }
    lines
}

/// The fields that charts offer and leave empty, as `helm create`'s does.
fn optional_fields(map: &Value) -> Vec<(&'static str, Value)> {
    let has = |name: &str| map.get(name).is_some();
    if has("labels") {
        vec![("annotations", json!({}))]
    } else if has("containers") {
        vec![("nodeSelector", json!({})), ("tolerations", json!([])), ("serviceAccountName", json!(""))]
    } else if has("image") {
        vec![("resources", json!({})), ("env", json!([]))]
    } else if has("ports") && has("selector") {
        vec![("type", json!(""))]
    } else {
        Vec::new()
    }
}
