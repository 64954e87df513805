//! `why`: who set a field, and where its value comes from.

mod live;
mod origin;
mod trial;
