//! The `drift` key, which `show` has too.

use serde::Serialize;

use super::{OwnerJson, Values, is_false, object, owners, values};
use crate::analysis::drift::{Cause, Drift, NextApply};
use crate::model::object::Identity;
use crate::model::problem::Note;
use crate::render::Privacy;

#[derive(Serialize)]
pub(super) struct DriftJson<'a> {
    baseline: Option<&'static str>,
    #[serde(skip_serializing_if = "is_false")]
    partial: bool,
    changes: Vec<Change<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Change<'a> {
    path: String,
    change: &'static str,
    #[serde(flatten)]
    values: Values<'a>,
    owners: Vec<OwnerJson<'a>>,
    next_apply: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
}

impl<'a> DriftJson<'a> {
    pub fn new(drift: &'a Drift, privacy: &Privacy) -> Self {
        let changes = drift.changes.iter().map(|change| Change {
            path: change.path.to_string(),
            change: change.kind.name(),
            values: values(
                privacy,
                &change.path,
                [("declared", change.declared.as_ref()), ("live", change.live.as_ref())],
            ),
            owners: owners(&change.owners),
            next_apply: match change.next_apply {
                NextApply::Reverts => "reverts",
                NextApply::Conflicts => "conflicts",
                NextApply::Leaves => "leaves",
                NextApply::Unknown => "unknown",
            },
            cause: change.cause.map(|cause| match cause {
                Cause::NotRecorded => "author-not-recorded",
                Cause::Admission => "probably-admission",
                Cause::AdmissionOrOtherManifest => "admission-or-other-manifest",
            }),
        });
        let baseline = drift.baseline.as_ref().map(|(source, _)| source.name());
        Self { baseline, partial: drift.partial, changes: changes.collect() }
    }
}

pub fn write(id: &Identity, notes: &[Note], drift: &Drift, privacy: &Privacy) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        drift: DriftJson<'a>,
    }
    object(id, notes.iter().chain(&drift.notes), Body { drift: DriftJson::new(drift, privacy) })
}
