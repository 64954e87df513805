//! The repairs that suit an object.

use crate::analysis::commands::FIX;
use crate::analysis::findings::{Inspection, Narrowing};
use crate::model::entry::Operation;
use crate::model::manager::CLIENT_SIDE_APPLY;
use crate::model::path::Path;

/// A `fix` command that suits an object.
pub struct Suggestion {
    pub code: &'static str,
    pub message: String,
    pub command: String,
}

/// The findings that `fix` can repair, and hand-overs that are no fault but are often wanted.
pub fn suggest(inspection: &Inspection, autoscaler: &dyn Fn() -> Option<String>) -> Vec<Suggestion> {
    let id = &inspection.object.id;
    let fixable =
        inspection.findings(&Narrowing::default()).into_iter().filter(|finding| finding.next.starts_with(FIX));
    let mut repairs: Vec<_> = fixable
        .map(|found| Suggestion { code: found.code.name(), message: found.message, command: found.next })
        .collect();
    if let Some(applier) = inspection.applier() {
        for entry in inspection.entries(|owner| owner.deploys() && owner.manager != applier.manager) {
            let command = inspection.commands.transfer(id, &entry.owner, &applier.manager, &[]);
            let message = format!(
                "If {} no longer applies this object, hand its fields to {}.",
                entry.owner.label(),
                applier.label()
            );
            if repairs.iter().all(|repair| repair.command != command) {
                repairs.push(Suggestion { code: "former-applier", message, command });
            }
        }
    }
    let replicas = Path::of(&["spec", "replicas"]);
    if let [owner] = &inspection.object.owners_of(&replicas)[..]
        && owner.deploys()
        && (owner.operation == Operation::Apply || owner.manager == CLIENT_SIDE_APPLY)
        && let Some(name) = autoscaler()
    {
        let message = format!(
            "HPA {name} targets it, but if {} drops replicas from its manifest now, they are reset.",
            owner.label()
        );
        let command = match owner.operation {
            Operation::Apply => inspection.commands.park(id, &owner.manager, &replicas),
            // A client-side apply prunes by the annotation, so replicas must be taken out of that.
            Operation::Update => inspection.commands.about("kubectl apply edit-last-applied", id, &[]),
        };
        repairs.push(Suggestion { code: "autoscaler-handover", message, command });
    }
    repairs
}
