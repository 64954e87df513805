//! Decides whether a difference is drift, and if so whose.

use serde_json::Value;
use strum::IntoStaticStr;

use super::baseline::{Baseline, BaselineKind};
use crate::analysis::additions::Additions;
use crate::analysis::change::Verb;
use crate::analysis::differences::{Difference, Found};
use crate::analysis::ownership::Ownership;
use crate::apply::stored::likeness::Likeness;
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
    /// It depends on a manifest that we have not seen.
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
}

/// One field, item or map that has drifted.
pub struct Deviation {
    pub path: Path,
    pub verb: Verb,
    pub declared: Option<Value>,
    pub live: Option<Value>,
    pub owners: Owners,
    pub next_apply: NextApply,
    pub cause: Option<Cause>,
}

impl Deviation {
    pub(super) fn judge(found: Found, additions: &Additions, baseline: &Baseline) -> Option<Self> {
        let owners = found.owners(additions.tree);
        let cause = cause(&owners, baseline);

        let verb = match found.difference {
            Difference::Undeclared if baseline.declared.is_none() => Verb::Edited,
            Difference::Undeclared => Verb::Added,
            Difference::Removed => Verb::Removed,
            Difference::Unlike(likeness) if is_change(likeness, &found, cause, additions, baseline) => Verb::Changed,
            Difference::Unlike(_) | Difference::NotInSchema => return None,
        };

        let live = found.live().cloned();
        Some(Self {
            path: found.path,
            verb,
            declared: found.declared,
            live,
            owners,
            next_apply: NextApply::Unknown,
            cause,
        })
    }

    pub fn candidate<'c>(&'c self, tree: &'c Ownership) -> Candidate<'c> {
        let is_whole = tree.node(&self.path).is_some_and(|node| node.children.is_empty());
        Candidate { path: &self.path, atomic: self.live.as_ref().filter(|_| is_whole), root: &tree.object.body }
    }
}

fn cause(owners: &Owners, baseline: &Baseline) -> Option<Cause> {
    if owners.is_empty() {
        return Some(Cause::AuthorNotRecorded);
    }
    let is_appliers = owners.iter().any(|owner| baseline.is_applier(owner));
    is_appliers.then(|| match baseline.kind() {
        BaselineKind::LastApplied => Cause::ProbablyAdmission,
        _ => Cause::AdmissionOrOtherManifest,
    })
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
