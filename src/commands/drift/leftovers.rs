//! Finds undeclared fields that the deployer itself left on the object.
//!
//! No other manager owns them, so the search for additions passes them by. They come from a deploy that failed, or from
//! an earlier manifest whose field was dropped and never removed.

use serde_json::Value;

use super::additions::OwnerRole;
use super::baseline::{Baseline, BaselineKind};
use super::changes::{Cause, DriftChange};
use super::differences::undeclared_fields;
use super::list_order::{join, pod_spec_path};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{alias_of, is_default, means_unset, string_data};
use crate::apply::typed;
use crate::deployers::{KnownManager, Method};
use crate::model::change::Change;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::value::is_zero;

/// Sorted by path. A leftover inside another one is not listed.
pub(super) fn find(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<DriftChange> {
    if tree.object.entries.is_empty() {
        return Vec::new();
    }

    let unfinished = baseline.unfinished_manifest();
    let mut from_failures = unfinished.map(|manifest| paths_only_in(manifest, declared, tree)).unwrap_or_default();
    if let Some(manifest) = unfinished {
        let attempted = string_data::folded(&tree.object.id, manifest);
        from_failures.retain(|path| !has_other_default(path, &attempted, tree));
    }
    from_failures.extend(left_by_earlier_failures(tree, baseline, declared));
    let explained = FieldSet::from_paths(&from_failures);

    let mut left_behind = leftover_secret_keys(tree, declared);
    left_behind.extend(leftover_service_account(tree, declared));
    let patched = left_by_helm_patches(tree, baseline, declared);
    left_behind.extend(patched.into_iter().filter(|path| explained.at(path).is_empty()));

    let mut changes = Vec::new();
    for (paths, cause) in [(from_failures, Cause::FailedRevision), (left_behind, Cause::LeftBehind)] {
        changes.extend(paths.into_iter().filter_map(|path| leftover_at(path, cause, tree, baseline)));
    }
    changes.sort_by(|a, b| a.path().cmp(b.path()));
    changes.dedup_by(|later, earlier| later.path().starts_with(earlier.path()));
    changes
}

/// `None` if the field is gone, or if the search for additions finds it.
fn leftover_at(path: Path, cause: Cause, tree: &Ownership, baseline: &Baseline) -> Option<DriftChange> {
    let (live, node) = (tree.value(&path)?, tree.node(&path)?);
    let owners = tree.owners(&node.owners_within());
    let (appliers, others): (Owners, Owners) = owners.into_iter().partition(|owner| baseline.is_applier(owner));

    let change = Change::between(path, None, Some(live.clone()));
    if others.is_empty() {
        return Some(DriftChange::new(change, appliers, Some(cause)));
    }

    // A failed deploy that declared what someone had added only came to share it, so it is still their addition.
    let lacks_applier = |node: &Node| {
        !node.owners.is_empty() && !tree.owners(&node.owners).iter().any(|owner| baseline.is_applier(owner))
    };
    let is_shared = cause == Cause::FailedRevision && !node.any(&lacks_applier);
    let has_editor = others.iter().any(|owner| owner.class() != Class::Controller);
    (is_shared && has_editor).then(|| DriftChange::new(change, others, None))
}

/// The leaves and list items that `manifest` has and `declared` lacks.
fn paths_only_in(manifest: &Value, declared: &Value, tree: &Ownership) -> Vec<Path> {
    let [manifest, declared] = [manifest, declared].map(|one| string_data::folded(&tree.object.id, one));
    let mut deltas = typed::compare(&declared, &manifest, tree.ty);

    let is_item = |path: &Path| path.last().is_some_and(Element::is_item);
    deltas.retain(|delta| delta.change.before.is_none() && (delta.is_leaf() || is_item(&delta.change.path)));
    deltas.into_iter().map(|delta| delta.change.path).collect()
}

/// A client-side upgrade patches from the last revision that was deployed, so it never removes what a failed one added
/// (helm/helm v3.21.4, pkg/action/upgrade.go, `prepareUpgrade`).
fn left_by_earlier_failures(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<Path> {
    let Some(deployer) = &baseline.deployer else { return Vec::new() };
    let Some(Ok(stored)) = deployer.stored_manifest() else { return Vec::new() };
    let deployed = string_data::folded(&tree.object.id, &stored.manifest);

    let mut paths = Vec::new();
    for failed in deployer.failed_manifests() {
        let written = string_data::folded(&tree.object.id, failed);
        let is_left = |path: &Path| path.find(&deployed).is_none() && has_written_value(path, &written, tree);
        paths.extend(paths_only_in(failed, declared, tree).into_iter().filter(is_left));
    }
    paths
}

/// Whether the live value is the one that was written, and not a default that would be there anyway.
fn has_written_value(path: &Path, written: &Value, tree: &Ownership) -> bool {
    !has_default(path, tree) && has_same_value(path, written, tree)
}

/// Whether the server refused the write, and the field is there only as a default.
fn has_other_default(path: &Path, attempted: &Value, tree: &Ownership) -> bool {
    has_default(path, tree) && !has_same_value(path, attempted, tree)
}

fn has_same_value(path: &Path, written: &Value, tree: &Ownership) -> bool {
    let values = path.find(written).zip(tree.value(path));
    values.is_some_and(|(written, live)| divergence(written, live, tree.ty.at(path)) < Divergence::MoreItems)
}

fn has_default(path: &Path, tree: &Ownership) -> bool {
    let (Some((Element::Field(name), parent)), Some(live)) = (path.split_last(), tree.value(path)) else {
        return false;
    };
    let (ty, siblings) = (tree.ty.at(parent), tree.value(parent).unwrap_or(&Value::Null));
    means_unset(ty, name, live) || is_default(ty, siblings, name, live)
}

/// Helm prunes old revisions, failed ones too, but its entry still lists the items, labels and data keys that it wrote
/// and no longer declares. The entry lists defaults as well, so other fields prove nothing.
fn left_by_helm_patches(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<Path> {
    let is_client_side = baseline.deployer.as_ref().is_some_and(|deployer| deployer.method() == Method::ClientSide);
    if baseline.kind() != BaselineKind::Helm || !is_client_side || !tree.ty.is_native() {
        return Vec::new();
    }

    // The usual roles are swapped, to find the fields that Helm alone owns.
    let role_of = |owner: &Owner| if baseline.is_applier(owner) { OwnerRole::Creator } else { OwnerRole::Applier };
    undeclared_fields(tree, declared, role_of).into_iter().map(|field| field.path).collect()
}

/// A key that is dropped from `stringData` stays in `data`, because the apply removes it only from `stringData`.
fn leftover_secret_keys(tree: &Ownership, declared: &Value) -> Vec<Path> {
    let object = tree.object;
    let Some(data) = object.body["data"].as_object().filter(|_| object.id.is_core("Secret")) else { return Vec::new() };
    let declared = string_data::folded(&object.id, declared);

    let paths = data.keys().filter(|key| declared["data"].get(key).is_none()).map(|key| Path::of(&["data", key]));
    paths.filter(|path| string_data::appliers_of(object, path).is_empty()).collect()
}

/// The path of a `serviceAccountName` that `declared` does not set. When a manifest drops that field, the server copies
/// it back from its alias `serviceAccount`. A Pod is left out, because admission sets its account.
pub fn leftover_service_account(tree: &Ownership, declared: &Value) -> Option<Path> {
    let pod_spec = pod_spec_path(tree.ty).filter(|_| !tree.object.id.is_core("Pod"))?;
    let path = join(&pod_spec, [Element::field("serviceAccountName")]);
    let alias = join(&pod_spec, [Element::field(alias_of(tree.ty, &path)?)]);

    let is_undeclared = [&path, &alias].iter().all(|path| path.find(declared).is_none_or(is_zero));
    is_undeclared.then_some(path)
}
