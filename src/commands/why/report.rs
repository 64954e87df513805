//! The report of `why`: for each field its value, owners, drift, last change and origin, and the facts as sentences.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::analysis::{ConflictException, Fact, FieldAnswer, IfDropped};
use super::last_change::{HistoryReport, UserReport};
use super::next_steps::NextSteps;
use super::origin::{self, Origin, OriginReport};
use crate::commands::drift::{BaselineSource, Cause, Comparison, DriftChange};
use crate::commands::history::LastChangeReport;
use crate::commands::show::FieldProperties;
use crate::config::accept::Acceptance;
use crate::deployers::predict::DropOutcome;
use crate::model::Named;
use crate::model::change::Change;
use crate::model::entry::labels;
use crate::model::path::Path;
use crate::output::json;
use crate::output::manager::Manager;
use crate::redact::Redacted;
use crate::report::ReportBuilder;

#[derive(Serialize)]
pub struct WhyReport {
    pub fields: Vec<FieldReport>,
}

/// All that `why` says about one field.
#[derive(Serialize)]
pub struct FieldReport {
    pub path: Path,
    /// The path as people are shown it.
    #[serde(skip)]
    pub name: String,
    /// The variable that was asked about, if it comes through the `envFrom` at `path`. The origin is then the variable's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    pub owners: Vec<Manager>,
    #[serde(flatten)]
    pub values: FieldValues,
    #[serde(flatten)]
    pub flags: FieldProperties,
    /// Where it is declared, or why it is not. `None` with no baseline.
    #[serde(skip)]
    pub declaration: Option<String>,
    #[serde(skip)]
    pub drift: Option<String>,
    /// From declared to live.
    #[serde(skip)]
    pub drift_change: Option<Redacted<Change>>,
    #[serde(flatten)]
    pub accepted: Option<Acceptance>,
    #[serde(rename = "previous", skip_serializing_if = "Option::is_none")]
    pub last_change: Option<LastChangeReport>,
    #[serde(flatten)]
    pub origin: OriginReport,
    /// A sentence for each fact, and a last one that says where to change the value.
    pub advice: Vec<String>,
    #[serde(flatten)]
    pub next_steps: NextSteps,
    #[serde(flatten)]
    pub user: UserReport,
}

/// A field's live and declared values.
pub struct FieldValues {
    /// `None` if the field is absent, or is a container.
    pub live: Option<Redacted<Value>>,
    pub declared: Option<Redacted<Value>>,
}

impl Serialize for FieldValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json::values(&[("value", self.live.as_ref()), ("declared", self.declared.as_ref())]).serialize(serializer)
    }
}

impl FieldReport {
    pub fn new(
        builder: &ReportBuilder,
        Comparison { tree, drift, .. }: &Comparison,
        answer: &FieldAnswer,
        origin: &Origin,
        history: HistoryReport,
    ) -> Self {
        let path = &answer.path;
        let value = answer.node.filter(|node| !node.is_container()).and_then(|node| node.value.as_deref());
        let flags = match answer.node {
            Some(node) => FieldProperties::of(node, tree),
            None => FieldProperties { absent: true, ..FieldProperties::default() },
        };

        let is_credential = builder.redactor.hides_credential(path, value);
        let mut advice: Vec<_> = answer.facts.iter().map(|fact| sentence(fact, builder)).collect();
        advice.push(origin::where_to_change(origin, builder.id, is_credential));

        Self {
            path: builder.redactor.path(path),
            name: builder.value_name(path),
            variable: None,
            owners: Manager::all(&tree.owners_at(path)),
            values: FieldValues {
                live: builder.value(path, value),
                declared: builder.value(path, answer.declared.as_ref()),
            },
            flags,
            declaration: drift.baseline.as_ref().map(|baseline| declaration(baseline, answer.declared.is_some())),
            drift: answer.change.map(drift_line),
            drift_change: answer.change.map(|one| builder.change(&one.change)),
            accepted: answer.change.and_then(|change| change.accepted.clone()),
            last_change: history.last_change,
            origin: OriginReport::of(origin, builder, is_credential),
            advice,
            next_steps: NextSteps::default(),
            user: history.user,
        }
    }

    /// `answer` is about the `envFrom` through which the variable comes. What an apply does to that is beside the point.
    pub fn of_variable(
        name: &str,
        builder: &ReportBuilder,
        comparison: &Comparison,
        answer: FieldAnswer,
        origin: &Origin,
        history: HistoryReport,
    ) -> Self {
        let list = Self::new(builder, comparison, &FieldAnswer { facts: Vec::new(), ..answer }, origin, history);
        Self { name: format!("{name}, through {}", list.name), variable: Some(name.into()), ..list }
    }
}

fn sentence(fact: &Fact, builder: &ReportBuilder) -> String {
    match fact {
        Fact::DeclaredButAbsent => "It is declared but absent. Nothing records who removed a field.".into(),
        Fact::Duplicated => "Several items have this key, and they are owned together.".into(),
        Fact::Atomic => {
            "This is one atomic value: every path inside it has these owners, and an apply replaces it whole.".into()
        }
        Fact::ContainerOnly => "Only the map, list or item itself is owned, and not what is in it.".into(),
        Fact::Uncertain => "This is uncertain: it cannot be settled without a schema or another API version.".into(),
        Fact::NotStored(Some(path)) => {
            format!("It is owned but absent, because the server stores it as {}.", builder.path_text(path))
        }
        Fact::NotStored(None) => {
            "It is owned but absent: it was applied, but the server does not store that value.".into()
        }
        Fact::AppliedAsStringData(appliers) => {
            format!("{} applies it as stringData, which overwrites it with no conflict.", labels(appliers))
        }
        Fact::Unowned { can_be_scaled: true } => {
            "Nobody owns it. It is a default, or a scaling left no owner, as happens from a default or through 0. The \
             command history may show by whom."
                .into()
        }
        Fact::Unowned { can_be_scaled: false } => {
            "Nobody owns it: it is a default, or was added by admission, allocated by the server or released.".into()
        }
        Fact::Autoscaled { autoscaler, path, handover } => {
            builder.autoscaler_advice(Some(autoscaler), path, handover.as_ref())
        }
        Fact::AutoscalerOff(name) => {
            format!("HPA {name} did not set it: it never scales to 0, and is off until someone scales up again.")
        }
        Fact::Immutable => {
            "It cannot be changed by any write, forced or not. Only a new object can have another value.".into()
        }
        Fact::Status => "It is status, which an apply of the object normally does not touch.".into(),

        Fact::Untracked => "A server-side apply of another value conflicts with before-first-apply.".into(),
        Fact::NoConflict => "Applying another value takes it, with no conflict. Leaving it out keeps it, \
                unless its parent is dropped."
            .into(),
        Fact::Conflicts { owners, exception } => format!(
            "A server-side apply of another value conflicts with {}{}. Forcing it, or a client-side apply, takes \
                 the field.",
            labels(owners),
            exception.as_ref().map(conflict_exception).unwrap_or_default()
        ),
        Fact::IfDropped(outcome) => if_dropped(outcome),
        Fact::HandOver { deployer_manager, step } => {
            format!(
                "To give it to {deployer_manager}, whose next apply then sets or deletes it: `{}`",
                builder.command(step)
            )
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

fn if_dropped(outcome: &IfDropped) -> String {
    match outcome {
        IfDropped::By { manager, outcome, alias } => {
            let outcome = match (outcome, alias) {
                (DropOutcome::Removed, _) => "it is removed".into(),
                (DropOutcome::Reset, _) => "it is reset to its default".into(),
                (DropOutcome::Refused, _) => "the apply is refused".into(),
                (DropOutcome::Stays, None) => "it keeps this value".into(),
                (DropOutcome::Stays, Some(alias)) => format!("it stays, as the server copies it back from {alias}"),
            };
            format!("If it is dropped from the manifest that {manager} applies, {outcome}.")
        }
        IfDropped::TakenOver { owner, deployer_manager } => {
            format!(
                "{deployer_manager} takes over what {} holds, so it stays only if the manifest has it.",
                owner.label()
            )
        }
        IfDropped::OwnerKeeps(owner) => {
            format!("Dropping it from a server-side apply leaves it in place, as {} still holds it.", owner.label())
        }
        IfDropped::OthersKeep => {
            "If one owner drops it from its manifest it stays, as the others still hold it.".into()
        }
    }
}
