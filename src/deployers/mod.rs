//! The tools that deploy objects: kubectl, Helm, Flux, Argo CD and any other. No other layer compares a tool's name.
//!
//! Each tool is one folder, declared below, and one entry in [`TOOLS`]. The folder supplies:
//!
//! - a [`Tool`]: its names, and what is true of it whatever it deploys;
//! - a [`Deployer`]: how it writes one object;
//! - a [`Release`], if it deploys objects as a group: what that group holds, and where it comes from.
//!
//! None of these has a default that answers "nothing", so the compiler lists what a new tool must answer.
//! [`Detection`] finds the deployer of an object.

pub mod added_metadata;
mod argocd;
mod caveat;
mod detect;
mod flux;
pub mod helm;
pub mod hook;
mod json;
pub mod keeping;
pub mod kubectl;
pub mod kustomize_edits;
pub mod managers;
mod other;
pub mod predict;
pub mod release;
pub mod release_kind;
pub mod resources;
pub mod source;
mod stored_manifest;
#[cfg(test)]
pub mod tests;
pub mod undeployed;
mod user_agent;
mod write_order;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use strum::IntoStaticStr;

pub use self::argocd::{differ_only_in_dropped_zeros, is_status_write};
pub use self::caveat::{Caveat, IdleReason};
pub use self::detect::{Detection, deployer_of_entry, likely_tool, possible_deployers};
use self::helm::CurrentRevisions;
use self::hook::{Hook, ReleaseAction};
use self::kubectl::last_applied::LastApplied;
pub use self::managers::{KnownManager, has_two_meanings};
use self::release::{Listing, Release, ReleaseId, ReleaseName};
use self::release_kind::ReleaseKind;
use self::stored_manifest::StoredManifests;
pub use self::stored_manifest::{NoStoredManifest, StoredIn, StoredManifest};
pub use self::user_agent::{AgentFit, agent_fit, tool_of};
pub use self::write_order::WriteOrder;
use crate::apply::simulation::{Simulation, SimulationError};
use crate::model::entry::{Entry, Owner};
use crate::model::object::{Identity, Object};
use crate::store::{ReadError, ReadResult};

/// The registry: every tool, in the order in which `--client` lists them.
pub static TOOLS: &[&Tool] = &[&kubectl::TOOL, &helm::TOOL, &flux::TOOL, &argocd::TOOL, &other::TOOL];

pub static DEFAULT_CLIENT: &Tool = &kubectl::TOOL;

/// What is true of a deployment tool whatever it deploys.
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
    /// The manager names that it uses unless it is given another.
    pub own_names: &'static [&'static str],

    /// Whether it deploys objects as a [`Release`], and so also deletes them.
    pub has_releases: bool,
    /// The kinds of those releases.
    release_kinds: &'static [&'static ReleaseKind],
    /// Whether it takes a conflicting field without being told to.
    forces: bool,
    /// The flag that tells it to.
    pub force_flag: Option<&'static str>,
    /// Whether it sends an apply that changes no value, and so comes to own what is already there.
    always_applies: bool,
    /// The other tool whose code it writes with.
    library: Option<EmbeddedTool>,

    /// If two tools with releases wrote an object in the same second, the one with the higher number deploys it.
    precedence: u8,
    /// The tool as the deployer of an object that shows signs of it.
    recognise: Recognise,
    /// The tool as the deployer of any object, because the user says so.
    assume: fn(&ClientOptions, &DetectionInput) -> AnyDeployer,
    /// Whether a manifest shows that it was written for this tool.
    has_rendered: fn(&Object) -> bool,
    /// A manifest as a hook, if this tool takes it for one.
    hook: fn(&Value) -> Option<Hook>,
    write_order: fn(&Object, Option<&Hook>, ReleaseAction) -> WriteOrder,
}

type Recognise = fn(&DetectionInput) -> Option<AnyDeployer>;

/// A tool whose code other tools embed.
#[derive(Clone, Copy)]
enum EmbeddedTool {
    /// The embedding tool writes the last-applied annotation too.
    Kubectl,
    /// The embedding tool's objects have Helm's annotations. Helm offers each to this function before it claims it.
    Helm(Recognise),
}

/// One tool, as it deploys one object.
pub trait Deployer {
    fn info(&self) -> &DeployerInfo;

    /// Whether an entry comes from this deployer's own writes.
    fn wrote(&self, owner: &Owner) -> bool;

    /// Whether every deploy merges this entry into its own.
    fn takes_over(&self, owner: &Owner) -> bool;

    /// Another way in which it may deploy, where we cannot tell which.
    fn alternative(&self) -> Option<AnyDeployer>;

    /// The manifest with what the tool adds before it sends it.
    fn request(&self, manifest: Value) -> Value;

    /// The same for a manifest that others keep too. A tool that adds nothing need not copy it.
    fn shared_request(&self, manifest: &Rc<Value>) -> Rc<Value> {
        self.request(Value::clone(manifest)).into()
    }

    /// What it sends for `request` if the object does not exist.
    fn creation(&self, request: Value) -> Value;

    /// Makes its writes for `request`.
    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError>;

    /// Makes the next writes that it would make if the manifest did not change.
    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError>;

    fn idle_reason(&self, manifest: &Value, live: Option<&Object>) -> Option<IdleReason>;

    fn caveats(&self, manifest: &Value, live: Option<&Object>) -> Vec<Caveat>;

    fn on_repeat(&self, live: Option<&Object>) -> OnRepeat;
}

/// What a deployer does with an object that its manifests declare more than once.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRepeat {
    SendsEach,
    SendsLast,
    Fails,
}

pub type AnyDeployer = Rc<dyn Deployer>;

/// What a deployer found out when it looked at the object.
pub struct DeployerInfo {
    tool: &'static Tool,
    method: Method,
    manager: String,
    /// `None` if the tool keeps no copy of what it sent.
    stored: Option<StoredManifests>,
    release: Option<Rc<dyn Release>>,
    /// Its release is known to be gone, or not to list the object any more.
    no_longer_deploys: bool,
}

impl dyn Deployer + '_ {
    pub fn tool(&self) -> &'static Tool {
        self.info().tool
    }

    pub fn method(&self) -> Method {
        self.info().method
    }

    pub fn manager(&self) -> &str {
        &self.info().manager
    }

    pub fn forces(&self) -> bool {
        self.tool().forces
    }

    pub fn always_applies(&self) -> bool {
        self.tool().always_applies
    }

    /// Whether it creates an object without the fields that its kind lacks. Of the client-side tools, only kubectl
    /// asks the server to refuse those.
    pub fn drops_unknown_fields(&self) -> bool {
        self.tool().has_releases && self.method() != Method::ServerSide
    }

    pub fn hook(&self, manifest: &Value) -> Option<Hook> {
        (self.tool().hook)(manifest)
    }

    pub fn write_order(&self, manifest: &Object, action: ReleaseAction) -> WriteOrder {
        (self.tool().write_order)(manifest, self.hook(&manifest.body).as_ref(), action)
    }

    /// The manifest that it last sent. `None` if it keeps no copy.
    pub fn stored_manifest(&self) -> Option<Result<&StoredManifest, &NoStoredManifest>> {
        Some(self.info().stored.as_ref()?.deployed.as_ref())
    }

    /// The manifest of a later deploy that did not finish, and may have been written all the same.
    pub fn attempt(&self) -> Option<&Value> {
        self.info().stored.as_ref()?.attempt.as_ref()
    }

    /// The manifests of the other deploys that did not finish.
    pub fn failed_manifests(&self) -> &[Value] {
        self.info().stored.as_ref().map_or(&[], |stored| &stored.failed)
    }

    pub fn release(&self) -> Option<&Rc<dyn Release>> {
        self.info().release.as_ref()
    }

    pub fn release_id(&self) -> Option<&ReleaseId> {
        Some(self.release()?.id())
    }

    /// The name under which Helm stores the revisions of its release.
    pub fn helm_name(&self) -> Option<&ReleaseName> {
        self.release()?.helm_name()
    }

    pub fn no_longer_deploys(&self) -> bool {
        self.info().no_longer_deploys
    }
}

/// How a deployer writes.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    ClientSide,
    ServerSide,
    Replace,
}

impl Method {
    /// The method that leaves an entry like this one.
    fn of_entry(owner: &Owner) -> Self {
        if owner.applies() { Self::ServerSide } else { Self::ClientSide }
    }
}

/// How the user says that a tool will be run: `--field-manager` and `--server-side`.
#[derive(Clone, Default, PartialEq)]
pub struct ClientOptions {
    pub manager: Option<String>,
    pub method: Option<Method>,
}

impl Tool {
    /// The tool as the deployer of `object`, which is the manifest if there is no live one.
    pub fn assumed(&self, options: &ClientOptions, object: &Object, reader: &dyn ReleaseReader) -> AnyDeployer {
        let last_applied = LastApplied::of(object);
        let input =
            DetectionInput { object, last_applied: last_applied.as_ref(), reader, depth: DetectionDepth::Settings };
        (self.assume)(options, &input)
    }

    pub fn manager_for<'o>(&self, options: &'o ClientOptions) -> &'o str {
        let patch_manager = self.patch_manager.filter(|_| options.method == Some(Method::ClientSide));
        options.manager.as_deref().or(patch_manager).unwrap_or(self.default_manager)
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
}

/// Reads what tools keep in a cluster about their releases.
pub trait ReleaseReader {
    fn helm_revisions(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>>;

    /// A release's own resource, such as an Application. With no namespace, the one of that name in any.
    fn resource(&self, id: &ReleaseId) -> ReadResult<Arc<Object>>;

    /// The releases that are known to list an object. Only a run over whole releases knows any.
    fn listings(&self, _id: &Identity) -> Vec<Listing> {
        Vec::new()
    }

    /// An object that holds a tool's settings for all its releases.
    fn settings(&self, _id: &Identity) -> ReadResult<Arc<Object>> {
        Err(ReadError::Unavailable)
    }

    /// Searches every release of a kind for one that has deployed the object.
    fn release_that_lists(&self, _kind: &'static ReleaseKind, _object: &Object) -> ReadResult<ReleaseId> {
        Err(ReadError::Unavailable)
    }
}

/// How much may be read to find an object's deployer.
#[derive(Clone, Copy, PartialEq)]
pub enum DetectionDepth {
    /// Enough to choose a baseline, which for most objects is nothing.
    Baseline,
    /// Also the release's own resource, whose settings decide what the next apply does.
    Settings,
}

/// What a tool looks at to decide whether, and how, it deploys an object.
struct DetectionInput<'a> {
    object: &'a Object,
    last_applied: Option<&'a LastApplied>,
    reader: &'a dyn ReleaseReader,
    depth: DetectionDepth,
}

impl DetectionInput<'_> {
    /// Reads a release's own resource with `read`, if there is a release and the depth allows it.
    fn read_settings(
        &self,
        id: Option<&ReleaseId>,
        read: impl FnOnce(&ReleaseId) -> ReadResult<Arc<Object>>,
    ) -> ReadResult<Arc<Object>> {
        id.filter(|_| self.depth == DetectionDepth::Settings).map_or(Err(ReadError::Unavailable), read)
    }
}

/// The deploying entry that wrote last, of those that `is_candidate` accepts.
fn latest_deploying(object: &Object, is_candidate: impl Fn(&Owner) -> bool) -> Option<&Entry> {
    let candidates = object.entries.iter().filter(|entry| is_candidate(&entry.owner) && entry.owner.deploys());
    candidates.max_by_key(|entry| (entry.owner.time, entry.owner.applies()))
}
