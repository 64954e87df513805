//! `kubectl owners`: who owns each field of a Kubernetes object, and what has drifted.
//!
//! The command line and its JSON are the interface. The library only starts the program.

mod analysis;
mod cli;
mod cluster;
mod input;
mod model;
mod render;

pub use cli::run;
