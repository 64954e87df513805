//! Turns a watch's events into changes.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::WatchOptions;
use super::streams::Stream;
use crate::analysis::change::{self, Change};
use crate::analysis::fights::Fights;
use crate::cluster::WatchEvent;
use crate::engine::Run;
use crate::engine::case::Case;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::repeat_an_item;
use crate::model::reading::Miss;
use crate::model::schema::{Inferred, Type};
use crate::report::watch::{Setting, WatchTotals};
use crate::report::{DeployerReport, Notice, Summary};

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

    pub fn summary(&self) -> Summary {
        self.totals.summary(&self.fights)
    }

    pub fn event(&mut self, stream: usize, event: WatchEvent) -> ControlFlow<()> {
        let resource = self.streams[stream].resource.name();
        match event {
            WatchEvent::Listed(objects) if !self.seen.contains_key(&stream) => {
                self.check_namespace(stream, objects.len())?;
                self.run.audience.notice(Notice::Watching { resource, objects: objects.len() });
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
                self.report(&old.unwrap_or(object), None, vec![Change::deleted()])?;
            }
            WatchEvent::Interrupted(cause) => self.note_gap(Notice::WatchInterrupted { resource, cause }),
            WatchEvent::Resumed => self.run.audience.notice(Notice::WatchResumed { resource }),
        }
        ControlFlow::Continue(())
    }

    /// Nothing would ever come of a watch in a namespace that does not exist. Named objects were checked before.
    fn check_namespace(&self, stream: usize, objects: usize) -> ControlFlow<()> {
        let is_of_type = !self.run.selection.names_objects() && self.run.selection.manifests.is_empty();
        let Some(live) = self.run.source.live().filter(|_| is_of_type && self.streams[stream].resource.namespaced)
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
        self.run.audience.notice(Notice::Warning(problem.message));
        ControlFlow::Continue(())
    }

    /// A watch of one object says who deploys it.
    fn introduce(&self, objects: &[Object]) {
        let ([object], true) = (objects, self.run.selection.names_objects()) else { return };
        let case = Case::new(self.run, object.clone(), None);
        if let Some(deployer) = case.first_look().deployer.as_deref() {
            self.run.audience.notice(Notice::Deployed(DeployerReport::of(deployer).line));
        }
    }

    fn note_gap(&mut self, notice: Notice) {
        self.totals.gaps += 1;
        self.run.audience.notice(notice);
    }

    /// Reports the net effect of the events that were missed.
    fn catch_up(&mut self, stream: usize, objects: Vec<Object>) -> ControlFlow<()> {
        let mut earlier = self.seen.insert(stream, LastSeen::new()).unwrap_or_default();
        for object in objects {
            self.changed(stream, earlier.remove(&object.id), object)?;
        }
        earlier.values().try_for_each(|gone| self.report(gone, None, vec![Change::deleted()]))
    }

    fn changed(&mut self, stream: usize, old: Option<Object>, new: Object) -> ControlFlow<()> {
        let new = self.run.classified(new);
        let changes = match &old {
            Some(old) if old.metadata("uid") == new.metadata("uid") => self.compare(old, &new),
            Some(_) => vec![Change::deleted(), Change::created(&new)],
            None => vec![Change::created(&new)],
        };

        let flow = self.report(&new, old.as_ref(), changes);
        self.seen.entry(stream).or_default().insert(new.id.clone(), new);
        flow
    }

    fn compare(&mut self, old: &Object, new: &Object) -> Vec<Change> {
        let inferred = Inferred::from(old.entries.iter().chain(&new.entries));
        change::between(old, new, inferred.unless(self.type_of(new)))
    }

    fn type_of(&mut self, object: &Object) -> Type<'static> {
        let Identity { api_version, kind, .. } = &object.id;
        let built_in = Type::built_in(api_version, kind);
        if built_in.covers(&object.body) {
            return built_in;
        }

        self.run.source.schema(api_version, kind).unwrap_or_else(|miss| {
            if let Miss::Forbidden(cause) | Miss::Failed(cause) = miss
                && !std::mem::replace(&mut self.lacks_schemas, true)
            {
                self.run.audience.notice(Notice::WatchLacksSchema { cause });
            }
            built_in
        })
    }

    fn report(&mut self, object: &Object, earlier: Option<&Object>, mut changes: Vec<Change>) -> ControlFlow<()> {
        changes.retain(|change| {
            !change.path.is(&LAST_APPLIED_PATH) && (self.options.shows_status || !change.path.is_status())
        });
        let (run, now) = (self.run, (self.options.clock)());
        let wording = run.wording(object, earlier.iter().map(|old| &old.body).collect());
        let repeats = repeat_an_item(&changes.iter().map(|change| &change.path).collect::<Vec<_>>());

        for (change, repeats_item) in changes.iter().zip(repeats) {
            // Fights are counted before filtering, so that --manager still shows whom that manager fights.
            let fight = self.fights.record(&object.id, change, now);
            if fight.is_some() {
                self.totals.note_fight(&wording, &change.path, &self.fights);
            }
            if self.options.filter.admits_change(change, object) {
                let setting = Setting { needs_name: !run.selection.is_one_object(), repeats_item };
                if !repeats_item {
                    self.totals.count(change);
                }
                run.audience.prepare(&wording.seen_change(now, change, fight.as_ref(), setting))()?;
            }
        }
        ControlFlow::Continue(())
    }
}
