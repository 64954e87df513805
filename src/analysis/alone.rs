//! The surroundings of an object that has none, for tests and for fuzzing.

use std::sync::Arc;

use super::surroundings::Surroundings;
use crate::apply::forecast::{DryRunReply, DryRunner, Unasked};
use crate::model::object::Object;
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::model::release::{Release, ReleaseName};
use crate::tools::unit::Unit;
use crate::tools::{Depth, Records, Resolution};

pub struct Alone {
    pub resolution: Resolution,
}

impl Alone {
    pub fn new(object: &Object, file: Option<&Object>) -> Self {
        Self { resolution: Resolution::of(object, file, &NoRecords, Depth::Switches) }
    }
}

pub struct NoRecords;

impl Records for NoRecords {
    fn release(&self, _: &ReleaseName) -> Reading<Arc<Release>> {
        Err(Miss::OutOfReach)
    }

    fn resource(&self, _: &str, _: &Unit) -> Reading<Arc<Object>> {
        Err(Miss::OutOfReach)
    }
}

impl Surroundings for Alone {
    fn resolution(&self) -> &Resolution {
        &self.resolution
    }

    fn autoscaler(&self) -> Option<String> {
        None
    }

    fn served_versions(&self) -> Option<Vec<String>> {
        None
    }
}

impl DryRunner for Alone {
    fn dry_run(&self, _: &Patch) -> Result<DryRunReply, Problem> {
        Ok(DryRunReply::Unasked(Unasked::Offline))
    }
}
