//! Walks a declared object beside the live one and lists where they part.
//!
//! Fields that a manifest does not declare and that some chosen managers hold.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::defaults::{self, means_unset, string_data};
use crate::model::entry::{Owner, Owners};
use crate::model::object::is_declarable;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, ItemGroup, ListType, Type};
use crate::model::value::{self, has_contents};
use crate::report::ownership_notes::is_servers_own;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DifferenceKind {
    Unlike(Similarity),
    Removed,
    /// Declared, but the schema has no such field.
    NotInSchema,
    Undeclared,
}

pub struct Difference<'t, 'a> {
    pub path: Path,
    pub difference: DifferenceKind,
    pub declared: Option<Value>,
    pub node: Option<&'t Node<'a>>,
}

impl Difference<'_, '_> {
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

/// The fields that `manifest` does not declare and that an editor or the creator holds, sorted by path.
pub fn undeclared_fields<'t, 'a>(
    tree: &'t Ownership<'a>,
    manifest: &Value,
    role_of: impl Fn(&Owner) -> OwnerRole,
) -> Vec<Difference<'t, 'a>> {
    let mut found = differences(&AdditionFinder::new(tree, role_of), manifest);
    found.retain(|one| one.difference == DifferenceKind::Undeclared);
    found
}

/// Sorted by path.
pub fn differences<'t, 'a>(additions: &AdditionFinder<'t, 'a>, declared: &Value) -> Vec<Difference<'t, 'a>> {
    let tree = additions.tree;
    let declared = string_data::folded(&tree.object.id, declared);

    let mut walk = ManifestWalker { additions, path: Path::default(), found: Vec::new() };
    walk.map(declared.as_object().unwrap_or(&Map::new()), Some(&tree.root), tree.ty);

    walk.found.sort_by(|a, b| a.path.cmp(&b.path));
    walk.found
}

struct ManifestWalker<'w, 't, 'a> {
    additions: &'w AdditionFinder<'t, 'a>,
    path: Path,
    found: Vec<Difference<'t, 'a>>,
}

impl<'t, 'a> ManifestWalker<'_, 't, 'a> {
    fn report(&mut self, difference: DifferenceKind, declared: &Value, node: Option<&'t Node<'a>>) {
        self.found.push(Difference { path: self.path.clone(), difference, declared: Some(declared.clone()), node });
    }

    fn report_unless_same(&mut self, similarity: Similarity, declared: &Value, node: Option<&'t Node<'a>>) {
        if similarity != Similarity::Same {
            self.report(DifferenceKind::Unlike(similarity), declared, node);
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
                Value::Array(items) if let Some(list_type) = ListType::from_managed_fields(steps, ty.list_type()) => {
                    return self.list(items, &list_type, node, ty);
                }
                _ => {}
            }
        }

        match node.and_then(|node| node.value.as_deref()) {
            None => self.report(DifferenceKind::Removed, declared, node),
            Some(live) => self.report_unless_same(similarity(declared, live, ty), declared, node),
        }
    }

    fn is_compared_in_parts(&self, declared: &Value, node: Option<&Node>, ty: Type) -> bool {
        let Some((node, live)) = node.and_then(|node| Some((node, node.value.as_deref()?))) else {
            // What is gone is reported once, but labels, data keys and list items one by one.
            let name = self.path.last().and_then(Element::name);
            let goes_by_key = self.path.len() == 1 || matches!(name, Some("metadata" | "labels" | "annotations"));
            return ty.granularity(declared) != Granularity::Atomic && (goes_by_key || declared.is_array());
        };

        let is_emptied = !has_contents(live) && ty.granularity(live) == Granularity::Granular;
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
                    None if ty.rejects_field(name) => walk.report(DifferenceKind::NotInSchema, value, None),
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

    fn list(&mut self, declared: &[Value], list_type: &ListType, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let mut matched = BTreeSet::new();
        for (element, group) in list_type.group(declared, ty.item()) {
            let live = node.and_then(|list| live_item(list, &element, group.first, ty.item()));
            matched.extend(live.map(|live| &live.element));
            self.within(live.map_or(element, |live| live.element.clone()), |walk| walk.item(&group, live, ty));
        }

        self.undeclared(node, ty, |element| matched.contains(element));
    }

    fn item(&mut self, declared: &ItemGroup, live: Option<&'t Node<'a>>, list_type: Type<'a>) {
        let with_repeats = live.filter(|live| live.duplicated || !declared.repeats.is_empty());
        let declared = declared.value();

        match with_repeats.and_then(|live| live.value.as_deref()) {
            Some(items) => {
                self.report_unless_same(similarity(&as_list(&declared), &as_list(items), list_type), &declared, live)
            }
            None => self.value(&declared, live, list_type.item()),
        }
    }

    fn undeclared(&mut self, node: Option<&'t Node<'a>>, ty: Type<'a>, is_declared: impl Fn(&Element) -> bool) {
        let Some(parent) = node else { return };

        for node in parent.children.iter().filter(|child| !is_declared(&child.element)) {
            self.path.push(node.element.clone());
            self.additions.find(NodeInParent { node, parent, parent_type: ty }, &mut self.path, &mut |path, node| {
                let difference = DifferenceKind::Undeclared;
                self.found.push(Difference { path: path.clone(), difference, declared: None, node: Some(node) });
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

/// What an entry's fields mean to the search.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnerRole {
    /// Its fields are the manifest's own, even when others share them.
    Applier,
    /// Its fields are reported.
    Editor,
    /// The same, even where a value is the default: with no manifest to compare, a person may have gone back to it.
    ManualEditor,
    /// It made the object, and so owns every default. Only what no default can be is reported.
    Creator,
    Ignored,
}

pub struct AdditionFinder<'t, 'a> {
    pub tree: &'t Ownership<'a>,
    /// One for each entry.
    stances: Vec<OwnerRole>,
    /// For what no entry holds.
    unowned: OwnerRole,
}

/// A node, with what is needed to tell whether it only holds a default.
#[derive(Clone, Copy)]
pub struct NodeInParent<'t, 'a> {
    pub node: &'t Node<'a>,
    pub parent: &'t Node<'a>,
    pub parent_type: Type<'a>,
}

impl<'t, 'a> NodeInParent<'t, 'a> {
    pub fn ty(self) -> Type<'a> {
        self.parent_type.child(&self.node.element)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let parent_type = self.ty();
        self.node.in_order().into_iter().map(move |node| Self { node, parent: self.node, parent_type })
    }

    /// We do not know every default of the built-in kinds, but none is an item, a label or a data key.
    fn may_be_defaulted(self) -> bool {
        let is_users_key = matches!(self.parent.element.name(), Some("labels" | "annotations" | "data" | "binaryData"));
        self.parent_type.is_native() && !self.node.element.is_item() && !is_users_key
    }

    /// An updater owns the defaults that its write brought about, though it never chose them.
    fn holds_default(self) -> bool {
        let (Some(value), Some(name)) = (self.node.value.as_deref(), self.node.element.name()) else { return false };
        let siblings = self.parent.value.as_deref().unwrap_or(&Value::Null);
        let is_empty_struct = value::is_collection(value) && value::is_zero(value) && self.parent_type.is_native();
        value.is_null() || is_empty_struct || defaults::is_default(self.parent_type, siblings, name, value)
    }
}

impl<'t, 'a> AdditionFinder<'t, 'a> {
    pub fn new(tree: &'t Ownership<'a>, stance: impl Fn(&Owner) -> OwnerRole) -> Self {
        let stances = tree.object.entries.iter().map(|entry| stance(&entry.owner)).collect();
        Self { tree, stances, unowned: OwnerRole::Ignored }
    }

    /// For an object with no entries.
    pub fn of_unowned(tree: &'t Ownership<'a>, stance: OwnerRole) -> Self {
        Self { unowned: stance, ..Self::new(tree, |_| OwnerRole::Ignored) }
    }

    fn has(&self, node: &Node, stance: OwnerRole) -> bool {
        if node.owners.is_empty() {
            return self.unowned == stance;
        }
        node.owners.iter().any(|&index| self.stances[index as usize] == stance)
    }

    /// Whether reported managers hold this node, and the manifest's own manager does not.
    fn is_theirs(&self, node: &Node) -> bool {
        self.is_edited(node) || (self.has(node, OwnerRole::Creator) && !self.has(node, OwnerRole::Applier))
    }

    /// The same, for a write after the object's creation, which cannot just have been defaulted.
    pub fn is_edited(&self, node: &Node) -> bool {
        (self.has(node, OwnerRole::Editor) || self.has(node, OwnerRole::ManualEditor))
            && !self.has(node, OwnerRole::Applier)
    }

    /// Reports each addition at or below `spot`, which `path` leads to. A new item or map is one addition.
    pub fn find(&self, spot: NodeInParent<'t, 'a>, path: &mut Path, found: &mut impl FnMut(&Path, &'t Node<'a>)) {
        let node = spot.node;
        let is_servers = self.tree.object.id.is_core("Namespace") && is_servers_own(&self.tree.object.id, path);
        if !is_declarable(path) || is_servers || node.value.is_none() || !node.any(&|node| self.is_theirs(node)) {
            return;
        }

        if node.children.is_empty() || self.is_new_as_a_whole(node, path) {
            if self.adds_something(spot) {
                found(path, node);
            }
            return;
        }

        for child in spot.children() {
            path.push(child.node.element.clone());
            self.find(child, path, found);
            path.pop();
        }
    }

    fn is_new_as_a_whole(&self, node: &Node, path: &Path) -> bool {
        let is_list = node.value.as_deref().is_some_and(Value::is_array);
        let goes_by_key = matches!(node.element.name(), Some("metadata" | "labels" | "annotations"));
        if is_list || goes_by_key || path.is(&["spec"]) {
            return false;
        }

        let is_shared = |node: &Node| !node.owners.is_empty() && !self.is_theirs(node);
        (self.is_theirs(node) || self.is_applied_map(node, path)) && !node.any(&is_shared)
    }

    /// An applier records no parents, so a map is its addition if it applied several things in it.
    fn is_applied_map(&self, node: &Node, path: &Path) -> bool {
        let has_several = path.len() > 1 && node.children.len() > 1;
        has_several && node.owners_within().iter().all(|&index| self.tree.owner(index).applies())
    }

    /// A default that the same write brought about, with a new parent or sibling, was not chosen.
    fn is_chosen_default(&self, spot: NodeInParent) -> bool {
        let (Some(value), Some(name)) = (spot.node.value.as_deref(), spot.node.element.name()) else { return false };
        let is_same_write = |other: &Node| other.owners.iter().any(|index| spot.node.owners.contains(index));
        if !self.has(spot.node, OwnerRole::ManualEditor) || value.is_null() || is_same_write(spot.parent) {
            return false;
        }
        if value::is_collection(value) && value::is_zero(value) {
            return spot.ty().granularity(value) == Granularity::Atomic;
        }

        let untouched = spot.parent.children.iter().filter(|sibling| !is_same_write(sibling));
        let untouched = untouched.filter_map(|one| Some((one.element.name()?, one.value.as_deref()?.clone())));
        defaults::is_default(spot.parent_type, &untouched.collect(), name, value)
    }

    fn adds_something(&self, spot: NodeInParent) -> bool {
        if spot.node.children.is_empty() {
            let is_chosen = self.is_edited(spot.node) || (self.is_theirs(spot.node) && !spot.may_be_defaulted());
            return is_chosen && spot.node.value.is_some() && (!spot.holds_default() || self.is_chosen_default(spot));
        }
        spot.node.element.is_item() || spot.children().any(|child| self.adds_something(child))
    }
}
