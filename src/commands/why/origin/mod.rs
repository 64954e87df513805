//! Follows a field's value from object to object, and on to the source that declares it.
//!
//! What is known of where a value comes from.

mod advice;
mod controllers;
mod neighbours;
pub mod report;
mod server_set;
mod source;
mod step;
pub mod walk;

use std::rc::Rc;

use serde_json::Value;

use crate::audit::write::MutatingWebhook;
use crate::commands::drift::{BaselineSource, DriftChange};
use crate::deployers::helm::chart::ValuesKey;
use crate::deployers::source::SourceChain;
use crate::model::entry::Owners;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::store::ReadError;

pub struct Origin {
    /// From the object outwards.
    pub steps: Vec<OriginStep>,
    /// The last object that holds the value.
    pub holder: Identity,
    pub end: TrailEnd,
    /// What the holder is made from, and so where a change lasts.
    pub supply: Supply,
}

pub enum OriginStep {
    Object(ObjectStep),
    Autoscaler(Identity),
    Unwritten { cause: Unwritten, is_guess: bool },
}

pub struct ObjectStep {
    pub link: Link,
    pub id: Identity,
    /// Where the value stands in it. `None` for an object that is only named.
    pub path: Option<Path>,
    pub rollout: Option<u64>,
    pub owners: Owners,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Controller,
    /// `valueFrom`.
    Reference,
}

/// How a value came to be there without anybody writing it.
#[derive(Clone)]
pub enum Unwritten {
    Default,
    Allocated,
    Scheduled,
    /// Named if exactly one in the namespace has the value.
    LimitRange(Option<Identity>),
    TokenVolume,
    ServiceAccount,
    /// Copied from the Pod's ServiceAccount.
    PullSecrets(AdmissionSource),
    /// Its overhead, node selector or tolerations.
    RuntimeClass(AdmissionSource),
    DefaultTolerations,
    ExtendedResourceTolerations,
    DefaultIngressClass,
    Priority,
    DefaultStorageClass,
    StorageProtection,
    /// It changed the object. No log says which field.
    Webhook(MutatingWebhook),
    Admission,
}

/// The object from which an admission plugin copies a value.
#[derive(Clone)]
pub struct AdmissionSource {
    pub id: Identity,
    /// It was read, and has the value.
    pub is_confirmed: bool,
}

impl Unwritten {
    pub fn is_unconfirmed(&self) -> bool {
        matches!(self, Self::PullSecrets(source) | Self::RuntimeClass(source) if !source.is_confirmed)
    }
}

pub enum TrailEnd {
    /// The holder's supply declares it.
    Declared,
    HandEdit(Box<StrayValue>),
    /// By somebody other than the holder's deployer or controller.
    OtherWriter(Box<StrayValue>),
    /// It is declared and absent, or nothing says who made it differ.
    Unexplained(Box<StrayValue>),
    CreatedByHand(Owners),
    Unwritten(Unwritten),
    Autoscaled(Identity),
    /// The deployer marks what it deploys with it.
    Stamp,
    Status,
    /// This object's controller adds it to what the template says.
    Generated(Identity),
    /// This object's template has changed since the holder was made.
    Outdated(Identity),
    /// A controller whose templates are not known.
    OtherController(Identity),
    Cycle(Identity),
    Unread(Identity, ReadError),
    /// The owner was deleted, and another object has its name.
    OwnerReplaced(Identity),
    MissingKey(Identity),
    /// Nothing records who wrote it.
    Untracked,
}

/// A value that its holder's source did not give it.
pub struct StrayValue {
    pub writers: Owners,
    pub declaration: Declaration,
    /// `None` if it is not declared, or is not to be shown.
    pub declared: Option<(Path, Value)>,
    /// Without its values, which many fields can share.
    pub change: Option<DriftChange>,
}

pub enum Declaration {
    None,
    /// The manifest, and whether it has the field. `None` if its content is not known.
    Manifest(BaselineSource, Option<bool>),
    /// The object with the template, and whether that has the field.
    Template(Identity, bool),
}

#[derive(Default)]
pub struct Supply {
    /// Set where the holder is made by a controller.
    pub controller: Option<Identity>,
    /// Set for a count that was edited by hand, which this will override.
    pub autoscaler: Option<Identity>,
    /// The manager that deploys it.
    pub applier: Option<String>,
    pub release: Option<ReleaseStep>,
    /// The Kustomization, HelmRelease or Application, and its sources.
    pub carrier: Rc<SourceChain>,
    /// The same for the HelmRelease or Application itself, where it holds the chart's values.
    pub carrier_of_values: Rc<SourceChain>,
}

pub struct ReleaseStep {
    pub name: String,
    /// `Err` if the release could not be read.
    pub revision: Result<u64, ReadError>,
    /// The revision was read, and does not have the object.
    pub lacks_object: bool,
    pub chart: Option<String>,
    pub template: Option<String>,
    pub keys: Vec<ValuesKey>,
    /// The ConfigMaps and Secrets among which the keys that were given are set.
    pub values_holders: Vec<Identity>,
}
