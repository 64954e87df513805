//! What a kustomization does to an object after its patches: it renames it, and sets images, replicas and labels. A
//! patch has to allow for that.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::commands::drift::changes::DriftChange;
use crate::deployers::kubectl::generated::{name_without_hash, unhashed, without_hash};
use crate::deployers::kubectl::overlay::Overlay;
use crate::deployers::kustomize_edits::{has_image, name_of_image};
use crate::model::object::{GroupKindName, Identity};
use crate::model::path::{Element, Path};
use crate::model::problem::Problem;
use crate::model::value::items;
use crate::model::workload::REPLICAS;
use crate::store::files;
use crate::store::selection::ManifestSource;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The fields whose `name` is that of a ConfigMap or Secret.
const REFERENCES: [&str; 7] =
    ["configMap", "configMapRef", "configMapKeyRef", "secret", "secretRef", "secretKeyRef", "imagePullSecrets"];

/// What `-f` or `-k` shows of the files that a patch will meet.
pub struct LocalSource {
    /// The kustomization of `-k`. It is null if that is no local folder, and `None` under `-f`.
    pub kustomization: Option<Value>,
    /// The manifests that name their namespace.
    with_namespace: HashSet<GroupKindName>,
    /// Set if patches are to be tried with the real kustomize.
    overlay: Option<Overlay>,
    /// The overlay's objects, in the namespaces in which its patches meet them. `None` if our copy does not build.
    objects: OnceLock<Option<Vec<Identity>>>,
}

impl LocalSource {
    /// It only reads the kustomization's settings, since a build for each object is too slow for a suggestion.
    pub fn without_builds(source: &ManifestSource) -> Self {
        let kustomization = match source {
            ManifestSource::Files(_) => None,
            ManifestSource::Kustomization(folder) => {
                Some(FILE_NAMES.iter().find_map(|name| files::read_value(&folder.join(name)).ok()).unwrap_or_default())
            }
        };
        Self { kustomization, with_namespace: HashSet::new(), overlay: None, objects: OnceLock::new() }
    }

    pub fn new(source: &ManifestSource, with_namespace: HashSet<GroupKindName>) -> Self {
        let local = Self::without_builds(source);
        let overlay = match (source, &local.kustomization) {
            (ManifestSource::Kustomization(folder), Some(kustomization)) => Overlay::new(folder, kustomization),
            _ => None,
        };
        Self { with_namespace, overlay, ..local }
    }

    pub fn can_build(&self) -> bool {
        self.objects().is_some()
    }

    /// The object's manifest as kustomize builds it with the patch. `None` unless [`Self::can_build`].
    pub fn build(&self, id: &Identity, patch: &Value) -> Option<Result<Value, Problem>> {
        let overlay = self.overlay.as_ref().filter(|_| self.can_build())?;
        Some(overlay.build_with_patch(patch).and_then(|objects| {
            // New content gives a generated object a new name.
            let built = objects.into_iter().find(|object| unhashed(&object.id).declares(&unhashed(id)));
            let mut built = built.ok_or_else(|| Problem::new("the object is not in its output"))?;

            built.set_namespace(id.namespace.as_deref());
            built.body["metadata"]["name"] = id.name.as_str().into();
            Ok(built.body)
        }))
    }

    fn objects(&self) -> Option<&[Identity]> {
        let build = || {
            let objects = self.overlay.as_ref()?.build_without_namespace().ok()?;
            Some(objects.into_iter().map(|object| object.id).collect())
        };
        self.objects.get_or_init(build).as_deref()
    }

    fn has_generator(&self, name: &str) -> bool {
        self.objects().unwrap_or_default().iter().any(|id| without_hash(id) == Some(name))
    }

    /// The namespace that a base gives the object, and that the overlay replaces.
    fn namespace_in_base(&self, id: &Identity) -> Option<&str> {
        let wanted = unhashed(id).group_kind_name();
        self.objects()?.iter().find(|other| unhashed(other).group_kind_name() == wanted)?.namespace.as_deref()
    }
}

/// The settings of a kustomization that act after its patches, from its file and from a release's resource.
pub struct LaterSettings<'a> {
    pub settings: Vec<&'a Value>,
    pub local: Option<&'a LocalSource>,
}

impl LaterSettings<'_> {
    /// The setting that decides the changed field, so that a patch of it would lose, or would switch the setting off.
    pub fn overriding(&self, id: &Identity, change: &DriftChange) -> Option<&'static str> {
        if self.sets_image(change) {
            return Some("images");
        }
        if let Some(setting) = self.overriding_metadata(change.path(), change.live()) {
            return Some(setting);
        }

        let is_counted = self.entries("replicas").any(|entry| entry["name"] == self.name_of(id));
        (is_counted && change.path().is(&REPLICAS)).then_some("replicas")
    }

    fn entries(&self, setting: &'static str) -> impl Iterator<Item = &Value> {
        self.settings.iter().flat_map(move |one| items(&one[setting]))
    }

    /// An entry rewrites an image that it names. An entry that gave the declared image no longer matches the patched
    /// one, and so would deploy no later tag.
    fn sets_image(&self, change: &DriftChange) -> bool {
        let names: Vec<_> = self.entries("images").filter_map(names_of_image).collect();
        let is_rewritten = |image: &str| names.iter().any(|(old, _)| *old == name_of_image(image));
        let is_result = |image: &str| names.iter().any(|(_, new)| *new == name_of_image(image));

        match change.live() {
            Some(Value::String(image)) if change.path().last().and_then(Element::name) == Some("image") => {
                is_rewritten(image) || change.declared().and_then(Value::as_str).is_some_and(is_result)
            }
            Some(added) if change.declared().is_none() => has_image(added, &is_rewritten),
            _ => false,
        }
    }

    /// The setting that puts a label or an annotation on every object, and a label into every selector.
    fn overriding_metadata(&self, path: &Path, value: Option<&Value>) -> Option<&'static str> {
        let mut maps = Vec::new();
        for one in &self.settings {
            maps.push(("commonAnnotations", "annotations", &one["commonAnnotations"], false));
            maps.push(("commonLabels", "labels", &one["commonLabels"], true));
            for entry in items(&one["labels"]) {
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
        let namespace = if is_set_later {
            self.local.and_then(|local| local.namespace_in_base(id))
        } else {
            id.namespace.as_deref().filter(|_| is_in_files)
        };
        if let Some(namespace) = namespace {
            metadata["namespace"] = namespace.into();
        }
        json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": metadata})
    }

    /// Names each generated ConfigMap or Secret by its generator. With its hash, the patch would tie the object to
    /// today's content. Where the kustomization is not built, only those that `declared` names are known.
    pub fn unpin_generated_names(&self, patch: &mut Value, mut declared: Value) {
        let declared = referenced_names(&mut declared, "");
        for name in referenced_names(patch, "") {
            let is_known = |generator: &&str| {
                declared.contains(&name) || self.local.is_some_and(|all| all.has_generator(generator))
            };
            if let Some(generator) = name_without_hash(name).filter(is_known) {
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

/// The name that an entry of `images` looks for, and the one that it gives. Argo CD writes `NAME=NEW` or `NAME:TAG`.
fn names_of_image(entry: &Value) -> Option<(&str, &str)> {
    let (old, new) = match entry.as_str() {
        Some(text) => text.split_once('=').unwrap_or((text, text)),
        None => (entry["name"].as_str()?, entry["newName"].as_str().or(entry["name"].as_str())?),
    };
    Some((name_of_image(old), name_of_image(new)))
}

/// The names of the ConfigMaps and Secrets that the value of `field` refers to. A Role's rule can name them too.
fn referenced_names<'v>(value: &'v mut Value, field: &str) -> Vec<&'v mut String> {
    let is_reference = |name: &str| name == "secretName" || (name == "name" && REFERENCES.contains(&field));
    let in_field = |(name, value): (&String, &'v mut Value)| match value {
        Value::String(text) => Vec::from_iter(is_reference(name).then_some(text)),
        other => referenced_names(other, name),
    };

    match value {
        Value::Object(map) => map.iter_mut().flat_map(in_field).collect(),
        Value::Array(items) => items.iter_mut().flat_map(|item| referenced_names(item, field)).collect(),
        Value::String(text) if field == "resourceNames" => vec![text],
        _ => Vec::new(),
    }
}
