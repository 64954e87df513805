//! A successful write, as an audit log records it.

use jiff::Timestamp;
use serde_json::Value;

/// The object that a request was about.
#[derive(Clone, Debug)]
pub struct LoggedObject {
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct LoggedWrite {
    pub object: LoggedObject,
    pub subresource: Option<String>,
    /// The name that the server recorded it under.
    pub manager: String,
    pub verb: String,
    /// Who authenticated, and whom they then acted as.
    pub user: String,
    pub impersonated: Option<String>,
    pub user_agent: String,
    pub received: Timestamp,
    pub finished: Timestamp,
    /// Only at the audit levels that log bodies.
    pub request: Option<Value>,
    pub response: Option<Value>,
}
