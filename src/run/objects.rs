//! Takes a command through the selected objects. Worker threads process them, and the results are printed in order. An
//! object that cannot be read is reported, and the others go on.

use std::ops::ControlFlow;

use super::Run;
use super::context::ObjectContext;
use super::manifests::Manifests;
use super::reporter::ObjectResults;
use crate::apply::dry_run::ObjectError;
use crate::model::catalog::similar_built_in;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{Body, Report};
use crate::report::unread::{self, FailedRead};
use crate::store::cache::lock;
use crate::store::{PendingObjects, ReadError, pipeline};

/// How many times an object is processed if it keeps changing meanwhile.
const MAX_ATTEMPTS: usize = 5;

/// A command's work on one object. It returns `None` to print nothing.
pub type ObjectWork<'w, B> = &'w (dyn Fn(&ObjectContext) -> Result<Option<Report<B>>, ObjectError> + Sync);

impl Run {
    /// Processes each selected object, and prints its report.
    pub fn for_each_object<B: Body>(&self, work: ObjectWork<B>) -> Result<(), Problem> {
        self.for_each_selected(&|object| self.process_object(object, None, work))
    }

    /// Like [`Self::for_each_object`], for a command that wants the objects without a context.
    pub fn for_each_selected<'r>(&'r self, work: &(dyn Fn(Object) -> ObjectResults<'r> + Sync)) -> Result<(), Problem> {
        self.for_each_selected_or(work, &|problem| ObjectResults::failed(self.with_deletion(problem)))
    }

    /// `on_error` gets the error for each selected object that could not be read.
    pub fn for_each_selected_or<'r>(
        &'r self,
        work: &(dyn Fn(Object) -> ObjectResults<'r> + Sync),
        on_error: &(dyn Fn(Problem) -> ObjectResults<'r> + Sync),
    ) -> Result<(), Problem> {
        if !self.selection.manifests.is_empty() {
            return Manifests::read(self)?.for_each_live(&|live, _| work(live));
        }
        if let Some(release) = self.named_release()? {
            return self.for_each_existing(&*release, work);
        }

        let load = |pending: PendingObjects| {
            let mut results = ObjectResults::default();
            pending().into_iter().for_each(|object| results.append(object.map_or_else(on_error, work)));
            results
        };
        let mut objects = 0;
        pipeline::run(
            self.store.concurrency(),
            |emit| self.store.select(emit),
            load,
            |results| {
                objects += results.objects;
                self.print_results(results)
            },
        )?;

        self.store.missing_targets().into_iter().for_each(|problem| self.problem(problem));
        if objects == 0 && !self.reporter.has_problems() {
            let namespace = self.store.live().and_then(|live| live.query.namespace.clone());
            self.reporter.notice(Notice::NoResources { namespace });
            for typed in self.store.absent_types() {
                let notice = similar_built_in(&typed).map(|meant| Notice::Misspelled { noun: "type", typed, meant });
                notice.into_iter().for_each(|notice| self.reporter.notice(notice));
            }
        }
        Ok(())
    }

    /// Runs `work` on one object. If `work` finds the object outdated, it is fetched again and retried.
    pub fn process_object<B: Body>(
        &self,
        object: Object,
        manifest: Option<&Object>,
        work: ObjectWork<B>,
    ) -> ObjectResults<'_> {
        let mut results =
            ObjectResults { problems: object.decode_errors.clone(), objects: 1, ..ObjectResults::default() };
        self.typos.look_at(&object);
        let mut context = ObjectContext::new(self, object, manifest);

        for attempt in 1.. {
            match work(&context) {
                Ok(report) => results.reports.extend(report.map(|report| self.reporter.prepare(&report))),
                Err(ObjectError::Failed(problem)) => results.problems.push(context.builder().problem(problem)),
                Err(ObjectError::Refused(problem)) => results.problems.push(problem),
                Err(ObjectError::Outdated) if attempt == MAX_ATTEMPTS => {
                    results.problems.push(kept_changing(&context.object))
                }
                Err(ObjectError::Outdated) => match context.refetch() {
                    Ok(current) => {
                        context = current;
                        continue;
                    }
                    Err(problem) => results.problems.push(problem),
                },
            }
            break;
        }
        results.failed_reads = context.take_failed_reads();
        results
    }

    /// Breaks if the run should stop, because standard output is closed or the server is down.
    pub fn print_results(&self, results: ObjectResults) -> ControlFlow<()> {
        let must_stop =
            self.server_down().is_some() && !(results.problems.is_empty() && results.failed_reads.is_empty());

        results.problems.into_iter().for_each(|problem| self.problem(problem));
        results.failed_reads.iter().for_each(|read| self.report_failed_read(read));
        results.reports.into_iter().try_for_each(|report| report())?;

        if must_stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Reports a failed read as an error and a forbidden one as a warning, each once. A forbidden read that the verdict
    /// depends on does not come here.
    pub fn report_failed_read(&self, FailedRead { read, error }: &FailedRead) {
        let (ReadError::Forbidden(cause) | ReadError::Failed(cause)) = error else { return };
        let problem = unread::problem(read, cause);

        let is_forbidden = matches!(error, ReadError::Forbidden(_));
        let topic = if is_forbidden { unread::loss(read) } else { problem.message.clone() };
        if !lock(&self.reported_reads).insert(topic) {
            return;
        }

        if is_forbidden {
            self.reporter.notice(Notice::Warning(problem.message));
        } else {
            self.problem(problem);
        }
    }
}

fn kept_changing(object: &Object) -> Problem {
    Problem::new(format!("{} kept changing, so any answer would already be stale", object.id))
        .hint("the command watch shows who changes it")
}
