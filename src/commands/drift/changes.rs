//! Decides whether a difference is drift, and if so whose.
//!
//! Undeclared fields that the deployer itself wrote, so that no other owner gives them away.
//!
//! The lists whose order has a meaning, and that are out of their declared order.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use strum::IntoStaticStr;

use super::baseline::{Baseline, BaselineKind};
use super::differences::{AdditionFinder, Difference, DifferenceKind, OwnerRole, differences};
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::defaults::{alias_of, is_default, means_unset, string_data};
use crate::apply::typed;
use crate::config::accept::Acceptance;
use crate::deployers::Method;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::Owners;
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::selector::Candidate;
use crate::model::value::is_zero;

/// What applying the baseline again, the way it was applied before, does to a change.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum NextApply {
    Reverts,
    Conflicts,
    Leaves,
    /// The whole apply is refused.
    Fails,
    /// It ends as neither the declared value nor the live one.
    Changes,
    /// It depends on a manifest, an applier or a rule that we have not seen.
    Unknown,
}

/// Why a change's owners do not name its author.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    AuthorNotRecorded,
    /// The applier still owns a value that it did not declare.
    ProbablyAdmission,
    /// The same, where the baseline may be newer or older than what was applied.
    AdmissionOrOtherManifest,
    /// A later deploy wrote it, and did not finish.
    FailedRevision,
    /// An earlier manifest had it, and dropping it did not remove it.
    LeftBehind,
}

/// One field, item or map that has drifted.
pub struct DriftChange {
    /// From the declared value to the live one.
    pub change: Change,
    pub owners: Owners,
    pub next_apply: NextApply,
    /// `next_apply` is unknown only because the server may refuse the apply.
    pub may_be_refused: bool,
    pub cause: Option<Cause>,
    pub accepted: Option<Acceptance>,
    /// When it was made, where an event says so.
    pub time: Option<Timestamp>,
}

impl DriftChange {
    pub(super) fn new(change: Change) -> Self {
        let next_apply = NextApply::Unknown;
        Self { change, owners: Vec::new(), next_apply, may_be_refused: false, cause: None, accepted: None, time: None }
    }

    pub fn path(&self) -> &Path {
        &self.change.path
    }

    pub fn kind(&self) -> ChangeKind {
        self.change.kind
    }

    pub fn declared(&self) -> Option<&Value> {
        self.change.before.as_ref()
    }

    pub fn live(&self) -> Option<&Value> {
        self.change.after.as_ref()
    }

    /// A copy that carries neither the declared value nor the live one.
    pub fn without_values(&self) -> Self {
        let change = Change::new(self.path().clone(), self.kind());
        Self { change, owners: self.owners.clone(), accepted: self.accepted.clone(), ..*self }
    }

    pub(super) fn judge(found: Difference, additions: &AdditionFinder, baseline: &Baseline) -> Option<Self> {
        let owners = found.owners(additions.tree);
        let cause = cause(&found, &owners, additions.tree, baseline);

        let verb = match found.difference {
            DifferenceKind::Undeclared if baseline.declared.is_none() => ChangeKind::Edited,
            DifferenceKind::Undeclared => ChangeKind::Added,
            DifferenceKind::Removed => ChangeKind::Removed,
            DifferenceKind::Unlike(similarity) if is_change(similarity, &found, cause, additions, baseline) => {
                ChangeKind::Changed
            }
            DifferenceKind::Unlike(_) | DifferenceKind::NotInSchema => return None,
        };

        let live = found.live().cloned();
        Some(Self {
            owners,
            cause,
            ..Self::new(Change { path: found.path, kind: verb, before: found.declared, after: live })
        })
    }

    pub fn candidate<'c>(&'c self, tree: &'c Ownership) -> Candidate<'c> {
        let is_whole = tree.node(self.path()).is_some_and(|node| node.children.is_empty());
        Candidate { path: self.path(), atomic: self.live().filter(|_| is_whole), root: &tree.object.body }
    }
}

fn cause(found: &Difference, owners: &Owners, tree: &Ownership, baseline: &Baseline) -> Option<Cause> {
    if owners.iter().all(|owner| baseline.is_applier(owner)) && is_as_attempted(found, tree, baseline) {
        return Some(Cause::FailedRevision);
    }
    if owners.is_empty() {
        return Some(Cause::AuthorNotRecorded);
    }
    let is_appliers = owners.iter().any(|owner| baseline.is_applier(owner));
    is_appliers.then(|| match baseline.kind() {
        BaselineKind::LastApplied => Cause::ProbablyAdmission,
        _ => Cause::AdmissionOrOtherManifest,
    })
}

fn is_as_attempted(found: &Difference, tree: &Ownership, baseline: &Baseline) -> bool {
    let Some(attempt) = baseline.attempt() else { return false };
    match (found.path.find(&string_data::folded(&tree.object.id, attempt)), found.live()) {
        (Some(attempted), Some(live)) => similarity(attempted, live, tree.ty.at(&found.path)) < Similarity::MoreItems,
        (attempted, live) => attempted.is_none() && live.is_none(),
    }
}

/// A live value that only has more than the declared one may have been added to by the server.
fn is_change(
    similarity: Similarity,
    found: &Difference,
    cause: Option<Cause>,
    additions: &AdditionFinder,
    baseline: &Baseline,
) -> bool {
    if similarity == Similarity::Different || found.node.is_some_and(|node| additions.is_edited(node)) {
        return true;
    }

    // Extra items that nobody else wrote came from admission, unless the file is not what was applied.
    let may_be_chosen = match cause {
        Some(Cause::AuthorNotRecorded) => true,
        Some(_) => baseline.kind() == BaselineKind::File,
        None => false,
    };
    similarity == Similarity::MoreItems && may_be_chosen && !additions.tree.object.id.is_core("Pod")
}

pub fn of(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<DriftChange> {
    if tree.object.entries.is_empty() {
        return Vec::new();
    }
    let mut attempted = baseline.attempt().map(|attempt| only_in(attempt, declared, tree)).unwrap_or_default();
    attempted.extend(of_earlier_failures(tree, baseline, declared));

    let explained = FieldSet::from_paths(&attempted);
    let mut left_behind = [secret_keys(tree, declared), leftover_service_accounts(tree, declared)].concat();
    left_behind.extend(patched_in(tree, baseline, declared).into_iter().filter(|path| explained.at(path).is_empty()));

    let causes = [(attempted, Cause::FailedRevision), (left_behind, Cause::LeftBehind)];
    let mut changes: Vec<_> = causes
        .into_iter()
        .flat_map(|(paths, cause)| paths.into_iter().filter_map(move |path| addition(path, cause, tree, baseline)))
        .collect();

    changes.sort_by(|a, b| a.path().cmp(b.path()));
    changes.dedup_by(|later, earlier| later.path().starts_with(earlier.path()));
    changes
}

fn addition(path: Path, cause: Cause, tree: &Ownership, baseline: &Baseline) -> Option<DriftChange> {
    let live = Some(tree.value(&path)?.clone());
    let owners = tree.owners(&tree.node(&path)?.owners_within());

    let is_only_deployers = owners.iter().all(|owner| baseline.is_applier(owner));
    is_only_deployers.then(|| DriftChange {
        owners,
        cause: Some(cause),
        ..DriftChange::new(Change::between(path, None, live))
    })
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
    !is_implied && similarity(written, live, tree.ty.at(path)) < Similarity::MoreItems
}

/// Helm prunes its records, failed ones too. Its entry still shows the items, labels and data keys that it wrote and
/// no longer declares. It shows defaults too, so other fields prove nothing.
fn patched_in(tree: &Ownership, baseline: &Baseline, declared: &Value) -> Vec<Path> {
    let patches = baseline.deployer.as_ref().is_some_and(|deployer| deployer.method() == Method::ClientSide);
    if baseline.kind() != BaselineKind::Helm || !patches || !tree.ty.is_native() {
        return Vec::new();
    }
    let additions =
        AdditionFinder::new(
            tree,
            |owner| if baseline.is_applier(owner) { OwnerRole::Creator } else { OwnerRole::Applier },
        );

    let undeclared =
        differences(&additions, declared).into_iter().filter(|found| found.difference == DifferenceKind::Undeclared);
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
pub fn leftover_service_accounts(tree: &Ownership, declared: &Value) -> Vec<Path> {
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
    let added = typed::compare(&declared, &attempt, tree.ty).into_iter().filter(|delta| delta.change.before.is_none());

    let is_whole = |path: &Path| path.last().is_some_and(Element::is_item);
    added.filter(|delta| delta.is_leaf() || is_whole(&delta.change.path)).map(|delta| delta.change.path).collect()
}

/// Where the built-in kinds keep a pod's spec.
pub const POD_SPECS: [&[&str]; 4] = [
    &["spec"],
    &["template", "spec"],
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];

pub fn reorderings(tree: &Ownership, declared: &Value) -> Vec<DriftChange> {
    let lookup = Lookup::default();
    let mut changes = Vec::new();

    for path in ordered_lists(tree, declared) {
        let (Some(wanted), Some(live)) = (lookup.find(declared, &path), tree.value(&path)) else { continue };
        let (wanted_names, live_names) = (shared_names(wanted, live), shared_names(live, wanted));

        let is_env = path.last().and_then(Element::name) == Some("env");
        if wanted_names != live_names && (!is_env || changes_an_expansion(wanted, live)) {
            let (declared, live) = (Some(wanted_names.into()), Some(live_names.into()));
            let cause = Some(Cause::AuthorNotRecorded);
            changes.push(DriftChange {
                cause,
                ..DriftChange::new(Change { path, kind: ChangeKind::Reordered, before: declared, after: live })
            });
        }
    }
    changes
}

/// Init containers run in turn, and a variable can refer only to those before it.
fn ordered_lists(tree: &Ownership, declared: &Value) -> Vec<Path> {
    let mut lists = Vec::new();
    for pod in POD_SPECS.map(Path::of).into_iter().filter(|path| tree.ty.at(path).name() == Some("PodSpec")) {
        lists.push(below(&pod, [Element::field("initContainers")]));

        for containers in ["containers", "initContainers"].map(|name| below(&pod, [Element::field(name)])) {
            for name in containers.find(declared).into_iter().flat_map(names) {
                lists.push(below(&containers, [Element::key([("name".into(), name.into())]), Element::field("env")]));
            }
        }
    }
    lists
}

pub fn below(path: &Path, steps: impl IntoIterator<Item = Element>) -> Path {
    Path(path.iter().cloned().chain(steps).collect())
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(|item| item["name"].as_str())
}

fn positions(list: &Value) -> HashMap<&str, usize> {
    names(list).zip(0..).collect()
}

/// A name that stands twice counts where it stands last.
fn shared_names<'v>(list: &'v Value, other: &Value) -> Vec<&'v str> {
    let (own, others) = (positions(list), positions(other));
    let shared = names(list).zip(0..).filter(|(name, position)| own[name] == *position && others.contains_key(name));
    shared.map(|(name, _)| name).collect()
}

fn changes_an_expansion(declared: &Value, live: &Value) -> bool {
    let (before, after) = (positions(declared), positions(live));
    let is_flipped = |user: &str, used: &str| {
        let is_expanded = |order: &HashMap<&str, usize>| Some(order.get(used)? < order.get(user)?);
        is_expanded(&before).zip(is_expanded(&after)).is_some_and(|(before, after)| before != after)
    };

    declared.as_array().into_iter().flatten().any(|variable| {
        let (user, text) = (variable["name"].as_str(), variable["value"].as_str());
        let mut used = text.unwrap_or_default().split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        used.any(|used| is_flipped(user.unwrap_or_default(), used))
    })
}
