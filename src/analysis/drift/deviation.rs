//! Decides whether a difference is drift, and if so whose.

use jiff::Timestamp;
use serde_json::Value;
use strum::IntoStaticStr;

use super::baseline::{Baseline, BaselineKind};
use crate::analysis::acceptance::Acceptance;
use crate::analysis::additions::Additions;
use crate::analysis::change::Verb;
use crate::analysis::differences::{Difference, Found};
use crate::analysis::ownership::Ownership;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::model::entry::Owners;
use crate::model::path::Path;
use crate::model::selector::Candidate;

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
pub struct Deviation {
    pub path: Path,
    pub verb: Verb,
    pub declared: Option<Value>,
    pub live: Option<Value>,
    pub owners: Owners,
    pub next_apply: NextApply,
    /// `next_apply` is unknown only because the server may refuse the apply.
    pub may_be_refused: bool,
    pub cause: Option<Cause>,
    pub accepted: Option<Acceptance>,
    /// When it was made, where an event says so.
    pub time: Option<Timestamp>,
}

impl Deviation {
    pub(super) fn at(path: Path, verb: Verb) -> Self {
        let next_apply = NextApply::Unknown;
        Self {
            path,
            verb,
            declared: None,
            live: None,
            owners: Vec::new(),
            next_apply,
            may_be_refused: false,
            cause: None,
            accepted: None,
            time: None,
        }
    }

    pub(super) fn judge(found: Found, additions: &Additions, baseline: &Baseline) -> Option<Self> {
        let owners = found.owners(additions.tree);
        let cause = cause(&found, &owners, additions.tree, baseline);

        let verb = match found.difference {
            Difference::Undeclared if baseline.declared.is_none() => Verb::Edited,
            Difference::Undeclared => Verb::Added,
            Difference::Removed => Verb::Removed,
            Difference::Unlike(likeness) if is_change(likeness, &found, cause, additions, baseline) => Verb::Changed,
            Difference::Unlike(_) | Difference::NotInSchema => return None,
        };

        let live = found.live().cloned();
        Some(Self { declared: found.declared, live, owners, cause, ..Self::at(found.path, verb) })
    }

    pub fn candidate<'c>(&'c self, tree: &'c Ownership) -> Candidate<'c> {
        let is_whole = tree.node(&self.path).is_some_and(|node| node.children.is_empty());
        Candidate { path: &self.path, atomic: self.live.as_ref().filter(|_| is_whole), root: &tree.object.body }
    }
}

fn cause(found: &Found, owners: &Owners, tree: &Ownership, baseline: &Baseline) -> Option<Cause> {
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

fn is_as_attempted(found: &Found, tree: &Ownership, baseline: &Baseline) -> bool {
    let Some(attempt) = baseline.attempt() else { return false };
    match (found.path.find(&string_data::folded(&tree.object.id, attempt)), found.live()) {
        (Some(attempted), Some(live)) => likeness(attempted, live, tree.ty.at(&found.path)) < Likeness::MoreItems,
        (attempted, live) => attempted.is_none() && live.is_none(),
    }
}

/// A live value that only has more than the declared one may have been added to by the server.
fn is_change(
    likeness: Likeness,
    found: &Found,
    cause: Option<Cause>,
    additions: &Additions,
    baseline: &Baseline,
) -> bool {
    if likeness == Likeness::Different || found.node.is_some_and(|node| additions.is_edited(node)) {
        return true;
    }

    // Extra items that nobody else wrote came from admission, unless the file is not what was applied.
    let may_be_chosen = match cause {
        Some(Cause::AuthorNotRecorded) => true,
        Some(_) => baseline.kind() == BaselineKind::File,
        None => false,
    };
    likeness == Likeness::MoreItems && may_be_chosen && !additions.tree.object.id.is_core("Pod")
}
