//! `fix` against a real server, and the other commands that undo a change.

mod keep;
mod ownership;
mod random_edits;
mod revert;
mod undo;
