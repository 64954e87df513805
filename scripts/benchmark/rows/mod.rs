//! A module for each table.

pub mod audit;
pub mod growth;
pub mod history;
pub mod memory;
pub mod round_trips;
pub mod speed;

/// What `drift -o json` prints for an object that was compared in full, and is clean.
fn clean_against(baseline: &str) -> String {
    format!(r#""drift":{{"baseline":"{baseline}","changes":[]}}"#)
}
