//! A file for each command: which analysis it runs on each object, and what it concludes.
//!
//! Objects in, typed facts out. Nothing here words a sentence, or reads a clock, a file or a socket.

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
