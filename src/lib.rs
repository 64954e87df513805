//! `kubectl owners`: who owns each field of a Kubernetes object, and what has drifted.
//!
//! The command line and its JSON are the interface. The library only starts the program.

mod apply;
mod audit;
mod cli;
mod commands;
mod config;
mod deployers;
mod flags;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod model;
mod output;
mod redact;
mod report;
mod run;
mod store;

pub use self::cli::main;
