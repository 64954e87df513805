//! The operations from which server-side apply is built. Each walks a value beside its schema, and needs no server.
//!
//! [`field_set`] gives the paths that writing a value owns, and [`extract`] turns such paths back into a manifest. An
//! apply is a [`merge`] and then a [`prune`]. [`compare`] finds what changed, for conflicts and for display.
//!
//! Mirrors the package `typed` of kubernetes-sigs/structured-merge-diff v6.3.0, the version in Kubernetes 1.34. Unlike
//! upstream, we do not validate the value, and we accept a missing schema: an unknown map counts as granular and an
//! unknown list as atomic, as under `x-kubernetes-preserve-unknown-fields`. List items that share a key are one leaf.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::model::change::{Change, ChangeKind};
use crate::model::field_set::FieldSet;
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path, text_of};
use crate::model::schema::{Granularity, ItemGroup, ListType, Type};
use crate::model::value::{has_contents, same};

/// The children of one map or list, by the path element that leads to each.
pub type Parts<'v> = BTreeMap<Element, ItemGroup<'v>>;

/// Splits a map or list into the parts that can each have their own owner. Returns `None` for a scalar or an atomic
/// value, which is owned as a whole.
pub fn parts<'v>(value: &'v Value, ty: Type) -> Option<Parts<'v>> {
    match value {
        Value::Object(fields) if ty.granularity(value) != Granularity::Atomic => {
            Some(fields.iter().map(|(name, value)| (Element::field(name), group_of_one(value))).collect())
        }
        Value::Array(items) => Some(ty.list_type()?.group(items, ty.item())),
        _ => None,
    }
}

fn group_of_one(value: &Value) -> ItemGroup<'_> {
    ItemGroup { position: 0, first: value, repeats: Vec::new() }
}

/// The paths that an apply of `value` owns: leaves, list items, free-form keys, and null or empty maps.
///
/// Upstream: `typed.TypedValue.ToFieldSet`.
pub fn field_set(value: &Value, ty: Type) -> FieldSet {
    let Some(parts) = parts(value, ty) else { return FieldSet::new(true, Vec::new()) };
    let mut children = Vec::with_capacity(parts.len());

    for (element, part) in parts {
        let below =
            if part.repeats.is_empty() { field_set(part.first, ty.child(&element)) } else { FieldSet::default() };

        let is_struct_field = element.name().is_some_and(|name| ty.declares(name));
        let is_member = !is_struct_field || part.first.as_object().is_some_and(Map::is_empty);
        children.push((element, if is_member { below.with_root() } else { below }));
    }

    FieldSet::new(false, children)
}

/// Every path in `value`, including parents. An update that creates the value owns all of these.
pub fn all_paths(value: &Value, ty: Type) -> FieldSet {
    let mut children = Vec::new();

    for (element, part) in parts(value, ty).into_iter().flatten() {
        let below =
            if part.repeats.is_empty() { all_paths(part.first, ty.child(&element)) } else { FieldSet::default() };
        children.push((element, below.with_root()));
    }

    FieldSet::new(false, children)
}

/// The smallest manifest whose apply would own `fields`, with the values that `value` has.
///
/// Upstream: `typed.TypedValue.ExtractItems` with `WithAppendKeyFields`.
pub fn extract(value: &Value, fields: &FieldSet, ty: Type) -> Value {
    let Some(parts) = parts(value, ty) else { return value.clone() };
    let mut selected: Vec<_> = parts.iter().filter(|(element, _)| !fields.child(element).is_empty()).collect();
    selected.sort_by_key(|(_, group)| group.position);

    let (mut map, mut items) = (Map::new(), Vec::new());
    for (element, group) in selected {
        let part = extract(group.first, fields.child(element), ty.child(element));
        match element.name() {
            Some(name) => _ = map.insert(name.into(), part),
            None => items.push(with_key(part, element)),
        }
    }
    if value.is_array() { items.into() } else { map.into() }
}

/// Adds the key fields to a list item. The server needs them to identify the item, even if the set lacks them.
fn with_key(mut item: Value, element: &Element) -> Value {
    if let (Element::Key(key), Some(fields)) = (element, item.as_object_mut()) {
        fields.extend(key.iter().map(|(name, value)| (name.to_string(), value.0.clone())));
    }
    item
}

/// Merges a manifest into a live value. The manifest's values win, and nothing is removed.
///
/// Upstream: `typed.TypedValue.Merge`.
pub fn merge(live: &Value, manifest: &Value, ty: Type) -> Value {
    match (live, manifest) {
        (_, Value::Null) if has_contents(live) && parts(live, ty).is_some() => live.clone(),
        (Value::Object(old), Value::Object(new)) if ty.granularity(manifest) != Granularity::Atomic => {
            merge_maps(old, new, ty)
        }
        (Value::Array(old), Value::Array(new)) if let Some(list_type) = ty.list_type() => {
            merge_lists(old, new, &list_type, ty.item())
        }
        _ => manifest.clone(),
    }
}

fn merge_maps(live: &Map<String, Value>, manifest: &Map<String, Value>, ty: Type) -> Value {
    let untouched = live.iter().filter(|(name, _)| !manifest.contains_key(*name));
    let mut merged: Map<_, _> = untouched.map(|(name, value)| (name.clone(), value.clone())).collect();

    for (name, value) in manifest {
        let old = live.get(name).unwrap_or(&Value::Null);
        merged.insert(name.clone(), merge(old, value, ty.field(name)));
    }

    merged.into()
}

/// The manifest's items end up in the manifest's order. An item that only the live list has is placed as soon as the
/// walk over the live list reaches it, and so comes before any new item.
///
/// Upstream: `typed.(*mergingWalker).visitListItems`.
fn merge_lists(live: &[Value], manifest: &[Value], list_type: &ListType, item_type: Type) -> Value {
    let applied = list_type.group(manifest, item_type);

    // Pair the two lists in both directions: each live item's position in the manifest, and the live items for each
    // position in the manifest.
    let mut manifest_indexes = Vec::with_capacity(live.len());
    let mut live_matches = vec![Vec::new(); manifest.len()];
    for (position, item) in live.iter().enumerate() {
        let index = applied.get(&list_type.element(item, position, item_type)).map(|group| group.position);
        if let Some(index) = index {
            live_matches[index].push(item);
        }
        manifest_indexes.push(index);
    }

    let mut manifest_order: Vec<_> = applied.values().map(|group| group.position).collect();
    manifest_order.sort_unstable();
    let mut shared = manifest_order.iter().copied().filter(|&index| !live_matches[index].is_empty()).peekable();
    let mut live_items = live.iter().zip(manifest_indexes).peekable();
    let mut items = Vec::new();

    for &index in &manifest_order {
        let next_shared = shared.peek().copied();
        while let Some((item, manifest_index)) =
            live_items.next_if(|(_, index)| index.is_none() || *index != next_shared)
        {
            if manifest_index.is_none() {
                items.push(item.clone());
            }
        }

        shared.next_if_eq(&index);
        items.push(match live_matches[index][..] {
            [old] => merge(old, &manifest[index], item_type),
            // Items that share a key are owned as one, and replaced as one.
            _ => manifest[index].clone(),
        });
    }

    items.extend(live_items.filter(|(_, index)| index.is_none()).map(|(item, _)| item.clone()));
    items.into()
}

/// Removes from `merged` what the applier owned before and nobody owns now. `owned_now` includes the new manifest.
///
/// A struct counts as owned if any field in it is owned. So a struct that loses its last owned field is removed,
/// together with its unowned fields. A list item or a free-form key counts as owned only if someone owns the item or
/// key itself. So it is removed even if other managers own fields inside it.
///
/// Upstream: `merge.(*Updater).prune`. It converts the object to the API version of each entry, which we cannot do.
pub fn prune(merged: &Value, owned_before: &FieldSet, owned_now: &FieldSet, ty: Type) -> Value {
    if owned_before.is_empty() {
        return merged.clone();
    }

    let everything = paths_of(merged, ty);
    let owned_before = with_parent_structs(owned_before, ty);

    // Remove all that the applier owned, and add back what is still owned (upstream: `addBackOwnedItems`).
    let untouched = paths_of(&remove(merged, &owned_before, ty), ty);
    let kept = untouched.union(&with_parent_structs(owned_now, ty));
    let wanted = remove(merged, &everything.difference(&kept), ty);

    // Of the paths that are now missing, remove only the applier's own (upstream: `addBackDanglingItems`).
    let missing = everything.difference(&paths_of(&wanted, ty));
    remove(merged, &missing.intersection(&owned_before), ty)
}

fn paths_of(value: &Value, ty: Type) -> FieldSet {
    with_parent_structs(&field_set(value, ty), ty)
}

/// Adds each struct field that has members below it. Upstream: `fieldpath.(*Set).EnsureNamedFieldsAreMembers`.
fn with_parent_structs(set: &FieldSet, ty: Type) -> FieldSet {
    let mut children = Vec::with_capacity(set.children().len());

    for (element, below) in set.children() {
        let below = with_parent_structs(below, ty.child(element));
        let is_struct_field = element.name().is_some_and(|name| ty.declares(name));
        children.push((element.clone(), if is_struct_field { below.with_root() } else { below }));
    }

    FieldSet::new(set.is_member(), children)
}

/// Returns `value` without the paths in `to_remove`. A map or list that loses all its contents becomes null, as on the
/// server.
fn remove(value: &Value, to_remove: &FieldSet, ty: Type) -> Value {
    if to_remove.children().is_empty() {
        return value.clone();
    }

    let rest: Value = match value {
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(name, field)| Some((name, remove_from_child(&Element::field(name), field, to_remove, ty)?)))
            .collect(),
        Value::Array(items) if let Some(list_type) = ty.list_type() => items
            .iter()
            .enumerate()
            .filter_map(|(position, item)| {
                remove_from_child(&list_type.element(item, position, ty.item()), item, to_remove, ty)
            })
            .collect(),
        _ => return value.clone(),
    };

    if has_contents(&rest) { rest } else { Value::Null }
}

/// What is left of one child, or `None` if the child itself is removed. `to_remove` is relative to the parent.
fn remove_from_child(element: &Element, part: &Value, to_remove: &FieldSet, parent: Type) -> Option<Value> {
    let to_remove = to_remove.child(element);
    (!to_remove.is_member()).then(|| remove(part, to_remove, parent.child(element)))
}

/// One difference that [`compare`] found. For a reordered list, `before` and `after` list the items' keys in order.
pub struct Delta {
    pub change: Change,
    /// A map, list or list item was added or removed, and the deltas of its leaves follow. Only an outermost list item
    /// carries its value; any other container carries null.
    pub is_container: bool,
}

impl Delta {
    /// Whether a scalar, an atomic value, or an empty map or list was added, changed or removed.
    pub fn is_leaf(&self) -> bool {
        !self.is_container && !self.is_reordering()
    }

    pub fn is_reordering(&self) -> bool {
        self.change.kind == ChangeKind::Reordered
    }
}

/// The changes of the leaves alone, without containers and reordered lists.
pub fn leaf_changes(before: &Value, after: &Value, ty: Type) -> impl Iterator<Item = Change> + use<> {
    compare(before, after, ty).into_iter().filter(Delta::is_leaf).map(|delta| delta.change)
}

/// Returns the differences with each parent before its children. Skips the paths that never have an owner.
///
/// Upstream: `typed.TypedValue.Compare`. It returns only paths. We also return the values, and the reordered lists.
pub fn compare(before: &Value, after: &Value, ty: Type) -> Vec<Delta> {
    let mut walk = CompareWalker::default();
    walk.compare_values(Some(before), Some(after), ty);
    walk.deltas
}

/// Walks both states at once, and collects their differences.
#[derive(Default)]
struct CompareWalker {
    path: Path,
    deltas: Vec<Delta>,
    /// The most recent outermost list item that was added or removed.
    last_item: Option<Path>,
}

impl CompareWalker {
    fn compare_values(&mut self, before: Option<&Value>, after: Option<&Value>, ty: Type) {
        let is_same = before.zip(after).is_some_and(|(before, after)| same(before, after));
        if is_same || !is_tracked(&self.path) {
            return;
        }

        let (old, new) = match (parts_of(before, ty), parts_of(after, ty)) {
            (Some(old), Some(new)) if !(old.is_empty() && new.is_empty()) => (old, new),
            _ => return self.report_leaf(before.cloned(), after.cloned()),
        };
        if before.is_none() || after.is_none() {
            let change = self.change(self.container_value(before), self.container_value(after));
            self.deltas.push(Delta { change, is_container: true });
            if self.path.last().is_some_and(Element::is_item) && !self.is_in_reported_item() {
                self.last_item = Some(self.path.clone());
            }
        }
        self.compare_order(&old, &new);

        for element in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.path.push(element.clone());
            self.compare_groups(old.get(element), new.get(element), ty.child(element));
            self.path.pop();
        }
    }

    /// The value to report for a container. Only an outermost item is copied, because a copy at every level would be
    /// quadratic in the depth.
    fn container_value(&self, container: Option<&Value>) -> Option<Value> {
        let is_item = self.path.last().is_some_and(Element::is_item);
        container.map(|value| if is_item && !self.is_in_reported_item() { value.clone() } else { Value::Null })
    }

    fn is_in_reported_item(&self) -> bool {
        self.last_item.as_ref().is_some_and(|item| self.path.len() > item.len() && self.path.starts_with(item))
    }

    /// Items that share a key are compared as one leaf.
    fn compare_groups(&mut self, before: Option<&ItemGroup>, after: Option<&ItemGroup>, ty: Type) {
        let is_duplicated = before.into_iter().chain(after).any(|group| !group.repeats.is_empty());
        let (before, after) = (before.map(ItemGroup::value), after.map(ItemGroup::value));

        if !is_duplicated {
            self.compare_values(before.as_deref(), after.as_deref(), ty);
        } else if before != after {
            self.report_leaf(before.map(Cow::into_owned), after.map(Cow::into_owned));
        }
    }

    fn compare_order(&mut self, old: &Parts, new: &Parts) {
        let (before, after) = (common_items_in_order(old, new), common_items_in_order(new, old));
        if before != after {
            let change = self.change(Some(item_keys(&before)), Some(item_keys(&after)));
            self.deltas.push(Delta { change: Change { kind: ChangeKind::Reordered, ..change }, is_container: false });
        }
    }

    fn report_leaf(&mut self, before: Option<Value>, after: Option<Value>) {
        self.deltas.push(Delta { change: self.change(before, after), is_container: false });
    }

    fn change(&self, before: Option<Value>, after: Option<Value>) -> Change {
        Change::between(self.path.clone(), before, after)
    }
}

/// An absent or null value counts as an empty collection, so that it can be compared with any map or list.
fn parts_of<'v>(value: Option<&'v Value>, ty: Type) -> Option<Parts<'v>> {
    match value {
        None | Some(Value::Null) => Some(Parts::new()),
        Some(value) => parts(value, ty),
    }
}

/// The list items that both sides have, in the order of `own`.
fn common_items_in_order<'e>(own: &'e Parts, other: &Parts) -> Vec<&'e Element> {
    let mut shared: Vec<_> =
        own.iter().filter(|(element, _)| element.is_item() && other.contains_key(element)).collect();
    shared.sort_by_key(|(_, group)| group.position);
    shared.into_iter().map(|(element, _)| element).collect()
}

fn item_keys(items: &[&Element]) -> Value {
    items.iter().map(|item| text_of(std::slice::from_ref(item))).collect()
}
