//! The rules for a list that a strategic merge patch merges item by item: how the items are identified, and in which
//! order they end up. An item's "name" here is the value of its merge key, or the item itself if it is a scalar.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::directive::is_deletion;
use crate::apply::foresee::{Fault, Rule};
use crate::model::schema::Type;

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

    pub fn check_keys(self, items: &[Value]) -> Result<(), Fault> {
        match self.key {
            Some(key) if items.iter().any(|item| item.get(key).is_none()) => {
                Err(Fault::here(Rule::MissingMergeKey { key: key.into() }))
            }
            _ => Ok(()),
        }
    }

    pub fn name_of(self, item: &Value) -> String {
        match self.key.map_or(item, |key| &item[key]) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// The index of the first item with each name.
    pub fn positions(self, items: &[Value]) -> HashMap<String, usize> {
        let mut positions = HashMap::with_capacity(items.len());
        for (position, item) in items.iter().enumerate() {
            positions.entry(self.name_of(item)).or_insert(position);
        }
        positions
    }

    /// Sorts `items` by `positions`. Items with the same name end up together, and deletions go last.
    pub fn sort_like(self, items: &mut [Value], positions: &HashMap<String, usize>) {
        items.sort_by_cached_key(|item| if is_deletion(item) { usize::MAX } else { self.position_in(positions, item) });
    }

    fn position_in(self, positions: &HashMap<String, usize>, item: &Value) -> usize {
        positions.get(&self.name_of(item)).copied().unwrap_or(usize::MAX)
    }

    /// Puts the items that `wanted` names into that order. Every other item goes in front of the first wanted item that
    /// followed it in `before`. A new item has no position in `before`, so it can get ahead of them.
    ///
    /// Mirrors kubernetes/apimachinery v0.34.0, `strategicpatch.normalizeElementOrder`.
    pub fn arrange(self, items: Vec<Value>, wanted: &[Value], before: &HashMap<String, usize>) -> Vec<Value> {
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
