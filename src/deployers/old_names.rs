//! The names that callers used before `Release`. Each goes when its last caller has moved.

use super::*;

#[allow(unused_imports)]
pub use super::{TOOLS as CLIENTS, possible_deployers as possibilities};

impl dyn Deployer + '_ {
    pub fn unit(&self) -> Option<&ReleaseId> {
        self.release_id()
    }

    pub fn record(&self) -> Option<Result<&StoredManifest, &NoStoredManifest>> {
        self.stored_manifest()
    }
}

impl Caveat {
    pub fn clouds_prediction(&self) -> bool {
        self.prevents_prediction()
    }
}
