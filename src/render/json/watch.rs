//! The line that `watch` prints for each change.

use jiff::Timestamp;
use serde::Serialize;

use super::{IdentityJson, OwnerJson, Values, identity, line, owner, owners, values};
use crate::analysis::change::Change;
use crate::analysis::fights::Fight;
use crate::model::object::Identity;
use crate::render::Privacy;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    time: String,
    #[serde(flatten)]
    id: IdentityJson<'a>,
    path: String,
    change: &'static str,
    #[serde(flatten)]
    values: Values<'a>,
    by: Option<OwnerJson<'a>>,
    owners_before: Vec<OwnerJson<'a>>,
    owners_after: Vec<OwnerJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fight: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flips: Option<usize>,
}

pub fn write(time: Timestamp, id: &Identity, change: &Change, fight: Option<&Fight>, privacy: &Privacy) -> String {
    line(&Line {
        time: format!("{time:.3}"),
        id: identity(id),
        path: change.path.to_string(),
        change: change.verb,
        values: values(privacy, &change.path, [("before", change.before.as_ref()), ("after", change.after.as_ref())]),
        by: change.by.as_deref().map(owner),
        owners_before: owners(&change.owners_before),
        owners_after: owners(&change.owners_after),
        fight: fight.map(|fight| &fight.managers[..]),
        flips: fight.map(|fight| fight.flips),
    }) + "\n"
}
