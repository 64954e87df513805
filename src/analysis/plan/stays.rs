//! What is still there after an apply, although the manifest lacks it.

use serde_json::Value;

use super::Proposal;
use crate::analysis::additions::{Additions, Stance};
use crate::analysis::differences::{Difference, differences};
use crate::analysis::drift::leftovers;
use crate::analysis::ownership::Ownership;
use crate::apply::stored::defaults::is_default;
use crate::apply::stored::{alias_of, string_data};
use crate::apply::typed;
use crate::model::entry::{Class, Owner, Owners, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::value::is_zero;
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
    let listed = FieldSet::from_paths(stays.iter().map(|stay| &stay.path));
    let is_listed = |path: &Path| (1..=path.len()).any(|length| listed.contains(&path[..length]));

    let own = own_leftovers(proposal, after);
    stays.extend(own.into_iter().filter(|stay| !is_listed(&stay.path)));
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

/// What an earlier manifest set, and dropping it does not remove: the server puts it back, as it does a
/// `serviceAccountName` or a `nodePort`, or the deployer has lost track of it.
fn own_leftovers(proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let request = string_data::folded(&proposal.live().id, proposal.request);
    let declared = typed::all_paths(&request, proposal.ty);
    let lookup = Lookup::default();
    let is_declared = |path: &Path| !declared.at(path).is_empty() || lookup.find(&request, path).is_some();

    let mut stays = Vec::new();
    for path in once_declared(proposal, after).leaves() {
        let Some(value) = after.value(&path).filter(|value| proposal.tree.value(&path) == Some(*value)) else {
            continue;
        };
        if is_declared(&path) || !is_declarable(&path) || path.is_key_field() || is_implied(&path, value, after) {
            continue;
        }

        // A list item that stays whole is listed once.
        let mut parents = (1..path.len()).map(|length| Path(path[..length].to_vec()));
        let item = parents.find(|parent| parent.last().is_some_and(Element::is_item) && !is_declared(parent));
        let path = item.unwrap_or(path);

        let owners = after.node(&path).map(|node| after.owners(&node.owners_within())).unwrap_or_default();
        if owners.iter().all(|owner| proposal.is_own(owner)) {
            stays.push(Stay { live: after.value(&path).cloned(), owners, path });
        }
    }
    stays.dedup_by(|later, earlier| later.path == earlier.path);
    stays
}

/// The fields that the deployer is known to have sent at some time, under the names by which they are stored.
fn once_declared(proposal: &Proposal, after: &Ownership) -> FieldSet {
    let (live, deployer) = (proposal.live(), proposal.deployer);

    let applied = fields_of(live.entries_where(|owner| proposal.is_own(owner) && owner.applies())).leaves();
    let mut paths: Vec<_> =
        applied.into_iter().map(|path| string_data::stored_as(&live.id, &path).unwrap_or(path)).collect();

    let record = deployer.record().and_then(Result::ok).map(|record| &*record.manifest);
    for manifest in record.into_iter().chain(deployer.attempt()).chain(deployer.failed_manifests()) {
        paths.extend(typed::all_paths(&string_data::folded(&live.id, manifest), proposal.ty).leaves());
    }

    // A field with two spellings is listed once, and only if the manifest has neither.
    paths.retain(|path| alias_of(proposal.ty, path).is_none());
    paths.extend(leftovers::service_accounts(after, proposal.request));
    FieldSet::from_paths(&paths)
}

/// Whether the field would have this value even if no manifest had ever set it.
fn is_implied(path: &Path, value: &Value, after: &Ownership) -> bool {
    let Some((Element::Field(name), parent)) = path.split_last() else { return false };
    let siblings = after.value(parent).unwrap_or(&Value::Null);
    let is_empty = is_zero(value) && !value.is_number() && !value.is_boolean();

    is_empty || is_default(after.ty.at(parent), siblings, name, value)
}
