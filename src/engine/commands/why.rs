//! Who set a field, and how to get it back.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::analysis::bearing::Circumstances;
use crate::analysis::completeness;
use crate::analysis::drift::{Drift, DriftOptions};
use crate::analysis::note::Note;
use crate::analysis::origin::Origin;
use crate::analysis::ownership::Ownership;
use crate::analysis::selection;
use crate::analysis::surroundings::Surroundings;
use crate::analysis::why::{FieldAnswer, Inquiry};
use crate::engine::case::Case;
use crate::engine::memo::lock;
use crate::engine::origins::Origins;
use crate::engine::past::{Archive, Hindsight, Ledger};
use crate::engine::results::Results;
use crate::engine::study::Study;
use crate::engine::team::Coverage;
use crate::engine::{Run, Target, Verdict};
use crate::input::pasted_error;
use crate::model::audit::MutatingWebhook;
use crate::model::catalog::term_means;
use crate::model::object::{Identity, Object};
use crate::model::pasted::{PastedObject, PastedPath};
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::reading::Miss;
use crate::model::selector::Selector;
use crate::report::acceptance::Offered;
use crate::report::{Notice, Report};

pub struct Question {
    pub paths: Vec<String>,
    /// The first so many paths, read as a target. They are one if the input has its type.
    pub possible_target: Option<(usize, Target)>,
    /// A file with a conflict error, which names more paths.
    pub error: Option<PathBuf>,
    pub audit_logs: Vec<PathBuf>,
}

pub fn run(run: &Run, mut question: Question) -> Result<Verdict, Problem> {
    run.releases.keep_charts();
    let pasted = question.error.as_deref().map(pasted_error::paths_in_file).transpose()?.unwrap_or_default();
    let mut objects = if run.selection.is_empty() { fetch_named(run, &pasted)? } else { collect(run)? };
    settle_target(&mut question, &mut objects)?;

    let typed = question.paths.iter().map(|text| Asked::new(text, Entered::ByHand, None));
    let asked: Vec<_> = typed.chain(asked_by_error(run, pasted, &objects)).collect();
    let ledger = Ledger::read_for(&objects, &question.audit_logs, run);
    let hearing = Hearing {
        asked,
        ledger,
        archive: Archive::default(),
        origins: Origins::default(),
        has_conflict: question.error.is_some(),
    };

    for object in objects {
        if run.deliver(run.attend(object, None, &|case| Ok(hearing.report(case)))).is_break() {
            return Ok(Verdict::Fine);
        }
    }
    report_unmatched(run, &hearing.asked);
    run.mention_rules(Offered::Drift, Coverage::Glance);
    Ok(Verdict::Fine)
}

/// An audit log is read once for all of them, so they are all held.
fn collect(run: &Run) -> Result<Vec<Object>, Problem> {
    let (sender, objects) = std::sync::mpsc::channel();
    run.each_object(&|object| {
        let sender = sender.clone();
        let keep = Box::new(move || sender.send(object).map_or(ControlFlow::Break(()), ControlFlow::Continue));
        Results { deliveries: vec![keep], objects: 1, ..Results::default() }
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
    let live = run.source.live().ok_or_else(not_found)?;
    let resource = live.cluster.resolve(&named.term())?.into_iter().next().ok_or_else(not_found)?;

    let namespace = named.namespace.clone().or_else(|| live.query.namespace.clone());
    let id = Identity { api_version: resource.api_version, kind: resource.kind, namespace, name: named.name.clone() };
    run.source.get(&id).map_err(|miss| match miss {
        Miss::Forbidden(problem) | Miss::Failed(problem) => problem,
        Miss::Absent | Miss::OutOfReach => not_found(),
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
    if !objects.iter().any(|object| term_means(&target.term, &object.id)) {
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
        let paths = selection::select(tree, &self.selector, others);
        if paths.is_empty() { selection::select_by_name(tree, self.selector.text(), others) } else { paths }
    }

    fn select(&self, case: &Case, tree: &Ownership, drifted: &[&Path]) -> Vec<Path> {
        if !self.is_about(tree) {
            return Vec::new();
        }
        let paths = self.fields(tree, drifted);

        let mut search = lock(&self.search);
        if !paths.is_empty() {
            *search = Search::Matched;
        } else if matches!(*search, Search::NotBegun) {
            *search = Search::Missed(
                case.wording().no_match(self.selector.text(), &selection::no_match(tree, &self.selector)),
            );
        }
        paths
    }
}

fn selected(case: &Case, asked: &[Asked], tree: &Ownership, drift: &Drift, removed: Vec<&Path>) -> Vec<Path> {
    let drifted: Vec<_> = drift.changes.iter().map(|change| &change.path).chain(removed).collect();
    let mut seen = BTreeSet::new();
    asked.iter().flat_map(|one| one.select(case, tree, &drifted)).filter(|path| seen.insert(path.clone())).collect()
}

/// `None` if the object lacks one of the fields.
fn present_paths(asked: &[Asked], tree: &Ownership) -> Option<Vec<Path>> {
    let each: Vec<_> = asked.iter().filter(|one| one.is_about(tree)).map(|one| one.fields(tree, &[])).collect();
    each.iter().all(|paths| !paths.is_empty()).then(|| each.concat())
}

/// What is asked of every object.
struct Hearing {
    asked: Vec<Asked>,
    ledger: Ledger,
    archive: Archive,
    origins: Origins,
    has_conflict: bool,
}

impl Hearing {
    fn report(&self, case: &Case) -> Option<Report> {
        let Self { asked, ledger, archive, .. } = self;
        case.study(&DriftOptions::default(), |study| {
            let Study { subject, tree, baseline, ref drift } = study;
            let inquiry =
                Inquiry { tree, baseline, drift, surroundings: case, autoscaler: &|| case.horizontal_autoscaler() };

            let found = present_paths(asked, tree);
            Hindsight::of(case, found.as_deref(), archive, ledger, |hindsight| {
                let removed = if found.is_none() { hindsight.removed_paths() } else { Vec::new() };
                let mut answers = inquiry.answers(selected(case, asked, tree, drift, removed));
                let histories: Vec<_> = answers.iter_mut().map(|answer| hindsight.revise(answer, tree)).collect();
                let answers = self.with_origins(answers, case, &study, &hindsight.webhooks());

                let mut notes = [completeness::of_ownership(subject, tree), drift.notes.clone()].concat();
                notes.extend((ledger.damaged_lines > 0).then_some(Note::DamagedAuditLines(ledger.damaged_lines)));
                (!answers.is_empty()).then(|| {
                    let wording = case.wording_with(hindsight.states());
                    wording.why(tree, drift, &answers, &case.with_gaps(notes)).with_histories(histories)
                })
            })
        })
    }

    fn with_origins<'t>(
        &self,
        mut answers: Vec<FieldAnswer<'t>>,
        case: &Case,
        study: &Study,
        webhooks: &[MutatingWebhook],
    ) -> Vec<(FieldAnswer<'t>, Origin)> {
        let paths: Vec<_> = answers.iter().map(|answer| answer.path.clone()).collect();
        let origins = self.origins.of(case, study, &paths, webhooks);

        for (answer, origin) in answers.iter_mut().zip(&origins) {
            let (owners, deployer) = (&study.tree.owners_at(&answer.path), case.deployer());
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
            run.audience.notice(Notice::Warning(problem.message.clone()));
        } else {
            run.problem(problem.clone());
        }
    }
}
