//! The line that `watch` prints for each change.

use serde::Serialize;

use super::report::ChangeReport;
use crate::model::Named;
use crate::model::object::Identity;
use crate::output::json::{IdentityJson, OwnerJson, ValuesJson, both_values};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeJson<'a> {
    time: String,
    #[serde(flatten)]
    id: IdentityJson<'a>,
    path: String,
    change: &'static str,
    #[serde(flatten)]
    values: ValuesJson<'a>,
    by: Option<OwnerJson<'a>>,
    owners_before: Vec<OwnerJson<'a>>,
    owners_after: Vec<OwnerJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fight: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flips: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
}

pub fn change<'a>(id: &'a Identity, change: &'a ChangeReport) -> ChangeJson<'a> {
    let fight = change.fight.as_ref();
    ChangeJson {
        time: format!("{:.3}", change.time),
        id: IdentityJson::of(id),
        path: change.field.path.to_string(),
        change: change.verb.name(),
        values: both_values(&change.field, ["before", "after"]),
        by: change.by.as_ref().map(OwnerJson::of),
        owners_before: OwnerJson::all(&change.owners_before),
        owners_after: OwnerJson::all(&change.owners_after),
        fight: fight.map(|fight| fight.parties.iter().map(|party| party.manager.as_str()).collect()),
        flips: fight.map(|fight| fight.flips),
        context: change.context.as_deref(),
    }
}
