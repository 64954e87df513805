//! What an apply will do.

use std::sync::Mutex;

use crate::analysis::plan::Plan;
use crate::apply::forecast::Upset;
use crate::engine::case::Case;
use crate::engine::judge::ServerJudge;
use crate::engine::manifests::Manifests;
use crate::engine::memo::lock;
use crate::engine::{Run, Verdict};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::report::Report;
use crate::report::plan::PlanTotals;
use crate::tools::deployer::{Deployer, Tool};

/// Who will apply.
pub struct PlanOptions {
    pub client: &'static Tool,
    pub manager: Option<String>,
}

impl PlanOptions {
    fn manager(&self) -> &str {
        self.manager.as_deref().unwrap_or(self.client.default_manager)
    }
}

pub fn run(run: &Run, options: &PlanOptions) -> Result<Verdict, Problem> {
    let manifests = Manifests::read(run)?;
    let planner = Planner { manifests: &manifests, options, totals: Mutex::default() };

    manifests.each(&|manifest, live| match live {
        Some(live) => run.attend(live, Some(&manifest), &|case| planner.update(case, &manifest)),
        None => run.attend(manifest, None, &|case| planner.creation(case)),
    })?;

    let totals = lock(&planner.totals);
    run.audience.conclude(totals.summary(options.manager(), options.client.client));
    Ok(if totals.has_trouble() { Verdict::Found } else { Verdict::Fine })
}

struct Planner<'a> {
    manifests: &'a Manifests<'a>,
    options: &'a PlanOptions,
    totals: Mutex<PlanTotals>,
}

impl Planner<'_> {
    /// The case's object is the manifest.
    fn creation(&self, case: &Case) -> Result<Option<Report>, Upset> {
        let manifest = &*case.object;
        let deployer = (self.options.client.assume)(self.options.manager(), None);
        let mut judge = ServerJudge::new(case.run, &manifest.id);
        judge.expects_namespace = self.manifests.has_namespace_of(manifest);

        let plan = match Plan::of_hook(manifest, &*deployer) {
            Some(plan) => plan,
            None => Plan::of_creation(manifest, &*deployer, &judge)?,
        };
        Ok(Some(self.report(case, plan, &*deployer, &judge)))
    }

    fn update(&self, case: &Case, manifest: &Object) -> Result<Option<Report>, Upset> {
        let deployer = (self.options.client.assume)(self.options.manager(), Some(&case.object));
        let judge = ServerJudge::new(case.run, &manifest.id);

        let plan = match Plan::of_hook(manifest, &*deployer) {
            Some(plan) => plan,
            None => {
                require_same_version(manifest, &case.object)?;
                Plan::of_update(manifest, case.typed_subject(), &*deployer, &judge, case)?
            }
        };
        Ok(Some(self.report(case, plan, &*deployer, &judge)))
    }

    fn report(&self, case: &Case, mut plan: Plan, deployer: &dyn Deployer, judge: &ServerJudge) -> Report {
        plan.notes = case.with_gaps([judge.warnings(), plan.notes].concat());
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
