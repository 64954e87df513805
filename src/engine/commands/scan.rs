//! Which objects were edited by hand or have broken ownership.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Mutex;

use crate::analysis::census::Census;
use crate::analysis::findings::{FindingCode, Inspection, Narrowing};
use crate::cluster::{Failure, Query, Resource};
use crate::engine::case::Case;
use crate::engine::memo::lock;
use crate::engine::results::Results;
use crate::engine::source::LiveSource;
use crate::engine::team::Coverage;
use crate::engine::{Run, Verdict};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::report::Report;
use crate::report::acceptance::Offered;
use crate::report::scan::{self, Unseen};

/// Up to this many objects are cheaper to ask for by name than by listing their kind again.
const MOST_BY_NAME: usize = 3;

pub fn run(run: &Run, narrowing: &Narrowing) -> Result<Verdict, Problem> {
    let scanner = Scanner { run, narrowing, totals: Mutex::default() };
    let mut unseen = Vec::new();

    match run.source.live().filter(|_| !run.selection.names_objects()) {
        Some(live) => unseen = run.each_kind(live, &|resource, results| scanner.scan_kind(live, resource, results))?,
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
    run.audience.conclude(scan::summary(&totals.census, totals.faults, totals.accepted, &unseen));

    let coverage = if narrowing.sees_every_hand_edit() { Coverage::Objects } else { Coverage::Glance };
    run.mention_rules(Offered::HandEdits, coverage);
    Ok(run.final_verdict(match (totals.faults, totals.census.objects) {
        (1.., _) => Verdict::Found,
        (0, 1..) => Verdict::Fine,
        (0, 0) => Verdict::NoBaseline,
    }))
}

#[derive(Default)]
struct ScanTotals {
    census: Census,
    faults: usize,
    accepted: usize,
}

struct Scanner<'r> {
    run: &'r Run,
    narrowing: &'r Narrowing,
    totals: Mutex<ScanTotals>,
}

impl<'r> Scanner<'r> {
    fn inspect(&self, case: &Case) -> Option<Report> {
        let inspection = Inspection { object: &case.object, surroundings: case };
        let findings = inspection.findings(self.narrowing);
        case.require(&[], &inspection.lacking(self.narrowing));
        let findings = self.run.rules.mark_findings(findings, &case.object, || case.wording());
        {
            let mut totals = lock(&self.totals);
            totals.census.count(&case.object, self.narrowing);
            totals.faults += findings.iter().filter(|finding| finding.is_fault()).count();
            totals.accepted += findings.iter().filter(|finding| finding.accepted.is_some()).count();
        }
        if findings.is_empty() {
            return None;
        }
        case.first_look();
        Some(case.wording().findings(&findings, &case.with_gaps(Vec::new())))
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
