//! The leaves that an apply changes, and how each change comes about.
//!
//! An apply's conflicts, a path at a time.
//!
//! What is still there after an apply, although the manifest lacks it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::analysis::Proposal;
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::defaults::{alias_of, drop_unset, is_default, is_newly_allocated, means_unset_at, string_data};
use crate::apply::server_side::FieldConflict;
use crate::apply::typed::{self, Delta};
use crate::commands::drift::{self, OwnerRole};
use crate::deployers::KnownManager;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Owner, Owners, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::object::is_declarable;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path, text_of};
use crate::model::value::is_zero;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Ordinary,
    /// Only with force.
    Forced,
    /// It replaces a value that is not the applier's, and raises no conflict.
    Overwrite,
    /// The field is dropped, and a default takes its place.
    Reset,
    /// The server picks the value at the real write, so the one of a dry run is no fact.
    Allocated,
    /// A list keeps its items and changes their order. The values are their names.
    Reordered {
        rolls_pods: bool,
    },
}

/// A list item that comes or goes whole.
pub struct WholeItem {
    pub path: Path,
    pub value: Value,
}

pub struct PlannedChange {
    pub path: Path,
    pub live: Option<Value>,
    pub wanted: Option<Value>,
    /// Whose field it is now.
    pub owners: Owners,
    /// Someone other than the deployer is among them.
    pub is_anothers: bool,
    pub way: Way,
    /// The outermost one around this field.
    pub item: Option<Arc<WholeItem>>,
}

impl PlannedChange {
    pub fn verb(&self) -> ChangeKind {
        match self.way {
            Way::Reordered { .. } => ChangeKind::Reordered,
            _ => ChangeKind::between(self.live.as_ref(), self.wanted.as_ref()),
        }
    }

    pub fn is_loss(&self) -> bool {
        self.wanted.is_none() || self.way == Way::Reset
    }
}

/// A computed result keeps the manifest's spelling, where the server would store its own.
pub(super) fn changes_of(
    proposal: &Proposal,
    deltas: Vec<Delta>,
    conflicts: &[Conflict],
    is_computed: bool,
) -> Vec<PlannedChange> {
    let declared = declared_paths(proposal);
    let forced = FieldSet::from_paths(conflicts.iter().map(|conflict| &conflict.path));

    let mut changes = Vec::new();
    let mut item: Option<Arc<WholeItem>> = None;
    for delta in deltas {
        item = item.filter(|item| delta.change.path.starts_with(&item.path)).or_else(|| whole_item(&delta));
        if delta.is_reordering() {
            changes.extend(reordering(proposal, delta.change));
            continue;
        }
        if !is_reported(&delta) || is_respelling(proposal, &delta, is_computed) {
            continue;
        }

        let Change { path, before: live, after: wanted, .. } = delta.change;
        let owners = proposal.tree.owners_at(&path);
        let is_allocated = wanted.as_ref().is_some_and(|value| is_newly_allocated(proposal.live(), &path, value));
        let way = if forced.contains(&path) {
            Way::Forced
        } else if is_allocated && !declared.contains(&path) {
            Way::Allocated
        } else if live.is_none() || wanted.is_none() {
            Way::Ordinary
        } else if !declared.contains(&path) {
            Way::Reset
        } else if owners.iter().any(|owner| proposal.is_own(owner)) {
            Way::Ordinary
        } else {
            Way::Overwrite
        };
        let is_anothers = owners.iter().any(|owner| !proposal.is_own_name(owner));
        changes.push(PlannedChange { path, live, wanted, owners, is_anothers, way, item: item.clone() });
    }
    changes
}

/// The order of finalizers and owner references means nothing. Any other list's may, and in a pod template always does.
fn reordering(proposal: &Proposal, Change { path, before, after, .. }: Change) -> Option<PlannedChange> {
    if !is_declarable(&path) || path.name_at(0) == Some("metadata") {
        return None;
    }
    let names = item_names(proposal, &path);
    let named = |steps: Option<Value>| {
        let steps = steps.as_ref()?.as_array()?.iter();
        Some(steps.map(|step| step.as_str().and_then(|step| names.get(step)).unwrap_or(step).clone()).collect())
    };

    let way = Way::Reordered { rolls_pods: rolls_pods(proposal, &path) };
    let (live, wanted) = (named(before), named(after));
    Some(PlannedChange { path, live, wanted, owners: Vec::new(), is_anothers: false, way, item: None })
}

/// For each step to an item of the live list, such as `[name="A"]`, what people call that item.
fn item_names(proposal: &Proposal, list: &Path) -> HashMap<String, Value> {
    let (items, ty) = (list.find(&proposal.live().body).and_then(Value::as_array), proposal.ty.at(list));
    let name_of = |element: &Element| match element {
        Element::Key(key) if key.len() == 1 => key[0].1.0.clone(),
        Element::Key(key) => {
            let parts = key.iter().map(|(_, part)| part.0.as_str().map_or_else(|| part.0.to_string(), String::from));
            parts.collect::<Vec<_>>().join("/").into()
        }
        _ => Value::Null,
    };

    let mut names = HashMap::new();
    for (position, item) in items.into_iter().flatten().enumerate() {
        let element = ty.element_of(item, position);
        let name = if item.is_object() { name_of(&element) } else { item.clone() };
        names.insert(text_of(&[element]), name);
    }
    names
}

/// Whether a change at `path` makes the workload's controller replace its Pods.
fn rolls_pods(proposal: &Proposal, path: &Path) -> bool {
    let setting = |field: &[&str]| {
        [proposal.request, &proposal.live().body].into_iter().find_map(|body| Path::of(field).find(body))
    };
    let is_held = setting(&["spec", "paused"]).is_some_and(|paused| *paused == true)
        || setting(&["spec", "updateStrategy", "type"]).is_some_and(|strategy| *strategy == "OnDelete");

    let is_workload = matches!(proposal.ty.name(), Some("DaemonSet" | "Deployment" | "StatefulSet"));
    is_workload && proposal.ty.is_native() && path.name_at(1) == Some("template") && !is_held
}

fn declared_paths(proposal: &Proposal) -> FieldSet {
    let mut manifest = string_data::folded(&proposal.live().id, proposal.request).into_owned();
    drop_unset(&mut manifest, proposal.ty);
    typed::all_paths(&manifest, proposal.ty)
}

fn whole_item(delta: &Delta) -> Option<Arc<WholeItem>> {
    let is_item = delta.is_container && delta.change.path.last().is_some_and(Element::is_item);
    let value = delta.change.before.as_ref().or(delta.change.after.as_ref()).filter(|_| is_item)?;
    Some(Arc::new(WholeItem { path: delta.change.path.clone(), value: value.clone() }))
}

fn is_reported(delta: &Delta) -> bool {
    delta.is_leaf() && is_declarable(&delta.change.path)
}

fn is_respelling(proposal: &Proposal, delta: &Delta, is_computed: bool) -> bool {
    let is_unset =
        |value: &Value| (is_computed || value.is_null()) && means_unset_at(proposal.ty, &delta.change.path, value);
    if delta.change.before.iter().chain(&delta.change.after).all(is_unset) {
        return true;
    }

    let Some((before, after)) = delta.change.before.as_ref().zip(delta.change.after.as_ref()) else { return false };
    is_computed && similarity(after, before, proposal.ty.at(&delta.change.path)) == Similarity::Same
}

pub struct Conflict {
    pub path: Path,
    pub live: Option<Value>,
    pub wanted: Option<Value>,
    pub owners: Owners,
    /// The two values mean the same, and differ only in spelling.
    pub equivalent: bool,
}

pub(super) fn conflicts_of(proposal: &Proposal, mut clashes: Vec<FieldConflict>) -> Vec<Conflict> {
    clashes.sort_by(|a, b| a.path.cmp(&b.path).then_with(|| a.owner.label().cmp(&b.owner.label())));
    clashes.dedup();

    let lookup = Lookup::default();
    let mut conflicts = Vec::new();
    for same_path in clashes.chunk_by(|a, b| a.path == b.path) {
        let path = same_path[0].path.clone();
        let live = proposal.tree.value(&path).cloned();
        let wanted = lookup.find(proposal.request, &path).cloned();

        let equivalent = match (&live, &wanted) {
            (Some(live), Some(wanted)) => similarity(wanted, live, proposal.ty.at(&path)) == Similarity::Same,
            (None, Some(wanted)) => means_unset_at(proposal.ty, &path, wanted),
            (_, None) => false,
        };
        let owners = same_path.iter().map(|clash| clash.owner.clone()).collect();
        conflicts.push(Conflict { path, live, wanted, owners, equivalent });
    }
    conflicts
}

pub struct Stay {
    pub path: Path,
    pub live: Option<Value>,
    pub owners: Owners,
}

pub(super) fn stays_of(proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let mut stays = Vec::new();
    for found in drift::undeclared_fields(after, proposal.request, |owner| stance(owner, proposal)) {
        stays.push(Stay { live: found.live().cloned(), owners: found.owners(after), path: found.path });
    }
    let listed = FieldSet::from_paths(stays.iter().map(|stay| &stay.path));
    let is_listed = |path: &Path| (1..=path.len()).any(|length| listed.contains(&path[..length]));

    let own = own_leftovers(proposal, after);
    stays.extend(own.into_iter().filter(|stay| !is_listed(&stay.path)));
    stays
}

fn stance(owner: &Owner, proposal: &Proposal) -> OwnerRole {
    let is_upkeep = owner.writes("status") || (owner.class() == Class::Controller && !owner.writes("scale"));
    if proposal.is_own(owner) && (owner.applies() || !proposal.is_server_side()) {
        OwnerRole::Applier
    } else if is_upkeep {
        OwnerRole::Ignored
    } else {
        OwnerRole::Editor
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
    paths.extend(drift::leftover_service_accounts(after, proposal.request));
    FieldSet::from_paths(&paths)
}

/// Whether the field would have this value even if no manifest had ever set it.
fn is_implied(path: &Path, value: &Value, after: &Ownership) -> bool {
    let Some((Element::Field(name), parent)) = path.split_last() else { return false };
    let siblings = after.value(parent).unwrap_or(&Value::Null);
    let is_empty = is_zero(value) && !value.is_number() && !value.is_boolean();

    is_empty || is_default(after.ty.at(parent), siblings, name, value)
}
