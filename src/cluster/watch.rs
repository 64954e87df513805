//! Follows a list as it changes, across timeouts, restarts and expired resource versions.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Cluster;
use super::address::collection_path;
use super::failure::{Failure, Refusal};
use super::list::Query;
use super::request::{ApiRequest, JSON};
use super::transport::IncomingBody;
use crate::model::catalog::Resource;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::value::parse_json;

/// The server is asked to end each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 280;
const WATCH_PATIENCE: Duration = Duration::from_secs(WATCH_SECONDS + 20);
/// The least time from one request to the next.
const PAUSE: Duration = Duration::from_secs(1);

pub enum WatchEvent {
    /// Every object there is now: at the start, and again whenever events may have been lost.
    Listed(Vec<Object>),
    Changed(Object),
    Deleted(Object),
    /// Sent once for each outage. Following goes on.
    Interrupted(Problem),
    Resumed,
}

impl Cluster {
    /// Returns when `emit` breaks, or on a failure that waiting cannot cure.
    pub fn follow(
        &self,
        resource: &Resource,
        query: &Query,
        emit: &mut dyn FnMut(WatchEvent) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let mut follower = ListFollower {
            cluster: self,
            resource,
            query,
            emit,
            version: None,
            is_interrupted: false,
            has_watched: false,
        };

        let mut flow = follower.list()?;
        while flow.is_continue() {
            let started = Instant::now();
            flow = follower.round().or_else(|failure| follower.recover_from(failure))?;
            std::thread::sleep(PAUSE.saturating_sub(started.elapsed()));
        }
        Ok(())
    }
}

struct ListFollower<'a> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    query: &'a Query,
    emit: &'a mut dyn FnMut(WatchEvent) -> ControlFlow<()>,
    /// Where to resume. `None` if the list must be read again.
    version: Option<String>,
    is_interrupted: bool,
    has_watched: bool,
}

impl<'a> ListFollower<'a> {
    fn round(&mut self) -> Result<ControlFlow<()>, Failure> {
        match self.version.clone() {
            Some(version) => self.watch_from(&version),
            None => self.list(),
        }
    }

    fn recover_from(&mut self, failure: Failure) -> Result<ControlFlow<()>, Failure> {
        match failure.code() {
            Some(410) => {
                self.version = None;
                return Ok(ControlFlow::Continue(()));
            }
            // A server that is starting refuses everyone for a moment, so only a first refusal is final.
            Some(400..=405) if !self.has_watched => return Err(failure),
            // The version is newer than any that this server has.
            Some(504) => self.version = None,
            _ => {}
        }

        if self.is_interrupted {
            return Ok(ControlFlow::Continue(()));
        }
        self.is_interrupted = true;
        Ok((self.emit)(WatchEvent::Interrupted(failure.into())))
    }

    fn list(&mut self) -> Result<ControlFlow<()>, Failure> {
        let (objects, version) = self.cluster.list_all(self.resource, self.query)?;
        self.version = Some(version);
        Ok((self.emit)(WatchEvent::Listed(objects)))
    }

    fn watch_from(&mut self, version: &str) -> Result<ControlFlow<()>, Failure> {
        let events = self.open_watch(version)?;
        self.has_watched = true;

        let was_interrupted = std::mem::take(&mut self.is_interrupted);
        if was_interrupted && (self.emit)(WatchEvent::Resumed).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        self.read_events(events)
    }

    fn open_watch(&self, version: &str) -> Result<IncomingBody<'a>, Failure> {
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
        transport.send(&request, WATCH_PATIENCE, &mut |warning| transport.warn(warning))
    }

    fn read_events(&mut self, mut events: IncomingBody) -> Result<ControlFlow<()>, Failure> {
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

    fn handle_event(&mut self, line: &[u8]) -> Result<ControlFlow<()>, Failure> {
        let mut event = parse_json(line).ok().filter(Value::is_object).ok_or_else(|| Failure::unexpected(line))?;
        let body = event["object"].take();
        if event["type"] == "ERROR" {
            return Err(Failure::Refused(Refusal::parse(500, body.to_string().as_bytes())));
        }

        let object = Object::new(body, Some(&self.resource.item_type()))?;
        self.version = object.metadata("resourceVersion").map(String::from);

        Ok(match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => (self.emit)(WatchEvent::Changed(object)),
            Some("DELETED") => (self.emit)(WatchEvent::Deleted(object)),
            _ => ControlFlow::Continue(()),
        })
    }
}
