//! What a write does to an object. Nothing here knows who is writing.

pub mod client_side;
pub mod defaults;
pub mod dry_run;
pub mod entries;
mod json_patch;
pub mod rejection;
pub mod server_side;
pub mod simulation;
pub mod typed;
pub mod validation;

#[cfg(test)]
#[path = "../../tests/engine/mod.rs"]
mod tests;
