//! `kubectl owners history`: what changed, when, from what, and who did it.
//!
//! For each of its `objects`, it reads the `records` of the object's past. The `sources` turn those into events, which
//! pass the `filter` and become a `report`. Unless objects were named, the reports are joined in one `timeline`.
//! `why` uses the same events, through what is exported here.

mod analysis;
mod compact;
mod configuration;
mod deletions;
mod diff;
mod event;
mod field_flag;
mod fields;
mod filter;
mod groups;
mod helm_states;
mod json_patch;
mod log_query;
mod object_history;
mod objects;
mod overview;
mod period;
mod pods;
mod records;
mod releases;
mod replay;
mod report;
mod scaling_events;
mod sources;
mod table;
mod text;
mod timeline;
mod undo;
mod workload_revisions;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;

pub use self::analysis::events;
use self::field_flag::UnmatchedFields;
pub use self::fields::{FieldAuthor, FieldHistory};
use self::filter::EventFilter;
use self::object_history::HistoryQuery;
use self::objects::ObjectList;
use self::period::{Period, TimeFlag};
pub use self::records::HistoryRecords;
pub use self::report::{AuthorReport, LastChangeReport};
use self::table::HistoryTable;
use self::timeline::{Timeline, TimelineReport};
use crate::flags::release::ReleaseFlag;
use crate::flags::targets::{STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::model::spelling::TypedWords;
use crate::output::FormatName::{Csv, Json, Markdown, Table, Wide};
use crate::output::notice::Notice;
use crate::output::report::ReleaseReport;
use crate::output::terminal;
use crate::run::releases::NamedRelease;
use crate::run::{ObjectResults, Run, Verdict};
use crate::store::cache::lock;
use crate::store::selection::Selection;

const LAST_HOUR: Duration = Duration::from_secs(3600);

/// Show what changed, when, from what, and who did it
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Table, Wide, Json, Markdown, Csv]))), after_help = "\
Examples:
  # Every kept change to a Deployment and to its configuration, and how to undo the last one
  kubectl owners history deploy/web

  # What changed in this namespace in the last hour
  kubectl owners history

  # One release, a deploy to an entry
  kubectl owners history --for helm/shop

  # What people changed anywhere in a quarter, for a spreadsheet
  kubectl owners history -A --since 2026-10-01 --until 2026-12-31 --people --audit-log audit/ -o csv

Exit codes: 0 done; 2 an error.")]
pub struct HistoryArguments {
    /// What `kubectl get` takes [default: every kind]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Only events since then: 24h, 2026-10-01 or 2026-10-01T14:30, in UTC [default: 1h for a cluster with no TARGET,
    /// --for or --until]
    #[arg(long, value_name = "WHEN", value_parser = TimeFlag::parse)]
    since: Option<TimeFlag>,
    /// Only events until then; a date includes that day
    #[arg(long, value_name = "WHEN", value_parser = TimeFlag::parse)]
    until: Option<TimeFlag>,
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
    release: ReleaseFlag,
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
        if self.is_overview() && !names_a_place && !pipes_log && terminal::has_piped_input() {
            saved.input.push(STANDARD_INPUT.into());
        }

        let (targets, scope) = (self.targets.clone(), self.scope.clone());
        let selection = TargetArguments { targets, scope, saved, ..TargetArguments::default() }.selection()?;
        self.release.add_to(Selection { all_kinds: self.targets.is_empty(), ..selection })
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        run.listings.read_on_demand();
        let filter = self.filter(run)?;
        let is_timeline = !run.selection.names_objects();
        // Only a timeline skips old records. The history of a named object says where its records begin.
        let read_since = filter.period.since.filter(|_| is_timeline);

        let selected = ObjectList::read_selected(run, read_since)?;
        let mut audit = selected.read_audit_logs(&self.audit_log, &filter, read_since);
        let objects = selected.finish(&audit);

        let unmatched = Mutex::new(UnmatchedFields::new(&filter.fields));
        let timeline = Mutex::new(Timeline::default());
        let table = (self.common.format_name() == Csv).then(|| Mutex::new(HistoryTable::default()));

        // Reports are held back until some object has a `--field`. Until then they only say that there are no events.
        let mut held = ObjectResults::default();
        for found in objects {
            held.append(run.process_object(found.object.clone(), None, &|context| {
                let query = HistoryQuery { filter: &filter, read_since, audit: &audit, unmatched: &unmatched };
                let report = query.report_on(&found, context);
                if let Some(table) = &table {
                    lock(table).add(&report);
                    return Ok(None);
                }
                Ok(if is_timeline { lock(&timeline).add(report) } else { Some(report) })
            }));
            audit.forget_parsed_bodies(&found.object.id);

            if !lock(&unmatched).are_all_unmatched() && run.print_results(std::mem::take(&mut held)).is_break() {
                return Ok(Verdict::Clean);
            }
        }

        let unmatched = lock(&unmatched);
        let problems = [held.problems, unmatched.problems()].concat();
        let has_stopped = run.print_results(ObjectResults { problems, reports: Vec::new(), ..held }).is_break();

        for (typed, meant) in filter.typed_names.misspelled() {
            run.reporter.final_notice(Notice::Misspelled { noun: "author", typed: typed.into(), meant });
        }
        log_query::warn_about_coverage(run, filter.period, &audit, table.is_some());
        if let Some(table) = table {
            run.set_summary(std::mem::take(&mut *lock(&table)));
        } else if is_timeline && !has_stopped && !unmatched.are_all_unmatched() {
            let timeline = std::mem::take(&mut *lock(&timeline));
            let heading = run.look_up_named_release()?.map(|named| match named {
                NamedRelease::Found(id) => ReleaseReport::of(&*run.release(&id)).title,
                NamedRelease::Absent(id, _) => format!("{}, uninstalled", id.title()),
            });
            let report = timeline.finish(filter.period, &audit, run.reporter.has_problems());
            run.set_summary(TimelineReport { heading, namespace: objects::namespace_scope(run), ..report });
        }
        Ok(Verdict::Clean)
    }
}

impl HistoryArguments {
    fn is_overview(&self) -> bool {
        self.targets.is_empty() && !self.release.is_given()
    }

    fn filter(&self, run: &Run) -> Result<EventFilter, Problem> {
        // A dump can be of any age, so its last hour is rarely what is meant.
        let has_default = self.is_overview() && !run.is_offline() && self.until.is_none();
        let since = self.since.or(has_default.then_some(TimeFlag::Ago(LAST_HOUR)));
        Ok(EventFilter {
            period: Period::new(since, self.until, terminal::now())?,
            fields: flags::selectors(&self.field),
            by: Globs::new(&self.by),
            typed_names: TypedWords::new(self.by.clone()),
            only_people: self.people,
        })
    }
}
