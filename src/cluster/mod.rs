//! The client for the API server. [`Cluster`] is the entry point, and the files here add its methods: get, list, watch,
//! discovery, schemas and dry runs. All calls block, and any thread may make them.
//!
//! `connection/` turns the kubeconfig and flags into an HTTP client. `request.rs` defines the only requests that exist,
//! and `transport.rs` sends them.

mod address;
mod cache;
mod connection;
mod discovery;
mod discovery_formats;
mod dry_run;
mod failure;
mod list;
mod network_error;
mod objects;
mod request;
mod schemas;
mod stall;
mod time_limit;
mod transport;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::cache::DiskCache;
pub use self::connection::{ConnectionFlags, KubeconfigNames, Settings};
pub use self::dry_run::DryRun;
pub use self::failure::{Failure, Refusal};
pub use self::list::{Listed, Query};
use self::schemas::ServerSchemas;
pub use self::transport::ServerRemark;
use self::transport::Transport;
pub use self::watch::WatchEvent;
pub use crate::model::catalog::{Catalog, Resource};
use crate::model::problem::Problem;

/// A connection to one API server, with its caches of discovery and schemas.
pub struct Cluster {
    transport: Transport,
    cache: DiskCache,
    catalog: Mutex<Option<Arc<Catalog>>>,
    schemas: ServerSchemas,
}

impl Cluster {
    /// Sends nothing yet. `remark` receives the server's warnings and the request log.
    pub fn new(settings: Settings, remark: impl Fn(ServerRemark) + Send + Sync + 'static) -> Result<Self, Problem> {
        let cache = DiskCache::new(settings.cache_dir.as_deref(), &settings.server());
        let transport = Transport::new(settings, Box::new(remark))?;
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
        self.transport.stall.verdict()
    }

    /// Runs `action` on Ctrl-C, in place of ending the process.
    pub fn on_interrupt(&self, action: impl FnOnce() + Send + 'static) {
        self.transport.on_interrupt(action);
    }
}

/// Ignores poisoning. Every lock here guards a cache, which stays valid even if another thread has panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
