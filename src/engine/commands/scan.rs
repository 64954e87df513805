//! Which objects were edited by hand or have broken ownership.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Mutex;

use crate::analysis::census::Census;
use crate::analysis::findings::{FindingCode, Inspection, Narrowing};
use crate::cluster::{Catalog, Failure, Query, Resource};
use crate::engine::case::Case;
use crate::engine::memo::lock;
use crate::engine::pipeline::{self, Pace};
use crate::engine::results::Results;
use crate::engine::source::LiveSource;
use crate::engine::{Run, Verdict};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::report::scan::{self, Unseen};
use crate::report::{Notice, Report};

/// Up to this many objects are cheaper to ask for by name than by listing their kind again.
const MOST_BY_NAME: usize = 3;

pub fn run(run: &Run, narrowing: &Narrowing) -> Result<Verdict, Problem> {
    let scanner = Scanner { run, narrowing, totals: Mutex::default() };
    let mut unseen = Vec::new();

    match run.source.live().filter(|_| !run.selection.names_objects()) {
        Some(live) => unseen = scanner.scan_cluster(live)?,
        None => run.each(&|case| Ok(scanner.inspect(case)))?,
    }
    if run.selection.is_offline() && narrowing.wants(FindingCode::DeadApiVersion) {
        unseen.push(Unseen::ServedVersions);
    }
    if let Some(stall) = run.stall() {
        return Err(stall);
    }
    unseen.iter().filter_map(Unseen::problem).for_each(|problem| run.audience.summarised_problem(problem));

    let totals = lock(&scanner.totals);
    run.audience.conclude(scan::summary(&totals.census, totals.faults, &unseen));
    Ok(if totals.faults > 0 { Verdict::Found } else { Verdict::Fine })
}

#[derive(Default)]
struct ScanTotals {
    census: Census,
    faults: usize,
}

struct Scanner<'r> {
    run: &'r Run,
    narrowing: &'r Narrowing,
    totals: Mutex<ScanTotals>,
}

impl<'r> Scanner<'r> {
    fn inspect(&self, case: &Case) -> Option<Report> {
        let findings = Inspection { object: &case.object, surroundings: case }.findings(self.narrowing);
        {
            let mut totals = lock(&self.totals);
            totals.census.count(&case.object, self.narrowing);
            totals.faults += findings.iter().filter(|finding| finding.flaw.code() != FindingCode::Holds).count();
        }
        if findings.is_empty() {
            return None;
        }
        case.first_look();
        Some(case.wording().findings(&findings, &case.with_gaps(Vec::new())))
    }

    /// Returns what could not be seen.
    fn scan_cluster(&self, live: &LiveSource) -> Result<Vec<Unseen>, Problem> {
        let catalog = live.cluster.fresh_catalog()?;
        let resources = self.resources(&catalog, &live.query);

        let (mut unseen, mut forbidden, mut kinds_done) = (Vec::new(), Vec::new(), 0);
        if self.run.selection.targets.is_empty() {
            unseen.extend(catalog.unavailable.iter().cloned().map(Unseen::ApiDown));
        }

        let work = |resource: &Resource| {
            let mut results = Results::default();
            (resource.name(), self.scan_kind(live, resource, &mut results).err(), results)
        };
        pipeline::run(
            Pace::requests(resources.len()),
            |emit| resources.iter().try_for_each(emit),
            work,
            |(resource, failure, results)| {
                match failure {
                    Some(failure) if failure.code() == Some(403) => forbidden.push(resource),
                    Some(failure) => {
                        unseen.push(Unseen::Failed { resource, cause: self.run.secrets.screen_problem(failure.into()) })
                    }
                    None => {}
                }
                kinds_done += 1;
                self.deliver_with_progress(results, kinds_done, resources.len())
            },
        )?;
        self.run.audience.progress(None);

        unseen.extend((!forbidden.is_empty()).then_some(Unseen::Forbidden(forbidden)));
        Ok(unseen)
    }

    fn deliver_with_progress(&self, results: Results, kinds_done: usize, kinds: usize) -> ControlFlow<()> {
        self.run.audience.progress(None);
        self.run.deliver(results)?;

        let objects = lock(&self.totals).census.objects;
        self.run.audience.progress(Some(Notice::Scanning { kinds_done, kinds, objects }));
        ControlFlow::Continue(())
    }

    fn resources(&self, catalog: &Catalog, query: &Query) -> Vec<Resource> {
        let targets = &self.run.selection.targets;
        let mut resources = Vec::new();
        for target in targets {
            match catalog.resolve(&target.term) {
                Ok(found) => resources.extend(found),
                Err(problem) => self.run.problem(problem),
            }
        }
        if targets.is_empty() {
            let in_scope =
                catalog.preferred().into_iter().filter(|resource| resource.namespaced || query.namespace.is_none());
            resources.extend(in_scope.filter(|resource| has_owners(resource)).cloned());
        }

        resources.sort_by_key(|resource| (resource.group().to_string(), resource.plural.clone()));
        resources.dedup();
        resources
    }

    /// Metadata is enough, except to tell an untracked object from an empty one. So a kind that
    /// has objects with no entries is listed a second time, in full, for those alone.
    fn scan_kind(&self, live: &LiveSource, resource: &Resource, results: &mut Results<'r>) -> Result<(), Failure> {
        let looks_for_untracked = self.narrowing.wants(FindingCode::Untracked);
        let mut deferred = BTreeSet::new();
        let metadata = Query { metadata_only: true, ..live.query.clone() };
        self.scan_list(live, resource, &metadata, results, |object| {
            !(looks_for_untracked && object.entries.is_empty() && deferred.insert(object.id.clone()))
        })?;

        let names: BTreeSet<_> = deferred.iter().map(|id| id.name.as_str()).collect();
        let queries: Vec<_> = match names.len() {
            ..=MOST_BY_NAME => names.into_iter().map(|name| live.query.clone().named(name)).collect(),
            _ => vec![live.query.clone()],
        };
        queries
            .iter()
            .try_for_each(|query| self.scan_list(live, resource, query, results, |object| deferred.remove(&object.id)))
    }

    fn scan_list(
        &self,
        live: &LiveSource,
        resource: &Resource,
        query: &Query,
        results: &mut Results<'r>,
        mut has_turn: impl FnMut(&Object) -> bool,
    ) -> Result<(), Failure> {
        live.cluster.list(resource, query, &mut |item| {
            match item.parse() {
                Ok(object) if has_turn(&object) => {
                    results.absorb(self.run.attend(object, None, &|case| Ok(self.inspect(case))))
                }
                Ok(_) => {}
                Err(problem) => results.problems.push(problem),
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }
}

/// What cannot be written, such as metrics, has no owners, and those of Events are of no interest.
fn has_owners(resource: &Resource) -> bool {
    let is_event = resource.kind == "Event" && matches!(resource.group(), "" | "events.k8s.io");
    resource.supports("list") && resource.supports("patch") && !is_event
}
