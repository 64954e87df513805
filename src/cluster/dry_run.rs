//! Sends a patch with `dryRun=All`. The server runs defaulting, admission and validation, and returns the resulting
//! object without storing it. This is the only request that is not a GET.

use super::Cluster;
use super::address::object_path;
use super::failure::Failure;
use super::objects::parse_object;
use super::request::ApiRequest;
use super::time_limit::PATIENCE;
use crate::model::catalog::Resource;
use crate::model::object::{Identity, Object};
use crate::model::patch::Patch;

/// The server's response to a dry run.
pub struct DryRun {
    pub result: Result<Object, Failure>,
    /// These are returned and not printed, because a warning can quote a secret that the caller has to hide.
    pub warnings: Vec<String>,
}

impl Cluster {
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
    ) -> Result<Object, Failure> {
        let path = object_path(resource, id.namespace.as_deref(), &id.name)?;
        let request = ApiRequest::DryRun { path: &path, patch };

        let body = self.transport.send(&request, PATIENCE, &mut |warning| warnings.push(warning))?;
        Ok(parse_object(&body.collect()?, &resource.item_type())?)
    }
}
