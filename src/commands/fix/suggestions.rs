//! Finds the repairs that suit an object, for `fix` with no action. These are the findings of `scan` that have a
//! repair, and two common handovers: from a former applier, and to an autoscaler.

use std::sync::Arc;

use crate::commands::drift::keep::KeepTrial;
use crate::commands::drift::{WayBack, with_hand_edits};
use crate::commands::scan::{Finding, FindingFilter, ObjectScan};
use crate::deployers::KnownManager;
use crate::deployers::predict::Predictor;
use crate::model::entry::Owner;
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::workload::REPLICAS;
use crate::report::next_step::NextStep;
use crate::run::autoscaler::ReplicaHandover;
use crate::run::context::ObjectContext;

/// A command to run, and the reason for it.
pub struct Suggestion {
    pub reason: SuggestionReason,
    pub step: NextStep,
}

pub enum SuggestionReason {
    /// These fields were edited by hand, and can be put back.
    HandEdits(Vec<Path>),
    EditsToKeep {
        caution: Option<&'static str>,
    },
    Finding(Finding),
    FormerApplier {
        owner: Arc<Owner>,
        new_owner: String,
    },
    AutoscalerHandover {
        autoscaler: String,
        manager: String,
    },
}

pub fn for_hand_edits(context: &ObjectContext) -> Vec<Suggestion> {
    let mut keep = KeepTrial::new(context.run);
    let (way_back, kept) = with_hand_edits(context, &[], |edits| (WayBack::of(edits), keep.add(edits)));

    let mut suggestions = Vec::new();
    if let WayBack::Revert(paths) = way_back {
        suggestions.push(Suggestion { reason: SuggestionReason::HandEdits(paths), step: NextStep::Revert });
    }
    if kept.has_any {
        let reason = SuggestionReason::EditsToKeep { caution: keep.caution() };
        suggestions.push(Suggestion { reason, step: NextStep::Keep(keep.flags(), None) });
    }
    suggestions
}

pub fn suggest(scan: &ObjectScan) -> Vec<Suggestion> {
    let with_repair =
        |finding| Some(Suggestion { step: scan.repair_of(&finding)?, reason: SuggestionReason::Finding(finding) });
    let mut suggestions: Vec<_> =
        scan.findings(&FindingFilter::default()).into_iter().filter_map(with_repair).collect();

    for suggestion in former_appliers(scan) {
        if suggestions.iter().all(|known| known.step != suggestion.step) {
            suggestions.push(suggestion);
        }
    }
    suggestions.extend(autoscaler_handover(scan));
    suggestions
}

fn former_appliers(scan: &ObjectScan) -> Vec<Suggestion> {
    let appliers = scan.object.entries_where(Owner::deploys);
    if appliers.len() < 2 {
        return Vec::new();
    }
    let Some(deployer) = scan.related_objects.deployer() else { return Vec::new() };

    let mut suggestions = Vec::new();
    for owner in appliers.iter().map(|entry| &entry.owner).filter(|owner| owner.manager != deployer.manager()) {
        let reason = SuggestionReason::FormerApplier { owner: owner.clone(), new_owner: deployer.manager().into() };
        suggestions.extend(NextStep::hand_over(owner, Some(deployer), &[]).map(|step| Suggestion { reason, step }));
    }
    suggestions
}

/// The step that must come before `replicas` is dropped from the manifest, if an autoscaler targets the object.
fn autoscaler_handover(scan: &ObjectScan) -> Option<Suggestion> {
    let (live, path) = (scan.object, Path::of(&REPLICAS));
    path.find(&live.body)?;
    let deployer = scan.related_objects.deployer()?;

    let ty = Type::built_in(&live.id.api_version, &live.id.kind);
    let step = match ReplicaHandover::of(live, ty, &path, &Predictor::new(live, ty).last_request(deployer), deployer)? {
        ReplicaHandover::ParkFirst { step, .. } => step,
        ReplicaHandover::EditLastAppliedFirst => NextStep::EditLastApplied,
        ReplicaHandover::Safe | ReplicaHandover::Resets => return None,
    };
    let autoscaler = scan.related_objects.autoscaler()?;
    Some(Suggestion {
        reason: SuggestionReason::AutoscalerHandover { autoscaler, manager: deployer.manager().into() },
        step,
    })
}
