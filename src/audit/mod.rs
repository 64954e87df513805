//! Reads Kubernetes audit logs, and finds in them who made a write.
//!
//! `read` streams the logs and keeps each wanted write as a `LoggedWrite`. An [`ObjectLog`] holds those of one object.
//! `rollouts` and `fields` find among them the requests that can have made a change, and say whether the true one must
//! be among those. [`Author::of`] alone turns that into a name, for every command.

mod author;
mod body;
mod collector;
mod context;
mod coverage;
mod fields;
mod formats;
mod log_files;
mod lookahead;
mod object_log;
pub mod read;
mod record;
mod request_body;
mod rollouts;
mod split;
#[cfg(test)]
mod tests;
pub mod write;

pub use self::author::{Actor, Author, RequestMatch};
pub use self::collector::WriteFilter;
pub use self::context::{Bodies, Moment, WriteQuery};
pub use self::coverage::LogCoverage;
pub use self::fields::{FieldMatch, FieldRequest, LogShortfall, may_repeat_values};
pub use self::object_log::{ObjectLog, can_be_under};
pub use self::read::AuditLog;
pub use self::request_body::pointer_tokens;
pub use self::rollouts::{RolloutQuery, WorkloadWrite, match_rollouts};
