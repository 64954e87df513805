//! `kubectl owners why`.
//!
//! Who set a field, and how to get it back.

mod analysis;
pub mod conflict_error;
mod json;
pub mod origin;
pub mod previous;
mod report;
mod text;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clap::Args;

use self::analysis::{Circumstances, FieldAnswer, Inquiry};
use self::conflict_error::{PastedObject, PastedPath};
use self::origin::Origin;
use self::origin::walk::Origins;
use self::previous::Hindsight;
use self::report::AnswerReport;
use crate::audit::write::MutatingWebhook;
use crate::commands::drift::{self, Comparison, Drift, DriftOptions};
use crate::commands::history::Archive;
use crate::flags::targets::{self, ManifestFiles, STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::catalog::{is_built_in_term, term_matches};
use crate::model::object::{Identity, Object};
use crate::model::ownership::{Ownership, select};
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::output::FormatName::{Json, Table, Wide};
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::output::terminal::has_piped_input;
use crate::report::note::Note;
use crate::report::ownership_notes;
use crate::run::accept_rules::{Coverage, RuleTarget};
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;
use crate::run::objects::Results;
use crate::run::related_objects::RelatedObjects;
use crate::run::{Run, Verdict};
use crate::store::ReadError;
use crate::store::cache::lock;
use crate::store::selection::{Selection, Target};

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
    common: CommonFlags,
}

impl Command for WhyArguments {
    fn common(&self) -> &CommonFlags {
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
        execute(run, Question { paths, possible_target, error: self.error.clone(), audit_logs: self.audit_log.clone() })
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

pub struct Question {
    pub paths: Vec<String>,
    /// The first so many paths, read as a target. They are one if the input has its type.
    pub possible_target: Option<(usize, Target)>,
    /// A file with a conflict error, which names more paths.
    pub error: Option<PathBuf>,
    pub audit_logs: Vec<PathBuf>,
}

fn execute(run: &Run, mut question: Question) -> Result<Verdict, Problem> {
    run.helm_storage().keep_charts();
    let pasted = question.error.as_deref().map(conflict_error::paths_in_file).transpose()?.unwrap_or_default();
    let mut objects = if run.selection.is_empty() { fetch_named(run, &pasted)? } else { collect(run)? };
    settle_target(&mut question, &mut objects)?;

    let typed = question.paths.iter().map(|text| Asked::new(text, Entered::ByHand, None));
    let asked: Vec<_> = typed.chain(asked_by_error(run, pasted, &objects)).collect();
    let audit = AuditIndex::read_for(&objects, &question.audit_logs, run);
    let hearing = Hearing {
        asked,
        audit,
        archive: Archive::default(),
        origins: Origins::default(),
        has_conflict: question.error.is_some(),
    };

    for object in objects {
        if run.print(run.process_object(object, None, &|context| Ok(hearing.report(context)))).is_break() {
            return Ok(Verdict::Clean);
        }
    }
    report_unmatched(run, &hearing.asked);
    run.warn_about_rules(RuleTarget::Drift, Coverage::Partial);
    Ok(Verdict::Clean)
}

/// An audit log is read once for all of them, so they are all held.
fn collect(run: &Run) -> Result<Vec<Object>, Problem> {
    let (sender, objects) = std::sync::mpsc::channel();
    run.for_each_selected(&|object| {
        let sender = sender.clone();
        let keep = Box::new(move || sender.send(object).map_or(ControlFlow::Break(()), ControlFlow::Continue));
        Results { reports: vec![keep], objects: 1, ..Results::default() }
    })?;
    Ok(objects.try_iter().collect())
}

fn named_objects(pasted: &[PastedPath]) -> BTreeSet<&PastedObject> {
    pasted.iter().filter_map(|one| one.object.as_ref()).collect()
}

fn fetch_named(run: &Run, pasted: &[PastedPath]) -> Result<Vec<Object>, Problem> {
    let named = named_objects(pasted);
    if named.is_empty() {
        return Err(Problem::new("the error names no object").hint("name it, as in `why deploy/web --error -`"));
    }

    let fetched = named.into_iter().map(|one| fetch(run, one));
    Ok(fetched.filter_map(|object| object.map_err(|problem| run.problem(problem)).ok()).collect())
}

fn fetch(run: &Run, named: &PastedObject) -> Result<Object, Problem> {
    let not_found = || Problem::new(format!("{named}, which the error names, was not found"));
    let live = run.store.live().ok_or_else(not_found)?;
    let resource = live.cluster.resolve(&named.term())?.into_iter().next().ok_or_else(not_found)?;

    let namespace = named.namespace.clone().or_else(|| live.query.namespace.clone());
    let id = Identity { api_version: resource.api_version, kind: resource.kind, namespace, name: named.name.clone() };
    run.store.get(&id).map_err(|miss| match miss {
        ReadError::Forbidden(problem) | ReadError::Failed(problem) => problem,
        ReadError::Absent | ReadError::Unavailable => not_found(),
    })
}

/// Each path is asked of the object that its error names. If none of those is here, the user means it for another.
fn asked_by_error(run: &Run, pasted: Vec<PastedPath>, objects: &[Object]) -> Vec<Asked> {
    let is_here = |named: &&PastedObject| objects.iter().any(|object| named.is(&object.id));
    let (here, elsewhere): (Vec<_>, Vec<_>) = named_objects(&pasted).into_iter().partition(is_here);

    let is_error_the_target = run.selection.targets.is_empty() && run.selection.manifests.is_empty();
    if is_error_the_target && run.selection.is_offline() {
        elsewhere.iter().for_each(|named| run.problem(Problem::new(format!("{named} is not in the input"))));
    }

    let keeps_objects = is_error_the_target || !here.is_empty();
    let ask = |one: PastedPath| Asked::new(&one.path, Entered::InError, one.object.filter(|_| keeps_objects));
    pasted.into_iter().map(ask).collect()
}

fn settle_target(question: &mut Question, objects: &mut Vec<Object>) -> Result<(), Problem> {
    let Some((words, target)) = &question.possible_target else { return Ok(()) };
    if !objects.iter().any(|object| term_matches(&target.term, &object.id)) {
        return Ok(());
    }

    question.paths.drain(..*words);
    objects.retain(|object| target.means(&object.id));
    if objects.is_empty() { Err(target.not_in_input()) } else { Ok(()) }
}

#[derive(Clone, Copy, PartialEq)]
enum Entered {
    ByHand,
    InError,
}

enum Search {
    NotBegun,
    /// Why the first object lacked it.
    Missed(Problem),
    Matched,
}

/// A path that the user asked about.
struct Asked {
    selector: Selector,
    entered: Entered,
    /// The only object that it is asked of.
    about: Option<PastedObject>,
    search: Mutex<Search>,
}

impl Asked {
    fn new(text: &str, entered: Entered, about: Option<PastedObject>) -> Self {
        Self { selector: Selector::new(text), entered, about, search: Mutex::new(Search::NotBegun) }
    }

    fn is_about(&self, tree: &Ownership) -> bool {
        self.about.as_ref().is_none_or(|named| named.is(&tree.object.id))
    }

    fn fields(&self, tree: &Ownership, others: &[&Path]) -> Vec<Path> {
        let paths = select::select(tree, &self.selector, others);
        if paths.is_empty() { select::select_by_name(tree, self.selector.text(), others) } else { paths }
    }

    fn select(&self, context: &ObjectContext, tree: &Ownership, drifted: &[&Path]) -> Vec<Path> {
        if !self.is_about(tree) {
            return Vec::new();
        }
        let paths = self.fields(tree, drifted);

        let mut search = lock(&self.search);
        if !paths.is_empty() {
            *search = Search::Matched;
        } else if matches!(*search, Search::NotBegun) {
            *search = Search::Missed(
                context.builder().no_match(self.selector.text(), &select::no_match(tree, &self.selector)),
            );
        }
        paths
    }
}

fn selected(
    context: &ObjectContext,
    asked: &[Asked],
    tree: &Ownership,
    drift: &Drift,
    removed: Vec<&Path>,
) -> Vec<Path> {
    let drifted: Vec<_> = drift.changes.iter().map(|change| change.path()).chain(removed).collect();
    let mut seen = BTreeSet::new();
    asked.iter().flat_map(|one| one.select(context, tree, &drifted)).filter(|path| seen.insert(path.clone())).collect()
}

/// `None` if the object lacks one of the fields.
fn present_paths(asked: &[Asked], tree: &Ownership) -> Option<Vec<Path>> {
    let each: Vec<_> = asked.iter().filter(|one| one.is_about(tree)).map(|one| one.fields(tree, &[])).collect();
    each.iter().all(|paths| !paths.is_empty()).then(|| each.concat())
}

/// What is asked of every object.
struct Hearing {
    asked: Vec<Asked>,
    audit: AuditIndex,
    archive: Archive,
    origins: Origins,
    has_conflict: bool,
}

impl Hearing {
    fn report(&self, context: &ObjectContext) -> Option<Report<Vec<AnswerReport>>> {
        let Self { asked, audit, archive, .. } = self;
        drift::compare(context, &DriftOptions::default(), |study| {
            let Comparison { typed: subject, tree, baseline, ref drift } = study;
            let inquiry = Inquiry {
                tree,
                baseline,
                drift,
                related_objects: context,
                autoscaler: &|| context.horizontal_autoscaler(),
            };

            let found = present_paths(asked, tree);
            Hindsight::of(context, found.as_deref(), archive, audit, |hindsight| {
                let removed = if found.is_none() { hindsight.removed_paths() } else { Vec::new() };
                let mut answers = inquiry.answers(selected(context, asked, tree, drift, removed));
                let histories: Vec<_> = answers.iter_mut().map(|answer| hindsight.revise(answer, tree)).collect();
                let answers = self.with_origins(answers, context, &study, &hindsight.webhooks());

                let mut notes = [ownership_notes::of_ownership(subject, tree), drift.notes.clone()].concat();
                notes.extend((audit.damaged_lines > 0).then_some(Note::DamagedAuditLines(audit.damaged_lines)));
                (!answers.is_empty()).then(|| {
                    let builder = context.builder_with(hindsight.states());
                    builder.why(tree, drift, &answers, &context.with_read_notes(notes)).with_histories(histories)
                })
            })
        })
    }

    fn with_origins<'t>(
        &self,
        mut answers: Vec<FieldAnswer<'t>>,
        context: &ObjectContext,
        study: &Comparison,
        webhooks: &[MutatingWebhook],
    ) -> Vec<(FieldAnswer<'t>, Origin)> {
        let paths: Vec<_> = answers.iter().map(|answer| answer.path.clone()).collect();
        let origins = self.origins.of(context, study, &paths, webhooks);

        for (answer, origin) in answers.iter_mut().zip(&origins) {
            let (owners, deployer) = (&study.tree.owners_at(&answer.path), context.deployer());
            let circumstances = Circumstances { origin, owners, deployer, has_conflict: self.has_conflict };
            answer.facts.retain(|fact| circumstances.keep(fact));
        }
        answers.into_iter().zip(origins).collect()
    }
}

/// A pasted error can be about several objects, so one of its paths missing here is no mistake.
fn report_unmatched(run: &Run, asked: &[Asked]) {
    let has_match = asked.iter().any(|one| matches!(*lock(&one.search), Search::Matched));

    for one in asked {
        let Search::Missed(problem) = &*lock(&one.search) else { continue };
        if one.entered == Entered::InError && has_match {
            run.reporter.notice(Notice::Warning(problem.message.clone()));
        } else {
            run.problem(problem.clone());
        }
    }
}
