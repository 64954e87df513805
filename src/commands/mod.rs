//! The commands, each in its own folder. A folder's `mod.rs` has the flags, the help and the run, `analysis.rs` turns
//! objects into facts, and `report.rs` turns facts into words.
//!
//! A command may use what another exports from its `mod.rs`, but two commands never use each other.

pub mod drift;
pub mod fix;
pub mod history;
pub mod plan;
pub mod scan;
pub mod show;
#[cfg(test)]
mod tests;
pub mod watch;
pub mod why;
