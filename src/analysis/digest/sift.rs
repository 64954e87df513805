//! Sets defaults and status aside, and finds the subtrees that one deployer or controller owns whole.

use serde_json::Value;

use crate::analysis::drift::Drift;
use crate::analysis::origin::LiveField;
use crate::analysis::ownership::{Node, Ownership};
use crate::model::entry::{Class, Owner};
use crate::model::lookup::Lookup;
use crate::model::path::{Element, Path};
use crate::tools::Catalogued;

/// A node with the children that are worth showing.
pub struct Part<'t> {
    pub node: &'t Node<'t>,
    pub parts: Vec<Part<'t>>,
    /// The fields that only repeat an item's key.
    pub keys: Vec<Part<'t>>,
    /// The entry that owns all of it, if it may be folded.
    pub keeper: Option<u32>,
    /// Someone whose fields are never folded holds the map or item, but nothing in it.
    pub is_held_empty: bool,
}

pub struct Sifter<'t> {
    pub tree: &'t Ownership<'t>,
    pub drift: &'t Drift,
    pub declared: Option<&'t Value>,
    pub lookup: Lookup<'t>,
    pub defaults: usize,
    pub status: usize,
}

impl<'t> Sifter<'t> {
    pub fn part(&mut self, node: &'t Node<'t>, path: &mut Path) -> Option<Part<'t>> {
        let mut part = Part { node, parts: Vec::new(), keys: Vec::new(), keeper: None, is_held_empty: false };
        if !node.is_container() {
            return self.keeps(node, path).then(|| Part { keeper: self.keeper_of_leaf(node, path), ..part });
        }

        for child in node.in_order() {
            path.push(child.element.clone());
            let shelf = if path.is_key_field() { &mut part.keys } else { &mut part.parts };
            shelf.extend(self.part(child, path));
            path.pop();
        }
        part.keep_telling_keys(self.tree);

        let within = |owner: u32| node.children.iter().any(|child| child.any(&|below| below.owners.contains(&owner)));
        let is_idle_holder = |owner: &u32| !is_foldable(self.tree.owner(*owner)) && !within(*owner);
        part.is_held_empty = !path.is_status() && node.owners.iter().any(is_idle_holder);

        let first = part.parts.first()?.keeper;
        let is_whole = part.parts.iter().all(|child| child.keeper == first) && !part.is_held_empty;
        Some(Part { keeper: first.filter(|_| is_whole), ..part })
    }

    /// Counts the leaf if it is not kept.
    fn keeps(&mut self, leaf: &'t Node<'t>, path: &Path) -> bool {
        let is_edited = self.owners(leaf).any(|owner| owner.class() == Class::Manual && !owner.creates());
        if self.has_drifted(path) || is_headline(path) || is_edited {
            return true;
        }

        if path.is_status() {
            self.status += 1;
        } else if self.is_default(leaf, path) {
            self.defaults += 1;
        } else {
            return true;
        }
        false
    }

    /// An applier owns only what it has sent, while an updater owns the defaults of its write too.
    fn is_default(&self, leaf: &'t Node<'t>, path: &Path) -> bool {
        let Some(value) = leaf.value.as_deref().filter(|_| self.is_settled(leaf)) else { return false };
        let is_declared = self.declared.is_some_and(|declared| self.lookup.find(declared, path).is_some());
        if is_declared || self.owners(leaf).any(Owner::applies) {
            return false;
        }
        LiveField { object: self.tree.object, ty: self.tree.ty, lookup: &self.lookup, path, value }.is_default()
    }

    fn keeper_of_leaf(&self, leaf: &Node, path: &Path) -> Option<u32> {
        let [only] = leaf.owners[..] else { return None };
        let is_plain = self.is_settled(leaf) && !self.has_drifted(path) && !is_headline(path);
        (is_plain && is_foldable(self.tree.owner(only))).then_some(only)
    }

    fn is_settled(&self, leaf: &Node) -> bool {
        self.tree.is_certain_of(leaf) && leaf.api_version.is_none() && !leaf.duplicated
    }

    fn has_drifted(&self, path: &Path) -> bool {
        self.drift.change_around(path).is_some()
    }

    fn owners(&self, node: &'t Node<'t>) -> impl Iterator<Item = &'t Owner> + use<'t> {
        let tree = self.tree;
        node.owners.iter().map(|&index| tree.owner(index))
    }
}

impl Part<'_> {
    /// A key field gets a row only if nothing else would show the item, or that someone has a hand in it.
    fn keep_telling_keys(&mut self, tree: &Ownership) {
        let others = &self.parts;
        let owns_more = |owner: u32| others.iter().any(|other| other.node.any(&|below| below.owners.contains(&owner)));
        let is_news = |owner: &u32| !is_foldable(tree.owner(*owner)) && !owns_more(*owner);
        let is_telling = |key: &mut Part| others.is_empty() || key.node.owners.iter().any(is_news);

        let telling: Vec<_> = self.keys.extract_if(.., is_telling).collect();
        self.parts.splice(..0, telling);
    }
}

fn is_foldable(owner: &Owner) -> bool {
    owner.deploys() || matches!(owner.class(), Class::Deployer | Class::Controller)
}

/// What people look for first always has a row.
fn is_headline(path: &Path) -> bool {
    let is_image = matches!(&path[..], [.., Element::Key(_), Element::Field(name)] if name == "image");
    (is_image && !path.is_status()) || path.is(&["spec", "replicas"])
}
