//! The fields that an update changes or conflicts on, and how each change comes about. This file also has the types
//! that the rest of the analysis shares: the update that is planned, and what it does to one field.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{drop_unset, is_newly_allocated, means_unset_at, normalised, string_data};
use crate::apply::server_side::FieldConflict;
use crate::apply::typed::{self, Delta};
use crate::deployers::{Deployer, Method};
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::object::{Object, is_declarable};
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path, text_of};
use crate::model::schema::Type;
use crate::report::note::Note;

/// A live object, the request that will update it, and the deployer that sends the request.
pub struct PlannedUpdate<'a> {
    pub tree: &'a Ownership<'a>,
    /// The live object's type, or one inferred from its entries.
    pub ty: Type<'a>,
    pub request: &'a Value,
    pub deployer: &'a dyn Deployer,
}

impl PlannedUpdate<'_> {
    pub fn live(&self) -> &Object {
        self.tree.object
    }

    /// Whether this is an entry of the deployer itself.
    pub fn is_own(&self, owner: &Owner) -> bool {
        owner.is_named(self.deployer.manager()) || (!self.is_server_side() && self.deployer.wrote(owner))
    }

    /// Like [`Self::is_own`], but also true for its entries on a subresource.
    pub fn is_own_name(&self, owner: &Owner) -> bool {
        owner.manager == self.deployer.manager() || self.is_own(owner)
    }

    pub fn is_server_side(&self) -> bool {
        self.deployer.method() == Method::ServerSide
    }
}

/// What an update does to the fields of an object.
#[derive(Default)]
pub struct PlannedFields {
    pub conflicts: Vec<PlannedChange>,
    /// Each leaf that changes, supposing that the conflicts are forced.
    pub changes: Vec<PlannedChange>,
    /// The fields that stay although the manifest lacks them.
    pub stays: Vec<PlannedChange>,
    /// The fields that stay and make the result invalid. They may be in `stays` too.
    pub invalidating: Vec<PlannedChange>,
}

/// A change of one field that the manifest calls for, and what comes of it.
pub struct PlannedChange {
    /// From the live value to the wanted one. For a field that stays, this is the removal that does not happen.
    pub change: Change,
    pub effect: ChangeMechanism,
    /// The field's owners now.
    pub owners: Owners,
    /// Someone other than the deployer is among them. Set only for a change that happens.
    pub has_other_owner: bool,
    /// It replaces or removes what a person wrote, or brings back what somebody removed.
    pub undoes_hand_edit: bool,
    /// The outermost list item around this field that is added or removed whole.
    pub item: Option<Arc<WholeItem>>,
}

/// How a change comes about, or why it does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeMechanism {
    Ordinary,
    /// It happens only if the apply is forced.
    Forced,
    /// It replaces a value that is not the applier's, and raises no conflict.
    Overwrite,
    /// The field is dropped, and a default takes its place.
    Reset,
    /// The server picks the value at the real write, so a dry run's value means nothing.
    Allocated,
    /// A list keeps its items and changes their order. The values are the items' names.
    Reordered {
        rolls_pods: bool,
    },
    /// Another entry owns the field. Equivalent values mean the same, and differ only in spelling.
    Conflict {
        is_equivalent: bool,
    },
    /// The field stays although the manifest lacks it.
    Stays,
    /// The field stays, and makes the result invalid.
    Invalidates,
}

/// A list item that is added or removed whole.
pub struct WholeItem {
    pub path: Path,
    pub value: Value,
}

impl PlannedChange {
    pub fn new(change: Change, effect: ChangeMechanism, owners: Owners) -> Self {
        Self { change, effect, owners, has_other_owner: false, undoes_hand_edit: false, item: None }
    }

    pub fn path(&self) -> &Path {
        &self.change.path
    }

    pub fn is_loss(&self) -> bool {
        self.effect.is_loss(self.change.kind)
    }
}

impl ChangeMechanism {
    /// Whether a change of this kind removes the live value or resets it.
    pub fn is_loss(self, kind: ChangeKind) -> bool {
        match self {
            Self::Reset => true,
            Self::Conflict { .. } | Self::Stays | Self::Invalidates => false,
            _ => kind == ChangeKind::Removed,
        }
    }
}

/// `is_computed` says that we computed the result. It then has the manifest's spelling of a value, where the server
/// would store its own.
pub(super) fn changes_of(
    update: &PlannedUpdate,
    deltas: Vec<Delta>,
    conflicts: &[PlannedChange],
    is_computed: bool,
) -> Vec<PlannedChange> {
    let declared = declared_paths(update);
    let forced = FieldSet::from_paths(conflicts.iter().map(PlannedChange::path));

    let mut changes = Vec::new();
    let mut item: Option<Arc<WholeItem>> = None;
    for delta in deltas {
        item = item.filter(|item| delta.change.path.starts_with(&item.path)).or_else(|| whole_item(&delta));
        if delta.is_reordering() {
            changes.extend(reordering(update, delta.change));
            continue;
        }
        let Delta { change, is_container } = delta;
        if is_container || !is_declarable(&change.path) || is_only_spelling(update, &change, is_computed) {
            continue;
        }

        let owners = update.tree.owners_at(&change.path);
        let is_forced = forced.contains(&change.path);
        let effect = if is_forced { ChangeMechanism::Forced } else { effect_of(update, &change, &owners, &declared) };
        let has_other_owner = owners.iter().any(|owner| !update.is_own_name(owner));
        let item = item.clone();
        changes.push(PlannedChange { has_other_owner, item, ..PlannedChange::new(change, effect, owners) });
    }
    changes
}

/// A strategic merge patch identifies a port by its number alone, so it can drop or never add one of 53/TCP and 53/UDP.
pub(super) fn lost_ports(update: &PlannedUpdate, result: &Object) -> Option<Note> {
    if update.deployer.method() != Method::ClientSide || !update.ty.is_native() {
        return None;
    }
    let is_port = |path: &Path| matches!(&path[..], [.., list, Element::Key(_)] if list.name() == Some("ports"));
    let deltas = typed::compare(&result.body, &normalised(update.request, update.ty), update.ty).into_iter();

    let lacking = deltas.map(|delta| delta.change).filter(|change| change.before.is_none() && is_port(&change.path));
    let paths: Vec<_> = lacking.map(|change| change.path).collect();
    (!paths.is_empty()).then_some(Note::LosesPorts(paths))
}

/// The effect of a change that raises no conflict.
fn effect_of(update: &PlannedUpdate, change: &Change, owners: &Owners, declared: &FieldSet) -> ChangeMechanism {
    let is_declared = declared.contains(&change.path);
    let is_allocated =
        change.after.as_ref().is_some_and(|value| is_newly_allocated(update.live(), &change.path, value));

    if is_allocated && !is_declared {
        ChangeMechanism::Allocated
    } else if change.kind != ChangeKind::Changed {
        ChangeMechanism::Ordinary
    } else if !is_declared {
        ChangeMechanism::Reset
    } else if owners.iter().any(|owner| update.is_own(owner)) {
        ChangeMechanism::Ordinary
    } else {
        ChangeMechanism::Overwrite
    }
}

/// Leaves out the lists in the metadata, such as finalizers, because their order means nothing.
fn reordering(update: &PlannedUpdate, Change { path, kind, before, after }: Change) -> Option<PlannedChange> {
    if !is_declarable(&path) || path.name_at(0) == Some("metadata") {
        return None;
    }
    let names = item_names(update, &path);
    let named = |steps: Option<Value>| {
        let steps = steps.as_ref()?.as_array()?.iter();
        Some(steps.map(|step| step.as_str().and_then(|step| names.get(step)).unwrap_or(step).clone()).collect())
    };

    let effect = ChangeMechanism::Reordered { rolls_pods: rolls_pods(update, &path) };
    let change = Change { path, kind, before: named(before), after: named(after) };
    Some(PlannedChange::new(change, effect, Vec::new()))
}

/// Maps the path element of each live item to a short name for it: `[name="A"]` to `A`.
fn item_names(update: &PlannedUpdate, list: &Path) -> HashMap<String, Value> {
    let (items, ty) = (list.find(&update.live().body).and_then(Value::as_array), update.ty.at(list));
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
fn rolls_pods(update: &PlannedUpdate, path: &Path) -> bool {
    let setting =
        |field: &[&str]| [update.request, &update.live().body].into_iter().find_map(|body| Path::of(field).find(body));
    let is_paused = setting(&["spec", "paused"]).is_some_and(|paused| *paused == true)
        || setting(&["spec", "updateStrategy", "type"]).is_some_and(|strategy| *strategy == "OnDelete");

    let is_workload = matches!(update.ty.name(), Some("DaemonSet" | "Deployment" | "StatefulSet"));
    is_workload && update.ty.is_native() && path.name_at(1) == Some("template") && !is_paused
}

fn declared_paths(update: &PlannedUpdate) -> FieldSet {
    let mut manifest = string_data::folded(&update.live().id, update.request).into_owned();
    drop_unset(&mut manifest, update.ty);
    typed::all_paths(&manifest, update.ty)
}

fn whole_item(delta: &Delta) -> Option<Arc<WholeItem>> {
    let is_item = delta.is_container && delta.change.path.last().is_some_and(Element::is_item);
    let value = delta.change.before.as_ref().or(delta.change.after.as_ref()).filter(|_| is_item)?;
    Some(Arc::new(WholeItem { path: delta.change.path.clone(), value: value.clone() }))
}

/// Whether both sides mean the same to the server.
fn is_only_spelling(update: &PlannedUpdate, change: &Change, is_computed: bool) -> bool {
    let Change { path, before, after, .. } = change;
    let is_unset = |value: &Value| (is_computed || value.is_null()) && means_unset_at(update.ty, path, value);
    if before.iter().chain(after).all(is_unset) {
        return true;
    }

    let (Some(before), Some(after)) = (before, after) else { return false };
    is_computed && divergence(after, before, update.ty.at(path)) == Divergence::Same
}

/// Joins the conflicts on each path into one, with all its owners.
pub(super) fn conflicts_of(update: &PlannedUpdate, mut found: Vec<FieldConflict>) -> Vec<PlannedChange> {
    found.sort_by(|a, b| a.path.cmp(&b.path).then_with(|| a.owner.label().cmp(&b.owner.label())));
    found.dedup();

    let lookup = PathIndex::default();
    let mut conflicts = Vec::new();
    for same_path in found.chunk_by(|a, b| a.path == b.path) {
        let path = same_path[0].path.clone();
        let live = update.tree.value(&path).cloned();
        let wanted = lookup.find(update.request, &path).cloned();

        let is_equivalent = match (&live, &wanted) {
            (Some(live), Some(wanted)) => divergence(wanted, live, update.ty.at(&path)) == Divergence::Same,
            (None, Some(wanted)) => means_unset_at(update.ty, &path, wanted),
            (_, None) => false,
        };
        let owners = same_path.iter().map(|conflict| conflict.owner.clone()).collect();
        let change = Change { path, kind: ChangeKind::Changed, before: live, after: wanted };
        conflicts.push(PlannedChange::new(change, ChangeMechanism::Conflict { is_equivalent }, owners));
    }
    conflicts
}
