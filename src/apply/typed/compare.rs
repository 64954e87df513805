//! The paths at which two states of an object differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::parts;
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path, text_of};
use crate::model::schema::{Group, Type};
use crate::model::value::same;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// A scalar, an atomic value, or an empty map or list.
    Leaf,
    /// A map, list or item that came or went. Its leaves follow it.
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
    let mut deltas = Vec::new();
    walk(Some(before), Some(after), ty, &mut Path::default(), &mut deltas);
    deltas
}

fn walk(before: Option<&Value>, after: Option<&Value>, ty: Type, path: &mut Path, deltas: &mut Vec<Delta>) {
    if !is_tracked(path) || before.zip(after).is_some_and(|(before, after)| same(before, after)) {
        return;
    }
    let split = |value: Option<_>| {
        value.filter(|value: &&Value| !value.is_null()).map_or(Some(BTreeMap::new()), |v| parts(v, ty))
    };
    let mut report =
        |level| deltas.push(Delta { path: path.clone(), level, before: before.cloned(), after: after.cloned() });
    let (old, new) = match (split(before), split(after)) {
        (Some(old), Some(new)) if !(old.is_empty() && new.is_empty()) => (old, new),
        _ => return report(Level::Leaf),
    };
    if before.is_none() || after.is_none() {
        report(Level::Container);
    }
    let (old_order, new_order) = (order_of_shared(&old, &new), order_of_shared(&new, &old));
    if old_order != new_order {
        let names =
            |order: Vec<&Element>| Some(order.into_iter().map(|item| text_of(std::slice::from_ref(item))).collect());
        deltas.push(Delta {
            path: path.clone(),
            level: Level::Order,
            before: names(old_order),
            after: names(new_order),
        });
    }
    for element in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let (before, after) = (old.get(element), new.get(element));
        let is_duplicated = before.into_iter().chain(after).any(|group| !group.repeats.is_empty());
        let (before, after) = (before.map(Group::value), after.map(Group::value));
        path.push(element.clone());
        if !is_duplicated {
            walk(before.as_deref(), after.as_deref(), ty.child(element), path, deltas);
        } else if before != after {
            let (before, after) = (before.map(|v| v.into_owned()), after.map(|v| v.into_owned()));
            deltas.push(Delta { path: path.clone(), level: Level::Leaf, before, after });
        }
        path.pop();
    }
}

fn order_of_shared<'e>(own: &'e BTreeMap<Element, Group>, other: &BTreeMap<Element, Group>) -> Vec<&'e Element> {
    let mut shared: Vec<_> =
        own.iter().filter(|(element, _)| element.is_item() && other.contains_key(element)).collect();
    shared.sort_by_key(|(_, group)| group.position);
    shared.into_iter().map(|(element, _)| element).collect()
}
