//! Successful writes, as an audit log records them.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::body::LoggedBody;
use crate::deployers::helm::{is_record_name, writes_releases};

/// Stands for the name in a `deletecollection` whose objects the log does not list.
pub const WHOLE_COLLECTION: &str = "*";

/// The object that a request was about. A Namespace is logged as lying in itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoggedObject {
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl LoggedObject {
    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.resource == "namespaces"
    }

    /// With no namespace for a Namespace, which has one in every request but its creation.
    pub fn normalised(&self) -> Cow<'_, Self> {
        if self.is_namespace() { Cow::Owned(Self { namespace: None, ..self.clone() }) } else { Cow::Borrowed(self) }
    }
}

/// What is known of a write before its bodies are parsed.
pub struct WriteOutline<'a> {
    pub object: &'a LoggedObject,
    pub subresource: Option<&'a str>,
}

/// A create, update, patch, delete or deletecollection that succeeded and was no dry run.
///
/// A delete says that it is a dry run in its body, so one with no `request` may have removed nothing.
#[derive(Clone, Debug)]
pub struct LoggedWrite {
    /// The audit ID, by which the request can be found in the log.
    pub id: String,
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
    pub request: LoggedBody,
    pub response: LoggedBody,
    /// `None` if the log has no URI and no HTTP status, as GKE's has not.
    pub http: Option<HttpDetails>,
    /// The admission webhooks that changed the object, in the order in which they ran.
    pub mutated_by: Vec<MutatingWebhook>,
    /// When the writes just before it were made, if they were not asked for and were not kept.
    pub left_out_before: Option<LogSpan>,
    /// The log has a gap between the object's write before it and this one.
    pub follows_gap: bool,
}

/// What a request's URI and its response's status say, at every audit level.
#[derive(Clone, Debug)]
pub struct HttpDetails {
    pub code: u16,
    /// The URI's query, without the `?`.
    pub query: String,
    /// The object that a delete removed at once. If it has to wait, the server answers with the object and no UID.
    pub deleted_uid: Option<String>,
}

impl HttpDetails {
    pub fn parameter(&self, wanted: &str) -> Option<Cow<'_, str>> {
        let mut parameters = form_urlencoded::parse(self.query.as_bytes());
        parameters.find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MutatingWebhook {
    /// The name of its MutatingWebhookConfiguration.
    pub configuration: String,
    pub name: String,
}

/// The first and the last of some times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogSpan {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl LoggedWrite {
    /// An apply or an update can create the object too.
    pub fn creates(&self) -> bool {
        self.subresource.is_none() && (self.verb == "create" || self.http.as_ref().is_some_and(|http| http.code == 201))
    }

    pub fn is_delete(&self) -> bool {
        self.verb == "delete" || self.deletes_collection() || self.subresource.as_deref() == Some("eviction")
    }

    pub fn deletes_collection(&self) -> bool {
        self.verb == "deletecollection"
    }

    /// Whether it can delete objects that it does not name.
    pub fn is_wide_deletion(&self) -> bool {
        self.is_delete() && (self.object.is_namespace() || self.object.name == WHOLE_COLLECTION)
    }

    /// The namespace whose objects a wide deletion is about.
    pub fn emptied_namespace(&self) -> Option<&str> {
        if self.object.is_namespace() { Some(&self.object.name) } else { self.object.namespace.as_deref() }
    }

    /// Whether a wide deletion reaches an object of its namespace, selectors aside.
    pub fn can_delete(&self, object: &LoggedObject) -> bool {
        self.object.is_namespace() || (self.object.group == object.group && self.object.resource == object.resource)
    }

    /// That controller empties a namespace that was deleted.
    pub fn is_by_namespace_controller(&self) -> bool {
        self.is_delete() && self.user_agent.ends_with("namespace-controller")
    }

    /// Helm's write to its own record, whose body is the whole release.
    pub fn is_helm_bookkeeping(&self) -> bool {
        is_record_name(&self.object.name) && writes_releases(self.program())
    }

    pub fn is_scaling(&self) -> bool {
        self.subresource.as_deref() == Some("scale")
    }

    pub fn has_body(&self) -> bool {
        !self.is_delete() && (self.request.is_logged() || self.response.is_logged())
    }

    /// The options of a deletion stay, since they show that it was no dry run.
    pub fn drop_bodies(&mut self) {
        self.response = LoggedBody::default();
        if !self.is_delete() {
            self.request = LoggedBody::default();
        }
    }

    pub fn parameter(&self, name: &str) -> Option<Cow<'_, str>> {
        self.http.as_ref()?.parameter(name)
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

    pub fn seconds(self) -> RangeInclusive<i64> {
        self.first.as_second()..=self.last.as_second()
    }

    pub fn overlaps(self, seconds: &RangeInclusive<i64>) -> bool {
        self.first.as_second() <= *seconds.end() && self.last.as_second() >= *seconds.start()
    }

    pub fn including(self, time: Timestamp) -> Self {
        Self { first: self.first.min(time), last: self.last.max(time) }
    }
}
