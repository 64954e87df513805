//! What a write does to an object. Nothing here knows who is writing.

pub mod stored;
pub mod typed;
