//! `drift`: what differs from what was declared.

mod all_kinds;
mod live;
mod releases;
pub mod trial;
