//! Walks a declared object beside the live one and lists where they part.

use serde_json::{Map, Value};

use crate::analysis::additions::{Additions, Spot};
use crate::analysis::ownership::Node;
use crate::apply::stored::defaults::means_unset;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::schema::{Grain, Naming, Type};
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

pub fn differences<'t, 'a>(additions: &Additions<'t, 'a>, declared: &Value) -> Vec<Found<'t, 'a>> {
    let tree = additions.tree;
    let mut walk = Walk { additions, path: Path::default(), found: Vec::new() };
    let mut folded;
    let mut declared = declared;
    if tree.object.id.is_core("Secret") {
        folded = declared.clone();
        string_data::fold(&mut folded);
        declared = &folded;
    }
    walk.map(declared.as_object().unwrap_or(&Map::new()), Some(&tree.root), tree.ty);
    walk.found.sort_by(|a, b| a.path.cmp(&b.path));
    walk.found
}

struct Walk<'w, 't, 'a> {
    additions: &'w Additions<'t, 'a>,
    path: Path,
    found: Vec<Found<'t, 'a>>,
}

impl<'t, 'a> Walk<'_, 't, 'a> {
    fn report(&mut self, difference: Difference, declared: &Value, node: Option<&'t Node<'a>>) {
        self.found.push(Found { path: self.path.clone(), difference, declared: Some(declared.clone()), node });
    }

    fn within(&mut self, element: Element, step: impl FnOnce(&mut Self)) {
        self.path.push(element);
        if is_declarable(&self.path) {
            step(self);
        }
        self.path.pop();
    }

    fn value(&mut self, declared: &Value, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let live = node.and_then(|node| node.value.as_deref());
        let is_split = match (node, live) {
            (Some(node), Some(live)) if !node.children.is_empty() => declared.is_array() == live.is_array(),
            (Some(_), Some(live)) => {
                !has_contents(live) && declared.is_array() == live.is_array() && ty.grain(live) == Grain::Granular
            }
            // What is gone is reported once, but labels, data keys and list items one by one.
            _ => {
                let by_key = self.path.len() == 1
                    || matches!(self.path.last().and_then(Element::name), Some("metadata" | "labels" | "annotations"));
                ty.grain(declared) != Grain::Atomic && (by_key || declared.is_array())
            }
        };
        let steps = node.into_iter().flat_map(|node| &node.children).map(|child| &child.element);
        match (declared, live) {
            (Value::Object(fields), _) if is_split => self.map(fields, node, ty),
            (Value::Array(items), _) if is_split && let Some(naming) = Naming::shown_by(steps, ty.naming()) => {
                self.list(items, &naming, node, ty);
            }
            (_, None) => self.report(Difference::Removed, declared, node),
            (_, Some(live)) => match likeness(declared, live, ty) {
                Likeness::Same => {}
                unlike => self.report(Difference::Unlike(unlike), declared, node),
            },
        }
    }

    fn map(&mut self, declared: &Map<String, Value>, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let is_stated = |name: &str, value: &Value, live: Option<&Node>| match value {
            _ if !means_unset(ty, name, value) => true,
            Value::Null | Value::Object(_) | Value::Array(_) => false,
            Value::Bool(_) => live.is_some(),
            // `0` and `""` may have been defaulted, unless someone else wrote what stands there now.
            _ => live.is_some_and(|live| self.additions.is_edited(live)),
        };
        let live = |name: &str| node?.child(&Element::field(name)).filter(|child| child.api_version.is_none());
        let present = |name: &str| live(name).filter(|child| child.value.is_some());
        let stated: Vec<_> = declared.iter().filter(|(name, value)| is_stated(name, value, present(name))).collect();
        for &(name, value) in &stated {
            self.within(Element::field(name), |walk| match present(name) {
                None if ty.rules_out(name) => walk.report(Difference::NotInSchema, value, None),
                _ => walk.value(value, live(name), ty.field(name)),
            });
        }
        // A null in a map of strings is stored as "".
        let is_emptied = |name: &str| {
            declared.contains_key(name) && present(name).is_some_and(|live| live.value.as_deref() == Some(&"".into()))
        };
        self.undeclared(node, ty, |element| {
            element.name().is_some_and(|name| {
                stated.binary_search_by(|(other, _)| other.as_str().cmp(name)).is_ok() || is_emptied(name)
            })
        });
    }

    fn list(&mut self, declared: &[Value], naming: &Naming, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let mut matched = Vec::new();
        for (mut element, group) in naming.group(declared, ty.item()) {
            let live = node.and_then(|node| item(node, &element, group.first, ty.item()));
            if let Some(live) = live {
                element = live.element.clone();
                matched.push(&live.element);
            }
            self.within(element, |walk| match live {
                Some(live) if live.duplicated || !group.repeats.is_empty() => {
                    let as_list =
                        |value: &Value| if value.is_array() { value.clone() } else { vec![value.clone()].into() };
                    match live.value.as_deref().map(|value| likeness(&as_list(&group.value()), &as_list(value), ty)) {
                        Some(Likeness::Same) | None => {}
                        Some(unlike) => walk.report(Difference::Unlike(unlike), &group.value(), Some(live)),
                    }
                }
                _ => walk.value(&group.value(), live, ty.item()),
            });
        }
        matched.sort();
        self.undeclared(node, ty, |element| matched.binary_search(&element).is_ok());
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

/// The live item for a declared one, whose key may leave a field to a default or set it to `""`.
fn item<'t, 'a>(list: &'t Node<'a>, element: &Element, declared: &Value, item_type: Type) -> Option<&'t Node<'a>> {
    let present = |node: &&Node| node.value.is_some();
    list.child(element).filter(present).or_else(|| {
        let Element::Key(key) = element else { return None };
        let is_set = |name: &str| declared.get(name).is_some_and(|value| !means_unset(item_type, name, value));
        let spelled =
            Element::key(key.iter().filter(|(name, _)| is_set(name)).map(|(name, v)| (name.clone(), v.0.clone())));
        let is_short = list
            .children
            .first()
            .is_some_and(|other| matches!(&other.element, Element::Key(full) if full.len() > key.len()));
        let could_be_defaulted = (item_type.is_unknown() && is_short)
            || key.iter().any(|(name, _)| declared.get(name.as_str()).is_some() && !is_set(name));
        let mut fitting = list.children.iter().filter(present).filter(|node| spelled.is_part_of(&node.element));
        could_be_defaulted.then(|| fitting.next()).flatten()
    })
}
