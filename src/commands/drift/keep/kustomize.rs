//! Writes hand edits as a strategic merge patch, as kustomize reads one.
//!
//! Its merge is not the API server's. It puts a patch's items before the others, confuses items that have two keys, and
//! has only an old copy of the built-in schemas. So only the lists in `MERGED_BY_KEY` are patched item by item. See
//! kubernetes-sigs/kustomize kyaml, `merge2`.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use crate::apply::defaults::string_data;
use crate::commands::drift::changes::DriftChange;
use crate::model::change::ChangeKind;
use crate::model::field_set::FieldSet;
use crate::model::object::{GroupKindName, Identity};
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, Type};
use crate::store::files;
use crate::store::selection::ManifestSource;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MERGED_BY_KEY: [&str; 7] =
    ["containers", "initContainers", "env", "volumes", "volumeMounts", "imagePullSecrets", "webhooks"];
/// The other lists that kustomize merges. A patch replaces them by a directive.
const MERGED_OTHERWISE: [&str; 5] = ["ports", "topologySpreadConstraints", "hostAliases", "volumeDevices", "secrets"];

/// The letters of the hash that ends the name of a generated ConfigMap or Secret.
const HASH_LETTERS: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;
/// The fields whose `name` or `secretName` is that of a ConfigMap or Secret.
const REFERENCES: [&str; 7] =
    ["configMap", "configMapRef", "configMapKeyRef", "secret", "secretRef", "secretKeyRef", "imagePullSecrets"];

/// What `-f` or `-k` shows of the files that a patch will meet.
pub struct LocalSource {
    /// The kustomization of `-k`. It is null if that is no local folder, and `None` under `-f`.
    pub kustomization: Option<Value>,
    /// The manifests that name their namespace.
    with_namespace: HashSet<GroupKindName>,
}

impl LocalSource {
    pub fn new(source: &ManifestSource, with_namespace: HashSet<GroupKindName>) -> Self {
        let kustomization = match source {
            ManifestSource::Files(_) => None,
            ManifestSource::Kustomization(folder) => {
                Some(FILE_NAMES.iter().find_map(|name| files::read_value(&folder.join(name)).ok()).unwrap_or_default())
            }
        };
        Self { kustomization, with_namespace }
    }
}

/// The settings of a kustomization that act after its patches, from its file and from a release's resource.
pub struct LaterSettings<'a> {
    pub settings: Vec<&'a Value>,
    pub local: Option<&'a LocalSource>,
}

impl LaterSettings<'_> {
    /// The setting that would overwrite a patch of `path` to `value`.
    pub fn overriding(&self, id: &Identity, path: &Path, value: Option<&Value>) -> Option<&'static str> {
        let names = |setting: &'static str| self.settings.iter().flat_map(move |one| one[setting].as_array()).flatten();

        // Argo CD writes an image's entry as `NAME=NEW` or `NAME:TAG`.
        let is_image = path.last().and_then(Element::name) == Some("image");
        let image = value.and_then(Value::as_str).filter(|_| is_image).map(repository);
        let mut images =
            names("images").filter_map(|entry| entry["name"].as_str().or_else(|| entry.as_str()?.split('=').next()));
        if images.any(|name| image == Some(repository(name))) {
            return Some("images");
        }

        if let Some(setting) = self.overriding_metadata(path, value) {
            return Some(setting);
        }

        let is_counted =
            path.is(&["spec", "replicas"]) && names("replicas").any(|entry| entry["name"] == self.name_of(id));
        is_counted.then_some("replicas")
    }

    /// The setting that puts a label or an annotation on every object, and a label into every selector.
    fn overriding_metadata(&self, path: &Path, value: Option<&Value>) -> Option<&'static str> {
        let mut maps = Vec::new();
        for one in &self.settings {
            maps.push(("commonAnnotations", "annotations", &one["commonAnnotations"], false));
            maps.push(("commonLabels", "labels", &one["commonLabels"], true));
            for entry in one["labels"].as_array().into_iter().flatten() {
                maps.push(("labels", "labels", &entry["pairs"], entry["includeSelectors"] == true));
            }
        }

        let [.., parent, last] = &path[..] else { return None };
        let overrides = |(_, map, pairs, is_in_selectors): &&(_, &str, &Value, bool)| match last.name() {
            Some("selector") if *is_in_selectors => {
                let selector = value.map_or(&Value::Null, |selector| selector.get("matchLabels").unwrap_or(selector));
                pairs.as_object().into_iter().flatten().any(|(key, label)| selector[key] != *label)
            }
            Some(key) => parent.name() == Some(map) && pairs.get(key).is_some(),
            None => false,
        };
        maps.iter().find(overrides).map(|(setting, ..)| *setting)
    }

    /// The object as a patch has to name it: before the kustomization renames it, and gives it its namespace.
    pub fn target(&self, id: &Identity) -> Value {
        let mut metadata = json!({"name": self.name_of(id)});
        let is_in_files = self.local.is_some_and(|local| local.with_namespace.contains(&id.group_kind_name()));
        let is_set_later =
            self.settings.iter().any(|one| one["namespace"].is_string() || one["targetNamespace"].is_string());
        if let Some(namespace) = id.namespace.as_ref().filter(|_| is_in_files && !is_set_later) {
            metadata["namespace"] = namespace.as_str().into();
        }
        json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": metadata})
    }

    /// Names each generated ConfigMap or Secret that `declared` reads by its generator. With its hash, the patch would
    /// tie the object to today's content.
    pub fn unpin_generated_names(&self, patch: &mut Value, mut declared: Value) {
        let declared = referenced_names(&mut declared, "");
        for name in referenced_names(patch, "").into_iter().filter(|name| declared.contains(name)) {
            if let Some(generator) = name_without_hash(name) {
                *name = self.without_affixes(generator).into();
            }
        }
    }

    fn name_of<'i>(&self, id: &'i Identity) -> &'i str {
        self.without_affixes(without_hash(id).unwrap_or(&id.name))
    }

    fn without_affixes<'n>(&self, mut name: &'n str) -> &'n str {
        for one in &self.settings {
            name = one["namePrefix"].as_str().and_then(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
            name = one["nameSuffix"].as_str().and_then(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
        }
        name
    }
}

/// The name of a ConfigMap or Secret that a generator made, before its hash was added.
pub fn without_hash(id: &Identity) -> Option<&str> {
    name_without_hash(&id.name).filter(|_| id.is_core("ConfigMap") || id.is_core("Secret"))
}

fn name_without_hash(name: &str) -> Option<&str> {
    let (name, hash) = name.rsplit_once('-')?;
    (hash.len() == HASH_LENGTH && hash.chars().all(|letter| HASH_LETTERS.contains(letter))).then_some(name)
}

/// The names of the ConfigMaps and Secrets that the value of `field` refers to.
fn referenced_names<'v>(value: &'v mut Value, field: &str) -> Vec<&'v mut String> {
    let is_reference = |name: &str| name == "secretName" || (name == "name" && REFERENCES.contains(&field));
    let in_field = |(name, value): (&String, &'v mut Value)| match value {
        Value::String(text) => Vec::from_iter(is_reference(name).then_some(text)),
        other => referenced_names(other, name),
    };

    match value {
        Value::Object(map) => map.iter_mut().flat_map(in_field).collect(),
        Value::Array(items) => items.iter_mut().flat_map(|item| referenced_names(item, field)).collect(),
        _ => Vec::new(),
    }
}

/// An image without its tag and digest.
fn repository(image: &str) -> &str {
    let name = image.split('@').next().unwrap_or(image);
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(repository, _)| repository)
}

/// Whether the path leads through no list of which we cannot tell how kustomize merges it.
pub fn can_patch(path: &Path, root: Type) -> bool {
    let is_known = |name: &str| MERGED_BY_KEY.contains(&name) || MERGED_OTHERWISE.contains(&name);
    (0..path.len()).all(|depth| {
        path.name_at(depth).is_none_or(|name| is_known(name) || !is_merged(root, root.at(&path[..depth]), name))
    })
}

/// Kustomize has no schema of a custom resource, so it replaces each of its lists.
fn is_merged(root: Type, parent: Type, field: &str) -> bool {
    root.is_native() && parent.patch_strategy(field).merge
}

/// What a patch has to name for a change. `manifests` are the declared one and the edited one.
pub fn path_to_patch(change: &DriftChange, id: &Identity, manifests: [&Value; 2], root: Type) -> Path {
    let mut path = change.path().clone();

    // Naming a list's last item names all of them, in order.
    let items = path.find(manifests[1]).and_then(Value::as_array).filter(|_| change.kind() == ChangeKind::Reordered);
    if let Some((last, others)) = items.and_then(|items| items.split_last()) {
        let item = root.at(&path).element_of(last, others.len());
        path.extend([item, Element::field("name")]);
    }

    // A Secret's key is patched where its manifest has it, since `stringData` would win over `data`.
    let in_strings = string_data::written_as(id, &path);
    in_strings.filter(|path| manifests.iter().any(|manifest| path.find(manifest).is_some())).unwrap_or(path)
}

/// The patch that gives `target` the values that the manifest `edited` has at `paths`.
pub fn patch(mut target: Value, edited: &Value, paths: &FieldSet, root: Type) -> Value {
    for (name, value) in (PatchWriter { root }).fields(Some(edited), paths, root) {
        match (target.get_mut(&name), value) {
            (Some(Value::Object(identity)), Value::Object(fields)) => identity.extend(fields),
            (_, value) => target[name] = value,
        }
    }
    target
}

struct PatchWriter<'a> {
    root: Type<'a>,
}

impl PatchWriter<'_> {
    fn fields(&self, edited: Option<&Value>, selected: &FieldSet, ty: Type) -> Map<String, Value> {
        let names = selected.children().iter().filter_map(|(element, below)| Some((element.name()?, below)));
        names
            .map(|(name, below)| (name.into(), self.field(edited.and_then(|map| map.get(name)), below, ty, name)))
            .collect()
    }

    fn field(&self, edited: Option<&Value>, selected: &FieldSet, parent: Type, name: &str) -> Value {
        let ty = parent.field(name);
        let is_list = selected.children().iter().any(|(element, _)| element.is_item());

        match edited {
            None if selected.is_member() => Value::Null,
            Some(Value::Array(items)) => self.list(items, selected, parent, name),
            None if is_list => self.list(&[], selected, parent, name),
            Some(value) if selected.is_member() => whole(value, ty),
            _ => self.fields(edited, selected, ty).into(),
        }
    }

    fn list(&self, items: &[Value], selected: &FieldSet, parent: Type, name: &str) -> Value {
        if !is_merged(self.root, parent, name) {
            return if items.is_empty() && !selected.is_member() { Value::Null } else { items.into() };
        }

        let ty = parent.field(name);
        let elements: Vec<_> = items.iter().enumerate().map(|(position, item)| ty.element_of(item, position)).collect();
        let has_duplicates =
            ty.list_type().is_none_or(|list_type| list_type.group(items, ty.item()).len() < items.len());
        if items.is_empty() && !MERGED_BY_KEY.contains(&name) {
            return Value::Null;
        }
        if !MERGED_BY_KEY.contains(&name) || has_duplicates || selected.is_member() {
            return items.iter().cloned().chain([json!({"$patch": "replace"})]).collect();
        }

        // The items before the last edited one are named too, so that they keep their places.
        let last_edited = elements.iter().rposition(|element| !selected.child(element).is_empty());
        let named = items.iter().zip(&elements).take(last_edited.map_or(0, |position| position + 1));
        let mut patch: Vec<_> =
            named.map(|(item, element)| self.item(item, element, selected.child(element), ty.item())).collect();

        let present: BTreeSet<_> = elements.iter().collect();
        for (element, _) in selected.children().iter().filter(|(element, _)| !present.contains(element)) {
            patch.push(with_key(Map::from_iter([("$patch".into(), "delete".into())]), element));
        }
        patch.into()
    }

    fn item(&self, item: &Value, element: &Element, selected: &FieldSet, ty: Type) -> Value {
        if selected.is_member() { item.clone() } else { with_key(self.fields(Some(item), selected, ty), element) }
    }
}

/// Kustomize merges every map, so one that is owned whole could keep a key that the edit took out.
fn whole(value: &Value, ty: Type) -> Value {
    let mut value = value.clone();
    if value.is_object() && ty.granularity(&value) == Granularity::Atomic {
        value["$patch"] = "replace".into();
    }
    value
}

fn with_key(mut fields: Map<String, Value>, element: &Element) -> Value {
    if let Element::Key(key) = element {
        fields.extend(key.iter().map(|(name, value)| (name.to_string(), value.0.clone())));
    }
    fields.into()
}
