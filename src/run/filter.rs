//! Selects the fields and changes that `--manager` and `--field` ask for.

use crate::model::entry::Owner;
use crate::model::globs::Globs;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::model::selector::{Candidate, Selector, any_selects};

/// The values of `--manager` and `--field`. An empty part matches everything.
#[derive(Default)]
pub struct Filter {
    pub managers: Globs,
    pub fields: Vec<Selector>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.managers.is_empty() && self.fields.is_empty()
    }

    pub fn names_status(&self) -> bool {
        self.fields.iter().any(|field| field.text().trim_start_matches('.').starts_with("status"))
    }

    pub fn matches<'o>(&self, candidate: Candidate, owners: impl IntoIterator<Item = &'o Owner>) -> bool {
        (self.managers.is_empty() || owners.into_iter().any(|owner| self.managers.matches(owner)))
            && (self.fields.is_empty() || any_selects(&self.fields, candidate))
    }

    pub fn matches_field(&self, tree: &Ownership, path: &Path, node: &Node) -> bool {
        self.matches(tree.candidate(path, node), node.owners.iter().map(|&index| tree.owner(index)))
    }
}
