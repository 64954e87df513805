//! Chooses the rows with which a large object fits one screen.
//!
//! First the tree is pruned: defaults and status are counted and left out. Then each subtree that one deployer or
//! controller owns alone is folded into one row. Last, folded rows are expanded again for as long as there is room.
//! A field that is edited by hand, shared, unowned or drifted is never folded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::apply::defaults::LiveField;
use crate::commands::drift::{Baseline, Drift};
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner};
use crate::model::lookup::PathIndex;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::workload::REPLICAS;

/// An object with no more fields than this lists them all.
const SMALL_OBJECT: usize = 20;
/// The rows that the managers, the fields and the drift share.
const SCREEN_ROWS: usize = 30;
const MIN_FIELD_ROWS: usize = 12;

/// The rows of a large object, and counts of the fields that are left out.
pub struct FoldedFields<'t> {
    pub rows: Vec<FoldedRow<'t>>,
    pub omitted_defaults: usize,
    pub omitted_status: usize,
}

pub struct FoldedRow<'t> {
    pub path: Path,
    pub content: RowContent<'t>,
}

/// What one row stands for. An `owner` is an index into the object's entries.
pub enum RowContent<'t> {
    Field(&'t Node<'t>),
    /// Everything below the path. `value` is without its defaults.
    Subtree {
        owner: u32,
        value: Value,
        children: Vec<&'t Element>,
    },
    /// The children of the path that `owner` owns alone. `follows_rows` is set if other children have rows.
    Remainder {
        owner: u32,
        children: Vec<&'t Element>,
        follows_rows: bool,
    },
}

impl<'t> FoldedFields<'t> {
    /// `None` for a small object.
    pub fn of(tree: &'t Ownership<'t>, drift: &'t Drift, baseline: Option<&'t Baseline>) -> Option<Self> {
        let mut leaves = 0;
        tree.fields(|_, node| leaves += usize::from(!node.is_container()));
        if leaves <= SMALL_OBJECT {
            return None;
        }

        let declared = baseline.and_then(|baseline| baseline.declared.as_deref());
        let mut pruner = FieldTrimmer {
            tree,
            drift,
            declared,
            lookup: PathIndex::default(),
            omitted_defaults: 0,
            omitted_status: 0,
        };
        let root = pruner.prune(&tree.root, &mut Path::default())?;

        let other_rows = tree.object.entries.len() + drift.changes.len();
        let mut layout = Layout::default();
        layout.expand_to_fit(&root, SCREEN_ROWS.saturating_sub(other_rows).max(MIN_FIELD_ROWS));
        layout.add_rows_below(&root, &mut Path::default());

        let FieldTrimmer { omitted_defaults, omitted_status, .. } = pruner;
        Some(Self { rows: layout.rows, omitted_defaults, omitted_status })
    }
}

/// A node of the ownership tree, with only the children that are worth showing.
struct PrunedNode<'t> {
    node: &'t Node<'t>,
    children: Vec<PrunedNode<'t>>,
    /// The fields that only repeat a list item's key. They get no row, but are part of a folded value.
    keys: Vec<PrunedNode<'t>>,
    /// The entry that owns all of it, if it may be folded.
    sole_owner: Option<u32>,
    /// An owner whose fields are never folded owns the map or item itself, and nothing in it.
    needs_own_row: bool,
}

/// Builds the pruned tree, and counts what it leaves out.
struct FieldTrimmer<'t> {
    tree: &'t Ownership<'t>,
    drift: &'t Drift,
    declared: Option<&'t Value>,
    lookup: PathIndex<'t>,
    omitted_defaults: usize,
    omitted_status: usize,
}

impl<'t> FieldTrimmer<'t> {
    /// `None` if nothing of the node is left.
    fn prune(&mut self, node: &'t Node<'t>, path: &mut Path) -> Option<PrunedNode<'t>> {
        let mut pruned =
            PrunedNode { node, children: Vec::new(), keys: Vec::new(), sole_owner: None, needs_own_row: false };
        if !node.is_container() {
            let is_kept = self.keep_or_count(node, path);
            return is_kept.then(|| PrunedNode { sole_owner: self.sole_owner(node, path), ..pruned });
        }

        for child in node.in_order() {
            path.push(child.element.clone());
            let siblings = if path.is_key_field() { &mut pruned.keys } else { &mut pruned.children };
            siblings.extend(self.prune(child, path));
            path.pop();
        }
        pruned.promote_keys(self.tree);

        let owns_only_container = |&owner: &u32| !is_foldable(self.tree.owner(owner)) && !node.has_owner_below(owner);
        pruned.needs_own_row = !path.is_status() && node.owners.iter().any(owns_only_container);

        let first_owner = pruned.children.first()?.sole_owner;
        if !pruned.needs_own_row && pruned.children.iter().all(|child| child.sole_owner == first_owner) {
            pruned.sole_owner = first_owner;
        }
        Some(pruned)
    }

    /// Returns whether the leaf is kept, and counts it if it is not.
    fn keep_or_count(&mut self, leaf: &'t Node<'t>, path: &Path) -> bool {
        let is_edited = self.owners(leaf).any(|owner| owner.class() == Class::Manual && !owner.creates());
        if self.has_drifted(path) || is_always_shown(path) || is_edited {
            return true;
        }

        if path.is_status() {
            self.omitted_status += 1;
        } else if self.is_default(leaf, path) {
            self.omitted_defaults += 1;
        } else {
            return true;
        }
        false
    }

    /// An Apply entry owns only what was sent, while an Update entry also owns the defaults of its write.
    fn is_default(&self, leaf: &'t Node<'t>, path: &Path) -> bool {
        let Some(value) = leaf.value.as_deref().filter(|_| self.is_ordinary(leaf)) else { return false };
        let is_declared = self.declared.is_some_and(|declared| self.lookup.find(declared, path).is_some());
        if is_declared || self.owners(leaf).any(Owner::applies) {
            return false;
        }
        LiveField { object: self.tree.object, ty: self.tree.ty, lookup: &self.lookup, path, value }.is_default()
    }

    fn sole_owner(&self, leaf: &Node, path: &Path) -> Option<u32> {
        let [only] = leaf.owners[..] else { return None };
        let needs_no_row = self.is_ordinary(leaf) && !self.has_drifted(path) && !is_always_shown(path);
        (needs_no_row && is_foldable(self.tree.owner(only))).then_some(only)
    }

    /// Whether its owners are certain, it is in this API version, and it is no duplicate.
    fn is_ordinary(&self, leaf: &Node) -> bool {
        self.tree.is_certain_of(leaf) && leaf.api_version.is_none() && !leaf.duplicated
    }

    fn has_drifted(&self, path: &Path) -> bool {
        self.drift.change_containing(path).is_some()
    }

    fn owners(&self, node: &'t Node<'t>) -> impl Iterator<Item = &'t Owner> + use<'t> {
        let tree = self.tree;
        node.owners.iter().map(|&index| tree.owner(index))
    }
}

fn is_foldable(owner: &Owner) -> bool {
    owner.deploys() || matches!(owner.class(), Class::Deployer | Class::Controller)
}

/// People look for the image and the replicas first.
fn is_always_shown(path: &Path) -> bool {
    let is_image = matches!(&path[..], [.., Element::Key(_), Element::Field(name)] if name == "image");
    (is_image && !path.is_status()) || path.is(&REPLICAS)
}

impl<'t> PrunedNode<'t> {
    /// Makes a key field a child like any other, if the item or one of its owners would otherwise not be seen.
    fn promote_keys(&mut self, tree: &Ownership) {
        let children = &self.children;
        let owns_child = |owner: u32| children.iter().any(|child| child.node.any(&|node| node.owners.contains(&owner)));
        let is_unseen = |&owner: &u32| !is_foldable(tree.owner(owner)) && !owns_child(owner);
        let needs_row = |key: &mut PrunedNode| children.is_empty() || key.node.owners.iter().any(is_unseen);

        let promoted: Vec<_> = self.keys.extract_if(.., needs_row).collect();
        self.children.splice(..0, promoted);
    }

    fn is_list(&self) -> bool {
        self.node.children.first().is_some_and(|child| child.element.is_item())
    }

    /// These are never expanded: their keys are long, and those of a deployer or a controller seldom matter.
    fn is_labels_or_annotations(&self) -> bool {
        matches!(self.node.element.name(), Some("labels" | "annotations"))
    }

    /// The children that may be folded, by their owner.
    fn foldable_children(&self) -> BTreeMap<u32, Vec<&'t Element>> {
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for child in &self.children {
            if let Some(owner) = child.sole_owner {
                by_owner.entry(owner).or_default().push(&child.node.element);
            }
        }
        by_owner
    }

    /// The value without what was pruned.
    fn value(&self) -> Value {
        let present = self.keys.iter().chain(&self.children).filter(|child| child.node.value.is_some());
        match self.node.value.as_deref() {
            Some(value) if self.children.is_empty() => value.clone(),
            Some(Value::Array(_)) => present.map(Self::value).collect(),
            _ => present.filter_map(|child| Some((child.node.element.name()?, child.value()))).collect(),
        }
    }
}

/// Turns the pruned tree into rows.
#[derive(Default)]
struct Layout<'t> {
    /// The nodes of which every child has a row.
    expanded: HashSet<*const Node<'t>>,
    rows: Vec<FoldedRow<'t>>,
}

impl<'t> Layout<'t> {
    fn expand_to_fit(&mut self, root: &PrunedNode<'t>, max_rows: usize) {
        self.expanded.insert(root.node);
        self.add_rows_below(root, &mut Path::default());
        let mut used = std::mem::take(&mut self.rows).len();

        let mut candidates = Vec::new();
        root.children.iter().for_each(|child| collect_expandable(child, 1, &mut candidates));
        // Maps come first: one more field of a container says more than one more variable.
        candidates.sort_by_key(|(pruned, depth)| (pruned.is_list(), Reverse(*depth)));

        for (pruned, _) in candidates {
            let extra_rows: usize = pruned.foldable_children().values().map(|children| children.len() - 1).sum();
            if used + extra_rows <= max_rows {
                used += extra_rows;
                self.expanded.insert(pruned.node);
            }
        }
    }

    fn is_expanded(&self, pruned: &PrunedNode<'t>) -> bool {
        self.expanded.contains(&std::ptr::from_ref(pruned.node))
    }

    fn add_rows_below(&mut self, parent: &PrunedNode<'t>, path: &mut Path) {
        if parent.needs_own_row {
            self.push(path, RowContent::Field(parent.node));
        }

        let mut remainders = if self.is_expanded(parent) { BTreeMap::new() } else { parent.foldable_children() };
        remainders.retain(|_, children| children.len() > 1 || parent.is_labels_or_annotations());

        let has_row = |child: &&PrunedNode| child.sole_owner.is_none_or(|owner| !remainders.contains_key(&owner));
        for child in parent.children.iter().filter(has_row) {
            path.push(child.node.element.clone());
            self.add_rows(child, path);
            path.pop();
        }

        let follows_rows = remainders.values().map(Vec::len).sum::<usize>() < parent.children.len();
        for (owner, children) in remainders {
            self.push(path, RowContent::Remainder { owner, children, follows_rows });
        }
    }

    fn add_rows(&mut self, pruned: &PrunedNode<'t>, path: &mut Path) {
        if pruned.children.is_empty() {
            return self.push(path, RowContent::Field(pruned.node));
        }

        // A row that names the labels says more than one for the metadata around them.
        let has_only_labels = matches!(&pruned.children[..], [only] if only.is_labels_or_annotations());
        match pruned.sole_owner {
            Some(owner) if !has_only_labels && !self.is_expanded(pruned) => {
                let children = pruned.children.iter().map(|child| &child.node.element).collect();
                self.push(path, RowContent::Subtree { owner, value: pruned.value(), children });
            }
            _ => self.add_rows_below(pruned, path),
        }
    }

    fn push(&mut self, path: &Path, content: RowContent<'t>) {
        self.rows.push(FoldedRow { path: path.clone(), content });
    }
}

/// Finds the top-level fields, and the nodes of which some children have rows already. Each comes with its depth.
fn collect_expandable<'p, 't>(pruned: &'p PrunedNode<'t>, depth: usize, found: &mut Vec<(&'p PrunedNode<'t>, usize)>) {
    let is_folded = pruned.sole_owner.is_some();
    if !pruned.children.is_empty() && !pruned.is_labels_or_annotations() && (!is_folded || depth == 1) {
        found.push((pruned, depth));
    }
    if !is_folded {
        pruned.children.iter().for_each(|child| collect_expandable(child, depth + 1, found));
    }
}
