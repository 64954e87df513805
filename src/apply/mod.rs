//! What a write does to an object. Nothing here knows who is writing.

mod conflicts;
pub mod entries;
pub mod forecast;
mod json_patch;
pub mod rehearsal;
pub mod rejection;
pub mod server_side;
pub mod stored;
pub mod typed;
