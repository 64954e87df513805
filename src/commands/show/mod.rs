//! `kubectl owners [show]`: who owns each field of an object, and what has drifted.
//!
//! `fields` copies the ownership tree through the redactor, and `fold` chooses the rows of an object that is too large
//! for a screen. `report` puts both in words. `text` and `yaml` print the report, and `table` fits it to a terminal.
//! `manifest` is a view of its own, with no owners.

mod fields;
mod fold;
mod manifest;
mod report;
mod table;
mod text;
mod yaml;

use std::sync::Arc;

use clap::Args;

pub use self::fields::FieldProperties;
use crate::commands::drift::{self, Comparison, DriftOptions};
use crate::flags::targets::TargetArguments;
use crate::flags::{self, Command, CommonFlags, FilterArguments};
use crate::model::problem::Problem;
use crate::output::FormatName::{Json, Manifest, Table, Wide, Yaml};
use crate::output::PathStyle;
use crate::report::ownership_notes;
use crate::run::accept_rules::{DriftCoverage, RuleTarget};

use crate::run::{Run, Verdict};
use crate::store::selection::Selection;

/// Show who owns each field, and what has drifted (the default command)
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Table, Wide, Yaml, Json, Manifest]))), after_help = "\
Examples:
  # The owners of a Deployment's fields
  kubectl owners deploy web

  # Every field that was set by hand, in all namespaces
  kubectl owners deploy -A --manager kubectl-edit --manager kubectl-set

  # Who owns the image, with times and API versions
  kubectl owners deploy/web --field image -o wide

  # A saved object as YAML, with the owners in comments
  kubectl owners -i web.yaml -o yaml

  # The object as one would write it, with no defaults or status
  kubectl owners deploy/web -o manifest > web.yaml")]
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
        let filter = &self.filter.filter();
        run.typos.expect(&filter.managers, &filter.fields);
        if self.common.format_name() == Manifest {
            return manifest::run(run, filter);
        }
        let folds = run.path_style == PathStyle::Brief && filter.is_empty() && !self.all;

        run.for_each_object(&|context| {
            drift::compare(context, &DriftOptions::default(), |comparison| {
                let Comparison { typed, tree, mut drift, baseline } = comparison;
                drift.narrow(filter, tree);
                let notes = context.with_read_notes(ownership_notes::of_ownership(typed, tree));

                let builder = context.builder();
                let mut report = builder.show(tree, &drift, &notes, filter, run.selection.names_objects());
                if folds {
                    report.body.folded = builder.folded_table(tree, &drift, baseline);
                }
                Ok(Some(report))
            })
        })?;
        run.warn_about_typos();
        run.warn_about_rules(RuleTarget::Drift, DriftCoverage::Partial);
        Ok(Verdict::Clean)
    }
}
