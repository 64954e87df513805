//! The vocabulary that all other modules share: objects, paths, field sets, managedFields entries and schemas. Start
//! with `object`, `entry`, `field_set` and `path`.
//!
//! This is plain data. Nothing here reads a clock, a file or a socket.

pub mod audit;
pub mod catalog;
pub mod chart;
pub mod config;
pub mod duration;
pub mod edit;
pub mod entry;
pub mod field_set;
pub mod globs;
pub mod labels;
pub mod lookup;
pub mod named;
pub mod nesting;
pub mod object;
pub mod packed;
pub mod pasted;
pub mod patch;
pub mod path;
pub mod problem;
pub mod quantity;
pub mod reading;
pub mod release;
pub mod schema;
pub mod selector;
pub mod server_syntax;
pub mod short_path;
pub mod value;

#[cfg(test)]
pub mod arbitrary;
mod lineage;
pub mod revision;
