//! `kubectl owners watch`: who is changing fields now, and who is fighting over one.
//!
//! Each watch request runs on a thread of its own (`streams.rs`) and sends its events to the loop in this file.
//! `watcher.rs` handles each event, with `analysis.rs` to find the changes and their authors.

pub mod analysis;
mod credentials;
mod fights;
mod report;
mod streams;
mod totals;
mod watcher;

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use clap::Args;

use self::streams::Message;
use self::watcher::Watcher;
use crate::flags::targets::{ManifestFlags, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, FilterArguments, usage};
use crate::model::problem::Problem;
use crate::output::FormatName::{JsonLines, Table, Wide};
use crate::run::{Run, Verdict};
use crate::store::selection::Selection;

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
    manifests: ManifestFlags,
    /// Also read the subfolders of folders
    #[arg(short = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    filter: FilterArguments,
    /// Also show changes to status
    #[arg(long, alias = "all")]
    status: bool,
    #[command(flatten)]
    common: CommonFlags,
}

impl Command for WatchArguments {
    fn common(&self) -> &CommonFlags {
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

    /// Goes on until Ctrl-C, until nobody reads the output, or until every stream has failed for good.
    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let live = run.store.live().ok_or_else(|| Problem::new("saved objects cannot be watched"))?;
        let streams = streams::select(run, live)?;

        let (sender, messages) = sync_channel(64);
        let interrupt = sender.clone();
        live.cluster.on_interrupt(move || _ = interrupt.send(Message::Interrupt));
        for (index, stream) in streams.iter().enumerate() {
            streams::spawn(run.clone(), index, stream.clone(), sender.clone())?;
        }

        let filter = self.filter.filter();
        let shows_status = self.status || filter.names_status();
        let mut watcher = Watcher::new(run, &streams, filter, shows_status);

        let mut running = streams.len();
        while running > 0 {
            match messages.recv() {
                Ok(Message::Event(stream, event)) => {
                    if watcher.handle(stream, event).is_break() {
                        break;
                    }
                }
                Ok(Message::Failed(problem)) => {
                    run.problem(problem);
                    running -= 1;
                }
                Ok(Message::Interrupt) | Err(_) => {
                    run.set_summary(watcher.summary());
                    break;
                }
            }
        }
        Ok(Verdict::Clean)
    }
}
