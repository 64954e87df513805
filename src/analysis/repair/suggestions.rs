//! The repairs that suit an object.

use std::sync::Arc;

use crate::analysis::autoscaler::{Handover, REPLICAS};
use crate::analysis::findings::{Finding, Inspection, Narrowing};
use crate::analysis::next_step::NextStep;
use crate::analysis::outlook::Outlook;
use crate::model::entry::Owner;
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::tools::Catalogued;

pub struct Suggestion {
    pub motive: Motive,
    pub step: NextStep,
}

pub enum Motive {
    Finding(Finding),
    FormerApplier { owner: Arc<Owner>, heir: String },
    AutoscalerHandover { autoscaler: String, manager: String },
}

/// The findings that `fix` can repair, and hand-overs that are no fault but are often wanted.
pub fn suggest(inspection: &Inspection) -> Vec<Suggestion> {
    let repairable = inspection.findings(&Narrowing::default()).into_iter().filter(|finding| finding.next.is_repair());
    let mut suggestions: Vec<_> =
        repairable.map(|finding| Suggestion { step: finding.next.clone(), motive: Motive::Finding(finding) }).collect();

    for suggestion in former_appliers(inspection) {
        if suggestions.iter().all(|known| known.step != suggestion.step) {
            suggestions.push(suggestion);
        }
    }
    suggestions.extend(autoscaler_handover(inspection));
    suggestions
}

fn former_appliers(inspection: &Inspection) -> Vec<Suggestion> {
    let appliers = inspection.object.entries_where(Owner::deploys);
    let Some(deployer) = (appliers.len() > 1).then(|| inspection.surroundings.deployer()).flatten() else {
        return Vec::new();
    };

    let mut suggestions = Vec::new();
    for owner in appliers.iter().map(|entry| &entry.owner).filter(|owner| owner.manager != deployer.manager()) {
        let motive = Motive::FormerApplier { owner: owner.clone(), heir: deployer.manager().into() };
        suggestions.extend(NextStep::hand_over(owner, Some(deployer), &[]).map(|step| Suggestion { motive, step }));
    }
    suggestions
}

fn autoscaler_handover(inspection: &Inspection) -> Option<Suggestion> {
    let (live, path) = (inspection.object, Path::of(&REPLICAS));
    path.find(&live.body)?;
    let deployer = inspection.surroundings.deployer()?;

    let ty = Type::built_in(&live.id.api_version, &live.id.kind);
    let step = match Handover::of(live, ty, &path, &Outlook::new(live, ty).last_request(deployer), deployer)? {
        Handover::ParkFirst { step, .. } => step,
        Handover::EditLastAppliedFirst => NextStep::EditLastApplied,
        Handover::Safe | Handover::Resets => return None,
    };
    let autoscaler = inspection.surroundings.autoscaler()?;
    Some(Suggestion { motive: Motive::AutoscalerHandover { autoscaler, manager: deployer.manager().into() }, step })
}
