//! `kubectl owners fix`.

use std::sync::Arc;

use clap::{ArgGroup, Args};
use strum::VariantArray;

use super::flags::{self, Common, Invocation};
use super::scope::TargetArguments;
use super::usage::usage;
use crate::analysis::repair::{Action, Choice};
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::entry::Operation;
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::render::FormatName::{Json, Script};

/// Print, but never run, the commands that repair ownership
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Script, Json])).default_value("script")))]
#[command(group(ArgGroup::new("action").args(["transfer", "release", "rewrite_version"])), after_help = "\
Examples:
  # List the repairs that suit an object
  kubectl owners fix deploy/web

  # Hand a renamed manager's fields to its new name; read the script, then run it
  kubectl owners fix deploy -A --transfer op-v1 --to op-v2 > fix.sh

  # Get ready to drop replicas from a manifest, so that an HPA can have it
  kubectl owners fix deploy/web --release gitops --field .spec.replicas --park handover

  # Repair entries that name a removed CRD version
  kubectl owners fix widgets -A --rewrite-version v1alpha1=v1")]
pub struct FixArguments {
    /// Move this manager's fields to --to; takes * and ?; repeatable
    #[arg(long, value_name = "OLD", requires = "to")]
    transfer: Vec<String>,
    /// The manager whose Apply entry receives them
    #[arg(long, value_name = "NEW", requires = "transfer", value_parser = flags::manager_name)]
    to: Option<String>,
    /// Make this manager give up the fields that --field names
    #[arg(long, value_name = "MANAGER", requires = "field")]
    release: Vec<String>,
    /// Keep released fields under this name, so that no apply prunes them
    #[arg(long, value_name = "NAME", requires = "release", value_parser = flags::manager_name)]
    park: Option<String>,
    /// Rewrite the entries that name a removed API version
    #[arg(long, value_name = "OLD=NEW", conflicts_with_all = ["field", "operation"])]
    rewrite_version: Option<String>,
    /// Only this path and what is below it; repeatable
    #[arg(long, value_name = "PATH", requires = "action")]
    field: Vec<String>,
    /// Only the manager's entries of this operation
    #[arg(long, requires = "action", ignore_case = true, value_parser = flags::one_of(Operation::VARIANTS))]
    operation: Option<Operation>,
    #[command(flatten)]
    targets: TargetArguments,
    #[command(flatten)]
    common: Common,
}

impl Invocation for FixArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        self.action()?;
        self.targets.selection_or_piped()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        match self.action()? {
            Some(action) => commands::fix::run(run, &action),
            None => commands::fix::suggest(run),
        }
    }
}

impl FixArguments {
    fn action(&self) -> Result<Option<Action>, Problem> {
        if let Some(to) = &self.to {
            return Ok(Some(Action::Transfer { from: self.choice(&self.transfer), to: to.clone() }));
        }
        if !self.release.is_empty() {
            return Ok(Some(Action::Release { from: self.choice(&self.release), park: self.park.clone() }));
        }
        self.rewrite_version.as_deref().map(rewrite).transpose()
    }

    fn choice(&self, managers: &[String]) -> Choice {
        Choice { managers: Globs::new(managers), operation: self.operation, fields: flags::selectors(&self.field) }
    }
}

fn rewrite(versions: &str) -> Result<Action, Problem> {
    match versions.split_once('=') {
        Some((old, new)) if !old.is_empty() && !new.is_empty() => {
            Ok(Action::RewriteVersion { old: old.into(), new: new.into() })
        }
        _ => Err(usage("--rewrite-version takes OLD=NEW", "fix widgets --rewrite-version v1alpha1=v1")),
    }
}
