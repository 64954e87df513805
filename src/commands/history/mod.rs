//! `kubectl owners history`: what changed, when, from what, and who did it.
//!
//! For each of its `objects`, it reads the `records` of the object's past. The `sources` turn those into events, which
//! pass the `filter` and become a `report`. Unless objects were named, the reports are joined in one `timeline`.
//! `why` uses the same events, through what is exported here.

mod analysis;
mod diff;
mod event;
mod field_flag;
mod fields;
mod filter;
mod objects;
mod records;
mod replay;
mod report;
mod sources;
mod text;
mod timeline;
mod undo;
mod workload_revisions;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;

pub use self::analysis::events;
pub use self::diff::is_in_template;
use self::field_flag::{SelectedFields, UnmatchedFields};
pub use self::fields::{FieldAuthor, FieldHistory};
use self::filter::EventFilter;
use self::objects::{FoundIn, HistoryObject, ObjectList};
pub use self::records::HistoryRecords;
use self::report::HistoryReport;
pub use self::report::{AuthorReport, LastChangeReport};
use self::timeline::Timeline;
use crate::flags::targets::{STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::duration;
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::output::terminal;
use crate::report::note::Note;
use crate::run::audit_logs::AuditIndex;
use crate::run::{ObjectResults, Run, Verdict};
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
        let filter = self.filter(run);
        let is_timeline = !run.selection.names_objects();
        // Only a timeline skips old records. The history of a named object says where its records begin.
        let read_since = filter.since.filter(|_| is_timeline);

        let selected = ObjectList::read_selected(run, self.is_overview())?;
        let audit = selected.read_audit_logs(&self.audit_log, read_since);
        let objects = selected.finish(read_since, &audit);

        let unmatched = Mutex::new(UnmatchedFields::new(&filter.fields));
        let timeline = Mutex::new(Timeline::default());

        // Reports are held back until some object has a `--field`. Until then they only say that there are no events.
        let mut held = ObjectResults::default();
        for found in objects {
            held.append(run.process_object(found.object.clone(), None, &|context| {
                let records = found.read_records(context, read_since, &audit);
                let report = report_on(&found, &records, &filter, &unmatched, &audit);
                Ok(if is_timeline { lock(&timeline).add(report) } else { Some(report) })
            }));

            if !lock(&unmatched).are_all_unmatched() && run.print_results(std::mem::take(&mut held)).is_break() {
                return Ok(Verdict::Clean);
            }
        }

        let unmatched = lock(&unmatched);
        let problems = [held.problems, unmatched.problems()].concat();
        let has_stopped = run.print_results(ObjectResults { problems, reports: Vec::new(), ..held }).is_break();

        if is_timeline && !has_stopped && !unmatched.are_all_unmatched() {
            let timeline = std::mem::take(&mut *lock(&timeline));
            run.set_summary(timeline.finish(filter.since, &audit, run.reporter.has_problems()));
        }
        Ok(Verdict::Clean)
    }
}

impl HistoryArguments {
    fn is_overview(&self) -> bool {
        self.targets.is_empty()
    }

    fn filter(&self, run: &Run) -> EventFilter {
        // A dump can be of any age, so its last hour is rarely what is meant.
        let default_period = (self.is_overview() && !run.is_offline()).then_some(LAST_HOUR);
        EventFilter {
            since: self.since.or(default_period).and_then(|period| terminal::now().checked_sub(period).ok()),
            fields: flags::selectors(&self.field),
            by: Globs::new(&self.by),
            only_people: self.people,
        }
    }
}

fn report_on(
    found: &HistoryObject,
    records: &HistoryRecords,
    filter: &EventFilter,
    unmatched: &Mutex<UnmatchedFields>,
    audit: &AuditIndex,
) -> Report<HistoryReport> {
    let events = match found.source {
        FoundIn::EmptyRevision(_, number) => analysis::events_of_empty_revision(records, number),
        FoundIn::Store | FoundIn::Release(_) | FoundIn::AuditLog => analysis::events(records),
    };
    let builder = records.builder();

    let fields = SelectedFields::new(&filter.fields, records, &events);
    lock(unmatched).add_object(&fields, &builder);
    let selected = filter.select(&events, records, &fields);

    let mut history = HistoryReport::new(&selected, records, found.pod.as_ref(), &builder);
    // The record of an empty revision stands only for that revision, and has no past of its own.
    if matches!(found.source, FoundIn::EmptyRevision(..)) {
        history.limits.clear();
    }

    let mut notes = found.notes.clone();
    notes.extend((audit.damaged_lines > 0).then_some(Note::DamagedAuditLines(audit.damaged_lines)));
    let mut report = builder.report(&records.context.with_read_notes(notes), history);
    if let Some(pod) = &found.pod {
        report.id = pod.id.clone();
    }
    report
}
