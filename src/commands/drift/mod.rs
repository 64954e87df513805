//! `kubectl owners drift`: what differs from what was declared, who did it, and what the next apply will do about it.
//!
//! This file picks the objects and ends the run. For each object, `compare.rs` chooses a baseline (`baseline.rs`) and
//! runs the analysis (`analysis.rs`), and `report.rs` puts the result into words.

mod additions;
mod analysis;
mod baseline;
mod changes;
mod compare;
mod differences;
mod leftovers;
mod list_order;
mod next_apply;
mod report;
mod scaling;
mod totals;
mod untracked;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use clap::Args;
use strum::VariantArray;

pub use self::additions::OwnerRole;
use self::analysis::IgnoreFlag;
pub use self::analysis::{Drift, DriftOptions};
pub use self::baseline::{Baseline, BaselineKind, BaselineSource};
pub use self::changes::{Cause, DriftChange};
pub use self::compare::{Comparison, compare};
pub use self::differences::undeclared_fields;
pub use self::leftovers::leftover_service_accounts;
pub use self::report::DriftReport;
use self::totals::DriftTotals;
use crate::config::RequiredData;
use crate::deployers::KnownManager;
use crate::deployers::helm::is_release_record;
use crate::deployers::kubectl::last_applied::{LastApplied, LastAppliedStatus};
use crate::flags::targets::TargetArguments;
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::entry::{Class, Owner};
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::report::ownership_notes;
use crate::run::accept_rules::{DriftCoverage, RuleTarget};
use crate::run::context::ObjectContext;
use crate::run::kinds::SkippedKind;
use crate::run::manifests::{Manifests, not_found};
use crate::run::siblings::skip_hooks;
use crate::run::verdict::Completeness;
use crate::run::{ObjectResults, Run, Verdict};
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
        let drift_run = DriftRun { run, options, totals: Mutex::default(), used_flags: Mutex::default() };

        if run.selection.all_kinds {
            drift_run.compare_all_kinds()?;
        } else if run.selection.manifests.is_empty() {
            run.for_each_object(&|context| Ok(Some(drift_run.compare_object(context))))?;
        } else {
            drift_run.compare_manifests()?;
        }
        Ok(drift_run.finish())
    }
}

/// One run of `drift`. Objects are compared on several threads, which share it.
struct DriftRun<'r> {
    run: &'r Run,
    options: DriftOptions,
    totals: Mutex<DriftTotals>,
    /// The flags that have left a change out.
    used_flags: Mutex<BTreeSet<IgnoreFlag>>,
}

impl DriftRun<'_> {
    fn compare_manifests(&self) -> Result<(), Problem> {
        let run = self.run;
        let mut manifests = Manifests::read(run)?;
        skip_hooks(run, &mut manifests)?;

        // With another baseline the manifests only name the objects, so a missing one is an error and not drift.
        let only_name_objects = self.options.baseline.is_some_and(|kind| kind != BaselineKind::File);
        manifests.for_each(&|manifest, live| match live {
            Some(live) => run.process_object(live, Some(&manifest), &|context| Ok(Some(self.compare_object(context)))),
            None if only_name_objects => ObjectResults::failed(not_found(&manifest)),
            None => run.process_object(manifest, None, &|context| Ok(Some(self.report_missing_object(context)))),
        })
    }

    fn compare_all_kinds(&self) -> Result<(), Problem> {
        let run = self.run;
        let Some(live) = run.store.live() else {
            return run.for_each_object(&|context| Ok(self.compare_if_declared(context)));
        };

        let unseen = run.for_each_kind(live, &|resource, results| {
            live.cluster.list(resource, &live.query, &mut |item| {
                results.append(match item.parse() {
                    Ok(object) => run.process_object(object, None, &|context| Ok(self.compare_if_declared(context))),
                    Err(problem) => ObjectResults::failed(problem),
                });
                ControlFlow::Continue(())
            })?;
            Ok(())
        })?;

        unseen.iter().filter_map(SkippedKind::problem).for_each(|problem| run.problem(problem));
        lock(&self.totals).count_unseen(&unseen);
        Ok(())
    }

    fn compare_if_declared(&self, context: &ObjectContext) -> Option<Report<DriftReport>> {
        if is_declared(context, self.options.baseline) {
            return Some(self.compare_object(context));
        }
        context.ignore_forbidden_reads();
        lock(&self.totals).skipped += 1;
        None
    }

    fn compare_object(&self, context: &ObjectContext) -> Report<DriftReport> {
        compare(context, &self.options, |Comparison { tree, drift, .. }| {
            lock(&self.used_flags).extend(self.options.ignore_flags_matching(&drift.ignored, tree));

            let verification = if drift.baseline.is_none() && needs_no_baseline(context) {
                context.ignore_forbidden_reads();
                Completeness::Complete
            } else {
                self.run.unseen.note_compared(&context.object.id);
                context.require(&[], &drift.unmet_needs)
            };

            let notes = context.with_read_notes(ownership_notes::for_comparison(tree));
            let report = report::build(&context.builder(), &drift, &notes);
            lock(&self.totals).count(&report, verification);
            report
        })
    }

    /// The context's object is the manifest.
    fn report_missing_object(&self, context: &ObjectContext) -> Report<DriftReport> {
        let mut drift = Drift::of_missing_object(&context.object);
        compare::mark_accepted(context, &mut drift, &context.object);

        let report = report::build(&context.builder(), &drift, &[]);
        lock(&self.totals).count(&report, Completeness::Complete);
        report
    }

    /// Hands over the summary and the warnings about unused rules and flags, and decides the exit code.
    fn finish(&self) -> Verdict {
        let (run, totals) = (self.run, lock(&self.totals));
        if let Some(summary) = totals.summary(run.selection.all_kinds) {
            run.set_summary(summary);
        }

        run.warn_about_rules(RuleTarget::Drift, coverage(run, &totals));
        if totals.has_compared_any() {
            for flag in self.options.ignore_flags().difference(&lock(&self.used_flags)) {
                run.reporter.final_notice(unused_flag_warning(flag));
            }
        }

        let verdict = if totals.drifted > 0 {
            Verdict::Found
        } else if totals.has_compared_any() {
            Verdict::Clean
        } else {
            Verdict::Incomplete
        };
        run.final_verdict(verdict)
    }
}

/// How much the run has seen, which decides whether a rule that matched nothing is worth a warning.
fn coverage<'r>(run: &'r Run, totals: &DriftTotals) -> DriftCoverage<'r> {
    let selection = &run.selection;
    let is_unfiltered = selection.all_kinds && selection.labels.is_none() && selection.fields.is_none();
    let is_complete = totals.saw_all() && !run.reporter.has_problems();

    match run.store.live().filter(|_| is_unfiltered && is_complete) {
        Some(live) => live.query.namespace.as_deref().map_or(DriftCoverage::Cluster, DriftCoverage::Namespace),
        None => DriftCoverage::Objects,
    }
}

fn unused_flag_warning(flag: &IgnoreFlag) -> Notice {
    let (flag, value) = match flag {
        IgnoreFlag::Field(path) => ("--ignore-field", path),
        IgnoreFlag::Manager(glob) => ("--ignore-manager", glob),
    };
    Notice::Warning(format!("{flag} {} matched nothing among the changes.", quote(value)))
}

/// Whether `--all-kinds` compares the object: it has a baseline of its own, or should have one that is lost or could
/// not be read.
fn is_declared(context: &ObjectContext, wanted: Option<BaselineKind>) -> bool {
    let (object, detection) = (&*context.object, context.initial_detection());
    let (baseline, notes) = Baseline::choose(object, None, wanted, detection);
    let has_copied_annotation = detection.last_applied.as_ref().is_some_and(|one| is_copied(one, object));

    match baseline.map(|baseline| baseline.kind()) {
        Some(BaselineKind::LastApplied) => !has_copied_annotation,
        Some(BaselineKind::Applier) => !is_release_record(object),
        Some(BaselineKind::File | BaselineKind::Helm) => true,
        None if is_made_by_controller(object) => false,
        None => context.has_failed_read_of(RequiredData::HelmRelease) || (!notes.is_empty() && !has_copied_annotation),
    }
}

/// Whether the annotation was copied from another object. A copy in another namespace has its original's kind and name.
fn is_copied(last_applied: &LastApplied, object: &Object) -> bool {
    let declared = last_applied.manifest["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let is_from_elsewhere = declared.zip(object.id.namespace.as_deref()).is_some_and(|(declared, own)| declared != own);
    let is_applied_here = last_applied.writers.iter().any(|writer| writer.deploys());

    matches!(last_applied.trust, LastAppliedStatus::Foreign) || (is_from_elsewhere && !is_applied_here)
}

/// Listing a whole type also brings up objects that the cluster made by itself. Unless the user named one, its lack of
/// a baseline is expected.
fn needs_no_baseline(context: &ObjectContext) -> bool {
    let (object, targets) = (&*context.object, &context.run.selection.targets);
    let is_named = targets.iter().any(|target| target.name.is_some() && target.matches(&object.id));

    // Every namespace is given this ServiceAccount, which has no entries to show who made it.
    let is_default_account =
        object.id.is_core("ServiceAccount") && object.id.name == "default" && object.entries.is_empty();
    !is_named && context.manifest.is_none() && (is_made_by_controller(object) || is_default_account)
}

/// Whether a controller made it from another object, as with a ReplicaSet or Endpoints, and nobody deploys it.
fn is_made_by_controller(object: &Object) -> bool {
    let entries = &object.entries;
    let has_only_controllers = !entries.is_empty() && entries.iter().all(|one| one.owner.class() == Class::Controller);
    (object.controller_id().is_some() || has_only_controllers) && object.entries_where(Owner::deploys).is_empty()
}
