//! What differs from what was declared, who did it, and what the next apply will do about it.

mod baseline;
mod compare;
mod last_applied;

use serde_json::Value;

pub use self::baseline::{Baseline, HelmManifest, ReleaseName, Source, choose};
pub use self::compare::{Difference, Found, differences};
pub use self::last_applied::{Trust, trust};
use super::additions::{Additions, Stance};
use super::ownership::Ownership;
use crate::apply::stored::likeness::Likeness;
use crate::model::entry::{Operation, Owner, Owners};
use crate::model::manager::{Class, Globs};
use crate::model::path::Path;
use crate::model::problem::{Note, abridged};
use crate::model::selector::{Candidate, Selector, any_selects};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Changed,
    Added,
    Removed,
    /// Written by hand, where the declared value is unknown.
    Edited,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Self::Changed, Self::Added, Self::Removed, Self::Edited];

    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Edited => "edited",
        }
    }
}

/// What applying the baseline again, the way it was applied before, does to a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextApply {
    Reverts,
    Conflicts,
    Leaves,
    /// It depends on a manifest that we have not seen.
    Unknown,
}

/// Why a change's owners do not name its author.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    NotRecorded,
    /// The applier still owns a value that it did not declare.
    Admission,
    /// The same, where the baseline may be newer or older than what was applied.
    AdmissionOrOtherManifest,
}

pub struct Change {
    pub path: Path,
    pub kind: Kind,
    pub declared: Option<Value>,
    pub live: Option<Value>,
    pub owners: Owners,
    pub next_apply: NextApply,
    pub cause: Option<Cause>,
}

#[derive(Default)]
pub struct Drift {
    /// The baseline, and its name in a sentence.
    pub baseline: Option<(Source, String)>,
    /// Sorted by path.
    pub changes: Vec<Change>,
    /// How many changes the user's filters left out.
    pub ignored: usize,
    /// Some kinds of change could not be looked for. A note says why.
    pub partial: bool,
    pub notes: Vec<Note>,
    /// Whether a better schema could change the answer.
    pub wants_schema: bool,
}

#[derive(Default)]
pub struct Options {
    /// Also report what known controllers added.
    pub all: bool,
    pub ignore_managers: Globs,
    pub ignore_fields: Vec<Selector>,
}

impl Drift {
    /// A declared object that the cluster does not have.
    pub fn missing(title: String) -> Self {
        let change = Change {
            path: Path::default(),
            kind: Kind::Removed,
            declared: None,
            live: None,
            owners: Vec::new(),
            next_apply: NextApply::Reverts,
            cause: Some(Cause::NotRecorded),
        };
        let note = Note::new("missing", "This object is declared, but does not exist.");
        Self { baseline: Some((Source::File, title)), changes: vec![change], notes: vec![note], ..Self::default() }
    }

    pub fn of(tree: &Ownership, baseline: &Baseline, options: &Options) -> Self {
        let stance = |owner: &Owner| match owner.role.class {
            _ if baseline.is_applier(owner) => Stance::Declares,
            _ if owner.writes("status") && !options.all => Stance::Ignored,
            Class::Controller if !options.all => Stance::Ignored,
            _ if owner.creates() && !options.all => Stance::Created,
            _ => Stance::Adds,
        };
        let additions = Additions { tree, stances: tree.object.entries.iter().map(|e| stance(&e.owner)).collect() };
        let mut drift = Self { baseline: Some((baseline.source, baseline.title.clone())), ..Self::default() };
        let declared = baseline.declared.as_ref().unwrap_or(&Value::Null);
        let other_version = declared["apiVersion"].as_str().filter(|version| *version != tree.object.id.api_version);
        let (mut unmatched, mut unknown) = (Vec::new(), Vec::new());
        for found in differences(&additions, declared) {
            drift.wants_schema |=
                tree.ty.at(&found.path).is_unknown() && found.node.is_none_or(|node| node.api_version.is_none());
            match found.difference {
                Difference::Removed | Difference::NotInSchema if other_version.is_some() => unmatched.push(found.path),
                Difference::NotInSchema => unknown.push(found.path),
                _ => match judge(found, &additions, baseline) {
                    Some(change) if options.ignores(&change, tree) => drift.ignored += 1,
                    change => drift.changes.extend(change),
                },
            }
        }
        if let Some(version) = other_version.filter(|_| !unmatched.is_empty()) {
            let message = format!(
                "The baseline is in {version}, and the object could not be read in that version. Not compared: {}.",
                abridged(&unmatched, 3)
            );
            drift.notes.push(Note::new("baseline-version", message));
        }
        if !unknown.is_empty() {
            let message =
                format!("Declared, but not a field of this kind, so never stored: {}.", abridged(&unknown, 3));
            drift.notes.push(Note::new("unknown-field", message));
        }
        let lacks_owners = tree.object.entries.is_empty() || !tree.object.damage.is_empty();
        if lacks_owners {
            let message = "Without their owners, added fields cannot be told from defaults, and are not reported.";
            drift.notes.push(Note::new("additions-unknown", message));
        }
        drift.partial = lacks_owners || !unmatched.is_empty();
        drift
    }
}

impl Change {
    pub fn candidate<'c>(&'c self, tree: &'c Ownership) -> Candidate<'c> {
        let is_whole = tree.node(&self.path).is_some_and(|node| node.children.is_empty());
        Candidate { path: &self.path, atomic: self.live.as_ref().filter(|_| is_whole), root: &tree.object.body }
    }
}

impl Options {
    fn ignores(&self, change: &Change, tree: &Ownership) -> bool {
        any_selects(&self.ignore_fields, change.candidate(tree))
            || (!change.owners.is_empty() && change.owners.iter().all(|owner| self.ignore_managers.matches(owner)))
    }
}

/// Decides whether a difference is drift, and if so whose.
fn judge(found: Found, additions: &Additions, baseline: &Baseline) -> Option<Change> {
    let tree = additions.tree;
    let owners = found.node.map(|node| tree.owners(&node.owners_within())).unwrap_or_default();
    let by_applier = owners.iter().any(|owner| baseline.is_applier(owner));
    let by_others = found.node.is_some_and(|node| additions.is_edited(node));
    let kind = match found.difference {
        Difference::Undeclared if baseline.source == Source::Applier => Kind::Edited,
        Difference::Undeclared => Kind::Added,
        Difference::Removed => Kind::Removed,
        Difference::Unlike(Likeness::Different) => Kind::Changed,
        Difference::Unlike(_) if by_others => Kind::Changed,
        // Extra items that nobody else wrote came from admission, unless the file is not what was applied.
        Difference::Unlike(Likeness::MoreItems)
            if !tree.object.id.is_core("Pod")
                && (owners.is_empty() || (by_applier && baseline.source == Source::File)) =>
        {
            Kind::Changed
        }
        Difference::Unlike(_) | Difference::NotInSchema => return None,
    };
    let cause = match baseline.source {
        _ if owners.is_empty() => Some(Cause::NotRecorded),
        _ if !by_applier => None,
        Source::LastApplied => Some(Cause::Admission),
        _ => Some(Cause::AdmissionOrOtherManifest),
    };
    let live = found.node.and_then(|node| node.value.as_deref()).cloned();
    let mut change = Change {
        path: found.path,
        kind,
        declared: found.declared,
        live,
        owners,
        next_apply: NextApply::Unknown,
        cause,
    };
    change.next_apply = next_apply(&change, found.difference, tree, baseline);
    Some(change)
}

fn next_apply(change: &Change, difference: Difference, tree: &Ownership, baseline: &Baseline) -> NextApply {
    let appliers = || tree.object.entries.iter().map(|entry| &entry.owner).filter(|owner| baseline.is_applier(owner));
    let is_server_side = appliers()
        .filter(|owner| owner.deploys())
        .max_by_key(|owner| (owner.time, owner.operation == Operation::Apply))
        .is_some_and(|owner| owner.operation == Operation::Apply);
    let always_forces =
        appliers().any(|owner| matches!(owner.tool(), "Flux" | "Argo CD") || owner.manager == "helm-controller");
    let is_custom = !tree.ty.is_native();
    match change.kind {
        Kind::Edited => NextApply::Unknown,
        _ if change.cause == Some(Cause::Admission) => NextApply::Leaves,
        // Helm 3 patches a custom resource with only what changed between two revisions.
        _ if !is_server_side && is_custom && baseline.source == Source::Helm => NextApply::Leaves,
        // A client-side apply replaces a custom resource's lists whole.
        Kind::Added if !is_server_side && is_custom && baseline.declares_list_around(&change.path) => {
            NextApply::Reverts
        }
        Kind::Added => NextApply::Leaves,
        Kind::Changed
            if tree.object.string_data_owners(&change.path).iter().any(|owner| baseline.is_applier(owner)) =>
        {
            NextApply::Reverts
        }
        Kind::Changed if is_server_side && change.cause.is_none() && !always_forces => NextApply::Conflicts,
        // A client-side apply merges even an atomic map key by key.
        Kind::Changed
            if !is_server_side
                && difference != Difference::Unlike(Likeness::Different)
                && change.live.as_ref().is_some_and(Value::is_object) =>
        {
            NextApply::Leaves
        }
        Kind::Changed | Kind::Removed => NextApply::Reverts,
    }
}
