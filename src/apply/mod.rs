//! What a write does to an object. Nothing here knows which tool is writing, or sends a request itself.
//!
//! Start with `simulation`, which plays a sequence of writes on a copy. It computes each write with `server_side` or
//! `client_side`, and then has a server check the result through `dry_run`. With no server, `defaults` and `validation`
//! stand in for it. `typed` and `entries` are the operations on values and on managedFields that all of these share.

pub mod client_side;
pub mod defaults;
pub mod dry_run;
pub mod entries;
pub mod json_patch;
pub mod rejection;
pub mod server_side;
pub mod simulation;
pub mod typed;
pub mod validation;

#[cfg(test)]
#[path = "../../tests/apply/mod.rs"]
mod tests;
