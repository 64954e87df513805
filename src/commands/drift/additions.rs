//! Decides which undeclared fields someone added, and which are only defaults or the work of a controller.
//!
//! Most of a live object is in no manifest. The role of a field's owners tells the two apart.

use serde_json::Value;

use crate::apply::defaults;
use crate::model::entry::Owner;
use crate::model::object::is_declarable;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::model::schema::{Granularity, Type};
use crate::model::value;
use crate::report::ownership_notes::is_set_by_server;

/// How the undeclared fields of one managedFields entry are treated.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnerRole {
    /// It applies the manifest. Its fields are no additions, even where others share them.
    Applier,
    /// Its fields are additions, unless they hold a default.
    Editor,
    /// A person, where there is no manifest to compare with. A default counts too: they may have set it on purpose.
    ManualEditor,
    /// It created the object, and so owns every default. Only a field that cannot be a default is an addition.
    Creator,
    Ignored,
}

/// Searches the undeclared parts of an object for additions.
pub(super) struct AdditionFinder<'t, 'a> {
    pub tree: &'t Ownership<'a>,
    /// One for each of the object's entries.
    roles: Vec<OwnerRole>,
    /// The role that stands in where a field has no owner.
    unowned_role: OwnerRole,
}

impl<'t, 'a> AdditionFinder<'t, 'a> {
    pub fn new(tree: &'t Ownership<'a>, role_of: impl Fn(&Owner) -> OwnerRole) -> Self {
        let roles = tree.object.entries.iter().map(|entry| role_of(&entry.owner)).collect();
        Self { tree, roles, unowned_role: OwnerRole::Ignored }
    }

    /// For an object with no entries. Every field is treated as if an owner with this role held it.
    pub fn for_untracked(tree: &'t Ownership<'a>, role: OwnerRole) -> Self {
        Self { unowned_role: role, ..Self::new(tree, |_| OwnerRole::Ignored) }
    }

    /// Calls `emit` for each addition at or below `child`, whose path is `path`. A new item or map is one addition.
    pub fn find(&self, child: ChildNode<'t, 'a>, path: &mut Path, emit: &mut impl FnMut(&Path, &'t Node<'a>)) {
        let (node, id) = (child.node, &self.tree.object.id);
        let is_set_by_server = id.is_core("Namespace") && is_set_by_server(id, path);
        if !is_declarable(path) || is_set_by_server || node.value.is_none() {
            return;
        }
        if !node.any(&|node| self.is_edited_or_created(node)) {
            return;
        }

        if node.children.is_empty() || self.is_new_as_a_whole(node, path) {
            if self.has_deliberate_value(child) || self.is_added_map(child) {
                emit(path, node);
            }
            return;
        }

        for inner in child.children() {
            path.push(inner.node.element.clone());
            self.find(inner, path, emit);
            path.pop();
        }
    }

    /// Whether an editor owns the node, and the applier does not.
    pub fn is_edited(&self, node: &Node) -> bool {
        let has_editor = self.has_owner(node, OwnerRole::Editor) || self.has_owner(node, OwnerRole::ManualEditor);
        has_editor && !self.has_owner(node, OwnerRole::Applier)
    }

    /// Whether an editor or the creator owns the node, and the applier does not.
    fn is_edited_or_created(&self, node: &Node) -> bool {
        self.is_edited(node) || (self.has_owner(node, OwnerRole::Creator) && !self.has_owner(node, OwnerRole::Applier))
    }

    fn has_owner(&self, node: &Node, role: OwnerRole) -> bool {
        if node.owners.is_empty() {
            return self.unowned_role == role;
        }
        node.owners.iter().any(|&index| self.roles[index as usize] == role)
    }

    /// Whether a map or list item is one addition, and not one for each thing in it.
    fn is_new_as_a_whole(&self, node: &Node, path: &Path) -> bool {
        let is_list = node.value.as_deref().is_some_and(Value::is_array);
        let is_reported_by_key = matches!(node.element.name(), Some("metadata" | "labels" | "annotations"));
        if is_list || is_reported_by_key || path.is(&["spec"]) {
            return false;
        }

        let has_other_owner = |node: &Node| !node.owners.is_empty() && !self.is_edited_or_created(node);
        (self.is_edited_or_created(node) || self.is_applied_map(node, path)) && !node.any(&has_other_owner)
    }

    /// An Apply entry does not list the maps around its fields, so a map counts as its own if it set several of them.
    fn is_applied_map(&self, node: &Node, path: &Path) -> bool {
        let has_several_fields = path.len() > 1 && node.children.len() > 1;
        has_several_fields && node.owners_within().iter().all(|&index| self.tree.owner(index).applies())
    }

    /// A map that someone added as `{}` holds only defaults, and may still switch something on.
    fn is_added_map(&self, child: ChildNode) -> bool {
        !child.node.children.is_empty() && self.is_edited(child.node) && !child.holds_default()
    }

    /// Whether anything at or below `child` was set on purpose, and is not only a default.
    fn has_deliberate_value(&self, child: ChildNode) -> bool {
        let node = child.node;
        if !node.children.is_empty() {
            return node.element.is_item() || child.children().any(|inner| self.has_deliberate_value(inner));
        }

        let is_written = self.is_edited(node) || (self.is_edited_or_created(node) && !child.may_be_defaulted());
        is_written && node.value.is_some() && (!child.holds_default() || self.is_deliberate_default(child))
    }

    /// Whether a person set a field to its default. A default that came with a parent or sibling of the same write was
    /// filled in by the server.
    fn is_deliberate_default(&self, child: ChildNode) -> bool {
        let ChildNode { node, parent, parent_type } = child;
        let (Some(value), Some(name)) = (node.value.as_deref(), node.element.name()) else { return false };

        let is_same_write = |other: &Node| other.owners.iter().any(|index| node.owners.contains(index));
        if !self.has_owner(node, OwnerRole::ManualEditor) || value.is_null() || is_same_write(parent) {
            return false;
        }
        if value::is_collection(value) && value::is_zero(value) {
            return child.ty().granularity(value) == Granularity::Atomic;
        }

        let untouched = parent.children.iter().filter(|sibling| !is_same_write(sibling));
        let siblings = untouched.filter_map(|one| Some((one.element.name()?, one.value.as_deref()?.clone())));
        defaults::is_default(parent_type, &siblings.collect(), name, value)
    }
}

/// A node of the ownership tree with its parent, on which its default depends.
#[derive(Clone, Copy)]
pub(super) struct ChildNode<'t, 'a> {
    pub node: &'t Node<'a>,
    pub parent: &'t Node<'a>,
    pub parent_type: Type<'a>,
}

impl<'a> ChildNode<'_, 'a> {
    fn ty(self) -> Type<'a> {
        self.parent_type.child(&self.node.element)
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let parent_type = self.ty();
        self.node.in_order().into_iter().map(move |node| Self { node, parent: self.node, parent_type })
    }

    /// We do not know every default of the built-in kinds, but none is a list item, a label or a data key.
    fn may_be_defaulted(self) -> bool {
        let is_user_key = matches!(self.parent.element.name(), Some("labels" | "annotations" | "data" | "binaryData"));
        self.parent_type.is_native() && !self.node.element.is_item() && !is_user_key
    }

    /// An Update entry also owns the defaults that the server filled in during its write.
    fn holds_default(self) -> bool {
        let (Some(value), Some(name)) = (self.node.value.as_deref(), self.node.element.name()) else { return false };
        let siblings = self.parent.value.as_deref().unwrap_or(&Value::Null);
        let is_empty_struct = value::is_collection(value) && value::is_zero(value) && self.parent_type.is_native();
        value.is_null() || is_empty_struct || defaults::is_default(self.parent_type, siblings, name, value)
    }
}
