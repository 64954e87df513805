//! The `drift` key, which `show` has too.

use serde::Serialize;

use super::baseline::BaselineKind;
use super::changes::NextApply;
use super::report::{DriftReport, DriftRow};
use crate::model::Named;
use crate::output::json::{AcceptanceJson, OwnerJson, ValuesJson, both_values, is_false};

#[derive(Serialize)]
pub struct DriftKeys<'a> {
    drift: DriftJson<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DriftJson<'a> {
    baseline: Option<&'static str>,
    #[serde(skip_serializing_if = "is_false")]
    partial: bool,
    #[serde(skip_serializing_if = "is_false")]
    edits_only: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unseen: &'a [&'static str],
    changes: Vec<DeviationJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DeviationJson<'a> {
    path: String,
    change: &'static str,
    #[serde(flatten)]
    values: ValuesJson<'a>,
    owners: Vec<OwnerJson<'a>>,
    next_apply: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(flatten)]
    accepted: Option<AcceptanceJson<'a>>,
}

pub fn keys(drift: &DriftReport) -> DriftKeys<'_> {
    let changes = drift.changes.iter().map(|change| deviation(change, drift)).collect();
    DriftKeys {
        drift: DriftJson {
            baseline: drift.baseline.map(Named::name),
            partial: drift.partial,
            edits_only: drift.baseline == Some(BaselineKind::Applier),
            unseen: &drift.unseen,
            changes,
        },
    }
}

fn deviation<'a>(change: &'a DriftRow, drift: &'a DriftReport) -> DeviationJson<'a> {
    DeviationJson {
        path: change.field.path.to_string(),
        change: change.verb.name(),
        values: both_values(&change.field, ["declared", "live"]),
        owners: OwnerJson::all(&change.owners),
        next_apply: change.next_apply.name(),
        cause: change.cause.map(Named::name),
        reason: drift.refusal.as_deref().filter(|_| change.next_apply == NextApply::Fails),
        time: change.time.map(|time| time.to_string()),
        accepted: change.accepted.as_ref().map(AcceptanceJson::of),
    }
}
