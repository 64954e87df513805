//! Who made a write, as far as an audit log shows it.
//!
//! `rollouts` and `fields` find the requests that can have made a change, and say whether the true one must be among
//! them. `Author::of` alone turns that into a name, for every command.

mod author;
mod collector;
mod fields;
mod formats;
mod object_log;
pub mod read;
mod record;
mod rollouts;
mod split;
#[cfg(test)]
mod tests;
pub mod write;

pub use self::author::{Actor, Author, RequestMatch};
pub use self::fields::{FieldMatch, FieldRequest, LogShortfall};
pub use self::object_log::{LogCoverage, ObjectLog, can_be_under};
pub use self::rollouts::{RolloutQuery, WorkloadWrite, match_rollouts};
