//! Functions from objects to plain report data. Nothing here reads a clock, a file or a socket.

pub mod additions;
pub mod drift;
pub mod notes;
pub mod ownership;
pub mod show;
pub mod subject;
