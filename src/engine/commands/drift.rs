//! What differs from what was declared.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Mutex;

use crate::analysis::completeness;
use crate::analysis::drift::{Baseline, BaselineKind, Drift, DriftOptions, IgnoreFlag, copies};
use crate::engine::case::Case;
use crate::engine::manifests::{Manifests, not_found};
use crate::engine::memo::lock;
use crate::engine::results::Results;
use crate::engine::siblings::pass_over_hooks;
use crate::engine::source::LiveSource;
use crate::engine::study::Study;
use crate::engine::team::Coverage;
use crate::engine::{Run, Verdict};
use crate::model::config::Need;
use crate::model::problem::Problem;
use crate::report::Report;
use crate::report::acceptance::{self, Offered};
use crate::report::scan::Unseen;
use crate::report::totals::{DriftTotals, Verification};
use crate::tools::is_release_record;

pub fn run(run: &Run, options: &DriftOptions) -> Result<Verdict, Problem> {
    let comparer = Comparer { run, options, totals: Mutex::default(), used_flags: Mutex::default() };

    if run.selection.all_kinds {
        comparer.all_kinds()?;
    } else if run.selection.manifests.is_empty() {
        run.each(&|case| Ok(Some(comparer.compare(case))))?;
    } else {
        comparer.manifests()?;
    }

    let totals = lock(&comparer.totals);
    totals.summary(run.selection.all_kinds).into_iter().for_each(|summary| run.audience.conclude(summary));
    run.mention_rules(Offered::Drift, coverage(run, &totals));
    if totals.has_compared_any() {
        comparer.mention_idle_flags();
    }

    Ok(run.final_verdict(match (totals.drifted, totals.has_compared_any()) {
        (1.., _) => Verdict::Found,
        (0, true) => Verdict::Fine,
        (0, false) => Verdict::NoBaseline,
    }))
}

fn coverage<'r>(run: &'r Run, totals: &DriftTotals) -> Coverage<'r> {
    let selection = &run.selection;
    let is_unfiltered = selection.all_kinds && selection.labels.is_none() && selection.fields.is_none();
    let is_whole = totals.saw_all() && !run.audience.has_problems();

    match run.source.live().filter(|_| is_unfiltered && is_whole) {
        Some(live) => live.query.namespace.as_deref().map_or(Coverage::Cluster, Coverage::Namespace),
        None => Coverage::Objects,
    }
}

struct Comparer<'r> {
    run: &'r Run,
    options: &'r DriftOptions,
    totals: Mutex<DriftTotals>,
    /// Those that have left a change out.
    used_flags: Mutex<BTreeSet<IgnoreFlag>>,
}

impl Comparer<'_> {
    fn manifests(&self) -> Result<(), Problem> {
        let run = self.run;
        let mut manifests = Manifests::read(run)?;
        pass_over_hooks(run, &mut manifests)?;

        manifests.each(&|manifest, live| match live {
            Some(live) => run.attend(live, Some(&manifest), &|case| Ok(Some(self.compare(case)))),
            None if self.options.baseline.is_some_and(|kind| kind != BaselineKind::File) => {
                Results::failed(not_found(&manifest))
            }
            None => run.attend(manifest, None, &|case| Ok(Some(self.missing(case)))),
        })
    }

    fn all_kinds(&self) -> Result<(), Problem> {
        let Some(live) = self.run.source.live() else {
            return self.run.each(&|case| Ok(self.compare_if_declared(case)));
        };

        let unseen = self.cluster(live)?;
        unseen.iter().filter_map(Unseen::problem).for_each(|problem| self.run.problem(problem));
        lock(&self.totals).count_unseen(&unseen);
        Ok(())
    }

    fn cluster(&self, live: &LiveSource) -> Result<Vec<Unseen>, Problem> {
        self.run.each_kind(live, &|resource, results| {
            let listed = live.cluster.list(resource, &live.query, &mut |item| {
                results.absorb(match item.parse() {
                    Ok(object) => self.run.attend(object, None, &|case| Ok(self.compare_if_declared(case))),
                    Err(problem) => Results::failed(problem),
                });
                ControlFlow::Continue(())
            });
            listed.map(drop)
        })
    }

    fn compare_if_declared(&self, case: &Case) -> Option<Report> {
        if self.is_declared(case) {
            return Some(self.compare(case));
        }
        case.forget_refusals();
        lock(&self.totals).passed_over += 1;
        None
    }

    /// Whether it has a baseline of its own, or should have one that is lost or could not be read.
    fn is_declared(&self, case: &Case) -> bool {
        let (object, resolution) = (&*case.object, case.first_look());
        let (baseline, notes) = Baseline::choose(object, None, self.options.baseline, resolution);
        let has_copy = resolution.last_applied.as_ref().is_some_and(|one| copies::is_copied(one, object));

        match baseline.map(|baseline| baseline.kind()) {
            Some(BaselineKind::LastApplied) => !has_copy,
            Some(BaselineKind::Applier) => !is_release_record(object),
            Some(_) => true,
            None if copies::is_derived(object) => false,
            None => case.has_gap_in(Need::HelmRelease) || (!notes.is_empty() && !has_copy),
        }
    }

    fn compare(&self, case: &Case) -> Report {
        case.study(self.options, |Study { tree, drift, .. }| {
            lock(&self.used_flags).extend(self.options.flags_behind(&drift.left_out, tree));

            let verification = if drift.baseline.is_none() && self.is_nobodys_to_declare(case) {
                case.forget_refusals();
                Verification::Whole
            } else {
                self.run.unseen.compared(&case.object.id);
                case.require(&[], &drift.lacking)
            };
            self.counted(case.wording().drift(&drift, &case.with_gaps(completeness::of_copy(tree))), verification)
        })
    }

    /// A whole type also brings up what the cluster made by itself, for which no baseline can be expected.
    fn is_nobodys_to_declare(&self, case: &Case) -> bool {
        let selection = &self.run.selection;
        let is_named = selection.targets.iter().any(|target| target.name.is_some() && target.means(&case.object.id));
        !is_named && case.file.is_none() && copies::is_made_by_cluster(&case.object)
    }

    fn missing(&self, case: &Case) -> Report {
        let mut drift = Drift::missing(&case.object);
        self.run.rules.mark_drift(&mut drift, &case.object, || case.wording());
        self.counted(case.wording().drift(&drift, &[]), Verification::Whole)
    }

    fn counted(&self, report: Report, verification: Verification) -> Report {
        lock(&self.totals).count(&report, verification);
        report
    }

    fn mention_idle_flags(&self) {
        for flag in self.options.flags().difference(&lock(&self.used_flags)) {
            self.run.audience.afterword(acceptance::idle_filter(flag));
        }
    }
}
