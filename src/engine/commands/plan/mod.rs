//! What an apply will do.

mod pruner;

use std::sync::Mutex;

use self::pruner::Pruner;
use crate::analysis::plan::Plan;
use crate::analysis::surroundings::Surroundings;
use crate::apply::forecast::Upset;
use crate::engine::case::Case;
use crate::engine::judge::ServerJudge;
use crate::engine::manifests::Manifests;
use crate::engine::memo::lock;
use crate::engine::pipeline::Pace;
use crate::engine::{Run, Verdict};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::report::Report;
use crate::report::totals::PlanTotals;
use crate::tools::DEFAULT_CLIENT;
use crate::tools::deployer::{AnyDeployer, Deployer, Tool, Wish};

pub struct PlanOptions {
    /// With none, each object's own deployer.
    pub client: Option<&'static Tool>,
    pub wish: Wish,
    /// The input is the whole of each unit that it touches.
    pub prunes: bool,
}

pub fn run(run: &Run, options: &PlanOptions) -> Result<Verdict, Problem> {
    let mut manifests = Manifests::read(run)?;
    manifests.pace = Pace::dry_runs;
    let pruner = Pruner::new(&manifests, options.prunes);
    let planner = Planner { manifests: &manifests, options, pruner, totals: Mutex::default() };

    manifests.each(&|manifest, live| match live {
        Some(live) => run.attend(live, Some(&manifest), &|case| planner.update(case, &manifest)),
        None => run.attend(manifest, None, &|case| planner.creation(case)),
    })?;
    planner.pruner.plan_departures(run, &|case, plan| planner.report(case, plan, None))?;

    let totals = lock(&planner.totals);
    let client = options.client.map(|tool| (tool.manager_for(&options.wish), tool.client));
    run.audience.conclude(totals.summary(client, planner.pruner.unplanned()));
    Ok(if totals.has_trouble() { Verdict::Found } else { Verdict::Fine })
}

struct Planner<'a> {
    manifests: &'a Manifests<'a>,
    options: &'a PlanOptions,
    pruner: Pruner<'a>,
    totals: Mutex<PlanTotals>,
}

impl Planner<'_> {
    fn assumed(&self, case: &Case) -> AnyDeployer {
        self.options.client.unwrap_or(DEFAULT_CLIENT).assumed(&self.options.wish, &case.object, case)
    }

    /// The case's object is the manifest.
    fn creation(&self, case: &Case) -> Result<Option<Report>, Upset> {
        let (manifest, deployer) = (&*case.object, self.assumed(case));
        let mut judge = ServerJudge::new(case, &manifest.id);
        judge.expects_namespace = self.manifests.has_namespace_of(manifest);

        let mut plan = match Plan::of_exception(manifest, None, &*deployer) {
            Some(plan) => plan,
            None => Plan::of_creation(manifest, &*deployer, &judge)?,
        };
        plan.notes.splice(..0, judge.warnings());
        Ok(Some(self.report(case, plan, Some(&*deployer))))
    }

    fn update(&self, case: &Case, manifest: &Object) -> Result<Option<Report>, Upset> {
        let actual = case.resolution().deployer.as_ref();
        let deployer = actual.filter(|_| self.options.client.is_none()).cloned().unwrap_or_else(|| self.assumed(case));
        let judge = ServerJudge::new(case, &manifest.id);

        let mut plan = match Plan::of_exception(manifest, Some(&case.object), &*deployer) {
            Some(plan) => plan,
            None => {
                require_same_version(manifest, &case.object)?;
                Plan::of_update(manifest, case.typed_subject(), &*deployer, &judge, case)?
            }
        };
        plan.notes.splice(..0, judge.warnings());
        if let Some(actual) = case.deployer() {
            plan.compare_deployers(&*deployer, actual, &case.object);
        }
        plan.notes.extend(self.pruner.take_stock(&case.object.id, &*deployer));

        Ok(Some(self.report(case, plan, Some(&*deployer))))
    }

    fn report(&self, case: &Case, mut plan: Plan, deployer: Option<&dyn Deployer>) -> Report {
        plan.notes = case.with_gaps(plan.notes);
        let report = case.wording().plan(&plan, deployer);
        lock(&self.totals).count(&report);
        report
    }
}

fn require_same_version(manifest: &Object, live: &Object) -> Result<(), Problem> {
    let (wanted, saved) = (&manifest.id.api_version, &live.id.api_version);
    if wanted == saved {
        return Ok(());
    }
    Err(Problem::new(format!("the manifest is in {wanted}, but the saved object is in {saved}"))
        .hint("save it in the manifest's version: kubectl get TYPE.VERSION.GROUP"))
}
