//! What an analysis may ask about its object. Each answer can cost a request, so it asks only when it needs one.

use crate::model::config::Need;
use crate::model::object::Identity;
use crate::model::reading::Miss;
use crate::model::release::ReleaseName;
use crate::tools::Resolution;
use crate::tools::deployer::Deployer;
use crate::tools::unit::Unit;

/// Whoever answers keeps a [`Gap`] for each read that was forbidden or failed, so no analysis can lose one.
pub trait Surroundings {
    fn resolution(&self) -> &Resolution;

    /// The name of the HPA that targets the object.
    fn autoscaler(&self) -> Option<String>;

    /// The API versions in which the object's kind is served, best first.
    fn served_versions(&self) -> Option<Vec<String>>;

    fn deployer(&self) -> Option<&dyn Deployer> {
        self.resolution().deployer.as_deref()
    }
}

/// A side read that was forbidden or failed.
#[derive(Clone, PartialEq)]
pub struct Gap {
    pub sought: Sought,
    pub miss: Miss,
}

#[derive(Clone, PartialEq)]
pub enum Sought {
    Release(ReleaseName),
    /// The object in this API version.
    Version(String),
    Schema,
    Autoscalers,
    /// The Events about the object.
    Events,
    ServedVersions,
    /// A Kustomization, HelmRelease or Application.
    Unit(Unit),
    DryRun,
    /// Its ReplicaSets or ControllerRevisions.
    Rollouts,
    /// Every kept revision of its release.
    Revisions(ReleaseName),
    /// What controls a Pod.
    Workload,
    /// The next object on a value's trail.
    Step(Identity),
    /// The objects of this kind, one of which may be that.
    StepAmong(String),
}

impl Sought {
    /// What a verdict lacks without it. The other reads only explain.
    pub fn need(&self) -> Option<Need> {
        match self {
            Self::Release(_) => Some(Need::HelmRelease),
            Self::Version(_) | Self::ServedVersions => Some(Need::ApiVersion),
            Self::Schema => Some(Need::Schema),
            Self::Autoscalers => Some(Need::Autoscalers),
            Self::Unit(_) => Some(Need::DeployerSettings),
            // A plan without one is an estimate, and says so.
            Self::DryRun => None,
            Self::Events | Self::Rollouts | Self::Revisions(_) | Self::Workload => None,
            Self::Step(_) | Self::StepAmong(_) => None,
        }
    }
}
