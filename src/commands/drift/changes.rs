//! One drifted field, and the rules that decide whether a difference is drift and who caused it.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

use super::additions::AdditionFinder;
use super::baseline::{Baseline, BaselineKind};
use super::differences::{Difference, DifferenceKind};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::string_data;
use crate::config::accept::Acceptance;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::Owners;
use crate::model::ownership::Ownership;
use crate::model::path::Path;
use crate::model::selector::Candidate;

/// A field, list item or map that has drifted.
pub struct DriftChange {
    /// From the declared value to the live one.
    pub change: Change,
    pub owners: Owners,
    /// `None` if the owners made the change.
    pub cause: Option<Cause>,
    pub next_apply: NextApply,
    /// `next_apply` is unknown only because the server may reject the apply.
    pub may_be_rejected: bool,
    pub accepted: Option<Acceptance>,
    /// When it was made, where an event says so.
    pub time: Option<Timestamp>,
}

/// What caused a change that its owners did not simply edit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    AuthorNotRecorded,
    /// The applier owns a value that it did not declare, so admission probably changed its request.
    ProbablyAdmission,
    /// Like `ProbablyAdmission`, but the baseline may be newer or older than the manifest that was applied.
    AdmissionOrOtherManifest,
    /// A later deploy wrote it, and did not finish.
    FailedRevision,
    /// An earlier manifest had it, and dropping it from the manifest did not remove it.
    LeftBehind,
}

/// What happens to a change if the baseline is applied again, the way it was applied before.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum NextApply {
    Reverts,
    Conflicts,
    Leaves,
    /// The whole apply is rejected.
    Fails,
    /// The field ends with neither the declared value nor the live one.
    Changes,
    /// It depends on a manifest, an applier or a rule that we have not seen.
    Unknown,
}

impl DriftChange {
    /// `None` if the difference is no drift.
    pub(super) fn classify(difference: Difference, finder: &AdditionFinder, baseline: &Baseline) -> Option<Self> {
        let mut owners = writers_of(&difference, finder.tree, baseline);
        // A failed deploy that declared what someone else had set only came to share the field.
        let has_other_owner = owners.iter().any(|owner| !baseline.is_applier(owner));
        if has_other_owner && matches_unfinished_deploy(&difference, finder.tree, baseline) {
            owners.retain(|owner| !baseline.is_applier(owner));
        }
        let cause = cause_of(&difference, &owners, finder.tree, baseline);

        let kind = match difference.kind {
            DifferenceKind::Undeclared if baseline.declared.is_none() => ChangeKind::Edited,
            DifferenceKind::Undeclared => ChangeKind::Added,
            DifferenceKind::Removed => ChangeKind::Removed,
            DifferenceKind::Value(divergence) if is_drifted_value(divergence, &difference, cause, finder, baseline) => {
                ChangeKind::Changed
            }
            DifferenceKind::Value(_) | DifferenceKind::NotInSchema => return None,
        };

        let after = difference.live().cloned();
        Some(Self::new(Change { path: difference.path, kind, before: difference.declared, after }, owners, cause))
    }

    pub(super) fn new(change: Change, owners: Owners, cause: Option<Cause>) -> Self {
        let next_apply = NextApply::Unknown;
        Self { change, owners, cause, next_apply, may_be_rejected: false, accepted: None, time: None }
    }

    pub(super) fn with_unknown_author(change: Change) -> Self {
        Self::new(change, Vec::new(), Some(Cause::AuthorNotRecorded))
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

    /// The change as a field selector sees it.
    pub fn candidate<'c>(&'c self, tree: &'c Ownership) -> Candidate<'c> {
        let is_leaf = tree.node(self.path()).is_some_and(|node| node.children.is_empty());
        Candidate { path: self.path(), atomic: self.live().filter(|_| is_leaf), root: &tree.object.body }
    }
}

/// An apply of a Secret's `stringData` changes a key of `data` and leaves its owners as they are. So where another
/// manager applies the key in that way, the change is that manager's.
fn writers_of(difference: &Difference, tree: &Ownership, baseline: &Baseline) -> Owners {
    let owners = difference.owners(tree);
    if difference.live().is_none() || !owners.iter().all(|owner| baseline.is_applier(owner)) {
        return owners;
    }

    let mut appliers = string_data::appliers_of(tree.object, &difference.path);
    appliers.retain(|applier| !baseline.is_applier(applier));
    if appliers.is_empty() { owners } else { appliers }
}

fn cause_of(difference: &Difference, owners: &Owners, tree: &Ownership, baseline: &Baseline) -> Option<Cause> {
    let has_only_appliers = owners.iter().all(|owner| baseline.is_applier(owner));
    let is_from_failure = || {
        matches_unfinished_deploy(difference, tree, baseline)
            || (!owners.is_empty() && matches_earlier_failure(difference, tree, baseline))
    };

    if has_only_appliers && is_from_failure() {
        Some(Cause::FailedRevision)
    } else if owners.is_empty() {
        Some(Cause::AuthorNotRecorded)
    } else if baseline.deployer.is_none() || !owners.iter().any(|owner| baseline.is_applier(owner)) {
        // With no deployer, the owner is at best a person who created it, from this file or not.
        None
    } else if baseline.kind() == BaselineKind::LastApplied {
        Some(Cause::ProbablyAdmission)
    } else {
        Some(Cause::AdmissionOrOtherManifest)
    }
}

/// Whether the live field is as a later deploy, which did not finish, declared it.
fn matches_unfinished_deploy(difference: &Difference, tree: &Ownership, baseline: &Baseline) -> bool {
    let Some(request) = baseline.unfinished_request() else { return false };
    let manifest = string_data::folded(&tree.object.id, request);

    match (difference.path.find(&manifest), difference.live()) {
        (Some(written), Some(live)) => divergence(written, live, tree.ty.at(&difference.path)) < Divergence::MoreItems,
        (written, live) => written.is_none() && live.is_none(),
    }
}

/// Whether the live value is one that an earlier deploy declared before it failed. Helm patches a custom resource only
/// where two manifests differ, so the deploys that followed can have left it.
fn matches_earlier_failure(difference: &Difference, tree: &Ownership, baseline: &Baseline) -> bool {
    let is_exposed = baseline.kind() == BaselineKind::Helm && !tree.ty.is_native();
    let Some((deployer, live)) = baseline.deployer.as_ref().zip(difference.live()).filter(|_| is_exposed) else {
        return false;
    };
    let mut written = deployer.failed_manifests().iter().filter_map(|manifest| difference.path.find(manifest));
    written.any(|written| divergence(written, live, tree.ty.at(&difference.path)) < Divergence::MoreItems)
}

/// A live value that holds all of the declared one and more may only have been filled in by the server.
fn is_drifted_value(
    divergence: Divergence,
    difference: &Difference,
    cause: Option<Cause>,
    finder: &AdditionFinder,
    baseline: &Baseline,
) -> bool {
    if divergence == Divergence::Different || difference.node.is_some_and(|node| finder.is_edited(node)) {
        return true;
    }

    // Extra items that only the applier owns came from admission, unless the file is not what was applied.
    let may_be_deliberate = match cause {
        Some(Cause::AuthorNotRecorded) => true,
        Some(_) => baseline.kind() == BaselineKind::File,
        None => false,
    };
    divergence == Divergence::MoreItems && may_be_deliberate && !finder.tree.object.id.is_core("Pod")
}
