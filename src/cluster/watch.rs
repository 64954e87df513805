//! Follows a list as it changes, across timeouts, restarts and expired resource versions.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::Cluster;
use super::catalog::Resource;
use super::failure::{Failure, Refusal};
use super::objects::Query;
use super::request::{JSON, Request};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::value::parse_json;

/// The server is asked to end each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 280;
const PAUSE: Duration = Duration::from_secs(1);

pub enum Event {
    /// Every object there is now: at the start, and again whenever events may have been lost.
    Listed(Vec<Object>),
    Changed(Object),
    Deleted(Object),
    /// Sent once for each outage. Following goes on.
    Interrupted(Problem),
    Resumed,
}

impl Cluster {
    /// Runs `action` on Ctrl-C, in place of ending the process.
    pub fn on_interrupt(&self, action: impl FnOnce() + Send + 'static) {
        self.transport.on_interrupt(action);
    }

    /// Returns when `emit` breaks, or on a failure that waiting cannot cure.
    pub fn follow(
        &self,
        resource: &Resource,
        query: &Query,
        emit: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let (objects, version) = self.list_all(resource, query)?;
        let mut follower = Follower {
            cluster: self,
            resource,
            query,
            emit,
            version: Some(version),
            is_interrupted: false,
            has_watched: false,
        };
        let mut flow = (follower.emit)(Event::Listed(objects));
        while flow.is_continue() {
            let started = Instant::now();
            match follower.round() {
                Ok(next) => flow = next,
                Err(Failure::Refused(Refusal { code: 410, .. })) => follower.version = None,
                // A server that is starting refuses everyone for a moment, so only a first refusal is final.
                Err(failure) if !follower.has_watched && matches!(failure.code(), Some(400..=405)) => {
                    return Err(failure);
                }
                Err(failure) => {
                    if failure.code() == Some(504) {
                        follower.version = None;
                    }
                    if !std::mem::replace(&mut follower.is_interrupted, true) {
                        flow = (follower.emit)(Event::Interrupted(failure.into()));
                    }
                }
            }
            std::thread::sleep(PAUSE.saturating_sub(started.elapsed()));
        }
        Ok(())
    }
}

struct Follower<'a> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    query: &'a Query,
    emit: &'a mut dyn FnMut(Event) -> ControlFlow<()>,
    /// Where to resume. `None` if the list must be read again.
    version: Option<String>,
    is_interrupted: bool,
    has_watched: bool,
}

impl Follower<'_> {
    fn round(&mut self) -> Result<ControlFlow<()>, Failure> {
        let Some(version) = self.version.clone() else {
            let (objects, version) = self.cluster.list_all(self.resource, self.query)?;
            self.version = Some(version);
            return Ok((self.emit)(Event::Listed(objects)));
        };
        let (path, seconds) = (self.resource.path(self.query.namespace.as_deref(), None)?, WATCH_SECONDS.to_string());
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version),
            ("timeoutSeconds", &seconds),
            ("labelSelector", &self.query.labels),
            ("fieldSelector", &self.query.fields),
        ];
        let transport = &self.cluster.transport;
        let request = Request::Get { path: &path, query: &query, accept: JSON };
        let mut answer =
            transport.send(&request, Duration::from_secs(WATCH_SECONDS + 20), &mut |w| transport.warn(w))?;
        self.has_watched = true;
        if std::mem::take(&mut self.is_interrupted) && (self.emit)(Event::Resumed).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let mut line = Vec::new();
        while let Some(chunk) = answer.next_chunk()? {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") && self.event(&std::mem::take(&mut line))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn event(&mut self, line: &[u8]) -> Result<ControlFlow<()>, Failure> {
        let mut event =
            parse_json(line).ok().filter(|event| event.is_object()).ok_or_else(|| Failure::unexpected(line))?;
        let body = event["object"].take();
        if event["type"] == "ERROR" {
            return Err(Failure::Refused(Refusal::parse(500, body.to_string().as_bytes())));
        }
        let object = Object::new(body, Some(&self.resource.item_type()))?;
        self.version = object.metadata("resourceVersion").map(String::from);
        Ok(match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => (self.emit)(Event::Changed(object)),
            Some("DELETED") => (self.emit)(Event::Deleted(object)),
            _ => ControlFlow::Continue(()),
        })
    }
}
