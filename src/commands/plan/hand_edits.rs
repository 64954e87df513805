//! Decides which of an update's changes undo a hand edit.
//!
//! An owner alone does not prove an edit. A person stays the owner of a value that they have put back, or that a later
//! deploy has declared too, because a write that changes nothing takes no field.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;

use super::changes::{ChangeMechanism, PlannedChange, PlannedUpdate};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{LiveField, means_unset_at, normalised, string_data};
use crate::deployers::{Caveat, KnownManager, differ_only_in_dropped_zeros, kubectl};
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::PathIndex;
use crate::model::path::Path;

/// How a live value compares with what the last deploy sent.
#[derive(Clone, Copy, PartialEq)]
enum SinceDeploy {
    /// It is the declared value, or the default of a field that was not declared.
    Same,
    Changed,
    /// It was not declared, or we do not know what was.
    NotDeclared,
}

/// The manifest of the last deploy.
struct Deployed<'a> {
    update: &'a PlannedUpdate<'a>,
    manifest: &'a Value,
    with_defaults: &'a OnceCell<Value>,
    lookup: PathIndex<'a>,
}

pub(super) fn mark_undone(update: &PlannedUpdate, changes: &mut [PlannedChange]) {
    let (manifest, with_defaults) = (deployed_manifest(update), OnceCell::new());
    let deployed = manifest.as_deref().map(|manifest| Deployed {
        update,
        manifest,
        with_defaults: &with_defaults,
        lookup: PathIndex::default(),
    });

    for planned in changes.iter_mut().filter(|planned| !matches!(planned.effect, ChangeMechanism::Reordered { .. })) {
        let change = &planned.change;
        let values = [change.before.as_ref(), change.after.as_ref()];

        planned.undoes_hand_edit = if differ_only_in_dropped_zeros(&update.live().id, &change.path, values) {
            false
        } else if change.kind == ChangeKind::Added {
            deployed.as_ref().is_some_and(|deployed| deployed.had_added_value(change))
        } else {
            let since = || deployed.as_ref().map_or(SinceDeploy::NotDeclared, |deployed| deployed.compare(change));
            is_edit_by_people(update, &planned.owners, since)
        };
    }
}

/// `None` if a deploy that did not finish may have changed fields since.
fn deployed_manifest<'a>(update: &'a PlannedUpdate) -> Option<Cow<'a, Value>> {
    let deployer = update.deployer;
    let stored = deployer.stored_manifest()?.ok().filter(|_| deployer.attempt().is_none())?;
    Some(string_data::folded(&update.live().id, &stored.manifest))
}

impl Deployed<'_> {
    fn value_at(&self, path: &Path) -> Option<&Value> {
        let value = self.lookup.find(self.manifest, path)?;
        // Without its default, a port with no protocol is found under any protocol.
        let with_defaults = self.with_defaults.get_or_init(|| normalised(self.manifest, self.update.ty));
        self.lookup.find(with_defaults, path).map(|_| value)
    }

    /// Whether the change only brings back what somebody has removed.
    fn had_added_value(&self, change: &Change) -> bool {
        change.after.is_some() && self.value_at(&change.path) == change.after.as_ref()
    }

    fn compare(&self, Change { path, before, .. }: &Change) -> SinceDeploy {
        let Some(live) = before else { return SinceDeploy::NotDeclared };
        match self.value_at(path) {
            None if self.is_default(path, live) => SinceDeploy::Same,
            None => SinceDeploy::NotDeclared,
            Some(declared) if divergence(declared, live, self.update.ty.at(path)) != Divergence::Same => {
                SinceDeploy::Changed
            }
            Some(_) if self.may_hold_live_values() => SinceDeploy::NotDeclared,
            Some(_) => SinceDeploy::Same,
        }
    }

    /// An empty struct, such as `emptyDir: {}`, may switch something on.
    fn is_default(&self, path: &Path, value: &Value) -> bool {
        let (object, ty) = (self.update.live(), self.update.ty);
        if value.as_object().is_some_and(|fields| fields.is_empty()) {
            return means_unset_at(ty, path, value);
        }
        LiveField { object, ty, lookup: &self.lookup, path, value }.is_default()
    }

    fn may_hold_live_values(&self) -> bool {
        let caveats = self.update.deployer.caveats(self.update.request, Some(self.update.live()));
        caveats.contains(&Caveat::LastAppliedHasLiveValues)
    }
}

/// Whoever created the object has edited nothing, unless they made it again with another value than was deployed. A
/// `kubectl apply` is an edit to an object that a release has deployed before, and else only the former deployer.
fn is_edit_by_people(update: &PlannedUpdate, owners: &Owners, since_deploy: impl FnOnce() -> SinceDeploy) -> bool {
    let (deployer, live) = (update.deployer, update.live());
    let is_in_release =
        || deployer.tool().has_releases && !live.entries_where(|owner| deployer.wrote(owner)).is_empty();
    let is_hand_apply = |owner: &Owner| owner.declared_class.is_none() && kubectl::is_apply(owner) && is_in_release();

    let is_person =
        |owner: &Arc<Owner>| (owner.class() == Class::Manual || is_hand_apply(owner)) && !update.is_own(owner);
    if owners.is_empty() || !owners.iter().all(is_person) {
        return false;
    }

    match since_deploy() {
        SinceDeploy::Same => false,
        SinceDeploy::Changed => true,
        SinceDeploy::NotDeclared => owners.iter().all(|owner| !owner.creates() || is_hand_apply(owner)),
    }
}
