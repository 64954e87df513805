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
mod kinds;
mod kustomization;
mod logs;
mod manifests;
mod memo;
mod namespaces;
mod origins;
mod past;
mod pipeline;
mod releases;
mod results;
mod run;
mod selection;
mod siblings;
mod source;
mod study;
mod team;
mod units;
mod unseen;
mod verdict;

pub use self::audience::{Audience, Delivery, Verdict};
pub use self::run::{ConfigFile, Run, RunOptions};
pub use self::selection::{ManifestSource, Selection, Target};
pub use crate::cluster::ConnectionFlags;
