//! Watches a list of objects for as long as the caller wants. It lists them, watches from that resource version, and
//! reconnects after a timeout or an outage. If the version has expired, it lists again.
//!
//! This is the loop of kubernetes/client-go v0.34.0, `cache.(*Reflector).ListAndWatch`. We retry at a fixed interval
//! instead of backing off, and tell the caller about each outage.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::{ErrorResponse, RequestError};
use super::list::Query;
use super::request::{ApiRequest, JSON, collection_path};
use super::timeouts::IdleTimeout;
use super::transport::IncomingBody;
use super::{Cluster, PartialObject, UnusableObject, parse_object};
use crate::model::catalog::Resource;
use crate::model::object::Object;
use crate::model::problem::Problem;

/// The server is asked to end each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 280;
const WATCH_TIMEOUT: IdleTimeout = IdleTimeout::with_server(WATCH_SECONDS + 20);
/// The minimum time from one request to the next.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// What [`Cluster::follow`] reports to its caller.
pub enum WatchEvent {
    /// All current objects. Sent at the start, and again whenever events may have been lost.
    Listed(Vec<Object>),
    Changed(Object),
    Deleted(Object),
    /// Sent once for each outage. The watch keeps retrying.
    Interrupted(Problem),
    Resumed,
}

impl Cluster {
    /// Returns when `emit` breaks, or on a failure that a retry cannot fix.
    pub fn follow(
        &self,
        resource: &Resource,
        query: &Query,
        emit: &mut dyn FnMut(WatchEvent) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        self.transport.circuit_breaker.never_give_up();
        let mut watcher = ListWatcher {
            cluster: self,
            resource,
            query,
            emit,
            version: None,
            is_interrupted: false,
            has_watched: false,
        };

        let mut flow = watcher.list()?;
        while flow.is_continue() {
            let started = Instant::now();
            flow = watcher.list_or_watch().or_else(|error| watcher.recover_from(error))?;
            std::thread::sleep(RETRY_INTERVAL.saturating_sub(started.elapsed()));
        }
        Ok(())
    }
}

/// One line of a watch response.
#[derive(Deserialize)]
struct WatchLine<'a> {
    #[serde(rename = "type")]
    change: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// The state of one watch, across its reconnections.
struct ListWatcher<'a> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    query: &'a Query,
    emit: &'a mut dyn FnMut(WatchEvent) -> ControlFlow<()>,
    /// The resource version to resume from. `None` if we must list again.
    version: Option<String>,
    is_interrupted: bool,
    has_watched: bool,
}

impl<'a> ListWatcher<'a> {
    fn list_or_watch(&mut self) -> Result<ControlFlow<()>, RequestError> {
        match self.version.clone() {
            Some(version) => self.watch_from(&version),
            None => self.list(),
        }
    }

    fn recover_from(&mut self, error: RequestError) -> Result<ControlFlow<()>, RequestError> {
        match error.code() {
            Some(410) => {
                self.version = None;
                return Ok(ControlFlow::Continue(()));
            }
            // A server that is restarting refuses everyone for a moment. So a refusal is final only before the first
            // successful watch.
            Some(400..=405) if !self.has_watched => return Err(error),
            // The version is newer than any that this server has.
            Some(504) => self.version = None,
            _ => {}
        }

        if self.is_interrupted {
            return Ok(ControlFlow::Continue(()));
        }
        self.is_interrupted = true;
        Ok((self.emit)(WatchEvent::Interrupted(error.into())))
    }

    fn list(&mut self) -> Result<ControlFlow<()>, RequestError> {
        let mut parsed = Vec::new();
        let version = self.cluster.list(self.resource, self.query, &mut |item| {
            parsed.push(item.object());
            ControlFlow::Continue(())
        })?;

        let mut objects = Vec::new();
        for object in parsed {
            objects.extend(self.unless_too_deep(object)?);
        }
        self.version = Some(version);
        Ok((self.emit)(WatchEvent::Listed(objects)))
    }

    fn watch_from(&mut self, version: &str) -> Result<ControlFlow<()>, RequestError> {
        let events = self.open_watch(version)?;
        self.has_watched = true;

        let was_interrupted = std::mem::take(&mut self.is_interrupted);
        if was_interrupted && (self.emit)(WatchEvent::Resumed).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        self.read_events(events)
    }

    fn open_watch(&self, version: &str) -> Result<IncomingBody<'a>, RequestError> {
        let path = collection_path(self.resource, self.query.namespace.as_deref())?;
        let seconds = WATCH_SECONDS.to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
            ("labelSelector", &self.query.labels),
            ("fieldSelector", &self.query.fields),
        ];

        let transport = &self.cluster.transport;
        let request = ApiRequest::Get { path: &path, query: &query, accept: JSON };
        transport.send(&request, WATCH_TIMEOUT, &mut |warning| transport.warn(warning))
    }

    fn read_events(&mut self, mut events: IncomingBody) -> Result<ControlFlow<()>, RequestError> {
        let mut line = Vec::new();
        while let Some(chunk) = events.next_chunk()? {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") && self.handle_event(&std::mem::take(&mut line))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn handle_event(&mut self, line: &[u8]) -> Result<ControlFlow<()>, RequestError> {
        let event: WatchLine = serde_json::from_slice(line).map_err(|_| RequestError::unexpected(line))?;
        let json = event.object.get().as_bytes();
        let as_event = match event.change.as_str() {
            "ERROR" => return Err(RequestError::Refused(ErrorResponse::parse(500, json))),
            "ADDED" | "MODIFIED" => WatchEvent::Changed,
            "DELETED" => WatchEvent::Deleted,
            _bookmark => return self.record_version(json).map(ControlFlow::Continue),
        };

        let object = self.unless_too_deep(parse_object(json, &self.resource.item_type()))?;
        self.record_version(json)?;
        Ok(object.map_or(ControlFlow::Continue(()), |object| (self.emit)(as_event(object))))
    }

    fn record_version(&mut self, object: &[u8]) -> Result<(), RequestError> {
        let head: PartialObject = serde_json::from_slice(object).map_err(|_| RequestError::unexpected(object))?;
        self.version = head.metadata.resource_version;
        Ok(())
    }

    /// Warns about an object that is nested too deeply and skips it, so that the others are still watched.
    fn unless_too_deep(&self, parsed: Result<Object, UnusableObject>) -> Result<Option<Object>, RequestError> {
        match parsed {
            Ok(object) => Ok(Some(object)),
            Err(UnusableObject::TooDeep(problem)) => {
                self.cluster.transport.warn(format!("{}, so its changes are not shown", problem.message));
                Ok(None)
            }
            Err(UnusableObject::NotAnObject(error)) => Err(error),
        }
    }
}
