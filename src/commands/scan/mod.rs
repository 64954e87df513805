//! `kubectl owners scan`: which objects were edited by hand or have broken ownership.
//!
//! This file lists the objects, with only their metadata where that is enough. `analysis.rs` and `releases.rs` have
//! the checks, `report.rs` words each finding, and `totals.rs` makes the summary.

mod analysis;
mod releases;
mod report;
mod totals;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;
use strum::VariantArray;

use self::analysis::FindingCode;
pub use self::analysis::{Finding, FindingFilter, ObjectScan};
use self::releases::ReleaseChecks;
pub use self::report::ScanReport;
use self::totals::ScanTotals;
use crate::config::ObjectFinding;
use crate::flags::release::{FailOn, ReleaseFlag};
use crate::flags::targets::{SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::Named;
use crate::model::catalog::Resource;
use crate::model::duration;
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::report::{ReleaseReport, Report};
use crate::output::terminal;
use crate::run::accept_rules::{DriftCoverage, RuleTarget};
use crate::run::context::ObjectContext;
use crate::run::kinds::SkippedKind;
use crate::run::{ObjectResults, Run, Verdict};
use crate::store::LiveStore;
use crate::store::cache::lock;
use crate::store::cluster::{Query, RequestError};
use crate::store::selection::Selection;

/// Find objects that were made or edited by hand, left behind, or have broken ownership
#[derive(Args)]
#[command(mut_arg("fail_on", |flag| flag.help("Exit 1 only for these findings, separated by commas").hide_possible_values(true)))]
#[command(after_help = "\
Examples:
  # Every kind in the whole cluster
  kubectl owners scan -A

  # Hand edits to workloads in the last day
  kubectl owners scan deploy,sts,ds -A --only hand-edit --since 24h

  # One release, as a gate that fails only for these two
  kubectl owners scan --for helm/shop -n shop --fail-on hand-edit,claimed-twice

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
    #[command(flatten)]
    release: ReleaseFlag,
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
    fail_on: FailOn<FindingCode>,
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
        self.check_findings()?;

        // `scan cm deploy` names two types. Only TYPE/NAME names an object.
        let are_types = self.types.len() > 1 && self.types.iter().all(|word| !word.contains('/'));
        let targets = if are_types { vec![self.types.join(",")] } else { self.types.clone() };

        let (scope, saved) = (self.scope.clone(), self.saved.clone());
        let arguments = TargetArguments { targets, scope, saved, ..TargetArguments::default() };
        let takes_all_kinds = self.types.is_empty() && !self.release.is_given();
        self.release.add_to(if takes_all_kinds { arguments.selection_of_all_kinds() } else { arguments.selection() }?)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let (filter, releases) = (self.filter(), ReleaseChecks::new(run));
        run.typos.expect(&filter.managers, &[]);
        let scan_run = ScanRun { run, filter, fail_on: &self.fail_on, releases, totals: Mutex::default() };
        run.named_release()?.into_iter().for_each(|release| run.reporter.add_release(ReleaseReport::of(&*release)));

        let unseen = scan_run.scan_selection()?;
        if let Some(problem) = run.server_down() {
            return Err(problem);
        }
        run.warn_about_typos();
        Ok(scan_run.finish(&unseen))
    }
}

impl ScanArguments {
    fn filter(&self) -> FindingFilter {
        FindingFilter {
            managers: Globs::new(&self.manager),
            since: self.since.and_then(|since| terminal::now().checked_sub(since).ok()),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
        }
    }

    /// A gate on a finding that is not looked for would always pass.
    fn check_findings(&self) -> Result<(), Problem> {
        let filter = self.filter();
        for &code in FindingCode::VARIANTS {
            let (name, is_gated) = (code.name(), self.fail_on.includes(code, false));
            if is_gated && !filter.wants(code) {
                let message = format!("--fail-on has {name}, which the other flags leave out");
                return Err(usage(message, "scan -A --fail-on hand-edit"));
            }

            let is_in_no_release = matches!(code, FindingCode::HandMade | FindingCode::Orphan);
            if is_in_no_release && self.release.is_given() && (is_gated || self.only.contains(&code)) {
                let message = format!("--for takes what a release lists, so it cannot look for {name}");
                return Err(usage(message, &format!("scan -n shop --only {name}")));
            }
        }
        Ok(())
    }
}

/// Up to this many objects are cheaper to ask for by name than by listing their kind again.
const MAX_LISTS_BY_NAME: usize = 3;

/// One run of `scan`. Kinds are scanned on several threads, which share it.
struct ScanRun<'r> {
    run: &'r Run,
    filter: FindingFilter,
    fail_on: &'r FailOn<FindingCode>,
    releases: ReleaseChecks<'r>,
    totals: Mutex<ScanTotals>,
}

impl<'r> ScanRun<'r> {
    /// Scans the selected objects, and returns what could not be seen.
    fn scan_selection(&self) -> Result<Vec<SkippedKind>, Problem> {
        let run = self.run;
        let takes_kinds = !run.selection.names_objects() && run.selection.release.is_none();
        let mut unseen = match run.store.live().filter(|_| takes_kinds) {
            Some(live) => run.for_each_kind(live, &|resource, results| self.scan_kind(live, resource, results))?,
            None => {
                run.for_each_object(&|context| Ok(self.scan_object(context)))?;
                Vec::new()
            }
        };

        if run.selection.is_offline() && self.filter.wants(FindingCode::DeadApiVersion) {
            unseen.push(SkippedKind::ServedVersions);
        }
        Ok(unseen)
    }

    /// Metadata is enough for every check, except to tell an untracked object from an empty one. So the objects that
    /// have no entries are put off, and listed a second time in full.
    fn scan_kind(
        &self,
        live: &LiveStore,
        resource: &Resource,
        results: &mut ObjectResults<'r>,
    ) -> Result<(), RequestError> {
        let wants_untracked = self.filter.wants(FindingCode::Untracked);
        let mut deferred = BTreeSet::new();

        let metadata_query = Query { metadata_only: true, ..live.query.clone() };
        self.scan_list(live, resource, &metadata_query, results, |object| {
            let is_deferred = wants_untracked && object.entries.is_empty() && deferred.insert(object.id.clone());
            !is_deferred
        })?;

        let names: BTreeSet<_> = deferred.iter().map(|id| id.name.as_str()).collect();
        let full_queries = if names.len() <= MAX_LISTS_BY_NAME {
            names.into_iter().map(|name| live.query.clone().named(name)).collect()
        } else {
            vec![live.query.clone()]
        };
        for query in &full_queries {
            self.scan_list(live, resource, query, results, |object| deferred.remove(&object.id))?;
        }
        Ok(())
    }

    fn scan_list(
        &self,
        live: &LiveStore,
        resource: &Resource,
        query: &Query,
        results: &mut ObjectResults<'r>,
        mut should_scan: impl FnMut(&Object) -> bool,
    ) -> Result<(), RequestError> {
        live.cluster.list(resource, query, &mut |item| {
            match item.parse() {
                Ok(object) if should_scan(&object) => {
                    results.append(self.run.process_object(object, None, &|context| Ok(self.scan_object(context))))
                }
                Ok(_) => {}
                Err(problem) => results.problems.push(problem),
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }

    /// An object with no findings has no report.
    fn scan_object(&self, context: &ObjectContext) -> Option<Report<ScanReport>> {
        let scan = ObjectScan { object: &context.object, related_objects: context };
        let own_findings = scan.findings(&self.filter);
        let in_releases = self.releases.check(context, &self.filter);
        context.require(&in_releases.needs, &[scan.unmet_needs(&self.filter), in_releases.lacking].concat());

        let findings = self.mark_accepted(context, in_releases.findings.into_iter().chain(own_findings).collect());
        self.count(&context.object, &findings);
        if findings.is_empty() {
            return None;
        }

        // The builder names the deployer only if it has been detected.
        context.initial_detection();
        let builder = context.builder();
        Some(builder.report(&context.with_read_notes(Vec::new()), ScanReport::new(&builder, &findings)))
    }

    fn count(&self, object: &Object, findings: &[Finding]) {
        let unaccepted = findings.iter().filter(|finding| finding.accepted.is_none());
        let failures = unaccepted.filter(|finding| self.fail_on.includes(finding.kind.code(), finding.is_fault()));

        let mut totals = lock(&self.totals);
        totals.count(object, findings, &self.filter);
        totals.failures += failures.count();
    }

    /// Splits each finding into what the team's rules accept and the rest, and records which rules matched.
    fn mark_accepted(&self, context: &ObjectContext, findings: Vec<Finding>) -> Vec<Finding> {
        let rules = &self.run.rules;
        let Some(mut matcher) = rules.matcher(&context.object) else { return findings };

        let findings = findings.into_iter().flat_map(|finding| finding.split_by_acceptance(&mut matcher)).collect();
        rules.record(matcher.outcomes_of_edits(&self.object_findings_checked()), || context.builder());
        findings
    }

    fn object_findings_checked(&self) -> Vec<ObjectFinding> {
        let wanted = FindingCode::VARIANTS.iter().filter(|code| self.filter.wants(**code));
        let mut checked: Vec<_> = wanted.filter_map(|code| code.as_object_finding()).collect();
        checked.retain(|finding| self.run.selection.release.is_none() || *finding == ObjectFinding::ClaimedTwice);
        checked
    }

    /// Hands over the summary and the warnings about unused rules, and decides the exit code.
    fn finish(&self, unseen: &[SkippedKind]) -> Verdict {
        let run = self.run;
        let problems = unseen.iter().filter_map(SkippedKind::problem).chain(self.releases.problems());
        problems.for_each(|problem| run.reporter.problem_in_summary(problem));

        self.releases.warning().into_iter().for_each(|warning| run.reporter.final_notice(warning));

        let of_releases = self.releases.unseen().into_iter().map(|line| run.secrets.hide_credentials(&line));
        let unseen = unseen.iter().map(SkippedKind::description).chain(of_releases).collect();

        let totals = lock(&self.totals);
        run.set_summary(totals.summary(unseen));

        let coverage =
            if self.filter.keeps_every_hand_edit() { DriftCoverage::Objects } else { DriftCoverage::Partial };
        run.warn_about_rules(RuleTarget::HandEdits, coverage);

        let verdict = if totals.failures > 0 {
            Verdict::Found
        } else if totals.objects > 0 {
            Verdict::Clean
        } else {
            Verdict::Incomplete
        };
        run.final_verdict(verdict)
    }
}
