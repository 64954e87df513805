//! `plan`: what the next deploy will do.

mod live;
mod random_histories;
