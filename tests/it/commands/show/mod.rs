//! `show`: who owns each field.

mod live;
mod manifest;
mod saved;
#[cfg(target_os = "linux")]
mod terminal;
