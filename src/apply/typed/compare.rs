//! Finds the paths at which two states of an object differ. Server-side apply uses them to find conflicts and to move
//! ownership, and the commands use them to show what changed.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `typed.TypedValue.Compare`. Upstream returns only sets of
//! paths. We also return the values, and report a list whose order changed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::parts::{Parts, parts};
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path, text_of};
use crate::model::schema::{Group, Type};
use crate::model::value::same;

/// Which sort of difference a [`Delta`] describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// A scalar, an atomic value, or an empty map or list.
    Leaf,
    /// A map, list or list item that was added or removed. The deltas of its leaves follow. Only an outermost list item
    /// carries its value; any other container carries null.
    Container,
    /// The items of a list changed places. `before` and `after` list the items' keys in order.
    Order,
}

/// One difference at one path. `before` is `None` for an addition, and `after` is `None` for a removal.
pub struct Delta {
    pub path: Path,
    pub level: Level,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// Returns the differences with each parent before its children. Skips the paths that never have an owner.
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
            _ => return self.report(Level::Leaf, before.cloned(), after.cloned()),
        };
        if before.is_none() || after.is_none() {
            self.report(Level::Container, self.container_value(before), self.container_value(after));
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
    fn compare_groups(&mut self, before: Option<&Group>, after: Option<&Group>, ty: Type) {
        let is_duplicated = before.into_iter().chain(after).any(|group| !group.repeats.is_empty());
        let (before, after) = (before.map(Group::value), after.map(Group::value));

        if !is_duplicated {
            self.compare_values(before.as_deref(), after.as_deref(), ty);
        } else if before != after {
            self.report(Level::Leaf, before.map(Cow::into_owned), after.map(Cow::into_owned));
        }
    }

    fn compare_order(&mut self, old: &Parts, new: &Parts) {
        let (before, after) = (common_items_in_order(old, new), common_items_in_order(new, old));
        if before != after {
            self.report(Level::Order, Some(item_keys(&before)), Some(item_keys(&after)));
        }
    }

    fn report(&mut self, level: Level, before: Option<Value>, after: Option<Value>) {
        self.deltas.push(Delta { path: self.path.clone(), level, before, after });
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
