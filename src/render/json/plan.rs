//! The `plan` key.

use serde::Serialize;

use super::{OwnerJson, Values, is_false, object, owners, values};
use crate::analysis::plan::{Outcome, Plan, Stay, Way};
use crate::model::object::Identity;
use crate::render::Privacy;

#[derive(Serialize)]
struct Body<'a> {
    plan: PlanJson<'a>,
}

#[derive(Serialize)]
struct PlanJson<'a> {
    source: &'static str,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    conflicts: Vec<Record<'a>>,
    changes: Vec<Record<'a>>,
    stays: Vec<Record<'a>>,
    advice: &'a [String],
}

#[derive(Default, Serialize)]
struct Record<'a> {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<&'static str>,
    #[serde(flatten)]
    values: Values<'a>,
    owners: Vec<OwnerJson<'a>>,
    #[serde(skip_serializing_if = "is_false")]
    equivalent: bool,
    #[serde(skip_serializing_if = "is_false")]
    reset: bool,
    #[serde(skip_serializing_if = "is_false")]
    overwrite: bool,
    #[serde(skip_serializing_if = "is_false")]
    invalidates: bool,
}

pub fn write<'a>(id: &Identity, plan: &'a Plan, privacy: &Privacy) -> String {
    let conflicts = plan.conflicts.iter().map(|conflict| Record {
        path: conflict.path.to_string(),
        values: values(
            privacy,
            &conflict.path,
            [("live", conflict.live.as_ref()), ("wanted", conflict.wanted.as_ref())],
        ),
        owners: owners(&conflict.owners),
        equivalent: conflict.equivalent,
        ..Record::default()
    });
    let changes = plan.changes.iter().map(|change| Record {
        path: change.path.to_string(),
        change: Some(change.verb()),
        values: values(privacy, &change.path, [("live", change.live.as_ref()), ("wanted", change.wanted.as_ref())]),
        owners: owners(&change.owners),
        reset: change.way == Way::Reset,
        overwrite: change.way == Way::Overwrite,
        ..Record::default()
    });
    let is_culprit = |stay: &Stay| plan.culprits.iter().any(|culprit| culprit.path == stay.path);
    let stays =
        plan.culprits.iter().chain(plan.stays.iter().filter(|stay| !is_culprit(stay))).map(|stay: &'a Stay| Record {
            path: stay.path.to_string(),
            values: values(privacy, &stay.path, [("live", stay.live.as_ref())]),
            owners: owners(&stay.owners),
            invalidates: is_culprit(stay),
            ..Record::default()
        });
    let plan_json = PlanJson {
        source: if plan.is_estimate { "estimate" } else { "server" },
        outcome: match plan.outcome {
            Outcome::Applies => "applies",
            Outcome::Creates => "creates",
            Outcome::Conflicts => "conflicts",
            Outcome::Invalid => "invalid",
        },
        reason: plan.reason.as_deref().map(|reason| privacy.scrub(reason)),
        conflicts: conflicts.collect(),
        changes: changes.collect(),
        stays: stays.collect(),
        advice: &plan.advice,
    };
    object(id, &privacy.notes(&plan.notes), Body { plan: plan_json })
}
