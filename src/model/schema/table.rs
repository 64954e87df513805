//! Loads the tables in which each line is a name, a tab and JSON. The schemas and the observed defaults are both stored
//! in this way.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use compact_str::{CompactString, format_compact};
use foldhash::{HashMap, HashMapExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::openapi;
use super::shape::Shape;
use crate::model::value::items;

pub(super) static BUILT_IN: LazyLock<Table> = LazyLock::new(|| Table::new(include_str!("built_in.tsv").into()));

/// The shapes of kinds and named types, as [`openapi`](super::openapi) writes them.
pub type Table = LazyTable<Shape>;

/// A table that parses each line on first use, to keep start-up short.
pub struct LazyTable<T> {
    text: Cow<'static, str>,
    /// Few lines are ever parsed, and a box keeps the others small.
    lines: HashMap<CompactString, (Range<usize>, OnceLock<Box<T>>)>,
}

impl<T: DeserializeOwned + Default> LazyTable<T> {
    pub fn new(text: Cow<'static, str>) -> Self {
        let mut lines = HashMap::with_capacity(memchr::memchr_iter(b'\n', text.as_bytes()).count());
        let mut start = 0;

        for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]) {
            if let Some((name, json)) = text[start..end].split_once('\t') {
                lines.insert(name.into(), (end - json.len()..end, OnceLock::new()));
            }
            start = end;
        }

        Self { text, lines }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        let (range, parsed) = self.lines.get(name)?;
        Some(parsed.get_or_init(|| serde_json::from_str(&self.text[range.clone()]).unwrap_or_default()))
    }
}

impl Table {
    /// The schemas that a CRD declares, for a server that does not have them yet.
    pub fn of_definition(definition: &Value) -> Self {
        let spec = &definition["spec"];
        let as_published = |version: &Value| {
            let mut schema = version["schema"]["openAPIV3Schema"].as_object()?.clone();
            let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
            properties.extend(["apiVersion", "kind"].map(|name| (name.into(), json!({"type": "string"}))));
            properties.insert("metadata".into(), json!({"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}));

            let kind = json!({"group": spec["group"], "version": version["name"], "kind": spec["names"]["kind"]});
            schema.insert("x-kubernetes-group-version-kind".into(), json!([kind]));
            schema.insert("properties".into(), properties.into());
            Some((version["name"].to_string(), Value::from(schema)))
        };
        let definitions: Value = items(&spec["versions"]).filter_map(as_published).collect();

        let of_metadata = BUILT_IN.text.split_inclusive('\n').filter(|line| line.starts_with("meta.v1."));
        Self::new((of_metadata.collect::<String>() + &openapi::table(&[json!({"definitions": definitions})])).into())
    }
}

/// The correctly capitalised name of a built-in kind, given its name in any case.
pub fn built_in_kind_name(api_version: &str, kind: &str) -> Option<&'static str> {
    let wanted = format_compact!("{api_version}/{kind}");
    let name = match BUILT_IN.lines.get_key_value(&wanted) {
        Some((exact, _)) => exact,
        None => BUILT_IN.lines.keys().find(|name| name.eq_ignore_ascii_case(&wanted))?,
    };
    name.rsplit('/').next()
}
