//! A file for each command: which analysis it runs on each object, and what it concludes.

pub mod drift;
pub mod fix;
pub mod history;
pub mod plan;
pub mod scan;
pub mod show;
pub mod watch;
pub mod why;
