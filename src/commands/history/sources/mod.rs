//! The sources of events. Each file turns one kind of record into events.

pub mod audit_log;
pub mod helm;
pub mod managed_fields;
pub mod rollouts;
pub mod syncs;
