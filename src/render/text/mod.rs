//! Reports for people: in colour and cut to fit on a terminal, whole and one line each in a pipe.

mod changes;
pub mod drift;
mod fields;
mod outline;
mod page;
pub mod plan;
pub mod scan;
pub mod show;
pub mod watch;
pub mod why;
pub(super) mod words;

pub use self::page::{Cell, Look, Page};
