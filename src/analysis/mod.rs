//! Objects in, typed facts out. Nothing here words a sentence, or reads a clock, a file or a socket.

pub mod acceptance;
mod additions;
#[cfg(any(test, fuzzing))]
pub mod alone;
pub mod autoscaler;
pub mod bearing;
pub mod census;
pub mod change;
pub mod completeness;
mod differences;
pub mod digest;
pub mod drift;
pub mod fights;
pub mod filter;
pub mod findings;
pub mod history;
pub mod next_step;
pub mod note;
pub mod origin;
mod outlook;
pub mod ownership;
pub mod plan;
pub mod pruning;
pub mod repair;
pub mod selection;
pub mod subject;
pub mod surroundings;
pub mod why;

#[cfg(test)]
mod tests;
