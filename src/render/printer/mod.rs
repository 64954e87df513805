//! The one printer of text for people. Views give it spans that say what they are, and it styles them last.

mod cell;
mod page;
mod style;
mod wrapping;

use jiff::Timestamp;

pub use self::cell::{Cell, Label, Line, cut};
pub use self::page::{Page, widths};
pub use self::wrapping::{fold, sentence_words, wrap};

#[derive(Clone, Copy)]
pub struct Look {
    pub color: bool,
    /// The terminal's, or `None` in a pipe and for `-o wide`.
    pub width: Option<usize>,
    pub wide: bool,
    /// The text will be read on another day, so it has dates and no ages.
    pub is_kept: bool,
    pub now: Timestamp,
}
