//! Reads Kubernetes audit logs, and keeps the successful writes that the caller wants. A log can be many gigabytes, so
//! it is streamed.
//!
//! There are three steps. `split` cuts the text into records. `formats` recognises each record's format by its keys,
//! and picks its reader. The reader passes the request to the `collector`. If only some of the wanted writes make the
//! answer, the logs are read a second time for their `context`.

use std::path::PathBuf;

use super::collector::{WriteCollector, WriteFilter, WriteKeeper, WriteSet};
use super::context::{ContextKeeper, WriteQuery};
use super::coverage::LogCoverage;
use super::log_files::{LogFile, LogPath};
use super::lookahead::LookaheadReader;
use super::split;
use super::write::{LoggedWrite, WriteOutline};
use crate::model::problem::Problem;
use crate::store::files;

pub const PROGRESS_STEP: u64 = 8 << 20;

/// What was read from all the given logs.
#[derive(Default)]
pub struct AuditLog {
    /// Oldest first, and each request once.
    pub writes: Vec<LoggedWrite>,
    /// It counts unwanted events too. `None` if there were no events.
    pub coverage: Option<LogCoverage>,
    pub damaged_lines: usize,
    /// The files that could not be read to the end. The writes before each failure are kept.
    pub failures: Vec<Problem>,
    /// Files in a folder that hold no event.
    pub other_files: Vec<String>,
}

/// How far a pass over the logs has come, in bytes of the files as they are stored.
#[derive(Clone, Copy)]
pub struct ReadProgress {
    pub bytes: u64,
    /// `None` if a log comes through a pipe.
    pub total: Option<u64>,
    pub is_second_pass: bool,
}

/// Reads files, folders with their subfolders, and `-`. With no `query`, every wanted write is kept.
pub fn read(
    paths: &[PathBuf],
    is_wanted: WriteFilter,
    query: Option<WriteQuery>,
    progress: &dyn Fn(ReadProgress),
) -> AuditLog {
    let mut log = AuditLog::default();
    let mut paths: Vec<_> = paths.iter().map(|path| LogPath::list(path, &mut log.failures)).collect();
    if query.is_some() {
        paths.retain_mut(|path| path.copy_pipes().map_err(|problem| log.failures.push(problem)).is_ok());
    }

    let mut answer = AnswerKeeper { is_wanted, query, writes: WriteSet::default(), has_context: false };
    let mut first = LogPass::new(&paths, &mut answer, progress);
    let events: Vec<_> = paths.iter().flat_map(|path| first.read_path(path, &mut log)).collect();

    log.damaged_lines = first.collector.damaged_lines;
    log.coverage = first.collector.times.coverage(log.damaged_lines > 0);
    log.writes = answer.writes.into_writes();

    if let Some(query) = query.filter(|_| answer.has_context) {
        let mut context = ContextKeeper::new(&log.writes, is_wanted, query);
        let mut second = LogPass::new(&paths, &mut context, progress);
        second.progress.is_second_pass = true;

        for (file, events) in paths.iter().flat_map(|path| &path.files).zip(events) {
            // Any other failure was reported the first time.
            if second.read_file(file).0 < events {
                log.failures.push(was_replaced().about(files::name_of(&file.path)));
            }
        }
        let mut context = context.into_writes();
        context.append(&mut log.writes);
        log.writes = context;
    }

    // This sorts the keys apart. A plain stable sort would take as much memory again as the writes.
    log.writes.sort_by_cached_key(|write| write.received);
    log
}

/// The first pass over the logs.
struct AnswerKeeper<'a> {
    is_wanted: WriteFilter<'a>,
    query: Option<WriteQuery<'a>>,
    writes: WriteSet,
    /// Some wanted write was not asked for.
    has_context: bool,
}

impl WriteKeeper for AnswerKeeper<'_> {
    fn wants(&mut self, write: &WriteOutline) -> bool {
        (self.is_wanted)(write)
    }

    fn keep(&mut self, mut write: LoggedWrite) {
        if write.is_helm_bookkeeping() {
            write.drop_bodies();
        }
        if self.query.is_none_or(|query| (query.is_asked_for)(&write)) {
            self.writes.add(write);
        } else {
            self.has_context = true;
        }
    }
}

struct LogPass<'a> {
    collector: WriteCollector<'a>,
    progress: ReadProgress,
    show_progress: &'a dyn Fn(ReadProgress),
}

impl<'a> LogPass<'a> {
    fn new(paths: &[LogPath], keeper: &'a mut dyn WriteKeeper, show_progress: &'a dyn Fn(ReadProgress)) -> Self {
        let total = paths.iter().flat_map(|path| &path.files).map(LogFile::size).sum();
        let progress = ReadProgress { bytes: 0, total, is_second_pass: false };
        Self { collector: WriteCollector::new(keeper), progress, show_progress }
    }

    /// Returns the number of events in each file.
    fn read_path(&mut self, path: &LogPath, log: &mut AuditLog) -> Vec<usize> {
        let mut counts = Vec::new();
        for file in &path.files {
            let damaged_before = self.collector.damaged_lines;
            let (events, outcome) = self.read_file(file);
            counts.push(events);

            match outcome {
                Err(problem) if !path.is_folder => {
                    log.failures.push(problem.about(files::name_of(&file.path)));
                    return counts;
                }
                Err(problem) => log.failures.push(problem.about(files::name_of(&file.path))),
                Ok(()) if events == 0 && path.is_folder => {
                    self.collector.damaged_lines = damaged_before;
                    log.other_files.push(files::name_of(&file.path));
                }
                Ok(()) => {}
            }
        }

        if counts.iter().all(|events| *events == 0) {
            log.failures.push(no_events().about(files::name_of(&path.path)));
        }
        counts
    }

    /// Returns the number of its events, and whether it was read to its end.
    fn read_file(&mut self, file: &LogFile) -> (usize, Result<(), Problem>) {
        let count_bytes = |more: usize| {
            let step_before = self.progress.bytes / PROGRESS_STEP;
            self.progress.bytes += more as u64;
            if self.progress.bytes / PROGRESS_STEP > step_before {
                (self.show_progress)(self.progress);
            }
        };

        let events_before = self.collector.events;
        let outcome = file.open(count_bytes).map(LookaheadReader::new).and_then(|mut text| {
            if split::is_yaml(text.ahead()) {
                split::read_yaml(text, &mut self.collector)
            } else {
                split::read_json(text, &mut self.collector)
            }
        });
        self.collector.times.end_file();
        (self.collector.events - events_before, outcome)
    }
}

fn no_events() -> Problem {
    Problem::new("holds no audit events")
        .hint("expected audit.k8s.io/v1 events, or their export as JSON from EKS, AKS, GKE, OpenShift or Loki")
}

fn was_replaced() -> Problem {
    Problem::new("was replaced while it was read, so earlier values may be wrong").hint("read a copy of the logs")
}
