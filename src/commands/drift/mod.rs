//! `kubectl owners drift`: what differs from what was declared, who did it, and what the next apply will do about it.
//!
//! This file picks the objects and ends the run. For each object, `compare.rs` chooses a baseline (`baseline.rs`) and
//! runs the analysis (`analysis.rs`), and `report.rs` puts the result into words. `releases.rs` adds what only a
//! release knows: its objects in other namespaces, and those that are gone.

mod additions;
mod analysis;
mod baseline;
mod changes;
mod compare;
mod differences;
mod hand_edits;
pub mod keep;
mod leftovers;
mod list_order;
mod missing;
mod next_apply;
mod next_steps;
mod releases;
mod report;
mod revert;
mod scaling;
mod superseded;
mod totals;
mod untracked;
mod way_back;

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use clap::Args;

pub use self::additions::OwnerRole;
use self::analysis::IgnoreFlag;
pub use self::analysis::{Drift, DriftOptions};
pub use self::baseline::{Baseline, BaselineKind, BaselineSource};
pub use self::changes::{Cause, DriftChange, NextApply};
pub use self::compare::{Comparison, compare};
pub use self::differences::undeclared_fields;
pub use self::hand_edits::{HandEdits, LeftAlone, with_all_hand_edits, with_hand_edits};
pub use self::leftovers::leftover_service_account;
pub use self::next_steps::{BUT, KEEP, PUT_BACK};
use self::next_steps::{NextSteps, ObjectStep};
use self::releases::ReleaseTotals;
pub use self::report::DriftReport;
pub use self::revert::{NextRun, NoRevert, Revert};
pub use self::scaling::SCALING_EVENT_REASON;
pub use self::scaling::{Scaler, may_be_default};
use self::totals::DriftTotals;
pub use self::way_back::WayBack;
use crate::config::RequiredData;
use crate::deployers::KnownManager;
use crate::deployers::helm::is_release_record;
use crate::deployers::kubectl::last_applied::{LastApplied, LastAppliedStatus};
use crate::deployers::release::{Absence, ReleaseId};
use crate::deployers::undeployed::has_lost_creator;
use crate::flags::release::{FailOn, ReleaseFlag};
use crate::flags::targets::TargetArguments;
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::entry::{Class, Owner};
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::output::notice::Notice;
use crate::output::report::{Report, Visibility};
use crate::report::note::Note;
use crate::report::ownership_notes;
use crate::run::accept_rules::{DriftCoverage, RuleTarget};
use crate::run::context::ObjectContext;
use crate::run::kinds::SkippedKind;
use crate::run::manifests::{Manifests, not_found};
use crate::run::siblings::{skip_hooks, uncreated_crds};
use crate::run::typos::Typos;
use crate::run::verdict::Completeness;
use crate::run::{ObjectResults, Run, Verdict};
use crate::store::LiveStore;
use crate::store::cache::lock;
use crate::store::selection::Selection;

/// Show what differs from what was declared, and who did it
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Compare with last-applied, the Helm release or the applier, whichever is best
  kubectl owners drift deploy web

  # A whole release, with the objects that are gone
  kubectl owners drift --for helm/shop -n shop

  # Gate CI on a whole cluster, leaving replicas to the autoscalers
  kubectl owners drift deploy,cm,svc -A --ignore-field .spec.replicas

  # Everything in a namespace, by release, less what the team accepts
  kubectl owners drift -n shop --config owners.yaml

  # Compare with manifests
  kubectl owners drift -k overlays/prod

Exit codes: 0 compared, and no drift but what is accepted; 1 drift; 2 an error, or a read was forbidden;
3 no drift was found, but something could not be compared.")]
pub struct DriftArguments {
    #[command(flatten)]
    targets: TargetArguments,
    #[command(flatten)]
    release: ReleaseFlag,
    /// Every release, and all else that has a baseline, in the namespace or with -A the cluster [default: with no target]
    #[arg(long)]
    all_kinds: bool,
    /// Compare only with this [default: the first that there is]
    #[arg(long, value_parser = flags::one_of(BaselineKind::OF_LIVE_OBJECTS))]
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
    fail_on: FailOn<NextApply>,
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

        let selection = if self.release.is_given() {
            self.release.add_to(self.targets.selection()?)?
        } else if self.all_kinds {
            self.targets.selection_of_all_kinds()?
        } else if names_objects {
            self.targets.selection()?
        } else {
            self.targets.selection_without_target()?
        };
        if self.baseline == Some(BaselineKind::File) && selection.manifests.is_empty() {
            return Err(usage("--baseline file needs the manifests, given with -f or -k", "drift -f manifests/"));
        }
        Ok(selection)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        run.listings.read_on_demand();
        let options = DriftOptions {
            baseline: self.baseline,
            all: self.all,
            ignore_managers: Globs::new(&self.ignore_manager),
            ignore_fields: flags::selectors(&self.ignore_field),
            settles_deployer: true,
        };
        let selection = &run.selection;
        if !selection.takes_whole_kinds() {
            run.helm_storage().keep_charts();
        }
        run.typos.expect(&options.ignore_managers, &options.ignore_fields);

        let drift_run = DriftRun {
            run,
            options,
            covers_releases: selection.release.is_some() || is_unfiltered(selection),
            totals: Mutex::default(),
            releases: Mutex::default(),
            used_flags: Mutex::default(),
            // `fix` has no --baseline, and JSON has no next steps.
            next_steps: (self.baseline.is_none() && !self.common.format().is_machine_readable()).then(Mutex::default),
        };

        if let Some(release) = run.named_release()? {
            drift_run.compare_named_release(&*release)?;
        } else if run.selection.all_kinds {
            drift_run.compare_all_kinds()?;
        } else if run.selection.manifests.is_empty() {
            run.for_each_object(&|context| Ok(Some(drift_run.compare_object(context))))?;
        } else {
            drift_run.compare_manifests()?;
        }
        _ = drift_run.print_releases();
        Ok(drift_run.finish(&self.fail_on))
    }
}

/// One run of `drift`. Objects are compared on several threads, which share it.
struct DriftRun<'r> {
    run: &'r Run,
    options: DriftOptions,
    /// Whether it is about whole releases, and so groups its objects and looks for missing ones.
    covers_releases: bool,
    totals: Mutex<DriftTotals>,
    releases: Mutex<ReleaseTotals>,
    /// The flags that have left a change out.
    used_flags: Mutex<BTreeSet<IgnoreFlag>>,
    next_steps: Option<Mutex<NextSteps>>,
}

impl DriftRun<'_> {
    fn compare_manifests(&self) -> Result<(), Problem> {
        let run = self.run;
        let mut manifests = Manifests::read(run)?;
        let uncreated = uncreated_crds(run, &mut manifests)?;
        skip_hooks(run, &mut manifests)?;

        // With another baseline the manifests only name the objects, so a missing one is an error and not drift.
        let only_name_objects = self.options.baseline.is_some_and(|kind| kind != BaselineKind::File);
        manifests.for_each(&|manifest, live| match live {
            Some(live) => run.process_object(live, Some(&manifest), &|context| Ok(Some(self.compare_object(context)))),
            None if only_name_objects => ObjectResults::failed(not_found(&manifest)),
            None if uncreated.contains(&manifest.id) => run.process_object(manifest, None, &|context| {
                let drift = Drift::of_uncreated_crd(BaselineSource::of_file(&context.object));
                Ok(Some(self.report_missing_object(context, drift, self.release_of(context).as_ref())))
            }),
            None => run.process_object(manifest, None, &|context| Ok(self.report_missing_manifest(context))),
        })
    }

    fn compare_all_kinds(&self) -> Result<(), Problem> {
        if self.covers_releases {
            self.find_releases();
        }

        let mut unread_kinds = HashSet::new();
        match self.run.store.live() {
            Some(live) => unread_kinds = self.compare_live_kinds(live)?,
            None => self.run.for_each_object(&|context| Ok(self.compare_if_declared(context)))?,
        }
        self.compare_rest_of_releases(&unread_kinds)
    }

    /// Returns the group and kind of each list that was forbidden or failed.
    fn compare_live_kinds(&self, live: &LiveStore) -> Result<HashSet<(String, String)>, Problem> {
        let (run, unread_kinds) = (self.run, Mutex::new(HashSet::new()));
        let unseen = run.for_each_kind(live, &|resource, results| {
            let listed = live.cluster.list(resource, &live.query, &mut |item| {
                results.append(match item.parse() {
                    Ok(object) => run.process_object(object, None, &|context| Ok(self.compare_if_declared(context))),
                    Err(problem) => ObjectResults::failed(problem),
                });
                ControlFlow::Continue(())
            });
            if listed.is_err() {
                lock(&unread_kinds).insert((resource.group().into(), resource.kind.clone()));
            }
            listed.map(drop)
        })?;

        unseen.iter().filter_map(SkippedKind::problem).for_each(|problem| run.problem(problem));
        lock(&self.totals).count_unseen(&unseen);
        Ok(std::mem::take(&mut lock(&unread_kinds)))
    }

    fn compare_if_declared(&self, context: &ObjectContext) -> Option<Report<DriftReport>> {
        if is_declared(context, self.options.baseline) || !self.run.listings.of(&context.object.id).is_empty() {
            return Some(self.compare_object(context));
        }
        context.ignore_forbidden_reads();
        lock(&self.totals).skipped += 1;
        None
    }

    fn compare_object(&self, context: &ObjectContext) -> Report<DriftReport> {
        self.compare_in(context, self.release_of(context).as_ref())
    }

    fn compare_in(&self, context: &ObjectContext, release: Option<&ReleaseId>) -> Report<DriftReport> {
        compare(context, &self.options, |mut comparison| {
            if let Some(other) = release.and_then(|release| rival_of(release, &comparison)) {
                comparison.drift.notes.push(Note::DeployedByOther(other));
                // Without a file, the baseline is the other release's manifest.
                if context.manifest.is_none() {
                    comparison.drift.add_unmet_need(RequiredData::Baseline);
                }
            }

            let Comparison { tree, ref drift, .. } = comparison;
            if let Some(next_steps) = self.next_steps.as_ref().filter(|_| !drift.ignored.is_empty()) {
                lock(next_steps).has_ignored = true;
            }
            if let Some(next_steps) = self.next_steps.as_ref().filter(|_| !drift.changes.is_empty()) {
                let step = ObjectStep::of(context, &comparison, !self.options.all);
                lock(next_steps).add(self.run, release, step);
            }
            lock(&self.used_flags).extend(self.options.ignore_flags_matching(&drift.ignored, tree));

            let verification = if drift.baseline.is_none() && needs_no_baseline(context) {
                context.ignore_forbidden_reads();
                Completeness::Complete
            } else {
                self.run.unseen.note_compared(&context.object.id);
                context.require(&[], &drift.unmet_needs)
            };

            let notes = context.with_read_notes(ownership_notes::for_comparison(tree));
            self.count(report::build(&context.builder(), drift, &notes), verification, release)
        })
    }

    /// The context's object is the manifest. `None` for a release's Job that has removed itself.
    fn report_missing_manifest(&self, context: &ObjectContext) -> Option<Report<DriftReport>> {
        let (manifest, release) = (&*context.object, self.release_of(context));
        if release.is_some() && Absence::after_creation(&manifest.id, Some(&manifest.body)) == Absence::Expected {
            lock(&self.releases).mark_seen(&manifest.id);
            return None;
        }

        let drift = Drift::of_missing_object(BaselineSource::of_file(manifest), Cause::AuthorNotRecorded);
        Some(self.report_missing_object(context, drift, release.as_ref()))
    }

    /// The context's object is what was declared.
    fn report_missing_object(
        &self,
        context: &ObjectContext,
        mut drift: Drift,
        release: Option<&ReleaseId>,
    ) -> Report<DriftReport> {
        compare::mark_accepted(context, &mut drift, &context.object);
        let is_deleted =
            |change: &DriftChange| change.accepted.is_none() && change.cause == Some(Cause::AuthorNotRecorded);
        if let Some(next_steps) = self.next_steps.as_ref().filter(|_| drift.changes.iter().any(is_deleted)) {
            lock(next_steps).add(self.run, release, ObjectStep::of_missing(&context.object.id));
        }
        let verification = context.require(&[], &drift.unmet_needs);

        let notes = context.with_read_notes(Vec::new());
        let mut report = report::build(&context.builder(), &drift, &notes);
        // It may have been deleted, so a count is not enough.
        if verification == Completeness::Incomplete {
            report.visibility = Visibility::Always;
        }
        self.count(report, verification, release)
    }

    fn count(
        &self,
        mut report: Report<DriftReport>,
        verification: Completeness,
        release: Option<&ReleaseId>,
    ) -> Report<DriftReport> {
        lock(&self.totals).count(&report, verification);
        if self.covers_releases {
            lock(&self.releases).of(release, &report.id).count(&report, verification);
            report::put_in_group(&mut report, releases::group_key(release), release);
        }
        report
    }

    /// Hands over the summary and the warnings about unused rules and flags, and decides the exit code.
    fn finish(&self, fail_on: &FailOn<NextApply>) -> Verdict {
        let (run, totals) = (self.run, lock(&self.totals));
        let summary = totals.summary(run.selection.all_kinds || self.covers_releases);
        let next_steps = self.next_steps.as_ref().map(|next_steps| std::mem::take(&mut *lock(next_steps)));
        if let Some(ending) = next_steps.unwrap_or_default().ending(run, summary) {
            run.set_summary(ending);
        }

        run.warn_about_rules(RuleTarget::Drift, coverage(run, &totals));
        if totals.has_compared_any() {
            for flag in self.options.ignore_flags().difference(&lock(&self.used_flags)) {
                run.reporter.final_notice(unused_flag_warning(flag, &run.typos));
            }
        }

        // A change whose next apply is unknown may be one of those that `--fail-on` names.
        let is_undecided = totals.next_applies.contains(&NextApply::Unknown);
        let verdict = if totals.next_applies.iter().any(|next_apply| fail_on.includes(*next_apply, true)) {
            Verdict::Found
        } else if is_undecided {
            run.reporter.final_notice(Notice::Warning(UNDECIDED.into()));
            Verdict::Incomplete
        } else if totals.has_compared_any() {
            Verdict::Clean
        } else {
            Verdict::Incomplete
        };
        run.final_verdict(verdict)
    }
}

const UNDECIDED: &str =
    "--fail-on cannot be decided, since the next apply of some changes is unknown. Give the manifests with -f.";

fn is_unfiltered(selection: &Selection) -> bool {
    selection.all_kinds && selection.labels.is_none() && selection.fields.is_none()
}

/// How much the run has seen, which decides whether a rule that matched nothing is worth a warning.
fn coverage<'r>(run: &'r Run, totals: &DriftTotals) -> DriftCoverage<'r> {
    let is_complete = totals.saw_all() && !run.reporter.has_problems();

    match run.store.live().filter(|_| is_unfiltered(&run.selection) && is_complete) {
        Some(live) => live.query.namespace.as_deref().map_or(DriftCoverage::Cluster, DriftCoverage::Namespace),
        None => DriftCoverage::Objects,
    }
}

fn unused_flag_warning(flag: &IgnoreFlag, typos: &Typos) -> Notice {
    let (flag, value, meant) = match flag {
        IgnoreFlag::Field(path) => ("--ignore-field", path, typos.meant_field(path)),
        IgnoreFlag::Manager(glob) => ("--ignore-manager", glob, typos.meant_manager(glob)),
    };
    let question = meant.map(|meant| format!(" Did you mean {meant}?")).unwrap_or_default();
    Notice::Warning(format!("{flag} {} matched nothing among the changes.{question}", quote(value)))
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
        Some(BaselineKind::File | BaselineKind::Helm | BaselineKind::Inventory) => true,
        None if is_made_by_controller(object) => false,
        None if wanted.is_none() && has_lost_creator(object) => true,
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

/// The release of the same kind that deployed the object last, if that is not `release`.
fn rival_of(release: &ReleaseId, comparison: &Comparison) -> Option<ReleaseId> {
    let actual = comparison.baseline?.deployer.as_ref()?.release()?;
    let is_rival = actual.resource().is_some() && actual.id().kind == release.kind && !actual.id().may_be(release);
    is_rival.then(|| actual.id().clone())
}
