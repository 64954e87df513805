//! Who set a field, and how to get it back.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::analysis::completeness;
use crate::analysis::drift::{Drift, DriftOptions};
use crate::analysis::note::Note;
use crate::analysis::ownership::Ownership;
use crate::analysis::selection;
use crate::analysis::why::Inquiry;
use crate::engine::audit::Trails;
use crate::engine::case::Case;
use crate::engine::memo::lock;
use crate::engine::past::{Archive, Hindsight};
use crate::engine::results::Results;
use crate::engine::study::Study;
use crate::engine::{Run, Target, Verdict};
use crate::input::pasted_error;
use crate::model::catalog::term_means;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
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
    let pasted = question.error.as_deref().map(pasted_error::paths_in_file).transpose()?.unwrap_or_default();
    let mut objects = collect(run)?;
    settle_target(&mut question, &mut objects)?;

    let typed = question.paths.iter().map(|text| Asked::new(text, Entered::ByHand));
    let asked: Vec<_> = typed.chain(pasted.iter().map(|text| Asked::new(text, Entered::InError))).collect();
    let trails = Trails::read(&question.audit_logs, &objects, run);
    let archive = Archive::default();

    for (index, object) in objects.into_iter().enumerate() {
        if run.deliver(run.attend(object, None, &|case| Ok(answer(case, &asked, &trails, &archive, index)))).is_break()
        {
            return Ok(Verdict::Fine);
        }
    }
    report_unmatched(run, &asked);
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
    search: Mutex<Search>,
}

impl Asked {
    fn new(text: &str, entered: Entered) -> Self {
        Self { selector: Selector::new(text), entered, search: Mutex::new(Search::NotBegun) }
    }

    fn select(&self, case: &Case, tree: &Ownership, drifted: &[&Path]) -> Vec<Path> {
        let paths = selection::select(tree, &self.selector, drifted);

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
    let each: Vec<_> = asked.iter().map(|one| selection::select(tree, &one.selector, &[])).collect();
    each.iter().all(|paths| !paths.is_empty()).then(|| each.concat())
}

fn answer(case: &Case, asked: &[Asked], trails: &Trails, archive: &Archive, index: usize) -> Option<Report> {
    case.study(&DriftOptions::default(), |Study { subject, tree, baseline, drift }| {
        let inquiry =
            Inquiry { tree, baseline, drift: &drift, trail: trails.of(index, tree.object), surroundings: case };
        let found = present_paths(asked, tree);
        let (answers, pasts) = Hindsight::of(case, found.as_deref(), archive, &trails.ledger, |hindsight| {
            let removed = if found.is_none() { hindsight.removed_paths() } else { Vec::new() };
            let mut answers = inquiry.answers(selected(case, asked, tree, &drift, removed));
            let pasts: Vec<_> = answers.iter_mut().map(|answer| hindsight.revise(answer)).collect();
            (answers, pasts)
        });

        let mut notes = [completeness::of_ownership(subject, tree), drift.notes.clone()].concat();
        notes.extend((trails.damaged_lines > 0).then_some(Note::DamagedAuditLines(trails.damaged_lines)));
        (!answers.is_empty())
            .then(|| case.wording().why(tree, &drift, &answers, &case.with_gaps(notes)).with_pasts(pasts))
    })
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
