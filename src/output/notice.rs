//! What a run prints on standard error besides its errors: warnings, progress, and why there is no result.

use std::fmt;

use crate::model::problem::{Problem, abridged, counted};

#[derive(Clone, PartialEq)]
pub enum Notice {
    Warning(String),
    /// A finished request, for `-v`.
    Request(String),
    NoResources {
        namespace: Option<String>,
    },
    NoFieldMatches,
    /// Nothing that the run saw has the name that the user typed.
    Misspelled {
        noun: &'static str,
        typed: String,
        meant: String,
    },
    NoRepairs,
    NoHandEdits,
    /// A sentence on the file that `fix --keep` prints.
    Advice(String),
    /// Helm's hooks, each with its events.
    HooksNotCompared(Vec<String>),
    /// The sentence on an object's deployer.
    Deployed(String),
    ReadingAuditLog {
        bytes: u64,
        /// `None` for a pipe.
        total: Option<u64>,
        is_second_pass: bool,
    },
    ReleasesNotRead {
        cause: Problem,
    },
    NotAuditLogs {
        files: Vec<String>,
    },
    Watching {
        resource: String,
        objects: usize,
    },
    WatchExpired {
        resource: String,
    },
    WatchInterrupted {
        resource: String,
        cause: Problem,
    },
    WatchResumed {
        resource: String,
    },
    WatchLacksSchema {
        cause: Problem,
    },
    Scanning {
        kinds_done: usize,
        kinds: usize,
        objects: usize,
    },
}

/// Such as `[#####          ] 33%`. A file can grow while it is read.
fn progress_bar(done: u64, total: u64) -> String {
    const WIDTH: usize = 15;
    let percent = (done.saturating_mul(100) / total.max(1)).min(100) as usize;
    format!("[{:WIDTH$}] {percent}%", "#".repeat(percent * WIDTH / 100))
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warning(text) => write!(f, "Warning: {text}"),
            Self::Request(line) => f.write_str(line),
            Self::NoResources { namespace: None } => f.write_str("No resources found."),
            Self::NoResources { namespace: Some(name) } => write!(f, "No resources found in {name} namespace."),
            Self::NoFieldMatches => f.write_str("No field matches."),
            Self::Misspelled { noun, typed, meant } => {
                write!(f, "Warning: found no {noun} {typed}. Did you mean {meant}?")
            }
            Self::NoHandEdits => f.write_str("No hand edit was found."),
            Self::NoRepairs => f.write_str("No repair is called for. `kubectl owners fix --help` lists the actions."),
            Self::HooksNotCompared(hooks) => {
                write!(f, "Hooks come and go with their events, and were not compared: {}.", abridged(hooks, 5))
            }
            Self::Advice(line) | Self::Deployed(line) => f.write_str(line),
            Self::ReadingAuditLog { bytes, total, is_second_pass } => {
                let task = if *is_second_pass { "Finding old values" } else { "Reading the audit log" };
                match total {
                    Some(total) => write!(f, "{task} {} of {} MiB", progress_bar(*bytes, *total), total >> 20),
                    None => write!(f, "{task}: {} MiB", bytes >> 20),
                }
            }
            Self::ReleasesNotRead { cause } => write!(f, "Warning: Helm releases were not read: {}", cause.message),
            Self::NotAuditLogs { files } => write!(f, "Warning: found no audit events in {}", abridged(files, 3)),
            Self::Watching { resource, objects } => {
                write!(f, "Watching {resource}: {}. Ctrl-C ends it.", counted(*objects, "object"))
            }
            Self::WatchExpired { resource } => write!(
                f,
                "Warning: the watch of {resource} expired, so it may have missed changes. Their net effect follows."
            ),
            Self::WatchInterrupted { resource, cause } => write!(
                f,
                "Warning: the watch of {resource} was interrupted, and may have missed changes: {}",
                cause.message
            ),
            Self::WatchResumed { resource } => write!(f, "Watching {resource} again."),
            Self::WatchLacksSchema { cause } => {
                write!(
                    f,
                    "Warning: a schema was not read, so some lists and maps are compared whole: {}",
                    cause.message
                )
            }
            Self::Scanning { kinds_done, kinds, objects } => {
                write!(f, "Scanning: {kinds_done} of {kinds} kinds, {}", counted(*objects, "object"))
            }
        }
    }
}
