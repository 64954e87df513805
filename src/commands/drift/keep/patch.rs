//! Writes hand edits as a strategic merge patch, as kustomize reads one.
//!
//! Its merge is not the API server's. It puts a patch's items before the others, confuses items that have two keys, and
//! has only an old copy of the built-in schemas. So only the lists in `MERGED_BY_KEY` are patched item by item. See
//! kubernetes-sigs/kustomize kyaml, `merge2`.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::apply::defaults::string_data;
use crate::commands::drift::changes::DriftChange;
use crate::model::change::ChangeKind;
use crate::model::field_set::FieldSet;
use crate::model::object::Identity;
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, Type};

const MERGED_BY_KEY: [&str; 7] =
    ["containers", "initContainers", "env", "volumes", "volumeMounts", "imagePullSecrets", "webhooks"];
/// The other lists that kustomize merges. A patch replaces them by a directive.
const MERGED_OTHERWISE: [&str; 5] = ["ports", "topologySpreadConstraints", "hostAliases", "volumeDevices", "secrets"];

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
pub fn write(mut target: Value, edited: &Value, paths: &FieldSet, root: Type) -> Value {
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
