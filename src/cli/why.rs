//! `kubectl owners why`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{self, Common, Format, Manifests, Saved, Scope};
use super::output::{Exit, Output};
use super::session::{Comparison, Session, Study};
use super::source::Source;
use super::usage;
use crate::analysis::why::Inquiry;
use crate::analysis::{attribution, drift, notes, selection};
use crate::input::audit::AuditLog;
use crate::input::{files, pasted_error};
use crate::model::problem::{Note, Problem, counted};
use crate::render::text::{self, Page};
use crate::render::{Privacy, json};

/// More than any build log, so that a wrong file cannot fill the memory.
const LONGEST_ERROR: u64 = 64 << 20;

/// Explain who set a field, and how to get it back
#[derive(Args)]
#[command(
    override_usage = "kubectl owners why TYPE/NAME PATH... [flags]",
    after_help = "\
Examples:
  # Who set the image, and what an apply would do to it
  kubectl owners why deploy/web image

  # The fields of a failed apply
  kubectl apply --server-side -f web.yaml 2>&1 | kubectl owners why deploy/web --error -

  # The user behind the manager
  kubectl owners why deploy/web .spec.replicas --audit-log audit.log.gz"
)]
pub struct Arguments {
    /// TYPE/NAME or TYPE NAME, then paths such as .spec.replicas, containers[app] or image
    #[arg(value_name = "TYPE/NAME PATH")]
    operands: Vec<String>,
    /// Take the paths from a pasted conflict error, in a file or -
    #[arg(long, value_name = "FILE")]
    error: Option<PathBuf>,
    /// Name the user from this API server audit log, plain or gzipped; repeatable
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    manifests: Manifests,
    #[command(flatten)]
    saved: Saved,
    #[command(flatten)]
    pub common: Common,
}

impl Arguments {
    /// How many operands name the object. With files, there may be only paths.
    fn target_length(&self) -> usize {
        let has_files = !(self.saved.input.is_empty() && self.manifests.filename.is_empty());
        let is_path = |word: &str| word.starts_with('.') || word.contains('[');
        match self.operands.first() {
            Some(first) if is_path(first) => 0,
            Some(first) if first.contains('/') => 1,
            Some(first) if self.operands.len() > 1 && (!has_files || super::targets::is_common_type(first)) => 2,
            _ => 0,
        }
    }
}

fn paths_in_error(file: &Path) -> Result<Vec<String>, Problem> {
    let mut text = Vec::new();
    let read = files::open(file)?.take(LONGEST_ERROR + 1).read_to_end(&mut text);
    if read.map_err(files::unreadable)? as u64 > LONGEST_ERROR {
        return Err(Problem::new("is larger than the limit of 64 MiB"));
    }
    let paths = pasted_error::paths(&String::from_utf8_lossy(&text));
    let none = Problem::new("holds no conflict")
        .hint("paste the error from \"Apply failed with\" on; kubectl prints it to standard error");
    if paths.is_empty() { Err(none) } else { Ok(paths) }
}

pub fn run(arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let (target, typed) = arguments.operands.split_at(arguments.target_length());
    let mut paths = typed.to_vec();
    if let Some(file) = &arguments.error {
        paths.extend(paths_in_error(file).map_err(|problem| problem.about(files::name_of(file)))?);
    }
    if paths.is_empty() {
        return Err(usage("name an object and a field, or give --error", "why deploy/web .spec.replicas"));
    }
    let selectors = flags::selectors(&paths);
    let scope = Scope { namespace: arguments.namespace, ..Scope::default() };
    let source = Source::new(target, scope, arguments.saved, arguments.manifests)?.or_piped()?;
    let session = Session::open(arguments.common, source.is_offline())?;
    let mut objects = Vec::new();
    source.each(&session, output, Ok, |_, object| {
        objects.push(object);
        std::ops::ControlFlow::Continue(())
    })?;

    let mut log = AuditLog::default();
    for file in arguments.audit_log.iter().filter(|_| !objects.is_empty()) {
        let read = files::open(file)
            .and_then(|text| log.read(text, &|name| objects.iter().any(|object| object.id.name == name)));
        read.unwrap_or_else(|problem| output.problem(problem.about(files::name_of(file))));
    }
    let skipped = format!("Skipped {} of the audit log.", counted(log.damaged_lines, "damaged line"));
    let skipped = (log.damaged_lines > 0).then(|| Note::new("damaged-audit-lines", skipped));

    let view = output.view;
    let comparison = Comparison { file: None, baseline: None, options: &drift::Options::default() };
    // A pasted error can be about several objects, so one of its paths missing here is no mistake.
    let mut unmatched: Vec<_> = selectors.iter().map(|_| (false, None)).collect();
    for object in objects {
        let text = session.study(object, comparison, |Study { subject, tree, baseline, drift }| {
            let removed: Vec<_> = drift.changes.iter().map(|change| &change.path).collect();
            let mut paths = Vec::new();
            for (selector, (matched, problem)) in selectors.iter().zip(&mut unmatched) {
                let selected = selection::select(tree, selector, &removed);
                *matched |= !selected.is_empty();
                *problem = problem.take().or_else(|| selected.is_empty().then(|| selection::no_match(tree, selector)));
                paths.extend(selected);
            }
            let mut seen = std::collections::BTreeSet::new();
            paths.retain(|path| seen.insert(path.clone()));
            let id = &tree.object.id;
            let resource = || session.cluster.as_ref()?.resource_of(&id.api_version, &id.kind).ok()?;
            let history = (log.events > 0)
                .then(|| attribution::history(tree.object, resource().as_ref().map(|r| &*r.plural), &log.writes));
            let autoscaler = || session.autoscaler_of(id);
            let answers = Inquiry {
                tree,
                baseline,
                drift: &drift,
                history,
                commands: &session.commands,
                autoscaler: &autoscaler,
            }
            .answers(paths);
            let notes =
                [notes::on_ownership(subject, tree), drift.notes.clone(), skipped.iter().cloned().collect()].concat();
            let privacy = Privacy::of([tree.object], view.show_secrets);
            match view.format {
                _ if answers.is_empty() => String::new(),
                Format::Json => json::why::write(tree, &notes, &answers, &privacy),
                _ => Page::of(view.look, |page| {
                    page.heading(id);
                    page.notes(0, &notes);
                    answers.iter().for_each(|answer| text::why::write(page, answer, &drift, &privacy));
                }),
            }
        });
        _ = output.result(&text);
    }
    let some_matched = unmatched.iter().any(|(matched, _)| *matched);
    for (index, problem) in unmatched
        .into_iter()
        .enumerate()
        .filter_map(|(index, (matched, problem))| Some((index, problem.filter(|_| !matched)?)))
    {
        match index >= typed.len() && some_matched {
            true => super::output::complain(&format!("Warning: {}", problem.message)),
            false => output.problem(problem),
        }
    }
    Ok(Exit::Done)
}
