//! Turns the targets of `watch` into watch requests, and runs each on a thread of its own.

use std::ops::ControlFlow;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};

use crate::model::catalog::Resource;
use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::run::manifests::Manifests;
use crate::run::{ObjectResults, Run};
use crate::store::cache::lock;
use crate::store::cluster::{Query, WatchEvent};
use crate::store::{LiveStore, pipeline};

/// What the streams and the Ctrl-C handler send to the main loop.
pub(super) enum Message {
    /// From the stream with this index.
    Event(usize, WatchEvent),
    /// A stream has ended for good.
    Failed(Problem),
    Interrupt,
}

/// One watch request: all objects of a type, or one object by its name.
#[derive(Clone)]
pub(super) struct Stream {
    pub resource: Resource,
    query: Query,
}

impl Stream {
    fn of_object(resource: Resource, id: &Identity) -> Self {
        Self { resource, query: Query { namespace: id.namespace.clone(), ..Query::default() }.named(&id.name) }
    }
}

/// One stream for each type or object that the user selected.
pub(super) fn select(run: &Run, live: &LiveStore) -> Result<Vec<Stream>, Problem> {
    if !run.selection.manifests.is_empty() {
        return of_manifests(run, live);
    }

    let mut streams = Vec::new();
    for target in &run.selection.targets {
        for resource in live.cluster.fresh_catalog()?.resolve(&target.term)? {
            match target.name.as_ref().map(|name| live.named(&resource, name)) {
                None => streams.push(Stream { resource, query: live.query.clone() }),
                Some(Ok(object)) => streams.push(Stream::of_object(resource, &object.id)),
                Some(Err(problem)) => run.problem(problem),
            }
        }
    }
    Ok(streams)
}

/// An object that does not exist yet is watched too, unless its kind does not exist either.
fn of_manifests(run: &Run, live: &LiveStore) -> Result<Vec<Stream>, Problem> {
    let streams = Mutex::new(Vec::new());
    Manifests::read(run)?.for_each(&|manifest, _| {
        let id = &manifest.id;
        match live.cluster.resource_of(&id.api_version, &id.kind) {
            Ok(resource) => {
                lock(&streams).extend(resource.map(|resource| Stream::of_object(resource, id)));
                ObjectResults::default()
            }
            Err(problem) => ObjectResults::failed(problem),
        }
    })?;

    let mut streams = std::mem::take(&mut *lock(&streams));
    streams.retain(|stream| !stream.query.namespace.as_ref().is_some_and(|name| live.namespaces.is_missing(name)));
    Ok(streams)
}

/// Starts the thread of one stream. It is never joined: it waits on the network until the process ends.
pub(super) fn spawn(run: Arc<Run>, index: usize, stream: Stream, sender: SyncSender<Message>) -> Result<(), Problem> {
    let thread = pipeline::thread().spawn(move || {
        let mut emit =
            |event| sender.send(Message::Event(index, event)).map_or(ControlFlow::Break(()), ControlFlow::Continue);
        let followed = run.store.live().map(|live| live.cluster.follow(&stream.resource, &stream.query, &mut emit));
        if let Some(Err(failure)) = followed {
            _ = sender.send(Message::Failed(failure.into()));
        }
    });
    thread.map(drop).map_err(pipeline::cannot_start_thread)
}
