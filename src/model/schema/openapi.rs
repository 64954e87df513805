//! Reduces OpenAPI documents (v2 or v3) to a schema table, which is far smaller and quicker to load. The same code
//! builds the embedded table, and the tables for a server's custom resources.
//!
//! A table has one line per kind (`apps/v1/Deployment`) and per named type (`apps.v1.DeploymentSpec`): the name, a tab,
//! and its [`Shape`] as JSON.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shape::{ListShape, MapShape, PatchStrategy, Shape};

/// Definitions with these prefixes are Go types; all others are custom resources.
const BUILT_IN: [&str; 4] = [
    "io.k8s.api.",
    "io.k8s.apimachinery.pkg.apis.",
    "io.k8s.apiextensions-apiserver.pkg.apis.",
    "io.k8s.kube-aggregator.pkg.apis.",
];

/// Where documents define the same name, the first one wins.
pub fn table(documents: &[Value]) -> String {
    let definitions = definitions(documents);
    let mut builder = ShapeBuilder { definitions: &definitions, pending: Vec::new() };
    let mut shapes = BTreeMap::new();

    for (name, schema) in &definitions {
        if let Some(kind) = kind_of(schema) {
            let shape = if is_go_type(name) { builder.reference(name) } else { builder.shape(schema) };
            shapes.insert(kind, shape);
        }
    }

    while let Some(name) = builder.pending.pop() {
        if let Some(schema) = definitions.get(name)
            && !shapes.contains_key(short_name(name))
        {
            shapes.insert(short_name(name).into(), builder.shape(schema));
        }
    }

    shapes.iter().filter_map(|(name, shape)| line(name, shape)).collect()
}

/// The schemas of all documents, by their full names.
pub fn definitions(documents: &[Value]) -> BTreeMap<&str, &Value> {
    let mut definitions = BTreeMap::new();

    for document in documents {
        let schemas = document["components"]["schemas"].as_object().or(document["definitions"].as_object());
        for (name, schema) in schemas.into_iter().flatten() {
            definitions.entry(name.as_str()).or_insert(schema);
        }
    }

    definitions
}

/// `apps/v1/Deployment`, if `schema` describes one kind of object, and not a list of them.
pub fn kind_of(schema: &Value) -> Option<String> {
    let [kind] = schema["x-kubernetes-group-version-kind"].as_array()?.as_slice() else { return None };
    if schema["properties"]["metadata"].to_string().contains("ListMeta") {
        return None;
    }

    let parts = ["group", "version", "kind"].map(|part| kind[part].as_str().unwrap_or_default());
    Some(parts.join("/").trim_start_matches('/').to_string())
}

/// The full name of the definition that `schema` refers to.
pub fn referent(schema: &Value) -> Option<&str> {
    let target = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str())?;
    target.rsplit('/').next()
}

fn line(name: &str, shape: &Shape) -> Option<String> {
    let json = serde_json::to_string(shape).ok()?;
    Some(format!("{name}\t{json}\n"))
}

fn is_go_type(name: &str) -> bool {
    short_name(name) != name
}

fn patch_strategy(field: &Value) -> PatchStrategy {
    let strategies = field["x-kubernetes-patch-strategy"].as_str().unwrap_or_default();
    let has = |wanted| strategies.split(',').any(|strategy| strategy == wanted);

    PatchStrategy {
        merge: has("merge"),
        key: field["x-kubernetes-patch-merge-key"].as_str().map(String::from),
        retain_keys: has("retainKeys"),
        replace: has("replace"),
    }
}

/// The name under which a table lists a definition.
pub fn short_name(name: &str) -> &str {
    BUILT_IN.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

/// Converts OpenAPI schemas to [`Shape`]s.
struct ShapeBuilder<'a> {
    definitions: &'a BTreeMap<&'a str, &'a Value>,
    /// The named types that a shape referred to, and that may still need a line in the table.
    pending: Vec<&'a str>,
}

impl<'a> ShapeBuilder<'a> {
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
        if let Some(name) = referent(schema) {
            return self.with_overridden_map_type(name, schema).unwrap_or_else(|| self.reference(name));
        }

        match schema["type"].as_str() {
            Some("array") => Shape::List(Box::new(self.list(schema))),
            Some("object") => Shape::Map(Box::new(self.map(schema))),
            Some("string") if schema["format"] == "byte" => Shape::Bytes,
            Some(_) => Shape::Scalar,
            None if schema["x-kubernetes-int-or-string"] == true => Shape::Scalar,
            None if schema["properties"].is_object() => Shape::Map(Box::new(self.map(schema))),
            None => Shape::Free,
        }
    }

    /// A field can override the map type of the struct that it refers to. For example, a PersistentVolume's `claimRef`
    /// is granular, although its type is atomic.
    fn with_overridden_map_type(&mut self, name: &str, field: &Value) -> Option<Shape> {
        let granularity = field["x-kubernetes-map-type"].as_str()?;
        let definition = self.definitions.get(name).filter(|_| is_go_type(name))?;

        let map = MapShape { atomic: granularity == "atomic", ..self.map(definition) };
        Some(Shape::Map(Box::new(map)))
    }

    fn map(&mut self, schema: &'a Value) -> MapShape {
        let mut map = MapShape { atomic: schema["x-kubernetes-map-type"] == "atomic", ..MapShape::default() };

        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let shape = self.shape(field);
            // On a field that is a Go struct, a default of `{}` only means that the field is not a pointer.
            if !field["default"].is_null() && !matches!(shape, Shape::Named(_) | Shape::Quantity | Shape::Time) {
                map.defaults.insert(name.clone(), field["default"].clone());
            }
            map.fields.insert(name.into(), shape);

            let strategy = patch_strategy(field);
            if strategy != PatchStrategy::PLAIN {
                map.patches.insert(name.clone(), strategy);
            }
        }

        let others = &schema["additionalProperties"];
        if others.is_object() {
            map.values = Some(self.shape(others));
        } else if map.fields.is_empty() || *others == true || schema["x-kubernetes-preserve-unknown-fields"] == true {
            map.values = Some(Shape::Free);
        }

        map
    }

    fn list(&mut self, schema: &'a Value) -> ListShape {
        let mut list = ListShape { item: self.shape(&schema["items"]), ..ListShape::default() };
        let strategy = patch_strategy(schema);

        match schema["x-kubernetes-list-type"].as_str() {
            Some("map") => {
                let keys = schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten();
                list.keys = keys.filter_map(Value::as_str).map(String::from).collect();
            }
            Some("set") => list.set = true,
            // Older servers mark keyed lists and sets only for strategic merge.
            None if strategy.merge => {
                list.keys.extend(strategy.key);
                list.set = list.keys.is_empty();
            }
            _ => {}
        }

        list
    }
}
