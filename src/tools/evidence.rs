//! What a tool looks at to tell whether, and how, it deploys an object.

use std::sync::Arc;

use super::catalogue::Catalogued;
use super::last_applied::LastApplied;
use super::unit::Unit;
use crate::model::entry::{Entry, Owner};
use crate::model::object::Object;
use crate::model::reading::{Miss, Reading};
use crate::model::release::{Release, ReleaseName};

/// What tools keep in a cluster besides the objects that they deploy.
pub trait Records {
    fn release(&self, name: &ReleaseName) -> Reading<Arc<Release>>;

    /// A unit's own resource, in any version of `group`. With no namespace, the one of that name anywhere.
    fn resource(&self, group: &str, unit: &Unit) -> Reading<Arc<Object>>;
}

/// How much may be read to find an object's deployer.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Enough to choose a baseline, which for most objects is nothing.
    Baseline,
    /// Also the switches that decide what the next apply does.
    Switches,
}

pub struct Evidence<'a> {
    pub(super) object: &'a Object,
    pub(super) last_applied: Option<&'a LastApplied>,
    pub(super) records: &'a dyn Records,
    pub(super) depth: Depth,
}

impl Evidence<'_> {
    pub(super) fn consult(&self, group: &str, unit: Option<&Unit>) -> Reading<Arc<Object>> {
        match (self.depth, unit) {
            (Depth::Switches, Some(unit)) => self.records.resource(group, unit),
            _ => Err(Miss::OutOfReach),
        }
    }
}

/// The deploying entry that wrote last, of those that `is_candidate` accepts.
pub(super) fn latest_deploying(object: &Object, is_candidate: impl Fn(&Owner) -> bool) -> Option<&Entry> {
    let candidates = object.entries.iter().filter(|entry| is_candidate(&entry.owner) && entry.owner.deploys());
    candidates.max_by_key(|entry| (entry.owner.time, entry.owner.applies()))
}
