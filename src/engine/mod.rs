//! Fetches what an analysis asks for, from a cluster or from files alike. It knows no flags and no terminal.

mod aiming;
mod audience;
mod audit;
mod case;
pub mod commands;
pub mod completion;
mod drive;
mod gaps;
mod judge;
mod logs;
mod manifests;
mod memo;
mod origins;
mod past;
mod pipeline;
mod releases;
mod results;
mod run;
mod selection;
mod source;
mod study;
mod units;

pub use self::audience::{Audience, Delivery, Verdict};
pub use self::run::{Run, RunOptions};
pub use self::selection::{Selection, Target};
pub use crate::cluster::ConnectionFlags;
