//! What changed, when, from what, and who did it.

mod subjects;

use std::path::PathBuf;
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};

use self::subjects::{HistorySubject, Presence, Selected};
use crate::analysis::history::{Annals, AskedFields, History, Sieve};
use crate::analysis::note::Note;
use crate::engine::case::Case;
use crate::engine::memo::lock;
use crate::engine::past::{Archive, Dossier, Ledger};
use crate::engine::results::Results;
use crate::engine::{Run, Verdict};
use crate::model::problem::Problem;
use crate::report::Report;
use crate::report::history::{FieldSearch, Timeline};

pub struct HistoryQuestion {
    pub sieve: Sieve,
    pub audit_logs: Vec<PathBuf>,
    /// No target was given, so the selection's workloads are joined by releases and by all that the log names.
    pub is_overview: bool,
}

pub fn run(run: &Run, question: &HistoryQuestion) -> Result<Verdict, Problem> {
    let is_timeline = !run.selection.names_objects();
    let horizon = question.sieve.since.filter(|_| is_timeline);

    let selected = Selected::read(run)?;
    let ledger = selected.read_logs(run, question, horizon);
    let archive = Archive::since(horizon);
    let timeline = is_timeline.then(|| Mutex::new(Timeline::new(question.sieve.since, ledger.span())));

    let search = Mutex::new(FieldSearch::new(&question.sieve.fields));
    let historian = Historian { sieve: &question.sieve, archive: &archive, ledger: &ledger, timeline, search };

    // Until a `--field` is found somewhere, a report would only say that it has no events.
    let mut waiting = Results::default();
    for subject in selected.into_subjects(run, question, &archive, &ledger) {
        waiting.absorb(run.attend(subject.object.clone(), None, &|case| Ok(historian.tell(case, &subject))));
        if !lock(&historian.search).has_found_nothing() && run.deliver(std::mem::take(&mut waiting)).is_break() {
            return Ok(Verdict::Fine);
        }
    }

    let search = lock(&historian.search);
    let problems = [waiting.problems, search.problems()].concat();
    if run.deliver(Results { problems, deliveries: Vec::new(), ..waiting }).is_break() || search.has_found_nothing() {
        return Ok(Verdict::Fine);
    }

    if let Some(timeline) = &historian.timeline {
        let has_failed = run.audience.has_problems();
        run.audience.conclude(std::mem::take(&mut *lock(timeline)).finish(ledger.damaged_lines, has_failed));
    }
    Ok(Verdict::Fine)
}

struct Historian<'h> {
    sieve: &'h Sieve,
    archive: &'h Archive,
    ledger: &'h Ledger,
    /// Unless objects were named, their events are told as one.
    timeline: Option<Mutex<Timeline>>,
    search: Mutex<FieldSearch<'h>>,
}

impl Historian<'_> {
    fn tell(&self, case: &Case, subject: &HistorySubject) -> Option<Report> {
        let dossier = match &subject.presence {
            Presence::Live => Dossier::of_live(case, self.archive, self.ledger).with_rollouts(self.archive),
            Presence::Logged => Dossier::of_absent(case, None, self.archive, self.ledger),
            Presence::Declared(release) | Presence::Record(release, _) => {
                Dossier::of_absent(case, Some(release), self.archive, self.ledger)
            }
        };

        let report = dossier.study(|annals| {
            let mut history = history_of(annals, &subject.presence);
            let asked = AskedFields::new(&self.sieve.fields, annals, &history);
            lock(&self.search).add(&asked, &dossier.wording());
            self.sieve.sift(&mut history, annals, &asked);

            let mut notes = subject.notes.clone();
            let damaged_lines = self.ledger.damaged_lines;
            notes.extend((damaged_lines > 0).then_some(Note::DamagedAuditLines(damaged_lines)));

            let pod = subject.pod.as_ref().map(|pod| (&pod.id, annals.standing_of(pod)));
            dossier.wording().history(annals, &history, pod, &case.with_gaps(notes))
        });

        match &self.timeline {
            Some(timeline) => lock(timeline).add(report),
            None => Some(report),
        }
    }
}

fn history_of<'a>(annals: &Annals<'a>, presence: &Presence) -> History<'a> {
    match presence {
        Presence::Record(_, number) => annals.bare_revision(*number),
        Presence::Live | Presence::Declared(_) | Presence::Logged => annals.history(),
    }
}

/// A rollout is matched to requests from before it, and a body is compared with an earlier one.
fn log_horizon(since: Timestamp) -> Option<Timestamp> {
    since.checked_sub(SignedDuration::from_hours(1)).ok()
}
