//! Writes a run to the standard streams, and decides the exit code. Reports go to standard output as they arrive.
//! Errors, warnings and progress go to standard error.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{ReleaseReport, Report, Summary, Visibility};
use crate::output::terminal::{print_stderr, show_progress};
use crate::output::{Chunk, Format, RunEnd};
use crate::redact::Secrets;
use crate::run::{PendingReport, Reporter, Verdict};

/// The exit codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Found = 1,
    Failed = 2,
    NoBaseline = 3,
    /// This and the next are the codes that a shell gives for SIGINT and SIGPIPE.
    Interrupted = 130,
    BrokenPipe = 141,
}

/// The [`Reporter`] that writes to standard output and standard error.
pub struct StreamReporter {
    format: Box<dyn Format>,
    secrets: Secrets,
    state: Mutex<OutputState>,
}

/// What has been printed so far, and what waits for the end.
#[derive(Default)]
struct OutputState {
    chunks: usize,
    /// How many more bytes the format allows.
    room: usize,
    chunks_left_out: usize,
    reports: usize,
    held: Vec<String>,
    /// A report that is printed only if it turns out to be the only one.
    if_alone: Option<Chunk>,
    /// The reports that wait for their group's heading.
    groups: BTreeMap<String, Vec<Chunk>>,
    releases: Vec<ReleaseReport>,
    /// A notice that is printed if no report is.
    empty_notice: Option<Notice>,
    summary: Option<Box<dyn Summary>>,
    problems: Vec<Problem>,
    /// Kept only for a format that repeats them.
    notices: Vec<String>,
    final_notices: Vec<Notice>,
    context: Option<String>,
    write_error: Option<io::Error>,
    is_closed: bool,
}

impl OutputState {
    fn print_chunk(&mut self, chunk: Chunk) -> ControlFlow<()> {
        let Some(room) = self.room.checked_sub(chunk.text.len() + chunk.deferred.len()) else {
            self.chunks_left_out += 1;
            return ControlFlow::Continue(());
        };

        self.room = room;
        self.chunks += 1;
        self.held.extend(Some(chunk.deferred).filter(|held| !held.is_empty()));

        // Standard output is flushed at each line, so writing the two apart would double the system calls.
        let opening = if self.chunks == 1 { chunk.header } else { chunk.separator };
        self.write(&[opening, &chunk.text].concat())
    }

    /// Breaks once a write has failed.
    fn write(&mut self, text: &str) -> ControlFlow<()> {
        if self.write_error.is_none() {
            let mut out = io::stdout().lock();
            self.write_error = out.write_all(text.as_bytes()).and_then(|()| out.flush()).err();
        }
        if self.write_error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl StreamReporter {
    pub fn new(format: Box<dyn Format>, secrets: Secrets) -> Self {
        Self { state: Mutex::new(OutputState { room: format.max_bytes(), ..OutputState::default() }), format, secrets }
    }

    fn state(&self) -> MutexGuard<'_, OutputState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the output and the process. The lock is kept, so that nothing more is printed.
    pub fn interrupt(&self) {
        self.problem(Problem::new("interrupted, so these results are incomplete"));
        let mut state = self.state();
        if !state.is_closed {
            self.write_ending(&mut state);
            std::process::exit(Exit::Interrupted as i32);
        }
    }

    pub fn close(&self, verdict: Result<Verdict, Problem>, is_gate: bool) -> Exit {
        let verdict = verdict.map_err(|problem| self.problem(problem));
        let mut state = self.state();
        self.write_ending(&mut state);

        match state.write_error.take() {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                print_stderr(&format!("error: cannot write the output: {error}"));
                return Exit::Failed;
            }
            Some(_) if is_gate => return Exit::BrokenPipe,
            _ => {}
        }
        match verdict.ok().filter(|_| state.problems.is_empty()) {
            Some(Verdict::Clean) => Exit::Done,
            Some(Verdict::Found) => Exit::Found,
            Some(Verdict::Incomplete) => Exit::NoBaseline,
            None => Exit::Failed,
        }
    }

    fn write_ending(&self, state: &mut OutputState) {
        state.is_closed = true;
        // A run that ends early has printed no headings.
        _ = std::mem::take(&mut state.groups).into_values().flatten().try_for_each(|chunk| state.print_chunk(chunk));
        if let Some(chunk) = state.if_alone.take().filter(|_| state.reports == 1) {
            _ = state.print_chunk(chunk);
        }
        if let Some(notice) = state.empty_notice.take().filter(|_| state.chunks == 0 && state.problems.is_empty()) {
            self.print_notice(state, &notice);
        }
        let final_notices: Vec<_> = state.final_notices.iter().map(|notice| self.screened(notice)).collect();

        let closing = self.format.footer(&RunEnd {
            has_chunks: state.chunks > 0,
            chunks_left_out: state.chunks_left_out,
            deferred: &state.held,
            summary: state.summary.as_deref(),
            releases: &state.releases,
            problems: &state.problems,
            notices: &[&state.notices[..], &final_notices].concat(),
            context: state.context.as_deref(),
        });
        _ = state.write(&closing.text);
        closing.stderr.lines().for_each(print_stderr);

        // These notices are about the whole run, so they are dropped if a closed pipe cut it short.
        if state.write_error.is_none() {
            final_notices.iter().for_each(|line| print_stderr(line));
        }
    }

    fn print_notice(&self, state: &mut OutputState, notice: &Notice) {
        let line = self.screened(notice);
        print_stderr(&line);
        if self.format.includes_notices() {
            state.notices.push(line);
        }
    }

    fn screened(&self, notice: &Notice) -> String {
        self.secrets.hide_credentials(&notice.to_string())
    }
}

impl Reporter for StreamReporter {
    fn prepare(&self, report: &Report) -> PendingReport<'_> {
        let visibility = if self.format.is_machine_readable() { Visibility::Always } else { report.visibility.clone() };
        let chunk =
            if matches!(visibility, Visibility::Never(_)) { Chunk::default() } else { self.format.render(report) };

        Box::new(move || {
            let mut state = self.state();
            state.reports += 1;
            match visibility {
                Visibility::Always => return state.print_chunk(chunk),
                Visibility::IfAlone => state.if_alone = Some(chunk),
                Visibility::InGroup(group) => state.groups.entry(group).or_default().push(chunk),
                Visibility::Never(notice) => state.empty_notice = Some(notice),
            }
            ControlFlow::Continue(())
        })
    }

    fn set_context(&self, context: &str) {
        self.state().context = Some(context.into());
    }

    fn print_group(&self, group: &str, heading: &dyn Summary) -> ControlFlow<()> {
        let heading = Some(self.format.render_heading(heading));
        let heading = heading.filter(|chunk| !chunk.text.is_empty() || !chunk.deferred.is_empty());

        let mut state = self.state();
        let reports = state.groups.remove(group).unwrap_or_default();
        heading.into_iter().chain(reports).try_for_each(|chunk| state.print_chunk(chunk))
    }

    fn add_release(&self, mut release: ReleaseReport) {
        release.refusal = release.refusal.map(|refusal| self.secrets.hide_credentials(&refusal));
        self.state().releases.push(release);
    }

    fn set_summary(&self, summary: Box<dyn Summary>) {
        self.state().summary = Some(summary);
    }

    fn problem(&self, problem: Problem) {
        let problem = self.secrets.redact_problem(problem);
        let mut state = self.state();
        // Many objects can fail for one reason, such as a server that is down.
        if state.problems.last() == Some(&problem) {
            return;
        }

        print_stderr(&format!("error: {}", problem.message));
        problem.hint_with_command().iter().for_each(|hint| print_stderr(&format!("  hint: {hint}")));
        state.problems.push(problem);
    }

    /// On a terminal the summary already shows the problem, so it only counts for the exit code.
    fn problem_in_summary(&self, problem: Problem) {
        if self.format.is_machine_readable() || !io::stdout().is_terminal() {
            self.problem(problem);
        } else {
            self.state().problems.push(self.secrets.redact_problem(problem));
        }
    }

    fn has_problems(&self) -> bool {
        !self.state().problems.is_empty()
    }

    fn notice(&self, notice: Notice) {
        match notice {
            // The log of `-v` is no part of the result.
            Notice::Request(_) => print_stderr(&self.screened(&notice)),
            _ => self.print_notice(&mut self.state(), &notice),
        }
    }

    fn final_notice(&self, notice: Notice) {
        self.state().final_notices.push(notice);
    }

    fn progress(&self, notice: Option<Notice>) {
        show_progress(&notice.map(|notice| notice.to_string()).unwrap_or_default());
    }
}
