//! `kubectl owners watch`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use clap::Args;

use super::flags::{Common, Format, Manifests, Narrowing, Saved, Scope};
use super::manifests::{Declared, Pair};
use super::output::{Exit, Output, complain};
use super::session::Session;
use super::source::{Source, not_fetched};
use super::usage;
use crate::analysis::change::{self, Change};
use crate::analysis::fights::Fights;
use crate::analysis::show::Filter;
use crate::cluster::{Cluster, Query, Resource, WatchEvent};
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::problem::{Problem, counted};
use crate::model::schema::{Inferred, Type};
use crate::model::selector::Candidate;
use crate::model::value::STACK_BYTES;
use crate::render::text::{self, Look, Page};
use crate::render::{Privacy, json};

/// Names come from outside, so the summary counts only this many apart.
const MOST_WRITERS: usize = 100;

/// Show who is changing fields now, and who is fighting
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Follow a Deployment until Ctrl-C, which prints a summary
  kubectl owners watch deploy/web

  # Who keeps changing replicas, anywhere, as JSON lines
  kubectl owners watch deploy -A --field .spec.replicas -o json")]
pub struct Arguments {
    /// What `kubectl get` takes: TYPE [NAME...], TYPE/NAME... or TYPE,TYPE
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    manifests: Manifests,
    /// Also read the subfolders of folders
    #[arg(short = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    narrowing: Narrowing,
    /// Also show changes to status
    #[arg(long, alias = "all")]
    status: bool,
    #[command(flatten)]
    pub common: Common,
}

enum Message {
    /// From the stream with this index.
    WatchEvent(usize, WatchEvent),
    Failed(Problem),
    Interrupt,
}

/// One list being followed, and its objects as last seen.
struct Stream {
    resource: Resource,
    query: Query,
    objects: Option<BTreeMap<Identity, Object>>,
}

fn streams(source: &Source, session: &Session, cluster: &Cluster, output: &mut Output) -> Result<Vec<Stream>, Problem> {
    let all = |resource, query| Stream { resource, query, objects: None };
    let one = |resource, id: &Identity| {
        all(resource, Query { namespace: id.namespace.clone(), ..Query::default() }.named(&id.name))
    };
    let (mut streams, query) = (Vec::new(), source.query(cluster));
    if !source.manifests.is_empty() {
        let stream = |pair: Pair| Ok(pair.resource.map(|resource| one(resource, &pair.manifest.id)));
        Declared::read(source, session, output)?.each(output, stream, |_, stream| {
            streams.extend(stream);
            ControlFlow::Continue(())
        })?;
    }
    for target in &source.targets {
        for resource in cluster.fresh_catalog()?.resolve(&target.term)? {
            match target.name.as_ref().map(|name| cluster.get(&resource, query.namespace.as_deref(), name)) {
                None => streams.push(all(resource, query.clone())),
                Some(Ok(object)) => streams.push(one(resource, &object.id)),
                Some(Err(failure)) => output.problem(not_fetched(failure, &resource, query.namespace.as_deref())),
            }
        }
    }
    Ok(streams)
}

/// The thread is never joined: it waits on the network until the process ends.
fn follow(session: &Arc<Session>, index: usize, stream: &Stream, sender: &SyncSender<Message>) -> Result<(), Problem> {
    let (session, resource, query, sender) =
        (session.clone(), stream.resource.clone(), stream.query.clone(), sender.clone());
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let classified = |event| match event {
            WatchEvent::Listed(objects) => {
                WatchEvent::Listed(objects.into_iter().map(|o| session.classified(o)).collect())
            }
            WatchEvent::Changed(object) => WatchEvent::Changed(session.classified(object)),
            other => other,
        };
        let mut emit = |event| {
            sender
                .send(Message::WatchEvent(index, classified(event)))
                .map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        if let Some(Err(failure)) = session.cluster.as_ref().map(|cluster| cluster.follow(&resource, &query, &mut emit))
        {
            _ = sender.send(Message::Failed(failure.into()));
        }
    });
    thread.map(drop).map_err(|error| Problem::new(format!("cannot start a thread: {error}")))
}

struct Watcher<'a> {
    cluster: &'a Cluster,
    output: &'a mut Output,
    filter: Filter,
    shows_status: bool,
    names_objects: bool,
    fights: Fights,
    writers: BTreeMap<Option<String>, usize>,
    gaps: usize,
}

impl Watcher<'_> {
    fn event(&mut self, stream: &mut Stream, event: WatchEvent) -> ControlFlow<()> {
        let name = stream.resource.name();
        let is_first = stream.objects.is_none();
        let known = stream.objects.get_or_insert_default();
        match event {
            WatchEvent::Listed(objects) if is_first => {
                complain(&format!("Watching {name}: {}. Ctrl-C ends it.", counted(objects.len(), "object")));
                known.extend(objects.into_iter().map(|object| (object.id.clone(), object)));
            }
            WatchEvent::Listed(objects) => {
                self.gaps += 1;
                complain(&format!(
                    "Warning: the watch of {name} expired, so it may have missed changes. Their net effect follows."
                ));
                let mut earlier = std::mem::take(known);
                for object in objects {
                    self.report(earlier.remove(&object.id).as_ref(), Some(&object))?;
                    known.insert(object.id.clone(), object);
                }
                earlier.values().try_for_each(|gone| self.report(Some(gone), None))?;
            }
            WatchEvent::Changed(object) => {
                self.report(known.get(&object.id), Some(&object))?;
                known.insert(object.id.clone(), object);
            }
            WatchEvent::Deleted(object) => self.report(known.remove(&object.id).as_ref().or(Some(&object)), None)?,
            WatchEvent::Interrupted(problem) => {
                self.gaps += 1;
                complain(&format!(
                    "Warning: the watch of {name} was interrupted, and may have missed changes: {}",
                    problem.message
                ));
            }
            WatchEvent::Resumed => complain(&format!("Watching {name} again.")),
        }
        ControlFlow::Continue(())
    }

    fn report(&mut self, old: Option<&Object>, new: Option<&Object>) -> ControlFlow<()> {
        let (object, changes) = match (old, new) {
            (Some(old), Some(new)) if old.metadata("uid") == new.metadata("uid") => (new, self.compare(old, new)),
            (Some(_), Some(new)) => (new, vec![Change::deleted(), Change::created(new)]),
            (None, Some(new)) => (new, vec![Change::created(new)]),
            (Some(old), None) => (old, vec![Change::deleted()]),
            (None, None) => return ControlFlow::Continue(()),
        };
        let (view, now) = (self.output.view, super::flags::now());
        let privacy = Privacy::of(old.into_iter().chain(new), view.show_secrets);
        for change in changes.iter().filter(|change| !change.path.is(&LAST_APPLIED_PATH)) {
            if change.path.is_status() && !self.shows_status {
                continue;
            }
            // Fights are counted before filtering, so that --manager still shows whom that manager fights.
            let fight = self.fights.record(&object.id, change, now);
            let candidate = Candidate {
                path: &change.path,
                atomic: change.after.as_ref().or(change.before.as_ref()),
                root: &object.body,
            };
            let moved = change.owners_before.iter().chain(&change.owners_after).filter(|_| change.verb == "ownership");
            if !self.filter.admits(candidate, change.by.iter().chain(moved).map(|owner| &**owner)) {
                continue;
            }
            let writer = change.by.as_ref().map(|owner| owner.label());
            let has_room = self.writers.len() < MOST_WRITERS || self.writers.contains_key(&writer);
            *self.writers.entry(if has_room { writer } else { Some("(others)".into()) }).or_default() += 1;
            let named = self.names_objects.then_some(&object.id);
            self.output.write(&[&match view.format {
                Format::Json => json::watch::write(now, &object.id, change, fight.as_ref(), &privacy),
                _ => Page::of(view.look, |page| text::watch::line(page, now, named, change, fight.as_ref(), &privacy)),
            }])?;
        }
        ControlFlow::Continue(())
    }

    fn compare(&self, old: &Object, new: &Object) -> Vec<Change> {
        let (api_version, kind) = (&new.id.api_version, &new.id.kind);
        let built_in = Type::built_in(api_version, kind);
        let known = if built_in.covers(&new.body) {
            built_in
        } else {
            self.cluster.schema(api_version, kind).ok().flatten().unwrap_or(built_in)
        };
        change::between(old, new, Inferred::from(old.entries.iter().chain(&new.entries)).unless(known))
    }
}

pub fn run(arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let saved = Saved { recursive: arguments.recursive, ..Saved::default() };
    let source = Source::new(&arguments.targets, arguments.scope, saved, arguments.manifests)?;
    let nothing_named = || usage("name what to watch", "watch deploy/web");
    let is_unnamed = source.targets.is_empty() && source.manifests.is_empty();
    let session = Arc::new(Session::open(arguments.common, is_unnamed)?);
    let cluster = session.cluster.as_ref().ok_or_else(nothing_named)?;
    let mut streams = streams(&source, &session, cluster, output)?;

    let (sender, messages) = sync_channel(64);
    let interrupt = sender.clone();
    cluster.on_interrupt(move || _ = interrupt.send(Message::Interrupt));
    streams.iter().enumerate().try_for_each(|(index, stream)| follow(&session, index, stream, &sender))?;
    let filter = arguments.narrowing.filter();
    let mut watcher = Watcher {
        shows_status: arguments.status
            || filter.fields.iter().any(|field| field.text().trim_start_matches('.').starts_with("status")),
        names_objects: !matches!(&source.targets[..], [only] if only.name.is_some()),
        fights: Fights::default(),
        writers: BTreeMap::new(),
        gaps: 0,
        cluster,
        filter,
        output,
    };
    let mut running = streams.len();
    while running > 0 {
        match messages.recv() {
            Ok(Message::WatchEvent(index, event)) => {
                if watcher.event(&mut streams[index], event).is_break() {
                    return Ok(Exit::Done);
                }
            }
            Ok(Message::Failed(problem)) => {
                watcher.output.problem(problem);
                running -= 1;
            }
            Ok(Message::Interrupt) | Err(_) => break,
        }
    }
    if running > 0 {
        let Watcher { output, writers, fights, gaps, .. } = watcher;
        let summary = |look| Page::of(look, |page| text::watch::summary(page, &writers, &fights, gaps));
        match output.is_json() {
            true => summary(Look { color: false, ..output.view.look }).lines().for_each(complain),
            false => _ = output.write(&["\n", &summary(output.view.look)]),
        }
    }
    Ok(Exit::Done)
}
