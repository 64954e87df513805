//! What every deployment tool must tell us about itself.

use std::rc::Rc;

use serde_json::Value;
use strum::IntoStaticStr;

use super::evidence::{Depth, Evidence, Records};
use super::hook::Hook;
use super::last_applied::LastApplied;
use super::remarks::{Caveat, Idleness, NoRecord};
use super::unit::{Inventory, Unit};
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::model::entry::Owner;
use crate::model::object::Object;
use crate::model::reading::Reading;
use crate::model::release::ReleaseName;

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
    pub(super) assume: fn(&Wish, &Evidence) -> AnyDeployer,
}

/// How the user says that a tool will be run.
#[derive(Clone, Default, PartialEq)]
pub struct Wish {
    pub manager: Option<String>,
    pub method: Option<Method>,
}

impl Tool {
    pub fn manager_for<'w>(&self, wish: &'w Wish) -> &'w str {
        let patcher = self.patch_manager.filter(|_| wish.method == Some(Method::ClientSide));
        wish.manager.as_deref().or(patcher).unwrap_or(self.default_manager)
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
    pub fn assumed(&self, wish: &Wish, object: &Object, records: &dyn Records) -> AnyDeployer {
        let last_applied = LastApplied::of(object);
        let evidence = Evidence { object, last_applied: last_applied.as_ref(), records, depth: Depth::Switches };
        (self.assume)(wish, &evidence)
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
    fn deploy(&self, request: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt>;

    /// The writes that come first when the manifest has not changed.
    fn restore(&self, request: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        self.deploy(request, rehearsal)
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

    fn inventory(&self) -> Option<Reading<Inventory>> {
        None
    }

    /// Whether what it deployed the object from is known to be gone.
    fn has_let_go(&self) -> bool {
        false
    }

    fn idleness(&self, _manifest: &Value, _live: Option<&Object>) -> Option<Idleness> {
        None
    }

    fn caveats(&self, _manifest: &Value, _live: Option<&Object>) -> Vec<Caveat> {
        Vec::new()
    }
}
