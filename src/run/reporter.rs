//! Whoever a run reports to.

use std::ops::ControlFlow;

use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{Report, Summary};

/// Prints a report. It breaks once nobody is reading.
pub type PendingReport<'a> = Box<dyn FnOnce() -> ControlFlow<()> + Send + 'a>;

pub trait Reporter: Send + Sync {
    /// Reports are prepared on any thread, and delivered in their order.
    fn prepare(&self, report: &Report) -> PendingReport<'_>;

    /// Names the kubeconfig context that all reports come from.
    fn set_context(&self, context: &str);

    fn set_summary(&self, summary: Box<dyn Summary>);

    fn problem(&self, problem: Problem);

    /// A problem that the summary lists too.
    fn problem_in_summary(&self, problem: Problem);

    fn has_problems(&self) -> bool;

    fn notice(&self, notice: Notice);

    /// A notice that waits until all else has been printed.
    fn final_notice(&self, notice: Notice);

    /// Replaces the last progress, or with `None` takes it away.
    fn progress(&self, notice: Option<Notice>);
}

/// What a command found, leaving its errors aside.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Clean,
    Found,
    Incomplete,
}
