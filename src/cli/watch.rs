//! `kubectl owners watch`.

use std::sync::Arc;

use clap::Args;

use super::flags::{self, Common, FilterArguments, Invocation};
use super::scope::{ManifestFiles, SavedFiles, Scope, TargetArguments};
use super::terminal;
use super::usage::usage;
use crate::engine::commands::watch::WatchOptions;
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::problem::Problem;
use crate::render::FormatName::{JsonLines, Table, Wide};

/// Show who is changing fields now, and who is fighting
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Table, Wide, JsonLines]))), after_help = "\
Examples:
  # Follow a Deployment until Ctrl-C, which prints a summary
  kubectl owners watch deploy/web

  # Who keeps changing replicas, anywhere, as JSON lines
  kubectl owners watch deploy -A --field .spec.replicas -o json")]
pub struct WatchArguments {
    /// What `kubectl get` takes: TYPE [NAME...], TYPE/NAME... or TYPE,TYPE
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    manifests: ManifestFiles,
    /// Also read the subfolders of folders
    #[arg(short = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    filter: FilterArguments,
    /// Also show changes to status
    #[arg(long, alias = "all")]
    status: bool,
    #[command(flatten)]
    common: Common,
}

impl Invocation for WatchArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        if self.targets.is_empty() && self.manifests.is_empty() {
            return Err(usage("name what to watch", "watch deploy/web"));
        }
        let (targets, scope, manifests) = (self.targets.clone(), self.scope.clone(), self.manifests.clone());
        let saved = SavedFiles { recursive: self.recursive, ..SavedFiles::default() };
        TargetArguments { targets, scope, manifests, saved }.selection()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let filter = self.filter.filter();
        let shows_status = self.status || filter.names_status();
        commands::watch::run(run, WatchOptions { filter, shows_status, clock: terminal::now })
    }
}
