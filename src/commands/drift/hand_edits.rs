//! Sorts an object's drift into the edits that a person made, and the changes that are not ours to undo or to keep.
//!
//! `fix --revert`, `fix --keep` and the next steps that other commands print all start here.

use super::analysis::DriftOptions;
use super::baseline::{Baseline, BaselineKind};
use super::changes::{Cause, DriftChange, NextApply};
use super::compare::{Comparison, compare};
use crate::apply::defaults::{normalised, string_data};
use crate::deployers::KnownManager;
use crate::deployers::kubectl::is_apply;
use crate::model::change::ChangeKind;
use crate::model::entry::{Class, Owner};
use crate::model::selector::{Candidate, Match, Selector, any_selects};
use crate::report::note::Note;
use crate::run::autoscaler::{self, is_scale_field};
use crate::run::context::ObjectContext;

/// The drift of one object, sorted by who is behind each change.
pub struct HandEdits<'a> {
    /// Its object is in the baseline's API version, wherever the object could be read in that.
    pub context: &'a ObjectContext<'a>,
    pub comparison: &'a Comparison<'a>,
    /// The selectors of `--field`. A change that they do not select is in neither list.
    pub fields: &'a [Selector],
    pub edits: Vec<&'a DriftChange>,
    pub left_alone: Vec<(&'a DriftChange, LeftAlone)>,
}

/// Why a change is not treated as a hand edit.
#[derive(Clone, PartialEq)]
pub enum LeftAlone {
    /// The team's file accepts it.
    Accepted,
    /// This HorizontalPodAutoscaler sets it.
    Autoscaler(String),
    /// This controller, or second deployer, wrote it and would write it again.
    Program(String),
    /// We do not know whether this manager is a person or a program.
    UnknownManager(String),
    /// The deployer wrote it: from another manifest, or through admission.
    Deployer,
    /// It is a label or an annotation that the deployer adds to every manifest.
    DeployersMark,
    /// The file has it, and the manifest that was deployed does not.
    NotDeployedYet,
    /// A deploy that has not finished wrote it.
    UnfinishedDeploy,
    /// An earlier deploy left it. Something may still use it, and its value may be in no manifest any more.
    LeftBehind,
    /// The server allocated it, and somebody copied it when they made the object again.
    Allocated,
    /// In a dry run, the server did not store the declared value.
    Admission,
}

/// Compares the context's object with its baseline, and passes its hand edits to `finish`.
pub fn with_hand_edits<R>(context: &ObjectContext, fields: &[Selector], finish: impl FnOnce(&HandEdits) -> R) -> R {
    find_hand_edits(context, fields, &DriftOptions::default(), finish)
}

/// The same for a command that may say that there are none. It also makes the reads that `drift` makes to be sure.
pub fn with_all_hand_edits<R>(context: &ObjectContext, fields: &[Selector], finish: impl FnOnce(&HandEdits) -> R) -> R {
    find_hand_edits(context, fields, &DriftOptions { settles_deployer: true, ..DriftOptions::default() }, finish)
}

fn find_hand_edits<R>(
    context: &ObjectContext,
    fields: &[Selector],
    options: &DriftOptions,
    finish: impl FnOnce(&HandEdits) -> R,
) -> R {
    let in_context = |context: &ObjectContext| {
        compare(context, options, |comparison| finish(&HandEdits::of(context, &comparison, fields)))
    };

    // Paths and values can be written only in the version that declares them.
    let (baseline, _) = Baseline::choose(&context.object, context.manifest, None, context.initial_detection());
    let version = baseline.as_ref().and_then(Baseline::api_version);
    let other_version = version.filter(|version| *version != context.object.id.api_version);
    let Some(converted) = other_version.and_then(|version| context.in_version(version)) else {
        return in_context(context);
    };

    let converted = ObjectContext::new(context.run, (*converted).clone(), context.manifest);
    let result = in_context(&converted);
    context.adopt_failed_reads(&converted);
    result
}

impl<'a> HandEdits<'a> {
    pub fn of(context: &'a ObjectContext<'a>, comparison: &'a Comparison<'a>, fields: &'a [Selector]) -> Self {
        let mut sorted = Self { context, comparison, fields, edits: Vec::new(), left_alone: Vec::new() };

        for change in &comparison.drift.changes {
            if !fields.is_empty() && !any_selects(fields, change.candidate(comparison.tree)) {
                continue;
            }
            match sorted.reason_to_leave(change) {
                Some(reason) => sorted.left_alone.push((change, reason)),
                None => sorted.edits.push(change),
            }
        }
        sorted
    }

    /// Whether some kinds of change could not be looked for.
    pub fn is_partial(&self) -> bool {
        self.comparison.drift.partial
    }

    /// Whether its chart may keep the live values. The recorded ones may then be a password that has been retired.
    pub fn may_be_meant_to_stay(&self) -> bool {
        !self.edits.is_empty() && self.comparison.drift.notes.iter().any(|note| matches!(note, Note::MayTakeLiveValues))
    }

    fn reason_to_leave(&self, change: &DriftChange) -> Option<LeftAlone> {
        if change.accepted.is_some() {
            return Some(LeftAlone::Accepted);
        }
        if let Some(name) = self.autoscaler_of(change) {
            return Some(LeftAlone::Autoscaler(name));
        }

        let baseline = self.comparison.baseline?;
        match change.cause {
            Some(Cause::ProbablyAdmission | Cause::AdmissionOrOtherManifest) => Some(LeftAlone::Deployer),
            Some(Cause::FailedRevision) => baseline.unfinished_manifest().map(|_| LeftAlone::UnfinishedDeploy),
            Some(Cause::LeftBehind) => (!self.is_picked_by_name(change)).then_some(LeftAlone::LeftBehind),
            Some(Cause::AuthorNotRecorded) => {
                // Under an ignore rule, a sync records the field as absent and never adds it.
                let is_pending = self.is_new_in_file(change, baseline) && change.next_apply != NextApply::Leaves;
                is_pending.then_some(LeftAlone::NotDeployedYet)
            }
            None => change.owners.iter().find(|owner| !is_person(owner)).map(|owner| match owner.class() {
                Class::Controller | Class::Deployer => LeftAlone::Program(owner.label()),
                Class::Manual | Class::Placeholder | Class::Unknown => LeftAlone::UnknownManager(owner.manager.clone()),
            }),
        }
    }

    /// Whether a `--field` selects this very field, and not just a map or list around it.
    fn is_picked_by_name(&self, change: &DriftChange) -> bool {
        let field = change.candidate(self.comparison.tree);
        let parent = Candidate { path: &field.path[..field.path.len().saturating_sub(1)], atomic: None, ..field };
        let selects = |selector: &Selector, candidate| selector.match_path(candidate) != Match::None;
        self.fields.iter().any(|selector| selects(selector, field) && !selects(selector, parent))
    }

    /// Whoever scaled last, an autoscaler sets the count again, unless a count of 0 has switched it off.
    fn autoscaler_of(&self, change: &DriftChange) -> Option<String> {
        if !is_scale_field(change.path(), &change.owners) {
            return None;
        }
        let autoscaler = self.context.horizontal_autoscaler()?;
        (!autoscaler::is_switched_off(&autoscaler, change.live())).then_some(autoscaler.id.name)
    }

    /// A field that was never deployed looks like one that somebody removed.
    fn is_new_in_file(&self, change: &DriftChange, baseline: &Baseline) -> bool {
        let Some(deployer) = baseline.deployer.as_ref().filter(|_| baseline.kind() == BaselineKind::File) else {
            return false;
        };
        let Some(Ok(stored)) = deployer.stored_manifest().filter(|_| change.kind() == ChangeKind::Removed) else {
            return false;
        };
        let deployed = deployer.request(string_data::folded(&self.context.object.id, &stored.manifest).into_owned());
        // Without its default, a port with no protocol is found under any protocol.
        [&deployed, &normalised(&deployed, self.comparison.tree.ty)].iter().any(|one| change.path().find(one).is_none())
    }
}

/// Whether an owner that does not deploy the object is a person. A `kubectl apply` over another deployer is one.
pub(super) fn is_person(owner: &Owner) -> bool {
    owner.class() == Class::Manual || (owner.declared_class.is_none() && is_apply(owner))
}
