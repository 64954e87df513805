//! Reads an `audit.k8s.io/v1` Event, the API server's own format. Most log stores wrap such an event, so their readers
//! end here. Only writes that succeeded and were not dry runs are kept.
//!
//! Nearly all events in a log are reads, or writes to other objects, so [`skip_if_irrelevant`] skips those without
//! parsing them.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::{Finder, FinderRev};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::audit::collector::WriteCollector;
use crate::audit::record::{DamagedRecord, LogRecord};
use crate::audit::write::{LoggedObject, LoggedWrite, MutatingWebhook, program_of};
use crate::model::value::{is_collection, parse_json};

/// The key of an EventList's events.
pub const LISTS: [&str; 1] = ["items"];

const MUTATION_PREFIX: &str = "mutation.webhook.admission.k8s.io/round_";

/// Does not test `kind`, because the items of an EventList have none.
pub fn fits(record: &LogRecord) -> bool {
    record.has("verb") && record.has("requestReceivedTimestamp")
}

pub fn is_write(verb: &str) -> bool {
    matches!(verb, "create" | "update" | "patch" | "delete")
}

pub fn read(event: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    let received = event.time("requestReceivedTimestamp")?;
    collector.count_event(received);

    let verb = event.text("verb")?;
    if !is_write(&verb) || !has_succeeded(event)? {
        return Ok(());
    }

    let (reference, user) = (event.child("objectRef")?, event.child("user")?);
    let username = user.text("username")?;
    let Some(object) = named(object_of(&reference)?, event.raw("responseObject")) else { return Ok(()) };
    let subresource = reference.owned_text("subresource")?;
    if !collector.wants(&object, subresource.as_deref(), received) {
        return Ok(());
    }

    let (uri, user_agent) = (event.text("requestURI")?, event.text("userAgent")?);
    let write = LoggedWrite {
        object,
        subresource,
        manager: Some(query_parameter(&uri, "fieldManager").unwrap_or_else(|| program_of(&user_agent).into())),
        verb: verb.into(),
        user: username.into(),
        impersonated: event.child("impersonatedUser")?.owned_text("username")?,
        caller: iam_caller(&user),
        user_agent: user_agent.into(),
        received,
        finished: event.time("stageTimestamp").ok(),
        request: body(event.raw("requestObject")),
        response: body(event.raw("responseObject")),
        mutated_by: mutating_webhooks(&event.child("annotations")?),
    };
    if query_parameter(&uri, "dryRun").is_none() && !is_dry_delete(&write) {
        collector.keep(&event.text("auditID")?, write);
    }
    Ok(())
}

/// An event of the stage `RequestReceived` has no status yet, and so does not count.
fn has_succeeded(event: &LogRecord) -> Result<bool, DamagedRecord> {
    let code: Option<u16> = event.child("responseStatus")?.optional("code")?;
    Ok(matches!(code, Some(200..=299)))
}

/// A delete carries `dryRun` in its body, not in its URI.
fn is_dry_delete(write: &LoggedWrite) -> bool {
    write.is_delete() && write.request.as_ref().is_some_and(|options| options["dryRun"].get(0).is_some())
}

fn object_of(reference: &LogRecord) -> Result<LoggedObject, DamagedRecord> {
    Ok(LoggedObject {
        group: reference.text("apiGroup")?.into(),
        resource: reference.text("resource")?.into(),
        namespace: reference.owned_text("namespace")?,
        name: reference.text("name")?.into(),
    })
}

/// Fills in a missing name from the response. With `generateName`, that is the only place that has it.
pub fn named(object: LoggedObject, response: Option<&RawValue>) -> Option<LoggedObject> {
    if !object.name.is_empty() {
        return Some(object);
    }
    let response: LogRecord = serde_json::from_str(response?.get()).ok()?;
    let name = response.child("metadata").ok()?.owned_text("name").ok()??;
    Some(LoggedObject { name, ..object })
}

/// The IAM identity behind an EKS request. EKS maps all sessions of a role to one username, but the ARN ends in the
/// session's name.
fn iam_caller(user: &LogRecord) -> Option<String> {
    let extra = user.child("extra").ok()?;
    let first_of = |key| extra.optional::<Vec<String>>(key).ok()??.into_iter().find(|text| !text.is_empty());

    let caller = ["arn", "sessionName", "canonicalArn"].into_iter().find_map(first_of)?;
    (caller != user.text("username").ok()?).then_some(caller)
}

fn query_parameter(uri: &str, wanted: &str) -> Option<String> {
    let (_, query) = uri.split_once('?')?;
    let mut parameters = form_urlencoded::parse(query.as_bytes());
    parameters.find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value.into())
}

/// Parses a request or response body. Ignores a string, which AKS puts in place of a large body.
pub fn body(text: Option<&RawValue>) -> Option<Value> {
    parse_json(text?.get().as_bytes()).ok().filter(is_collection)
}

/// The annotation that the server adds for each call of a mutating webhook.
#[derive(Deserialize)]
struct MutationJson {
    configuration: String,
    webhook: String,
    mutated: bool,
}

/// The webhooks that changed the object, in the order in which they were called.
pub fn mutating_webhooks(annotations: &LogRecord) -> Vec<MutatingWebhook> {
    let mut calls: Vec<_> = annotations.0.iter().filter_map(|(key, value)| webhook_call(key, value)).collect();
    calls.sort_by_key(|(call_order, _)| *call_order);

    let mut webhooks = Vec::new();
    for (_, MutationJson { configuration, webhook: name, mutated }) in calls {
        let webhook = MutatingWebhook { configuration, name };
        // A webhook can be called again in a second round.
        if mutated && !webhooks.contains(&webhook) {
            webhooks.push(webhook);
        }
    }
    webhooks
}

/// The round and index of a call, and its outcome.
fn webhook_call(key: &str, value: &RawValue) -> Option<((u32, u32), MutationJson)> {
    let (round, index) = key.strip_prefix(MUTATION_PREFIX)?.split_once("_index_")?;
    let outcome: String = serde_json::from_str(value.get()).ok()?;
    Some(((round.parse().ok()?, index.parse().ok()?), serde_json::from_str(&outcome).ok()?))
}

const EVENT_PREFIX: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":""#;

static AUDIT_GROUP: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""audit.k8s.io/v1""#));
static VERB: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#","verb":""#));
static OBJECT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#","objectRef":"#));
static RECEIVED: LazyLock<FinderRev> = LazyLock::new(|| FinderRev::new(r#","requestReceivedTimestamp":""#));

/// Returns true if the line is an irrelevant event. It has then been counted, and needs no parsing.
///
/// This works only on a line in the API server's own key order, where the verb, user and object come before the bodies
/// and the times come after them. Quotes inside strings are escaped, so the first match of an early key, and the last
/// match of a late one, belong to the event itself. Any other line is left to the parser.
pub fn skip_if_irrelevant(line: &[u8], collector: &mut WriteCollector) -> bool {
    let Some(received) = time_if_irrelevant(line, collector) else { return false };
    collector.count_event(received);
    true
}

fn time_if_irrelevant(line: &[u8], collector: &WriteCollector) -> Option<Timestamp> {
    let fields = line.trim_ascii_end().strip_prefix(EVENT_PREFIX)?.strip_suffix(b"}")?;
    // A truncated line can have the next event joined to it.
    if AUDIT_GROUP.find(fields).is_some() {
        return None;
    }

    let time_starts = RECEIVED.rfind(fields)? + RECEIVED.needle().len();
    let received = up_to_quote(&fields[time_starts..])?.parse().ok()?;
    if !is_write(up_to_quote(after(&VERB, fields)?)?) {
        return Some(received);
    }

    let reference = leading_record(after(&OBJECT, fields)?)?;
    let (object, subresource) = (object_of(&reference).ok()?, reference.owned_text("subresource").ok()?);
    let may_matter = object.name.is_empty() || collector.wants(&object, subresource.as_deref(), received);
    (!may_matter).then_some(received)
}

fn after<'a>(key: &Finder, text: &'a [u8]) -> Option<&'a [u8]> {
    Some(&text[key.find(text)? + key.needle().len()..])
}

fn up_to_quote(text: &[u8]) -> Option<&str> {
    str::from_utf8(&text[..memchr::memchr(b'"', text)?]).ok()
}

fn leading_record(text: &[u8]) -> Option<LogRecord<'_>> {
    serde_json::Deserializer::from_slice(text).into_iter().next()?.ok()
}
