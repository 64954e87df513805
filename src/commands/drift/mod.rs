//! `kubectl owners drift`.
//!
//! What differs from what was declared.

mod analysis;
mod baseline;
mod changes;
mod compare;
mod differences;
pub mod json;
mod next_apply;
mod report;
mod text;
mod totals;
mod unowned;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use clap::Args;
use strum::VariantArray;

use self::analysis::IgnoreFlag;
pub use self::analysis::{Drift, DriftOptions};
pub use self::baseline::{Baseline, BaselineKind, BaselineSource};
pub use self::changes::{Cause, DriftChange, leftover_service_accounts};
pub use self::compare::{Comparison, compare};
pub use self::differences::{OwnerRole, undeclared_fields};
pub use self::report::DriftReport;
use self::totals::DriftTotals;
use crate::config::Need;
use crate::deployers::is_release_record;
use crate::flags::targets::TargetArguments;
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::report::ownership_notes;
use crate::run::accept_rules::{Coverage, RuleTarget};
use crate::run::context::ObjectContext;
use crate::run::kinds::Unseen;
use crate::run::manifests::{Manifests, not_found};
use crate::run::objects::Results;
use crate::run::siblings::skip_hooks;
use crate::run::verdict::Verification;
use crate::run::{Run, Verdict};
use crate::store::LiveStore;
use crate::store::cache::lock;
use crate::store::selection::Selection;

/// Show what differs from what was declared, and who did it
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Compare with last-applied, the Helm release or the applier, whichever is best
  kubectl owners drift deploy web

  # Gate CI on a whole cluster, leaving replicas to the autoscalers
  kubectl owners drift deploy,cm,svc -A --ignore-field .spec.replicas

  # Everything in a namespace, less what the team accepts
  kubectl owners drift --all-kinds -n shop --config owners.yaml

  # Compare with manifests
  kubectl owners drift -k overlays/prod

Exit codes: 0 compared, and no drift but what is accepted; 1 drift; 2 an error, or a read was forbidden;
3 no drift was found, but something could not be compared.")]
pub struct DriftArguments {
    #[command(flatten)]
    targets: TargetArguments,
    /// Everything that has a baseline, in the namespace or with -A the cluster
    #[arg(long)]
    all_kinds: bool,
    /// Compare only with this [default: the first that there is]
    #[arg(long, value_parser = flags::one_of(BaselineKind::VARIANTS))]
    baseline: Option<BaselineKind>,
    /// Also show what known controllers added, and possible defaults that kubectl create holds
    #[arg(long)]
    all: bool,
    /// Leave out this manager's changes; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    ignore_manager: Vec<String>,
    /// Leave out changes at and below this path; repeatable
    #[arg(long, value_name = "PATH")]
    ignore_field: Vec<String>,
    #[command(flatten)]
    common: CommonFlags,
}

impl Command for DriftArguments {
    fn common(&self) -> &CommonFlags {
        &self.common
    }

    fn is_gate(&self) -> bool {
        true
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let names_objects = !self.targets.targets.is_empty() || !self.targets.manifests.is_empty();
        if self.all_kinds && names_objects {
            return Err(usage("--all-kinds takes no TYPE, NAME, -f or -k", "drift --all-kinds -n shop"));
        }

        let selection =
            if self.all_kinds { self.targets.selection_of_all_kinds()? } else { self.targets.selection_or_piped()? };
        if self.baseline == Some(BaselineKind::File) && selection.manifests.is_empty() {
            return Err(usage("--baseline file needs the manifests, given with -f or -k", "drift -f manifests/"));
        }
        Ok(selection)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let options = DriftOptions {
            baseline: self.baseline,
            all: self.all,
            ignore_managers: Globs::new(&self.ignore_manager),
            ignore_fields: flags::selectors(&self.ignore_field),
        };
        execute(run, &options)
    }
}

fn execute(run: &Run, options: &DriftOptions) -> Result<Verdict, Problem> {
    let comparer = Comparer { run, options, totals: Mutex::default(), used_flags: Mutex::default() };

    if run.selection.all_kinds {
        comparer.all_kinds()?;
    } else if run.selection.manifests.is_empty() {
        run.for_each_object(&|context| Ok(Some(comparer.compare(context))))?;
    } else {
        comparer.manifests()?;
    }

    let totals = lock(&comparer.totals);
    totals.summary(run.selection.all_kinds).into_iter().for_each(|summary| run.set_summary(summary));
    run.warn_about_rules(RuleTarget::Drift, coverage(run, &totals));
    if totals.has_compared_any() {
        comparer.mention_idle_flags();
    }

    Ok(run.final_verdict(match (totals.drifted, totals.has_compared_any()) {
        (1.., _) => Verdict::Found,
        (0, true) => Verdict::Clean,
        (0, false) => Verdict::Incomplete,
    }))
}

fn coverage<'r>(run: &'r Run, totals: &DriftTotals) -> Coverage<'r> {
    let selection = &run.selection;
    let is_unfiltered = selection.all_kinds && selection.labels.is_none() && selection.fields.is_none();
    let is_whole = totals.saw_all() && !run.reporter.has_problems();

    match run.store.live().filter(|_| is_unfiltered && is_whole) {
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
        skip_hooks(run, &mut manifests)?;

        manifests.for_each(&|manifest, live| match live {
            Some(live) => run.process_object(live, Some(&manifest), &|context| Ok(Some(self.compare(context)))),
            None if self.options.baseline.is_some_and(|kind| kind != BaselineKind::File) => {
                Results::failed(not_found(&manifest))
            }
            None => run.process_object(manifest, None, &|context| Ok(Some(self.missing(context)))),
        })
    }

    fn all_kinds(&self) -> Result<(), Problem> {
        let Some(live) = self.run.store.live() else {
            return self.run.for_each_object(&|context| Ok(self.compare_if_declared(context)));
        };

        let unseen = self.cluster(live)?;
        unseen.iter().filter_map(Unseen::problem).for_each(|problem| self.run.problem(problem));
        lock(&self.totals).count_unseen(&unseen);
        Ok(())
    }

    fn cluster(&self, live: &LiveStore) -> Result<Vec<Unseen>, Problem> {
        self.run.for_each_kind(live, &|resource, results| {
            let listed = live.cluster.list(resource, &live.query, &mut |item| {
                results.append(match item.parse() {
                    Ok(object) => {
                        self.run.process_object(object, None, &|context| Ok(self.compare_if_declared(context)))
                    }
                    Err(problem) => Results::failed(problem),
                });
                ControlFlow::Continue(())
            });
            listed.map(drop)
        })
    }

    fn compare_if_declared(&self, context: &ObjectContext) -> Option<Report<DriftReport>> {
        if self.is_declared(context) {
            return Some(self.compare(context));
        }
        context.ignore_forbidden_reads();
        lock(&self.totals).passed_over += 1;
        None
    }

    /// Whether it has a baseline of its own, or should have one that is lost or could not be read.
    fn is_declared(&self, context: &ObjectContext) -> bool {
        let (object, detection) = (&*context.object, context.initial_detection());
        let (baseline, notes) = Baseline::choose(object, None, self.options.baseline, detection);
        let has_copy = detection.last_applied.as_ref().is_some_and(|one| baseline::is_copied(one, object));

        match baseline.map(|baseline| baseline.kind()) {
            Some(BaselineKind::LastApplied) => !has_copy,
            Some(BaselineKind::Applier) => !is_release_record(object),
            Some(_) => true,
            None if baseline::is_derived(object) => false,
            None => context.has_failed_read_of(Need::HelmRelease) || (!notes.is_empty() && !has_copy),
        }
    }

    fn compare(&self, context: &ObjectContext) -> Report<DriftReport> {
        compare(context, self.options, |Comparison { tree, drift, .. }| {
            lock(&self.used_flags).extend(self.options.flags_behind(&drift.left_out, tree));

            let verification = if drift.baseline.is_none() && self.is_nobodys_to_declare(context) {
                context.ignore_forbidden_reads();
                Verification::Complete
            } else {
                self.run.unseen.note_compared(&context.object.id);
                context.require(&[], &drift.lacking)
            };
            self.counted(
                context.builder().drift(&drift, &context.with_read_notes(ownership_notes::of_copy(tree))),
                verification,
            )
        })
    }

    /// A whole type also brings up what the cluster made by itself, for which no baseline can be expected.
    fn is_nobodys_to_declare(&self, context: &ObjectContext) -> bool {
        let selection = &self.run.selection;
        let is_named = selection.targets.iter().any(|target| target.name.is_some() && target.means(&context.object.id));
        !is_named && context.manifest.is_none() && baseline::is_made_by_cluster(&context.object)
    }

    fn missing(&self, context: &ObjectContext) -> Report<DriftReport> {
        let mut drift = Drift::missing(&context.object);
        drift.mark_accepted(&context.object, context);
        self.counted(context.builder().drift(&drift, &[]), Verification::Complete)
    }

    fn counted(&self, report: Report<DriftReport>, verification: Verification) -> Report<DriftReport> {
        lock(&self.totals).count(&report, verification);
        report
    }

    fn mention_idle_flags(&self) {
        for flag in self.options.flags().difference(&lock(&self.used_flags)) {
            self.run.reporter.final_notice(unused_flag_warning(flag));
        }
    }
}

fn unused_flag_warning(flag: &IgnoreFlag) -> Notice {
    let (flag, value) = match flag {
        IgnoreFlag::Field(path) => ("--ignore-field", path),
        IgnoreFlag::Manager(glob) => ("--ignore-manager", glob),
    };
    Notice::Warning(format!("{flag} {} matched nothing among the changes.", quote(value)))
}
