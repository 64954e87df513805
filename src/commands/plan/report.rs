//! Turns the plan for one object into a report: redacted rows, and the outcome and advice in words. The report's fields
//! are also the keys of `plan` in JSON.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::advice::Advice;
use super::analysis::{Outcome, Plan};
use super::changes::{ChangeMechanism, PlannedChange, PlannedFields};
use super::generated::Replaced;
use super::refusal;
use super::restarts::RestartCause;
use super::section::Section;
use crate::deployers::{Deployer, Method};
use crate::model::change::Change;
use crate::model::problem::counted;
use crate::output::json;
use crate::output::manager::Manager;
use crate::output::note::NoteCode;
use crate::output::report::{DeployerReport, Report, Visibility};
use crate::redact::Redacted;
use crate::report::ReportBuilder;

#[derive(Serialize)]
pub struct PlanReport {
    #[serde(rename = "source", serialize_with = "serialize_source")]
    pub is_estimate: bool,
    pub outcome: Outcome,
    /// The tool that the plan is for, as `--client` names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<&'static str>,
    /// Empty unless the object is a hook.
    #[serde(rename = "hook", skip_serializing_if = "Vec::is_empty")]
    pub hook_events: Vec<String>,
    /// Why the write is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    #[serde(rename = "restartCause", skip_serializing_if = "Option::is_none")]
    pub restart_cause: Option<RestartCause>,
    pub conflicts: Vec<FieldRow>,
    /// One row for each leaf.
    pub changes: Vec<FieldRow>,
    /// First the fields that make the result invalid, and then the others that stay.
    pub stays: Vec<FieldRow>,
    pub advice: Vec<AdviceLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<ReplacedReport>,

    /// The outcome in a few words.
    #[serde(skip)]
    pub headline: String,
    #[serde(skip)]
    pub changes_title: &'static str,
    /// `changes` for people: losses come first, a whole list item is one row, and conflicts are not repeated.
    #[serde(skip)]
    pub condensed_changes: Vec<FieldRow>,
    #[serde(skip)]
    pub has_losses: bool,
    #[serde(skip)]
    pub is_destructive: bool,
    #[serde(skip)]
    pub deletes_first: bool,
    #[serde(skip)]
    pub is_half_applied: bool,
    /// `reason` is why the tool refuses the whole release.
    #[serde(skip)]
    pub is_refusal: bool,
    #[serde(skip)]
    pub is_suspended: bool,
    #[serde(skip)]
    pub needs_no_mention: bool,
    /// The deployer that the plan is for, in words.
    #[serde(skip)]
    pub planned_for: Option<String>,
    #[serde(skip)]
    pub is_server_side: bool,
}

/// The generated object that a new one replaces, and how their data differs.
#[derive(Serialize)]
pub struct ReplacedReport {
    pub name: String,
    pub changes: Vec<FieldRow>,
}

impl ReplacedReport {
    pub fn sentence(&self) -> String {
        match self.changes[..] {
            [] => format!("It replaces {}, which has the same data now.", self.name),
            _ => format!("It replaces {}, with these changes:", self.name),
        }
    }
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct AdviceLine {
    pub text: String,
    #[serde(skip)]
    pub section: Option<Section>,
}

/// A [`PlannedChange`] that is safe to print.
pub struct FieldRow {
    pub change: Redacted<Change>,
    pub effect: ChangeMechanism,
    pub owners: Vec<Manager>,
    pub has_other_owner: bool,
    pub undoes_hand_edit: bool,
}

impl ReportBuilder<'_> {
    pub fn plan(&self, plan: &Plan, deployer: Option<&dyn Deployer>) -> Report<PlanReport> {
        let PlannedFields { conflicts, changes, stays, invalidating } = &plan.fields;
        let invalidating_paths: BTreeSet<_> = invalidating.iter().map(PlannedChange::path).collect();
        let other_stays = stays.iter().filter(|stay| !invalidating_paths.contains(stay.path()));

        let condensed_changes = self.condensed_rows(changes);
        let losses = condensed_changes.iter().filter(|row| row.is_loss()).count();
        let hook_events = plan.hook.iter().flat_map(|hook| &hook.events);
        let advice_line =
            |advice: &Advice| Some(AdviceLine { text: self.plan_advice(advice, deployer?), section: advice.section() });

        let body = PlanReport {
            is_estimate: plan.is_estimate,
            outcome: plan.outcome,
            client: deployer.map(|deployer| deployer.tool().client),
            hook_events: hook_events.map(|event| self.redactor.hide_quoted_credentials(event)).collect(),
            reason: plan
                .rejection
                .as_ref()
                .map(|rejection| self.rejection(rejection))
                .or(plan.refusal.as_ref().map(refusal::reason)),
            restarts: plan.restart_cause.is_some(),
            restart_cause: plan.restart_cause,
            conflicts: conflicts.iter().map(|conflict| self.field_row(conflict)).collect(),
            changes: changes.iter().map(|change| self.field_row(change)).collect(),
            stays: invalidating.iter().chain(other_stays).map(|stay| self.field_row(stay)).collect(),
            advice: plan.advice.iter().filter_map(advice_line).collect(),
            replaces: plan.replaced.as_ref().map(|replaced| self.replaced(replaced)),
            headline: headline(plan, losses, deployer),
            changes_title: changes_title(plan),
            condensed_changes,
            has_losses: changes.iter().any(PlannedChange::is_loss),
            is_destructive: plan.is_destructive,
            deletes_first: plan.deletes_first,
            is_half_applied: plan.is_half_applied,
            is_refusal: plan.refusal.is_some(),
            is_suspended: plan.is_suspended,
            needs_no_mention: plan.needs_no_mention,
            planned_for: deployer.map(DeployerReport::in_words),
            is_server_side: deployer.is_some_and(|deployer| deployer.method() == Method::ServerSide),
        };
        let is_uneventful = body.changes_nothing() && body.stays.is_empty() && body.advice.is_empty();

        let report = self.report(&plan.notes, body);
        let has_no_news = is_uneventful && report.notes.iter().all(|note| note.code == NoteCode::Estimate);
        let is_quiet = has_no_news || plan.needs_no_mention;
        Report { visibility: if is_quiet { Visibility::IfAlone } else { Visibility::Always }, ..report }
    }

    fn replaced(&self, Replaced { object, changes }: &Replaced) -> ReplacedReport {
        let row = |change: &Change| {
            self.field_row(&PlannedChange::new(change.clone(), ChangeMechanism::Ordinary, Vec::new()))
        };
        ReplacedReport { name: object.id.name.clone(), changes: changes.iter().map(row).collect() }
    }

    fn field_row(&self, planned: &PlannedChange) -> FieldRow {
        let Change { path, kind, before, after } = &planned.change;
        let after = after.as_ref().filter(|_| planned.effect != ChangeMechanism::Allocated);
        FieldRow::new(self.change_at(path, *kind, before.as_ref(), after), planned)
    }

    fn condensed_rows(&self, changes: &[PlannedChange]) -> Vec<FieldRow> {
        let in_one_item = |a: &PlannedChange, b: &PlannedChange| {
            a.item.as_ref().zip(b.item.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
        };
        let mut groups: Vec<_> = changes.chunk_by(in_one_item).collect();
        groups.sort_by_key(|group| !group[0].is_loss());

        let mut rows = Vec::new();
        for group in groups {
            match self.item_row(group) {
                Some(row) => rows.push(row),
                None => rows.extend(group.iter().map(|change| self.field_row(change))),
            }
        }
        rows.retain(|row| row.effect != ChangeMechanism::Forced || row.is_loss());
        rows
    }

    /// One row for the leaves of a whole list item. `None` if they have different owners, or one is allocated.
    fn item_row(&self, leaves: &[PlannedChange]) -> Option<FieldRow> {
        if leaves.iter().any(|leaf| leaf.effect == ChangeMechanism::Allocated) {
            return None;
        }
        let mut owned = leaves.iter().filter(|leaf| !leaf.owners.is_empty());
        let first = owned.next().or(leaves.first())?;
        let item = first.item.as_ref()?;
        if owned.any(|leaf| leaf.owners != first.owners) {
            return None;
        }

        let Change { kind, before, after, .. } = &first.change;
        let [before, after] = [before, after].map(|side| side.as_ref().map(|_| &item.value));
        let row = FieldRow::new(self.change_at(&item.path, *kind, before, after), first);
        Some(FieldRow { undoes_hand_edit: leaves.iter().any(|leaf| leaf.undoes_hand_edit), ..row })
    }
}

impl PlanReport {
    pub fn is_hook(&self) -> bool {
        !self.hook_events.is_empty()
    }

    pub fn changes_nothing(&self) -> bool {
        self.outcome == Outcome::Applies && self.changes.is_empty() && !self.deletes_first
    }
}

impl FieldRow {
    fn new(change: Redacted<Change>, planned: &PlannedChange) -> Self {
        let owners = Manager::all(&planned.owners);
        let PlannedChange { effect, has_other_owner, undoes_hand_edit, .. } = *planned;
        Self { change, effect, owners, has_other_owner, undoes_hand_edit }
    }

    fn is_loss(&self) -> bool {
        self.effect.is_loss(self.change.kind)
    }
}

/// The effect is written as a key that is `true`. Only a change that happens has the key `change`.
impl Serialize for FieldRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let happens = !matches!(
            self.effect,
            ChangeMechanism::Conflict { .. } | ChangeMechanism::Stays | ChangeMechanism::Invalidates
        );
        let effect_key = match self.effect {
            ChangeMechanism::Conflict { is_equivalent } => is_equivalent.then_some("equivalent"),
            ChangeMechanism::Reset => Some("reset"),
            ChangeMechanism::Overwrite => Some("overwrite"),
            ChangeMechanism::Invalidates => Some("invalidates"),
            ChangeMechanism::Allocated => Some("allocated"),
            ChangeMechanism::Ordinary
            | ChangeMechanism::Forced
            | ChangeMechanism::Reordered { .. }
            | ChangeMechanism::Stays => None,
        };

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("path", &self.change.path)?;
        if happens {
            map.serialize_entry("change", &self.change.kind)?;
        }
        for (key, value) in json::both_values(&self.change, ["live", "wanted"]) {
            map.serialize_entry(key, value)?;
        }
        map.serialize_entry("owners", &self.owners)?;
        if let Some(key) = effect_key {
            map.serialize_entry(key, &true)?;
        }
        map.end()
    }
}

fn serialize_source<S: Serializer>(is_estimate: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(if *is_estimate { "estimate" } else { "server" })
}

fn headline(plan: &Plan, losses: usize, deployer: Option<&dyn Deployer>) -> String {
    match plan.outcome {
        Outcome::Creates | Outcome::Applies if plan.hook.is_some() => "runs".into(),
        Outcome::Skips if plan.hook.is_some() => "is not run".into(),
        Outcome::Skips if plan.is_suspended => "waits until its deployer is resumed".into(),
        Outcome::Creates => match deployer.map(|deployer| deployer.tool()).filter(|tool| tool.has_releases) {
            Some(tool) => format!("will be created by {}", tool.title),
            None => "will be created".into(),
        },
        Outcome::Deletes => "will be DELETED".into(),
        Outcome::Applies if plan.deletes_first => "will be DELETED and created again".into(),
        Outcome::Invalid if plan.deletes_first => "will be DELETED, and cannot be created again".into(),
        Outcome::Skips => "is left as it is".into(),
        Outcome::Invalid if plan.is_half_applied => "invalid: it applies only in part, and only once".into(),
        Outcome::Invalid => "invalid".into(),
        Outcome::Conflicts if plan.fields.conflicts.is_empty() => "conflicts".into(),
        Outcome::Conflicts => counted(plan.fields.conflicts.len(), "conflict"),
        Outcome::Applies if losses > 0 => format!("applies, and removes or resets {}", counted(losses, "field")),
        Outcome::Applies if plan.fields.changes.is_empty() => "applies, with no change".into(),
        Outcome::Applies => "applies".into(),
    }
}

fn changes_title(plan: &Plan) -> &'static str {
    match plan.outcome {
        Outcome::Conflicts => "Other changes, if forced",
        Outcome::Invalid if plan.is_half_applied => "Changes that the first apply makes",
        Outcome::Invalid => "Changes that it attempts",
        Outcome::Skips if plan.is_suspended => "Changes, once it is resumed",
        Outcome::Applies | Outcome::Creates | Outcome::Deletes | Outcome::Skips => "Changes",
    }
}

#[test]
fn each_effect_has_its_keys_in_json() {
    use crate::model::object::Object;
    use crate::model::path::Path;
    use crate::redact::Secrets;
    use crate::report::ClusterFlags;

    let service = serde_json::json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}});
    let (service, cluster_flags) = (Object::new(service, None).unwrap(), ClusterFlags::default());
    let builder = ReportBuilder::new(&service, Vec::new(), Secrets::Hidden, &cluster_flags);

    let table = [
        (ChangeMechanism::Ordinary, Some(2), r#""change":"changed","live":1,"wanted":2,"owners":[]"#),
        (ChangeMechanism::Reset, Some(2), r#""change":"changed","live":1,"wanted":2,"owners":[],"reset":true"#),
        (ChangeMechanism::Overwrite, Some(2), r#""change":"changed","live":1,"wanted":2,"owners":[],"overwrite":true"#),
        (ChangeMechanism::Allocated, Some(2), r#""change":"changed","live":1,"owners":[],"allocated":true"#),
        (ChangeMechanism::Conflict { is_equivalent: false }, Some(2), r#""live":1,"wanted":2,"owners":[]"#),
        (
            ChangeMechanism::Conflict { is_equivalent: true },
            Some(2),
            r#""live":1,"wanted":2,"owners":[],"equivalent":true"#,
        ),
        (ChangeMechanism::Stays, None, r#""live":1,"owners":[]"#),
        (ChangeMechanism::Invalidates, None, r#""live":1,"owners":[],"invalidates":true"#),
    ];
    for (effect, wanted, keys) in table {
        let change = Change::between(Path::of(&["spec", "a"]), Some(1.into()), wanted.map(Into::into));
        let row = builder.field_row(&PlannedChange::new(change, effect, Vec::new()));
        assert_eq!(json::line(&row), format!(r#"{{"path":".spec.a",{keys}}}"#));
    }
}
