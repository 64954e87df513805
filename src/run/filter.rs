//! `--manager` and `--field`.

use crate::commands::drift::analysis::Drift;
use crate::commands::watch::analysis::WatchedChange;
use crate::model::change::ChangeKind;
use crate::model::entry::Owner;
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::model::selector::{Candidate, Selector, any_selects};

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

    fn admits<'o>(&self, candidate: Candidate, owners: impl IntoIterator<Item = &'o Owner>) -> bool {
        (self.managers.is_empty() || owners.into_iter().any(|owner| self.managers.matches(owner)))
            && (self.fields.is_empty() || any_selects(&self.fields, candidate))
    }

    pub fn admits_field(&self, tree: &Ownership, path: &Path, node: &Node) -> bool {
        self.admits(tree.candidate(path, node), node.owners.iter().map(|&index| tree.owner(index)))
    }

    /// A field that only changed hands concerns its old and its new owners too.
    pub fn admits_change(&self, change: &WatchedChange, object: &Object) -> bool {
        let atomic = change.after.as_ref().or(change.before.as_ref());
        let candidate = Candidate { path: &change.path, atomic, root: &object.body };

        let parties =
            change.owners_before.iter().chain(&change.owners_after).filter(|_| change.verb == ChangeKind::Ownership);
        self.admits(candidate, change.by.iter().chain(parties).map(|owner| &**owner))
    }

    pub fn narrow(&self, drift: &mut Drift, tree: &Ownership) {
        let before = drift.changes.len();
        drift.changes.retain(|change| self.admits(change.candidate(tree), change.owners.iter().map(|owner| &**owner)));
        drift.ignored += before - drift.changes.len();
    }
}
