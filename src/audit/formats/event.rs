//! Reads an `audit.k8s.io/v1` Event, the API server's own format. Most log stores wrap such an event, so their readers
//! end here. Only writes that succeeded and were not dry runs are kept.
//!
//! Nearly all events in a log are reads, or writes to other objects, so [`skip_if_irrelevant`] skips those without
//! parsing them.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::{Finder, FinderRev};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::audit::body::LoggedBody;
use crate::audit::collector::WriteCollector;
use crate::audit::record::{DamagedRecord, LogRecord};
use crate::audit::write::{HttpDetails, LoggedObject, LoggedWrite, MutatingWebhook, program_of};

/// The key of an EventList's events.
pub const LISTS: [&str; 1] = ["items"];

const MUTATION_PREFIX: &str = "mutation.webhook.admission.k8s.io/round_";

/// Does not test `kind`, because the items of an EventList have none.
pub fn fits(record: &LogRecord) -> bool {
    record.has("verb") && record.has("requestReceivedTimestamp")
}

pub fn is_write(verb: &str) -> bool {
    matches!(verb, "create" | "update" | "patch" | "delete" | "deletecollection")
}

pub fn read(event: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    let (received, finished) = (event.time("requestReceivedTimestamp")?, event.time("stageTimestamp").ok());
    let verb = event.text("verb")?;
    if !is_write(&verb) {
        // A watch is logged when it ends, which can be an hour after it was received and in a later file.
        collector.count_event(finished.unwrap_or(received));
        return Ok(());
    }
    collector.count_event(received);

    let (reference, user) = (event.child("objectRef")?, event.child("user")?);
    let (object, subresource) = (object_of(&reference)?, reference.owned_text("subresource")?);
    let username = user.text("username")?;
    let Some(http) = http_details(event)? else { return Ok(()) };
    if !collector.wants(&object, subresource.as_deref()) {
        return Ok(());
    }

    let user_agent = event.text("userAgent")?;
    let write = LoggedWrite {
        id: event.text("auditID")?.into(),
        object,
        subresource,
        manager: Some(http.parameter("fieldManager").unwrap_or(program_of(&user_agent).into()).into()),
        verb: verb.into(),
        user: username.into(),
        impersonated: event.child("impersonatedUser")?.owned_text("username")?,
        caller: iam_caller(&user),
        user_agent: user_agent.into(),
        received,
        finished,
        request: LoggedBody::new(event.raw("requestObject")),
        response: LoggedBody::new(event.raw("responseObject")),
        http: Some(http),
        mutated_by: mutating_webhooks(&event.child("annotations")?),
        left_out_before: None,
        follows_gap: false,
    };
    collector.keep(write);
    Ok(())
}

/// `None` for a failure, a dry run, and an event of the stage `RequestReceived`, which has no status yet.
fn http_details(event: &LogRecord) -> Result<Option<HttpDetails>, DamagedRecord> {
    let status = event.child("responseStatus")?;
    let Some(code @ 200..=299) = status.optional("code")? else { return Ok(None) };

    let query = event.text("requestURI")?.split_once('?').map(|(_, query)| query.into()).unwrap_or_default();
    let http = HttpDetails { code, query, deleted_uid: status.child("details")?.owned_text("uid")? };
    Ok(http.parameter("dryRun").is_none().then_some(http))
}

fn object_of(reference: &LogRecord) -> Result<LoggedObject, DamagedRecord> {
    Ok(LoggedObject {
        group: reference.text("apiGroup")?.into(),
        resource: reference.text("resource")?.into(),
        namespace: reference.owned_text("namespace")?,
        name: reference.text("name")?.into(),
    })
}

/// The IAM identity behind an EKS request. EKS maps all sessions of a role to one username, but the ARN ends in the
/// session's name.
fn iam_caller(user: &LogRecord) -> Option<String> {
    let extra = user.child("extra").ok()?;
    let first_of = |key| extra.optional::<Vec<String>>(key).ok()??.into_iter().find(|text| !text.is_empty());

    let caller = ["arn", "sessionName", "canonicalArn"].into_iter().find_map(first_of)?;
    (caller != user.text("username").ok()?).then_some(caller)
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
static STAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#","stageTimestamp":""#));
static RECEIVED: LazyLock<FinderRev> = LazyLock::new(|| FinderRev::new(r#","requestReceivedTimestamp":""#));

/// Returns true if the line is an irrelevant event. It has then been counted, and needs no parsing.
///
/// This works only on a line in the API server's own key order, where the verb, user and object come before the bodies
/// and the times come after them. Quotes inside strings are escaped, so the first match of an early key, and the last
/// match of a late one, belong to the event itself. Any other line is left to the parser.
pub fn skip_if_irrelevant(line: &[u8], collector: &mut WriteCollector) -> bool {
    let Some(time) = time_if_irrelevant(line, collector) else { return false };
    collector.count_event(time);
    true
}

fn time_if_irrelevant(line: &[u8], collector: &mut WriteCollector) -> Option<Timestamp> {
    let fields = line.trim_ascii_end().strip_prefix(EVENT_PREFIX)?.strip_suffix(b"}")?;
    // A truncated line can have the next event joined to it.
    if AUDIT_GROUP.find(fields).is_some() {
        return None;
    }

    let time_starts = RECEIVED.rfind(fields)? + RECEIVED.needle().len();
    if !is_write(up_to_quote(after(&VERB, fields)?)?) {
        return up_to_quote(after(&STAGE, &fields[time_starts..])?)?.parse().ok();
    }
    let received = up_to_quote(&fields[time_starts..])?.parse().ok()?;

    let reference = leading_record(after(&OBJECT, fields)?)?;
    let (object, subresource) = (object_of(&reference).ok()?, reference.owned_text("subresource").ok()?);
    (!collector.wants(&object, subresource.as_deref())).then_some(received)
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
