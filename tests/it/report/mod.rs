//! The parts of a report that all commands share.

pub mod printed_commands;
mod printed_commands_live;
