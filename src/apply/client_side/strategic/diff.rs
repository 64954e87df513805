//! Computes the two diffs that make up a three-way strategic merge patch: the changes, and the deletions.
//!
//! Mirrors kubernetes/apimachinery v0.34.0, `strategicpatch.diffMaps`, `diffListsOfMaps` and `diffListsOfScalars`.

use std::cmp::Ordering;

use compact_str::CompactString;
use serde_json::{Value, json};

use super::{DELETE_SCALARS, MergingList, PATCH, RETAIN_KEYS, SET_ORDER};
use crate::apply::client_side::JsonMap;
use crate::apply::validation::ValidationError;
use crate::model::path::Element;
use crate::model::schema::{PatchStrategy, Type};
use crate::model::value::{is_collection, same};

/// Which of the two diffs to compute.
#[derive(Clone, Copy, PartialEq)]
pub enum DiffPass {
    /// From the live object to the manifest: what to add or overwrite.
    Changes,
    /// From the last manifest to the new one: what to delete.
    Deletions,
}

/// The three keys that a patch can have for one merged list. An empty one is left out of the patch.
#[derive(Default)]
struct ListPatch {
    items: Vec<Value>,
    deleted_scalars: Vec<Value>,
    order: Vec<Value>,
}

/// A list item, by which of the two lists have it.
enum ItemDiff<'v> {
    Kept { from: &'v Value, to: &'v Value },
    Added(&'v Value),
    Removed(&'v Value),
}

impl DiffPass {
    pub fn diff_maps(self, from: &JsonMap, to: &JsonMap, ty: Type) -> Result<JsonMap, ValidationError> {
        let mut patch = JsonMap::new();

        // Nothing can be deleted inside a scalar.
        for (name, wanted) in to.iter().filter(|(_, wanted)| self == Self::Changes || is_collection(wanted)) {
            self.diff_field(&mut patch, name, from.get(name), wanted, ty)
                .map_err(|error| error.under(Element::field(name)))?;
        }

        if self == Self::Deletions && !from.keys().eq(to.keys()) {
            let gone = from.keys().filter(|name| !to.contains_key(*name));
            patch.extend(gone.map(|name| (name.clone(), Value::Null)));
        }

        Ok(patch)
    }

    fn diff_field(
        self,
        patch: &mut JsonMap,
        name: &str,
        old: Option<&Value>,
        new: &Value,
        parent: Type,
    ) -> Result<(), ValidationError> {
        let strategy = if new.is_object() { parent.patch_strategy(name) } else { &PatchStrategy::PLAIN };

        match (old, new) {
            // A map with the `replace` strategy is sent even when it has not changed.
            (_, Value::Object(_)) if strategy.replace => self.overwrite(patch, name, new),
            (Some(Value::Object(from)), Value::Object(to)) => {
                let mut inner = self.diff_maps(from, to, parent.field(name))?;
                if strategy.retain_keys {
                    add_retained_keys(&mut inner, from, to);
                }
                if !inner.is_empty() {
                    patch.insert(name.into(), inner.into());
                }
            }
            (Some(Value::Array(from)), Value::Array(to)) if let Some(list) = MergingList::at(parent, name) => {
                self.diff_lists(from, to, list)?.write(patch, name);
            }
            (Some(old), _) if same(old, new) => {}
            _ => self.overwrite(patch, name, new),
        }

        Ok(())
    }

    fn overwrite(self, patch: &mut JsonMap, name: &str, value: &Value) {
        if self == Self::Changes {
            patch.insert(name.into(), value.clone());
        }
    }

    fn diff_lists(self, from: &[Value], to: &[Value], list: MergingList) -> Result<ListPatch, ValidationError> {
        if from.is_empty() {
            let items = if self == Self::Changes { to.to_vec() } else { Vec::new() };
            return Ok(ListPatch { items, ..ListPatch::default() });
        }

        match list.key {
            Some(key) => self.diff_keyed_lists(from, to, key, list),
            None => Ok(self.diff_scalar_lists(from, to, list)),
        }
    }

    fn diff_keyed_lists(
        self,
        from: &[Value],
        to: &[Value],
        key: &str,
        list: MergingList,
    ) -> Result<ListPatch, ValidationError> {
        list.check_keys(from)?;
        list.check_keys(to)?;

        let mut items = Vec::new();
        for item_diff in match_items(from, to, list) {
            match (self, item_diff) {
                (_, ItemDiff::Kept { from, to }) => items.extend(self.diff_items(from, to, key, list)?),
                (Self::Changes, ItemDiff::Added(item)) => items.push(item.clone()),
                (Self::Deletions, ItemDiff::Removed(item)) => items.push(json!({key: item[key], PATCH: "delete"})),
                _ => {}
            }
        }
        if items.len() > 1 {
            list.sort_like(&mut items, &list.positions(to));
        }

        let is_reordered = || !list.has_same_names(from, to);
        let mut order = Vec::new();
        if !items.is_empty() || (self == Self::Changes && is_reordered()) {
            order.extend(to.iter().map(|item| json!({key: item[key]})));
        }

        Ok(ListPatch { items, order, ..ListPatch::default() })
    }

    fn diff_items(
        self,
        from: &Value,
        to: &Value,
        key: &str,
        list: MergingList,
    ) -> Result<Option<Value>, ValidationError> {
        let (Value::Object(old), Value::Object(new)) = (from, to) else { return Ok(None) };

        let mut patch =
            self.diff_maps(old, new, list.ty.item()).map_err(|error| error.under(list.ty.element_of(to, 0)))?;
        if list.retains_keys {
            add_retained_keys(&mut patch, old, new);
        }
        if patch.is_empty() {
            return Ok(None);
        }

        patch.insert(key.into(), to[key].clone());
        Ok(Some(patch.into()))
    }

    fn diff_scalar_lists(self, from: &[Value], to: &[Value], list: MergingList) -> ListPatch {
        let mut patch = ListPatch::default();

        for item_diff in match_items(from, to, list) {
            match (self, item_diff) {
                (Self::Changes, ItemDiff::Added(item)) => patch.items.push(item.clone()),
                (Self::Deletions, ItemDiff::Removed(item)) => patch.deleted_scalars.push(item.clone()),
                _ => {}
            }
        }
        list.sort_like(&mut patch.items, &list.positions(to));
        patch.deleted_scalars.dedup();

        // The client sorts the live list before it compares, so a manifest in sorted order never restores its order.
        let sorted = sorted_by_name(from, list).into_iter().map(|(_, item)| item);
        if !patch.deleted_scalars.is_empty() || (self == Self::Changes && !sorted.eq(to)) {
            patch.order = to.to_vec();
        }

        patch
    }
}

impl ListPatch {
    fn write(self, patch: &mut JsonMap, name: &str) {
        for (prefix, part) in [("", self.items), (DELETE_SCALARS, self.deleted_scalars), (SET_ORDER, self.order)] {
            if !part.is_empty() {
                patch.insert(format!("{prefix}{name}"), part.into());
            }
        }
    }
}

/// Adds `$retainKeys`, with which the server drops the keys that the manifest lacks.
fn add_retained_keys(patch: &mut JsonMap, from: &JsonMap, to: &JsonMap) {
    let retained: Vec<_> = to.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name.as_str()).collect();
    let has_others = from.iter().any(|(name, value)| !value.is_null() && !to.contains_key(name));

    if !retained.is_empty() && (has_others || !patch.is_empty()) {
        patch.insert(RETAIN_KEYS.into(), retained.into());
    }
}

/// Matches the items of two lists by name. Those that only one list has come in the order of their names.
fn match_items<'v>(from: &'v [Value], to: &'v [Value], list: MergingList) -> Vec<ItemDiff<'v>> {
    // Most lists have the same names in the same places. Sorting would pair those items, last first among equal names.
    if list.has_same_names(from, to) {
        return from.iter().zip(to).rev().map(|(from, to)| ItemDiff::Kept { from, to }).collect();
    }

    let mut from = sorted_by_name(from, list).into_iter().peekable();
    let mut to = sorted_by_name(to, list).into_iter().peekable();
    let mut item_diffs = Vec::new();

    while let (Some((old_name, old)), Some((new_name, new))) = (from.peek(), to.peek()) {
        let order = old_name.cmp(new_name);
        item_diffs.push(match order {
            Ordering::Less => ItemDiff::Removed(old),
            Ordering::Equal => ItemDiff::Kept { from: old, to: new },
            Ordering::Greater => ItemDiff::Added(new),
        });

        from.next_if(|_| order.is_le());
        to.next_if(|_| order.is_ge());
    }

    item_diffs.extend(from.map(|(_, item)| ItemDiff::Removed(item)));
    item_diffs.extend(to.map(|(_, item)| ItemDiff::Added(item)));
    item_diffs
}

/// Items with the same name come out in reverse order, because the client's unstable sort does that in a list of up to
/// twelve items. In a longer list the client's order depends on details of the sort, which we do not reproduce.
fn sorted_by_name<'v>(items: &'v [Value], list: MergingList) -> Vec<(CompactString, &'v Value)> {
    let mut named: Vec<_> = items.iter().rev().map(|item| (list.name_of(item), item)).collect();
    named.sort_by(|(one, _), (other, _)| one.cmp(other));
    named
}
