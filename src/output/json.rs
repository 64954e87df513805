//! `-o json`: one document, or for `watch` one line for each change. docs/reference/output.md is the contract for its keys.
//!
//! A command derives `Serialize` on its report, with the fields in the order of their keys, and hands it to [`object`].
//! The parts that commands share serialize themselves:
//!
//! | Type | JSON |
//! |---|---|
//! | `Identity` | `apiVersion`, `kind`, `namespace`?, `name` |
//! | `Manager`, `Owner` | `manager`, `operation`, `apiVersion`, `subresource`?, `time`? |
//! | `Acceptance`, with `#[serde(flatten)]` | `accepted`, `acceptedUntil`? |
//! | `Redacted<Change>`, with `#[serde(flatten)]` | `path`, `change`, `before`?, `after`?, `redacted`? |
//! | `Path`, `Timestamp`, `ChangeKind`, `Class`, `Operation`, `NoteCode` | A string |
//!
//! A redacted value has no JSON of its own, because a hidden one leaves its key out and adds `"redacted": true` to the
//! record around it. Use `#[serde(flatten, serialize_with = "json::value")]` for the key `value`. For other keys, call
//! [`values`] or [`change`] from a `serialize_with` function:
//!
//! ```text
//! fn declared_and_live<S: Serializer>(change: &Redacted<Change>, serializer: S) -> Result<S::Ok, S::Error> {
//!     json::change(change, ["declared", "live"]).serialize(serializer)
//! }
//! ```
//!
//! A record of which only a part was hidden gets `"redacted": true` from a pass over the finished JSON, so no command
//! can forget it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::escape::escape;
use super::note::NoteReport;
use super::printer::{Page, TextOptions};
use super::report::{DeployerReport, Report, Summary};
use super::{Chunk, Footer, Format, RunEnd};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::redact::credentials::is_placeholder;
use crate::redact::{Redacted, Secrets};

const HEADER: &str = "{\"version\":1,\"objects\":[\n";

/// One document, written as objects arrive.
pub struct JsonDocument(pub Secrets);

impl Format for JsonDocument {
    fn render(&self, report: &Report) -> Chunk {
        Chunk {
            header: HEADER,
            separator: ",\n",
            text: mark_redacted(report.body.to_json(report), self.0),
            ..Chunk::default()
        }
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let errors = end
            .problems
            .iter()
            .map(|problem| ErrorKeys { message: &problem.message, hint: problem.hint_with_command() });
        let errors = mark_redacted(line(&errors.collect::<Vec<_>>()), self.0);
        let summary = end.summary.and_then(Summary::to_json);
        let summary = summary.map(|json| format!(",\"summary\":{json}")).unwrap_or_default();
        let releases = match end.releases {
            [] => String::new(),
            releases => format!(",\"releases\":{}", line(&releases)),
        };
        let context = end.context.map(|name| format!(",\"context\":{}", line(&name))).unwrap_or_default();

        let start = if end.has_chunks { "\n" } else { HEADER };
        format!("{start}],\"errors\":{errors}{summary}{releases}{context}}}\n").into()
    }

    fn is_machine_readable(&self) -> bool {
        true
    }
}

/// A line for each report. The summary goes to standard error as text, for whoever pressed Ctrl-C.
pub struct JsonLines(pub TextOptions, pub Secrets);

impl Format for JsonLines {
    fn render(&self, report: &Report) -> Chunk {
        Chunk { text: mark_redacted(report.body.to_json(report), self.1) + "\n", ..Chunk::default() }
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let Some(summary) = end.summary else { return Footer::default() };
        Footer { stderr: Page::render(self.0, |page| summary.write_text(page)), ..Footer::default() }
    }

    fn is_machine_readable(&self) -> bool {
        true
    }
}

/// JSON on one line. Escaping keeps it valid, because the characters that `escape` changes can only be inside a string.
pub fn line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    if let Cow::Owned(escaped) = escape(&json) { escaped } else { json }
}

#[derive(Serialize)]
struct ErrorKeys<'a> {
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
struct ObjectKeys<'a, B> {
    #[serde(flatten)]
    id: &'a Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    deployer: Option<&'a DeployerReport>,
    notes: Vec<&'a NoteReport>,
    /// A command's own keys.
    #[serde(flatten)]
    body: B,
}

/// An object of the document: the keys that all commands share, and those of `body`.
pub fn object(report: &Report, more_notes: &[NoteReport], body: impl Serialize) -> String {
    let notes = report.notes.iter().chain(more_notes).collect();
    let deployer = report.deployer.as_ref();
    line(&ObjectKeys { id: &report.id, deployer, notes, body })
}

/// A record's values by key. One that is wholly hidden is left out, and `redacted` stands in its place.
pub type ValuesByKey<'a> = BTreeMap<&'static str, &'a Value>;

/// The values that are present, under their keys in alphabetical order. Flatten the result into the record.
pub fn values<'a>(named: &[(&'static str, Option<&'a Redacted<Value>>)]) -> ValuesByKey<'a> {
    let present = named.iter().filter_map(|(key, redacted)| Some((*key, (*redacted)?)));
    let entries = present.map(|(key, redacted)| match redacted.value() {
        Some(value) if !value.as_str().is_some_and(is_placeholder) => (key, value),
        _ => ("redacted", &Value::Bool(true)),
    });
    entries.collect()
}

/// The values before and after a change, under the given keys.
pub fn both_values<'a>(field: &'a Redacted<Change>, [before, after]: [&'static str; 2]) -> ValuesByKey<'a> {
    values(&[(before, field.before.as_ref()), (after, field.after.as_ref())])
}

/// For `serialize_with` on a flattened field: the key `value`, or `redacted`, or nothing if the value is absent.
pub fn value<S: Serializer>(value: &Option<Redacted<Value>>, serializer: S) -> Result<S::Ok, S::Error> {
    values(&[("value", value.as_ref())]).serialize(serializer)
}

/// The keys `path` and `change`, and the two values under `keys`.
pub fn change<'a>(change: &'a Redacted<Change>, keys: [&'static str; 2]) -> impl Serialize + 'a {
    #[derive(Serialize)]
    struct ChangeKeys<'a> {
        path: &'a Path,
        change: ChangeKind,
        #[serde(flatten)]
        values: ValuesByKey<'a>,
    }
    ChangeKeys { path: &change.path, change: change.kind, values: both_values(change, keys) }
}

impl Serialize for Redacted<Change> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        change(self, ["before", "after"]).serialize(serializer)
    }
}

/// For `skip_serializing_if`.
pub fn is_false(flag: &bool) -> bool {
    !flag
}

/// These keys hold the user's data. A map in it is not a record of ours, and must not be marked.
const VALUE_KEYS: [&str; 6] = ["value", "declared", "live", "wanted", "before", "after"];

/// Adds `"redacted": true` to the innermost record around each placeholder.
fn mark_redacted(json: String, secrets: Secrets) -> String {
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

/// Collects the records to mark. Returns whether `json` has a placeholder outside all of its records, in which case the
/// caller marks the record around it.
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

#[test]
fn only_the_innermost_record_around_a_placeholder_is_marked() {
    let table = [
        (r#"{"a":[{"m":"x <hidden>"},{"m":"y"}]}"#, r#"{"a":[{"m":"x <hidden>","redacted":true},{"m":"y"}]}"#),
        (r#"{"value":{"m":"<hidden>"}}"#, r#"{"value":{"m":"<hidden>"},"redacted":true}"#),
        (r#"{"path":"<hidden>","redacted":true}"#, r#"{"path":"<hidden>","redacted":true}"#),
    ];
    for (json, expected) in table {
        assert_eq!(mark_redacted(json.into(), Secrets::Hidden), expected);
        assert_eq!(mark_redacted(json.into(), Secrets::Shown), json);
    }
}

#[test]
fn a_hidden_value_leaves_its_key_out() {
    assert_eq!(line(&values(&[("before", None), ("after", Some(&Redacted::HIDDEN))])), r#"{"redacted":true}"#);
}
