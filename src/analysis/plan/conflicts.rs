//! An apply's conflicts, a path at a time.

use serde_json::Value;

use super::Proposal;
use crate::apply::server_side::Clash;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::means_unset_at;
use crate::model::entry::Owners;
use crate::model::lookup::Lookup;
use crate::model::path::Path;

pub struct Conflict {
    pub path: Path,
    pub live: Option<Value>,
    pub wanted: Option<Value>,
    pub owners: Owners,
    /// The two values mean the same, and differ only in spelling.
    pub equivalent: bool,
}

pub(super) fn of(proposal: &Proposal, mut clashes: Vec<Clash>) -> Vec<Conflict> {
    clashes.sort_by(|a, b| a.path.cmp(&b.path).then_with(|| a.owner.label().cmp(&b.owner.label())));
    clashes.dedup();

    let lookup = Lookup::default();
    let mut conflicts = Vec::new();
    for same_path in clashes.chunk_by(|a, b| a.path == b.path) {
        let path = same_path[0].path.clone();
        let live = proposal.tree.value(&path).cloned();
        let wanted = lookup.find(proposal.request, &path).cloned();

        let equivalent = match (&live, &wanted) {
            (Some(live), Some(wanted)) => likeness(wanted, live, proposal.ty.at(&path)) == Likeness::Same,
            (None, Some(wanted)) => means_unset_at(proposal.ty, &path, wanted),
            (_, None) => false,
        };
        let owners = same_path.iter().map(|clash| clash.owner.clone()).collect();
        conflicts.push(Conflict { path, live, wanted, owners, equivalent });
    }
    conflicts
}
