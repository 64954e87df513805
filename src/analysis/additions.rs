//! Fields that a manifest does not declare and that some chosen managers hold.

use serde_json::Value;

use super::completeness::is_servers_own;
use super::ownership::{Node, Ownership};
use crate::apply::stored::defaults;
use crate::model::entry::Owner;
use crate::model::object::is_declarable;
use crate::model::path::Path;
use crate::model::schema::{Grain, Type};
use crate::model::value;

/// What an entry's fields mean to the search.
#[derive(Clone, Copy, PartialEq)]
pub enum Stance {
    /// Its fields are the manifest's own, even when others share them.
    Declares,
    /// Its fields are reported.
    Adds,
    /// The same, even where a value is the default: with no manifest to compare, a person may have gone back to it.
    Chooses,
    /// It made the object, and so owns every default. Only what no default can be is reported.
    Created,
    Ignored,
}

pub struct Additions<'t, 'a> {
    pub tree: &'t Ownership<'a>,
    /// One for each entry.
    stances: Vec<Stance>,
    /// For what no entry holds.
    unowned: Stance,
}

/// A node, with what is needed to tell whether it only holds a default.
#[derive(Clone, Copy)]
pub struct Spot<'t, 'a> {
    pub node: &'t Node<'a>,
    pub parent: &'t Node<'a>,
    pub parent_type: Type<'a>,
}

impl<'t, 'a> Spot<'t, 'a> {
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

impl<'t, 'a> Additions<'t, 'a> {
    pub fn new(tree: &'t Ownership<'a>, stance: impl Fn(&Owner) -> Stance) -> Self {
        let stances = tree.object.entries.iter().map(|entry| stance(&entry.owner)).collect();
        Self { tree, stances, unowned: Stance::Ignored }
    }

    /// For an object with no entries.
    pub fn of_unowned(tree: &'t Ownership<'a>, stance: Stance) -> Self {
        Self { unowned: stance, ..Self::new(tree, |_| Stance::Ignored) }
    }

    fn has(&self, node: &Node, stance: Stance) -> bool {
        if node.owners.is_empty() {
            return self.unowned == stance;
        }
        node.owners.iter().any(|&index| self.stances[index as usize] == stance)
    }

    /// Whether reported managers hold this node, and the manifest's own manager does not.
    fn is_theirs(&self, node: &Node) -> bool {
        self.is_edited(node) || (self.has(node, Stance::Created) && !self.has(node, Stance::Declares))
    }

    /// The same, for a write after the object's creation, which cannot just have been defaulted.
    pub fn is_edited(&self, node: &Node) -> bool {
        (self.has(node, Stance::Adds) || self.has(node, Stance::Chooses)) && !self.has(node, Stance::Declares)
    }

    /// Reports each addition at or below `spot`, which `path` leads to. A new item or map is one addition.
    pub fn find(&self, spot: Spot<'t, 'a>, path: &mut Path, found: &mut impl FnMut(&Path, &'t Node<'a>)) {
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
    fn is_chosen_default(&self, spot: Spot) -> bool {
        let (Some(value), Some(name)) = (spot.node.value.as_deref(), spot.node.element.name()) else { return false };
        let is_same_write = |other: &Node| other.owners.iter().any(|index| spot.node.owners.contains(index));
        if !self.has(spot.node, Stance::Chooses) || value.is_null() || is_same_write(spot.parent) {
            return false;
        }
        if value::is_collection(value) && value::is_zero(value) {
            return spot.ty().grain(value) == Grain::Atomic;
        }

        let untouched = spot.parent.children.iter().filter(|sibling| !is_same_write(sibling));
        let untouched = untouched.filter_map(|one| Some((one.element.name()?, one.value.as_deref()?.clone())));
        defaults::is_default(spot.parent_type, &untouched.collect(), name, value)
    }

    fn adds_something(&self, spot: Spot) -> bool {
        if spot.node.children.is_empty() {
            let is_chosen = self.is_edited(spot.node) || (self.is_theirs(spot.node) && !spot.may_be_defaulted());
            return is_chosen && spot.node.value.is_some() && (!spot.holds_default() || self.is_chosen_default(spot));
        }
        spot.node.element.is_item() || spot.children().any(|child| self.adds_something(child))
    }
}
