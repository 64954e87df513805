//! Results go to standard output as they arrive, and all else to standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::ops::ControlFlow;

use serde_json::Value;

use super::flags::{Format, View};
use crate::model::problem::Problem;
use crate::render::escape::escape;
use crate::render::json;
use crate::render::text::Page;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Found = 1,
    Failed = 2,
    NoBaseline = 3,
}

/// Writes a line to standard error, where a failure can be reported to nobody.
pub fn complain(line: &str) {
    _ = writeln!(io::stderr(), "{}", escape(line));
}

pub struct Output {
    pub view: View,
    /// Whether results are framed as one JSON document.
    is_document: bool,
    results: usize,
    problems: Vec<Problem>,
    /// A command's own top-level JSON key.
    pub summary: Option<(&'static str, Value)>,
    write_error: Option<io::Error>,
}

impl Output {
    /// Runs a command. The JSON document is complete however the command ends.
    pub fn run(view: View, command: impl FnOnce(&mut Output) -> Result<Exit, Problem>) -> Exit {
        Self::framed(view, view.format == Format::Json, command)
    }

    /// For commands whose JSON is not one document.
    pub fn framed(view: View, is_document: bool, command: impl FnOnce(&mut Output) -> Result<Exit, Problem>) -> Exit {
        let mut output = Self { view, is_document, results: 0, problems: Vec::new(), summary: None, write_error: None };
        let exit = command(&mut output).unwrap_or_else(|problem| {
            output.problem(problem);
            Exit::Failed
        });
        if is_document {
            let (opening, summary) = (if output.results == 0 { json::OPENING } else { "" }, output.summary.take());
            _ = output.write(&[opening, &json::closing(&output.problems, summary)]);
        }
        match output.write_error.take() {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                complain(&format!("error: cannot write the output: {error}"));
                Exit::Failed
            }
            _ if output.problems.is_empty() => exit,
            _ => Exit::Failed,
        }
    }

    pub fn is_json(&self) -> bool {
        self.view.format == Format::Json
    }

    pub fn has_problems(&self) -> bool {
        !self.problems.is_empty()
    }

    /// One object's result. Breaks once nobody is reading.
    pub fn result(&mut self, text: &str) -> ControlFlow<()> {
        if text.is_empty() {
            return ControlFlow::Continue(());
        }
        self.results += 1;
        match (self.is_document, self.results) {
            (true, 1) => self.write(&[json::OPENING, "\n", text]),
            (true, _) => self.write(&[",\n", text]),
            (false, 1) => self.write(&[text]),
            (false, _) => self.write(&[if self.view.format == Format::Yaml { "" } else { "\n" }, text]),
        }
    }

    /// Closing words for people, which JSON does not have.
    pub fn footer(&mut self, write: impl FnOnce(&mut Page)) {
        if !self.is_json() {
            _ = self.result(&Page::of(self.view.look, write));
        }
    }

    /// Hands a result to `consume`, or reports why there is none.
    pub fn deliver<R>(
        &mut self,
        result: Result<R, Problem>,
        consume: &mut impl FnMut(&mut Self, R) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match result {
            Ok(result) => return consume(self, result),
            Err(problem) => self.problem(problem),
        }
        ControlFlow::Continue(())
    }

    /// Makes the run a failure for gaps that the result itself lists.
    pub fn incomplete(&mut self, gaps: &[String]) {
        if self.is_json() || !io::stdout().is_terminal() {
            gaps.iter().for_each(|gap| complain(&format!("error: could not see {gap}")));
        }
        self.problems.extend(gaps.iter().map(|gap| Problem::new(format!("could not see {gap}"))));
    }

    pub fn problem(&mut self, problem: Problem) {
        // Many objects can fail for one reason, such as a server that is down.
        if self.problems.last() == Some(&problem) {
            return;
        }
        complain(&format!("error: {}", problem.message));
        problem.whole_hint().iter().for_each(|hint| complain(&format!("  hint: {hint}")));
        self.problems.push(problem);
    }

    pub fn write(&mut self, parts: &[&str]) -> ControlFlow<()> {
        if self.write_error.is_none() {
            let mut out = io::stdout().lock();
            self.write_error =
                parts.iter().try_for_each(|part| out.write_all(part.as_bytes())).and_then(|()| out.flush()).err();
        }
        if self.write_error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
