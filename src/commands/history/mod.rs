//! `kubectl owners history`.
//!
//! What changed, when, from what, and who did it.

mod analysis;
mod event;
mod fields;
mod filter;
mod json;
mod objects;
mod records;
mod report;
mod sources;
mod text;
mod undo;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;
use jiff::{SignedDuration, Timestamp};

use self::analysis::History;
pub use self::event::{Event, is_in_template};
pub use self::fields::{FieldAuthor, FieldHistory};
use self::filter::{AskedFields, FieldSearch, Sieve};
use self::objects::{HistorySubject, Presence, Selected};
pub use self::records::{Archive, Records};
pub use self::report::{AuthorReport, LastChangeReport};
use self::report::{HistoryReport, Timeline};
use crate::flags::targets::{STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::duration;
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::output::terminal;
use crate::report::note::Note;
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;
use crate::run::objects::Results;
use crate::run::{Run, Verdict};
use crate::store::cache::lock;
use crate::store::selection::Selection;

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
    common: CommonFlags,
}

impl Command for HistoryArguments {
    fn common(&self) -> &CommonFlags {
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
        execute(run, &HistoryQuestion { sieve, audit_logs: self.audit_log.clone(), is_overview })
    }
}

pub struct HistoryQuestion {
    pub sieve: Sieve,
    pub audit_logs: Vec<PathBuf>,
    /// No target was given, so the selection's workloads are joined by releases and by all that the log names.
    pub is_overview: bool,
}

fn execute(run: &Run, question: &HistoryQuestion) -> Result<Verdict, Problem> {
    let is_timeline = !run.selection.names_objects();
    let horizon = question.sieve.since.filter(|_| is_timeline);

    let selected = Selected::read(run)?;
    let audit = selected.read_logs(run, question, horizon);
    let archive = Archive::since(horizon);
    let timeline = is_timeline.then(|| Mutex::new(Timeline::new(question.sieve.since, audit.span())));

    let search = Mutex::new(FieldSearch::new(&question.sieve.fields));
    let historian = Historian { sieve: &question.sieve, archive: &archive, audit: &audit, timeline, search };

    // Until a `--field` is found somewhere, a report would only say that it has no events.
    let mut waiting = Results::default();
    for subject in selected.into_subjects(run, question, &archive, &audit) {
        waiting
            .append(run.process_object(subject.object.clone(), None, &|context| Ok(historian.tell(context, &subject))));
        if !lock(&historian.search).has_found_nothing() && run.print(std::mem::take(&mut waiting)).is_break() {
            return Ok(Verdict::Clean);
        }
    }

    let search = lock(&historian.search);
    let problems = [waiting.problems, search.problems()].concat();
    if run.print(Results { problems, reports: Vec::new(), ..waiting }).is_break() || search.has_found_nothing() {
        return Ok(Verdict::Clean);
    }

    if let Some(timeline) = &historian.timeline {
        let has_failed = run.reporter.has_problems();
        run.set_summary(std::mem::take(&mut *lock(timeline)).finish(audit.damaged_lines, has_failed));
    }
    Ok(Verdict::Clean)
}

struct Historian<'h> {
    sieve: &'h Sieve,
    archive: &'h Archive,
    audit: &'h AuditIndex,
    /// Unless objects were named, their events are told as one.
    timeline: Option<Mutex<Timeline>>,
    search: Mutex<FieldSearch<'h>>,
}

impl Historian<'_> {
    fn tell(&self, context: &ObjectContext, subject: &HistorySubject) -> Option<Report<HistoryReport>> {
        let dossier = match &subject.presence {
            Presence::Live => Records::of_live(context, self.archive, self.audit, true),
            Presence::Logged => Records::of_absent(context, None, self.archive, self.audit),
            Presence::Declared(release) | Presence::Record(release, _) => {
                Records::of_absent(context, Some(release), self.archive, self.audit)
            }
        };

        let records = &dossier;
        let report = {
            let mut history = history_of(records, &subject.presence);
            let asked = AskedFields::new(&self.sieve.fields, records, &history);
            lock(&self.search).add(&asked, &dossier.builder());
            self.sieve.sift(&mut history, records, &asked);

            let mut notes = subject.notes.clone();
            let damaged_lines = self.audit.damaged_lines;
            notes.extend((damaged_lines > 0).then_some(Note::DamagedAuditLines(damaged_lines)));

            let pod = subject.pod.as_ref().map(|pod| (&pod.id, records.standing_of(pod)));
            dossier.builder().history(records, &history, pod, &context.with_read_notes(notes))
        };

        match &self.timeline {
            Some(timeline) => lock(timeline).add(report),
            None => Some(report),
        }
    }
}

fn history_of<'a>(records: &'a Records<'a>, presence: &Presence) -> History<'a> {
    match presence {
        Presence::Record(_, number) => records.bare_revision(*number),
        Presence::Live | Presence::Declared(_) | Presence::Logged => records.history(),
    }
}

/// A rollout is matched to requests from before it, and a body is compared with an earlier one.
fn log_horizon(since: Timestamp) -> Option<Timestamp> {
    since.checked_sub(SignedDuration::from_hours(1)).ok()
}

/// An object's events, newest first.
pub fn events<'a>(records: &'a Records<'a>) -> Vec<Event<'a>> {
    records.history().events
}
