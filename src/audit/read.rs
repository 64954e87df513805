//! Reads Kubernetes audit logs, and keeps the successful writes that the caller wants. A log can be many gigabytes, so
//! it is streamed.
//!
//! There are three steps. `split` cuts the text into records. `formats` recognises each record's format by its keys,
//! and picks its reader. The reader passes the request to the `collector`.

use std::path::{Path, PathBuf};

use super::collector::{AuditLog, WriteCollector, WriteFilter};
use super::lookahead::LookaheadReader;
use super::split;
use crate::model::problem::Problem;
use crate::store::files::{self, unreadable};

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
