//! Reads GKE's audit entries from Cloud Logging. Google has its own format in place of Kubernetes Events. It lacks the
//! request's URI, so the `fieldManager` of a write is unknown.

use serde_json::value::RawValue;

use super::event;
use crate::audit::body::LoggedBody;
use crate::audit::collector::WriteCollector;
use crate::audit::record::{DamagedRecord, LogRecord};
use crate::audit::write::{LoggedObject, LoggedWrite};

/// The logging API returns pages, with the records under this key.
pub const LISTS: [&str; 1] = ["entries"];

const DRY_RUN_LABEL: &str = "command.gke.io/dryRun";

pub fn fits(record: &LogRecord) -> bool {
    record.has("protoPayload") || record.has("logName")
}

pub fn read(entry: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    // Read the time first. It is the last key in YAML, so this detects a truncated entry.
    let time = entry.time("timestamp")?;
    if !entry.has("protoPayload") || !matches!(&*entry.child("resource")?.text("type")?, "k8s_cluster" | "") {
        return Ok(());
    }

    let (payload, labels) = (entry.child("protoPayload")?, entry.child("labels")?);
    let method = payload.text("methodName")?;
    let (_, verb) = method.rsplit_once('.').ok_or(DamagedRecord)?;
    collector.count_event(time);
    if !event::is_write(verb) || labels.has(DRY_RUN_LABEL) || !has_succeeded(entry, &payload)? {
        return Ok(());
    }

    let user = payload.child("authenticationInfo")?.text("principalEmail")?;
    let (object, subresource) = parse_resource_name(&payload.text("resourceName")?, &method).ok_or(DamagedRecord)?;
    if !collector.wants(&object, subresource.as_deref()) {
        return Ok(());
    }

    let write = LoggedWrite {
        id: entry.text("insertId")?.into(),
        object,
        subresource,
        manager: None,
        verb: verb.into(),
        user: user.into(),
        impersonated: None,
        caller: None,
        user_agent: payload.child("requestMetadata")?.text("callerSuppliedUserAgent")?.into(),
        received: time,
        finished: None,
        request: body(payload.raw("request")),
        response: body(payload.raw("response")),
        http: None,
        mutated_by: event::mutating_webhooks(&labels),
        left_out_before: None,
        follows_gap: false,
    };
    collector.keep(write);
    Ok(())
}

/// The status is a gRPC code, which is omitted when it is 0. The first entry of an operation has no status yet, unless
/// it is also the last.
fn has_succeeded(entry: &LogRecord, payload: &LogRecord) -> Result<bool, DamagedRecord> {
    let operation = entry.child("operation")?;
    let is_unfinished = operation.optional("first")? == Some(true) && operation.optional("last")? != Some(true);
    let code: Option<i64> = payload.child("status")?.optional("code")?;

    Ok(!is_unfinished && code.unwrap_or(0) == 0)
}

/// Reads `GROUP/VERSION/[namespaces/NAMESPACE/]PLURAL[/NAME[/SUBRESOURCE]]`.
fn parse_resource_name(resource_name: &str, method: &str) -> Option<(LoggedObject, Option<String>)> {
    let segments: Vec<_> = resource_name.split('/').collect();
    let [group, _version, path @ ..] = &segments[..] else { return None };

    // `namespaces/shop/X` is either a Namespace's subresource or a collection in it. Only the method says which.
    let is_about_namespace = method.starts_with("io.k8s.core.v1.namespaces.");
    let (namespace, path) = match path {
        ["namespaces", name] | ["namespaces", name, _] if is_about_namespace => (Some(*name), path),
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
        _ => (None, path),
    };

    let object = LoggedObject {
        group: if *group == "core" { "" } else { group }.into(),
        resource: path.first()?.to_string(),
        namespace: namespace.map(String::from),
        name: path.get(1).copied().unwrap_or_default().into(),
    };
    Some((object, path.get(2).map(|subresource| subresource.to_string())))
}

/// Removes Google's `@type` key. If nothing else is left, the body was not logged.
fn body(text: Option<&RawValue>) -> LoggedBody {
    let Some(mut body) = LoggedBody::new(text).parse() else { return LoggedBody::default() };
    if let Some(fields) = body.as_object_mut() {
        fields.remove("@type");
        if fields.is_empty() {
            return LoggedBody::default();
        }
    }
    LoggedBody::of_value(&body)
}

#[test]
fn a_resource_name_gives_the_object_and_subresource() {
    let cases = [
        (
            "apps/v1/namespaces/shop/deployments/web/scale",
            "apps.v1.deployments.scale",
            "apps|shop|deployments|web|scale",
        ),
        ("core/v1/nodes/a", "core.v1.nodes", "||nodes|a|"),
        ("core/v1/namespaces/shop/pods", "core.v1.pods", "|shop|pods||"),
        ("core/v1/namespaces/shop", "core.v1.namespaces", "|shop|namespaces|shop|"),
        ("core/v1/namespaces/shop/finalize", "core.v1.namespaces.finalize", "|shop|namespaces|shop|finalize"),
    ];
    for (resource_name, method, expected) in cases {
        let (object, subresource) = parse_resource_name(resource_name, &format!("io.k8s.{method}.update")).unwrap();
        let LoggedObject { group, resource, namespace, name } = object;
        let parts = [group, namespace.unwrap_or_default(), resource, name, subresource.unwrap_or_default()];
        assert_eq!(parts.join("|"), expected);
    }
}
