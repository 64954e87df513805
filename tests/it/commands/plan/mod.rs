//! `plan`: what the next deploy will do.

mod live;
mod overview;
mod random_histories;
mod undone;
