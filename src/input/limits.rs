//! Bounds on one object. An API server accepts 3 MiB, so at most 1.5 million values.

use crate::model::problem::Problem;
pub use crate::model::value::{MAX_DEPTH, too_deep};

/// Of text, with its indentation.
pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_VALUES: usize = 4_000_000;
/// What YAML anchors and aliases may copy, counted as the bytes that it would take in memory.
pub const MAX_ALIAS_BYTES: usize = 128 << 20;

pub fn too_large() -> Problem {
    Problem::new("an object is larger than the limit of 64 MiB")
}

pub fn too_many_values() -> Problem {
    Problem::new("an object has more than the limit of 4,000,000 values")
}

pub fn too_many_aliases() -> Problem {
    Problem::new("YAML aliases expand past the limit of 128 MiB")
}
