//! The `kubectl owners` plugin.
#![allow(dead_code)]
mod analysis;
mod cluster;
mod input;
mod model;
