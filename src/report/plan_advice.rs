//! A plan's advice, in words.

use serde_json::Value;

use super::{Shown, Wording};
use crate::analysis::autoscaler::Handover;
use crate::analysis::next_step::NextStep;
use crate::analysis::plan::{ForceCost, PlanAdvice};
use crate::model::entry::labels;
use crate::model::path::Path;
use crate::tools::deployer::Deployer;

impl Wording<'_> {
    pub(super) fn plan_advice(&self, advice: &PlanAdvice, deployer: &dyn Deployer) -> String {
        match advice {
            PlanAdvice::RewriteDeadVersion => format!(
                "An entry names an API version that no longer exists. `{}` shows how to rewrite it.",
                self.command(&NextStep::ListRepairs)
            ),
            PlanAdvice::StripServerFields => "Remove managedFields, resourceVersion and uid from the manifest.".into(),
            PlanAdvice::TakeCulprits { owner, paths, step } => format!(
                "{} stays because {} holds it, and force will not remove it. Take it over first, and this apply \
                 deletes it: `{}`",
                self.some_paths(paths, 3),
                owner.label(),
                self.command(step)
            ),
            PlanAdvice::RemoveCulprits(paths) => self.removal(paths),
            PlanAdvice::UnownedCulprits(paths) if !deployer.always_applies() => format!(
                "{} stays because nobody owns it: it is probably a default. Make this change once by hand, with a \
                 `kubectl patch` that also removes it.",
                self.some_paths(paths, 3)
            ),
            PlanAdvice::UnownedCulprits(paths) => format!(
                "{} stays because nobody owns it: it is probably a default. Apply it once with its live value, then \
                 drop it, or remove it with `kubectl patch`.",
                self.some_paths(paths, 3)
            ),
            PlanAdvice::TakeoverDeletes { owners, paths } => format!(
                "{} will take over all that {} owns, and then delete what this manifest lacks: {}. Neither \
                 `kubectl diff` nor --dry-run=server shows this. To keep a field, add it to the manifest.",
                deployer.tool().title,
                labels(owners),
                self.some_paths(paths, 4)
            ),
            PlanAdvice::Autoscaled { autoscaler, path, handover } => {
                self.scaling(autoscaler.as_deref(), path, handover.as_ref())
            }
            PlanAdvice::TakeRespelled { owner, path, step } => format!(
                "{} conflicts only in what the server has added to it. Take it over from {}, which changes no value: `{}`",
                self.path_text(path),
                owner.label(),
                self.command(step)
            ),
            PlanAdvice::Respell { path, stored } => self.respelling(path, stored.as_ref()),
            PlanAdvice::MergeOwnEntries { owner, step } => format!(
                "{} conflicts with itself: its Update and Apply entries are two owners. Merge them: `{}`",
                owner.label(),
                self.command(step)
            ),
            PlanAdvice::Conflict { owner, paths, may_omit, cost } => format!(
                "{} holds {}: to keep the live value, {}. {} {}.",
                owner.label(),
                self.some_paths(paths, 2),
                how_to_keep(*may_omit),
                deployer.tool().force_flag.unwrap_or("Forcing"),
                force_cost(cost)
            ),
            PlanAdvice::StringDataOverwrites(paths) => format!(
                "stringData.KEY stands for data.KEY, but the server looks for conflicts by name, so this apply \
                 overwrites {} with no conflict. Apply data in place of stringData to be warned.",
                self.some_paths(paths, 3)
            ),
            PlanAdvice::TakeLeftovers { owner, paths, step } => format!(
                "{} still holds {}, and force will not remove it. To have the next apply delete it: `{}`",
                owner.label(),
                self.some_paths(paths, 3),
                self.command(step)
            ),
            PlanAdvice::Origin(origin) => format!("The manifest is in {origin}."),
        }
    }

    pub(super) fn scaling(&self, autoscaler: Option<&str>, path: &Path, handover: Option<&Handover>) -> String {
        let scaler = autoscaler.map_or("An autoscaler".into(), |name| format!("HPA {name}"));
        let opening = format!("{scaler} sets {}, so the manifest should omit it", self.path_text(path));
        let reset = "omitting it resets it to its default (1 for built-in kinds)";

        match handover {
            None => format!("{opening}. That may reset it once, so plan it first."),
            Some(Handover::Safe) => format!("{opening}. That is safe now: the value stays."),
            Some(Handover::ParkFirst { holder, step }) => format!(
                "{opening}, but that is not safe yet: while {} is its only owner, {reset}. Park it first: `{}`",
                holder.label(),
                self.command(step)
            ),
            Some(Handover::EditLastAppliedFirst) => format!(
                "{opening}, but that is not safe yet: while last-applied has it, {reset}. Remove it from there first: `{}`",
                self.command(&NextStep::EditLastApplied)
            ),
            Some(Handover::Resets) => {
                format!("{opening}, but with this deployer {reset}, and no command prevents that. Pick a quiet time.")
            }
        }
    }

    /// A null in a manifest removes a field, but not a list item.
    fn removal(&self, paths: &[Path]) -> String {
        let are_fields = paths.iter().all(|path| path.last().is_some_and(|last| !last.is_item()));
        let remedy = if are_fields { "Set it to null in the manifest, or undo" } else { "Undo" };
        format!(
            "{} stays, because a patch removes only what the last manifest had. {remedy} it with `kubectl edit`.",
            self.some_paths(paths, 3)
        )
    }

    fn respelling(&self, path: &Path, stored: Option<&Value>) -> String {
        let field = self.path_text(path);
        match self.value(path, stored) {
            Some(Shown::Value(shown)) if Some(&shown) != stored => {
                format!(
                    "{field} conflicts only in its spelling. Write it as it is stored, which --show-secrets prints."
                )
            }
            Some(Shown::Value(stored)) => {
                format!("{field} conflicts only in its spelling. Write {stored}, as it is stored, to share it.")
            }
            Some(Shown::Hidden) => format!("{field} conflicts only in its spelling. Write it without line breaks."),
            None => format!("{field} conflicts although its value is the same as none. Leave it out."),
        }
    }
}

fn how_to_keep(may_omit: bool) -> &'static str {
    if may_omit {
        "omit it or match it"
    } else {
        "match it. Do not omit it: kubectl takes this owner over, and would delete it"
    }
}

fn force_cost(cost: &ForceCost) -> &'static str {
    match cost {
        ForceCost::RevertsHandEdit => "reverts that hand edit",
        ForceCost::FightsController => "takes over from a controller, which will probably write again",
        ForceCost::FightsDeployer => "takes over, and its next apply will conflict or take it back",
        ForceCost::Replaces => "replaces what it wrote",
    }
}
