//! `kubectl owners scan`.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use strum::VariantArray;

use super::flags::{self, Common, Invocation};
use super::scope::{SavedFiles, Scope, TargetArguments};
use super::terminal;
use crate::analysis::findings::{FindingCode, Narrowing};
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::duration;
use crate::model::globs::Globs;
use crate::model::problem::Problem;

/// Find objects that were edited by hand or have broken ownership
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Every kind in the whole cluster
  kubectl owners scan -A

  # Hand edits to workloads in the last day
  kubectl owners scan deploy,sts,ds -A --only hand-edit --since 24h

  # What one manager holds, anywhere
  kubectl owners scan -A --manager old-operator

Exit codes: 0 no findings; 1 findings; 2 an error, or something could not be seen; 3 no object,
or saved objects lack what is needed.")]
pub struct ScanArguments {
    /// The types to scan [default: every listable kind but Events]
    #[arg(value_name = "TYPES")]
    types: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    saved: SavedFiles,
    /// Only findings about this manager, and all that it holds; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    manager: Vec<String>,
    /// Only managers that last wrote within this time, such as 24h
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Only these findings; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = flags::one_of(FindingCode::VARIANTS))]
    only: Vec<FindingCode>,
    /// Leave these findings out; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = flags::one_of(FindingCode::VARIANTS), hide_possible_values = true)]
    ignore: Vec<FindingCode>,
    #[command(flatten)]
    common: Common,
}

impl Invocation for ScanArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn is_gate(&self) -> bool {
        true
    }

    fn selection(&self) -> Result<Selection, Problem> {
        // `scan cm deploy` names two types. Only TYPE/NAME names an object.
        let are_types = self.types.len() > 1 && self.types.iter().all(|word| !word.contains('/'));
        let targets = if are_types { vec![self.types.join(",")] } else { self.types.clone() };

        let (scope, saved) = (self.scope.clone(), self.saved.clone());
        let arguments = TargetArguments { targets, scope, saved, ..TargetArguments::default() };
        if self.types.is_empty() { arguments.selection_of_all_kinds() } else { arguments.selection() }
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let narrowing = Narrowing {
            managers: Globs::new(&self.manager),
            since: self.since.and_then(|since| terminal::now().checked_sub(since).ok()),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
        };
        commands::scan::run(run, &narrowing)
    }
}
