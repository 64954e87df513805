//! Takes a run through its objects.

use std::ops::ControlFlow;

use super::case::Case;
use super::manifests::Manifests;
use super::pipeline;
use super::results::Results;
use super::run::Run;
use super::source::Pending;
use crate::apply::forecast::Upset;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::report::{Notice, Report};

/// How often an object is read again when it changes under us.
const ATTEMPTS: usize = 5;

/// A command's work on one object. With no report, the object is passed over.
pub(super) type Work<'w> = &'w (dyn Fn(&Case) -> Result<Option<Report>, Upset> + Sync);

impl Run {
    /// Works on each selected object, several at a time, and prints the reports in order. What cannot be read is
    /// reported, and the rest go on.
    pub(super) fn each(&self, work: Work) -> Result<(), Problem> {
        self.each_object(&|object| self.attend(object, None, work))
    }

    pub(super) fn each_object<'r>(&'r self, work: &(dyn Fn(Object) -> Results<'r> + Sync)) -> Result<(), Problem> {
        if !self.selection.manifests.is_empty() {
            return Manifests::read(self)?.each_live(&|live, _| work(live));
        }

        let load = |pending: Pending| {
            let mut results = Results::default();
            pending().into_iter().for_each(|object| results.absorb(object.map_or_else(Results::failed, work)));
            results
        };
        let mut objects = 0;
        pipeline::run(
            self.source.pace(),
            |emit| self.source.select(emit),
            load,
            |results| {
                objects += results.objects;
                self.deliver(results)
            },
        )?;

        self.source.not_selected().into_iter().for_each(|problem| self.problem(problem));
        if objects == 0 && !self.audience.has_problems() {
            let namespace = self.source.live().and_then(|live| live.query.namespace.clone());
            self.audience.notice(Notice::NoResources { namespace });
        }
        Ok(())
    }

    /// Works on one object, and again if it changes meanwhile. `file` is its manifest.
    pub(super) fn attend(&self, object: Object, file: Option<&Object>, work: Work) -> Results<'_> {
        let mut results = Results { problems: object.damage.clone(), objects: 1, ..Results::default() };
        let mut case = Case::new(self, object, file);

        for attempt in 1.. {
            match work(&case) {
                Ok(report) => results.deliveries.extend(report.map(|report| self.audience.prepare(&report))),
                Err(Upset::Failed(problem)) => results.problems.push(case.wording().problem(problem)),
                Err(Upset::Refused(problem)) => results.problems.push(problem),
                Err(Upset::Outdated) if attempt == ATTEMPTS => results.problems.push(kept_changing(&case.object)),
                Err(Upset::Outdated) => match case.reopened() {
                    Ok(current) => {
                        case = current;
                        continue;
                    }
                    Err(problem) => results.problems.push(problem),
                },
            }
            break;
        }
        results.gaps = case.take_gaps();
        results
    }

    pub(super) fn deliver(&self, results: Results) -> ControlFlow<()> {
        let has_stalled = self.stall().is_some() && !(results.problems.is_empty() && results.gaps.is_empty());

        results.problems.into_iter().for_each(|problem| self.problem(problem));
        results.gaps.iter().for_each(|gap| self.tell(gap));
        results.deliveries.into_iter().try_for_each(|delivery| delivery())?;

        if has_stalled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn kept_changing(object: &Object) -> Problem {
    Problem::new(format!("{} kept changing, so any answer would already be stale", object.id))
        .hint("the command watch shows who changes it")
}
