//! `kubectl owners watch`.
//!
//! Who is changing fields now, and who is fighting.
//!
//! Turns a watch's events into changes.

pub mod analysis;
mod json;
mod report;
mod streams;
mod text;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use clap::Args;
use jiff::Timestamp;

use self::analysis::{Fights, WatchedChange};
use self::report::{Setting, WatchSummary, WatchTotals};
use self::streams::{Message, Stream};
use crate::flags::targets::{ManifestFiles, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, FilterArguments, usage};
use crate::model::change::ChangeKind;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::redundant_item_paths;
use crate::model::problem::Problem;
use crate::model::schema::{InferredSchema, Type};
use crate::model::selector::Candidate;
use crate::output::FormatName::{JsonLines, Table, Wide};
use crate::output::notice::Notice;
use crate::output::report::DeployerReport;
use crate::output::terminal;
use crate::run::context::ObjectContext;
use crate::run::filter::Filter;
use crate::run::{Run, Verdict};
use crate::store::ReadError;
use crate::store::cluster::WatchEvent;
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
    manifests: ManifestFiles,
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

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        let filter = self.filter.filter();
        let shows_status = self.status || filter.names_status();
        execute(run, WatchOptions { filter, shows_status, clock: terminal::now })
    }
}

pub struct WatchOptions {
    pub filter: Filter,
    pub shows_status: bool,
    pub clock: fn() -> Timestamp,
}

/// Goes on until Ctrl-C, until nobody is reading, or until every stream has failed for good.
fn execute(run: &Arc<Run>, options: WatchOptions) -> Result<Verdict, Problem> {
    let live = run.store.live().ok_or_else(|| Problem::new("saved objects cannot be watched"))?;
    let streams = streams::select(run, live)?;

    let (sender, messages) = sync_channel(64);
    let interrupt = sender.clone();
    live.cluster.on_interrupt(move || _ = interrupt.send(Message::Interrupt));
    for (index, stream) in streams.iter().enumerate() {
        streams::follow(run.clone(), index, stream.clone(), sender.clone())?;
    }

    let mut watcher = Watcher::new(run, options, &streams);
    let mut running = streams.len();
    while running > 0 {
        match messages.recv() {
            Ok(Message::Event(index, event)) => {
                if watcher.event(index, event).is_break() {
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

/// One stream's objects, as last seen.
type LastSeen = BTreeMap<Identity, Object>;

pub struct Watcher<'r> {
    run: &'r Run,
    options: WatchOptions,
    streams: &'r [Stream],
    /// By stream, once it has been listed.
    seen: BTreeMap<usize, LastSeen>,
    fights: Fights,
    totals: WatchTotals,
    lacks_schemas: bool,
}

impl<'r> Watcher<'r> {
    pub fn new(run: &'r Run, options: WatchOptions, streams: &'r [Stream]) -> Self {
        let (fights, totals) = (Fights::default(), WatchTotals::default());
        Self { run, options, streams, seen: BTreeMap::new(), fights, totals, lacks_schemas: false }
    }

    pub fn summary(&self) -> WatchSummary {
        self.totals.summary(&self.fights)
    }

    pub fn event(&mut self, stream: usize, event: WatchEvent) -> ControlFlow<()> {
        let resource = self.streams[stream].resource.name();
        match event {
            WatchEvent::Listed(objects) if !self.seen.contains_key(&stream) => {
                self.check_namespace(stream, objects.len())?;
                self.run.reporter.notice(Notice::Watching { resource, objects: objects.len() });
                self.introduce(&objects);
                let objects = objects.into_iter().map(|object| (object.id.clone(), self.run.classified(object)));
                self.seen.insert(stream, objects.collect());
            }
            WatchEvent::Listed(objects) => {
                self.note_gap(Notice::WatchExpired { resource });
                self.catch_up(stream, objects)?;
            }
            WatchEvent::Changed(object) => {
                let old = self.seen.entry(stream).or_default().remove(&object.id);
                self.changed(stream, old, object)?;
            }
            WatchEvent::Deleted(object) => {
                let old = self.seen.entry(stream).or_default().remove(&object.id);
                self.report(&old.unwrap_or(object), None, vec![WatchedChange::deleted()])?;
            }
            WatchEvent::Interrupted(cause) => self.note_gap(Notice::WatchInterrupted { resource, cause }),
            WatchEvent::Resumed => self.run.reporter.notice(Notice::WatchResumed { resource }),
        }
        ControlFlow::Continue(())
    }

    /// Nothing would ever come of a watch in a namespace that does not exist. Named objects were checked before.
    fn check_namespace(&self, stream: usize, objects: usize) -> ControlFlow<()> {
        let is_of_type = !self.run.selection.names_objects() && self.run.selection.manifests.is_empty();
        let Some(live) = self.run.store.live().filter(|_| is_of_type && self.streams[stream].resource.namespaced)
        else {
            return ControlFlow::Continue(());
        };

        live.namespaces.note_list(&live.query, objects);
        let Some(problem) = live.missing_namespaces().pop() else { return ControlFlow::Continue(()) };
        if live.query.namespace.as_ref().is_some_and(|name| live.namespaces.is_missing(name)) {
            self.run.problem(problem);
            return ControlFlow::Break(());
        }

        // A watch outlasts a request that fails.
        self.run.reporter.notice(Notice::Warning(problem.message));
        ControlFlow::Continue(())
    }

    /// A watch of one object says who deploys it.
    fn introduce(&self, objects: &[Object]) {
        let ([object], true) = (objects, self.run.selection.names_objects()) else { return };
        let context = ObjectContext::new(self.run, object.clone(), None);
        if let Some(deployer) = context.initial_detection().deployer.as_deref() {
            self.run.reporter.notice(Notice::Deployed(DeployerReport::of(deployer).line));
        }
    }

    fn note_gap(&mut self, notice: Notice) {
        self.totals.gaps += 1;
        self.run.reporter.notice(notice);
    }

    /// Reports the net effect of the events that were missed.
    fn catch_up(&mut self, stream: usize, objects: Vec<Object>) -> ControlFlow<()> {
        let mut earlier = self.seen.insert(stream, LastSeen::new()).unwrap_or_default();
        for object in objects {
            self.changed(stream, earlier.remove(&object.id), object)?;
        }
        earlier.values().try_for_each(|gone| self.report(gone, None, vec![WatchedChange::deleted()]))
    }

    fn changed(&mut self, stream: usize, old: Option<Object>, new: Object) -> ControlFlow<()> {
        let new = self.run.classified(new);
        let changes = match &old {
            Some(old) if old.metadata("uid") == new.metadata("uid") => self.compare(old, &new),
            Some(_) => vec![WatchedChange::deleted(), WatchedChange::created(&new)],
            None => vec![WatchedChange::created(&new)],
        };

        let flow = self.report(&new, old.as_ref(), changes);
        self.seen.entry(stream).or_default().insert(new.id.clone(), new);
        flow
    }

    fn compare(&mut self, old: &Object, new: &Object) -> Vec<WatchedChange> {
        let inferred = InferredSchema::from(old.entries.iter().chain(&new.entries));
        analysis::between(old, new, inferred.as_fallback_for(self.type_of(new)))
    }

    fn type_of(&mut self, object: &Object) -> Type<'static> {
        let Identity { api_version, kind, .. } = &object.id;
        let built_in = Type::built_in(api_version, kind);
        if built_in.covers(&object.body) {
            return built_in;
        }

        self.run.store.schema(api_version, kind).unwrap_or_else(|miss| {
            if let ReadError::Forbidden(cause) | ReadError::Failed(cause) = miss
                && !std::mem::replace(&mut self.lacks_schemas, true)
            {
                self.run.reporter.notice(Notice::WatchLacksSchema { cause });
            }
            built_in
        })
    }

    fn report(
        &mut self,
        object: &Object,
        earlier: Option<&Object>,
        mut changes: Vec<WatchedChange>,
    ) -> ControlFlow<()> {
        changes.retain(|change| {
            !change.path.is(&LAST_APPLIED_PATH) && (self.options.shows_status || !change.path.is_status())
        });
        let (run, now) = (self.run, (self.options.clock)());
        let builder = run.builder(object, earlier.iter().map(|old| &old.body).collect());
        let repeats = redundant_item_paths(&changes.iter().map(|change| &change.path).collect::<Vec<_>>());

        for (change, repeats_item) in changes.iter().zip(repeats) {
            // Fights are counted before filtering, so that --manager still shows whom that manager fights.
            let fight = self.fights.record(&object.id, change, now);
            if fight.is_some() {
                self.totals.note_fight(&builder, &change.path, &self.fights);
            }
            if is_selected(change, object, &self.options.filter) {
                let setting = Setting { needs_name: !run.selection.is_one_object(), repeats_item };
                if !repeats_item {
                    self.totals.count(change);
                }
                run.reporter.prepare(&builder.seen_change(now, change, fight.as_ref(), setting))()?;
            }
        }
        ControlFlow::Continue(())
    }
}

/// Whether `--manager` and `--field` select a change. A field that only changed hands also concerns its old and new owners.
fn is_selected(change: &analysis::WatchedChange, object: &Object, filter: &Filter) -> bool {
    let atomic = change.after.as_ref().or(change.before.as_ref());
    let candidate = Candidate { path: &change.path, atomic, root: &object.body };

    let owners = change.owners_before.iter().chain(&change.owners_after);
    let parties = owners.filter(|_| change.verb == ChangeKind::Ownership);
    filter.matches(candidate, change.by.iter().chain(parties).map(|owner| &**owner))
}
