//! What the next apply does to each change.

use serde_json::Value;

use super::baseline::{Baseline, BaselineKind};
use super::deviation::{Cause, Deviation, NextApply};
use crate::analysis::change::Verb;
use crate::analysis::ownership::Ownership;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::model::path::{Element, Path};
use crate::tools::deployer::Method;

pub fn predict(changes: &mut [Deviation], tree: &Ownership, baseline: &Baseline) {
    let is_server_side = baseline.deployer.as_ref().is_some_and(|deployer| deployer.method() == Method::ServerSide);
    for change in changes {
        change.next_apply = if change.verb == Verb::Edited {
            NextApply::Unknown
        } else if change.cause == Some(Cause::ProbablyAdmission) {
            NextApply::Leaves
        } else if is_server_side {
            server_side(change, tree, baseline)
        } else {
            client_side(change, tree, baseline)
        };
    }
}

fn server_side(change: &Deviation, tree: &Ownership, baseline: &Baseline) -> NextApply {
    let forces = baseline.deployer.as_ref().is_some_and(|deployer| deployer.forces())
        || string_data::appliers_of(tree.object, &change.path).iter().any(|owner| baseline.is_applier(owner));
    match change.verb {
        Verb::Added => NextApply::Leaves,
        Verb::Changed if change.cause.is_none() && !forces => NextApply::Conflicts,
        _ => NextApply::Reverts,
    }
}

fn client_side(change: &Deviation, tree: &Ownership, baseline: &Baseline) -> NextApply {
    let is_custom = !tree.ty.is_native();
    let is_reverted = match (&change.declared, &change.live) {
        // Helm 3 patches a custom resource with only what changed between two revisions.
        _ if is_custom && baseline.kind() == BaselineKind::Helm => false,
        // A custom resource's lists are replaced whole.
        (None, _) => is_custom && is_in_declared_list(&change.path, baseline),
        // Even an atomic map is merged key by key.
        (Some(declared), Some(live @ Value::Object(_))) => {
            likeness(declared, live, tree.ty.at(&change.path)) == Likeness::Different
        }
        _ => true,
    };
    if is_reverted { NextApply::Reverts } else { NextApply::Leaves }
}

fn is_in_declared_list(path: &Path, baseline: &Baseline) -> bool {
    let list = path.iter().position(Element::is_item).map(|depth| Path(path[..depth].to_vec()));
    list.zip(baseline.declared.as_ref()).is_some_and(|(list, declared)| list.find(declared).is_some())
}
