//! `kubectl owners plan`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::{self, Common, Invocation};
use super::scope::{ManifestFiles, SavedFiles, Scope, TargetArguments};
use crate::engine::commands::plan::PlanOptions;
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::problem::Problem;
use crate::tools::CLIENTS;
use crate::tools::deployer::Tool;

/// Show what a server-side apply will conflict on, change, delete and leave behind
#[derive(Args)]
#[command(
    visible_alias = "conflicts",
    after_help = "\
Examples:
  # What `kubectl apply --server-side -f web.yaml` will really do
  kubectl owners plan -f web.yaml

  # The same for a controller that applies as gitops
  kubectl owners plan -R -f manifests/ --field-manager gitops --client raw

  # What `helm upgrade --server-side=true` will do
  helm template web ./chart | kubectl owners plan -f - --client helm

Exit codes: 0 it applies; 1 a conflict, an invalid apply, or the loss of another manager's field; 2 an error."
)]
pub struct PlanArguments {
    /// The manifests: a file, a folder or -; repeatable
    #[arg(short, long, value_name = "FILE", required = true, value_delimiter = ',')]
    filename: Vec<PathBuf>,
    /// The name to apply as [default: kubectl, or helm for --client helm]
    #[arg(long, value_name = "NAME", value_parser = flags::manager_name)]
    field_manager: Option<String>,
    /// The program that will apply; raw is one plain request, as a controller sends
    #[arg(long, default_value = "kubectl", value_parser = flags::one_of(&CLIENTS))]
    client: &'static Tool,
    /// The namespace of manifests that name none [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Only the manifests with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    #[command(flatten)]
    saved: SavedFiles,
    /// Accepted so that an apply's flags can be pasted; a plan always covers the forced apply too
    #[arg(long, alias = "force-conflicts", hide = true, overrides_with = "server_side")]
    server_side: bool,
    #[command(flatten)]
    common: Common,
}

impl Invocation for PlanArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let scope = Scope { namespace: self.namespace.clone(), selector: self.selector.clone(), ..Scope::default() };
        let manifests = ManifestFiles { filename: self.filename.clone() };
        TargetArguments { targets: Vec::new(), scope, manifests, saved: self.saved.clone() }.selection()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        commands::plan::run(run, &PlanOptions { client: self.client, manager: self.field_manager.clone() })
    }
}
