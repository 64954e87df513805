//! The programs that write to objects. No other layer compares a tool's name.
//!
//! What every deployment tool must tell us about itself.
//!
//! What a tool looks at to tell whether, and how, it deploys an object.
//!
//! What a deployer has to say about an object, beside what its apply does.

mod added_metadata;
mod argocd;
pub mod carrier;
mod detect;
pub mod flux;
pub mod helm;
pub mod hook;
pub mod kubectl;
pub mod managers;
mod other;
pub mod predict;
pub mod release;
pub mod source;
pub mod syncs;
#[cfg(test)]
pub mod tests;
pub mod units;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use strum::IntoStaticStr;

pub use self::detect::{CLIENTS, DEFAULT_CLIENT, Detection, behind, likely_tool, possibilities};
use self::helm::{CurrentRevisions, ReleaseName};
pub use self::helm::{is_release_record, release_inventory, release_named_by, stores_release};
use self::hook::Hook;
use self::kubectl::last_applied::LastApplied;
pub use self::kubectl::{PATCHER, SERVER_SIDE, never_applies};
pub use self::managers::{AgentFit, KnownManager, agent_fit, applies_client_side, has_two_meanings};
use self::release::{Inventory, Unit};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::model::entry::{Entry, Owner};
use crate::model::object::Object;
use crate::store::{ReadError, ReadResult};

pub type AnyDeployer = Rc<dyn Deployer>;

/// A deployment tool, before there is an object for it to deploy.
pub struct Tool {
    /// Its name in JSON.
    pub name: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    /// Its name for `--client`.
    pub client: &'static str,
    pub default_manager: &'static str,
    /// Its manager for a client-side apply, if it can make one.
    pub patch_manager: Option<&'static str>,
    /// The names that it writes under by itself.
    pub own_names: &'static [&'static str],
    /// Whether it deploys units, and so deletes objects.
    pub has_units: bool,
    /// What makes it take a field that conflicts.
    pub force_flag: Option<&'static str>,
    /// The tool as the deployer of an object that shows signs of it.
    pub(super) recognise: fn(&Evidence) -> Option<AnyDeployer>,
    pub(super) assume: fn(&ClientOptions, &Evidence) -> AnyDeployer,
}

/// How the user says that a tool will be run.
#[derive(Clone, Default, PartialEq)]
pub struct ClientOptions {
    pub manager: Option<String>,
    pub method: Option<Method>,
}

impl Tool {
    pub fn manager_for<'w>(&self, client_options: &'w ClientOptions) -> &'w str {
        let patcher = self.patch_manager.filter(|_| client_options.method == Some(Method::ClientSide));
        client_options.manager.as_deref().or(patcher).unwrap_or(self.default_manager)
    }

    pub fn is_own_name(&self, manager: &str) -> bool {
        self.own_names.contains(&manager)
    }

    /// How a sentence names the tool where it writes as `manager`.
    pub fn title_as(&self, manager: &str) -> String {
        if self.own_names.is_empty() {
            manager.into()
        } else if self.is_own_name(manager) {
            self.title.into()
        } else {
            format!("{} as {manager}", self.title)
        }
    }

    /// The tool as the deployer of `object`, which is the manifest if there is no live one.
    pub fn assumed(&self, client_options: &ClientOptions, object: &Object, records: &dyn Records) -> AnyDeployer {
        let last_applied = LastApplied::of(object);
        let evidence = Evidence { object, last_applied: last_applied.as_ref(), records, depth: Depth::Switches };
        (self.assume)(client_options, &evidence)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    ClientSide,
    ServerSide,
    Replace,
}

impl Method {
    /// The method that leaves an entry like this one.
    pub(super) fn shown_by(owner: &Owner) -> Self {
        if owner.applies() { Self::ServerSide } else { Self::ClientSide }
    }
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

/// One tool, as it deploys one object.
pub trait Deployer {
    fn tool(&self) -> &'static Tool;

    fn method(&self) -> Method;

    fn manager(&self) -> &str;

    /// Whether an entry comes from this deployer's own writes.
    fn wrote(&self, owner: &Owner) -> bool;

    /// Makes its writes for `request`.
    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError>;

    /// The writes that come first when the manifest has not changed.
    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.deploy(request, simulation)
    }

    /// The manifest with what the tool adds before it sends it.
    fn request(&self, manifest: Value) -> Value {
        manifest
    }

    /// What it sends for `request` if the object does not exist.
    fn creation(&self, request: Value) -> Value {
        request
    }

    /// The manifest as a hook, if this tool takes it for one.
    fn hook(&self, _manifest: &Value) -> Option<Hook> {
        None
    }

    /// Whether it sets a declared field whoever else owns it, without being told to.
    fn forces(&self) -> bool {
        false
    }

    /// Whether every deploy merges this entry into its own.
    fn takes_over(&self, _owner: &Owner) -> bool {
        false
    }

    /// Whether it sends an apply that changes no value, and so comes to own what is already there.
    fn always_applies(&self) -> bool {
        true
    }

    /// Another way in which it may deploy, where we cannot tell which.
    fn alternative(&self) -> Option<AnyDeployer> {
        None
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        None
    }

    /// The manifest of a later deploy that did not finish, and may have been written all the same.
    fn attempt(&self) -> Option<&Value> {
        None
    }

    /// The manifests of the other deploys that did not finish.
    fn failed_manifests(&self) -> &[Value] {
        &[]
    }

    fn unit(&self) -> Option<&Unit> {
        None
    }

    /// The unit's own resource, if it has one and that was read.
    fn resource(&self) -> Option<&Object> {
        None
    }

    /// Its Helm release, with the namespace that has the records.
    fn release(&self) -> Option<&ReleaseName> {
        None
    }

    fn inventory(&self) -> Option<ReadResult<Inventory>> {
        None
    }

    /// Whether what it deployed the object from is known to be gone.
    fn has_let_go(&self) -> bool {
        false
    }

    fn idle_reason(&self, _manifest: &Value, _live: Option<&Object>) -> Option<IdleReason> {
        None
    }

    fn caveats(&self, _manifest: &Value, _live: Option<&Object>) -> Vec<Caveat> {
        Vec::new()
    }
}

/// What tools keep in a cluster besides the objects that they deploy.
pub trait Records {
    fn release(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>>;

    /// A unit's own resource, in any version of `group`. With no namespace, the one of that name anywhere.
    fn resource(&self, group: &str, unit: &Unit) -> ReadResult<Arc<Object>>;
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
    pub(super) fn consult(&self, group: &str, unit: Option<&Unit>) -> ReadResult<Arc<Object>> {
        match (self.depth, unit) {
            (Depth::Switches, Some(unit)) => self.records.resource(group, unit),
            _ => Err(ReadError::Unavailable),
        }
    }
}

/// The deploying entry that wrote last, of those that `is_candidate` accepts.
pub(super) fn latest_deploying(object: &Object, is_candidate: impl Fn(&Owner) -> bool) -> Option<&Entry> {
    let candidates = object.entries.iter().filter(|entry| is_candidate(&entry.owner) && entry.owner.deploys());
    candidates.max_by_key(|entry| (entry.owner.time, entry.owner.applies()))
}

/// Why a tool that reconciles by itself will not do so here.
#[derive(Clone, Copy, PartialEq)]
pub enum IdleReason {
    /// This switch excludes the object.
    Excluded(&'static str),
    Suspended,
    NoDriftCorrection,
    NoSelfHeal,
    /// The unit is not in this cluster.
    UnitAbsent,
}

impl IdleReason {
    /// Whether even a new commit changes nothing.
    pub fn stops_every_apply(self) -> bool {
        matches!(self, Self::Excluded(_) | Self::Suspended)
    }
}

/// What keeps a manifest from being applied in the ordinary way, or us from knowing how it is.
#[derive(Clone, PartialEq)]
pub enum Caveat {
    /// It runs at its events, and is no part of the release.
    Hook {
        runs: bool,
    },
    /// The live object belongs to no release.
    HelmAdoption,
    /// The patch starts from an old manifest that was not read.
    OldManifestUnknown {
        decides_all: bool,
    },
    /// The newest revision was never deployed.
    Unfinished {
        revision: u64,
        status: String,
    },
    /// The tool changes manifests by these settings before it applies them.
    Transforms(Vec<&'static str>),
    JqRules,
}

impl Caveat {
    pub fn clouds_prediction(&self) -> bool {
        matches!(self, Self::OldManifestUnknown { decides_all: true } | Self::JqRules)
    }

    /// Whether it matters only to a manifest that the user brings.
    pub fn is_about_files(&self) -> bool {
        matches!(self, Self::Transforms(_))
    }

    pub fn is_about_plans(&self) -> bool {
        matches!(self, Self::Hook { .. } | Self::HelmAdoption | Self::OldManifestUnknown { decides_all: false })
    }
}

/// Why a tool that keeps records has none for an object.
#[derive(Clone)]
pub enum NoRecord {
    Release {
        name: String,
        miss: ReadError,
    },
    NotInRelease {
        name: String,
        revision: u64,
    },
    /// It may be in a document that could not be read.
    Unreadable {
        name: String,
        cause: String,
    },
}

impl NoRecord {
    /// Whether its read was forbidden or failed, which whoever made the read reports.
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Release { miss: ReadError::Forbidden(_) | ReadError::Failed(_), .. })
    }
}
