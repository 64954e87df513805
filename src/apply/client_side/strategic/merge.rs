//! Merges a strategic merge patch into a map. The client does this to join its two diffs into one patch, and the server
//! does it to patch the object.
//!
//! Mirrors kubernetes/apimachinery v0.34.0, `strategicpatch.mergeMap` and `mergeSlice`.

use std::mem;

use serde_json::Value;

use super::{
    DELETE_SCALARS, MergingList, PATCH, Positions, RETAIN_KEYS, SET_ORDER, is_deletion, is_directive,
    without_patch_directives,
};
use crate::apply::client_side::{JsonMap, drop_nulls};
use crate::apply::validation::{Rule, ValidationError};
use crate::model::path::Element;
use crate::model::schema::Type;

/// Who is merging, which decides what happens to nulls and directives.
#[derive(Clone, Copy, PartialEq)]
pub enum MergeStage {
    /// The client merges its changes into its deletions. Nulls and directives stay in the result.
    Client,
    /// The server merges the patch into the object. Nulls delete fields, and directives are carried out.
    Server,
}

impl MergeStage {
    pub fn merge_maps(self, target: &mut JsonMap, patch: &JsonMap, ty: Type) -> Result<(), ValidationError> {
        if let Some(directive) = patch.get(PATCH) {
            *target = if directive == "replace" { patch.clone() } else { JsonMap::new() };
            target.remove(PATCH);
            return Ok(());
        }

        if let (Self::Server, Some(Value::Array(retained))) = (self, patch.get(RETAIN_KEYS)) {
            target.retain(|name, _| retained.iter().any(|kept| kept == name));
        }

        for (name, change) in patch {
            let (name, outcome) = match name.strip_prefix(SET_ORDER) {
                Some(list) => (list, self.merge_ordered_list(target, list, patch.get(list), change, ty)),
                None if is_directive(name) || has_order(patch, name, change) => continue,
                None => (name.as_str(), self.merge_field(target, name, change, ty)),
            };
            outcome.map_err(|error| error.under(Element::field(name)))?;
        }

        match self {
            Self::Client => copy_directives(target, patch),
            Self::Server => delete_scalars(target, patch, ty),
        }
        Ok(())
    }

    fn merge_field(
        self,
        target: &mut JsonMap,
        name: &str,
        change: &Value,
        parent: Type,
    ) -> Result<(), ValidationError> {
        match (target.get_mut(name), change) {
            (_, Value::Null) if self == Self::Server => _ = target.remove(name),
            (Some(Value::Object(old)), Value::Object(new)) if parent.patch_strategy(name).replace => {
                old.clone_from(new)
            }
            (Some(Value::Object(old)), Value::Object(patch)) => self.merge_maps(old, patch, parent.field(name))?,
            (Some(Value::Array(old)), Value::Array(new)) => match MergingList::at(parent, name) {
                Some(list) => _ = self.merge_lists(old, new, list)?,
                None => old.clone_from(new),
            },
            _ => self.set_field(target, name, change.clone()),
        }
        Ok(())
    }

    fn set_field(self, target: &mut JsonMap, name: &str, mut value: Value) {
        if self == Self::Server {
            drop_nulls(&mut value);
        }

        match without_patch_directives(value) {
            Some(value) => target.insert(name.into(), value),
            None => target.remove(name),
        };
    }

    /// Merges a list for which the patch has a `$setElementOrder`.
    fn merge_ordered_list(
        self,
        target: &mut JsonMap,
        name: &str,
        changes: Option<&Value>,
        order: &Value,
        parent: Type,
    ) -> Result<(), ValidationError> {
        let (Some(list), Value::Array(order)) = (MergingList::at(parent, name), order) else { return Ok(()) };
        let changes = changes.and_then(Value::as_array);
        if changes.is_some_and(|changes| !list.follows(changes, order)) {
            return Err(ValidationError::here(Rule::AmbiguousOrder));
        }

        let (items, before) = match (target.get_mut(name), changes) {
            (Some(Value::Array(old)), Some(changes)) => {
                let before = self.merge_lists(old, changes, list)?;
                (mem::take(old), before)
            }
            (Some(Value::Array(old)), None) => {
                list.check_keys(old)?;
                let before = list.positions(old);
                (mem::take(old), before)
            }
            (_, Some(changes)) => {
                (changes.iter().cloned().filter_map(without_patch_directives).collect(), Positions::default())
            }
            (_, None) => return Ok(()),
        };

        target.insert(name.into(), list.arrange(items, order, &before).into());
        Ok(())
    }

    /// Merges `patch` into `items`, and returns the positions that a `$setElementOrder` will treat as the old order.
    ///
    /// These are not quite the old positions, because the server edits the list in place. For each item that the patch
    /// deleted, one new item appears at the end of the old list.
    fn merge_lists(
        self,
        items: &mut Vec<Value>,
        patch: &[Value],
        list: MergingList,
    ) -> Result<Positions, ValidationError> {
        let old_length = items.len();
        let (deletions, changes): (Vec<_>, Vec<_>) = patch.iter().cloned().partition(is_deletion);
        list.check_keys(patch)?;

        let deleted = list.positions(&deletions);
        items.retain(|item| !deleted.contains_key(&list.name_of(item)));
        list.check_keys(items)?;
        let survivors = list.positions(items);

        self.merge_items(items, &changes, list)?;
        let in_place = list.positions(&items[..old_length.min(items.len())]);

        *items = list.arrange(mem::take(items), &changes, &survivors);
        if list.key.is_none() {
            items.dedup();
        }
        Ok(in_place)
    }

    /// Merges each change into the first item with the same name, even if an earlier change added that item.
    fn merge_items(self, items: &mut Vec<Value>, changes: &[Value], list: MergingList) -> Result<(), ValidationError> {
        let mut positions = list.positions(items);

        for change in changes {
            let position = *positions.entry(list.name_of(change)).or_insert(items.len());
            match (items.get_mut(position), change) {
                (None, _) => items.push(change.clone()),
                (Some(Value::Object(item)), Value::Object(patch)) => {
                    self.merge_maps(item, patch, list.ty.item())
                        .map_err(|error| error.under(list.ty.element_of(change, position)))?;
                }
                (Some(_), _) => {}
            }
        }

        Ok(())
    }
}

fn has_order(patch: &JsonMap, name: &str, change: &Value) -> bool {
    change.is_array() && patch.contains_key(&format!("{SET_ORDER}{name}"))
}

fn copy_directives(target: &mut JsonMap, patch: &JsonMap) {
    for (name, directive) in patch.iter().filter(|(name, _)| is_directive(name)) {
        target.insert(name.clone(), directive.clone());
    }
}

fn delete_scalars(target: &mut JsonMap, patch: &JsonMap, ty: Type) {
    for (directive, deleted) in patch {
        if let Some(name) = directive.strip_prefix(DELETE_SCALARS)
            && let Some(list) = MergingList::at(ty, name)
            && let (Some(Value::Array(items)), Value::Array(deleted)) = (target.get_mut(name), deleted)
        {
            let deleted = list.positions(deleted);
            items.retain(|item| !deleted.contains_key(&list.name_of(item)));
        }
    }
}
