//! The JSON contract. These types exist only to be printed, so the model can change without breaking scripts.

pub mod drift;
pub mod fix;
pub mod plan;
pub mod scan;
pub mod show;
pub mod watch;
pub mod why;

use std::collections::BTreeMap;
use std::ops::Deref;

use serde::Serialize;
use serde_json::Value;

use super::Privacy;
use super::escape::escape;
use crate::model::entry::Owner;
use crate::model::object::Identity;
use crate::model::path::Element;
use crate::model::problem::{Note, Problem};

pub const OPENING: &str = r#"{"version":1,"objects":["#;

/// Ends the document. `extra` holds a command's own top-level keys.
pub fn closing(problems: &[Problem], extra: Option<(&str, Value)>) -> String {
    #[derive(Serialize)]
    struct Error<'a> {
        message: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        hint: Option<String>,
    }
    let errors: Vec<_> = problems.iter().map(|p| Error { message: &p.message, hint: p.whole_hint() }).collect();
    let extra = extra.map(|(key, value)| format!(",{}:{}", line(&key), line(&value))).unwrap_or_default();
    format!("\n],\"errors\":{}{extra}}}\n", line(&errors))
}

/// JSON on one line. Whatever `escape` changes can only stand inside a string.
pub fn line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    if let std::borrow::Cow::Owned(escaped) = escape(&json) { escaped } else { json }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IdentityJson<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
}

fn identity(id: &Identity) -> IdentityJson<'_> {
    IdentityJson { api_version: &id.api_version, kind: &id.kind, namespace: id.namespace.as_deref(), name: &id.name }
}

/// An element of `objects`, with a command's own keys in `body`.
fn object<'a>(id: &Identity, notes: impl IntoIterator<Item = &'a Note>, body: impl Serialize) -> String {
    #[derive(Serialize)]
    struct NoteJson<'a> {
        code: &'a str,
        message: &'a str,
    }
    #[derive(Serialize)]
    struct Object<'a, 'n, B> {
        #[serde(flatten)]
        id: IdentityJson<'a>,
        notes: Vec<NoteJson<'n>>,
        #[serde(flatten)]
        body: B,
    }
    let notes = notes.into_iter().map(|note| NoteJson { code: note.code, message: &note.message }).collect();
    line(&Object { id: identity(id), notes, body })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnerJson<'a> {
    manager: &'a str,
    operation: &'static str,
    api_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
}

fn owner(owner: &Owner) -> OwnerJson<'_> {
    OwnerJson {
        manager: &owner.manager,
        operation: owner.operation.name(),
        api_version: &owner.api_version,
        subresource: owner.subresource.as_deref(),
        time: owner.time.map(|time| time.to_string()),
    }
}

fn owners<O: Deref<Target = Owner>>(all: &[O]) -> Vec<OwnerJson<'_>> {
    all.iter().map(|one| owner(one)).collect()
}

/// A record's values by key. If any must be hidden, all are left out and `redacted` stands in their place.
type Values<'a> = BTreeMap<&'static str, &'a Value>;

fn values<'a, const N: usize>(
    privacy: &Privacy,
    path: &[Element],
    named: [(&'static str, Option<&'a Value>); N],
) -> Values<'a> {
    let shown = named.into_iter().filter_map(|(key, value)| value.map(|value| Some((key, privacy.show(path, value)?))));
    shown.collect::<Option<_>>().unwrap_or_else(|| BTreeMap::from([("redacted", &Value::Bool(true))]))
}

fn is_false(flag: &bool) -> bool {
    !flag
}
