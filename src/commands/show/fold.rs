//! The rows by which a large object fits a screen.
//!
//! What a person holds, what is shared, unowned or drifted always has a row. The rest is folded, and opened again
//! for as long as there is room.
//!
//! Sets defaults and status aside, and finds the subtrees that one deployer or controller owns whole.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::apply::defaults::LiveField;
use crate::commands::drift::analysis::Drift;
use crate::commands::drift::baseline::Baseline;
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner};
use crate::model::lookup::Lookup;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};

/// An object with no more fields than this lists them all.
const SMALL_OBJECT: usize = 20;
/// The rows that the managers, the fields and the drift share.
const SCREEN_ROWS: usize = 30;
const LEAST_FIELD_ROWS: usize = 12;

pub struct Digest<'t> {
    pub rows: Vec<DigestRow<'t>>,
    /// How many fields have no row and are in none.
    pub defaults: usize,
    pub status: usize,
}

pub struct DigestRow<'t> {
    pub path: Path,
    pub content: RowContent<'t>,
}

pub enum RowContent<'t> {
    Field(&'t Node<'t>),
    /// A subtree without its defaults, and its children.
    Folded {
        keeper: u32,
        value: Value,
        steps: Vec<&'t Element>,
    },
    /// Those children that one entry owns whole. Others may have rows before it.
    Rest {
        keeper: u32,
        steps: Vec<&'t Element>,
        follows_rows: bool,
    },
}

impl<'t> Digest<'t> {
    /// `None` for a small object.
    pub fn of(tree: &'t Ownership<'t>, drift: &'t Drift, baseline: Option<&'t Baseline>) -> Option<Self> {
        let mut fields = 0;
        tree.fields(|_, node| fields += usize::from(!node.is_container()));
        if fields <= SMALL_OBJECT {
            return None;
        }

        let declared = baseline.and_then(|baseline| baseline.declared.as_deref());
        let mut sifter = Sifter { tree, drift, declared, lookup: Lookup::default(), defaults: 0, status: 0 };
        let root = sifter.part(&tree.root, &mut Path::default())?;

        let room = SCREEN_ROWS.saturating_sub(tree.object.entries.len() + drift.changes.len()).max(LEAST_FIELD_ROWS);
        let mut layout = FoldLayout::default();
        layout.open_within(&root, room);
        layout.write(&root, &mut Path::default());
        Some(Self { rows: layout.rows, defaults: sifter.defaults, status: sifter.status })
    }
}

#[derive(Default)]
struct FoldLayout<'t> {
    /// The nodes of which every child has a row.
    listed: HashSet<*const Node<'t>>,
    rows: Vec<DigestRow<'t>>,
}

impl<'t> FoldLayout<'t> {
    fn open_within(&mut self, root: &Part<'t>, room: usize) {
        self.listed.insert(root.node);
        self.write(root, &mut Path::default());
        let mut used = std::mem::take(&mut self.rows).len();

        let mut candidates = Vec::new();
        root.parts.iter().for_each(|part| collect_openable(part, 1, &mut candidates));
        // One more variable says less than one more field of a container.
        candidates.sort_by_key(|(part, depth)| (is_list(part.node), Reverse(*depth)));

        for (part, _) in candidates {
            let more = rows_gained(part);
            if used + more <= room {
                used += more;
                self.listed.insert(part.node);
            }
        }
    }

    fn is_listed(&self, part: &Part<'t>) -> bool {
        self.listed.contains(&std::ptr::from_ref(part.node))
    }

    fn write(&mut self, part: &Part<'t>, path: &mut Path) {
        if part.is_held_empty {
            self.push(path, RowContent::Field(part.node));
        }

        let mut rests = by_keeper(part);
        rests.retain(|_, steps| (steps.len() > 1 || holds_marks(part.node)) && !self.is_listed(part));

        for child in part.parts.iter().filter(|child| child.keeper.is_none_or(|keeper| !rests.contains_key(&keeper))) {
            path.push(child.node.element.clone());
            self.write_child(child, path);
            path.pop();
        }

        let follows_rows = rests.values().map(Vec::len).sum::<usize>() < part.parts.len();
        for (keeper, steps) in rests {
            self.push(path, RowContent::Rest { keeper, steps, follows_rows });
        }
    }

    fn write_child(&mut self, part: &Part<'t>, path: &mut Path) {
        match part.keeper {
            _ if part.parts.is_empty() => self.push(path, RowContent::Field(part.node)),
            Some(_) if matches!(&part.parts[..], [only] if holds_marks(only.node)) => self.write(part, path),
            Some(keeper) if !self.is_listed(part) => {
                let steps = part.parts.iter().map(|child| &child.node.element).collect();
                self.push(path, RowContent::Folded { keeper, value: value_of(part), steps });
            }
            _ => self.write(part, path),
        }
    }

    fn push(&mut self, path: &Path, content: RowContent<'t>) {
        self.rows.push(DigestRow { path: path.clone(), content });
    }
}

/// Those that are open in part already, and the top-level fields.
fn collect_openable<'p, 't>(part: &'p Part<'t>, depth: usize, found: &mut Vec<(&'p Part<'t>, usize)>) {
    if !part.parts.is_empty() && !holds_marks(part.node) && (part.keeper.is_none() || depth == 1) {
        found.push((part, depth));
    }
    if part.keeper.is_none() {
        part.parts.iter().for_each(|child| collect_openable(child, depth + 1, found));
    }
}

fn is_list(node: &Node) -> bool {
    node.children.first().is_some_and(|child| child.element.is_item())
}

/// Their keys are long, and a deployer's or a controller's are seldom news.
fn holds_marks(node: &Node) -> bool {
    matches!(node.element.name(), Some("labels" | "annotations"))
}

fn by_keeper<'t>(part: &Part<'t>) -> BTreeMap<u32, Vec<&'t Element>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for child in &part.parts {
        child.keeper.into_iter().for_each(|keeper| groups.entry(keeper).or_default().push(&child.node.element));
    }
    groups
}

fn rows_gained(part: &Part) -> usize {
    by_keeper(part).values().map(|steps| steps.len() - 1).sum()
}

fn value_of(part: &Part) -> Value {
    let present = part.keys.iter().chain(&part.parts).filter(|child| child.node.value.is_some());
    match part.node.value.as_deref() {
        Some(value) if part.parts.is_empty() => value.clone(),
        Some(Value::Array(_)) => present.map(value_of).collect(),
        _ => present.filter_map(|child| Some((child.node.element.name()?, value_of(child)))).collect(),
    }
}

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
