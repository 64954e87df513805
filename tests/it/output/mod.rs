//! The formats.

mod compatibility;
mod lists;
mod lists_live;
mod markdown;
mod snapshots;
