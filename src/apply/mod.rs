//! What a write does to an object. Nothing here knows who is writing.

mod conflicts;
pub mod entries;
pub mod forecast;
#[allow(dead_code)]
pub mod foresee;
mod json_patch;
pub mod rehearsal;
pub mod rejection;
pub mod server_side;
pub mod stored;
#[allow(dead_code)]
pub mod three_way;
pub mod typed;

#[cfg(test)]
#[path = "../../tests/engine/mod.rs"]
mod tests;
