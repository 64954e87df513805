//! Computes and applies strategic merge patches, which `kubectl apply` sends for built-in kinds. `diff` and `merge` do
//! the work. This file has what they share: the directives, which are keys that start with `$`, and the rules that
//! identify and order the items of a merged list. An item's "name" is the value of its merge key, or a scalar itself.
//!
//! Mirrors kubernetes/apimachinery v0.34.0, `pkg/util/strategicpatch`. We keep its quirks on purpose, because a
//! prediction must show what the real client does.

mod diff;
mod merge;

use std::collections::VecDeque;

use compact_str::{CompactString, ToCompactString};
use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use self::diff::DiffPass;
use self::merge::MergeStage;
use super::JsonMap;
use crate::apply::validation::{Rule, ValidationError};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::has_contents;

/// Upstream: `CreateThreeWayMergePatch`.
pub fn three_way(original: &JsonMap, modified: &JsonMap, live: &JsonMap, ty: Type) -> Result<JsonMap, ValidationError> {
    let changes = DiffPass::Changes.diff_maps(live, modified, ty)?;
    let mut patch = DiffPass::Deletions.diff_maps(original, modified, ty)?;

    MergeStage::Client.merge_maps(&mut patch, &changes, ty)?;
    Ok(patch)
}

/// Upstream: `StrategicMergeMapPatch`.
pub fn apply(object: &mut JsonMap, patch: &JsonMap, ty: Type) -> Result<(), ValidationError> {
    MergeStage::Server.merge_maps(object, patch, ty)
}

/// `delete` or `replace`. Applies to the map or list item that holds the key.
pub const PATCH: &str = "$patch";
/// Lists the keys that the map keeps. The server drops all others.
pub const RETAIN_KEYS: &str = "$retainKeys";
/// A prefix to a list's name. Gives the order of the manifest's items.
pub const SET_ORDER: &str = "$setElementOrder/";
/// A prefix to a list's name. Lists the scalars to remove.
pub const DELETE_SCALARS: &str = "$deleteFromPrimitiveList/";

pub fn is_directive(name: &str) -> bool {
    matches!(name, PATCH | RETAIN_KEYS) || name.starts_with(SET_ORDER) || name.starts_with(DELETE_SCALARS)
}

pub fn is_deletion(item: &Value) -> bool {
    item[PATCH] == "delete"
}

/// Removes every map that has a `$patch` key, and returns `None` if `value` is such a map. Other directives stay.
///
/// Mirrors kubernetes/apimachinery v0.34.0, `strategicpatch.removeDirectives`.
pub fn without_patch_directives(value: Value) -> Option<Value> {
    match value {
        Value::Object(fields) if fields.contains_key(PATCH) => None,
        Value::Object(fields) => {
            let rest = fields.into_iter().filter_map(|(name, field)| Some((name, without_patch_directives(field)?)));
            Some(rest.collect())
        }
        Value::Array(items) => Some(items.into_iter().filter_map(without_patch_directives).collect()),
        scalar => Some(scalar),
    }
}

/// Removes the directives that are left after a merge, and returns the path of the first map that had one.
///
/// Where the live object lacks a part of the patch, the server copies that part with its directives still inside.
/// Decoding then drops them as unknown fields.
pub fn remove_stray_directives(value: &mut Value, ty: Type) -> Option<Path> {
    // Few results have any, and looking without the schema is far quicker.
    if has_directive(value) { remove_directives(value, ty) } else { None }
}

fn has_directive(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(name, field)| is_directive(name) || has_directive(field)),
        Value::Array(items) => items.iter().any(has_directive),
        _ => false,
    }
}

fn remove_directives(value: &mut Value, ty: Type) -> Option<Path> {
    let mut first = None;

    match value {
        Value::Object(fields) if ty.is_native() => {
            let is_stray = |name: &String| is_directive(name) && ty.rejects_field(name);
            if fields.keys().any(is_stray) {
                fields.retain(|name, _| !is_stray(name));
                first = Some(Path::default());
            }

            for (name, field) in fields.iter_mut().filter(|(_, field)| has_contents(field)) {
                if let Some(mut path) = remove_directives(field, ty.field(name)) {
                    path.insert(0, Element::field(name));
                    first.get_or_insert(path);
                }
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                if let Some(mut path) = remove_directives(item, ty.item()) {
                    path.insert(0, ty.element_of(item, position));
                    first.get_or_insert(path);
                }
            }
        }
        _ => {}
    }

    first
}

/// The index of each item of a list, by its name.
pub type Positions = HashMap<CompactString, usize>;

/// A list field that has the patch strategy `merge`.
#[derive(Clone, Copy)]
pub struct MergingList<'a> {
    pub ty: Type<'a>,
    /// The merge key. It is a single field even where ownership uses two, so the ports 53/TCP and 53/UDP are the same
    /// item here. A list of scalars has no key.
    pub key: Option<&'a str>,
    pub retains_keys: bool,
}

impl<'a> MergingList<'a> {
    /// Returns `None` if a patch replaces the field `name` of `parent` as a whole.
    pub fn at(parent: Type<'a>, name: &str) -> Option<Self> {
        let strategy = parent.patch_strategy(name);
        let list = Self { ty: parent.field(name), key: strategy.key.as_deref(), retains_keys: strategy.retain_keys };
        strategy.merge.then_some(list)
    }

    pub fn check_keys(self, items: &[Value]) -> Result<(), ValidationError> {
        match self.key {
            Some(key) if items.iter().any(|item| item.get(key).is_none()) => {
                Err(ValidationError::here(Rule::MissingMergeKey { key: key.into() }))
            }
            _ => Ok(()),
        }
    }

    fn key_of(self, item: &Value) -> &Value {
        self.key.map_or(item, |key| &item[key])
    }

    pub fn has_same_names(self, one: &[Value], other: &[Value]) -> bool {
        one.len() == other.len() && one.iter().zip(other).all(|(one, other)| self.key_of(one) == self.key_of(other))
    }

    pub fn name_of(self, item: &Value) -> CompactString {
        match self.key_of(item) {
            Value::String(text) => text.into(),
            other => other.to_compact_string(),
        }
    }

    /// The index of the first item with each name.
    pub fn positions(self, items: &[Value]) -> Positions {
        let mut positions = HashMap::with_capacity(items.len());
        for (position, item) in items.iter().enumerate() {
            positions.entry(self.name_of(item)).or_insert(position);
        }
        positions
    }

    /// Sorts `items` by `positions`. Items with the same name end up together, and deletions go last.
    pub fn sort_like(self, items: &mut [Value], positions: &Positions) {
        items.sort_by_cached_key(|item| if is_deletion(item) { usize::MAX } else { self.position_in(positions, item) });
    }

    fn position_in(self, positions: &Positions, item: &Value) -> usize {
        positions.get(&self.name_of(item)).copied().unwrap_or(usize::MAX)
    }

    /// Puts the items that `wanted` names into that order. Every other item goes in front of the first wanted item that
    /// followed it in `before`. A new item has no position in `before`, so it can get ahead of them.
    ///
    /// Mirrors kubernetes/apimachinery v0.34.0, `strategicpatch.normalizeElementOrder`.
    pub fn arrange(self, items: Vec<Value>, wanted: &[Value], before: &Positions) -> Vec<Value> {
        let wanted = self.positions(wanted);
        let (mut named, mut others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| wanted.contains_key(&self.name_of(item)));
        self.sort_like(&mut named, &wanted);
        self.sort_like(&mut others, before);

        let mut others = VecDeque::from(others);
        let mut arranged = Vec::new();
        for item in named {
            if let Some(&position) = before.get(&self.name_of(&item)) {
                while let Some(other) = others.pop_front_if(|other| self.position_in(before, other) < position) {
                    arranged.push(other);
                }
            }
            arranged.push(item);
        }

        arranged.extend(others);
        arranged
    }

    /// Whether the items that a patch changes are in the same order as in its `$setElementOrder`. Upstream:
    /// `validatePatchWithSetOrderList`.
    pub fn follows(self, patch: &[Value], order: &[Value]) -> bool {
        let mut order = order.iter().map(|item| self.name_of(item));
        let mut changed = patch.iter().filter(|item| !is_deletion(item)).map(|item| self.name_of(item));
        changed.all(|name| order.any(|listed| listed == name))
    }
}
