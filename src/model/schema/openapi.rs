//! Reduces OpenAPI documents (v2 or v3) to a schema table.
//!
//! A table has one line per kind (`apps/v1/Deployment`) and per named type (`apps.v1.DeploymentSpec`):
//! the name, a tab, and its [`Shape`] as JSON.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shape::{ListShape, MapShape, Shape};

/// Definitions with these prefixes are Go types; all others are custom resources.
const BUILT_IN: [&str; 4] = [
    "io.k8s.api.",
    "io.k8s.apimachinery.pkg.apis.",
    "io.k8s.apiextensions-apiserver.pkg.apis.",
    "io.k8s.kube-aggregator.pkg.apis.",
];

/// Where documents define the same name, the first one wins.
pub fn table(documents: &[Value]) -> String {
    let mut definitions = BTreeMap::new();
    for document in documents.iter().rev() {
        let schemas = document["components"]["schemas"].as_object().or(document["definitions"].as_object());
        definitions.extend(schemas.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema)));
    }
    let mut reducer = Reducer { definitions: &definitions, pending: Vec::new() };
    let mut lines = BTreeMap::new();
    for (name, schema) in &definitions {
        let Some([kind]) = schema["x-kubernetes-group-version-kind"].as_array().map(Vec::as_slice) else { continue };
        if schema["properties"]["metadata"].to_string().contains("ListMeta") {
            continue;
        }
        let parts = ["group", "version", "kind"].map(|part| kind[part].as_str().unwrap_or_default());
        let shape = if short_name(name) == *name { reducer.shape(schema) } else { reducer.reference(name) };
        lines.insert(parts.join("/").trim_start_matches('/').to_string(), shape);
    }
    while let Some(name) = reducer.pending.pop() {
        if let Some(schema) = definitions.get(name).filter(|_| !lines.contains_key(short_name(name))) {
            lines.insert(short_name(name).into(), reducer.shape(schema));
        }
    }
    let line = |(name, shape)| Some(format!("{name}\t{}\n", serde_json::to_string(&shape).ok()?));
    lines.into_iter().filter_map(line).collect()
}

fn short_name(name: &str) -> &str {
    BUILT_IN.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

struct Reducer<'a> {
    definitions: &'a BTreeMap<&'a str, &'a Value>,
    /// Named types that were referred to.
    pending: Vec<&'a str>,
}

impl<'a> Reducer<'a> {
    fn reference(&mut self, name: &'a str) -> Shape {
        match name.strip_prefix("io.k8s.apimachinery.pkg.") {
            Some("api.resource.Quantity") => Shape::Quantity,
            Some("util.intstr.IntOrString") => Shape::Scalar,
            Some("apis.meta.v1.Time" | "apis.meta.v1.MicroTime") => Shape::Time,
            Some("runtime.RawExtension") => Shape::Opaque,
            _ => {
                self.pending.push(name);
                Shape::Named(short_name(name).into())
            }
        }
    }

    fn shape(&mut self, schema: &'a Value) -> Shape {
        if let Some(target) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            let name = target.rsplit('/').next().unwrap_or(target);
            // A field can overrule its type, as a volume's granular `claimRef` does.
            if let Some(grain) = schema["x-kubernetes-map-type"].as_str()
                && let Some(definition) = self.definitions.get(name).filter(|_| short_name(name) != name)
                && let Shape::Map(map) = self.map(definition)
            {
                return Shape::Map(Box::new(MapShape { atomic: grain == "atomic", ..*map }));
            }
            return self.reference(name);
        }
        match schema["type"].as_str() {
            Some("array") => self.list(schema),
            Some("object") => self.map(schema),
            Some("string") if schema["format"] == "byte" => Shape::Bytes,
            Some(_) => Shape::Scalar,
            None if schema["x-kubernetes-int-or-string"] == true => Shape::Scalar,
            None if schema["properties"].is_object() => self.map(schema),
            None => Shape::Free,
        }
    }

    fn map(&mut self, schema: &'a Value) -> Shape {
        let mut map = MapShape { atomic: schema["x-kubernetes-map-type"] == "atomic", ..MapShape::default() };
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let shape = self.shape(field);
            // On a Go struct, a default of `{}` only says that the field is no pointer.
            if !field["default"].is_null() && !matches!(shape, Shape::Named(_) | Shape::Quantity | Shape::Time) {
                map.defaults.insert(name.clone(), field["default"].clone());
            }
            map.fields.insert(name.clone(), shape);
        }
        let others = &schema["additionalProperties"];
        if others.is_object() {
            map.values = Some(self.shape(others));
        } else if map.fields.is_empty() || *others == true || schema["x-kubernetes-preserve-unknown-fields"] == true {
            map.values = Some(Shape::Free);
        }
        Shape::Map(Box::new(map))
    }

    fn list(&mut self, schema: &'a Value) -> Shape {
        let mut list = ListShape { item: self.shape(&schema["items"]), ..ListShape::default() };
        let merges = schema["x-kubernetes-patch-strategy"].as_str().is_some_and(|how| how.contains("merge"));
        let name = |key: &Value| key.as_str().map(String::from);
        match schema["x-kubernetes-list-type"].as_str() {
            Some("map") => {
                list.keys =
                    schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten().filter_map(name).collect();
            }
            Some("set") => list.set = true,
            // Older servers mark keyed lists and sets only for strategic merge.
            None if merges => {
                list.keys.extend(name(&schema["x-kubernetes-patch-merge-key"]));
                list.set = list.keys.is_empty();
            }
            _ => {}
        }
        Shape::List(Box::new(list))
    }
}
