//! A list that merges: how its items are told apart, and in which order they end up.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::directive::is_deletion;
use crate::apply::foresee::{Fault, Rule};
use crate::model::schema::Type;

#[derive(Clone, Copy)]
pub struct MergingList<'a> {
    pub ty: Type<'a>,
    /// One field alone, even where ownership has two: ports 53/TCP and 53/UDP are the same item here.
    /// A list of scalars has none.
    pub key: Option<&'a str>,
    pub retains_keys: bool,
}

impl<'a> MergingList<'a> {
    /// `None` if the field `name` of `parent` is replaced whole.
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

    /// Where each name first stands.
    pub fn positions(self, items: &[Value]) -> HashMap<String, usize> {
        let mut positions = HashMap::with_capacity(items.len());
        for (position, item) in items.iter().enumerate() {
            positions.entry(self.name_of(item)).or_insert(position);
        }
        positions
    }

    /// Items with one name come together, at the place of the first. Deletions go last.
    pub fn sort_like(self, items: &mut [Value], positions: &HashMap<String, usize>) {
        items.sort_by_cached_key(|item| if is_deletion(item) { usize::MAX } else { self.position_in(positions, item) });
    }

    fn position_in(self, positions: &HashMap<String, usize>, item: &Value) -> usize {
        positions.get(&self.name_of(item)).copied().unwrap_or(usize::MAX)
    }

    /// Puts the items that `wanted` names in its order. Each other item goes before the first of those that
    /// it preceded `before`, so a new item overtakes it.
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

    /// Whether the items that a patch changes stand in the same order as in its `$setElementOrder`.
    pub fn follows(self, patch: &[Value], order: &[Value]) -> bool {
        let mut order = order.iter().map(|item| self.name_of(item));
        let mut changed = patch.iter().filter(|item| !is_deletion(item)).map(|item| self.name_of(item));
        changed.all(|name| order.any(|listed| listed == name))
    }
}
