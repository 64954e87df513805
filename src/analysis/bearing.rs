//! Which of the general facts about applying a field bear on this object, once its origin is known.

use super::origin::{Link, Origin, OriginStep, TrailEnd};
use super::why::{Dropped, FieldFact, IfDropped};
use crate::model::entry::Owners;
use crate::tools::deployer::{Deployer, Method};

pub struct Circumstances<'a> {
    pub origin: &'a Origin,
    pub owners: &'a Owners,
    pub deployer: Option<&'a dyn Deployer>,
    /// The user has pasted a conflict.
    pub has_conflict: bool,
}

impl Circumstances<'_> {
    pub fn keep(&self, fact: &FieldFact) -> bool {
        match fact {
            FieldFact::Unowned { can_be_scaled } => *can_be_scaled || self.is_unexplained(),
            FieldFact::FreeToTake => self.is_unexplained() && self.stops_at_conflicts(),
            FieldFact::Untracked => self.has_conflict || self.stops_at_conflicts(),
            FieldFact::Contested { .. } => self.has_conflict || self.is_contested(),
            // The advice on an autoscaled field covers dropping it.
            FieldFact::IfDropped(_) if matches!(self.origin.end, TrailEnd::Autoscaled(_)) => false,
            FieldFact::IfDropped(fate) => self.is_surprising(fate),
            // Nobody applies what a controller makes.
            FieldFact::Immutable => !self.is_made_by_controller(),
            _ => true,
        }
    }

    fn is_unexplained(&self) -> bool {
        matches!(self.origin.end, TrailEnd::Unexplained(_) | TrailEnd::Untracked | TrailEnd::Status)
    }

    fn is_made_by_controller(&self) -> bool {
        let is_controller = |step: &_| matches!(step, OriginStep::Object(step) if step.link == Link::Controller);
        self.origin.supply.controller.is_some() || self.origin.steps.iter().any(is_controller)
    }

    /// Whether the object's next apply is server-side and unforced. With no deployer, it may be.
    fn stops_at_conflicts(&self) -> bool {
        let stops = |deployer: &dyn Deployer| deployer.method() == Method::ServerSide && !deployer.forces();
        self.deployer.map_or(!self.is_made_by_controller(), stops)
    }

    fn is_contested(&self) -> bool {
        let is_rival = |owner: &_| !self.deployer.is_some_and(|deployer| deployer.wrote(owner) && owner.applies());
        self.stops_at_conflicts() && self.owners.iter().any(|owner| is_rival(owner))
    }

    /// People expect a field to go, or return to its default, when they drop it from the manifest.
    fn is_surprising(&self, fate: &IfDropped) -> bool {
        match fate {
            IfDropped::By { fate, alias, .. } => alias.is_some() || *fate == Dropped::Stays,
            IfDropped::TakenOver { .. } => true,
            IfDropped::HolderKeeps(_) | IfDropped::OthersKeep => self.deployer.is_some() && self.is_contested(),
        }
    }
}
