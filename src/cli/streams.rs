//! Results go to standard output as they arrive, and all else to standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{Report, Summary, Visibility};
use crate::output::terminal::{complain, show_progress};
use crate::output::{Chunk, Ending, Format};
use crate::redact::Secrets;
use crate::run::{PendingReport, Reporter, Verdict};

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Found = 1,
    Failed = 2,
    NoBaseline = 3,
    /// As a shell reports SIGINT and SIGPIPE.
    Interrupted = 130,
    ReaderLeft = 141,
}

pub struct Output {
    format: Box<dyn Format>,
    secrets: Secrets,
    printed: Mutex<Printed>,
}

/// What has been printed so far, and what waits for the end.
#[derive(Default)]
struct Printed {
    pieces: usize,
    room: usize,
    pieces_left_out: usize,
    reports: usize,
    held: Vec<String>,
    /// It is printed if no other report comes.
    alone: Option<Chunk>,
    /// It is said if nothing is printed.
    stand_in: Option<Notice>,
    summary: Option<Box<dyn Summary>>,
    problems: Vec<Problem>,
    /// Kept only for a format that repeats them.
    notices: Vec<String>,
    afterwords: Vec<Notice>,
    context: Option<String>,
    write_error: Option<io::Error>,
    is_closed: bool,
}

impl Printed {
    fn piece(&mut self, piece: Chunk) -> ControlFlow<()> {
        let Some(room) = self.room.checked_sub(piece.text.len() + piece.held.len()) else {
            self.pieces_left_out += 1;
            return ControlFlow::Continue(());
        };

        self.room = room;
        self.pieces += 1;
        self.held.extend(Some(piece.held).filter(|held| !held.is_empty()));
        self.write(&[if self.pieces == 1 { piece.opening } else { piece.separator }, &piece.text])
    }

    /// Breaks once nobody is reading.
    fn write(&mut self, parts: &[&str]) -> ControlFlow<()> {
        if self.write_error.is_none() {
            let mut out = io::stdout().lock();
            let written = parts.iter().try_for_each(|part| out.write_all(part.as_bytes()));
            self.write_error = written.and_then(|()| out.flush()).err();
        }
        if self.write_error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Output {
    pub fn new(format: Box<dyn Format>, secrets: Secrets) -> Self {
        Self { printed: Mutex::new(Printed { room: format.room(), ..Printed::default() }), format, secrets }
    }

    fn printed(&self) -> MutexGuard<'_, Printed> {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the output and the process. The lock is kept, so that nothing more is printed.
    pub fn interrupt(&self) {
        self.problem(Problem::new("interrupted, so these results are incomplete"));
        let mut printed = self.printed();
        if !printed.is_closed {
            self.write_ending(&mut printed);
            std::process::exit(Exit::Interrupted as i32);
        }
    }

    pub fn close(&self, verdict: Result<Verdict, Problem>, is_gate: bool) -> Exit {
        let verdict = verdict.map_err(|problem| self.problem(problem));
        let mut printed = self.printed();
        self.write_ending(&mut printed);

        match printed.write_error.take() {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                complain(&format!("error: cannot write the output: {error}"));
                return Exit::Failed;
            }
            Some(_) if is_gate => return Exit::ReaderLeft,
            _ => {}
        }
        match verdict.ok().filter(|_| printed.problems.is_empty()) {
            Some(Verdict::Clean) => Exit::Done,
            Some(Verdict::Found) => Exit::Found,
            Some(Verdict::Incomplete) => Exit::NoBaseline,
            None => Exit::Failed,
        }
    }

    fn write_ending(&self, printed: &mut Printed) {
        printed.is_closed = true;
        if let Some(piece) = printed.alone.take().filter(|_| printed.reports == 1) {
            _ = printed.piece(piece);
        }
        if let Some(notice) = printed.stand_in.take().filter(|_| printed.pieces == 0 && printed.problems.is_empty()) {
            self.say(printed, &notice);
        }
        let afterwords: Vec<_> = printed.afterwords.iter().map(|notice| self.screened(notice)).collect();

        let closing = self.format.close(&Ending {
            has_pieces: printed.pieces > 0,
            pieces_left_out: printed.pieces_left_out,
            held: &printed.held,
            summary: printed.summary.as_deref(),
            problems: &printed.problems,
            notices: &[&printed.notices[..], &afterwords].concat(),
            context: printed.context.as_deref(),
        });
        _ = printed.write(&[&closing.text]);
        closing.aside.lines().for_each(complain);

        // They speak of the whole run, which a reader who left has cut short.
        if printed.write_error.is_none() {
            afterwords.iter().for_each(|line| complain(line));
        }
    }

    fn say(&self, printed: &mut Printed, notice: &Notice) {
        let line = self.screened(notice);
        complain(&line);
        if self.format.repeats_notices() {
            printed.notices.push(line);
        }
    }

    fn screened(&self, notice: &Notice) -> String {
        self.secrets.screen(&notice.to_string())
    }
}

impl Reporter for Output {
    fn prepare(&self, report: &Report) -> PendingReport<'_> {
        let visibility = if self.format.is_data() { Visibility::Always } else { report.visibility.clone() };
        let piece =
            if matches!(visibility, Visibility::Never(_)) { Chunk::default() } else { self.format.render(report) };

        Box::new(move || {
            let mut printed = self.printed();
            printed.reports += 1;
            match visibility {
                Visibility::Always => return printed.piece(piece),
                Visibility::IfAlone => printed.alone = Some(piece),
                Visibility::Never(notice) => printed.stand_in = Some(notice),
            }
            ControlFlow::Continue(())
        })
    }

    fn set_context(&self, context: &str) {
        self.printed().context = Some(context.into());
    }

    fn set_summary(&self, summary: Box<dyn Summary>) {
        self.printed().summary = Some(summary);
    }

    fn problem(&self, problem: Problem) {
        let problem = self.secrets.screen_problem(problem);
        let mut printed = self.printed();
        // Many objects can fail for one reason, such as a server that is down.
        if printed.problems.last() == Some(&problem) {
            return;
        }

        complain(&format!("error: {}", problem.message));
        problem.hint_with_command().iter().for_each(|hint| complain(&format!("  hint: {hint}")));
        printed.problems.push(problem);
    }

    /// Someone who is looking at the summary is not told twice.
    fn problem_in_summary(&self, problem: Problem) {
        if self.format.is_data() || !io::stdout().is_terminal() {
            self.problem(problem);
        } else {
            self.printed().problems.push(self.secrets.screen_problem(problem));
        }
    }

    fn has_problems(&self) -> bool {
        !self.printed().problems.is_empty()
    }

    fn notice(&self, notice: Notice) {
        match notice {
            // The log of `-v` is no part of the result.
            Notice::Request(_) => complain(&self.screened(&notice)),
            _ => self.say(&mut self.printed(), &notice),
        }
    }

    fn final_notice(&self, notice: Notice) {
        self.printed().afterwords.push(notice);
    }

    fn progress(&self, notice: Option<Notice>) {
        show_progress(&notice.map(|notice| notice.to_string()).unwrap_or_default());
    }
}
