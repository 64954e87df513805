//! The `plan` key.

use serde::Serialize;

use super::changes::Way;
use super::report::{ChangeRow, PlanReport};
use crate::model::Named;
use crate::model::change::Change;
use crate::output::json::{OwnerJson, ValuesJson, both_values, is_false};
use crate::output::manager::Manager;
use crate::redact::Redacted;

#[derive(Serialize)]
pub struct PlanKeys<'a> {
    plan: PlanJson<'a>,
}

#[derive(Serialize)]
struct PlanJson<'a> {
    source: &'static str,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<&'static str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    hook: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    conflicts: Vec<PlanRowJson<'a>>,
    changes: Vec<PlanRowJson<'a>>,
    stays: Vec<PlanRowJson<'a>>,
    advice: &'a [String],
}

#[derive(Default, Serialize)]
struct PlanRowJson<'a> {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<&'static str>,
    #[serde(flatten)]
    values: ValuesJson<'a>,
    owners: Vec<OwnerJson<'a>>,
    #[serde(skip_serializing_if = "is_false")]
    equivalent: bool,
    #[serde(skip_serializing_if = "is_false")]
    reset: bool,
    #[serde(skip_serializing_if = "is_false")]
    overwrite: bool,
    #[serde(skip_serializing_if = "is_false")]
    invalidates: bool,
    #[serde(skip_serializing_if = "is_false")]
    allocated: bool,
}

pub fn keys(plan: &PlanReport) -> PlanKeys<'_> {
    let conflicts =
        plan.conflicts.iter().map(|one| PlanRowJson { equivalent: one.equivalent, ..row(&one.field, &one.owners) });
    let culprits = plan.culprits.iter().map(|one| PlanRowJson { invalidates: true, ..row(&one.field, &one.owners) });
    let stays = plan.stays.iter().map(|one| row(&one.field, &one.owners));

    let plan = PlanJson {
        source: if plan.is_estimate { "estimate" } else { "server" },
        outcome: plan.outcome.name(),
        client: plan.client,
        hook: &plan.hook_events,
        reason: plan.reason.as_deref(),
        conflicts: conflicts.collect(),
        changes: plan.changes.iter().map(change).collect(),
        stays: culprits.chain(stays).collect(),
        advice: &plan.advice,
    };
    PlanKeys { plan }
}

fn row<'a>(field: &'a Redacted<Change>, owners: &'a [Manager]) -> PlanRowJson<'a> {
    let values = both_values(field, ["live", "wanted"]);
    PlanRowJson { path: field.path.to_string(), values, owners: OwnerJson::all(owners), ..PlanRowJson::default() }
}

fn change(change: &ChangeRow) -> PlanRowJson<'_> {
    PlanRowJson {
        change: Some(change.verb.name()),
        reset: change.way == Way::Reset,
        allocated: change.way == Way::Allocated,
        overwrite: change.way == Way::Overwrite,
        ..row(&change.field, &change.owners)
    }
}
