//! `kubectl owners plan`.
//!
//! What the next deploy of some manifests will do.

mod advice;
pub mod analysis;
mod changes;
mod leftovers;
pub mod prune;
pub mod report;
mod text;
pub mod totals;
mod wrong_namespace;

use std::sync::{Arc, Mutex};

use clap::Args;

use self::analysis::{Outcome, Plan, lacks_settings};
use self::prune::Pruner;
use self::report::PlanReport;
use self::totals::PlanTotals;
use crate::apply::dry_run::ObjectError;
use crate::config::Need;
use crate::deployers::{AnyDeployer, Caveat, ClientOptions, DEFAULT_CLIENT, Deployer, Method, TOOLS, Tool};
use crate::flags::targets::{ManifestFiles, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::report::note::Note;
use crate::report::unread::{FailedRead, SideRead};
use crate::run::context::ObjectContext;
use crate::run::dry_run::ServerDryRunner;
use crate::run::manifests::Manifests;
use crate::run::related_objects::RelatedObjects;
use crate::run::siblings::Siblings;
use crate::run::{Run, Verdict};
use crate::store::ReadError;
use crate::store::cache::lock;
use crate::store::pipeline::Concurrency;
use crate::store::selection::Selection;

pub const CONFLICTS: &str = "conflicts";

/// Show what the next deploy will conflict on, change, delete and leave behind
#[derive(Args)]
#[command(
    visible_alias = CONFLICTS,
    mut_group("ManifestFiles", |group| group.required(true)),
    after_help = "\
Examples:
  # What each object's own deployer will do, be it kubectl, Helm, Flux or Argo CD
  kubectl owners plan -R -f manifests/

  # What `helm upgrade` will change and delete. Give both commands the namespace
  helm template web ./chart -n shop | kubectl owners plan -f - -n shop --prune

  # What `kubectl apply --server-side -f web.yaml` will really do, whoever deploys it now
  kubectl owners plan -f web.yaml --server-side

Exit codes: 0 it applies; 1 a conflict, an invalid apply, a deletion, or the loss of another manager's field; 2 an error;
3 something that the plan depends on was not there to be read."
)]
pub struct PlanArguments {
    #[command(flatten)]
    manifests: ManifestFiles,
    /// The name to apply as [default: the client's own]
    #[arg(long, value_name = "NAME", value_parser = flags::manager_name)]
    field_manager: Option<String>,
    /// The program that will apply: auto is each object's own deployer, and raw one plain server-side request
    /// [default: auto, but kubectl for `conflicts` or if --server-side or --field-manager is given]
    #[arg(long, value_parser = flags::one_of(&clients()))]
    client: Option<ClientChoice>,
    /// With =false, a client-side apply [default: true, and for auto and argocd as it is deployed now]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    server_side: Option<bool>,
    /// The input is the whole release, Kustomization or Application: also show what is deleted
    #[arg(long)]
    prune: bool,
    /// The namespace of manifests that name none [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Only the manifests with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    #[command(flatten)]
    saved: SavedFiles,
    /// Accepted so that an apply's flags can be pasted; a plan always covers the forced apply too
    #[arg(long, hide = true)]
    force_conflicts: bool,
    #[command(flatten)]
    common: CommonFlags,
}

/// With no tool, each object's own deployer.
#[derive(Clone, Copy)]
struct ClientChoice(Option<&'static Tool>);

impl From<ClientChoice> for &'static str {
    fn from(ClientChoice(tool): ClientChoice) -> Self {
        tool.map_or("auto", |tool| tool.client)
    }
}

fn clients() -> Vec<ClientChoice> {
    TOOLS.iter().copied().map(Some).chain([None]).map(ClientChoice).collect()
}

impl PlanArguments {
    /// `None` for each object's own deployer. The flags of `kubectl apply` imply kubectl.
    fn client(&self) -> Option<&'static Tool> {
        match self.client {
            Some(ClientChoice(tool)) => tool,
            None if self.field_manager.is_some() || self.server_side.is_some() => Some(DEFAULT_CLIENT),
            None => None,
        }
    }

    fn check_client(&self) -> Result<(), Problem> {
        let Some(tool) = self.client() else { return Ok(()) };
        if self.server_side == Some(false) && tool.patch_manager.is_none() {
            return Err(Problem::new(format!("--client {} always applies server-side", tool.client)));
        }
        if self.prune && !tool.has_units {
            let problem = Problem::new("--prune needs a release, a Kustomization or an Application to compare with");
            return Err(problem.hint("add --client auto, helm, flux or argocd"));
        }
        Ok(())
    }
}

impl Command for PlanArguments {
    fn common(&self) -> &CommonFlags {
        &self.common
    }

    fn is_gate(&self) -> bool {
        true
    }

    fn selection(&self) -> Result<Selection, Problem> {
        self.check_client()?;
        let scope = Scope { namespace: self.namespace.clone(), selector: self.selector.clone(), ..Scope::default() };
        let manifests = self.manifests.clone();
        TargetArguments { targets: Vec::new(), scope, manifests, saved: self.saved.clone() }.selection()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let method =
            self.server_side.map(|server_side| if server_side { Method::ServerSide } else { Method::ClientSide });
        let client_options = ClientOptions { manager: self.field_manager.clone(), method };
        execute(run, &PlanOptions { client: self.client(), client_options, prunes: self.prune })
    }
}

pub struct PlanOptions {
    /// With none, each object's own deployer.
    pub client: Option<&'static Tool>,
    pub client_options: ClientOptions,
    /// The input is the whole of each unit that it touches.
    pub prunes: bool,
}

fn execute(run: &Run, options: &PlanOptions) -> Result<Verdict, Problem> {
    let mut manifests = Manifests::read(run)?;
    if manifests.is_empty() && !run.reporter.has_problems() {
        return Err(nothing_to_plan(run));
    }
    manifests.pair_all()?;
    manifests.concurrency = Concurrency::dry_runs;

    let (pruner, siblings) = (Pruner::new(&manifests, options.prunes), Siblings::new(run, &manifests));
    let planner = Planner { manifests: &manifests, options, pruner, siblings, totals: Mutex::default() };

    manifests.for_each(&|manifest, live| match live {
        Some(live) => run.process_object(live, Some(&manifest), &|context| planner.update(context, &manifest)),
        None => run.process_object(manifest, None, &|context| planner.creation(context)),
    })?;
    if run.server_down().is_none() {
        wrong_namespace::check(run, &manifests, &planner.siblings);
    }
    planner.pruner.plan_departures(run, &|context, plan| planner.report(context, plan, None))?;

    let totals = lock(&planner.totals);
    let client = options.client.map(|tool| (tool.manager_for(&options.client_options), tool.client));
    run.set_summary(totals.summary(client, planner.pruner.unplanned()));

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
    let warning = if run.reporter.has_problems() {
        return Verdict::Clean;
    } else if manifests.pairs().next().is_none() {
        "not checked: none of these objects could be read."
    } else if run.is_offline() && manifests.pairs().all(|pair| pair.live.is_none()) {
        "not checked: the saved objects have none of these manifests, so each is taken to be new."
    } else {
        return Verdict::Clean;
    };
    run.reporter.final_notice(Notice::Warning(warning.into()));
    Verdict::Incomplete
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
    fn wished(&self, context: &ObjectContext) -> Option<AnyDeployer> {
        let PlanOptions { client, client_options, .. } = self.options;
        Some((*client)?.assumed(client_options, &context.object, context))
    }

    /// With `--client auto`, the flags of kubectl are for the objects that have no deployer of their own.
    fn wished_for_unclaimed(&self, context: &ObjectContext) -> Option<AnyDeployer> {
        let client_options =
            Some(&self.options.client_options).filter(|client_options| **client_options != ClientOptions::default());
        self.wished(context).or_else(|| Some(DEFAULT_CLIENT.assumed(client_options?, &context.object, context)))
    }

    /// The case's object is the manifest.
    fn creation(&self, context: &ObjectContext) -> Result<Option<Report<PlanReport>>, ObjectError> {
        let deployer = self.wished_for_unclaimed(context).unwrap_or_else(|| self.siblings.deployer_of_new(context));
        let plan = self.plan(context, &context.object, None, &*deployer)?;
        Ok(Some(self.report(context, plan, Some(&*deployer))))
    }

    fn update(&self, context: &ObjectContext, manifest: &Object) -> Result<Option<Report<PlanReport>>, ObjectError> {
        let actual = context.detection().deployer.clone();
        let deployer = self.wished(context).or(actual.clone()).or_else(|| self.wished_for_unclaimed(context));
        let deployer = deployer.unwrap_or_else(|| self.siblings.deployer_of_unclaimed(context));

        let mut plan = self.plan(context, manifest, Some(&context.object), &*deployer)?;
        if plan.hook.is_none() {
            actual.iter().for_each(|actual| plan.compare_deployers(&*deployer, &**actual, &context.object));
            plan.notes.extend(self.pruner.take_stock(&context.object.id, &*deployer));
            require_reads(context, &mut plan, &*deployer);
        }
        Ok(Some(self.report(context, plan, Some(&*deployer))))
    }

    fn plan(
        &self,
        context: &ObjectContext,
        manifest: &Object,
        live: Option<&Object>,
        deployer: &dyn Deployer,
    ) -> Result<Plan, ObjectError> {
        if let Some(plan) = Plan::of_exclusion(manifest, live, deployer) {
            return Ok(plan);
        }
        let Some(hook) = deployer.hook(&manifest.body) else { return self.write(context, manifest, live, deployer) };

        let mut plan = if !hook.runs_on(self.siblings.action()) {
            Plan { outcome: Outcome::Skips, ..Plan::default() }
        } else if let Some(plan) = live.and_then(|_| Plan::of_repeated_hook(manifest, &hook, deployer)) {
            plan
        } else {
            self.write(context, manifest, live, deployer)?
        };
        plan.mark_as_hook(hook);
        Ok(plan)
    }

    /// The plan for a manifest that is really sent.
    fn write(
        &self,
        context: &ObjectContext,
        manifest: &Object,
        live: Option<&Object>,
        deployer: &dyn Deployer,
    ) -> Result<Plan, ObjectError> {
        require_final_manifest(manifest, deployer)?;
        let mut judge = ServerDryRunner::new(context, &manifest.id);

        let mut plan = match live {
            Some(live) => {
                require_same_version(manifest, live)?;
                Plan::of_update(manifest, context.typed_object(), deployer, &judge, context)?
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

    fn report(&self, context: &ObjectContext, mut plan: Plan, deployer: Option<&dyn Deployer>) -> Report<PlanReport> {
        plan.notes = context.with_read_notes(plan.notes);
        let report = context.builder().plan(&plan, deployer);
        lock(&self.totals).count(&report);
        report
    }
}

/// Withholds an all-clear that rests on something that was not read. A dry run is not among those: without one the
/// plan is an estimate, and says so.
fn require_reads(context: &ObjectContext, plan: &mut Plan, deployer: &dyn Deployer) {
    if let Some(unit) = deployer.release_id().filter(|_| lacks_settings(&context.object, deployer)) {
        plan.is_estimate = true;
        if !context.has_failed_read_of(Need::DeployerSettings) {
            plan.notes
                .push(Note::NotRead(FailedRead { sought: SideRead::Unit(unit.clone()), miss: ReadError::Unavailable }));
        }
    }

    let needs: &[_] = if plan.is_estimate && !plan.has_trouble() { &[Need::Schema, Need::ApiVersion] } else { &[] };
    context.require(needs, &plan.lacking(&context.object, deployer));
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
