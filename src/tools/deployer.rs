//! What every deployment tool must tell us about itself.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use strum::IntoStaticStr;

use super::catalogue::Catalogued;
use super::last_applied::LastApplied;
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::model::entry::{Entry, Owner};
use crate::model::object::Object;
use crate::model::reading::{Miss, Reading};
use crate::model::release::{Release, ReleaseName};

pub type AnyDeployer = Rc<dyn Deployer>;

/// A deployment tool, before there is an object for it to deploy.
pub struct Tool {
    /// Its name for `--client`.
    pub client: &'static str,
    pub default_manager: &'static str,
    /// What makes it take a field that conflicts.
    pub force_flag: Option<&'static str>,
    /// The tool as the deployer of an object that shows signs of it.
    pub(super) recognise: fn(&Evidence) -> Option<AnyDeployer>,
    /// The tool as the user says that it will be run, under this manager's name.
    pub assume: fn(&str, Option<&Object>) -> AnyDeployer,
}

impl From<&'static Tool> for &'static str {
    fn from(tool: &'static Tool) -> Self {
        tool.client
    }
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    ClientSide,
    ServerSide,
}

impl Method {
    /// The method that leaves an entry like this one.
    pub(super) fn shown_by(owner: &Owner) -> Self {
        if owner.applies() { Self::ServerSide } else { Self::ClientSide }
    }
}

/// What tools keep in a cluster besides the objects that they deploy.
pub trait Records {
    fn release(&self, name: &ReleaseName) -> Reading<Arc<Release>>;
}

pub(super) struct Evidence<'a> {
    pub object: &'a Object,
    pub last_applied: Option<&'a LastApplied>,
    pub records: &'a dyn Records,
}

/// The manifest that a deployer last sent for an object.
#[derive(Clone)]
pub struct Record {
    pub keeper: Keeper,
    pub manifest: Rc<Value>,
}

/// Where a record is kept.
#[derive(Clone, PartialEq)]
pub enum Keeper {
    LastApplied,
    Helm { release: String, revision: u64 },
}

/// Why a tool that keeps records has none for an object.
#[derive(Clone)]
pub enum NoRecord {
    Release { name: String, miss: Miss },
    NotInRelease { name: String, revision: u64 },
}

impl NoRecord {
    /// Whether its read was forbidden or failed, which whoever made the read reports.
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Release { miss: Miss::Forbidden(_) | Miss::Failed(_), .. })
    }
}

/// What keeps a manifest from being applied in the ordinary way.
#[derive(Clone, Copy, PartialEq)]
pub enum Caveat {
    /// It is created anew each time, and never applied over a live object.
    HelmHook,
    /// The live object belongs to no release.
    HelmAdoption,
}

/// One tool, as it deploys one object.
pub trait Deployer {
    fn tool(&self) -> &'static Tool;

    fn method(&self) -> Method;

    fn manager(&self) -> &str;

    /// Whether an entry comes from this deployer's own writes.
    fn wrote(&self, owner: &Owner) -> bool;

    /// Makes its writes for `request`.
    fn deploy(&self, request: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt>;

    /// The manifest with what the tool adds before it sends it.
    fn request(&self, manifest: Value) -> Value {
        manifest
    }

    /// Whether it takes a field that conflicts, without being told to.
    fn forces(&self) -> bool {
        false
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        None
    }

    /// Whether what it deployed the object from is known to be gone.
    fn has_let_go(&self) -> bool {
        false
    }

    fn caveat(&self, _manifest: &Object, _live: Option<&Object>) -> Option<Caveat> {
        None
    }
}

/// The deploying entry that wrote last, of those that `is_candidate` accepts.
pub(super) fn latest_deploying(object: &Object, is_candidate: impl Fn(&Owner) -> bool) -> Option<&Entry> {
    let candidates = object.entries.iter().filter(|entry| is_candidate(&entry.owner) && entry.owner.deploys());
    candidates.max_by_key(|entry| (entry.owner.time, entry.owner.applies()))
}
