//! `kubectl owners plan` shows what the next deploy of some manifests will do.
//!
//! This file has the flags and the run. `releases` finds what the input is the next deploy of, and whether that is
//! refused whole. `planner` picks the deployer for each manifest, `dependencies` finds what it needs of the others,
//! `analysis` simulates its deploy, `hand_edits` and `undone` find the edits that it loses, and `report` words the
//! result. After the last manifest, `wrong_namespace` checks that we looked in the right place, and `prune` plans the
//! objects that the input lacks. `overview` prints it all by weight, and `text` object by object.

mod advice;
mod analysis;
mod changed_kinds;
mod changes;
mod dependencies;
mod details;
mod fold;
mod generated;
mod hand_edits;
mod heading;
mod leftovers;
mod outdated_pods;
mod overview;
mod planner;
mod prune;
mod refusal;
mod releases;
mod report;
mod restarts;
mod section;
mod text;
mod totals;
mod undone;
mod wrong_namespace;

use std::sync::Arc;

use clap::Args;

use self::analysis::Finding;
use self::planner::{PlanOptions, Planner};
use self::releases::TargetRelease;
pub use self::restarts::Rollout;
use self::totals::Counts;
#[cfg(any(test, fuzzing))]
pub use self::{advice::NextAutoscaler, analysis::Plan};
use crate::deployers::hook::ReleaseAction;
use crate::deployers::{ClientOptions, DEFAULT_CLIENT, Method, TOOLS, Tool, helm};
use crate::flags::release::{FailOn, ReleaseFlag};
use crate::flags::targets::{ManifestFlags, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::FormatName;
use crate::output::notice::Notice;
use crate::run::charts::StandsFor;
use crate::run::manifests::Manifests;
use crate::run::{Run, Verdict};
use crate::store::ReadError;
use crate::store::cache::lock;
use crate::store::pipeline::Concurrency;
use crate::store::selection::Selection;

pub const CONFLICTS: &str = "conflicts";

const UNPLANNED_DELETIONS: &str =
    "not checked: the release has objects that the input lacks, and only --for or --prune plans their deletion.";
const POSSIBLE_DELETIONS: &str = "not known: whoever starts the sync decides whether it prunes.";

/// Show what the next deploy will conflict on, change, delete and leave behind
#[derive(Args)]
#[command(
    mut_arg("release", |flag| flag.help(
        "The input is the next revision of helm/NAME, application/NAME, kustomization/NAME or helmrelease/NAME; \
         -n says where that is kept"
    )),
    mut_arg("fail_on", |flag| flag.help("Exit 1 only for these, separated by commas [default: conflicts,invalid,deletes]")),
    mut_group("ManifestFlags", |group| group.required(true)),
    after_help = "\
Examples:
  # What each object's own deployer will do, be it kubectl, Helm, Flux or Argo CD
  kubectl owners plan -R -f manifests/

  # What `helm upgrade --install` will change, restart and delete, and whether Helm refuses it
  helm template web ./chart -n shop --is-upgrade | kubectl owners plan -f - -n shop --for helm/web

  # The next sync of an Application. Fail on any change
  kubectl owners plan -k overlays/prod --for application/web --fail-on changes

  # What `kubectl apply --server-side -f web.yaml` will really do, whoever deploys it now
  kubectl owners plan -f web.yaml --server-side

Exit codes: 0 it applies; 1 a conflict, an invalid or refused deploy, a deletion, or the removal of another manager's field;
2 an error; 3 something that the plan depends on was not there to be read."
)]
pub struct PlanArguments {
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    fail_on: FailOn<Finding>,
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
    /// Helm is given --take-ownership, and so adopts objects that are not its own
    #[arg(long)]
    take_ownership: bool,
    /// Helm is given --create-namespace
    #[arg(long, requires = "release")]
    create_namespace: bool,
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

/// A value of `--client`. `None` is `auto`: each object's own deployer.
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

/// As in `auto, helm or flux`.
fn clients_that_prune() -> String {
    let mut clients = vec!["auto"];
    clients.extend(TOOLS.iter().filter(|tool| tool.has_releases).map(|tool| tool.client));
    let last = clients.pop().unwrap_or_default();
    format!("{} or {last}", clients.join(", "))
}

impl PlanArguments {
    /// `None` for each object's own deployer. The flags of `kubectl apply` imply kubectl, unless a release is named.
    fn client(&self) -> Option<&'static Tool> {
        match self.client {
            _ if self.release.is_given() => None,
            Some(ClientChoice(tool)) => tool,
            None if self.field_manager.is_some() || self.server_side.is_some() => Some(DEFAULT_CLIENT),
            None => None,
        }
    }

    fn options(&self) -> PlanOptions {
        let method =
            self.server_side.map(|server_side| if server_side { Method::ServerSide } else { Method::ClientSide });
        let client_options = ClientOptions { manager: self.field_manager.clone(), method };
        PlanOptions {
            client: self.client(),
            client_options,
            prunes: self.prune || self.release.is_given(),
            takes_ownership: self.take_ownership,
            fail_on: self.fail_on.clone(),
            prints_overview: matches!(self.common.format_name(), FormatName::Table | FormatName::Markdown),
        }
    }

    /// The release has its own tool, so the flags may only say how that is run.
    fn check_release(&self, run: &Run, target: &TargetRelease) -> Result<(), Problem> {
        let (release, title) = (run.release(&target.id), target.id.title());
        let tool = release.tool();

        if let Some(ClientChoice(Some(client))) = self.client.filter(|choice| <&str>::from(*choice) != tool.client) {
            let problem = Problem::new(format!("{} deploys the {title}, and {} does not", tool.title, client.client));
            return Err(problem.hint("use the command plan, and leave --client out"));
        }
        if self.server_side == Some(false) && tool.patch_manager.is_none() && release.helm_name().is_none() {
            return Err(Problem::new(format!("the {title} is always applied server-side")));
        }
        if (self.take_ownership || self.create_namespace) && target.id.has_resource() {
            let problem = Problem::new("--take-ownership and --create-namespace are flags of Helm");
            return Err(problem.hint(format!("leave them out: the {title} has its own settings")));
        }
        Ok(())
    }

    /// Helm stores a release in its namespace, so even a chart that declares that namespace needs it first.
    fn settle_namespace(&self, run: &Run, target: &TargetRelease, manifests: &mut Manifests) -> Result<(), Problem> {
        let release = run.release(&target.id);
        let Some(namespace) = release.destination().namespace else { return Ok(()) };
        if self.create_namespace || release.creates_namespace() {
            manifests.expect_namespace(namespace);
            return Ok(());
        }

        let is_helm_install = target.action == ReleaseAction::Install && !target.id.has_resource();
        let id = Identity { api_version: "v1".into(), kind: "Namespace".into(), namespace: None, name: namespace };
        if is_helm_install && matches!(run.store.get(&id), Err(ReadError::Absent)) {
            let problem = Problem::new(format!("namespace \"{}\" does not exist", id.name));
            return Err(problem.hint("correct -n, or give --create-namespace to both Helm and plan"));
        }
        Ok(())
    }

    fn check_client(&self) -> Result<(), Problem> {
        let Some(tool) = self.client() else { return Ok(()) };
        if self.server_side == Some(false) && tool.patch_manager.is_none() {
            return Err(Problem::new(format!("--client {} always applies server-side", tool.client)));
        }
        if self.prune && !tool.has_releases {
            let problem = Problem::new("--prune needs a release, a Kustomization or an Application to compare with");
            return Err(problem.hint(format!("add --client {}", clients_that_prune())));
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
        let targets = TargetArguments { targets: Vec::new(), scope, manifests, saved: self.saved.clone() };
        self.release.add_to(targets.selection()?)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        run.helm_storage().keep_charts();
        let target = TargetRelease::find(run)?;
        let may_be_helm = self.client().is_none_or(helm::is_tool);
        let mut manifests = Manifests::read_as(run, may_be_helm.then_some(StandsFor::Next))?;
        if manifests.is_empty() {
            // An error has said why already.
            return if run.reporter.has_problems() { Ok(Verdict::Incomplete) } else { Err(nothing_to_plan(run)) };
        }

        let mut unpaired = Vec::new();
        if let Some(target) = &target {
            self.check_release(run, target)?;
            self.settle_namespace(run, target, &mut manifests)?;
            unpaired = manifests.take_unpairable();
        }
        manifests.pair_all()?;
        manifests.concurrency = Concurrency::dry_runs;

        let options = self.options();
        let planner = Planner::new(run, &manifests, &unpaired, &options, target.as_ref());
        // What was planned before a failure is still printed.
        if let Err(problem) = plan_all(run, &planner, &manifests, &unpaired, target.as_ref()) {
            run.problem(problem);
        }
        planner.print_verdict(run);

        let counts = lock(&planner.counts);
        let verdict = if counts.findings.iter().any(|finding| options.fails_on(*finding)) {
            Verdict::Found
        } else {
            let misses_deletions =
                self.fail_on.includes(Finding::Deletes, false) && planner.pruner.unplanned_count() > 0;
            let may_delete = options.fails_on(Finding::Deletes) && counts.may_be_pruned > 0;

            let unknown_deletions = [(misses_deletions, UNPLANNED_DELETIONS), (may_delete, POSSIBLE_DELETIONS)];
            let about_deletions = unknown_deletions.into_iter().find_map(|(holds, warning)| holds.then_some(warning));
            verdict_without_findings(run, &manifests, &counts, about_deletions)
        };
        Ok(run.final_verdict(verdict))
    }
}

fn plan_all(
    run: &Run,
    planner: &Planner,
    manifests: &Manifests,
    unpaired: &[Object],
    target: Option<&TargetRelease>,
) -> Result<(), Problem> {
    let plan_creation = |manifest| run.process_object(manifest, None, &|context| planner.plan_creation(context));
    manifests.for_each(&|manifest, live| match live {
        Some(live) => run.process_object(live, Some(&manifest), &|context| planner.plan_update(context, &manifest)),
        None => plan_creation(manifest),
    })?;
    for manifest in unpaired {
        _ = run.print_results(plan_creation(manifest.clone()));
    }

    match target {
        _ if run.server_down().is_some() => {}
        Some(target) => wrong_namespace::check_in_release(run, manifests, &*run.release(&target.id)),
        None => wrong_namespace::check(run, manifests, &planner.siblings),
    }
    planner.pruner.plan_deletions(run, &|context, plan| planner.report(context, plan, None))
}

/// An empty input is an error, as in `kubectl apply`.
fn nothing_to_plan(run: &Run) -> Problem {
    match &run.selection.labels {
        Some(labels) => Problem::new(format!("no manifest matches -l {labels}, so nothing was planned")),
        None => Problem::new("the input has no objects, so nothing was planned"),
    }
}

/// A run that compared nothing is incomplete, and not clean. Saved files cannot show that an object does not exist.
fn verdict_without_findings(
    run: &Run,
    manifests: &Manifests,
    counts: &Counts,
    about_deletions: Option<&str>,
) -> Verdict {
    let warning = if run.reporter.has_problems() {
        return Verdict::Clean;
    } else if let Some(warning) = about_deletions {
        warning
    } else if counts.has_unplanned_copy {
        "not checked: the deploy also sends the earlier copies of an object. Declare each object once."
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
