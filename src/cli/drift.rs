//! `kubectl owners drift`.

use std::sync::Arc;

use clap::Args;
use strum::VariantArray;

use super::flags::{self, Common, Invocation};
use super::scope::TargetArguments;
use super::usage::usage;
use crate::analysis::drift::{BaselineKind, DriftOptions};
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::globs::Globs;
use crate::model::problem::Problem;

/// Show what differs from what was declared, and who did it
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Compare with last-applied, the Helm release or the applier, whichever is best
  kubectl owners drift deploy web

  # Gate CI on a whole cluster, leaving replicas to the autoscalers
  kubectl owners drift deploy,cm,svc -A --ignore-field .spec.replicas

  # Everything in a namespace, less what the team accepts
  kubectl owners drift --all-kinds -n shop --config owners.yaml

  # Compare with manifests
  kubectl owners drift -k overlays/prod

Exit codes: 0 compared, and no drift but what is accepted; 1 drift; 2 an error, or a read was forbidden;
3 no drift was found, but something could not be compared.")]
pub struct DriftArguments {
    #[command(flatten)]
    targets: TargetArguments,
    /// Everything that has a baseline, in the namespace or with -A the cluster
    #[arg(long)]
    all_kinds: bool,
    /// Compare only with this [default: the first that there is]
    #[arg(long, value_parser = flags::one_of(BaselineKind::VARIANTS))]
    baseline: Option<BaselineKind>,
    /// Also show what known controllers added, and possible defaults that kubectl create holds
    #[arg(long)]
    all: bool,
    /// Leave out this manager's changes; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    ignore_manager: Vec<String>,
    /// Leave out changes at and below this path; repeatable
    #[arg(long, value_name = "PATH")]
    ignore_field: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl Invocation for DriftArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn is_gate(&self) -> bool {
        true
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let names_objects = !self.targets.targets.is_empty() || !self.targets.manifests.is_empty();
        if self.all_kinds && names_objects {
            return Err(usage("--all-kinds takes no TYPE, NAME, -f or -k", "drift --all-kinds -n shop"));
        }

        let selection =
            if self.all_kinds { self.targets.selection_of_all_kinds()? } else { self.targets.selection_or_piped()? };
        if self.baseline == Some(BaselineKind::File) && selection.manifests.is_empty() {
            return Err(usage("--baseline file needs the manifests, given with -f or -k", "drift -f manifests/"));
        }
        Ok(selection)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let options = DriftOptions {
            baseline: self.baseline,
            all: self.all,
            ignore_managers: Globs::new(&self.ignore_manager),
            ignore_fields: flags::selectors(&self.ignore_field),
        };
        commands::drift::run(run, &options)
    }
}
