//! Plans one manifest at a time. It decides which deployer to plan for and whether the manifest is sent at all, has
//! `analysis` work out the plan, and counts the result.

use std::sync::Mutex;

use super::advice::NextAutoscaler;
use super::analysis::{Finding, Outcome, Plan, lacks_settings};
use super::changed_kinds::ChangedKinds;
use super::dependencies::DependencyIndex;
use super::generated::Predecessors;
use super::heading::Heading;
use super::outdated_pods::OutdatedPods;
use super::overview::Overview;
use super::prune::Pruner;
use super::releases::{InputReleases, TargetRelease};
use super::report::PlanReport;
use super::totals::Counts;
use super::undone::{self, UndoneEdits};
use crate::apply::dry_run::{DryRunner, ObjectError};
use crate::config::RequiredData;
use crate::deployers::hook::ReleaseAction;
use crate::deployers::release::next_deploy::{InputObject, Refusal};
use crate::deployers::{
    AnyDeployer, Caveat, ClientOptions, DEFAULT_CLIENT, Deployer, Method, OnRepeat, Tool, helm, kubectl,
};
use crate::flags::release::FailOn;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::{ReleaseReport, Report, Visibility};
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

/// The reports of `-o wide` wait under this name for the verdict.
const GROUP: &str = "plan";

/// What the flags ask for.
pub struct PlanOptions {
    /// `None` for each object's own deployer.
    pub client: Option<&'static Tool>,
    pub client_options: ClientOptions,
    /// The input is the whole of each release that it touches.
    pub prunes: bool,
    pub takes_ownership: bool,
    pub fail_on: FailOn<Finding>,
    /// The reports are folded into one overview, and not printed one by one.
    pub prints_overview: bool,
}

impl PlanOptions {
    pub fn fails_on(&self, finding: Finding) -> bool {
        self.fail_on.includes(finding, matches!(finding, Finding::Conflicts | Finding::Invalid | Finding::Deletes))
    }
}

/// The state that the plans of one run share.
pub struct Planner<'a> {
    manifests: &'a Manifests<'a>,
    options: &'a PlanOptions,
    target: Option<&'a TargetRelease>,
    releases: InputReleases,
    changed_kinds: ChangedKinds<'a>,
    dependencies: DependencyIndex<'a>,
    predecessors: Predecessors,
    outdated_pods: Mutex<OutdatedPods>,
    pub pruner: Pruner<'a>,
    pub siblings: Siblings<'a>,
    pub counts: Mutex<Counts>,
    /// The reports that wait for the overview.
    reports: Mutex<Vec<Report<PlanReport>>>,
}

impl<'a> Planner<'a> {
    /// `unpaired` are the manifests that were taken out of `manifests`.
    pub fn new(
        run: &'a Run,
        manifests: &'a Manifests<'a>,
        unpaired: &[Object],
        options: &'a PlanOptions,
        target: Option<&'a TargetRelease>,
    ) -> Self {
        let (pruner, siblings) = (Pruner::new(manifests, options.prunes), Siblings::new(run, manifests));
        let releases = match (target, options.client) {
            (Some(target), _) => {
                InputReleases::of_target(run, &target.id, manifests, unpaired, options.takes_ownership)
            }
            (None, Some(client)) if !helm::is_tool(client) => InputReleases::default(),
            (None, client) => {
                InputReleases::of_helm(run, manifests, &siblings, client.is_some(), options.takes_ownership)
            }
        };
        if let Some(target) = target.filter(|target| target.action == ReleaseAction::Upgrade) {
            _ = pruner.add_release(&*run.release(&target.id));
        }
        Self {
            manifests,
            options,
            target,
            releases,
            changed_kinds: ChangedKinds::of(manifests),
            dependencies: DependencyIndex::new(run, manifests),
            predecessors: Predecessors::of(manifests),
            outdated_pods: Mutex::default(),
            pruner,
            siblings,
            counts: Mutex::default(),
            reports: Mutex::default(),
        }
    }

    /// Plans an object that does not exist yet. The context's object is the manifest.
    pub fn plan_creation(&self, context: &ObjectContext) -> Result<Option<Report<PlanReport>>, ObjectError> {
        let object = InputObject { manifest: &context.object, live: None };
        let deployer = self.deployer_in_release(context, object).unwrap_or_else(|| {
            let requested = self.requested_deployer_of_unclaimed(context);
            self.or_crd_installer(context, object, requested.unwrap_or_else(|| self.siblings.deployer_of_new(context)))
        });

        let mut plan = self.plan(context, &context.object, None, &*deployer)?;
        if self.options.client.is_none() && self.options.client_options.method.is_none() {
            plan.note_client_side_outcome(&context.object, &*deployer);
        }
        if plan.outcome == Outcome::Creates && plan.hook.is_none() {
            plan.notes.extend(undone::deletion(context, &*deployer));
            plan.replaced = self.predecessors.replaced_by(context);
        }

        // With a named release, a namespace that does not exist is a fault of its manifests and not of the flags.
        let is_reported = self.target.is_some() && plan.outcome == Outcome::Invalid;
        if let Some((live, namespace)) = context.run.store.live().zip(object.manifest.id.namespace.as_deref()) {
            live.namespaces.note(namespace, is_reported);
        }
        Ok(self.report(context, plan, Some(&*deployer)))
    }

    /// Plans an object that exists. The context's object is the live one.
    pub fn plan_update(
        &self,
        context: &ObjectContext,
        manifest: &Object,
    ) -> Result<Option<Report<PlanReport>>, ObjectError> {
        let object = InputObject { manifest, live: Some(&context.object) };
        let actual = context.detection().deployer.clone();
        let in_release = self.deployer_in_release(context, object);

        let deployer = in_release.clone().unwrap_or_else(|| {
            let known = self.requested_deployer(context).or(actual.clone());
            let known = known.or_else(|| self.requested_deployer_of_unclaimed(context));
            self.or_crd_installer(
                context,
                object,
                known.unwrap_or_else(|| self.siblings.deployer_of_unclaimed(context)),
            )
        });

        let mut plan = self.plan(context, manifest, object.live, &*deployer)?;
        if plan.hook.is_none() {
            match actual {
                Some(actual) if in_release.is_some() => plan.note_other_release(&*deployer, &*actual),
                Some(actual) => plan.compare_deployers(&*deployer, &*actual, &context.object),
                None => {}
            }
            if self.target.is_none() {
                plan.notes.extend(self.pruner.record_release(&context.object.id, &*deployer));
            }
            require_reads(context, &mut plan, &*deployer, self.options);
            lock(&self.outdated_pods).add(&context.object, &plan);
        }
        Ok(self.report(context, plan, Some(&*deployer)))
    }

    /// The deployer of the release that the manifest belongs to. Without `--for`, it is needed only for an object that
    /// the release takes from elsewhere, or that comes from `crds/`: the others have it from themselves or a sibling.
    fn deployer_in_release(&self, context: &ObjectContext, object: InputObject) -> Option<AnyDeployer> {
        let id = self.releases.release_of(&object.manifest.id)?;
        let has_it = || context.detection().deployer.as_ref().is_some_and(|own| own.release_id() == Some(id));
        let is_needed =
            self.target.is_some() || helm::is_from_crds_folder(&object) || (object.live.is_some() && !has_it());

        // `--client helm` means a server-side upgrade, whatever the release's method has been.
        let mut options = self.options.client_options.clone();
        options.method = options.method.or(self.options.client.map(|_| Method::ServerSide));
        is_needed.then(|| context.run.release(id).deployer(object, &options, context))
    }

    /// A first install is the one deploy that sends the files of `crds/`. An input of nothing else does not show one.
    fn or_crd_installer(&self, context: &ObjectContext, object: InputObject, usual: AnyDeployer) -> AnyDeployer {
        let is_install = || {
            let has_templates = self.manifests.pairs().any(|pair| helm::is_in_release_manifest(&pair.as_input()));
            has_templates && self.action() == ReleaseAction::Install
        };
        let installer = helm::crd_installer(&*usual, object, &self.options.client_options, context);
        installer.filter(|_| is_install()).unwrap_or(usual)
    }

    fn action(&self) -> ReleaseAction {
        self.target.map_or_else(|| self.siblings.action(), |target| target.action)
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
        if let Some(refusal) = self.releases.refusal_of(&manifest.id) {
            return Ok(Plan::of_refusal(refusal.clone()));
        }
        let Some(hook) = deployer.hook(&manifest.body) else {
            return self.plan_ordinary(context, manifest, live, deployer);
        };

        let meets_its_object = live.is_some() || hook.meets_itself(self.action());
        let server = ServerDryRunner::new(context, &manifest.id);
        let knows_kind = context.run.is_served(&manifest.id) && self.changed_kinds.new_type(&manifest.id).is_none();
        let server = knows_kind.then_some(&server as &dyn DryRunner);

        let mut plan = if !hook.runs_on(self.action()) {
            Plan { outcome: Outcome::Skips, ..Plan::default() }
        } else if !context.run.is_served(&manifest.id) && !self.manifests.defines_kind_of(&manifest.id) {
            Plan::of_refusal(Refusal::UnknownKind { id: manifest.id.clone(), has_definition: false })
        } else if let Some(rejection) = self.dependencies.of(manifest, deployer, self.action()).rejection(live) {
            Plan::of_rejection(rejection)
        } else if manifest.id.name.is_empty() {
            Plan::of_new_hook(manifest, deployer, server)?
        } else if meets_its_object && let Some(plan) = Plan::of_repeated_hook(manifest, &hook, deployer, server)? {
            plan
        } else {
            self.plan_write(context, manifest, live, deployer)?
        };
        plan.mark_as_hook(hook);
        Ok(plan)
    }

    /// The plan for a manifest that is no hook, and may be declared more than once.
    fn plan_ordinary(
        &self,
        context: &ObjectContext,
        manifest: &Object,
        live: Option<&Object>,
        deployer: &dyn Deployer,
    ) -> Result<Plan, ObjectError> {
        let (id, on_repeat) = (&manifest.id, deployer.on_repeat(live));
        if matches!(on_repeat, OnRepeat::Fails) && self.manifests.repeated.has(id) {
            return Ok(Plan::of_refusal(Refusal::Repeated(id.clone())));
        }
        // kubectl looks up every kind before it writes anything.
        if live.is_none() && kubectl::apply_command(deployer).is_some() && !context.run.is_served(id) {
            return Ok(Plan::of_refusal(Refusal::UnknownKind { id: id.clone(), has_definition: true }));
        }
        if let Some(rejection) = self.dependencies.of(manifest, deployer, self.action()).rejection(live) {
            return Ok(Plan::of_rejection(rejection));
        }

        let has_unplanned_copy = matches!(on_repeat, OnRepeat::SendsEach) && self.manifests.differing.has(id);
        Ok(Plan { has_unplanned_copy, ..self.plan_write(context, manifest, live, deployer)? })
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
        let new_type = self.changed_kinds.new_type(&manifest.id);
        server.expects_new_schema = new_type.is_some();
        let dependencies = self.dependencies.of(manifest, deployer, self.action());
        server.written_first = dependencies.written_first();

        let mut plan = match live {
            Some(live) => {
                require_same_version(manifest, live)?;
                let mut typed = context.typed_object();
                typed.ty = new_type.unwrap_or(typed.ty);
                let autoscaler = || self.next_autoscaler(context, deployer);
                let mut plan = Plan::of_update(manifest, typed, deployer, &server, &autoscaler)?;
                if plan.outcome != Outcome::Invalid {
                    let decides_verdict = self.options.fails_on(Finding::Undoes);
                    UndoneEdits { context, manifest, input: &self.dependencies, decides_verdict }.add_to(&mut plan);
                }
                plan
            }
            None => {
                server.expects_namespace = self.manifests.has_namespace_of(manifest);
                let mut plan = Plan::of_creation(manifest, deployer, &server)?;
                plan.note_unchecked_limit(dependencies.unchecked_limit());
                plan
            }
        };
        plan.notes.splice(..0, server.warnings());
        plan.note_suspension(manifest, deployer);
        Ok(plan)
    }

    fn next_autoscaler(&self, context: &ObjectContext, deployer: &dyn Deployer) -> NextAutoscaler {
        if let Some(declared) = self.dependencies.autoscaler_of(&context.object.id) {
            return NextAutoscaler::Named(declared.id.name.clone());
        }
        match context.horizontal_autoscaler() {
            Some(live) if self.pruner.deletes(&live, deployer) => NextAutoscaler::Deleted,
            Some(live) => NextAutoscaler::Named(live.id.name),
            None => NextAutoscaler::NotFound,
        }
    }

    /// Counts the plan. `None` if its report goes into the overview.
    pub fn report(
        &self,
        context: &ObjectContext,
        mut plan: Plan,
        deployer: Option<&dyn Deployer>,
    ) -> Option<Report<PlanReport>> {
        plan.notes = context.with_read_notes(plan.notes);
        let replaced = plan.replaced.iter().map(|replaced| &replaced.object.body);
        let mut report = context.builder_with(replaced.collect()).plan(&plan, deployer);

        let mut counts = lock(&self.counts);
        counts.count(&report);
        counts.findings.extend(plan.findings());
        counts.has_unplanned_copy |= plan.has_unplanned_copy;
        counts.may_be_pruned += usize::from(plan.may_be_pruned);

        if self.options.prints_overview {
            lock(&self.reports).push(report);
            return None;
        }
        if report.visibility == Visibility::Always {
            report.visibility = Visibility::InGroup(GROUP.into());
        }
        Some(report)
    }

    /// Call it after the last plan.
    pub fn print_verdict(&self, run: &Run) {
        let mut counts = lock(&self.counts);
        let verdict =
            if run.reporter.has_problems() { "not all of it could be planned".into() } else { counts.verdict() };
        let mut headings = self.release_headings(run, &mut counts, &verdict);
        if self.target.is_none() {
            headings.push(Heading::of_objects(&counts.objects(), &verdict));
        }

        let unplanned_count = self.pruner.unplanned_count();
        let warning = lock(&self.outdated_pods).warning();
        if self.options.prints_overview {
            let scope = counts.scope(self.target.is_some(), unplanned_count);
            let reports = std::mem::take(&mut *lock(&self.reports));
            return run.set_summary(Overview::new(headings, scope, reports, warning));
        }
        warning.into_iter().for_each(|warning| run.reporter.final_notice(Notice::Warning(warning)));

        _ = run.reporter.print_group(GROUP, &headings);
        let PlanOptions { client, client_options, .. } = self.options;
        let client = client.map(|tool| (tool.manager_for(client_options), tool.client));
        run.set_summary(counts.summary(client, unplanned_count));
    }

    /// A release that `--for` did not name gets a heading only if it is refused.
    fn release_headings(&self, run: &Run, counts: &mut Counts, verdict: &str) -> Vec<Heading> {
        let mut headings = Vec::new();
        for (id, refusals) in &self.releases.all {
            let (release, mut refusals) = (run.release(id), refusals.clone());
            if refusals.is_empty() && release.dry_runs_first() {
                refusals.extend(counts.first_invalid.clone().map(Refusal::FailedDryRun));
            }
            if !refusals.is_empty() {
                counts.findings.insert(Finding::Invalid);
            }

            let action = self.target.map_or(ReleaseAction::Upgrade, |target| target.action);
            let heading = Heading::of_release(&*release, action, &refusals, verdict);
            run.reporter.add_release(ReleaseReport { refusal: heading.refusal(), ..ReleaseReport::of(&*release) });
            headings.extend((self.target.is_some() || heading.is_refusal()).then_some(heading));
        }
        headings
    }
}

/// Marks the run as incomplete if the plan depends on something that was not read. A missing dry run does not count,
/// because the plan then says that it is an estimate.
fn require_reads(context: &ObjectContext, plan: &mut Plan, deployer: &dyn Deployer, options: &PlanOptions) {
    if let Some(release) = deployer.release_id().filter(|_| lacks_settings(&context.object, deployer)) {
        plan.is_estimate = true;
        if !context.has_failed_read_of(RequiredData::DeployerSettings) {
            plan.notes.push(Note::NotRead(FailedRead {
                read: SideRead::ReleaseResource(release.clone()),
                error: ReadError::Unavailable,
            }));
        }
    }

    if plan.findings().any(|finding| options.fails_on(finding)) {
        return;
    }
    let needs: &[_] = if plan.is_estimate { &[RequiredData::Schema, RequiredData::ApiVersion] } else { &[] };
    context.require(needs, &plan.missing_reads(&context.object, deployer));
}

/// Fails if a Kustomization or a HelmRelease would patch the manifest before applying it.
fn require_final_manifest(manifest: &Object, deployer: &dyn Deployer) -> Result<(), Problem> {
    for caveat in deployer.caveats(&manifest.body, None) {
        if let Caveat::Transforms { kind, settings, build_command } = caveat {
            let (id, settings) = (&manifest.id, settings.join(" and "));
            let hint = match build_command {
                Some(command) => format!("give the output of `{command}`, which does the same"),
                None => format!("make those changes yourself, and add the labels by which Flux names the {kind}"),
            };
            return Err(
                Problem::new(format!("{id} was not planned: its {kind} first changes it by {settings}")).hint(hint)
            );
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
