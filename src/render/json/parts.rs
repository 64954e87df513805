//! The records that several commands' JSON has.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::model::named::Named;
use crate::model::path::Path;
use crate::report::acceptance::Acceptance;
use crate::report::note::WordedNote;
use crate::report::{DeployerReport, FieldChange, Identity, Manager, Shown, is_stand_in};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IdentityJson<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> IdentityJson<'a> {
    pub fn of(id: &'a Identity) -> Self {
        Self { api_version: &id.api_version, kind: &id.kind, namespace: id.namespace.as_deref(), name: &id.name }
    }
}

#[derive(Serialize)]
pub struct DeployerJson<'a> {
    tool: &'static str,
    method: &'static str,
    manager: &'a str,
}

impl<'a> DeployerJson<'a> {
    pub fn of(deployer: &'a DeployerReport) -> Self {
        Self { tool: deployer.tool, method: deployer.method, manager: &deployer.manager }
    }
}

#[derive(Serialize)]
pub struct NoteJson<'a> {
    code: &'static str,
    message: &'a str,
}

impl<'a> NoteJson<'a> {
    pub fn of(note: &'a WordedNote) -> Self {
        Self { code: note.code.name(), message: &note.message }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerJson<'a> {
    manager: &'a str,
    operation: &'static str,
    api_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
}

impl<'a> OwnerJson<'a> {
    pub fn of(owner: &'a Manager) -> Self {
        Self {
            manager: &owner.manager,
            operation: owner.operation.name(),
            api_version: &owner.api_version,
            subresource: owner.subresource.as_deref(),
            time: owner.time.map(|time| time.to_string()),
        }
    }

    pub fn all(owners: impl IntoIterator<Item = &'a Manager>) -> Vec<Self> {
        owners.into_iter().map(Self::of).collect()
    }
}

/// A record's values by key. One that is wholly hidden is left out, and `redacted` stands in its place.
pub type ValuesJson<'a> = BTreeMap<&'static str, &'a Value>;

pub fn values<'a>(named: &[(&'static str, Option<&'a Shown>)]) -> ValuesJson<'a> {
    let present = named.iter().filter_map(|(key, shown)| Some((*key, (*shown)?)));
    let entries = present.map(|(key, shown)| match shown.value() {
        Some(value) if !value.as_str().is_some_and(is_stand_in) => (key, value),
        _ => ("redacted", &Value::Bool(true)),
    });
    entries.collect()
}

pub fn both_values<'a>(field: &'a FieldChange, [before, after]: [&'static str; 2]) -> ValuesJson<'a> {
    values(&[(before, field.before.as_ref()), (after, field.after.as_ref())])
}

pub fn texts(paths: &[Path]) -> Value {
    paths.iter().map(Path::to_string).collect()
}

pub fn is_false(flag: &bool) -> bool {
    !flag
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AcceptanceJson<'a> {
    accepted: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted_until: Option<String>,
}

impl<'a> AcceptanceJson<'a> {
    pub fn of(acceptance: &'a Acceptance) -> Self {
        Self { accepted: &acceptance.reason, accepted_until: acceptance.until.map(|until| until.to_string()) }
    }
}
