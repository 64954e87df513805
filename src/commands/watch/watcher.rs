//! Turns the events of a watch into printed changes.
//!
//! An event carries only the new object, so the last version of every watched object is kept to compare it with.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::analysis::{WatchedChange, changes_between};
use super::credentials::ReleaseCredentials;
use super::fights::FightTracker;
use super::report::ChangeReport;
use super::streams::Stream;
use super::totals::{WatchSummary, WatchTotals};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::redundant_item_paths;
use crate::model::schema::{InferredSchema, Type};
use crate::model::selector::Candidate;
use crate::output::notice::Notice;
use crate::output::report::DeployerReport;
use crate::output::terminal;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::filter::Filter;
use crate::store::ReadError;
use crate::store::cluster::WatchEvent;

/// The state of a watch. Its methods return `Break` when the watch should end.
pub(super) struct Watcher<'r> {
    run: &'r Run,
    streams: &'r [Stream],
    filter: Filter,
    shows_status: bool,
    /// The last version of each object, by the index of its stream. A stream is absent until its first list.
    last_seen: BTreeMap<usize, BTreeMap<Identity, Object>>,
    credentials: ReleaseCredentials,
    fights: FightTracker,
    totals: WatchTotals,
    has_warned_about_schema: bool,
}

impl<'r> Watcher<'r> {
    pub fn new(run: &'r Run, streams: &'r [Stream], filter: Filter, shows_status: bool) -> Self {
        Self {
            run,
            streams,
            filter,
            shows_status,
            last_seen: BTreeMap::new(),
            credentials: ReleaseCredentials::default(),
            fights: FightTracker::default(),
            totals: WatchTotals::default(),
            has_warned_about_schema: false,
        }
    }

    /// Handles one event from the stream with this index.
    pub fn handle(&mut self, stream: usize, event: WatchEvent) -> ControlFlow<()> {
        let resource = self.streams[stream].resource.name();
        match event {
            WatchEvent::Listed(objects) if !self.last_seen.contains_key(&stream) => {
                self.check_namespace(stream, objects.len())?;
                self.run.reporter.notice(Notice::Watching { resource, objects: objects.len() });
                self.announce_deployer(&objects);
                let objects = objects.into_iter().map(|object| (object.id.clone(), self.run.classified(object)));
                self.last_seen.insert(stream, objects.collect());
            }
            WatchEvent::Listed(objects) => {
                self.announce_gap(Notice::WatchExpired { resource });
                self.catch_up(stream, objects)?;
            }
            WatchEvent::Changed(object) => {
                let old = self.last_seen.entry(stream).or_default().remove(&object.id);
                self.update(stream, old, object)?;
            }
            WatchEvent::Deleted(object) => {
                let old = self.last_seen.entry(stream).or_default().remove(&object.id);
                self.report_changes(&old.unwrap_or(object), None, vec![WatchedChange::deleted()])?;
            }
            WatchEvent::Interrupted(cause) => self.announce_gap(Notice::WatchInterrupted { resource, cause }),
            WatchEvent::Resumed => self.run.reporter.notice(Notice::WatchResumed { resource }),
        }
        ControlFlow::Continue(())
    }

    pub fn summary(&self) -> WatchSummary {
        self.totals.summary(&self.fights)
    }

    /// Ends a watch of a type in a namespace that does not exist. Named objects and manifests were checked before.
    fn check_namespace(&self, stream: usize, objects: usize) -> ControlFlow<()> {
        let selection = &self.run.selection;
        let watches_types = !selection.names_objects() && selection.manifests.is_empty();
        let needs_check = watches_types && self.streams[stream].resource.namespaced;
        let Some(live) = self.run.store.live().filter(|_| needs_check) else { return ControlFlow::Continue(()) };

        live.namespaces.note_list(&live.query, objects);
        let Some(problem) = live.missing_namespaces().pop() else { return ControlFlow::Continue(()) };
        if live.query.namespace.as_ref().is_some_and(|name| live.namespaces.is_missing(name)) {
            self.run.problem(problem);
            return ControlFlow::Break(());
        }

        // The check itself failed, which is no reason to stop watching.
        self.run.reporter.notice(Notice::Warning(problem.message));
        ControlFlow::Continue(())
    }

    /// A watch of one named object says who deploys it.
    fn announce_deployer(&self, objects: &[Object]) {
        if let [object] = objects
            && self.run.selection.names_objects()
        {
            let context = ObjectContext::new(self.run, object.clone(), None);
            if let Some(deployer) = context.initial_detection().deployer.as_deref() {
                self.run.reporter.notice(Notice::Deployed(DeployerReport::of(deployer).line));
            }
        }
    }

    fn announce_gap(&mut self, notice: Notice) {
        self.totals.gaps += 1;
        self.run.reporter.notice(notice);
    }

    /// Prints the net effect of the events that were missed, from a new list of the stream's objects.
    fn catch_up(&mut self, stream: usize, objects: Vec<Object>) -> ControlFlow<()> {
        let mut earlier = self.last_seen.insert(stream, BTreeMap::new()).unwrap_or_default();
        for object in objects {
            self.update(stream, earlier.remove(&object.id), object)?;
        }
        earlier.values().try_for_each(|gone| self.report_changes(gone, None, vec![WatchedChange::deleted()]))
    }

    /// Prints what changed from `old` to `new`, and keeps `new`.
    fn update(&mut self, stream: usize, old: Option<Object>, new: Object) -> ControlFlow<()> {
        let new = self.run.classified(new);
        let changes = match &old {
            Some(old) if old.metadata("uid") == new.metadata("uid") => {
                let inferred = InferredSchema::from(old.entries.iter().chain(&new.entries));
                changes_between(old, &new, inferred.as_fallback_for(self.schema_of(&new)))
            }
            Some(_) => vec![WatchedChange::deleted(), WatchedChange::created(&new)],
            None => vec![WatchedChange::created(&new)],
        };

        let flow = self.report_changes(&new, old.as_ref(), changes);
        self.last_seen.entry(stream).or_default().insert(new.id.clone(), new);
        flow
    }

    /// The server is asked only if the built-in schema lacks a field of the object.
    fn schema_of(&mut self, object: &Object) -> Type<'static> {
        let Identity { api_version, kind, .. } = &object.id;
        let built_in = Type::built_in(api_version, kind);
        if built_in.covers(&object.body) {
            return built_in;
        }

        match self.run.store.schema(api_version, kind) {
            Ok(schema) => schema,
            Err(ReadError::Forbidden(cause) | ReadError::Failed(cause)) if !self.has_warned_about_schema => {
                self.has_warned_about_schema = true;
                self.run.reporter.notice(Notice::WatchLacksSchema { cause });
                built_in
            }
            Err(_) => built_in,
        }
    }

    /// Counts the changes to `object`, and prints those that the flags select.
    fn report_changes(
        &mut self,
        object: &Object,
        old: Option<&Object>,
        mut changes: Vec<WatchedChange>,
    ) -> ControlFlow<()> {
        changes.retain(|watched| {
            let path = &watched.change.path;
            !path.is(&LAST_APPLIED_PATH) && (self.shows_status || !path.is_status())
        });
        let (run, now) = (self.run, terminal::now());
        let shared = self.credentials.of(run, object, &changes);
        let builder = run.builder(object, old.iter().map(|old| &old.body).collect()).with_shared(shared);
        let redundant = redundant_item_paths(&changes.iter().map(|watched| &watched.change.path).collect::<Vec<_>>());

        for (watched, is_redundant) in changes.iter().zip(redundant) {
            // Fights are counted before filtering, so that --manager still shows whom that manager fights.
            let fight = self.fights.record(&object.id, watched, now);
            if fight.is_some() {
                self.totals.keep_redacted_path(&builder, &watched.change.path, &self.fights);
            }
            if !is_selected(watched, object, &self.filter) {
                continue;
            }

            if !is_redundant {
                self.totals.count(watched);
            }
            let mut report = ChangeReport::new(&builder, now, watched, fight.as_ref());
            report.shows_object_name = !run.selection.is_one_object();
            report.is_redundant = is_redundant;
            run.reporter.prepare(&builder.report(&[], report))()?;
        }
        ControlFlow::Continue(())
    }
}

/// Whether `--manager` and `--field` select a change. A change of ownership also concerns the old and new owners.
fn is_selected(watched: &WatchedChange, object: &Object, filter: &Filter) -> bool {
    let Change { path, kind, before, after } = &watched.change;
    let candidate = Candidate { path, atomic: after.as_ref().or(before.as_ref()), root: &object.body };

    let owners = watched.owners_before.iter().chain(&watched.owners_after).filter(|_| *kind == ChangeKind::Ownership);
    filter.matches(candidate, watched.author.iter().chain(owners).map(|owner| &**owner))
}
