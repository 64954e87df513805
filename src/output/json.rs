//! The JSON contract. These types exist only to be printed, so reports can change without breaking scripts.
//!
//! The records that several commands' JSON has.
//!
//! Adds `"redacted": true` to each record from which a part of a value, a path or a message was hidden.
//!
//! It works on the finished JSON, so that no key of any command can be forgotten.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::escape::escape;
use super::manager::Manager;
use super::note::NoteReport;
use super::printer::{Page, TextOptions};
use super::report::{DeployerReport, Report, Summary};
use super::{Chunk, Closing, Ending, Format};
use crate::config::accept::Acceptance;
use crate::model::Named;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::redact::credentials::is_stand_in;
use crate::redact::{FieldChange, Secrets, Shown};

const OPENING: &str = "{\"version\":1,\"objects\":[\n";

/// One document, written as objects arrive.
pub struct JsonDocument(pub Secrets);

impl Format for JsonDocument {
    fn render(&self, report: &Report) -> Chunk {
        Chunk {
            opening: OPENING,
            separator: ",\n",
            text: mark(report.body.to_json(report), self.0),
            ..Chunk::default()
        }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let errors = ending
            .problems
            .iter()
            .map(|problem| ErrorJson { message: &problem.message, hint: problem.hint_with_command() });
        let errors = mark(line(&errors.collect::<Vec<_>>()), self.0);
        let summary = ending.summary.and_then(Summary::to_json);
        let summary = summary.map(|json| format!(",\"summary\":{json}")).unwrap_or_default();
        let context = ending.context.map(|name| format!(",\"context\":{}", line(&name))).unwrap_or_default();

        let start = if ending.has_pieces { "\n" } else { OPENING };
        format!("{start}],\"errors\":{errors}{summary}{context}}}\n").into()
    }

    fn is_data(&self) -> bool {
        true
    }
}

/// A line for each report. The summary is for whoever pressed Ctrl-C.
pub struct JsonLines(pub TextOptions, pub Secrets);

impl Format for JsonLines {
    fn render(&self, report: &Report) -> Chunk {
        Chunk { text: mark(report.body.to_json(report), self.1) + "\n", ..Chunk::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let Some(summary) = ending.summary else { return Closing::default() };
        Closing { aside: Page::of(self.0, |page| summary.write_text(page)), ..Closing::default() }
    }

    fn is_data(&self) -> bool {
        true
    }
}

/// JSON on one line. Whatever `escape` changes can only stand inside a string.
pub fn line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    if let Cow::Owned(escaped) = escape(&json) { escaped } else { json }
}

#[derive(Serialize)]
struct ErrorJson<'a> {
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
struct ObjectJson<'a, B> {
    #[serde(flatten)]
    id: IdentityJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deployer: Option<DeployerJson<'a>>,
    notes: Vec<NoteJson<'a>>,
    /// A command's own keys.
    #[serde(flatten)]
    body: B,
}

/// An object of the document: the keys that all commands share, and those of `body`.
pub fn object(report: &Report, more_notes: &[NoteReport], body: impl Serialize) -> String {
    let notes = report.notes.iter().chain(more_notes).map(NoteJson::of).collect();
    let deployer = report.deployer.as_ref().map(DeployerJson::of);
    line(&ObjectJson { id: IdentityJson::of(&report.id), deployer, notes, body })
}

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
    pub fn of(note: &'a NoteReport) -> Self {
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

/// What these keys hold is the user's data, whose maps are not records.
const VALUE_KEYS: [&str; 6] = ["value", "declared", "live", "wanted", "before", "after"];

fn mark(json: String, secrets: Secrets) -> String {
    let mut records = Vec::new();
    collect_records(&json, secrets, &mut records);
    if records.is_empty() {
        return json;
    }

    // Each record is a slice of the text, so its address gives its place.
    let closing_brace = |record: &&str| record.as_ptr().addr() - json.as_ptr().addr() + record.len() - 1;
    let mut places: Vec<_> = records.iter().map(closing_brace).collect();
    places.sort_unstable();

    let (mut marked, mut copied) = (String::new(), 0);
    for place in places {
        marked.extend([&json[copied..place], r#","redacted":true"#]);
        copied = place;
    }
    marked + &json[copied..]
}

/// Returns whether `json` has hidden text that is in none of its records, and so marks the record around it.
fn collect_records<'j>(json: &'j str, secrets: Secrets, records: &mut Vec<&'j str>) -> bool {
    if !secrets.are_hidden_in(json) {
        return false;
    }
    let mut has_hidden_text = false;

    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        for item in items {
            has_hidden_text |= collect_records(item.get(), secrets, records);
        }
        return has_hidden_text;
    }
    let Ok(members) = serde_json::from_str::<BTreeMap<&str, &RawValue>>(json) else { return true };

    for (key, member) in &members {
        has_hidden_text |= if VALUE_KEYS.contains(key) {
            secrets.are_hidden_in(member.get())
        } else {
            collect_records(member.get(), secrets, records)
        };
    }
    if has_hidden_text && !members.contains_key("redacted") {
        records.push(json);
    }
    false
}
