//! The `kubectl owners` plugin.
#![allow(dead_code)]
mod analysis;
mod input;
mod model;
