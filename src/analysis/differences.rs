//! Walks a declared object beside the live one and lists where they part.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::additions::{Additions, Spot};
use super::ownership::{Node, Ownership};
use crate::apply::stored::defaults::means_unset;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::model::entry::Owners;
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::schema::{Grain, Group, Naming, Type};
use crate::model::value::has_contents;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    Unlike(Likeness),
    Removed,
    /// Declared, but the schema has no such field.
    NotInSchema,
    Undeclared,
}

pub struct Found<'t, 'a> {
    pub path: Path,
    pub difference: Difference,
    pub declared: Option<Value>,
    pub node: Option<&'t Node<'a>>,
}

impl Found<'_, '_> {
    pub fn live(&self) -> Option<&Value> {
        self.node?.value.as_deref()
    }

    pub fn owners(&self, tree: &Ownership) -> Owners {
        self.node.map(|node| tree.owners(&node.owners_within())).unwrap_or_default()
    }

    /// Whether a better schema could explain it.
    pub fn lacks_type(&self, tree: &Ownership) -> bool {
        tree.ty.at(&self.path).is_unknown() && self.node.is_none_or(|node| node.api_version.is_none())
    }
}

/// Sorted by path.
pub fn differences<'t, 'a>(additions: &Additions<'t, 'a>, declared: &Value) -> Vec<Found<'t, 'a>> {
    let tree = additions.tree;
    let declared = string_data::folded(&tree.object.id, declared);

    let mut walk = SideBySide { additions, path: Path::default(), found: Vec::new() };
    walk.map(declared.as_object().unwrap_or(&Map::new()), Some(&tree.root), tree.ty);

    walk.found.sort_by(|a, b| a.path.cmp(&b.path));
    walk.found
}

struct SideBySide<'w, 't, 'a> {
    additions: &'w Additions<'t, 'a>,
    path: Path,
    found: Vec<Found<'t, 'a>>,
}

impl<'t, 'a> SideBySide<'_, 't, 'a> {
    fn report(&mut self, difference: Difference, declared: &Value, node: Option<&'t Node<'a>>) {
        self.found.push(Found { path: self.path.clone(), difference, declared: Some(declared.clone()), node });
    }

    fn report_unless_same(&mut self, likeness: Likeness, declared: &Value, node: Option<&'t Node<'a>>) {
        if likeness != Likeness::Same {
            self.report(Difference::Unlike(likeness), declared, node);
        }
    }

    fn within(&mut self, element: Element, step: impl FnOnce(&mut Self)) {
        self.path.push(element);
        if is_declarable(&self.path) {
            step(self);
        }
        self.path.pop();
    }

    fn value(&mut self, declared: &Value, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        if self.is_compared_in_parts(declared, node, ty) {
            let steps = node.into_iter().flat_map(|node| &node.children).map(|child| &child.element);
            match declared {
                Value::Object(fields) => return self.map(fields, node, ty),
                Value::Array(items) if let Some(naming) = Naming::shown_by(steps, ty.naming()) => {
                    return self.list(items, &naming, node, ty);
                }
                _ => {}
            }
        }

        match node.and_then(|node| node.value.as_deref()) {
            None => self.report(Difference::Removed, declared, node),
            Some(live) => self.report_unless_same(likeness(declared, live, ty), declared, node),
        }
    }

    fn is_compared_in_parts(&self, declared: &Value, node: Option<&Node>, ty: Type) -> bool {
        let Some((node, live)) = node.and_then(|node| Some((node, node.value.as_deref()?))) else {
            // What is gone is reported once, but labels, data keys and list items one by one.
            let name = self.path.last().and_then(Element::name);
            let goes_by_key = self.path.len() == 1 || matches!(name, Some("metadata" | "labels" | "annotations"));
            return ty.grain(declared) != Grain::Atomic && (goes_by_key || declared.is_array());
        };

        let is_emptied = !has_contents(live) && ty.grain(live) == Grain::Granular;
        declared.is_array() == live.is_array() && (node.is_container() || is_emptied)
    }

    fn map(&mut self, declared: &Map<String, Value>, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let mut accounted_for = Vec::new();
        for (name, value) in declared {
            let element = Element::field(name);
            let live = node.and_then(|node| node.child(&element)).filter(|child| child.api_version.is_none());
            let present = live.filter(|child| child.value.is_some());

            if self.is_stated(ty, name, value, present) {
                self.within(element, |walk| match present {
                    None if ty.rules_out(name) => walk.report(Difference::NotInSchema, value, None),
                    _ => walk.value(value, live, ty.field(name)),
                });
                accounted_for.push(name.as_str());
            } else if present.is_some_and(|live| live.value.as_deref().is_some_and(|value| value == "")) {
                // A null in a map of strings is stored as "".
                accounted_for.push(name.as_str());
            }
        }

        self.undeclared(node, ty, |element| {
            element.name().is_some_and(|name| accounted_for.binary_search(&name).is_ok())
        });
    }

    /// Whether a declared value says anything, where it may be the same as leaving the field out.
    fn is_stated(&self, parent: Type, name: &str, value: &Value, live: Option<&Node>) -> bool {
        if !means_unset(parent, name, value) {
            return true;
        }
        match value {
            Value::Null | Value::Object(_) | Value::Array(_) => false,
            Value::Bool(_) => live.is_some(),
            // `0` and `""` may have been defaulted, unless someone else wrote what stands there now.
            Value::Number(_) | Value::String(_) => live.is_some_and(|live| self.additions.is_edited(live)),
        }
    }

    fn list(&mut self, declared: &[Value], naming: &Naming, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let mut matched = BTreeSet::new();
        for (element, group) in naming.group(declared, ty.item()) {
            let live = node.and_then(|list| live_item(list, &element, group.first, ty.item()));
            matched.extend(live.map(|live| &live.element));
            self.within(live.map_or(element, |live| live.element.clone()), |walk| walk.item(&group, live, ty));
        }

        self.undeclared(node, ty, |element| matched.contains(element));
    }

    fn item(&mut self, declared: &Group, live: Option<&'t Node<'a>>, list_type: Type<'a>) {
        let with_repeats = live.filter(|live| live.duplicated || !declared.repeats.is_empty());
        let declared = declared.value();

        match with_repeats.and_then(|live| live.value.as_deref()) {
            Some(items) => {
                self.report_unless_same(likeness(&as_list(&declared), &as_list(items), list_type), &declared, live)
            }
            None => self.value(&declared, live, list_type.item()),
        }
    }

    fn undeclared(&mut self, node: Option<&'t Node<'a>>, ty: Type<'a>, is_declared: impl Fn(&Element) -> bool) {
        let Some(parent) = node else { return };

        for node in parent.children.iter().filter(|child| !is_declared(&child.element)) {
            self.path.push(node.element.clone());
            self.additions.find(Spot { node, parent, parent_type: ty }, &mut self.path, &mut |path, node| {
                let difference = Difference::Undeclared;
                self.found.push(Found { path: path.clone(), difference, declared: None, node: Some(node) });
            });
            self.path.pop();
        }
    }
}

fn as_list(value: &Value) -> Value {
    if value.is_array() { value.clone() } else { vec![value.clone()].into() }
}

/// The live item for a declared one, whose key may leave a field to a default or set it to `""`.
fn live_item<'t, 'a>(list: &'t Node<'a>, element: &Element, declared: &Value, item_type: Type) -> Option<&'t Node<'a>> {
    if let Some(exact) = list.child(element).filter(|node| node.value.is_some()) {
        return Some(exact);
    }
    let Element::Key(key) = element else { return None };

    let is_unset = |name: &str| declared.get(name).is_some_and(|value| means_unset(item_type, name, value));
    let has_longer_keys = list
        .children
        .first()
        .is_some_and(|other| matches!(&other.element, Element::Key(full) if full.len() > key.len()));
    let could_be_defaulted = (item_type.is_unknown() && has_longer_keys) || key.iter().any(|(name, _)| is_unset(name));
    if !could_be_defaulted {
        return None;
    }

    let spelled = key.iter().filter(|(name, _)| declared.get(name.as_str()).is_some() && !is_unset(name));
    let spelled = Element::key(spelled.map(|(name, value)| (name.clone(), value.0.clone())));
    list.children.iter().find(|node| node.value.is_some() && spelled.is_part_of(&node.element))
}
