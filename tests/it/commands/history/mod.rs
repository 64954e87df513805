//! `history`: what changed, when, and who did it.

mod live;
mod saved;
