//! A stand-in for [`ObjectContext`](super::context::ObjectContext) in tests and fuzzing: an object with no cluster and
//! no related objects.

use std::sync::Arc;

use super::related_objects::RelatedObjects;
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun};
use crate::deployers::helm::{CurrentRevisions, ReleaseName};
use crate::deployers::release::ReleaseId;
use crate::deployers::{Detection, DetectionDepth, ReleaseReader};
use crate::model::object::Object;
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::store::{ReadError, ReadResult};

pub struct NoSideReads {
    pub detection: Detection,
}

impl NoSideReads {
    pub fn new(object: &Object, file: Option<&Object>) -> Self {
        Self { detection: Detection::of(object, file, &NoRecords, DetectionDepth::Settings) }
    }
}

pub struct NoRecords;

impl ReleaseReader for NoRecords {
    fn helm_revisions(&self, _: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        Err(ReadError::Unavailable)
    }

    fn resource(&self, _: &ReleaseId) -> ReadResult<Arc<Object>> {
        Err(ReadError::Unavailable)
    }
}

impl RelatedObjects for NoSideReads {
    fn detection(&self) -> &Detection {
        &self.detection
    }

    fn autoscaler(&self) -> Option<String> {
        None
    }

    fn served_versions(&self) -> Option<Vec<String>> {
        None
    }
}

impl DryRunner for NoSideReads {
    fn dry_run(&self, _: &Patch) -> Result<DryRunReply, Problem> {
        Ok(DryRunReply::NoDryRun(NoDryRun::Offline))
    }

    fn dry_run_copy(&self, _: &serde_json::Value, _: &str) -> Result<DryRunReply, Problem> {
        Ok(DryRunReply::NoDryRun(NoDryRun::Offline))
    }
}
