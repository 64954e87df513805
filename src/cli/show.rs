//! `kubectl owners [show]`.

use std::sync::Arc;

use clap::Args;

use super::flags::{self, Common, FilterArguments, Invocation};
use super::scope::TargetArguments;
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::problem::Problem;
use crate::render::FormatName::{Json, Table, Wide, Yaml};

/// Show who owns each field, and what has drifted (the default command)
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Table, Wide, Yaml, Json]))), after_help = "\
Examples:
  # The owners of a Deployment's fields
  kubectl owners deploy web

  # Every field that was set by hand, in all namespaces
  kubectl owners deploy -A --manager kubectl-edit --manager kubectl-set

  # Who owns the image, with times and API versions
  kubectl owners deploy/web --field image -o wide

  # A saved object as YAML, with the owners in comments
  kubectl owners -i web.yaml -o yaml")]
pub struct ShowArguments {
    #[command(flatten)]
    targets: TargetArguments,
    #[command(flatten)]
    filter: FilterArguments,
    /// List every field on a terminal too, with defaults and status
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    common: Common,
}

impl Invocation for ShowArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        self.targets.selection_or_piped()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        commands::show::run(run, &self.filter.filter(), self.all)
    }
}
