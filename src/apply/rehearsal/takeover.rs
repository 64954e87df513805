//! The edits that a deployer makes to an object's ownership.

use super::Rehearsal;
use crate::apply::entries::{give, take};
use crate::model::edit;
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::field_set::FieldSet;
use crate::model::path::Path;

/// What a takeover does with an entry in another API version.
#[derive(Clone, Copy, PartialEq)]
pub enum OtherVersions {
    /// Its fields are left unowned.
    Dropped,
    Merged,
}

impl Rehearsal<'_> {
    /// Merges entries into `heir`'s Apply entry.
    pub fn take_over(&mut self, heir: &str, other_versions: OtherVersions, is_taken: impl Fn(&Owner) -> bool) {
        if self.state().entries_where(&is_taken).is_empty() {
            return;
        }
        let heir = Owner::new(heir, Operation::Apply, &self.live.id.api_version);
        let chosen = |entry: &Entry| if is_taken(&entry.owner) { entry.fields.clone() } else { FieldSet::default() };

        for (owner, fields) in take(&mut self.state_mut().entries, chosen) {
            if owner.api_version == heir.api_version || other_versions == OtherVersions::Merged {
                give(&mut self.state_mut().entries, Entry::new(heir.clone(), fields));
            }
            self.forecast.taken_over.push(owner);
        }
    }

    /// An apply of one field with its live value, which makes `manager` an owner and changes nothing.
    pub fn share(&mut self, manager: &str, path: &Path) {
        let owner = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        give(&mut self.state_mut().entries, Entry::new(owner, FieldSet::from_paths([path])));
    }

    /// Removes a field that no validation looks at.
    pub fn remove(&mut self, path: &Path) {
        if path.find(&self.state().body).is_some() {
            let state = self.state_mut();
            edit::put(&mut state.body, path, None);
            take(&mut state.entries, |_| FieldSet::from_paths([path]));
        }
    }
}
