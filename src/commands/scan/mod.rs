//! `kubectl owners scan`.
//!
//! Which objects were edited by hand or have broken ownership.

mod analysis;
mod json;
mod report;
mod text;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;
use strum::VariantArray;

pub use self::analysis::{Finding, FindingCode, FindingFilter, ManagerCounts, ObjectScan};
use self::report::FindingReport;
use crate::flags::targets::{SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags};
use crate::model::catalog::Resource;
use crate::model::duration;
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::output::terminal;
use crate::run::accept_rules::{Coverage, RuleTarget};
use crate::run::context::ObjectContext;
use crate::run::kinds::Unseen;
use crate::run::objects::Results;
use crate::run::{Run, Verdict};
use crate::store::LiveStore;
use crate::store::cache::lock;
use crate::store::cluster::{Query, RequestError};
use crate::store::selection::Selection;

/// Find objects that were edited by hand or have broken ownership
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Every kind in the whole cluster
  kubectl owners scan -A

  # Hand edits to workloads in the last day
  kubectl owners scan deploy,sts,ds -A --only hand-edit --since 24h

  # What one manager holds, anywhere
  kubectl owners scan -A --manager old-operator

Exit codes: 0 no findings; 1 findings; 2 an error, or something could not be seen; 3 no object,
or saved objects lack what is needed.")]
pub struct ScanArguments {
    /// The types to scan [default: every listable kind but Events]
    #[arg(value_name = "TYPES")]
    types: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    saved: SavedFiles,
    /// Only findings about this manager, and all that it holds; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    manager: Vec<String>,
    /// Only managers that last wrote within this time, such as 24h
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Only these findings; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = flags::one_of(FindingCode::VARIANTS))]
    only: Vec<FindingCode>,
    /// Leave these findings out; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = flags::one_of(FindingCode::VARIANTS), hide_possible_values = true)]
    ignore: Vec<FindingCode>,
    #[command(flatten)]
    common: CommonFlags,
}

impl Command for ScanArguments {
    fn common(&self) -> &CommonFlags {
        &self.common
    }

    fn is_gate(&self) -> bool {
        true
    }

    fn selection(&self) -> Result<Selection, Problem> {
        // `scan cm deploy` names two types. Only TYPE/NAME names an object.
        let are_types = self.types.len() > 1 && self.types.iter().all(|word| !word.contains('/'));
        let targets = if are_types { vec![self.types.join(",")] } else { self.types.clone() };

        let (scope, saved) = (self.scope.clone(), self.saved.clone());
        let arguments = TargetArguments { targets, scope, saved, ..TargetArguments::default() };
        if self.types.is_empty() { arguments.selection_of_all_kinds() } else { arguments.selection() }
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let narrowing = FindingFilter {
            managers: Globs::new(&self.manager),
            since: self.since.and_then(|since| terminal::now().checked_sub(since).ok()),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
        };
        execute(run, &narrowing)
    }
}

/// Up to this many objects are cheaper to ask for by name than by listing their kind again.
const MOST_BY_NAME: usize = 3;

fn execute(run: &Run, narrowing: &FindingFilter) -> Result<Verdict, Problem> {
    let scanner = Scanner { run, narrowing, totals: Mutex::default() };
    let mut unseen = Vec::new();

    match run.store.live().filter(|_| !run.selection.names_objects()) {
        Some(live) => {
            unseen = run.for_each_kind(live, &|resource, results| scanner.scan_kind(live, resource, results))?
        }
        None => run.for_each_object(&|context| Ok(scanner.inspect(context)))?,
    }
    if run.selection.is_offline() && narrowing.wants(FindingCode::DeadApiVersion) {
        unseen.push(Unseen::ServedVersions);
    }
    if let Some(stall) = run.server_down() {
        return Err(stall);
    }
    unseen.iter().filter_map(Unseen::problem).for_each(|problem| run.reporter.problem_in_summary(problem));

    let totals = lock(&scanner.totals);
    run.set_summary(report::summary(&totals.census, totals.faults, totals.accepted, &unseen));

    let coverage = if narrowing.sees_every_hand_edit() { Coverage::Objects } else { Coverage::Partial };
    run.warn_about_rules(RuleTarget::HandEdits, coverage);
    Ok(run.final_verdict(match (totals.faults, totals.census.objects) {
        (1.., _) => Verdict::Found,
        (0, 1..) => Verdict::Clean,
        (0, 0) => Verdict::Incomplete,
    }))
}

#[derive(Default)]
struct ScanTotals {
    census: ManagerCounts,
    faults: usize,
    accepted: usize,
}

struct Scanner<'r> {
    run: &'r Run,
    narrowing: &'r FindingFilter,
    totals: Mutex<ScanTotals>,
}

impl<'r> Scanner<'r> {
    fn inspect(&self, context: &ObjectContext) -> Option<Report<Vec<FindingReport>>> {
        let inspection = ObjectScan { object: &context.object, related_objects: context };
        let findings = inspection.findings(self.narrowing);
        context.require(&[], &inspection.lacking(self.narrowing));
        let findings = mark_accepted(findings, context);
        {
            let mut totals = lock(&self.totals);
            totals.census.count(&context.object, self.narrowing);
            totals.faults += findings.iter().filter(|finding| finding.is_fault()).count();
            totals.accepted += findings.iter().filter(|finding| finding.accepted.is_some()).count();
        }
        if findings.is_empty() {
            return None;
        }
        context.initial_detection();
        Some(context.builder().findings(&findings, &context.with_read_notes(Vec::new())))
    }

    /// Metadata is enough, except to tell an untracked object from an empty one. So a kind that
    /// has objects with no entries is listed a second time, in full, for those alone.
    fn scan_kind(&self, live: &LiveStore, resource: &Resource, results: &mut Results<'r>) -> Result<(), RequestError> {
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
        live: &LiveStore,
        resource: &Resource,
        query: &Query,
        results: &mut Results<'r>,
        mut has_turn: impl FnMut(&Object) -> bool,
    ) -> Result<(), RequestError> {
        live.cluster.list(resource, query, &mut |item| {
            match item.parse() {
                Ok(object) if has_turn(&object) => {
                    results.append(self.run.process_object(object, None, &|context| Ok(self.inspect(context))))
                }
                Ok(_) => {}
                Err(problem) => results.problems.push(problem),
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }
}

/// Splits each finding into what the team's rules accept and the rest.
fn mark_accepted(findings: Vec<Finding>, context: &ObjectContext) -> Vec<Finding> {
    let rules = &context.run.rules;
    let Some(mut matcher) = rules.matcher(&context.object) else { return findings };

    let findings = findings.into_iter().flat_map(|finding| analysis::split(finding, &mut matcher)).collect();
    rules.record(matcher.outcomes_of_edits(), || context.builder());
    findings
}
