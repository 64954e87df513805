//! What is still there after an apply, although the manifest lacks it.

use serde_json::Value;

use super::Proposal;
use crate::analysis::additions::{Additions, Stance};
use crate::analysis::differences::{Difference, differences};
use crate::analysis::ownership::Ownership;
use crate::apply::stored::string_data;
use crate::model::entry::{Class, Owner, Owners, fields_of};
use crate::model::path::Path;
use crate::tools::Catalogued;

pub struct Stay {
    pub path: Path,
    pub live: Option<Value>,
    pub owners: Owners,
}

pub(super) fn of(proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let additions = Additions::new(after, |owner| stance(owner, proposal));

    let mut stays = Vec::new();
    for found in differences(&additions, proposal.request) {
        if found.difference == Difference::Undeclared {
            stays.push(Stay { live: found.live().cloned(), owners: found.owners(after), path: found.path });
        }
    }
    stays.extend(dropped_string_data(proposal, after));
    stays
}

fn stance(owner: &Owner, proposal: &Proposal) -> Stance {
    let is_upkeep = owner.writes("status") || (owner.class() == Class::Controller && !owner.writes("scale"));
    if proposal.is_own(owner) && (owner.applies() || !proposal.is_server_side()) {
        Stance::Declares
    } else if is_upkeep {
        Stance::Ignored
    } else {
        Stance::Adds
    }
}

/// Dropping `stringData.KEY` gives that path up, and leaves `data.KEY` with no owner.
fn dropped_string_data(proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let live = proposal.live();
    if !string_data::appliers(live).iter().any(|owner| proposal.is_own(owner)) {
        return Vec::new();
    }
    let request = string_data::folded(&live.id, proposal.request);
    let applied = fields_of(live.entries_where(|owner| proposal.is_own(owner))).leaves();

    let stored = applied.iter().filter_map(|path| string_data::stored_as(&live.id, path));
    let dropped = stored.filter(|path| path.find(&request).is_none() && after.owners_at(path).is_empty());
    dropped
        .filter_map(|path| Some(Stay { live: Some(after.value(&path)?.clone()), owners: Vec::new(), path }))
        .collect()
}
