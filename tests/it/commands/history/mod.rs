//! `history`: what changed, when, and who did it.

mod export;
mod live;
mod saved;
