//! Asks the server what a patch would do.

use super::Cluster;
use super::catalog::Resource;
use super::failure::Failure;
use super::objects::object;
use super::request::{Patch, Request};
use super::transport::PATIENCE;
use crate::model::object::{Identity, Object};

pub struct DryRun {
    pub result: Result<Object, Failure>,
    /// Returned, not printed: a warning can quote what was sent, which the caller may have to hide.
    pub warnings: Vec<String>,
}

impl Cluster {
    pub fn dry_run(&self, resource: &Resource, id: &Identity, patch: &Patch) -> DryRun {
        let mut warnings = Vec::new();
        let mut send = || {
            let path = resource.path(id.namespace.as_deref(), Some(&id.name))?;
            let answer =
                self.transport.send(&Request::DryRun { path: &path, patch }, PATIENCE, &mut |w| warnings.push(w))?;
            object(&answer.collect()?, &resource.item_type())
        };
        DryRun { result: send(), warnings }
    }
}
