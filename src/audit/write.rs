//! Successful writes, as an audit log records them.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

/// The object that a request was about. A Namespace is logged as lying in itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoggedObject {
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// What is known of a write before its bodies are parsed.
pub struct WriteOutline<'a> {
    pub object: &'a LoggedObject,
    pub subresource: Option<&'a str>,
    pub received: Timestamp,
}

/// A create, update, patch or delete that succeeded and was no dry run.
///
/// A delete says that it is a dry run in its body, so one with no `request` may have removed nothing.
#[derive(Clone, Debug)]
pub struct LoggedWrite {
    pub object: LoggedObject,
    pub subresource: Option<String>,
    /// The name that the server recorded it under. `None` if the log does not say, as GKE's does not.
    pub manager: Option<String>,
    pub verb: String,
    /// Who authenticated, and whom they then acted as.
    pub user: String,
    pub impersonated: Option<String>,
    /// The cloud's identity behind `user`, a name that a whole role can share.
    pub caller: Option<String>,
    pub user_agent: String,
    pub received: Timestamp,
    /// `None` if the log gives only one time, which may then be either end of the request.
    pub finished: Option<Timestamp>,
    /// Only at the audit levels that log bodies.
    pub request: Option<Value>,
    pub response: Option<Value>,
    /// The admission webhooks that changed the object, in the order in which they ran.
    pub mutated_by: Vec<MutatingWebhook>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MutatingWebhook {
    /// The name of its MutatingWebhookConfiguration.
    pub configuration: String,
    pub name: String,
}

/// When the first and the last request of any kind were received.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogSpan {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl LoggedWrite {
    pub fn is_delete(&self) -> bool {
        self.verb == "delete"
    }

    pub fn has_body(&self) -> bool {
        !self.is_delete() && (self.request.is_some() || self.response.is_some())
    }

    pub fn program(&self) -> &str {
        program_of(&self.user_agent)
    }

    /// The manager, or the program where the log does not say.
    pub fn writer(&self) -> &str {
        self.manager.as_deref().unwrap_or(self.program())
    }

    pub fn is_during(&self, seconds: &RangeInclusive<i64>) -> bool {
        self.seconds().start() <= seconds.end() && self.seconds().end() >= seconds.start()
    }

    /// The seconds that the server can have stamped on the object.
    pub fn seconds(&self) -> RangeInclusive<i64> {
        let received = self.received.as_second();
        match self.finished {
            Some(finished) => received..=finished.as_second(),
            None => received - 1..=received + 1,
        }
    }
}

/// The product in a user agent, which the server takes as the manager of a request that names none.
pub fn program_of(user_agent: &str) -> &str {
    user_agent.split('/').next().unwrap_or_default()
}

impl LogSpan {
    pub fn at(time: Timestamp) -> Self {
        Self { first: time, last: time }
    }

    pub fn including(self, time: Timestamp) -> Self {
        Self { first: self.first.min(time), last: self.last.max(time) }
    }
}
