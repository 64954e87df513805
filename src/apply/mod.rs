//! What a write does to an object. Nothing here knows who is writing.

mod conflicts;
pub mod entries;
pub mod forecast;
pub mod foresee;
mod json_patch;
pub mod rehearsal;
pub mod rejection;
pub mod server_side;
pub mod stored;
pub mod three_way;
pub mod typed;

#[cfg(test)]
#[path = "../../tests/engine/mod.rs"]
mod tests;
