//! The interface through which a run prints. `cli/` implements it, so that commands never touch the standard streams.

use std::ops::ControlFlow;

use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{ReleaseReport, Report, Summary};
use crate::report::unread::FailedRead;

/// Prints a report that has been rendered. It breaks once standard output is closed.
pub type PendingReport<'a> = Box<dyn FnOnce() -> ControlFlow<()> + Send + 'a>;

/// Receives a run's reports, errors and notices, from any thread.
pub trait Reporter: Send + Sync {
    /// Renders a report on a worker thread. The caller prints the results in order.
    fn prepare(&self, report: &Report) -> PendingReport<'_>;

    /// Names the kubeconfig context that all reports come from.
    fn set_context(&self, context: &str);

    /// Prints a heading, and under it the reports that were held back for this group.
    fn print_group(&self, group: &str, heading: &dyn Summary) -> ControlFlow<()>;

    /// Adds an item to the JSON document's `releases`.
    fn add_release(&self, release: ReleaseReport);

    fn set_summary(&self, summary: Box<dyn Summary>);

    fn problem(&self, problem: Problem);

    /// Like [`Self::problem`], for one that the summary lists too.
    fn problem_in_summary(&self, problem: Problem);

    fn has_problems(&self) -> bool;

    fn notice(&self, notice: Notice);

    /// A notice that is printed after everything else.
    fn final_notice(&self, notice: Notice);

    /// Replaces the progress line, or clears it with `None`.
    fn progress(&self, notice: Option<Notice>);
}

/// The rendered reports and the errors of some objects, waiting for their turn to be printed.
#[derive(Default)]
pub struct ObjectResults<'r> {
    pub problems: Vec<Problem>,
    pub failed_reads: Vec<FailedRead>,
    pub reports: Vec<PendingReport<'r>>,
    pub objects: usize,
}

impl ObjectResults<'_> {
    pub fn failed(problem: Problem) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub fn append(&mut self, more: Self) {
        self.problems.extend(more.problems);
        self.failed_reads.extend(more.failed_reads);
        self.reports.extend(more.reports);
        self.objects += more.objects;
    }
}
