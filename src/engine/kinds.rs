//! Takes a run through whole kinds, several at a time, and keeps count of what it could not see.

use std::ops::ControlFlow;

use super::pipeline::{self, Pace};
use super::results::Results;
use super::run::Run;
use super::source::LiveSource;
use crate::cluster::{Catalog, Failure, Query, Resource};
use crate::model::problem::Problem;
use crate::report::Notice;
use crate::report::scan::Unseen;

/// A command's work on one kind. What it has put in the results is printed even if it then fails.
type KindWork<'w, 'r> = &'w (dyn Fn(&Resource, &mut Results<'r>) -> Result<(), Failure> + Sync);

impl Run {
    /// Works on the types that are named, or else on all in scope. Returns what could not be seen.
    pub(super) fn each_kind<'r>(&'r self, live: &LiveSource, work: KindWork<'_, 'r>) -> Result<Vec<Unseen>, Problem> {
        let catalog = live.cluster.fresh_catalog()?;
        let resources = self.resources(&catalog, &live.query);

        let (mut unseen, mut forbidden) = (Vec::new(), Vec::new());
        if self.selection.all_kinds {
            unseen.extend(catalog.unavailable.iter().cloned().map(Unseen::ApiDown));
        }

        let work = |resource: &Resource| {
            let mut results = Results::default();
            (resource.name(), work(resource, &mut results).err(), results)
        };
        let (mut kinds_done, mut objects) = (0, 0);
        pipeline::run(
            Pace::requests(resources.len()),
            |emit| resources.iter().try_for_each(emit),
            work,
            |(resource, failure, results)| {
                match failure {
                    Some(failure) if failure.code() == Some(403) => forbidden.push(resource),
                    Some(failure) => {
                        unseen.push(Unseen::Failed { resource, cause: self.secrets.screen_problem(failure.into()) })
                    }
                    None => {}
                }
                kinds_done += 1;
                objects += results.objects;
                self.deliver_with_progress(results, Notice::Scanning { kinds_done, kinds: resources.len(), objects })
            },
        )?;
        self.audience.progress(None);

        unseen.extend((!forbidden.is_empty()).then_some(Unseen::Forbidden(forbidden)));
        self.stall().map_or(Ok(unseen), Err)
    }

    fn deliver_with_progress(&self, results: Results, progress: Notice) -> ControlFlow<()> {
        self.audience.progress(None);
        self.deliver(results)?;
        self.audience.progress(Some(progress));
        ControlFlow::Continue(())
    }

    fn resources(&self, catalog: &Catalog, query: &Query) -> Vec<Resource> {
        let mut resources = Vec::new();
        for target in &self.selection.targets {
            match catalog.resolve(&target.term) {
                Ok(found) => resources.extend(found),
                Err(problem) => self.problem(problem),
            }
        }
        if self.selection.all_kinds {
            let in_scope =
                catalog.preferred().into_iter().filter(|resource| resource.namespaced || query.namespace.is_none());
            resources.extend(in_scope.filter(|resource| has_owners(resource)).cloned());
        }

        resources.sort_by_key(|resource| (resource.group().to_string(), resource.plural.clone()));
        resources.dedup();
        resources
    }
}

/// What cannot be written, such as metrics, has no owners, and those of Events are of no interest.
fn has_owners(resource: &Resource) -> bool {
    let is_event = resource.kind == "Event" && matches!(resource.group(), "" | "events.k8s.io");
    resource.supports("list") && resource.supports("patch") && !is_event
}
