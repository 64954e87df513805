//! [`Object`], the form in which every command sees a Kubernetes object, whether it came from a cluster or a file. Its
//! body stays plain JSON, so any kind works. Its managedFields are decoded, and kept beside the body. This file also
//! has the facts that hold for every object, such as which paths can have an owner.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chart_file::ChartFile;
use super::entry::{Entry, Owner, Owners, owners_of};
use super::path::{Element, Path};
use super::problem::Problem;
use super::value::{MAX_DEPTH, is_too_deep, parse_json, too_deep};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const LAST_APPLIED_PATH: [&str; 3] = ["metadata", "annotations", LAST_APPLIED];

/// What identifies an object. `namespace` is `None` for a cluster-scoped object, or a manifest that names none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

/// Group, kind and name. Two objects can only be the same object if these are equal.
pub type GroupKindName = (String, String, String);

/// An apiVersion's group and version. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Identity {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn group_kind_name(&self) -> GroupKindName {
        (self.group().into(), self.kind.clone(), self.name.clone())
    }

    pub fn is_core(&self, kind: &str) -> bool {
        self.group().is_empty() && self.kind == kind
    }

    /// Whether `word` is a plausible English plural of this kind. Used when there is no server to ask.
    pub fn has_plural(&self, word: &str) -> bool {
        let kind = self.kind.to_lowercase();
        let rest = word.strip_prefix(kind.trim_end_matches('y'));
        matches!(rest, Some("s" | "es" | "ies" | "ys")) || (word == kind && kind.ends_with('s'))
    }

    /// Whether `live` is the object that this manifest declares. Ignores the version, and a namespace that either
    /// lacks.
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

/// A Kubernetes object of any kind.
#[derive(Clone, Debug)]
pub struct Object {
    pub id: Identity,
    /// The object without `metadata.managedFields`. Always a map with a map under `metadata`.
    pub body: Value,
    /// The entries of `metadata.managedFields` that could be decoded.
    pub entries: Vec<Entry>,
    /// One problem for each entry that could not be decoded.
    pub decode_errors: Vec<Problem>,
    /// The file and document, for an object that did not come from a server.
    pub origin: Option<String>,
    /// For a manifest that `helm template` printed.
    pub chart_file: Option<ChartFile>,
}

impl Object {
    pub fn new(value: Value, item_type: Option<&ItemType>) -> Result<Self, Problem> {
        let Value::Object(mut body) = value else {
            return Err(not_an_object("it is not a map of fields"));
        };
        if let Some(item_type) = item_type
            && body.get("kind").is_none_or(|kind| kind == "PartialObjectMetadata")
        {
            body.insert("apiVersion".into(), item_type.api_version.clone().into());
            body.insert("kind".into(), item_type.kind.clone().into());
        }

        let kind = text_at(&body, "kind")?.ok_or_else(|| not_an_object("it has no kind"))?;
        let api_version = text_at(&body, "apiVersion")?.ok_or_else(|| not_an_object("it has no apiVersion"))?;
        let Some(Value::Object(metadata)) = body.get_mut("metadata") else {
            return Err(not_an_object("it has no metadata"));
        };
        let name = text_at(metadata, "name")?.unwrap_or_default();
        let id = Identity { api_version, kind, namespace: text_at(metadata, "namespace")?, name };

        let (entries, decode_errors) = decode_entries(metadata.remove("managedFields"), &id);
        Ok(Self { id, body: body.into(), entries, decode_errors, origin: None, chart_file: None })
    }

    /// An empty object with this identity, for when only the name is known.
    pub fn stand_in(id: &Identity) -> Self {
        let body = json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": {"name": id.name}});
        Self { id: id.clone(), body, entries: Vec::new(), decode_errors: Vec::new(), origin: None, chart_file: None }
    }

    /// A copy with another body and other entries, such as the result of a write.
    pub fn with_state(&self, body: Value, entries: Vec<Entry>) -> Self {
        Self {
            id: self.id.clone(),
            body,
            entries,
            decode_errors: self.decode_errors.clone(),
            origin: self.origin.clone(),
            chart_file: self.chart_file.clone(),
        }
    }

    /// The body with `metadata.managedFields` put back.
    pub fn with_managed_fields(&self) -> Value {
        let mut body = self.body.clone();
        if !self.entries.is_empty() {
            body["metadata"]["managedFields"] = self.entries.iter().map(Entry::encode).collect();
        }
        body
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.body["metadata"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["labels"][key].as_str()
    }

    pub fn has_last_applied(&self) -> bool {
        self.annotation(LAST_APPLIED).is_some_and(|text| !text.is_empty())
    }

    /// The last-applied annotation, if there is one and it is a JSON object.
    pub fn last_applied(&self) -> Option<Rc<Value>> {
        last_applied_of(&self.body)
    }

    /// Whether the object has no managedFields at all. False if it has entries that could not be decoded.
    pub fn is_untracked(&self) -> bool {
        self.entries.is_empty() && self.decode_errors.is_empty()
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

    pub fn entries_where(&self, test: impl Fn(&Owner) -> bool) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| test(&entry.owner)).collect()
    }

    /// The owners of exactly this path. Owning a parent or a child does not count.
    pub fn owners_of(&self, path: &[Element]) -> Owners {
        owners_of(self.entries.iter().filter(|entry| entry.fields.contains(path)))
    }
}

pub fn last_applied_of(body: &Value) -> Option<Rc<Value>> {
    let text = body["metadata"]["annotations"][LAST_APPLIED].as_str()?;
    parse_embedded(text).filter(|manifest| manifest.is_object())
}

/// Parses JSON that an object holds in a string. The last result is kept, because detection, prediction and redaction
/// each ask for an object's last-applied annotation in turn.
pub fn parse_embedded(text: &str) -> Option<Rc<Value>> {
    thread_local!(static LAST: RefCell<(String, Option<Rc<Value>>)> = RefCell::default());

    LAST.with_borrow_mut(|(last_text, parsed)| {
        if last_text != text {
            text.clone_into(last_text);
            *parsed = parse_json(text.as_bytes()).ok().map(Rc::new);
        }
        parsed.clone()
    })
}

fn not_an_object(why: &str) -> Problem {
    Problem::new(format!("not a Kubernetes object: {why}"))
}

fn text_at(map: &Map<String, Value>, key: &str) -> Result<Option<String>, Problem> {
    match map.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        Some(_) => Err(Problem::new(format!("its {key} is not a string")).hint("put the value in quotes")),
    }
}

fn decode_entries(managed_fields: Option<Value>, id: &Identity) -> (Vec<Entry>, Vec<Problem>) {
    let list = match managed_fields {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(list)) => list,
        Some(_) => return (Vec::new(), vec![damaged(id, "managedFields is damaged: it is not a list".into())]),
    };

    let (mut entries, mut decode_errors) = (Vec::new(), Vec::new());
    for (entry, number) in list.into_iter().zip(1..) {
        let name = entry["manager"].as_str().map(|name| format!(" ({name})")).unwrap_or_default();
        match Entry::decode(entry) {
            Ok(entry) => entries.push(entry),
            Err(why) => {
                decode_errors.push(damaged(id, format!("managedFields entry {number}{name} is damaged: {why}")))
            }
        }
    }
    (entries, decode_errors)
}

fn damaged(id: &Identity, message: String) -> Problem {
    Problem::new(message).about(id).hint("fields shown as unowned may be that entry's; save the object again")
}

/// Whether the server ever records an owner for this path.
///
/// The list is from kubernetes/apimachinery v0.34.0, `NewStripMetaManager` in `pkg/util/managedfields/internal`.
/// Upstream also strips `metadata` itself. We keep that path, so that a walk can descend into it.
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

/// Whether people would write this path in a manifest. False for status, and for the bookkeeping labels and annotations
/// of kubectl and the server.
pub fn is_declarable(path: &Path) -> bool {
    const BOOKKEEPING: [[&str; 3]; 3] = [
        LAST_APPLIED_PATH,
        ["metadata", "annotations", "deprecated.daemonset.template.generation"],
        ["metadata", "labels", "kubernetes.io/metadata.name"],
    ];
    is_tracked(path) && !path.is_status() && !BOOKKEEPING.iter().any(|bookkeeping| path.is(bookkeeping))
}

/// Edits the map under `key`. If the key is absent or holds something else, starts from an empty map.
pub fn map_at(parent: &mut Map<String, Value>, key: &str, edit: impl FnOnce(&mut Map<String, Value>)) {
    let mut map = match parent.remove(key) {
        Some(Value::Object(map)) => map,
        _ => Map::new(),
    };
    edit(&mut map);
    parent.insert(key.into(), map.into());
}

/// Sets one of a manifest's `labels` or `annotations`.
pub fn set_metadata(body: &mut Value, map: &str, key: &str, text: &str) {
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        map_at(metadata, map, |map| _ = map.insert(key.into(), text.into()));
    }
}

/// Whether the server may remove this field while its writer's entry still lists it. Binding a Pod does that to the
/// Pod's conditions.
pub fn may_be_owned_but_absent(id: &Identity, path: &Path) -> bool {
    id.is_core("Pod") && path.is_status() && path.name_at(1) == Some("conditions")
}

/// The creation time and `ownerReferences`, which link a Pod to its ReplicaSet and that to its Deployment. This has
/// nothing to do with the ownership of fields.
impl Object {
    pub fn created(&self) -> Option<Timestamp> {
        self.metadata("creationTimestamp")?.parse().ok()
    }

    pub fn controller_id(&self) -> Option<Identity> {
        let reference = self.controller_reference()?;
        let text = |key: &str| reference[key].as_str().map(String::from);
        let namespace = self.id.namespace.clone();
        Some(Identity { api_version: text("apiVersion")?, kind: text("kind")?, namespace, name: text("name")? })
    }

    /// Whether this object is the controller of `other`. False if `other` refers to an earlier object of the same name.
    pub fn controls(&self, other: &Object) -> bool {
        other.controller_reference().is_some_and(|reference| {
            let has_uid = self.metadata("uid").is_none_or(|uid| reference["uid"] == uid);
            has_uid && reference["kind"] == *self.id.kind && reference["name"] == *self.id.name
        })
    }

    pub fn controller_reference(&self) -> Option<&Value> {
        self.body["metadata"]["ownerReferences"].as_array()?.iter().find(|reference| reference["controller"] == true)
    }
}

/// Fails if last-applied is nested too deeply. It is JSON inside a string, so parsing the object has not checked that.
/// Ignoring it instead would compare the object with the wrong baseline.
pub fn check_last_applied(object: &Object) -> Result<(), Problem> {
    let text = object.annotation(LAST_APPLIED).unwrap_or_default().as_bytes();

    // Counting brackets is cheap, and rules out nearly every manifest without parsing it.
    let has_enough_brackets = memchr::memchr2_iter(b'{', b'[', text).nth(MAX_DEPTH).is_some();
    if has_enough_brackets && parse_json(text).is_err_and(|error| is_too_deep(&error)) {
        return Err(too_deep().about(format!("the last-applied annotation of {}", object.id)));
    }
    Ok(())
}
