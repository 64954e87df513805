//! The two halves of a three-way patch.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::directive::{DELETE_SCALARS, PATCH, RETAIN_KEYS, SET_ORDER};
use super::list::MergingList;
use crate::apply::foresee::Fault;
use crate::apply::three_way::json::JsonMap;
use crate::model::path::Element;
use crate::model::schema::Type;
use crate::model::value::same;

#[derive(Clone, Copy, PartialEq)]
pub enum DiffPass {
    /// From the live object to the manifest: what to add or overwrite.
    Changes,
    /// From the last manifest to the new one: what to delete.
    Deletions,
}

/// What a patch says of one list that merges. An empty part is left out.
#[derive(Default)]
struct ListPatch {
    items: Vec<Value>,
    deleted_scalars: Vec<Value>,
    order: Vec<Value>,
}

enum Pairing<'v> {
    Kept { from: &'v Value, to: &'v Value },
    Added(&'v Value),
    Removed(&'v Value),
}

impl DiffPass {
    pub fn maps(self, from: &JsonMap, to: &JsonMap, ty: Type) -> Result<JsonMap, Fault> {
        let mut patch = JsonMap::new();

        for (name, wanted) in to {
            self.field(&mut patch, name, from.get(name), wanted, ty)
                .map_err(|fault| fault.under(Element::field(name)))?;
        }

        if self == Self::Deletions {
            let gone = from.keys().filter(|name| !to.contains_key(*name));
            patch.extend(gone.map(|name| (name.clone(), Value::Null)));
        }

        Ok(patch)
    }

    fn field(
        self,
        patch: &mut JsonMap,
        name: &str,
        old: Option<&Value>,
        new: &Value,
        parent: Type,
    ) -> Result<(), Fault> {
        let strategy = parent.patch_strategy(name);

        match (old, new) {
            // It is sent even when it is equal.
            (_, Value::Object(_)) if strategy.replace => self.overwrite(patch, name, new),
            (Some(Value::Object(from)), Value::Object(to)) => {
                let mut inner = self.maps(from, to, parent.field(name))?;
                if strategy.retain_keys {
                    add_retained_keys(&mut inner, from, to);
                }
                if !inner.is_empty() {
                    patch.insert(name.into(), inner.into());
                }
            }
            (Some(Value::Array(from)), Value::Array(to)) if let Some(list) = MergingList::at(parent, name) => {
                self.lists(from, to, list)?.write(patch, name);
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

    fn lists(self, from: &[Value], to: &[Value], list: MergingList) -> Result<ListPatch, Fault> {
        if from.is_empty() {
            let items = if self == Self::Changes { to.to_vec() } else { Vec::new() };
            return Ok(ListPatch { items, ..ListPatch::default() });
        }

        match list.key {
            Some(key) => self.keyed_lists(from, to, key, list),
            None => Ok(self.scalar_lists(from, to, list)),
        }
    }

    fn keyed_lists(self, from: &[Value], to: &[Value], key: &str, list: MergingList) -> Result<ListPatch, Fault> {
        list.check_keys(from)?;
        list.check_keys(to)?;

        let mut items = Vec::new();
        for pairing in pair_up(from, to, list) {
            match (self, pairing) {
                (_, Pairing::Kept { from, to }) => items.extend(self.items(from, to, key, list)?),
                (Self::Changes, Pairing::Added(item)) => items.push(item.clone()),
                (Self::Deletions, Pairing::Removed(item)) => items.push(json!({key: item[key], PATCH: "delete"})),
                _ => {}
            }
        }
        list.sort_like(&mut items, &list.positions(to));

        let is_reordered = !from.iter().map(|item| &item[key]).eq(to.iter().map(|item| &item[key]));
        let mut order = Vec::new();
        if !items.is_empty() || (self == Self::Changes && is_reordered) {
            order.extend(to.iter().map(|item| json!({key: item[key]})));
        }

        Ok(ListPatch { items, order, ..ListPatch::default() })
    }

    fn items(self, from: &Value, to: &Value, key: &str, list: MergingList) -> Result<Option<Value>, Fault> {
        let (Value::Object(old), Value::Object(new)) = (from, to) else { return Ok(None) };

        let mut patch = self.maps(old, new, list.ty.item()).map_err(|fault| fault.under(list.ty.element_of(to, 0)))?;
        if list.retains_keys {
            add_retained_keys(&mut patch, old, new);
        }
        if patch.is_empty() {
            return Ok(None);
        }

        patch.insert(key.into(), to[key].clone());
        Ok(Some(patch.into()))
    }

    fn scalar_lists(self, from: &[Value], to: &[Value], list: MergingList) -> ListPatch {
        let mut patch = ListPatch::default();

        for pairing in pair_up(from, to, list) {
            match (self, pairing) {
                (Self::Changes, Pairing::Added(item)) => patch.items.push(item.clone()),
                (Self::Deletions, Pairing::Removed(item)) => patch.deleted_scalars.push(item.clone()),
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

fn add_retained_keys(patch: &mut JsonMap, from: &JsonMap, to: &JsonMap) {
    let retained: Vec<_> = to.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name.as_str()).collect();
    let has_others = from.iter().any(|(name, value)| !value.is_null() && !to.contains_key(name));

    if !retained.is_empty() && (has_others || !patch.is_empty()) {
        patch.insert(RETAIN_KEYS.into(), retained.into());
    }
}

/// Matches the items of two lists by name, in the order of their names.
fn pair_up<'v>(from: &'v [Value], to: &'v [Value], list: MergingList) -> Vec<Pairing<'v>> {
    let mut from = sorted_by_name(from, list).into_iter().peekable();
    let mut to = sorted_by_name(to, list).into_iter().peekable();
    let mut pairings = Vec::new();

    while let (Some((old_name, old)), Some((new_name, new))) = (from.peek(), to.peek()) {
        let order = old_name.cmp(new_name);
        pairings.push(match order {
            Ordering::Less => Pairing::Removed(old),
            Ordering::Equal => Pairing::Kept { from: old, to: new },
            Ordering::Greater => Pairing::Added(new),
        });

        from.next_if(|_| order.is_le());
        to.next_if(|_| order.is_ge());
    }

    pairings.extend(from.map(|(_, item)| Pairing::Removed(item)));
    pairings.extend(to.map(|(_, item)| Pairing::Added(item)));
    pairings
}

/// Items with one name come out last first, as the client's unstable sort leaves them in a list of up to
/// twelve. In a longer list their order is an accident of that sort, which is not followed here.
fn sorted_by_name<'v>(items: &'v [Value], list: MergingList) -> Vec<(String, &'v Value)> {
    let mut named: Vec<_> = items.iter().rev().map(|item| (list.name_of(item), item)).collect();
    named.sort_by(|(one, _), (other, _)| one.cmp(other));
    named
}
