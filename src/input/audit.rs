//! Streams an `audit.k8s.io/v1` log and keeps the writes to objects of some names.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{files, limits};
use crate::model::audit::Write;
use crate::model::problem::Problem;
use crate::model::value::parse_json;

#[derive(Default)]
pub struct AuditLog {
    pub writes: Vec<Write>,
    pub events: usize,
    pub damaged_lines: usize,
}

/// Borrows what it can: nearly every line is about something else.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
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
    user: User<'a>,
    #[serde(borrow)]
    impersonated_user: Option<User<'a>>,
    #[serde(borrow)]
    object_ref: Option<Reference<'a>>,
    response_status: Option<Status>,
    #[serde(borrow)]
    request_object: Option<&'a RawValue>,
    #[serde(borrow)]
    response_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct User<'a> {
    #[serde(borrow, default)]
    username: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference<'a> {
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
struct Status {
    code: Option<u16>,
}

impl AuditLog {
    /// Adds one file. What was read before a failure is kept.
    pub fn read(&mut self, text: impl Read, is_wanted: &dyn Fn(&str) -> bool) -> Result<(), Problem> {
        let (mut text, mut line) = (BufReader::with_capacity(1 << 16, text), Vec::new());
        let events_before = self.events;
        for number in 1.. {
            line.clear();
            let length = text.by_ref().take(limits::MAX_BYTES as u64 + 1).read_until(b'\n', &mut line);
            match length.map_err(|error| files::unreadable(error).about(format!("line {number}")))? {
                0 => break,
                length if length > limits::MAX_BYTES => return Err(limits::too_large().about(format!("line {number}"))),
                _ if line.trim_ascii().is_empty() => {}
                _ => match serde_json::from_slice::<Event>(&line) {
                    Ok(event) => {
                        self.events += 1;
                        self.writes.extend(event.into_write(is_wanted));
                    }
                    Err(_) => self.damaged_lines += 1,
                },
            }
        }
        if self.events == events_before {
            return Err(
                Problem::new("holds no audit events").hint("expected audit.k8s.io/v1 JSON, one event on each line")
            );
        }
        Ok(())
    }
}

impl Event<'_> {
    fn into_write(self, is_wanted: &dyn Fn(&str) -> bool) -> Option<Write> {
        let succeeded = matches!(self.response_status?.code?, 200..=299);
        let reference =
            self.object_ref.filter(|_| succeeded && matches!(&*self.verb, "create" | "update" | "patch"))?;
        let body = |raw: Option<&RawValue>| parse_json(raw?.get().as_bytes()).ok();
        // A name that the server generated is only in the response.
        let name = match &*reference.name {
            "" => body(self.response_object)?["metadata"]["name"].as_str()?.to_string(),
            name => name.into(),
        };
        let query = self.request_uri.split_once('?').map_or("", |(_, query)| query);
        let parameter =
            |wanted| form_urlencoded::parse(query.as_bytes()).find(|(name, value)| name == wanted && !value.is_empty());
        if !is_wanted(&name) || parameter("dryRun").is_some() {
            return None;
        }
        let received = self.request_received_timestamp.parse().ok()?;
        let product = self.user_agent.split('/').next().unwrap_or_default();
        Some(Write {
            manager: parameter("fieldManager").map_or(product.into(), |(_, manager)| manager.into()),
            group: reference.api_group.into(),
            resource: reference.resource.into(),
            namespace: reference.namespace,
            subresource: reference.subresource,
            name,
            verb: self.verb.into(),
            user: self.user.username.into(),
            impersonated: self.impersonated_user.map(|user| user.username.into()),
            user_agent: self.user_agent.into(),
            finished: self.stage_timestamp.parse().unwrap_or(received),
            received,
            request: body(self.request_object),
            response: body(self.response_object),
        })
    }
}
