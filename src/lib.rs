//! `kubectl owners`: who owns each field of a Kubernetes object, and what has drifted.
//!
//! The command line and its JSON are the interface. The library only starts the program.

mod analysis;
mod apply;
mod audit;
mod cli;
mod cluster;
mod engine;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod input;
mod model;
mod render;
mod report;
mod tools;

pub use cli::run;
