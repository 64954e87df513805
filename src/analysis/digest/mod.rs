//! The rows by which a large object fits a screen.
//!
//! What a person holds, what is shared, unowned or drifted always has a row. The rest is folded, and opened again
//! for as long as there is room.

mod sift;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use self::sift::{Part, Sifter};
use super::drift::{Baseline, Drift};
use super::ownership::{Node, Ownership};
use crate::model::lookup::Lookup;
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
