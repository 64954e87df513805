//! The `kubectl owners` plugin.
#![allow(dead_code)]
mod model;
