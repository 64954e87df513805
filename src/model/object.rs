//! A Kubernetes object, with its managedFields decoded and set apart.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::entry::{Entry, Owners};
use super::manager::{Class, Globs, Role};
use super::path::{Element, Path};
use super::problem::Problem;
use super::value;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const LAST_APPLIED_PATH: [&str; 3] = ["metadata", "annotations", LAST_APPLIED];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// An apiVersion's group and version. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Identity {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn is_core(&self, kind: &str) -> bool {
        self.group().is_empty() && self.kind == kind
    }

    /// Whether `word` is this kind's plural by the usual rules, for when there is no server to ask.
    pub fn has_plural(&self, word: &str) -> bool {
        let kind = self.kind.to_lowercase();
        let rest = word.strip_prefix(kind.trim_end_matches('y'));
        matches!(rest, Some("s" | "es" | "ies" | "ys")) || (word == kind && kind.ends_with('s'))
    }

    /// Whether `live` is the object that this manifest declares, in whichever version.
    pub fn declares(&self, live: &Identity) -> bool {
        (self.group(), &self.kind, &self.name) == (live.group(), &live.kind, &live.name)
            && (self.namespace.is_none() || live.namespace.is_none() || self.namespace == live.namespace)
    }

    /// `deployment.apps/web`, as kubectl prints and accepts it.
    pub fn reference(&self) -> String {
        let dot = if self.group().is_empty() { "" } else { "." };
        let name = if self.name.is_empty() { "<unnamed>" } else { &self.name };
        format!("{}{dot}{}/{name}", self.kind.to_lowercase(), self.group())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reference())?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

/// The apiVersion and kind of a typed list's items, which do not carry their own.
#[derive(Clone, Debug)]
pub struct ItemType {
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub id: Identity,
    /// The object without `metadata.managedFields`. Always a map with a map under `metadata`.
    pub body: Value,
    pub entries: Vec<Entry>,
    /// One problem for each entry that could not be decoded.
    pub damage: Vec<Problem>,
    /// The file and document, for an object that did not come from a server.
    pub origin: Option<String>,
}

impl Object {
    pub fn new(value: Value, item_type: Option<&ItemType>) -> Result<Self, Problem> {
        let not_an_object = |why| Problem::new(format!("not a Kubernetes object: {why}"));
        let Value::Object(mut body) = value else {
            return Err(not_an_object("it is not a map of fields"));
        };
        if let Some(item_type) = item_type
            && body.get("kind").is_none_or(|kind| kind == "PartialObjectMetadata")
        {
            body.insert("apiVersion".into(), item_type.api_version.clone().into());
            body.insert("kind".into(), item_type.kind.clone().into());
        }
        let text = |map: &Map<String, Value>, key| match map.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
            Some(_) => Err(Problem::new(format!("its {key} is not a string")).hint("put the value in quotes")),
        };
        let kind = text(&body, "kind")?.ok_or_else(|| not_an_object("it has no kind"))?;
        let api_version = text(&body, "apiVersion")?.ok_or_else(|| not_an_object("it has no apiVersion"))?;
        let Some(Value::Object(metadata)) = body.get_mut("metadata") else {
            return Err(not_an_object("it has no metadata"));
        };
        let name = text(metadata, "name")?.unwrap_or_default();
        let id = Identity { api_version, kind, namespace: text(metadata, "namespace")?, name };
        let (entries, damage) = decode_entries(metadata.remove("managedFields"), &id);
        Ok(Self { id, body: body.into(), entries, damage, origin: None })
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.body["metadata"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }

    /// The last-applied annotation, parsed. `Some(None)` if it is there but is no JSON object.
    pub fn last_applied(&self) -> Option<Option<Value>> {
        let text = self.annotation(LAST_APPLIED).filter(|text| !text.is_empty())?;
        Some(value::parse_json(text.as_bytes()).ok().filter(Value::is_object))
    }

    pub fn set_namespace(&mut self, namespace: Option<&str>) {
        self.id.namespace = namespace.map(String::from);
        if let Some(metadata) = self.body["metadata"].as_object_mut() {
            match namespace {
                Some(namespace) => metadata.insert("namespace".into(), namespace.into()),
                None => metadata.remove("namespace"),
            };
        }
    }

    /// The entries that list exactly this path.
    pub fn owners_of(&self, path: &[Element]) -> Owners {
        self.entries.iter().filter(|entry| entry.fields.contains(path)).map(|entry| entry.owner.clone()).collect()
    }

    /// For a Secret's `data.KEY`, those who applied it as `stringData.KEY`.
    pub fn string_data_owners(&self, path: &Path) -> Owners {
        let key = path.name_at(1).filter(|_| self.id.is_core("Secret") && path.name_at(0) == Some("data"));
        key.map(|key| self.owners_of(&Path::of(&["stringData", key]))).unwrap_or_default()
    }

    /// Applies the user's `--class` rules. The last rule that matches wins.
    pub fn reclassify(&mut self, rules: &[(Globs, Class)]) {
        for entry in &mut self.entries {
            if let Some((_, class)) = rules.iter().rfind(|(globs, _)| globs.matches(&entry.owner)) {
                Arc::make_mut(&mut entry.owner).role = Role::declared(*class);
            }
        }
    }
}

fn decode_entries(managed_fields: Option<Value>, id: &Identity) -> (Vec<Entry>, Vec<Problem>) {
    let damaged = |message: String| {
        Problem::new(message).about(id).hint("fields shown as unowned may be that entry's; save the object again")
    };
    let (mut entries, mut damage) = (Vec::new(), Vec::new());
    match managed_fields {
        None | Some(Value::Null) => {}
        Some(Value::Array(list)) => {
            for (index, entry) in list.into_iter().enumerate() {
                let name = entry["manager"].as_str().map(String::from);
                match Entry::decode(entry) {
                    Ok(entry) => entries.push(entry),
                    Err(why) => {
                        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
                        damage.push(damaged(format!("managedFields entry {}{name} is damaged: {why}", index + 1)));
                    }
                }
            }
        }
        Some(_) => damage.push(damaged("managedFields is damaged: it is not a list".into())),
    }
    (entries, damage)
}

/// Whether the server ever records an owner for this path.
pub fn is_tracked(path: &Path) -> bool {
    match (path.len(), path.name_at(0), path.name_at(1)) {
        (1, Some("apiVersion" | "kind"), _) => false,
        (2, Some("metadata"), Some(name)) => !matches!(
            name,
            "name"
                | "namespace"
                | "creationTimestamp"
                | "selfLink"
                | "uid"
                | "clusterName"
                | "generation"
                | "managedFields"
                | "resourceVersion"
        ),
        _ => true,
    }
}

/// Whether a path is one that people declare: not status, and not a mark that kubectl or the server sets.
pub fn is_declarable(path: &Path) -> bool {
    const MARKS: [[&str; 3]; 3] = [
        LAST_APPLIED_PATH,
        ["metadata", "annotations", "deprecated.daemonset.template.generation"],
        ["metadata", "labels", "kubernetes.io/metadata.name"],
    ];
    is_tracked(path) && !path.is_status() && !MARKS.iter().any(|mark| path.is(mark))
}

/// Edits the map under `key`, which is made first if anything else stands there.
pub fn map_at(parent: &mut Map<String, Value>, key: &str, edit: impl FnOnce(&mut Map<String, Value>)) {
    let mut map = match parent.remove(key) {
        Some(Value::Object(map)) => map,
        _ => Map::new(),
    };
    edit(&mut map);
    parent.insert(key.into(), map.into());
}
