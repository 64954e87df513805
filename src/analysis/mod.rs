//! Functions from objects to plain report data. Nothing here reads a clock, a file or a socket.

pub mod additions;
pub mod attribution;
pub mod autoscaler;
pub mod census;
pub mod change;
pub mod commands;
pub mod drift;
pub mod fights;
pub mod findings;
pub mod notes;
pub mod ownership;
pub mod plan;
pub mod repair;
pub mod selection;
pub mod show;
pub mod subject;
pub mod why;

/// The word for a change between two values, either of which may be absent.
fn verb<T>(before: Option<T>, after: Option<T>) -> &'static str {
    match (before, after) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}
