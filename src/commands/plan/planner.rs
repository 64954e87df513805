//! Plans one manifest at a time. It decides which deployer to plan for and whether the manifest is sent at all, has
//! `analysis` work out the plan, and counts the result.

use std::sync::Mutex;

use super::analysis::{Outcome, Plan, lacks_settings};
use super::prune::Pruner;
use super::report::PlanReport;
use super::totals::Counts;
use crate::apply::dry_run::ObjectError;
use crate::config::RequiredData;
use crate::deployers::{AnyDeployer, Caveat, ClientOptions, DEFAULT_CLIENT, Deployer, Tool};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::report::note::Note;
use crate::report::unread::{FailedRead, SideRead};
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::dry_run::ServerDryRunner;
use crate::run::manifests::Manifests;
use crate::run::related_objects::RelatedObjects;
use crate::run::siblings::Siblings;
use crate::store::ReadError;
use crate::store::cache::lock;

/// What the flags ask for.
pub struct PlanOptions {
    /// `None` for each object's own deployer.
    pub client: Option<&'static Tool>,
    pub client_options: ClientOptions,
    /// The input is the whole of each release that it touches.
    pub prunes: bool,
}

/// The state that the plans of one run share.
pub struct Planner<'a> {
    manifests: &'a Manifests<'a>,
    options: &'a PlanOptions,
    pub pruner: Pruner<'a>,
    pub siblings: Siblings<'a>,
    pub counts: Mutex<Counts>,
}

impl<'a> Planner<'a> {
    pub fn new(run: &'a Run, manifests: &'a Manifests<'a>, options: &'a PlanOptions) -> Self {
        let (pruner, siblings) = (Pruner::new(manifests, options.prunes), Siblings::new(run, manifests));
        Self { manifests, options, pruner, siblings, counts: Mutex::default() }
    }

    /// Plans an object that does not exist yet. The context's object is the manifest.
    pub fn plan_creation(&self, context: &ObjectContext) -> Result<Option<Report<PlanReport>>, ObjectError> {
        let deployer =
            self.requested_deployer_of_unclaimed(context).unwrap_or_else(|| self.siblings.deployer_of_new(context));
        let plan = self.plan(context, &context.object, None, &*deployer)?;
        Ok(Some(self.report(context, plan, Some(&*deployer))))
    }

    /// Plans an object that exists. The context's object is the live one.
    pub fn plan_update(
        &self,
        context: &ObjectContext,
        manifest: &Object,
    ) -> Result<Option<Report<PlanReport>>, ObjectError> {
        let actual = context.detection().deployer.clone();
        let deployer = self
            .requested_deployer(context)
            .or(actual.clone())
            .or_else(|| self.requested_deployer_of_unclaimed(context));
        let deployer = deployer.unwrap_or_else(|| self.siblings.deployer_of_unclaimed(context));

        let mut plan = self.plan(context, manifest, Some(&context.object), &*deployer)?;
        if plan.hook.is_none() {
            if let Some(actual) = &actual {
                plan.compare_deployers(&*deployer, &**actual, &context.object);
            }
            plan.notes.extend(self.pruner.record_release(&context.object.id, &*deployer));
            require_reads(context, &mut plan, &*deployer);
        }
        Ok(Some(self.report(context, plan, Some(&*deployer))))
    }

    /// The deployer that the user's flags name, if they name one.
    fn requested_deployer(&self, context: &ObjectContext) -> Option<AnyDeployer> {
        let PlanOptions { client, client_options, .. } = self.options;
        Some((*client)?.assumed(client_options, &context.object, context))
    }

    /// With `--client auto`, the flags of kubectl are for the objects that have no deployer of their own.
    fn requested_deployer_of_unclaimed(&self, context: &ObjectContext) -> Option<AnyDeployer> {
        let client_options = &self.options.client_options;
        if self.options.client.is_none() && *client_options != ClientOptions::default() {
            return Some(DEFAULT_CLIENT.assumed(client_options, &context.object, context));
        }
        self.requested_deployer(context)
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
        let Some(hook) = deployer.hook(&manifest.body) else {
            return self.plan_write(context, manifest, live, deployer);
        };

        let mut plan = if !hook.runs_on(self.siblings.action()) {
            Plan { outcome: Outcome::Skips, ..Plan::default() }
        } else if let Some(plan) = live.and_then(|_| Plan::of_repeated_hook(manifest, &hook, deployer)) {
            plan
        } else {
            self.plan_write(context, manifest, live, deployer)?
        };
        plan.mark_as_hook(hook);
        Ok(plan)
    }

    /// The plan for a manifest that is really sent.
    fn plan_write(
        &self,
        context: &ObjectContext,
        manifest: &Object,
        live: Option<&Object>,
        deployer: &dyn Deployer,
    ) -> Result<Plan, ObjectError> {
        require_final_manifest(manifest, deployer)?;
        let mut server = ServerDryRunner::new(context, &manifest.id);

        let mut plan = match live {
            Some(live) => {
                require_same_version(manifest, live)?;
                Plan::of_update(manifest, context.typed_object(), deployer, &server, context)?
            }
            None => {
                server.expects_namespace = self.manifests.has_namespace_of(manifest);
                server.expects_account = self.manifests.has_account_of(manifest);
                Plan::of_creation(manifest, deployer, &server)?
            }
        };
        plan.notes.splice(..0, server.warnings());
        plan.note_suspension(manifest, deployer);
        Ok(plan)
    }

    pub fn report(
        &self,
        context: &ObjectContext,
        mut plan: Plan,
        deployer: Option<&dyn Deployer>,
    ) -> Report<PlanReport> {
        plan.notes = context.with_read_notes(plan.notes);
        let report = context.builder().plan(&plan, deployer);
        lock(&self.counts).count(&report);
        report
    }
}

/// Marks the run as incomplete if the plan depends on something that was not read. A missing dry run does not count,
/// because the plan then says that it is an estimate.
fn require_reads(context: &ObjectContext, plan: &mut Plan, deployer: &dyn Deployer) {
    if let Some(release) = deployer.release_id().filter(|_| lacks_settings(&context.object, deployer)) {
        plan.is_estimate = true;
        if !context.has_failed_read_of(RequiredData::DeployerSettings) {
            plan.notes.push(Note::NotRead(FailedRead {
                read: SideRead::ReleaseResource(release.clone()),
                error: ReadError::Unavailable,
            }));
        }
    }

    let needs: &[_] =
        if plan.is_estimate && !plan.has_findings() { &[RequiredData::Schema, RequiredData::ApiVersion] } else { &[] };
    context.require(needs, &plan.missing_reads(&context.object, deployer));
}

/// Fails if a Kustomization would patch the manifest before applying it. The output of `flux build` is already patched,
/// and we recognise it by having the labels that Flux adds.
fn require_final_manifest(manifest: &Object, deployer: &dyn Deployer) -> Result<(), Problem> {
    for caveat in deployer.caveats(&manifest.body, None) {
        if let Caveat::Transforms { kind, settings, build_command } = caveat
            && deployer.request(manifest.body.clone()) != manifest.body
        {
            let (id, settings) = (&manifest.id, settings.join(" and "));
            return Err(Problem::new(format!("{id} was not planned: its {kind} first changes it by {settings}"))
                .hint(format!("give the output of `{build_command}`, which does the same")));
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
