//! Streams an `audit.k8s.io/v1` log and keeps the writes to some objects.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::faults::{at_line, unreadable};
use super::limits;
use crate::model::audit::{LoggedObject, LoggedWrite};
use crate::model::problem::Problem;
use crate::model::value::parse_json;

#[derive(Default)]
pub struct AuditLog {
    pub writes: Vec<LoggedWrite>,
    pub events: usize,
    pub damaged_lines: usize,
}

/// Borrows what it can: nearly every line is about something else.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuditLineJson<'a> {
    #[serde(borrow)]
    verb: Cow<'a, str>,
    #[serde(borrow, default, rename = "requestURI")]
    request_uri: Cow<'a, str>,
    #[serde(borrow, default)]
    user_agent: Cow<'a, str>,
    #[serde(borrow)]
    request_received_timestamp: Cow<'a, str>,
    #[serde(borrow, default)]
    stage_timestamp: Cow<'a, str>,
    #[serde(borrow, default)]
    user: AuditUserJson<'a>,
    #[serde(borrow)]
    impersonated_user: Option<AuditUserJson<'a>>,
    #[serde(borrow)]
    object_ref: Option<AuditObjectJson<'a>>,
    response_status: Option<AuditStatusJson>,
    #[serde(borrow)]
    request_object: Option<&'a RawValue>,
    #[serde(borrow)]
    response_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct AuditUserJson<'a> {
    #[serde(borrow, default)]
    username: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AuditObjectJson<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    resource: Cow<'a, str>,
    #[serde(borrow)]
    api_group: Cow<'a, str>,
    namespace: Option<String>,
    subresource: Option<String>,
}

#[derive(Deserialize)]
struct AuditStatusJson {
    code: Option<u16>,
}

impl AuditLog {
    /// Adds one file. What was read before a failure is kept.
    pub fn read(&mut self, text: impl Read, is_wanted: &dyn Fn(&LoggedObject) -> bool) -> Result<(), Problem> {
        let events_before = self.events;
        let mut text = BufReader::with_capacity(1 << 16, text);
        let mut line = Vec::new();

        for number in 1.. {
            read_line(&mut text, &mut line).map_err(|problem| at_line(number, problem))?;
            if line.is_empty() {
                break;
            }
            self.add_line(&line, is_wanted);
        }

        if self.events == events_before {
            let hint = "expected audit.k8s.io/v1 JSON, one event on each line";
            return Err(Problem::new("holds no audit events").hint(hint));
        }
        Ok(())
    }

    fn add_line(&mut self, line: &[u8], is_wanted: &dyn Fn(&LoggedObject) -> bool) {
        if line.trim_ascii().is_empty() {
            return;
        }
        match serde_json::from_slice::<AuditLineJson>(line) {
            Ok(event) => {
                self.events += 1;
                self.writes.extend(event.into_write(is_wanted));
            }
            Err(_) => self.damaged_lines += 1,
        }
    }
}

/// Leaves `line` empty at the end of the text.
fn read_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> Result<(), Problem> {
    line.clear();
    text.take(limits::MAX_BYTES as u64 + 1).read_until(b'\n', line).map_err(unreadable)?;
    if line.len() > limits::MAX_BYTES { Err(limits::too_large()) } else { Ok(()) }
}

impl AuditLineJson<'_> {
    fn into_write(self, is_wanted: &dyn Fn(&LoggedObject) -> bool) -> Option<LoggedWrite> {
        if !self.is_stored_write() {
            return None;
        }
        let (name, manager) = (self.object_name()?, self.manager());
        let AuditObjectJson { api_group, resource, namespace, subresource, .. } = self.object_ref?;
        let object = Some(LoggedObject { group: api_group.into(), resource: resource.into(), namespace, name });
        let received = self.request_received_timestamp.parse().ok()?;

        Some(LoggedWrite {
            object: object.filter(is_wanted)?,
            subresource,
            manager,
            verb: self.verb.into(),
            user: self.user.username.into(),
            impersonated: self.impersonated_user.map(|user| user.username.into()),
            user_agent: self.user_agent.into(),
            finished: self.stage_timestamp.parse().unwrap_or(received),
            received,
            request: parsed_body(self.request_object),
            response: parsed_body(self.response_object),
        })
    }

    fn is_stored_write(&self) -> bool {
        let code = self.response_status.as_ref().and_then(|status| status.code);
        matches!(code, Some(200..=299))
            && matches!(&*self.verb, "create" | "update" | "patch")
            && self.parameter("dryRun").is_none()
    }

    fn object_name(&self) -> Option<String> {
        match &*self.object_ref.as_ref()?.name {
            // A name that the server generated is only in the response.
            "" => parsed_body(self.response_object)?["metadata"]["name"].as_str().map(String::from),
            name => Some(name.into()),
        }
    }

    /// Without `fieldManager`, the server takes the product in the user agent.
    fn manager(&self) -> String {
        let product = self.user_agent.split('/').next().unwrap_or_default();
        self.parameter("fieldManager").unwrap_or_else(|| product.into())
    }

    fn parameter(&self, wanted: &str) -> Option<String> {
        let (_, query) = self.request_uri.split_once('?')?;
        let mut parameters = form_urlencoded::parse(query.as_bytes());
        parameters.find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value.into())
    }
}

fn parsed_body(body: Option<&RawValue>) -> Option<Value> {
    parse_json(body?.get().as_bytes()).ok()
}
