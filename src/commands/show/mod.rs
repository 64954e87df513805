//! `kubectl owners [show]`.
//!
//! Who owns each field, and what has drifted.

pub mod fields;
pub mod fold;
pub mod json;
mod report;
mod table;
pub mod text;
pub mod yaml;

use std::sync::Arc;

use clap::Args;

use self::fold::Digest;
use crate::commands::drift::analysis::DriftOptions;
use crate::commands::drift::compare::Comparison;
use crate::flags::targets::TargetArguments;
use crate::flags::{self, Command, CommonFlags, FilterArguments};
use crate::model::problem::Problem;
use crate::output::FormatName::{Json, Table, Wide, Yaml};
use crate::output::PathStyle;
use crate::report::ownership_notes;
use crate::run::accept_rules::{Coverage, RuleTarget};
use crate::run::filter::Filter;
use crate::run::{Run, Verdict};
use crate::store::selection::Selection;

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
    common: CommonFlags,
}

impl Command for ShowArguments {
    fn common(&self) -> &CommonFlags {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        self.targets.selection_or_piped()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        execute(run, &self.filter.filter(), self.all)
    }
}

fn execute(run: &Run, filter: &Filter, lists_all: bool) -> Result<Verdict, Problem> {
    let folds = run.path_style == PathStyle::Brief && filter.is_empty() && !lists_all;

    run.for_each_object(&|case| {
        case.study(&DriftOptions::default(), |Comparison { subject, tree, mut drift, baseline }| {
            drift.narrow(filter, tree);
            let notes = case.with_read_notes(ownership_notes::of_ownership(subject, tree));

            let builder = case.builder();
            let report = builder.show(tree, &drift, &notes, filter, run.selection.names_objects());
            Ok(Some(match folds.then(|| Digest::of(tree, &drift, baseline)).flatten() {
                Some(digest) => builder.folded(report, &digest, tree),
                None => report,
            }))
        })
    })?;
    run.warn_about_rules(RuleTarget::Drift, Coverage::Partial);
    Ok(Verdict::Clean)
}
