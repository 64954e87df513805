//! The paths at which two states of an object differ.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::parts::{Parts, parts};
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path, text_of};
use crate::model::schema::{Group, Type};
use crate::model::value::same;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// A scalar, an atomic value, or an empty map or list.
    Leaf,
    /// A map, list or item that came or went. Its leaves follow it. Its value is null, except for an outermost item.
    Container,
    /// A list's items changed places. The values are their names.
    Order,
}

pub struct Delta {
    pub path: Path,
    pub level: Level,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub fn compare(before: &Value, after: &Value, ty: Type) -> Vec<Delta> {
    let mut walk = DeltaWalk::default();
    walk.values(Some(before), Some(after), ty);
    walk.deltas
}

#[derive(Default)]
struct DeltaWalk {
    path: Path,
    deltas: Vec<Delta>,
    /// The latest outermost item that came or went.
    last_item: Option<Path>,
}

impl DeltaWalk {
    fn values(&mut self, before: Option<&Value>, after: Option<&Value>, ty: Type) {
        let is_same = before.zip(after).is_some_and(|(before, after)| same(before, after));
        if is_same || !is_tracked(&self.path) {
            return;
        }

        let (old, new) = match (parts_of(before, ty), parts_of(after, ty)) {
            (Some(old), Some(new)) if !(old.is_empty() && new.is_empty()) => (old, new),
            _ => return self.report(Level::Leaf, before.cloned(), after.cloned()),
        };
        if before.is_none() || after.is_none() {
            self.report(Level::Container, self.kept_of(before), self.kept_of(after));
            if self.path.last().is_some_and(Element::is_item) && !self.is_in_reported_item() {
                self.last_item = Some(self.path.clone());
            }
        }
        self.order(&old, &new);

        for element in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.path.push(element.clone());
            self.groups(old.get(element), new.get(element), ty.child(element));
            self.path.pop();
        }
    }

    /// Only an outermost item keeps its value. A copy at every level would be quadratic in the depth.
    fn kept_of(&self, container: Option<&Value>) -> Option<Value> {
        let is_item = self.path.last().is_some_and(Element::is_item);
        container.map(|value| if is_item && !self.is_in_reported_item() { value.clone() } else { Value::Null })
    }

    fn is_in_reported_item(&self) -> bool {
        self.last_item.as_ref().is_some_and(|item| self.path.len() > item.len() && self.path.starts_with(item))
    }

    /// Items that share a key are compared as one leaf.
    fn groups(&mut self, before: Option<&Group>, after: Option<&Group>, ty: Type) {
        let is_duplicated = before.into_iter().chain(after).any(|group| !group.repeats.is_empty());
        let (before, after) = (before.map(Group::value), after.map(Group::value));

        if !is_duplicated {
            self.values(before.as_deref(), after.as_deref(), ty);
        } else if before != after {
            self.report(Level::Leaf, before.map(Cow::into_owned), after.map(Cow::into_owned));
        }
    }

    fn order(&mut self, old: &Parts, new: &Parts) {
        let (before, after) = (order_of_shared(old, new), order_of_shared(new, old));
        if before != after {
            self.report(Level::Order, Some(names(&before)), Some(names(&after)));
        }
    }

    fn report(&mut self, level: Level, before: Option<Value>, after: Option<Value>) {
        self.deltas.push(Delta { path: self.path.clone(), level, before, after });
    }
}

/// What is absent or null has no parts, and so can be compared with any map or list.
fn parts_of<'v>(value: Option<&'v Value>, ty: Type) -> Option<Parts<'v>> {
    match value {
        None | Some(Value::Null) => Some(Parts::new()),
        Some(value) => parts(value, ty),
    }
}

fn order_of_shared<'e>(own: &'e Parts, other: &Parts) -> Vec<&'e Element> {
    let mut shared: Vec<_> =
        own.iter().filter(|(element, _)| element.is_item() && other.contains_key(element)).collect();
    shared.sort_by_key(|(_, group)| group.position);
    shared.into_iter().map(|(element, _)| element).collect()
}

fn names(items: &[&Element]) -> Value {
    items.iter().map(|item| text_of(std::slice::from_ref(item))).collect()
}
