//! `kubectl owners history`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::flags::{self, Common, Invocation};
use super::scope::{STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use super::terminal;
use super::usage::usage;
use crate::analysis::history::Sieve;
use crate::engine::commands::history::HistoryQuestion;
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::duration;
use crate::model::globs::Globs;
use crate::model::problem::Problem;

const WORKLOADS: &str = "deployments.apps,statefulsets.apps,daemonsets.apps";
const LAST_HOUR: Duration = Duration::from_secs(3600);

/// Show what changed, when, from what, and who did it
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Every kept change to a Deployment, and how to undo the last one
  kubectl owners history deploy/web

  # What changed in this namespace in the last hour
  kubectl owners history

  # What people changed anywhere in the last quarter
  kubectl owners history -A --since 90d --people --audit-log audit/

Exit codes: 0 done; 2 an error.")]
pub struct HistoryArguments {
    /// What `kubectl get` takes [default: workloads, Helm releases, and all that the audit log names]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Only events within this time, such as 24h [default: 1h for a cluster with no TARGET]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Only changes to this path and what is below it, such as image; repeatable
    #[arg(long, value_name = "PATH")]
    field: Vec<String>,
    /// Only events by this user or manager; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    by: Vec<String>,
    /// Leave out system: accounts and controllers
    #[arg(long)]
    people: bool,
    /// Take users and values from this audit log: a file, a folder or -; repeatable
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    saved: SavedFiles,
    #[command(flatten)]
    common: Common,
}

impl Invocation for HistoryArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let mut saved = self.saved.clone();
        let pipes_log = self.audit_log.iter().any(|path| path == STANDARD_INPUT);
        if pipes_log && saved.input.iter().any(|path| path == STANDARD_INPUT) {
            return Err(usage("standard input can only be read once", "history -i dump.json --audit-log -"));
        }

        let names_a_place = self.scope.namespace.is_some() || self.scope.all_namespaces || !saved.input.is_empty();
        if self.targets.is_empty() && !names_a_place && !pipes_log && terminal::has_piped_input() {
            saved.input.push(STANDARD_INPUT.into());
        }

        let targets = if self.targets.is_empty() { vec![WORKLOADS.into()] } else { self.targets.clone() };
        TargetArguments { targets, scope: self.scope.clone(), saved, ..TargetArguments::default() }.selection()
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        // A dump can be of any age, so its last hour is rarely what is meant.
        let is_overview = self.targets.is_empty();
        let since = self.since.or((is_overview && !run.is_offline()).then_some(LAST_HOUR));

        let sieve = Sieve {
            since: since.and_then(|since| terminal::now().checked_sub(since).ok()),
            fields: flags::selectors(&self.field),
            by: Globs::new(&self.by),
            only_people: self.people,
        };
        commands::history::run(run, &HistoryQuestion { sieve, audit_logs: self.audit_log.clone(), is_overview })
    }
}
