//! Everything that `show` says about one object, narrowed by `--manager` and `--field`.

use super::drift::Drift;
use super::ownership::{Node, Ownership};
use crate::model::entry::Owner;
use crate::model::manager::Globs;
use crate::model::path::Path;
use crate::model::problem::Note;
use crate::model::selector::{Candidate, Selector, any_selects};

#[derive(Default)]
pub struct Filter {
    pub managers: Globs,
    pub fields: Vec<Selector>,
}

impl Filter {
    pub fn admits<'o>(&self, candidate: Candidate, owners: impl IntoIterator<Item = &'o Owner>) -> bool {
        (self.managers.is_empty() || owners.into_iter().any(|owner| self.managers.matches(owner)))
            && (self.fields.is_empty() || any_selects(&self.fields, candidate))
    }
}

pub struct Show<'s> {
    pub tree: &'s Ownership<'s>,
    pub notes: Vec<Note>,
    pub drift: Drift,
    filter: &'s Filter,
}

impl<'s> Show<'s> {
    pub fn new(tree: &'s Ownership<'s>, notes: Vec<Note>, mut drift: Drift, filter: &'s Filter) -> Self {
        let before = drift.changes.len();
        drift
            .changes
            .retain(|change| filter.admits(change.candidate(tree), change.owners.iter().map(|owner| &**owner)));
        drift.ignored += before - drift.changes.len();
        Self { tree, notes, drift, filter }
    }

    pub fn is_filtered(&self) -> bool {
        !self.filter.managers.is_empty() || !self.filter.fields.is_empty()
    }

    pub fn matches_nothing(&self) -> bool {
        let mut is_empty = self.is_filtered() && self.drift.changes.is_empty();
        if is_empty {
            self.fields(|_, _| is_empty = false);
        }
        is_empty
    }

    /// Each entry, and how many values it owns. The maps and items around them do not count.
    pub fn managers(&self) -> impl Iterator<Item = (&Owner, usize)> {
        let entries = self.tree.object.entries.iter().filter(|entry| self.filter.managers.admits(&entry.owner));
        entries.map(|entry| (&*entry.owner, entry.fields.leaf_count()))
    }

    pub fn admits(&self, path: &Path, node: &Node) -> bool {
        self.filter.admits(self.tree.candidate(path, node), node.owners.iter().map(|&index| self.tree.owner(index)))
    }

    pub fn fields(&self, mut visit: impl FnMut(&Path, &'s Node<'s>)) {
        self.tree.fields(|path, node| {
            if self.admits(path, node) {
                visit(path, node);
            }
        });
    }
}
