//! Reads Kubernetes audit logs, and keeps the successful writes that the caller wants. A log can be many gigabytes, so
//! it is streamed.
//!
//! There are three steps. `json` or `yaml` cuts the text into records. `wrappers` recognises each record's format by
//! its keys, and picks a reader: `event` for the API server's own format, or that of a log store such as `gke` or
//! `cloudwatch`. The reader passes the request to the `collector`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::collector::WriteCollector;
use super::split::{self, LookaheadReader};
use super::write::{LogSpan, LoggedWrite, WriteOutline};
use crate::model::problem::Problem;
use crate::store::files::{self, unreadable};

/// Decides whether a write is wanted. It is called before any body is parsed, and may be called twice for one write.
pub type WriteFilter<'a> = &'a dyn Fn(&WriteOutline) -> bool;

/// What was read from all the given logs.
#[derive(Default)]
pub struct AuditLog {
    /// Oldest first, and each request once.
    pub writes: Vec<LoggedWrite>,
    /// The time that the logs cover, counting unwanted events too. `None` if there were no events.
    pub span: Option<LogSpan>,
    /// The minutes since the epoch in which there was an event.
    pub minutes: BTreeSet<i64>,
    pub damaged_lines: usize,
    /// The files that could not be read to the end. The writes before each failure are kept.
    pub failures: Vec<Problem>,
    /// Files in a folder that hold no event.
    pub other_files: Vec<String>,
}

/// Reads files, folders with their subfolders, and `-`. Calls `progress` from time to time with the bytes read so far.
pub fn read(paths: &[PathBuf], is_wanted: WriteFilter, progress: &dyn Fn(u64)) -> AuditLog {
    let mut reader = AuditReader { collector: WriteCollector::new(is_wanted), bytes: 0, progress };
    paths.iter().for_each(|path| reader.read_path(path));
    reader.collector.finish()
}

pub const PROGRESS_STEP: u64 = 8 << 20;

struct AuditReader<'a> {
    collector: WriteCollector<'a>,
    bytes: u64,
    progress: &'a dyn Fn(u64),
}

impl AuditReader<'_> {
    fn read_path(&mut self, path: &Path) {
        let events_before = self.collector.events;
        let outcome =
            if path.is_dir() && !files::is_stdin(path) { self.read_folder(path) } else { self.read_file(path) };

        match outcome {
            Err(problem) => self.fail(path, problem),
            Ok(()) if self.collector.events == events_before => self.fail(path, no_events()),
            Ok(()) => {}
        }
    }

    /// Rotated and exported logs have no common file extension, so every file that is not hidden is tried.
    fn read_folder(&mut self, folder: &Path) -> Result<(), Problem> {
        for path in files::sorted_paths(folder).map_err(unreadable)? {
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            // Links to folders can form a loop.
            if is_hidden || (path.is_dir() && path.is_symlink()) {
                continue;
            }

            let outcome = if path.is_dir() { self.read_folder(&path) } else { self.read_file_in_folder(&path) };
            outcome.unwrap_or_else(|problem| self.fail(&path, problem));
        }
        Ok(())
    }

    fn read_file_in_folder(&mut self, path: &Path) -> Result<(), Problem> {
        let (events_before, damaged_before) = (self.collector.events, self.collector.log.damaged_lines);
        self.read_file(path)?;

        if self.collector.events == events_before {
            self.collector.log.damaged_lines = damaged_before;
            self.collector.log.other_files.push(files::name_of(path));
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<(), Problem> {
        let mut count_bytes = |more: usize| {
            let step_before = self.bytes / PROGRESS_STEP;
            self.bytes += more as u64;
            if self.bytes / PROGRESS_STEP > step_before {
                (self.progress)(self.bytes);
            }
        };
        let mut text = LookaheadReader::new(files::open(path)?, &mut count_bytes);

        if split::is_yaml(text.ahead()) {
            split::read_yaml(text, &mut self.collector)
        } else {
            split::read_json(text, &mut self.collector)
        }
    }

    fn fail(&mut self, path: &Path, problem: Problem) {
        self.collector.log.failures.push(problem.about(files::name_of(path)));
    }
}

fn no_events() -> Problem {
    Problem::new("holds no audit events")
        .hint("expected audit.k8s.io/v1 events, or their export as JSON from EKS, AKS, GKE, OpenShift or Loki")
}
