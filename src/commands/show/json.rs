//! The keys of `show`.

use serde::Serialize;

use super::fields::{FieldFlags, FieldValue};
use super::report::{ManagerRow, ShowReport};
use crate::commands::drift;
use crate::commands::drift::json::DriftKeys;
use crate::model::Named;
use crate::model::path::Path;
use crate::output::json::{OwnerJson, ValuesJson, is_false, values};

#[derive(Serialize)]
pub struct ShowKeys<'a> {
    managers: Vec<HolderJson<'a>>,
    fields: Vec<FieldJson<'a>>,
    #[serde(flatten)]
    drift: DriftKeys<'a>,
}

#[derive(Serialize)]
struct HolderJson<'a> {
    #[serde(flatten)]
    owner: OwnerJson<'a>,
    class: &'static str,
    description: &'a str,
    fields: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldJson<'a> {
    path: String,
    owners: Vec<OwnerJson<'a>>,
    #[serde(flatten)]
    values: ValuesJson<'a>,
    #[serde(skip_serializing_if = "is_false")]
    atomic: bool,
    #[serde(skip_serializing_if = "is_false")]
    container: bool,
    #[serde(skip_serializing_if = "is_false")]
    absent: bool,
    #[serde(skip_serializing_if = "is_false")]
    uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_version: Option<&'a str>,
}

impl<'a> FieldJson<'a> {
    pub fn new(path: &Path, owners: Vec<OwnerJson<'a>>, values: ValuesJson<'a>, flags: &'a FieldFlags) -> Self {
        Self {
            path: path.to_string(),
            owners,
            values,
            atomic: flags.atomic,
            container: flags.container,
            absent: flags.absent,
            uncertain: flags.is_unsettled(),
            api_version: flags.api_version.as_deref(),
        }
    }
}

pub fn keys(show: &ShowReport) -> ShowKeys<'_> {
    let mut fields = Vec::new();
    show.root.walk(&mut Path::default(), &mut |path, field, _| {
        let value = match &field.value {
            FieldValue::Whole(shown) if !field.flags.container => Some(shown),
            _ => None,
        };
        fields.push(FieldJson::new(
            path,
            OwnerJson::all(show.owners_of(field)),
            values(&[("value", value)]),
            &field.flags,
        ));
    });

    ShowKeys { managers: show.listed_managers().map(row).collect(), fields, drift: drift::json::keys(&show.drift) }
}

fn row(ManagerRow { manager, fields, .. }: &ManagerRow) -> HolderJson<'_> {
    HolderJson {
        owner: OwnerJson::of(manager),
        class: manager.class.name(),
        description: &manager.description,
        fields: *fields,
    }
}
