//! The one printer of text for people. Views give it spans that say what they are, and it styles them last.

mod cell;
mod page;
mod style;

use jiff::Timestamp;

pub use self::cell::{Cell, Label, cut};
pub use self::page::{Page, widths, wrap};

#[derive(Clone, Copy)]
pub struct Look {
    pub color: bool,
    /// The terminal's, or `None` in a pipe and for `-o wide`.
    pub width: Option<usize>,
    pub wide: bool,
    pub now: Timestamp,
}
