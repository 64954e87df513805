//! A verdict is only as good as its reads: what could not be read is said, and never passes for clean.

pub mod fixtures;
mod judge;
mod side_reads;
mod sweep;
