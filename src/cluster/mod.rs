//! Everything that talks to an API server, behind blocking calls that any thread may make.

mod cache;
mod catalog;
mod config;
mod connector;
mod credentials;
mod discovery;
mod dry_run;
mod failure;
mod kubeconfig;
mod objects;
mod proxy;
mod request;
mod schemas;
mod tls;
mod transport;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::cache::Cache;
pub use self::catalog::{Catalog, Resource};
pub use self::config::{Flags, Settings};
pub use self::failure::Failure;
pub use self::kubeconfig::Names;
pub use self::objects::{Listed, Query};
pub use self::request::Patch;
use self::schemas::Schemas;
pub use self::transport::Remark;
use self::transport::Transport;
pub use self::watch::Event;
use crate::model::problem::Problem;

pub struct Cluster {
    transport: Transport,
    cache: Cache,
    catalog: Mutex<Option<Arc<Catalog>>>,
    schemas: Schemas,
}

impl Cluster {
    /// Sends nothing yet. `remark` receives the server's warnings and the request log.
    pub fn new(settings: Settings, remark: impl Fn(Remark) + Send + Sync + 'static) -> Result<Self, Problem> {
        let cache = Cache::new(settings.cache_dir.as_deref(), &settings.server());
        let transport = Transport::new(settings, Box::new(remark))?;
        Ok(Self { transport, cache, catalog: Mutex::default(), schemas: Schemas::default() })
    }

    pub fn settings(&self) -> &Settings {
        &self.transport.settings
    }
}

/// Every lock here guards a cache, which is whole even if another thread has died.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
