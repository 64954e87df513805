//! Takes a run through its objects.
//!
//! What came of some objects, while it waits for its turn to be printed.
//!
//! What a run says about the side reads that it could not make. The objects' own notes say which were affected.

use std::ops::ControlFlow;

use super::Run;
use super::context::ObjectContext;
use super::manifests::Manifests;
use super::reporter::PendingReport;
use crate::apply::dry_run::ObjectError;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{Body, Report};
use crate::report::unread::{self, FailedRead};
use crate::store::cache::lock;
use crate::store::{PendingObjects, ReadError, pipeline};

/// How often an object is read again when it changes under us.
const ATTEMPTS: usize = 5;

/// A command's work on one object. With no report, the object is passed over.
pub type Work<'w, B> = &'w (dyn Fn(&ObjectContext) -> Result<Option<Report<B>>, ObjectError> + Sync);

impl Run {
    /// Works on each selected object, several at a time, and prints the reports in order. What cannot be read is
    /// reported, and the rest go on.
    pub fn for_each_object<B: Body>(&self, work: Work<B>) -> Result<(), Problem> {
        self.for_each_selected(&|object| self.process_object(object, None, work))
    }

    pub fn for_each_selected<'r>(&'r self, work: &(dyn Fn(Object) -> Results<'r> + Sync)) -> Result<(), Problem> {
        if !self.selection.manifests.is_empty() {
            return Manifests::read(self)?.for_each_live(&|live, _| work(live));
        }

        let load = |pending: PendingObjects| {
            let mut results = Results::default();
            pending().into_iter().for_each(|object| results.append(object.map_or_else(Results::failed, work)));
            results
        };
        let mut objects = 0;
        pipeline::run(
            self.store.concurrency(),
            |emit| self.store.select(emit),
            load,
            |results| {
                objects += results.objects;
                self.print(results)
            },
        )?;

        self.store.not_selected().into_iter().for_each(|problem| self.problem(problem));
        if objects == 0 && !self.reporter.has_problems() {
            let namespace = self.store.live().and_then(|live| live.query.namespace.clone());
            self.reporter.notice(Notice::NoResources { namespace });
        }
        Ok(())
    }

    /// Works on one object, and again if it changes meanwhile. `file` is its manifest.
    pub fn process_object<B: Body>(&self, object: Object, file: Option<&Object>, work: Work<B>) -> Results<'_> {
        let mut results = Results { problems: object.damage.clone(), objects: 1, ..Results::default() };
        let mut context = ObjectContext::new(self, object, file);

        for attempt in 1.. {
            match work(&context) {
                Ok(report) => results.reports.extend(report.map(|report| self.reporter.prepare(&report))),
                Err(ObjectError::Failed(problem)) => results.problems.push(context.builder().problem(problem)),
                Err(ObjectError::Refused(problem)) => results.problems.push(problem),
                Err(ObjectError::Outdated) if attempt == ATTEMPTS => {
                    results.problems.push(kept_changing(&context.object))
                }
                Err(ObjectError::Outdated) => match context.reopened() {
                    Ok(current) => {
                        context = current;
                        continue;
                    }
                    Err(problem) => results.problems.push(problem),
                },
            }
            break;
        }
        results.gaps = context.take_failed_reads();
        results
    }

    pub fn print(&self, results: Results) -> ControlFlow<()> {
        let has_stalled = self.server_down().is_some() && !(results.problems.is_empty() && results.gaps.is_empty());

        results.problems.into_iter().for_each(|problem| self.problem(problem));
        results.gaps.iter().for_each(|gap| self.tell(gap));
        results.reports.into_iter().try_for_each(|delivery| delivery())?;

        if has_stalled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn kept_changing(object: &Object) -> Problem {
    Problem::new(format!("{} kept changing, so any answer would already be stale", object.id))
        .hint("the command watch shows who changes it")
}

#[derive(Default)]
pub struct Results<'r> {
    pub problems: Vec<Problem>,
    pub gaps: Vec<FailedRead>,
    pub reports: Vec<PendingReport<'r>>,
    pub objects: usize,
}

impl Results<'_> {
    pub fn failed(problem: Problem) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub fn append(&mut self, more: Self) {
        self.problems.extend(more.problems);
        self.gaps.extend(more.gaps);
        self.reports.extend(more.reports);
        self.objects += more.objects;
    }
}

impl Run {
    /// A failed read is an error. A forbidden one is a warning, since one that a verdict needs does not come here.
    pub fn tell(&self, FailedRead { sought, miss }: &FailedRead) {
        let (ReadError::Forbidden(cause) | ReadError::Failed(cause)) = miss else { return };
        let problem = unread::problem(sought, cause);

        let is_forbidden = matches!(miss, ReadError::Forbidden(_));
        let topic = if is_forbidden { unread::loss(sought) } else { problem.message.clone() };
        if !lock(&self.gaps_told).insert(topic) {
            return;
        }

        if is_forbidden {
            self.reporter.notice(Notice::Warning(problem.message));
        } else {
            self.problem(problem);
        }
    }
}
