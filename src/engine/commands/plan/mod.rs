//! What the next deploy of some manifests will do.

mod misplaced;
mod pruner;

use std::sync::Mutex;

use self::pruner::Pruner;
use crate::analysis::note::Note;
use crate::analysis::plan::{Outcome, Plan, lacks_settings};
use crate::analysis::surroundings::{Gap, Sought, Surroundings};
use crate::apply::forecast::Upset;
use crate::engine::case::Case;
use crate::engine::judge::ServerJudge;
use crate::engine::manifests::Manifests;
use crate::engine::memo::lock;
use crate::engine::pipeline::Pace;
use crate::engine::siblings::Siblings;
use crate::engine::{Run, Verdict};
use crate::model::config::Need;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::reading::Miss;
use crate::report::totals::PlanTotals;
use crate::report::{Notice, Report};
use crate::tools::DEFAULT_CLIENT;
use crate::tools::deployer::{AnyDeployer, Deployer, Tool, Wish};
use crate::tools::remarks::Caveat;

pub struct PlanOptions {
    /// With none, each object's own deployer.
    pub client: Option<&'static Tool>,
    pub wish: Wish,
    /// The input is the whole of each unit that it touches.
    pub prunes: bool,
}

pub fn run(run: &Run, options: &PlanOptions) -> Result<Verdict, Problem> {
    let mut manifests = Manifests::read(run)?;
    if manifests.is_empty() && !run.audience.has_problems() {
        return Err(nothing_to_plan(run));
    }
    manifests.pair_all()?;
    manifests.pace = Pace::dry_runs;

    let (pruner, siblings) = (Pruner::new(&manifests, options.prunes), Siblings::new(run, &manifests));
    let planner = Planner { manifests: &manifests, options, pruner, siblings, totals: Mutex::default() };

    manifests.each(&|manifest, live| match live {
        Some(live) => run.attend(live, Some(&manifest), &|case| planner.update(case, &manifest)),
        None => run.attend(manifest, None, &|case| planner.creation(case)),
    })?;
    if run.stall().is_none() {
        misplaced::check(run, &manifests, &planner.siblings);
    }
    planner.pruner.plan_departures(run, &|case, plan| planner.report(case, plan, None))?;

    let totals = lock(&planner.totals);
    let client = options.client.map(|tool| (tool.manager_for(&options.wish), tool.client));
    run.audience.conclude(totals.summary(client, planner.pruner.unplanned()));

    let verdict = if totals.has_trouble() { Verdict::Found } else { all_clear(run, &manifests) };
    Ok(run.final_verdict(verdict))
}

/// As in `kubectl apply`, that is an error.
fn nothing_to_plan(run: &Run) -> Problem {
    match &run.selection.labels {
        Some(labels) => Problem::new(format!("no manifest matches -l {labels}, so nothing was planned")),
        None => Problem::new("the input has no objects, so nothing was planned"),
    }
}

/// There is none if nothing was compared. Files cannot show that an object does not exist.
fn all_clear(run: &Run, manifests: &Manifests) -> Verdict {
    let warning = if run.audience.has_problems() {
        return Verdict::Fine;
    } else if manifests.pairs().next().is_none() {
        "not checked: none of these objects could be read."
    } else if run.is_offline() && manifests.pairs().all(|pair| pair.live.is_none()) {
        "not checked: the saved objects have none of these manifests, so each is taken to be new."
    } else {
        return Verdict::Fine;
    };
    run.audience.afterword(Notice::Warning(warning.into()));
    Verdict::NoBaseline
}

struct Planner<'a> {
    manifests: &'a Manifests<'a>,
    options: &'a PlanOptions,
    pruner: Pruner<'a>,
    siblings: Siblings<'a>,
    totals: Mutex<PlanTotals>,
}

impl Planner<'_> {
    /// The deployer that the user's flags name, if they name one.
    fn wished(&self, case: &Case) -> Option<AnyDeployer> {
        let PlanOptions { client, wish, .. } = self.options;
        Some((*client)?.assumed(wish, &case.object, case))
    }

    /// With `--client auto`, the flags of kubectl are for the objects that have no deployer of their own.
    fn wished_for_unclaimed(&self, case: &Case) -> Option<AnyDeployer> {
        let wish = Some(&self.options.wish).filter(|wish| **wish != Wish::default());
        self.wished(case).or_else(|| Some(DEFAULT_CLIENT.assumed(wish?, &case.object, case)))
    }

    /// The case's object is the manifest.
    fn creation(&self, case: &Case) -> Result<Option<Report>, Upset> {
        let deployer = self.wished_for_unclaimed(case).unwrap_or_else(|| self.siblings.of_new(case));
        let plan = self.plan(case, &case.object, None, &*deployer)?;
        Ok(Some(self.report(case, plan, Some(&*deployer))))
    }

    fn update(&self, case: &Case, manifest: &Object) -> Result<Option<Report>, Upset> {
        let actual = case.resolution().deployer.clone();
        let deployer = self.wished(case).or(actual.clone()).or_else(|| self.wished_for_unclaimed(case));
        let deployer = deployer.unwrap_or_else(|| self.siblings.of_unclaimed(case));

        let mut plan = self.plan(case, manifest, Some(&case.object), &*deployer)?;
        if plan.hook.is_none() {
            actual.iter().for_each(|actual| plan.compare_deployers(&*deployer, &**actual, &case.object));
            plan.notes.extend(self.pruner.take_stock(&case.object.id, &*deployer));
            require_reads(case, &mut plan, &*deployer);
        }
        Ok(Some(self.report(case, plan, Some(&*deployer))))
    }

    fn plan(
        &self,
        case: &Case,
        manifest: &Object,
        live: Option<&Object>,
        deployer: &dyn Deployer,
    ) -> Result<Plan, Upset> {
        if let Some(plan) = Plan::of_exclusion(manifest, live, deployer) {
            return Ok(plan);
        }
        let Some(hook) = deployer.hook(&manifest.body) else { return self.write(case, manifest, live, deployer) };

        let mut plan = if !hook.runs_on(self.siblings.action()) {
            Plan { outcome: Outcome::Skips, ..Plan::default() }
        } else if let Some(plan) = live.and_then(|_| Plan::of_repeated_hook(manifest, &hook, deployer)) {
            plan
        } else {
            self.write(case, manifest, live, deployer)?
        };
        plan.mark_as_hook(hook);
        Ok(plan)
    }

    /// The plan for a manifest that is really sent.
    fn write(
        &self,
        case: &Case,
        manifest: &Object,
        live: Option<&Object>,
        deployer: &dyn Deployer,
    ) -> Result<Plan, Upset> {
        require_final_manifest(manifest, deployer)?;
        let mut judge = ServerJudge::new(case, &manifest.id);

        let mut plan = match live {
            Some(live) => {
                require_same_version(manifest, live)?;
                Plan::of_update(manifest, case.typed_subject(), deployer, &judge, case)?
            }
            None => {
                judge.expects_namespace = self.manifests.has_namespace_of(manifest);
                judge.expects_account = self.manifests.has_account_of(manifest);
                Plan::of_creation(manifest, deployer, &judge)?
            }
        };
        plan.notes.splice(..0, judge.warnings());
        plan.note_suspension(manifest, deployer);
        Ok(plan)
    }

    fn report(&self, case: &Case, mut plan: Plan, deployer: Option<&dyn Deployer>) -> Report {
        plan.notes = case.with_gaps(plan.notes);
        let report = case.wording().plan(&plan, deployer);
        lock(&self.totals).count(&report);
        report
    }
}

/// Withholds an all-clear that rests on something that was not read. A dry run is not among those: without one the
/// plan is an estimate, and says so.
fn require_reads(case: &Case, plan: &mut Plan, deployer: &dyn Deployer) {
    if let Some(unit) = deployer.unit().filter(|_| lacks_settings(&case.object, deployer)) {
        plan.is_estimate = true;
        if !case.has_gap_in(Need::DeployerSettings) {
            plan.notes.push(Note::NotRead(Gap { sought: Sought::Unit(unit.clone()), miss: Miss::OutOfReach }));
        }
    }

    let needs: &[_] = if plan.is_estimate && !plan.has_trouble() { &[Need::Schema, Need::ApiVersion] } else { &[] };
    case.require(needs, &plan.lacking(&case.object, deployer));
}

/// A Kustomization that patches its manifests applies other ones than these, unless Flux has built them. Its output
/// has the labels that the deployer would add.
fn require_final_manifest(manifest: &Object, deployer: &dyn Deployer) -> Result<(), Problem> {
    for caveat in deployer.caveats(&manifest.body, None) {
        if let Caveat::Transforms(settings) = caveat
            && deployer.request(manifest.body.clone()) != manifest.body
        {
            let (id, settings) = (&manifest.id, settings.join(" and "));
            return Err(Problem::new(format!(
                "{id} was not planned: its Kustomization first changes it by {settings}"
            ))
            .hint("give the output of `flux build kustomization`, which does the same"));
        }
    }
    Ok(())
}

fn require_same_version(manifest: &Object, live: &Object) -> Result<(), Problem> {
    let (wanted, saved) = (&manifest.id.api_version, &live.id.api_version);
    if wanted == saved {
        return Ok(());
    }
    Err(Problem::new(format!("the manifest is in {wanted}, but the saved object is in {saved}"))
        .hint("save it in the manifest's version: kubectl get TYPE.VERSION.GROUP"))
}
