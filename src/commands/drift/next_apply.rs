//! Predicts what the next apply does to each change.
//!
//! The baseline is deployed on a copy of the object, and each changed field is looked at afterwards. Where the deployer
//! may work in several ways, each is simulated, and only what they agree on is predicted.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Deref;

use serde_json::Value;

use super::baseline::Baseline;
use super::changes::{Cause, DriftChange, NextApply};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{self, means_unset_at};
use crate::apply::rejection::Rejection;
use crate::apply::simulation::SimulationResult;
use crate::apply::typed;
use crate::apply::validation::may_exclude_declared_value;
use crate::deployers::predict::Predictor;
use crate::deployers::{Caveat, Deployer, Method, possible_deployers};
use crate::model::change::ChangeKind;
use crate::model::edit;
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::value::{has_contents, items, same};

/// What the next apply does to the object as a whole.
#[derive(Default)]
pub(super) struct WholeOutcome {
    pub rejection: Option<Rejection>,
    /// The object is deleted first. With a rejection, it stays deleted.
    pub is_recreated: bool,
}

/// Sets each change's `next_apply`.
/// `incomparable` are the declared paths that mean nothing in this version of the object.
pub(super) fn predict(
    changes: &mut [DriftChange],
    incomparable: &[Path],
    tree: &Ownership,
    baseline: &Baseline,
) -> WholeOutcome {
    if baseline.file_caveats.iter().any(Caveat::prevents_prediction) {
        changes.iter_mut().for_each(|change| change.next_apply = NextApply::Unknown);
        return WholeOutcome::default();
    }

    let predictor = Predictor::new(tree.object, tree.ty);
    let request = baseline.declared.as_deref().map(|declared| request_for(declared, changes, incomparable, tree));
    let redeploy = Redeploy { tree, predictor, request: request.as_deref(), changes };

    let deployers = possible_deployers(baseline.deployer.as_ref());
    let predictions = deployers.into_iter().map(|deployer| redeploy.predict(&*deployer));
    let Some(agreed) = predictions.reduce(Prediction::agreement) else { return WholeOutcome::default() };

    let is_rejected = agreed.outcomes.contains(&NextApply::Fails);
    let is_in_doubt = !is_rejected && agreed.may_be_rejected;
    for (change, outcome) in changes.iter_mut().zip(agreed.outcomes) {
        change.may_be_rejected = is_in_doubt && !matches!(outcome, NextApply::Unknown | NextApply::Conflicts);
        change.next_apply = if change.may_be_rejected { NextApply::Unknown } else { outcome };
    }
    WholeOutcome { rejection: agreed.rejection.filter(|_| is_rejected), is_recreated: agreed.is_recreated }
}

/// The manifest as the server would store it: in the object's API version, and changed by admission as it was before.
fn request_for<'d>(
    declared: &'d Value,
    changes: &[DriftChange],
    incomparable: &[Path],
    tree: &Ownership,
) -> Cow<'d, Value> {
    let (mut request, api_version) = (Cow::Borrowed(declared), &tree.object.id.api_version);
    if declared["apiVersion"] != *api_version {
        edit::put(request.to_mut(), &Path::of(&["apiVersion"]), Some(api_version.clone().into()));
    }

    for path in incomparable {
        edit::put(request.to_mut(), path, None);
    }
    for change in changes.iter().filter(|change| change.cause == Some(Cause::ProbablyAdmission)) {
        edit::put(request.to_mut(), change.path(), change.live().cloned());
    }
    request
}

/// What one way of deploying does to the changes.
#[derive(Default)]
struct Prediction {
    /// One for each change.
    outcomes: Vec<NextApply>,
    rejection: Option<Rejection>,
    is_recreated: bool,
    /// A validation rule or a field of the manifest that we have not seen may make the server reject the apply.
    may_be_rejected: bool,
}

impl Prediction {
    /// Keeps the outcomes that both predict, and makes the others unknown.
    fn agreement(mut self, other: Self) -> Self {
        for (outcome, other) in self.outcomes.iter_mut().zip(other.outcomes) {
            if *outcome != other {
                *outcome = NextApply::Unknown;
            }
        }
        self.is_recreated &= other.is_recreated;
        self.may_be_rejected |= other.may_be_rejected;
        self
    }
}

/// A deploy of the unchanged baseline over the drifted object, ready to be simulated.
struct Redeploy<'a> {
    tree: &'a Ownership<'a>,
    predictor: Predictor<'a>,
    /// `None` if the baseline has no manifest.
    request: Option<&'a Value>,
    changes: &'a [DriftChange],
}

impl Redeploy<'_> {
    fn predict(&self, deployer: &dyn Deployer) -> Prediction {
        let live = self.tree.object;
        let manifest = self.request.unwrap_or(&live.body);

        if deployer.idle_reason(manifest, Some(live)).is_some_and(|idle_reason| idle_reason.stops_every_apply()) {
            return self.same_for_all(NextApply::Leaves);
        }
        if deployer.caveats(manifest, Some(live)).iter().any(|caveat| caveat.prevents_prediction()) {
            return self.same_for_all(NextApply::Unknown);
        }
        match self.request {
            Some(request) => self.predict_with_manifest(request, deployer),
            None => self.predict_without_manifest(deployer),
        }
    }

    fn same_for_all(&self, outcome: NextApply) -> Prediction {
        Prediction { outcomes: vec![outcome; self.changes.len()], ..Prediction::default() }
    }

    fn predict_with_manifest(&self, request: &Value, deployer: &dyn Deployer) -> Prediction {
        let simulated = self.predictor.play(|simulation| {
            if deployer.method() == Method::ClientSide {
                simulation.ignore_owners();
            }
            deployer.restore(request, simulation)
        });
        let defaulted_request = LazyCell::new(|| defaults::normalised(request, self.predictor.ty()));
        let result = RedeployResult::new(self, &simulated, &defaulted_request);

        let is_server_side = deployer.method() == Method::ServerSide;
        let may_conflict = is_server_side && !deployer.forces();
        // A field that only another API version has may be that version's name for a changed field with no owner.
        let has_unowned_change = self.changes.iter().any(is_unowned_value_change);
        let unknown_keys = if is_server_side { self.unknown_key_fields(request) } else { BTreeSet::new() };

        let outcomes = self.changes.iter().map(|change| match result.outcome_of(change) {
            _ if key_fields(change.path()).any(|field| unknown_keys.contains(&field)) => NextApply::Unknown,
            NextApply::Reverts if may_conflict && self.may_be_owned_in_another_version(change) => NextApply::Unknown,
            NextApply::Leaves if has_unowned_change && self.is_in_another_version(change) => NextApply::Unknown,
            outcome => outcome,
        });
        Prediction {
            outcomes: outcomes.collect(),
            rejection: simulated.rejection.clone(),
            is_recreated: simulated.is_recreated,
            may_be_rejected: is_server_side && self.restores_renamed_item_of_custom_resource(),
        }
    }

    /// The unseen manifest either sets an edited field or does not. If it does, a deployer that forces reverts the
    /// edit. So this simulates the other case, and an edit that is reverted there too is certain to be reverted.
    fn predict_without_manifest(&self, deployer: &dyn Deployer) -> Prediction {
        if !deployer.forces() {
            return self.same_for_all(NextApply::Unknown);
        }
        let request = &self.predictor.last_request(deployer);
        let simulated = self.predictor.play(|simulation| {
            simulation.skip_validation();
            deployer.restore(request, simulation)
        });
        let result = RedeployResult::new(self, &simulated, &request);

        let outcomes = self.changes.iter().map(|change| match result.outcome_of(change) {
            NextApply::Reverts => NextApply::Reverts,
            _ => NextApply::Unknown,
        });
        let may_invalidate_manifest = |change: &DriftChange| {
            change.live().is_some_and(|live| may_exclude_declared_value(self.tree.ty, change.path(), live))
        };
        Prediction {
            outcomes: outcomes.collect(),
            rejection: None,
            is_recreated: false,
            may_be_rejected: deployer.method() == Method::ServerSide
                && self.changes.iter().any(may_invalidate_manifest),
        }
    }

    /// An item that was renamed by hand comes back beside its copy, which a custom resource's rules often forbid.
    fn restores_renamed_item_of_custom_resource(&self) -> bool {
        let lists_with = |kind: ChangeKind| -> BTreeSet<_> {
            let paths = self.changes.iter().filter(|change| change.kind() == kind).map(DriftChange::path);
            let splits = paths.filter(|path| path.name_at(0) != Some("metadata")).filter_map(|path| path.split_last());
            splits.filter(|(last, _)| matches!(last, Element::Key(_))).map(|(_, list)| list).collect()
        };
        !self.tree.ty.is_native() && !lists_with(ChangeKind::Added).is_disjoint(&lists_with(ChangeKind::Removed))
    }

    /// The key fields above the changes that a declared item leaves to a default that we have not seen.
    fn unknown_key_fields(&self, request: &Value) -> BTreeSet<KeyField<'_>> {
        if self.tree.ty.is_native() {
            return BTreeSet::new();
        }

        let lookup = PathIndex::default();
        let mut fields: BTreeSet<_> = self.changes.iter().flat_map(|change| key_fields(change.path())).collect();
        fields.retain(|(list, name)| {
            let has_default = self.tree.ty.at(list).item().defaults().is_some_and(|all| all.contains_key(*name));
            let mut declared = lookup.find(request, list).into_iter().flat_map(items);
            !has_default && declared.any(|item| item.get(name).is_none())
        });
        fields
    }

    fn is_in_another_version(&self, change: &DriftChange) -> bool {
        self.tree.node(change.path()).is_some_and(|node| node.api_version.is_some())
    }

    /// The server converts entries between API versions to look for conflicts, and we cannot.
    fn may_be_owned_in_another_version(&self, change: &DriftChange) -> bool {
        let object = self.tree.object;
        let in_other_versions = object.entries_where(|owner| owner.api_version != object.id.api_version);
        is_unowned_value_change(change) && in_other_versions.iter().any(|entry| !entry.owner.writes("status"))
    }
}

/// The path of a keyed list, and the name of one of its key fields.
type KeyField<'p> = (&'p [Element], &'p str);

fn key_fields(path: &Path) -> impl Iterator<Item = KeyField<'_>> {
    path.iter().enumerate().flat_map(move |(depth, element)| {
        let key = if let Element::Key(key) = element { &key[..] } else { &[] };
        key.iter().map(move |(name, _)| (&path[..depth], name.as_str()))
    })
}

fn is_unowned_value_change(change: &DriftChange) -> bool {
    change.kind() == ChangeKind::Changed && change.owners.is_empty()
}

/// The result of a simulated [`Redeploy`], indexed so that each change can be looked up in it.
struct RedeployResult<'a> {
    redeploy: &'a Redeploy<'a>,
    /// The object afterwards. `None` if the deploy is rejected.
    object: Option<&'a Value>,
    /// The request with its defaults. Few changes need it, so it may be computed lazily.
    defaulted_request: &'a dyn Deref<Target = Value>,
    conflicts: FieldSet,
    /// The lists whose order the deploy changes.
    reordered: FieldSet,
    lookup: PathIndex<'a>,
}

impl<'a> RedeployResult<'a> {
    fn new(
        redeploy: &'a Redeploy,
        simulated: &'a SimulationResult,
        defaulted_request: &'a dyn Deref<Target = Value>,
    ) -> Self {
        let object = simulated.result.as_ref().filter(|_| simulated.rejection.is_none()).map(|result| &result.body);
        let conflicts = FieldSet::from_paths(simulated.conflicts.iter().map(|conflict| &conflict.path));

        let has_reordering = redeploy.changes.iter().any(|change| change.kind() == ChangeKind::Reordered);
        let deltas = match object {
            Some(after) if has_reordering => typed::compare(&redeploy.tree.object.body, after, redeploy.predictor.ty()),
            _ => Vec::new(),
        };
        let orders = deltas.iter().filter(|delta| delta.is_reordering());
        let reordered = FieldSet::from_paths(orders.map(|delta| &delta.change.path));

        Self { redeploy, object, defaulted_request, conflicts, reordered, lookup: PathIndex::default() }
    }

    fn outcome_of(&self, change: &DriftChange) -> NextApply {
        let path = change.path();
        let is_reordering = change.kind() == ChangeKind::Reordered;
        if !is_reordering && !self.conflicts.at(path).is_empty() {
            return NextApply::Conflicts;
        }
        let Some(object) = self.object else { return NextApply::Fails };
        if is_reordering {
            return if self.reordered.contains(path) { NextApply::Reverts } else { NextApply::Leaves };
        }

        let [before, after] = [&self.redeploy.tree.object.body, object].map(|body| self.lookup.find(body, path));
        if before == after {
            NextApply::Leaves
        } else if self.is_as_declared(change, after) {
            NextApply::Reverts
        } else {
            NextApply::Changes
        }
    }

    fn is_as_declared(&self, change: &DriftChange, after: Option<&Value>) -> bool {
        let (ty, path) = (self.redeploy.predictor.ty(), change.path());
        match (change.declared(), after) {
            (Some(declared), Some(after)) => divergence(declared, after, ty.at(path)) < Divergence::MoreItems,
            (Some(declared), None) => means_unset_at(ty, path, declared),
            (None, None) => true,
            // What is left of an addition must be empty, or the default that the manifest gets anyway.
            (None, Some(after)) => {
                !has_contents(after)
                    || self.lookup.find(self.defaulted_request, path).is_some_and(|default| same(default, after))
            }
        }
    }
}

#[test]
fn two_ways_of_deploying_predict_only_what_they_agree_on() {
    use NextApply::{Conflicts, Leaves, Reverts, Unknown};
    let client_side = Prediction { outcomes: vec![Reverts, Leaves], ..Prediction::default() };
    let server_side = Prediction { outcomes: vec![Conflicts, Leaves], may_be_rejected: true, ..Prediction::default() };

    let agreed = client_side.agreement(server_side);
    assert_eq!(agreed.outcomes, [Unknown, Leaves]);
    assert!(agreed.may_be_rejected);
}
