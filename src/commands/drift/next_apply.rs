//! What the next apply does to each change: the baseline is deployed on a copy, and the field looked at afterwards.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Deref;

use serde_json::Value;

use super::baseline::Baseline;
use super::changes::{Cause, DriftChange, NextApply};
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::defaults::{self, means_unset_at};
use crate::apply::dry_run::SimulationResult;
use crate::apply::rejection::Rejection;
use crate::apply::typed;
use crate::apply::validation::may_exclude_declared_value;
use crate::deployers::predict::Predictor;
use crate::deployers::{Deployer, Method, possibilities};
use crate::model::change::ChangeKind;
use crate::model::edit;
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::value::{has_contents, same};

/// Sets each change's `next_apply`, and returns why the apply is refused if it is.
/// `incomparable` are the declared paths that mean nothing in this version of the object.
pub fn predict(
    changes: &mut [DriftChange],
    incomparable: &[Path],
    tree: &Ownership,
    baseline: &Baseline,
) -> Option<Rejection> {
    let predictor = Predictor::new(tree.object, tree.ty);
    let request = baseline.declared.as_deref().map(|declared| as_applied(declared, changes, incomparable, tree));
    let seer = NextApplyPredictor { tree, predictor, request, changes };

    let mut visions = possibilities(baseline.deployer.as_ref()).into_iter().map(|deployer| seer.vision(&*deployer));
    let mut agreed = visions.next()?;
    for other in visions {
        let disputed = agreed.fates.iter_mut().zip(other.fates).filter(|(fate, other)| **fate != *other);
        disputed.for_each(|(fate, _)| *fate = NextApply::Unknown);
        agreed.may_be_refused |= other.may_be_refused;
    }

    let is_refused = agreed.fates.contains(&NextApply::Fails);
    let is_in_doubt = !is_refused && agreed.may_be_refused;
    for (change, fate) in changes.iter_mut().zip(agreed.fates) {
        change.may_be_refused = is_in_doubt && !matches!(fate, NextApply::Unknown | NextApply::Conflicts);
        change.next_apply = if change.may_be_refused { NextApply::Unknown } else { fate };
    }
    agreed.rejection.filter(|_| is_refused)
}

/// Admission will do again what it did, so the request is taken to have those values already.
fn as_applied(declared: &Value, changes: &[DriftChange], incomparable: &[Path], tree: &Ownership) -> Value {
    let mut request = declared.clone();
    edit::put(&mut request, &Path::of(&["apiVersion"]), Some(tree.object.id.api_version.clone().into()));
    incomparable.iter().for_each(|path| edit::put(&mut request, path, None));

    for change in changes.iter().filter(|change| change.cause == Some(Cause::ProbablyAdmission)) {
        edit::put(&mut request, &change.change.path, change.live().cloned());
    }
    request
}

/// What one way of deploying does.
struct Prediction {
    /// One for each change.
    fates: Vec<NextApply>,
    rejection: Option<Rejection>,
    /// By a rule, or because of a field of the manifest, that we have not seen.
    may_be_refused: bool,
}

struct NextApplyPredictor<'a> {
    tree: &'a Ownership<'a>,
    predictor: Predictor<'a>,
    request: Option<Value>,
    changes: &'a [DriftChange],
}

impl NextApplyPredictor<'_> {
    fn vision(&self, deployer: &dyn Deployer) -> Prediction {
        let live = self.tree.object;
        let manifest = self.request.as_ref().unwrap_or(&live.body);

        if deployer.idle_reason(manifest, Some(live)).is_some_and(|idle_reason| idle_reason.stops_every_apply()) {
            return self.all(NextApply::Leaves);
        }
        if deployer.caveats(manifest, Some(live)).iter().any(|caveat| caveat.clouds_prediction()) {
            return self.all(NextApply::Unknown);
        }
        match &self.request {
            Some(request) => self.with_manifest(request, deployer),
            None => self.without_manifest(deployer),
        }
    }

    fn all(&self, fate: NextApply) -> Prediction {
        Prediction { fates: vec![fate; self.changes.len()], rejection: None, may_be_refused: false }
    }

    fn with_manifest(&self, request: &Value, deployer: &dyn Deployer) -> Prediction {
        let forecast = self.predictor.play(|simulation| {
            if deployer.method() == Method::ClientSide {
                simulation.ignore_owners();
            }
            deployer.restore(request, simulation)
        });
        let expected = LazyCell::new(|| {
            let mut expected = request.clone();
            defaults::normalise(&mut expected, self.predictor.ty());
            expected
        });

        let aftermath = AppliedObject::new(self, &forecast, &expected);
        let may_conflict = deployer.method() == Method::ServerSide && !deployer.forces();
        // What only another version has may be a changed field under that version's name for it.
        let has_unowned_change =
            self.changes.iter().any(|one| one.kind() == ChangeKind::Changed && one.owners.is_empty());

        let fates = self.changes.iter().map(|change| match aftermath.fate(change) {
            NextApply::Reverts if may_conflict && self.may_be_held_in_another_version(change) => NextApply::Unknown,
            NextApply::Leaves if has_unowned_change && self.is_in_another_version(change) => NextApply::Unknown,
            fate => fate,
        });
        let may_be_refused = deployer.method() == Method::ServerSide && self.joins_items_of_custom_resource();
        Prediction { fates: fates.collect(), rejection: forecast.rejection.clone(), may_be_refused }
    }

    /// An item that was renamed by hand comes back beside its copy, and such a resource's rules often forbid twins.
    fn joins_items_of_custom_resource(&self) -> bool {
        let lists_with = |verb: ChangeKind| -> BTreeSet<_> {
            let items =
                self.changes.iter().filter(|one| one.kind() == verb && one.change.path.name_at(0) != Some("metadata"));
            let splits = items.filter_map(|one| one.change.path.split_last());
            splits.filter(|(last, _)| matches!(last, Element::Key(_))).map(|(_, list)| list).collect()
        };
        !self.tree.ty.is_native() && !lists_with(ChangeKind::Added).is_disjoint(&lists_with(ChangeKind::Removed))
    }

    fn is_in_another_version(&self, change: &DriftChange) -> bool {
        self.tree.node(&change.change.path).is_some_and(|node| node.api_version.is_some())
    }

    /// The server converts entries to look for conflicts, and we cannot.
    fn may_be_held_in_another_version(&self, change: &DriftChange) -> bool {
        let object = self.tree.object;
        let elsewhere = object.entries_where(|owner| owner.api_version != object.id.api_version);
        change.kind() == ChangeKind::Changed
            && change.owners.is_empty()
            && elsewhere.iter().any(|e| !e.owner.writes("status"))
    }

    /// The manifest either sets an edited field or does not. A deployer that forces puts it back in the first case,
    /// so an edit that goes in the second case too is certain to go.
    fn without_manifest(&self, deployer: &dyn Deployer) -> Prediction {
        if !deployer.forces() {
            return self.all(NextApply::Unknown);
        }
        let request = self.predictor.last_request(deployer);
        let forecast = self.predictor.play(|simulation| {
            simulation.skip_validation();
            deployer.restore(&request, simulation)
        });

        let request = &request;
        let aftermath = AppliedObject::new(self, &forecast, &request);
        let certain = |fate| if fate == NextApply::Reverts { fate } else { NextApply::Unknown };
        let fates = self.changes.iter().map(|change| certain(aftermath.fate(change))).collect();

        let has_rival = |one: &DriftChange| {
            one.live().is_some_and(|live| may_exclude_declared_value(self.tree.ty, &one.change.path, live))
        };
        let may_be_refused = deployer.method() == Method::ServerSide && self.changes.iter().any(has_rival);
        Prediction { fates, rejection: None, may_be_refused }
    }
}

/// The object after a deploy.
struct AppliedObject<'a> {
    seer: &'a NextApplyPredictor<'a>,
    /// `None` if the deploy is refused.
    result: Option<&'a Value>,
    /// The manifest with its defaults, which few changes need.
    expected: &'a dyn Deref<Target = Value>,
    conflicts: FieldSet,
    /// The lists whose order the deploy changes.
    reordered: FieldSet,
    lookup: Lookup<'a>,
}

impl<'a> AppliedObject<'a> {
    fn new(
        seer: &'a NextApplyPredictor,
        forecast: &'a SimulationResult,
        expected: &'a dyn Deref<Target = Value>,
    ) -> Self {
        let result = forecast.result.as_ref().filter(|_| forecast.rejection.is_none()).map(|result| &result.body);
        let conflicts = FieldSet::from_paths(forecast.conflicts.iter().map(|conflict| &conflict.path));

        let compared = result.filter(|_| seer.changes.iter().any(|change| change.kind() == ChangeKind::Reordered));
        let deltas = compared.map(|result| typed::compare(&seer.tree.object.body, result, seer.predictor.ty()));
        let orders = deltas.iter().flatten().filter(|delta| delta.is_reordering());
        let reordered = FieldSet::from_paths(orders.map(|delta| &delta.change.path));

        Self { seer, result, expected, conflicts, reordered, lookup: Lookup::default() }
    }

    fn fate(&self, change: &DriftChange) -> NextApply {
        let path = &change.change.path;
        if change.kind() != ChangeKind::Reordered && !self.conflicts.at(path).is_empty() {
            return NextApply::Conflicts;
        }
        let Some(result) = self.result else { return NextApply::Fails };
        if change.kind() == ChangeKind::Reordered {
            return if self.reordered.contains(path) { NextApply::Reverts } else { NextApply::Leaves };
        }

        let [before, after] = [&self.seer.tree.object.body, result].map(|body| self.lookup.find(body, path));
        if before == after {
            NextApply::Leaves
        } else if self.is_as_declared(change, after) {
            NextApply::Reverts
        } else {
            NextApply::Changes
        }
    }

    fn is_as_declared(&self, change: &DriftChange, after: Option<&Value>) -> bool {
        let ty = self.seer.predictor.ty();
        match (change.declared(), after) {
            (Some(declared), Some(after)) => {
                similarity(declared, after, ty.at(&change.change.path)) < Similarity::MoreItems
            }
            (Some(declared), None) => means_unset_at(ty, &change.change.path, declared),
            (None, None) => true,
            // What stands there now can only be a default, unless a part of the addition is left.
            (None, Some(after)) => {
                !has_contents(after)
                    || self.lookup.find(self.expected, &change.change.path).is_some_and(|one| same(one, after))
            }
        }
    }
}
