//! The answer for each field.

use serde_json::Value;

use super::analysis::{ConflictException, FieldAnswer, FieldFact, IfDropped};
use super::origin::Origin;
use super::origin::report::OriginReport;
use super::previous::FieldHistoryReport;
use crate::commands::drift::{BaselineSource, Cause, Drift, DriftChange};
use crate::commands::show::FieldFlags;
use crate::config::accept::Acceptance;
use crate::deployers::predict::Dropped;
use crate::model::Named;
use crate::model::change::Change;
use crate::model::entry::labels;
use crate::model::ownership::Ownership;
use crate::model::ownership::select::NoMatch;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::output::manager::Manager;
use crate::output::report::Report;
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::report::note::Note;

pub struct AnswerReport {
    pub path: Path,
    /// The path as people are shown it.
    pub name: String,
    /// `None` for a container too.
    pub value: Option<Redacted<Value>>,
    pub flags: FieldFlags,
    pub owners: Vec<Manager>,
    pub declared: Option<Redacted<Value>>,
    /// Where it is declared, or why it is not. `None` with no baseline.
    pub declaration: Option<String>,
    pub drift: Option<String>,
    /// From declared to live.
    pub drift_change: Option<Redacted<Change>>,
    pub accepted: Option<Acceptance>,
    pub origin: OriginReport,
    pub advice: Vec<String>,
    pub history: FieldHistoryReport,
}

impl ReportBuilder<'_> {
    pub fn why(
        &self,
        tree: &Ownership,
        drift: &Drift,
        answers: &[(FieldAnswer, Origin)],
        notes: &[Note],
    ) -> Report<Vec<AnswerReport>> {
        let answers = answers.iter().map(|(answer, origin)| self.answer(answer, origin, tree, drift.baseline.as_ref()));
        self.report(notes, answers.collect())
    }

    pub fn no_match(&self, typed: &str, no_match: &NoMatch) -> Problem {
        let id = self.id;
        let NoMatch::Absent { nearest } = no_match else {
            return Problem::new(format!("{id}: {typed} has no owner: the server never tracks it"));
        };

        let problem = Problem::new(format!("{id} has no field {typed}: it is absent, and nobody owns it"));
        let nearest: Vec<_> = nearest.iter().map(|path| self.path_text(path)).collect();
        if nearest.is_empty() { problem } else { problem.hint(format!("the nearest paths are {}", nearest.join("  "))) }
    }

    fn answer(
        &self,
        answer: &FieldAnswer,
        origin: &Origin,
        tree: &Ownership,
        baseline: Option<&BaselineSource>,
    ) -> AnswerReport {
        let path = &answer.path;
        let value = answer.node.filter(|node| !node.is_container()).and_then(|node| node.value.as_deref());

        AnswerReport {
            path: self.redactor.path(path),
            name: self.name_of_value(path),
            value: self.value(path, value),
            flags: answer
                .node
                .map_or(FieldFlags { absent: true, ..FieldFlags::default() }, |node| FieldFlags::of(node, tree)),
            owners: Manager::all(&tree.owners_at(path)),
            declared: self.value(path, answer.declared.as_ref()),
            declaration: baseline.map(|baseline| declaration(baseline, answer.declared.is_some())),
            drift: answer.change.map(drift_line),
            drift_change: answer.change.map(|one| self.change(&one.change)),
            accepted: answer.change.and_then(|change| change.accepted.clone()),
            origin: self.origin(origin, self.redactor.hides_credential(path, value)),
            advice: answer.facts.iter().map(|fact| self.fact(fact)).collect(),
            history: FieldHistoryReport::default(),
        }
    }

    fn fact(&self, fact: &FieldFact) -> String {
        match fact {
            FieldFact::DeclaredButAbsent => "It is declared but absent. Nothing records who removed a field.".into(),
            FieldFact::Duplicated => "Several items have this key, and they are owned together.".into(),
            FieldFact::Atomic => {
                "This is one atomic value: every path inside it has these owners, and an apply replaces it whole."
                    .into()
            }
            FieldFact::ContainerOnly => "Only the map, list or item itself is owned, and not what is in it.".into(),
            FieldFact::Uncertain => {
                "This is uncertain: it cannot be settled without a schema or another API version.".into()
            }
            FieldFact::NotStored(Some(path)) => {
                format!("It is owned but absent, because the server stores it as {}.", self.path_text(path))
            }
            FieldFact::NotStored(None) => {
                "It is owned but absent: it was applied, but the server does not store that value.".into()
            }
            FieldFact::AppliedAsStringData(appliers) => {
                format!("{} applies it as stringData, which overwrites it with no conflict.", labels(appliers))
            }
            FieldFact::Unowned { can_be_scaled: true } => "Nobody owns it: it is a default, or was scaled. Scaling to \
                0 leaves no owner, and nor does any scaling after that."
                .into(),
            FieldFact::Unowned { can_be_scaled: false } => {
                "Nobody owns it: it is a default, or was added by admission, allocated by the server or released."
                    .into()
            }
            FieldFact::Autoscaled { autoscaler, path, handover } => {
                self.scaling(Some(autoscaler), path, handover.as_ref())
            }
            FieldFact::AutoscalerOff(name) => {
                format!("HPA {name} did not set it: it never scales to 0, and is off until someone scales up again.")
            }
            FieldFact::Immutable => {
                "It cannot be changed by any write, forced or not. Only a new object can have another value.".into()
            }
            FieldFact::Status => "It is status, which an apply of the object normally does not touch.".into(),

            FieldFact::Untracked => "A server-side apply of another value conflicts with before-first-apply.".into(),
            FieldFact::FreeToTake => "Applying another value takes it, with no conflict. Leaving it out keeps it, \
                unless its parent is dropped."
                .into(),
            FieldFact::Contested { owners, exception } => format!(
                "A server-side apply of another value conflicts with {}{}. Forcing it, or a client-side apply, takes \
                 the field.",
                labels(owners),
                exception.as_ref().map(conflict_exception).unwrap_or_default()
            ),
            FieldFact::IfDropped(fate) => if_dropped(fate),
            FieldFact::HandOver { heir, step } => {
                format!("To give it to {heir}, whose next apply then sets or deletes it: `{}`", self.command(step))
            }
        }
    }
}

fn declaration(baseline: &BaselineSource, is_declared: bool) -> String {
    let title = baseline.title();
    if is_declared {
        format!("in {title}")
    } else if let BaselineSource::Appliers(appliers) = baseline {
        format!("unknown: only {} has the manifest", labels(appliers))
    } else {
        format!("not in {title}")
    }
}

fn drift_line(change: &DriftChange) -> String {
    let cause = if change.cause == Some(Cause::ProbablyAdmission) { ", probably by admission" } else { "" };
    format!("{}{cause}; {}", change.kind().name(), change.describe_next_apply())
}

fn conflict_exception(exception: &ConflictException) -> String {
    match exception {
        ConflictException::Itself(owner) => format!(", unless {} itself applies it", owner.label()),
        ConflictException::KubectlWhileLastApplied => {
            ", except as kubectl while the value is the last-applied one".into()
        }
    }
}

fn if_dropped(fate: &IfDropped) -> String {
    match fate {
        IfDropped::By { manager, fate, alias } => {
            let fate = match (fate, alias) {
                (Dropped::Removed, _) => "it is removed".into(),
                (Dropped::Reset, _) => "it is reset to its default".into(),
                (Dropped::Refused, _) => "the apply is refused".into(),
                (Dropped::Stays, None) => "it keeps this value".into(),
                (Dropped::Stays, Some(alias)) => format!("it stays, as the server copies it back from {alias}"),
            };
            format!("If it is dropped from the manifest that {manager} applies, {fate}.")
        }
        IfDropped::TakenOver { holder, heir } => {
            format!("{heir} takes over what {} holds, so it stays only if the manifest has it.", holder.label())
        }
        IfDropped::HolderKeeps(owner) => {
            format!("Dropping it from a server-side apply leaves it in place, as {} still holds it.", owner.label())
        }
        IfDropped::OthersKeep => {
            "If one owner drops it from its manifest it stays, as the others still hold it.".into()
        }
    }
}
