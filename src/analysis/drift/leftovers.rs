//! Undeclared fields that the deployer itself wrote, so that no other owner gives them away.

use serde_json::Value;

use super::baseline::{Baseline, BaselineKind};
use super::deviation::{Cause, Deviation};
use super::order::{POD_SPECS, below};
use crate::analysis::additions::{Additions, Stance};
use crate::analysis::change::Verb;
use crate::analysis::differences::{Difference, differences};
use crate::analysis::ownership::Ownership;
use crate::apply::stored::defaults::{is_default, means_unset};
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::{alias_of, string_data};
use crate::apply::typed::{self, Level};
use crate::model::field_set::FieldSet;
use crate::model::path::{Element, Path};
use crate::model::value::is_zero;
use crate::tools::deployer::Method;

pub fn of(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<Deviation> {
    if tree.object.entries.is_empty() {
        return Vec::new();
    }
    let mut attempted = baseline.attempt().map(|attempt| only_in(attempt, declared, tree)).unwrap_or_default();
    attempted.extend(of_earlier_failures(tree, baseline, declared));

    let explained = FieldSet::from_paths(&attempted);
    let mut left_behind = [secret_keys(tree, declared), service_accounts(tree, declared)].concat();
    left_behind.extend(patched_in(tree, baseline, declared).into_iter().filter(|path| explained.at(path).is_empty()));

    let causes = [(attempted, Cause::FailedRevision), (left_behind, Cause::LeftBehind)];
    let mut changes: Vec<_> = causes
        .into_iter()
        .flat_map(|(paths, cause)| paths.into_iter().filter_map(move |path| addition(path, cause, tree, baseline)))
        .collect();

    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes.dedup_by(|later, earlier| later.path.starts_with(&earlier.path));
    changes
}

fn addition(path: Path, cause: Cause, tree: &Ownership, baseline: &Baseline) -> Option<Deviation> {
    let live = Some(tree.value(&path)?.clone());
    let owners = tree.owners(&tree.node(&path)?.owners_within());

    let is_only_deployers = owners.iter().all(|owner| baseline.is_applier(owner));
    is_only_deployers.then(|| Deviation { live, owners, cause: Some(cause), ..Deviation::at(path, Verb::Added) })
}

/// A client-side upgrade patches from the last revision that was deployed, so it never removes what a failed one added.
fn of_earlier_failures(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<Path> {
    let Some(deployer) = &baseline.deployer else { return Vec::new() };
    let Some(Ok(record)) = deployer.record() else { return Vec::new() };
    let deployed = string_data::folded(&tree.object.id, &record.manifest);

    let mut paths = Vec::new();
    for failed in deployer.failed_manifests() {
        let written = string_data::folded(&tree.object.id, failed);
        let is_left = |path: &Path| path.find(&deployed).is_none() && still_stands(path, &written, tree);
        paths.extend(only_in(failed, declared, tree).into_iter().filter(is_left));
    }
    paths
}

/// Whether the live value is the one that was written, and no default that would be there anyway.
fn still_stands(path: &Path, written: &Value, tree: &Ownership) -> bool {
    let (Some(written), Some(live)) = (path.find(written), tree.value(path)) else { return false };
    let is_implied = match path.split_last() {
        Some((Element::Field(name), parent)) => {
            let (ty, siblings) = (tree.ty.at(parent), tree.value(parent).unwrap_or(&Value::Null));
            means_unset(ty, name, live) || is_default(ty, siblings, name, live)
        }
        _ => false,
    };
    !is_implied && likeness(written, live, tree.ty.at(path)) < Likeness::MoreItems
}

/// Helm prunes its records, failed ones too. Its entry still shows the items, labels and data keys that it wrote and
/// no longer declares. It shows defaults too, so other fields prove nothing.
fn patched_in(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<Path> {
    let patches = baseline.deployer.as_ref().is_some_and(|deployer| deployer.method() == Method::ClientSide);
    if baseline.kind() != BaselineKind::Helm || !patches || !tree.ty.is_native() {
        return Vec::new();
    }
    let additions =
        Additions::new(tree, |owner| if baseline.is_applier(owner) { Stance::Created } else { Stance::Declares });

    let undeclared =
        differences(&additions, declared).into_iter().filter(|found| found.difference == Difference::Undeclared);
    undeclared.map(|found| found.path).collect()
}

/// An apply removes a key of `stringData` under that name, where nothing is stored.
fn secret_keys(tree: &Ownership, declared: &Value) -> Vec<Path> {
    let object = tree.object;
    let Some(data) = object.body["data"].as_object().filter(|_| object.id.is_core("Secret")) else { return Vec::new() };
    let declared = string_data::folded(&object.id, declared);

    let paths = data.keys().filter(|key| declared["data"].get(key).is_none()).map(|key| Path::of(&["data", key]));
    paths.filter(|path| string_data::appliers_of(object, path).is_empty()).collect()
}

/// The server copies the name back from its alias. In a Pod, admission sets it.
pub fn service_accounts(tree: &Ownership, declared: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    for pod in POD_SPECS.map(Path::of).iter().filter(|_| !tree.object.id.is_core("Pod")) {
        let path = below(pod, [Element::field("serviceAccountName")]);
        let Some(alias) = alias_of(tree.ty, &path) else { continue };

        let alias = below(pod, [Element::field(alias)]);
        if [&path, &alias].iter().all(|path| path.find(declared).is_none_or(is_zero)) {
            paths.push(path);
        }
    }
    paths
}

fn only_in(attempt: &Value, declared: &Value, tree: &Ownership) -> Vec<Path> {
    let [attempt, declared] = [attempt, declared].map(|manifest| string_data::folded(&tree.object.id, manifest));
    let added = typed::compare(&declared, &attempt, tree.ty).into_iter().filter(|delta| delta.before.is_none());

    let is_whole = |path: &Path| path.last().is_some_and(Element::is_item);
    added.filter(|delta| delta.level == Level::Leaf || is_whole(&delta.path)).map(|delta| delta.path).collect()
}
