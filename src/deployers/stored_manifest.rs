//! The copy that a deployer keeps of what it last sent for an object. It is the best baseline for drift.

use std::rc::Rc;

use serde_json::Value;

use crate::store::ReadError;

/// The manifest that a deployer last sent for an object.
#[derive(Clone)]
pub struct StoredManifest {
    pub stored_in: StoredIn,
    pub manifest: Rc<Value>,
    /// The next deploy renders it again, and may then take values from the live object.
    pub may_take_live_values: bool,
}

impl StoredManifest {
    pub fn of_last_applied(manifest: &Rc<Value>) -> Self {
        Self { stored_in: StoredIn::LastApplied, manifest: manifest.clone(), may_take_live_values: false }
    }
}

/// Where a deployer keeps a manifest.
#[derive(Clone, PartialEq)]
pub enum StoredIn {
    LastApplied,
    Helm { release: String, revision: u64 },
}

/// Why a tool that stores manifests has none for an object. `name` is the release's.
#[derive(Clone)]
pub enum NoStoredManifest {
    /// The release was not read.
    Release { name: String, error: ReadError },
    /// The release's manifest does not have the object.
    NotInRelease { name: String, revision: u64 },
    /// The object may be in a document that could not be read.
    Unreadable { name: String, cause: String },
}

impl NoStoredManifest {
    /// Whether the read was forbidden or failed. Whoever made the read reports that.
    pub fn is_failed_read(&self) -> bool {
        matches!(self, Self::Release { error: ReadError::Forbidden(_) | ReadError::Failed(_), .. })
    }
}

/// All that a deployer stores of one object.
pub(super) struct StoredManifests {
    pub deployed: Result<StoredManifest, NoStoredManifest>,
    /// From a later deploy that did not finish.
    pub attempt: Option<Value>,
    /// From the other deploys that did not finish.
    pub failed: Vec<Value>,
}

impl StoredManifests {
    pub fn of_last_applied(manifest: &Rc<Value>) -> Self {
        Self { deployed: Ok(StoredManifest::of_last_applied(manifest)), attempt: None, failed: Vec::new() }
    }
}
