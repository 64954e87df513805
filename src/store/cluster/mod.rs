//! The client for the API server. [`Cluster`] is the entry point. This file has gets and dry runs, and the others add
//! lists, watches, discovery and schemas. All calls block, and any thread may make them.
//!
//! `connection/` turns the kubeconfig and flags into an HTTP client. `request.rs` defines the only requests that exist,
//! and `transport.rs` sends them.

mod discovery;
mod disk_cache;
mod error;
mod list;
mod request;
mod schemas;
mod timeouts;
mod transport;
mod watch;

use std::sync::{Arc, Mutex};

use serde::Deserialize;

use self::disk_cache::DiskCache;
pub use self::error::{ErrorResponse, RequestError};
pub use self::list::{MAX_PAGE_ITEMS, Query, RawItem};
use self::request::{ApiRequest, object_path};
use self::schemas::ServerSchemas;
use self::timeouts::DEFAULT_TIMEOUT;
pub use self::transport::ServerMessage;
use self::transport::Transport;
pub use self::watch::WatchEvent;
use super::connection::Settings;
use crate::model::catalog::{Catalog, Resource};
use crate::model::object::{self, Identity, ItemType, Object};
use crate::model::object_json;
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::value::{is_too_deep, parse_json, too_deep};

/// A connection to one API server, with its caches of discovery and schemas.
pub struct Cluster {
    transport: Transport,
    cache: DiskCache,
    catalog: Mutex<Option<Arc<Catalog>>>,
    schemas: ServerSchemas,
}

impl Cluster {
    /// Sends nothing yet. `on_message` receives the server's warnings and the request log.
    pub fn new(
        settings: Settings,
        on_message: impl Fn(ServerMessage) + Send + Sync + 'static,
    ) -> Result<Self, Problem> {
        let cache = DiskCache::new(settings.cache_dir.as_deref(), &settings.server());
        let transport = Transport::new(settings, Box::new(on_message))?;
        if let Some(warning) = transport.settings.kuberc_warning() {
            transport.warn(warning);
        }
        Ok(Self { transport, cache, catalog: Mutex::default(), schemas: ServerSchemas::default() })
    }

    pub fn settings(&self) -> &Settings {
        &self.transport.settings
    }

    /// The first timeout of the run, if there was one. After it, every request fails at once. Always `None` in a watch.
    pub fn has_given_up(&self) -> Option<Problem> {
        self.transport.circuit_breaker.timeout()
    }

    /// Runs `action` on Ctrl-C, in place of ending the process.
    pub fn on_interrupt(&self, action: impl FnOnce() + Send + 'static) {
        self.transport.on_interrupt(action);
    }

    pub fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Result<Object, RequestError> {
        let path = object_path(resource, namespace, name)?;
        let body = self.transport.fetch_objects(&ApiRequest::json(&path), DEFAULT_TIMEOUT)?;
        Ok(parse_object(&body, &resource.item_type())?)
    }

    /// Sends a patch with `dryRun=All`. The server runs defaulting, admission and validation, and returns the result
    /// without storing it. This is the only request that is not a GET.
    pub fn dry_run(&self, resource: &Resource, id: &Identity, patch: &Patch) -> DryRun {
        let mut warnings = Vec::new();
        let result = self.send_dry_run(resource, id, patch, &mut warnings);
        DryRun { result, warnings }
    }

    fn send_dry_run(
        &self,
        resource: &Resource,
        id: &Identity,
        patch: &Patch,
        warnings: &mut Vec<String>,
    ) -> Result<Object, RequestError> {
        let path = object_path(resource, id.namespace.as_deref(), &id.name)?;
        let request = ApiRequest::DryRun { path: &path, patch };

        let body = self.transport.send(&request, DEFAULT_TIMEOUT, &mut |warning| warnings.push(warning))?;
        Ok(parse_object(&body.collect()?, &resource.item_type())?)
    }
}

/// Why JSON from the server could not be parsed as an object.
pub enum UnusableObject {
    /// The object exceeds the limit on nesting. The other objects of a list or watch are still usable.
    TooDeep(Problem),
    NotAnObject(RequestError),
}

impl From<UnusableObject> for RequestError {
    fn from(unusable: UnusableObject) -> Self {
        match unusable {
            UnusableObject::TooDeep(problem) => problem.into(),
            UnusableObject::NotAnObject(error) => error,
        }
    }
}

pub fn parse_object(json: &[u8], item_type: &ItemType) -> Result<Object, UnusableObject> {
    let object = match object_json::parse(json) {
        Some((body, entries)) => Object::new(body, Some(item_type)).ok().map(|object| Object { entries, ..object }),
        None => match parse_json(json) {
            Ok(value) => Object::new(value, Some(item_type)).ok(),
            Err(error) if is_too_deep(&error) => return Err(UnusableObject::TooDeep(too_deep_error(json, item_type))),
            Err(_) => None,
        },
    };

    let object = object.filter(|object| !object.id.name.is_empty());
    let object = object.ok_or_else(|| UnusableObject::NotAnObject(RequestError::unexpected(json)))?;
    object::check_last_applied(&object).map_err(UnusableObject::TooDeep)?;
    Ok(object)
}

/// Only the name and version of an object. Parsing skips the rest without recursion, so it works at any depth.
#[derive(Default, Deserialize)]
pub struct PartialObject {
    pub metadata: PartialMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartialMetadata {
    pub name: String,
    pub namespace: Option<String>,
    pub resource_version: Option<String>,
}

fn too_deep_error(json: &[u8], item_type: &ItemType) -> Problem {
    let PartialObject { metadata } = serde_json::from_slice(json).unwrap_or_default();
    let ItemType { api_version, kind } = item_type.clone();
    too_deep().about(Identity { api_version, kind, namespace: metadata.namespace, name: metadata.name })
}

/// The server's response to a dry run.
pub struct DryRun {
    pub result: Result<Object, RequestError>,
    /// These are returned and not printed, because a warning can quote a secret that the caller has to hide.
    pub warnings: Vec<String>,
}
