//! `kubectl owners why`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::{self, Common, Invocation};
use super::scope::{ManifestFiles, STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use super::targets;
use super::terminal::has_piped_input;
use super::usage::usage;
use crate::engine::commands::why::Question;
use crate::engine::{Run, Selection, Verdict, commands};
use crate::model::catalog::is_built_in_term;
use crate::model::problem::Problem;
use crate::render::FormatName::{Json, Table, Wide};

/// Explain who set a field, where its value comes from, and where to change it
#[derive(Args)]
#[command(
    mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Table, Wide, Json]))),
    override_usage = "kubectl owners why TYPE/NAME PATH... [flags]",
    after_help = "\
Examples:
  # Who set the image, and where to change it for good
  kubectl owners why deploy/web image

  # A variable of a Pod, followed to its chart or repository
  kubectl owners why pod/web-0 CACHE_TTL

  # The fields of a failed apply
  kubectl apply --server-side -f web.yaml 2>&1 | kubectl owners why deploy/web --error -

  # The user behind the manager
  kubectl owners why deploy/web .spec.replicas --audit-log audit.log.gz"
)]
pub struct WhyArguments {
    /// TYPE/NAME or TYPE NAME, then paths such as .spec.replicas, containers[app] or image
    #[arg(value_name = "TYPE/NAME PATH")]
    operands: Vec<String>,
    /// Take the paths, and any objects, from a pasted conflict error, in a file or -
    #[arg(long, value_name = "FILE")]
    error: Option<PathBuf>,
    /// Name the user from this audit log or cloud's export: a file, a folder or -; repeatable
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    manifests: ManifestFiles,
    #[command(flatten)]
    saved: SavedFiles,
    #[command(flatten)]
    common: Common,
}

impl Invocation for WhyArguments {
    fn common(&self) -> &Common {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let (target, paths) = self.operands.split_at(self.lead().certain_words());
        if paths.is_empty() && self.error.is_none() {
            return Err(usage("name an object and a field, or give --error", "why deploy/web .spec.replicas"));
        }

        let scope = Scope { namespace: self.namespace.clone(), ..Scope::default() };
        let (manifests, saved) = (self.manifests.clone(), self.saved.clone());
        let arguments = TargetArguments { targets: target.to_vec(), scope, manifests, saved };
        let selection =
            if self.error_may_name_objects() { arguments.selection()? } else { arguments.selection_or_piped()? };

        let files = selection.saved.iter().chain(selection.manifests.files()).chain(&self.error).chain(&self.audit_log);
        if files.filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(usage("standard input can only be read once", "why deploy/web image --audit-log -"));
        }
        Ok(selection)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let lead = self.lead();
        let possible_target = match lead {
            Lead::PossibleTarget(words) => {
                targets::parse(&self.operands[..words]).ok().and_then(|mut all| Some((words, all.pop()?)))
            }
            Lead::Path | Lead::Target(_) => None,
        };

        let paths = self.operands[lead.certain_words()..].to_vec();
        commands::why::run(
            run,
            Question { paths, possible_target, error: self.error.clone(), audit_logs: self.audit_log.clone() },
        )
    }
}

/// What the operands start with. A target takes one word or two.
#[derive(Clone, Copy)]
enum Lead {
    Path,
    Target(usize),
    /// Only the saved objects can tell whether the first word is a type.
    PossibleTarget(usize),
}

impl Lead {
    fn certain_words(self) -> usize {
        if let Self::Target(words) = self { words } else { 0 }
    }
}

impl WhyArguments {
    /// With no target, piped objects come before those that the error names.
    fn error_may_name_objects(&self) -> bool {
        let has_target = self.lead().certain_words() > 0;
        let has_files = !self.manifests.is_empty() || !self.saved.input.is_empty();
        let Some(error) = self.error.as_ref().filter(|_| !has_target && !has_files) else { return false };
        error == STANDARD_INPUT || !has_piped_input()
    }

    fn lead(&self) -> Lead {
        let Some(first) = self.operands.first() else { return Lead::Path };
        let (types, words) = first.split_once('/').map_or((first.as_str(), 2), |(term, _)| (term, 1));
        let is_spelled_as_path = first.starts_with('.') || first.contains('[');
        if is_spelled_as_path || words > self.operands.len() || !self.manifests.is_empty() {
            return Lead::Path;
        }

        if types.split(',').all(is_built_in_term) {
            Lead::Target(words)
        } else if words == self.operands.len() && self.error.is_none() {
            // A target would leave nothing to ask about.
            Lead::Path
        } else if self.saved.input.is_empty() {
            Lead::Target(words)
        } else {
            Lead::PossibleTarget(words)
        }
    }
}
