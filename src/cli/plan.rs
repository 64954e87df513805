//! `kubectl owners plan`.

use std::sync::Arc;

use clap::Args;

use super::flags::{self, Common, Invocation};
use super::scope::{ManifestFiles, SavedFiles, Scope, TargetArguments};
use crate::engine::commands::plan::PlanOptions;
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::problem::Problem;
use crate::tools::deployer::{Method, Tool, Wish};
use crate::tools::{CLIENTS, DEFAULT_CLIENT};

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
    common: Common,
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
    CLIENTS.into_iter().map(Some).chain([None]).map(ClientChoice).collect()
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

impl Invocation for PlanArguments {
    fn common(&self) -> &Common {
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
        let wish = Wish { manager: self.field_manager.clone(), method };
        commands::plan::run(run, &PlanOptions { client: self.client(), wish, prunes: self.prune })
    }
}
